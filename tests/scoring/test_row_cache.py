"""A row that was scored before comes from the cache, and only where its result must be equal."""

import pytest

from imbench import Metric, Scorer
from imbench.scoring import row_cache, shard

pytestmark = pytest.mark.usefixtures("cold_cache")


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
