"""The 2017 rule compares two pictures as sequences of pixel columns."""

import itertools
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from imbench.renderers.picture import Picture

CLUSTER_PIXELS = 4
"""Columns that differ in at most this many pixels count as the same."""
FAILING_RUN = 5
"""So many reference columns replaced or deleted in a row fail the pair."""
_FIRST = np.arange(64)
_BITS = np.uint8(1) << np.arange(8, dtype=np.uint8)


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
    both = np.zeros((size * 8, split + prediction.shape[1]), np.uint8)
    both[: len(reference), :split], both[: len(prediction), split:] = reference, prediction
    # Eight rows become one row of bytes. np.packbits is several times slower down a column.
    packed = np.ascontiguousarray(np.einsum("ijk,j->ik", both.reshape(size, 8, -1), _BITS).T)

    # Number the distinct columns in order of first appearance, which is the order of clustering.
    keys = packed.view(f"V{size}").ravel().tolist()
    numbers: dict[bytes, int] = defaultdict(itertools.count().__next__)
    sequence = np.fromiter(map(numbers.__getitem__, keys), np.intp, len(keys))
    columns = np.frombuffer(b"".join(numbers), np.uint64).reshape(len(numbers), -1).T
    a, b = sequence[:split], sequence[split:]

    distance = Levenshtein.distance(_as_text(a), _as_text(b))
    clusters = _clusters(columns, np.arange(len(numbers)))
    match = no_space = _forgiven(a, b, clusters)
    if (blank := numbers.get(bytes(size))) is not None:
        a_inked, b_inked = a[a != blank], b[b != blank]
        no_space = a_inked.tobytes() == b_inked.tobytes()
        if not no_space and len(a_inked) and len(b_inked):
            if clusters[blank] == blank:
                # Only a representative has a say in where other columns go.
                clusters = _clusters(columns, np.delete(np.arange(len(numbers)), blank))
            no_space = _forgiven(a_inked, b_inked, clusters)
    return ColumnComparison(distance, max(len(a), len(b)), match, no_space)


def _clusters(columns: NDArray[np.uint64], waiting: NDArray[np.intp]) -> NDArray[np.intp]:
    """Give each waiting column the earliest representative near it, which may be itself."""
    clusters = np.zeros(columns.shape[1], np.intp)
    while len(waiting):
        # The first 64 are settled among themselves, and then claim what they can of the rest.
        first = waiting.take(_FIRST, mode="clip")
        near = _near(columns.take(waiting, axis=1), columns.take(first, axis=1))
        # Each column gets a number, with a bit for each of the 64 that is near it.
        neighbours = np.packbits(near, bitorder="little").view("<u8")
        representatives = 0
        for i, bits in enumerate(neighbours[:64].tolist()):
            if not bits & representatives:
                representatives |= 1 << i
        neighbours &= np.uint64(representatives)
        earliest = np.bitwise_count(~neighbours & (neighbours - 1))
        clusters[waiting] = first.take(earliest, mode="clip")
        waiting = waiting[neighbours == 0]
    return clusters


def _near(some: NDArray[np.uint64], others: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Say which pairs of columns count as the same. Each row holds 64 pixels of every column."""
    differing = np.bitwise_count(some[0, :, None] ^ others[0])
    if len(some) * 64 > 255:  # The sum may not fit in a byte.
        differing = differing.astype(np.uint32)
    for ours, theirs in zip(some[1:], others[1:], strict=True):
        differing += np.bitwise_count(ours[:, None] ^ theirs)
    return np.asarray(differing <= CLUSTER_PIXELS)


def _forgiven(a: NDArray[np.intp], b: NDArray[np.intp], clusters: NDArray[np.intp]) -> bool:
    # RapidFuzz is fastest on characters below 256, so the clusters are numbered without gaps.
    small = (clusters == np.arange(len(clusters))).cumsum().take(clusters)
    return not has_long_run(_as_text(small.take(a)), _as_text(small.take(b)), FAILING_RUN)


def _as_text(numbers: NDArray[np.intp]) -> str:
    """Make a character of each number, since RapidFuzz reads text without converting it."""
    return numbers.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


KEEP, REPLACE, INSERT, DELETE = range(4)


def has_long_run(a: str, b: str, length: int) -> bool:
    """Say whether `length` items of `a` in a row are replaced, or are deleted."""
    previous, run = KEEP, 0
    for move, count in moves_backwards(a, b):
        run = run + count if move == previous else count
        previous = move
        if run >= length and move in (REPLACE, DELETE):
            return True
    return False


def moves_backwards(a: str, b: str) -> Iterator[tuple[int, int]]:
    """Yield the moves that turn `a` into `b`, last first, each with the times that it is made.

    Among equally cheap scripts, this is the one that python-Levenshtein 0.12 chooses. RapidFuzz
    breaks ties another way, which changes about 2% of the 2017 verdicts on near misses.

    The common start and end are left out. The walk back through the table of distances asks
    only for the cells beside its path, since most pairs are decided in a few steps.
    """
    start = Prefix.similarity(a, b)
    end = Postfix.similarity(a[start:], b[start:])
    a, b = a[start : len(a) - end], b[start : len(b) - end]
    distance = Levenshtein.distance(a, b)
    while a and b:
        if count := Postfix.similarity(a, b):
            move, a, b = KEEP, a[:-count], b[:-count]
        elif _within(a[:-1], b[:-1], distance - 1):
            move, count, a, b = REPLACE, 1, a[:-1], b[:-1]
        elif count := _surplus(b, a, distance):
            move, b = INSERT, b[:-count]
        else:
            count = _surplus(a, b, distance)
            move, a = DELETE, a[:-count]
        if move != KEEP:
            distance -= count
        yield move, count
    if a or b:
        yield (DELETE, len(a)) if a else (INSERT, len(b))


def _within(a: str, b: str, distance: int) -> bool:
    return Levenshtein.distance(a, b, score_cutoff=distance) <= distance


def _surplus(text: str, other: str, distance: int) -> int:
    """Count the items at the end of `text` that each add one to its distance from `other`."""

    def too_many(count: int) -> bool:
        return count > min(distance, len(text)) or not _within(
            text[:-count], other, distance - count
        )

    limit = 1
    while not too_many(limit):
        limit *= 2
    return bisect_left(range(limit), True, limit // 2 + 1, key=too_many) - 1
