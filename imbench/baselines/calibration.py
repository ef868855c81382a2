"""Turn a model's probability for its answer into the chance that the answer is right.

The probability of a whole text is far too low. It is shared between spellings of one formula, and
label smoothing takes a little from every token. A logistic regression on two numbers corrects
this: the answer's length, and its mean loss (minus the log-probability) for each token.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

if TYPE_CHECKING:
    from imbench.baselines.search import Hypothesis

_LEAST_LOSS, _MOST_LOSS = 1e-5, 100
"""Below the first, float32 rounding decides the loss. Broken weights give an infinite one."""
_PRIOR_SLOPE, _PRIOR_SPREAD = 1, 2
"""With slopes of 1, answers rank as their probabilities do. A few rows move the slopes little."""

_Coefficient = Annotated[float, Meta(ge=-1e6, le=1e6)]


class CalibrationFit(Struct, frozen=True):
    """The log-odds of a right answer: intercept - loss * log(mean loss) - length * log(tokens)."""

    intercept: _Coefficient
    loss: _Coefficient
    length: _Coefficient
    rows: int
    """How many rows it was fitted on."""
    beams: int
    """How many beams read those rows."""


def confidence(answer: "Hypothesis", calibration: CalibrationFit | None) -> float:
    """Return the chance that the answer is right, or with no calibration its probability."""
    if calibration is None:
        return math.exp(answer.log_probability)
    if answer.truncated:  # Each token of an endless loop is likely, but the answer is wrong.
        return 0.0
    slopes = calibration.loss, calibration.length
    return float(_sigmoid(calibration.intercept + _features(answer) @ slopes))


def fit_calibration(
    answers: Sequence["Hypothesis"], right: Sequence[bool], beams: int
) -> CalibrationFit:
    """Fit on one or more answers to rows that the model did not train on."""
    from scipy.optimize import minimize  # Slow to import, and only training needs it.

    ended = [i for i, answer in enumerate(answers) if not answer.truncated]
    used = ended or range(len(answers))
    features = np.array([_features(answers[i]) for i in used])
    centre = features.mean(axis=0)
    # Two imagined typical rows, one right and one wrong, keep the fit away from 0% and 100%.
    centred = np.vstack([features - centre, np.zeros((2, 2))])
    table = np.column_stack([np.ones(len(centred)), centred])
    targets = np.array([*(right[i] for i in used), True, False], float)

    def cost(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = table @ weights
        strain = np.array([0, *(weights[1:] - _PRIOR_SLOPE)]) / _PRIOR_SPREAD
        total = (np.logaddexp(0, odds) - targets * odds).sum() + strain @ strain / 2
        return total, table.T @ (_sigmoid(odds) - targets) + strain / _PRIOR_SPREAD

    # No slope is negative, so a higher loss or a longer answer never raises the confidence.
    bounds = [(None, None), (0, None), (0, None)]
    start = np.array([0, _PRIOR_SLOPE, _PRIOR_SLOPE], float)
    typical, *slopes = minimize(cost, start, jac=True, bounds=bounds, method="L-BFGS-B").x
    intercept, loss, length = (round(float(x), 3) for x in (typical - centre @ slopes, *slopes))
    return CalibrationFit(intercept, loss, length, len(answers), beams)


def _features(answer: "Hypothesis") -> NDArray[np.float64]:
    tokens = len(answer.tokens) + 1
    return -np.log([min(max(-answer.log_probability / tokens, _LEAST_LOSS), _MOST_LOSS), tokens])


def _sigmoid(odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.exp(-np.logaddexp(0, -odds))
