import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imbench.metrics.paired import paired_differences
from imbench.metrics.text import EXACT_MATCH, TOKEN_EDIT


def difference(first, second, units=None, metric=EXACT_MATCH):
    sides = ({metric: np.array([(x, 1) for x in side], float)} for side in (first, second))
    return paired_differences(*sides, units or list(map(str, range(len(first)))))[metric]


def test_it_agrees_with_mcnemars_test():
    found = difference([0] * 67 + [1] * 55 + [1] * 864, [1] * 67 + [0] * 55 + [1] * 864)
    assert found.value == pytest.approx(100 * 12 / 986)
    # z = 12 / sqrt(122)
    assert found.p == pytest.approx(0.277, abs=0.03)
    assert (found.low, found.high) == pytest.approx((-0.98, 3.41), abs=0.15)


def test_a_repeated_formula_is_one_piece_of_evidence():
    first, second = [1] * 100, [0] * 20 + [1] * 80
    assert difference(first, second).significant
    assert difference(first, second, ["x"] * 20 + list(map(str, range(80)))).p == 1


@pytest.mark.parametrize(("rows", "p"), [(1, 1), (3, 0.25), (11, 2**-10)])
def test_when_every_row_breaks_p_is_the_sign_tests(rows, p):
    assert difference([1] * rows, [0] * rows).p == p


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=20))
def test_a_run_equals_itself_and_swapping_the_runs_mirrors_the_result(rows):
    a, b = zip(*rows, strict=True)
    same = difference(a, a, metric=TOKEN_EDIT)
    assert (same.value, same.low, same.high, same.p) == (0, 0, 0, 1)
    there, back = difference(a, b, metric=TOKEN_EDIT), difference(b, a, metric=TOKEN_EDIT)
    assert (there.value, there.noise, there.p) == pytest.approx((-back.value, back.noise, back.p))
    assert -100 <= there.low <= there.value <= there.high <= 100


def test_single_and_paired_intervals_cover_the_truth():
    script = runpy.run_path(Path(__file__).parents[2] / "scripts/interval_coverage.py")
    found = script["coverage"](script["simulated"](), rows=100, trials=1000)
    assert all(93 <= share <= 97 for shares in found.values() for share in shares), found


@pytest.mark.parametrize("drop", [(0.775, 0), (0.97, 0)])
def test_the_interval_of_a_large_drop_covers_the_truth(drop):
    script = runpy.run_path(Path(__file__).parents[2] / "scripts/interval_coverage.py")
    found = script["coverage"](script["after_a_drop"](*drop), rows=100, trials=300)
    assert all(92 <= paired <= 99 for _, paired in found.values()), found


def test_a_drop_to_nothing_may_be_larger_than_the_baseline_that_was_observed():
    found = difference([1] * 31 + [0] * 9, [0] * 40)
    assert (found.low, found.value, found.high) == pytest.approx((-87.7, -77.5, -62.5), abs=0.1)
    assert difference([1] * 40, [0] * 40).high == pytest.approx(-91.2, abs=0.1)
