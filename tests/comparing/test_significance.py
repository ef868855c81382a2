"""Seeded simulations of models whose true scores are known. `perf/ranking.py` has larger ones."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import ttest_ind

from imbench.comparing.entries import Spread, interval_over_seeds
from imbench.comparing.significance import Variance, apart_from_first, holm, p_over_seeds, p_values
from imbench.metrics.catalog import METRICS
from imbench.metrics.intervals import Interval

ROWS = 100


def share_split(seeds, gap, trials):
    """Rows differ in difficulty, models in the rows that suit them, and seeds in their skill."""
    random, units, split = np.random.default_rng(0), list(map(str, range(ROWS))), 0
    for _ in range(trials):
        difficulty, entries = random.normal(0, 2, ROWS), []
        for count, skill in zip(seeds, (0, gap), strict=True):
            odds = skill + random.normal(difficulty, 0.5) + random.normal(0, 0.6, (count, 1))
            runs = random.random(odds.shape) < expit(odds)
            entries.append([np.column_stack([run, np.ones(ROWS)]) for run in runs])
        split += len(holm(p_values(entries, units, METRICS["exact_match"])))
    return split / trials


@pytest.mark.parametrize("seeds", [(3, 3), (3, 1)])
def test_equal_models_are_rarely_split(seeds):
    assert share_split(seeds, gap=0, trials=100) <= 0.06


def test_a_better_model_is_found():
    assert share_split((3, 3), gap=3, trials=20) >= 0.9


def test_without_luck_in_the_rows_the_test_is_welchs():
    a, b = [61.0, 64.5, 63.2], [55.1, 59.9, 52.0, 57.3]
    p = p_over_seeds(Spread.of(a), Spread.of(b), Variance(0, 99), [])
    assert p == pytest.approx(ttest_ind(a, b, equal_var=False).pvalue)
    assert p_over_seeds(Spread.of(a), Spread.of(b), Variance(9, 99), []) > 0.05 > p


def test_the_other_entries_seeds_help_and_a_wild_one_does_little_harm():
    single, seeded, rows = Spread(84, None, 1), Spread(56, 2.5, 3), Variance(2, 985)
    alone = p_over_seeds(single, seeded, rows, [])
    assert p_over_seeds(single, seeded, rows, [Spread(67, 2.7, 3), Spread(42, 1.6, 3)]) < alone / 10
    assert p_over_seeds(single, seeded, rows, [Spread(40, 35, 3)]) == 2 * alone


def test_holm_stops_at_the_first_test_that_fails():
    assert holm({"a": 0.01, "b": 0.015, "c": 0.03, "d": 0.04}) == {"a", "b"}


def test_an_interval_has_both_kinds_of_luck_and_stays_possible():
    same = Interval(50, 47, 54)
    assert interval_over_seeds([same, same]) == same
    found = interval_over_seeds([Interval(v, v - 3, v + 1) for v in (90, 94, 98)], 0, 100)
    assert (found.low, found.high) == (pytest.approx(94 - np.hypot(3, 9.9366), abs=1e-3), 100)


@pytest.mark.parametrize("seed", range(12))
def test_testing_against_the_first_alone_decides_as_all_pairs_do(seed):
    random, units = np.random.default_rng(seed), list(map(str, range(ROWS)))
    runs = (random.random(ROWS) < skill for skill in (0.8, 0.75, 0.62, 0.3))
    table = [[np.column_stack([run, np.ones(ROWS)])] for run in runs], units, METRICS["exact_match"]
    assert apart_from_first(*table) == {j for i, j in holm(p_values(*table)) if i == 0}
