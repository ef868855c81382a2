"""Pairing the symbols of two formulas, and keeping the pairs whose places agree."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from skimage.measure import ransac

from imbench.metrics.cdm.aliases import canonical
from imbench.metrics.cdm.layout import Layout
from imbench.metrics.cdm.score import CdmScore

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_ALIAS_COST, _POSITION_WEIGHT, _ORDER_WEIGHT = 0.005, 0.05, 0.15
_ROUNDS, _TRIALS, _SAMPLE, _PIXELS, _SEED = 5, 50, 2, 20, 42


def compare(reference: Layout, prediction: Layout) -> CdmScore:
    expected, got = len(reference.tokens), len(prediction.tokens)
    alike = _equal(map(canonical, reference.tokens), map(canonical, prediction.tokens))
    cost = np.where(alike, _ALIAS_COST, 1.0)
    cost[_equal(reference.tokens, prediction.tokens)] = 0
    places = [layout.boxes / np.tile(layout.size, 2) for layout in (reference, prediction)]
    cost += _POSITION_WEIGHT * (cdist(*places, "cityblock") / 4)
    order = np.arange(max(expected, got)) / max(expected, got)
    cost += _ORDER_WEIGHT * np.abs(order[:expected, None] - order[:got])
    rows, columns = linear_sum_assignment(cost)
    accepted = _in_place(_centres(reference.boxes[rows]), _centres(prediction.boxes[columns]))
    matched = int(np.sum(accepted & alike[rows, columns]))
    shares = 2 * matched / (expected + got), matched / expected, matched / got
    f1, recall, precision = (round(share, 3) for share in shares)
    return CdmScore(f1, recall, precision)


def _equal(first: Iterable[str], second: Iterable[str]) -> Flags:
    numbers: dict[str, int] = {}
    rows, columns = (
        [numbers.setdefault(t, len(numbers)) for t in side] for side in (first, second)
    )
    return np.asarray(np.equal.outer(rows, columns))


def _centres(boxes: Floats) -> Floats:
    return (boxes[:, [1, 0]] + boxes[:, [3, 2]]) / 2


def _in_place(source: Floats, target: Floats) -> Flags:
    """Each round accepts the pairs that one shift and scale explains: a line, say."""
    accepted = np.full(len(source), len(source) <= _SAMPLE)
    for _ in range(_ROUNDS):
        rest = np.flatnonzero(~accepted)
        if len(rest) <= _SAMPLE:
            break
        points = source[rest], target[rest]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No inliers found")
            _, inliers = ransac(points, _Motion, _SAMPLE, _PIXELS, max_trials=_TRIALS, rng=_SEED)
        if inliers is None:
            break
        accepted[rest[inliers]] = True
    return accepted


@dataclass(frozen=True)
class _Motion:
    shift: Floats
    scale: float

    @classmethod
    def from_estimate(cls, source: Floats, target: Floats) -> Self:
        spread = [
            np.linalg.norm(points - points.mean(axis=0), axis=1).mean()
            for points in (source, target)
        ]
        return cls(target.mean(axis=0) - source.mean(axis=0), spread[1] / (spread[0] + 1e-10))

    def residuals(self, source: Floats, target: Floats) -> Floats:
        # The official tool's quirk: it scales about the centre of all points, not of the sample.
        centre = source.mean(axis=0)
        moved = self.scale * (source - centre) + centre + self.shift
        return np.asarray(np.linalg.norm(moved - target, axis=1))
