import numpy as np
import pytest

from imbench.baselines.calibration import CalibrationFit, confidence, fit_calibration
from imbench.baselines.search import Hypothesis


def answer(tokens, loss, truncated=False):
    return Hypothesis([4] * tokens, -loss, truncated, -loss * (tokens + 1))


def answers(count, seed=0):
    random = np.random.default_rng(seed)
    return list(map(answer, random.integers(0, 100, count), random.lognormal(-2.3, 0.5, count)))


def test_it_finds_the_true_chances_of_new_rows():
    truth, rows = CalibrationFit(0, 4, 2, 0, 1), answers(2000)
    right = np.random.default_rng(1).random(2000) < [confidence(row, truth) for row in rows]
    fitted = fit_calibration(rows, right, 1)
    gaps = [abs(confidence(row, fitted) - confidence(row, truth)) for row in answers(200, 2)]
    assert np.mean(gaps) < 0.02


@pytest.mark.parametrize("count", [1, 2, 5, 30, 500])
@pytest.mark.parametrize("right", [True, False])
def test_rows_that_all_agree_give_no_certainty_and_keep_the_ranking(count, right):
    rows = answers(count)
    fitted = fit_calibration(rows, [right] * count, 1)
    mean = np.mean([confidence(row, fitted) for row in rows])
    assert mean == pytest.approx((count * right + 1) / (count + 2), abs=0.05)
    assert 0 < confidence(answer(20, 1), fitted) < confidence(answer(20, 0.01), fitted) < 1


def test_two_rows_in_the_wrong_order_do_not_turn_the_ranking_round():
    sure, unsure = answer(5, 0.001), answer(50, 2)
    fitted = fit_calibration([sure, unsure], [False, True], 1)
    assert confidence(sure, fitted) >= confidence(unsure, fitted)


@pytest.mark.parametrize("loss", [0, 0.1, np.inf])
def test_a_model_that_never_ends_is_sure_of_nothing(loss):
    rows = [answer(30, loss, truncated=True)] * 20
    fitted = fit_calibration(rows, [False] * 20, 1)
    assert confidence(rows[0], fitted) == 0
    assert 0 < confidence(answer(30, loss), fitted) < 0.1
