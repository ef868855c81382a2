"""RANSAC keeps the pairs of symbols whose places agree. All trials of a round are made at once."""

import math
import sys
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from imbench.metrics.metric import Floats

Flags = NDArray[np.bool_]

_ROUNDS, _SAMPLE = 5, 2
_FIRST_TRIALS = 4
"""The limit on trials never falls this low, so these are always made."""


@dataclass(frozen=True)
class Ransac:
    pixels: int
    trials: int
    seed: int
    exhaustive: bool = False
    """If true, every trial is looked at, and a tie goes to the one whose inliers lie nearest."""


def in_place(source: Floats, target: Floats, settings: Ransac) -> Flags:
    """Each round accepts the pairs of points that one shift and scale explains: a line, say."""
    accepted = np.full(len(source), len(source) <= _SAMPLE)
    for _ in range(_ROUNDS):
        rest = np.flatnonzero(~accepted)
        if len(rest) <= _SAMPLE:
            break
        inliers = _best_inliers(source[rest], target[rest], settings)
        if not inliers.any():
            break
        accepted[rest[inliers]] = True
    return accepted


def _best_inliers(source: Floats, target: Floats, settings: Ransac) -> Flags:
    first = _distances(source, target, _draws(len(source), _FIRST_TRIALS, settings.seed))
    if (first < settings.pixels).all(axis=1).any():
        return np.ones(len(source), bool)
    distances = _distances(source, target, _draws(len(source), settings.trials, settings.seed))
    inliers = distances < settings.pixels
    counts = inliers.sum(axis=1)
    if settings.exhaustive:
        return np.asarray(inliers[np.lexsort(((distances * inliers).sum(axis=1), -counts))[0]])
    return np.asarray(inliers[_best_trial(distances, counts.tolist())])


def _best_trial(distances: Floats, counts: list[int]) -> int:
    """Choose as scikit-image does: a good trial lowers the number that are looked at."""
    best, best_error, limit = 0, math.inf, float(len(counts))
    for trial, count in enumerate(counts):
        if trial >= limit:
            break
        if count and count >= counts[best]:
            error = float(distances[trial].dot(distances[trial]))
            if count > counts[best] or error < best_error:
                best, best_error = trial, error
                missing = max(1 - (count / distances.shape[1]) ** _SAMPLE, sys.float_info.epsilon)
                limit = min(limit, math.ceil(math.log(sys.float_info.epsilon) / math.log(missing)))
    return best


def _distances(source: Floats, target: Floats, draws: NDArray[np.intp]) -> Floats:
    """Return how far each point lands from its target, a row for each trial."""
    means, spreads = [], []
    for points in source, target:
        sample = points[draws]
        mean = sample.sum(axis=1) / _SAMPLE
        means.append(mean)
        spreads.append(_lengths(sample - mean[:, None]).sum(axis=1) / _SAMPLE)
    scales, shifts = spreads[1] / (spreads[0] + 1e-10), means[1] - means[0]
    # The official tool's quirk: it scales about the centre of all points, not of the sample.
    centre = source.mean(axis=0)
    return _lengths(scales[:, None, None] * (source - centre) + centre + shifts[:, None] - target)


def _lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2))


@lru_cache(maxsize=1024)
def _draws(points: int, trials: int, seed: int) -> NDArray[np.intp]:
    """The tool seeds every round anew, so its samples depend only on the number of points."""
    # These are the samples of `choice(points, 2, replace=False)`, which is slow to call so often.
    # It draws two points by Floyd's method, and then a coin that says whether they change places.
    limits = np.tile([points - 1, points, 2], (trials, 1))
    first, second, coin = np.random.default_rng(seed).integers(limits).T
    second[second == first] = points - 1
    return np.where(coin, [first, second], [second, first]).T
