"""Each point's nearest few, without comparing all pairs."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

_TREES = 10
_LEAF = 96
_NEAREST = 4


def close_pairs(points: NDArray[np.float32], radius: float) -> list[tuple[int, int]]:
    """Pairs of rows of `points`, closest first, and at most `_NEAREST` for each row.

    The points are halved again and again along random directions, and compared within the small
    sets that remain. Close points are seldom parted, and hardly ever in each of several tries.
    """
    random = np.random.default_rng(0)
    found = np.full((len(points), _TREES, _NEAREST), -1, dtype=np.int32)
    distances = np.full(found.shape, np.inf, dtype=np.float32)
    for tree in range(_TREES):
        for leaf in _leaves(points, np.arange(len(points)), random):
            near = points[leaf]
            lengths = (near**2).sum(axis=1)
            squares = lengths[:, None] + lengths - 2 * near @ near.T
            np.fill_diagonal(squares, np.inf)
            best = np.argsort(squares, axis=1)[:, :_NEAREST]
            found[leaf, tree, : best.shape[1]] = leaf[best]
            distances[leaf, tree, : best.shape[1]] = np.take_along_axis(squares, best, axis=1)
    pairs = {}
    within = distances <= radius**2
    for i in np.flatnonzero(within.any(axis=(1, 2))).tolist():
        others = dict(zip(found[i][within[i]].tolist(), distances[i][within[i]], strict=True))
        for j in sorted(others, key=others.__getitem__)[:_NEAREST]:
            pairs[min(i, j), max(i, j)] = others[j]
    return sorted(pairs, key=pairs.__getitem__)


def _leaves(
    points: NDArray[np.float32], members: NDArray[np.int_], random: np.random.Generator
) -> Iterator[NDArray[np.int_]]:
    if len(members) <= _LEAF:
        yield members
        return
    direction = random.standard_normal(points.shape[1], dtype=np.float32)
    half = len(members) // 2
    ordered = members[np.argpartition(points[members] @ direction, half)]
    yield from _leaves(points, ordered[:half], random)
    yield from _leaves(points, ordered[half:], random)
