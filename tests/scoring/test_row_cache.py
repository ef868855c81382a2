"""Work that was done before comes from the cache, and only where its result must be equal."""

import shutil

import pytest

from imbench import Metric, Scorer
from imbench.latex import formula
from imbench.latex.label_graph import LabelGraph
from imbench.metrics import columns
from imbench.scoring import row_cache, shard
from imbench.scoring.pairing import rows_of
from imbench.scoring.scorer import as_samples

pytestmark = pytest.mark.usefixtures("cold_cache")
REFERENCES = [rf"\mathrm{{d}}x+\frac{{{n}}}{{y}}" for n in range(60)]


@pytest.fixture
def scored(monkeypatch):
    """Lists the prediction of each row that is really scored."""
    texts, score_each = [], shard._score_each

    def score_and_list(recipe, work, rows):
        texts.extend(row.text for row in rows)
        return score_each(recipe, work, rows)

    monkeypatch.setattr(shard, "_score_each", score_and_list)
    return texts


def test_only_new_rows_are_scored_until_the_recipe_or_the_code_changes(scored, monkeypatch):
    with Scorer(metrics=["tree_match"]) as scorer:
        scorer.score(["a", "b", "\ud800"], ["a", "c", "d"])
        rows = scorer.score(["b", "b", "a", "\ud800"], ["c", "b", "a", "d"]).rows
        assert rows["tree_match"] == [False, True, True, False]
        assert scored == ["a", "b", "\ud800", "b", "\ud800"]
        scored.clear()
        Scorer(metrics=["tree_match"], extract="none").score(["a"], ["a"])
        monkeypatch.setattr(row_cache, "code_digest", lambda: "edited")
        scorer.score(["a"], ["a"])
    assert scored == ["a", "a"]


def test_a_users_own_code_runs_every_time(scored):
    own = Metric("one", "Always 1", lambda _: (1, 1), evidence="errors")
    for options in {"metrics": [own]}, {"metrics": ["tree_match"], "extract": str.strip}:
        with Scorer(**options) as scorer:
            scorer.score(["a"], ["a"])
            scorer.score(["a"], ["a"])
    assert scored == ["a"] * 4


def count_calls(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(a) or real(*a, **k))
    return calls


def test_a_second_model_reuses_the_work_on_the_references_and_gets_the_same_rows(
    monkeypatch, cold_cache
):
    def rows(old, new):
        with Scorer(metrics=["tree_match", "tree_score", "image_match", "image_edit"]) as scorer:
            return scorer.score([text.replace(old, new) for text in REFERENCES], REFERENCES).rows

    parsed = count_calls(monkeypatch, formula, "parse")
    compared = count_calls(monkeypatch, columns, "compare_ink")
    first = rows("y", "z")
    assert (len(parsed), [known for *_, known in compared]) == (120, [None] * 60)
    second = rows("+", "-")
    assert (len(parsed), len(compared)) == (180, 120)
    assert all(known for *_, known in compared[60:])
    assert rows("y", "{z}") == first  # These are new texts with the first model's pictures.
    assert len(compared) == 120
    shutil.rmtree(cold_cache)
    assert rows("+", "-") == second


def test_a_reference_is_parsed_again_under_another_notation():
    italic = [text.replace(r"\mathrm", "") for text in REFERENCES]
    for protocol, score in ("standard", 0), ("crohme", 100), ("standard", 0):
        with Scorer(protocol, metrics=["tree_match"]) as scorer:
            assert scorer.score(italic, REFERENCES).scores["tree_match"] == score


def test_a_reference_that_is_not_valid_unicode_is_scored_among_many():
    references = [*REFERENCES, "a\ud800"]
    with Scorer(metrics=["tree_match"]) as scorer:
        rows = scorer.score([f"{{{text}}}" for text in REFERENCES] + ["a"], references).rows
    assert rows["tree_match"] == [True] * 60 + [False]


def test_the_order_of_a_label_graphs_symbols_is_not_part_of_its_rows_key():
    symbols = [(f"O{n}", "x") for n in range(200)]
    graphs = [LabelGraph(frozenset(each)) for each in (symbols, symbols[::-1], symbols[1:])]
    keys = list(map(row_cache._key, rows_of(["x"] * 3, as_samples(["x"] * 3), graphs=graphs)))
    assert keys[0] == keys[1] != keys[2]
