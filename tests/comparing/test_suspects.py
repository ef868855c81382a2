import json

import pytest

import imbench
from imbench.benchmark.store.stored_run import load_run
from imbench.comparing.suspects import find_suspects
from imbench.errors import InputError
from imbench.reports.data_checks import suspect_sentences

LABELS = dict.fromkeys(["right", "near", "far", "split", "apart", "none"], "a + b") | {"x": "x ^ 2"}
FIRST = ["a + b", "a + c", "c - d", "a - b", "a + c", "", "x ^ { 2 }"]
SECOND = ["a + b", "a + c", "c - d", "a - b", "a + d", "", "x ^ { 2 }"]
THIRD = ["a + b", "a + c", "c - d", "a + b", "a + b", "", "x ^ { 2 }"]


@pytest.fixture
def stored(tmp_path):
    def store(texts, labels=LABELS, extras=None, metrics="exact_match", **options):
        rows = [
            {"id": name, "reference": label, "prediction": text, **(extras or {}).get(name, {})}
            for (name, label), text in zip(labels.items(), texts, strict=True)
        ]
        out = tmp_path / str(len(list(tmp_path.iterdir())))
        imbench.score(rows, data=rows, protocol="crohme", metrics=metrics, out=out, **options)
        return load_run(out)

    return store


def ids(*runs):
    return [row.id for row in find_suspects(runs).rows]


def test_the_rows_rank_by_models_then_by_edits_and_spellings_come_last(stored):
    runs = stored(FIRST), stored(SECOND), stored(THIRD)
    assert ids(*runs) == ids(*runs[::-1]) == ["far", "near", "split", "x"]
    split = find_suspects(runs).rows[2]
    assert (split.models, split.for_label, split.rival[0].formula) == (2, [2], "a - b")


def test_runs_of_one_model_have_one_vote(stored):
    seeds = stored(FIRST, name="m", seed=0), stored(SECOND, name="m", seed=1)
    assert ids(*seeds) == ["far", "near", "split", "x"]
    assert "runs of one model" in suspect_sentences(find_suspects(seeds))[1]
    assert ids(*seeds, stored(THIRD)) == ["far", "near", "x"]
    assert find_suspects([stored(FIRST, name="a"), stored(FIRST, name="b")]).models == 1


def test_one_run_lists_its_surest_misses_or_else_its_nearest(stored):
    plain = stored(FIRST, extras={"apart": {"status": "truncated"}})
    assert ids(plain) == ids(plain, plain) == ["near", "split", "far", "x"]
    assert "One run cannot tell" in suspect_sentences(find_suspects([plain]))[1]
    rated = {name: {"confidence": -i} for i, name in enumerate(["far", "apart", "near", "split"])}
    assert ids(stored(FIRST, extras=rated)) == ["far", "apart", "near", "split", "x"]


def test_two_spellings_agree_where_the_verdict_forgives_spelling(stored):
    def runs(metrics):
        return (
            stored([t], {"a": "y + 1"}, metrics=metrics) for t in (r"$x_1\le 2$", r"x_1\,\leq2")
        )

    assert ids(*runs("exact_match")) == []
    [row] = find_suspects(list(runs("tree_match"))).rows
    assert row.rival[0].formula == r"x _ { 1 } \le 2"


@pytest.mark.parametrize(
    ("labels", "message"),
    [({"near": "a + c"}, "different labels for 'near'"), ({"other": "x"}, "no row in common")],
)
def test_runs_of_other_data_are_refused(stored, labels, message):
    with pytest.raises(InputError, match=message):
        ids(stored(FIRST), stored(["x"], labels))


def test_the_rows_of_crohme_on_which_two_models_agree(shared, cli):
    answers = []
    for size in "3b", "7b":
        path = shared / "data" / "predictions" / "uni-mumer" / f"crohme2014-{size}.json"
        imbench.score(path, data=path, protocol="crohme", metrics="exact_match", out=size)
        answers.append({(r["img_id"], r["gt"], r["pred"]) for r in json.loads(path.read_text())})
    agreed = {row for row in answers[0] & answers[1] if row[1].split() != row[2].split()}
    result = cli("data", "suspects", "3b", "7b", "--json")
    listed = {(row["id"], row["reference"], row["rival"]) for row in json.loads(result.stdout)}
    assert listed == agreed and len(listed) == 63
    assert "hold no image: 63" in result.stderr
