"""The 2017 rule for comparing two pictures as sequences of pixel columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from imbench.metrics.alignment import has_long_run
from imbench.renderers.picture import Picture

CLUSTER_PIXELS = 4
"""Columns that differ in at most this many pixels count as the same."""
FAILING_RUN = 5
"""So many reference columns replaced or deleted in a row fail the pair."""


class ColumnComparison(NamedTuple):
    distance: int
    length: int
    match: bool
    match_no_space: bool


def compare_columns(reference: Picture | None, prediction: Picture | None) -> ColumnComparison:
    """A side with no picture matches nothing, and costs the width of the other."""
    if reference is None or prediction is None:
        present = reference or prediction
        width = present.width if present else 0
        return ColumnComparison(width, width, False, False)
    if reference.digest == prediction.digest:
        return ColumnComparison(0, reference.width, True, True)
    return compare_ink(reference.ink(), prediction.ink())


def compare_ink(reference: NDArray[np.bool_], prediction: NDArray[np.bool_]) -> ColumnComparison:
    split = reference.shape[1]
    size = -(-max(len(reference), len(prediction)) // 64) * 8
    packed = np.zeros((split + prediction.shape[1], size), np.uint8)
    for ink, part in (reference, packed[:split]), (prediction, packed[split:]):
        bits = np.packbits(np.ascontiguousarray(ink.T), axis=1)
        part[:, : bits.shape[1]] = bits

    # Number the distinct columns in order of first appearance, which is the order of clustering.
    numbers: dict[bytes, int] = {}
    keys = packed.view(f"V{size}").ravel().tolist()
    sequence = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    near = _near(np.frombuffer(b"".join(numbers), np.uint64).reshape(len(numbers), -1))
    a, b = sequence[:split], sequence[split:]

    distance = Levenshtein.distance(a.tolist(), b.tolist())
    match = distance == 0 or _forgiven(a, b, _clusters(near))
    blank = numbers.get(bytes(size))
    if blank is None:
        return ColumnComparison(distance, max(len(a), len(b)), match, match)
    near[blank] = False
    a_inked, b_inked = a[a != blank], b[b != blank]
    if len(a_inked) and len(b_inked):
        no_space = _forgiven(a_inked, b_inked, _clusters(near))
    else:
        no_space = len(a_inked) == len(b_inked)
    return ColumnComparison(distance, max(len(a), len(b)), match, no_space)


def _near(columns: NDArray[np.uint64]) -> NDArray[np.bool_]:
    differing = np.zeros((len(columns), len(columns)), np.uint16)
    for word in columns.T:
        differing += np.bitwise_count(word[:, None] ^ word)
    return differing <= CLUSTER_PIXELS


def _clusters(near: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Each column joins the earliest representative near it, or becomes one."""
    rows = np.packbits(near, axis=1, bitorder="little")
    raw, size = rows.tobytes(), rows.shape[1]
    representatives, claimed = [], 0
    for column in range(len(near)):
        if not claimed >> column & 1:
            representatives.append(column)
            claimed |= int.from_bytes(raw[column * size : (column + 1) * size], "little")
    return np.asarray(near[representatives].argmax(axis=0))


def _forgiven(a: NDArray[np.intp], b: NDArray[np.intp], clusters: NDArray[np.intp]) -> bool:
    return not has_long_run(clusters[a].tolist(), clusters[b].tolist(), FAILING_RUN)
