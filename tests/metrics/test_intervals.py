import numpy as np
import pytest

from imbench.metrics.intervals import estimate
from imbench.metrics.text import EXACT_MATCH, TOKEN_EDIT


def interval(metric, rows, units=None):
    units = units or [str(i) for i in range(len(rows))]
    return estimate({metric: np.array(rows, dtype=float)}, units)[metric]


def test_a_share_gets_wilsons_interval():
    found = interval(EXACT_MATCH, [(1, 1)] * 81 + [(0, 1)] * 182)
    # Newcombe 1998, the first example.
    assert (found.low, found.high) == pytest.approx((25.53, 36.62), abs=0.005)


def test_ten_of_ten_is_not_certainty():
    found = interval(EXACT_MATCH, [(1, 1)] * 10)
    assert (found.low, found.high) == pytest.approx((72.25, 100), abs=0.005)


@pytest.mark.parametrize("metric", [EXACT_MATCH, TOKEN_EDIT])
def test_repeating_every_formula_does_not_narrow_the_interval(metric):
    rows, units = [(i % 3 == 0, 1) for i in range(60)], [str(i) for i in range(60)]
    once, repeated = interval(metric, rows, units), interval(metric, rows * 5, units * 5)
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))


def test_the_order_of_rows_changes_nothing():
    rows, units = [(i % 7, 9) for i in range(50)], [str(i) for i in range(50)]
    assert interval(TOKEN_EDIT, rows, units) == interval(TOKEN_EDIT, rows[::-1], units[::-1])


def test_empty_references_are_not_one_formula(score_pairs):
    right = [(f"x {i}", f"x {i}") for i in range(20)]
    empty, distinct = (
        score_pairs(right + [(reference, "y") for reference in wrong], "--metrics", "exact_match")
        for wrong in ([""] * 20, map(str, range(20)))
    )
    lows = [run.summary["metrics"]["exact_match"]["low"] for run in (empty, distinct)]
    assert lows[0] == lows[1]
