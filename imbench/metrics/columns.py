"""The 2017 rule compares two pictures as sequences of pixel columns."""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from imbench.renderers.picture import Picture

CLUSTER_PIXELS = 4
"""Columns that differ in at most this many pixels count as the same."""
FAILING_RUN = 5
"""So many reference columns replaced or deleted in a row fail the pair."""
_NUMBER = np.dtype("<i4")
_STORED = struct.Struct("<2i2?")
_COLUMNS_AT_ONCE = 192
"""This keeps memory in proportion to the width of the pictures, and not to its square."""
_FIRST = np.arange(64)
_BITS = np.uint8(1) << np.arange(8, dtype=np.uint8)


class ColumnComparison(NamedTuple):
    distance: int
    length: int
    match: bool
    match_no_space: bool


def compare_columns(
    reference: Picture | None, prediction: Picture | None, known: dict[str, bytes]
) -> ColumnComparison:
    """A side with no picture matches nothing, and costs the width of the other.

    `known` has earlier results under the keys of `keys_of`. This pair's are added to it.
    """
    if reference is None or prediction is None:
        present = reference or prediction
        width = present.width if present else 0
        return ColumnComparison(width, width, False, False)
    if reference.digest == prediction.digest:
        return ColumnComparison(0, reference.width, True, True)
    own, both = keys_of(reference, prediction)
    if both not in known:
        found, known[own] = compare_ink(reference.ink(), prediction.ink(), known.get(own))
        known[both] = _STORED.pack(*found)
    return ColumnComparison(*_STORED.unpack(known[both]))


def keys_of(reference: Picture, prediction: Picture) -> tuple[str, str]:
    """Name the reference's clusters, and the pair's comparison."""
    return reference.digest.hex(), (reference.digest + prediction.digest).hex()


def compare_ink(
    reference: NDArray[np.bool_], prediction: NDArray[np.bool_], stored: bytes | None = None
) -> tuple[ColumnComparison, bytes]:
    """Also return the reference's clusters. Give them as `stored` to compare it with another."""
    split = reference.shape[1]
    size = -(-max(len(reference), len(prediction)) // 64) * 8
    both = np.zeros((size * 8, split + prediction.shape[1]), np.uint8)
    both[: len(reference), :split], both[: len(prediction), split:] = reference, prediction
    # Eight rows become one row of bytes. np.packbits is several times slower down a column.
    packed = np.ascontiguousarray(np.einsum("ijk,j->ik", both.reshape(size, 8, -1), _BITS).T)

    words = np.ascontiguousarray(packed.view(np.uint64).T)
    sequence, firsts = _numbered(words)
    a, b = sequence[:split], sequence[split:]

    distance = Levenshtein.distance(_as_text(a), _as_text(b))
    ours, theirs = firsts[firsts < split], firsts[firsts >= split]
    stored = stored or _cluster_reference(words, ours).tobytes()
    clusters = _cluster_both(words, ours, theirs, np.frombuffer(stored, _NUMBER))
    match = no_space = _forgiven(a, b, clusters)
    if not (inked := np.asarray(words.any(axis=0))).all():
        blank = inked.argmin()
        a_inked, b_inked = a[inked[:split]], b[inked[split:]]
        no_space = a_inked.tobytes() == b_inked.tobytes()
        if not no_space and len(a_inked) and len(b_inked):
            if clusters[blank] not in clusters[:blank]:
                # The blank column is a representative, so it had a say in where others went.
                ours = ours[ours != blank]
                clusters = _cluster_both(words, ours, theirs, _cluster_reference(words, ours))
            no_space = _forgiven(a_inked, b_inked, clusters)
    return ColumnComparison(distance, max(len(a), len(b)), match, no_space), stored


def _numbered(words: NDArray[np.uint64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Give each column the place of the first that equals it, and list those places in order."""
    order = np.lexsort(words)
    in_order = words.take(order, axis=1)
    is_new = np.append(True, (in_order[:, 1:] != in_order[:, :-1]).any(axis=0))
    firsts, sequence = order[is_new], np.empty_like(order)
    sequence[order] = firsts.take(is_new.cumsum() - 1)
    return sequence, np.sort(firsts)


def _cluster_reference(columns: NDArray[np.uint64], places: NDArray[np.intp]) -> NDArray[np.int32]:
    """Give the column at each place the number of the earliest representative near it.

    A column with none is a representative itself.
    """
    clusters, count, waiting = np.empty(columns.shape[1], _NUMBER), 0, places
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
        neighbours &= (mask := np.uint64(representatives))
        # The numbers have no gaps, because RapidFuzz is fastest on characters below 256.
        earlier = np.bitwise_count(~neighbours & (neighbours - 1) & mask)
        clusters[waiting] = earlier + np.intp(count)
        waiting, count = waiting[neighbours == 0], count + representatives.bit_count()
    return clusters.take(places)


def _cluster_both(
    columns: NDArray[np.uint64],
    ours: NDArray[np.intp],
    theirs: NDArray[np.intp],
    numbers: NDArray[np.int32],
) -> NDArray[np.intp]:
    """Number the clusters of the reference's columns, and of those that only the prediction has.

    Those near none of the reference's representatives get one number, since they match nothing.
    """
    # A representative is the first column with its number.
    highest = np.maximum.accumulate(numbers)
    count = highest[-1] + 1
    representatives = columns.take(ours.take(highest.searchsorted(np.arange(count))), axis=1)
    clusters = np.full(columns.shape[1], -1)
    clusters[ours] = numbers
    for start in range(0, len(theirs), _COLUMNS_AT_ONCE):
        some = theirs[start : start + _COLUMNS_AT_ONCE]
        near = _near(columns.take(some, axis=1), representatives)
        clusters[some] = np.where(near.any(axis=1), near.argmax(axis=1), count)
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
    a, b = clusters.take(a), clusters.take(b)
    # Between two kept columns, the script has one run of replacements and one of deletions at most.
    absent = np.bincount(b, minlength=len(clusters)).take(a) == 0
    if b"\1" * (2 * FAILING_RUN - 1) in absent.tobytes():
        return False
    return not has_long_run(_as_text(a), _as_text(b), FAILING_RUN)


def _as_text(numbers: NDArray[np.intp]) -> str:
    """Make a character of each number, since RapidFuzz reads text without converting it."""
    return numbers.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


def has_long_run(a: str, b: str, length: int) -> bool:
    """Say whether `length` items of `a` in a row are replaced, or are deleted, to make `b`.

    Among equally cheap edit scripts, this follows the one that python-Levenshtein 0.12 chooses.
    RapidFuzz breaks ties another way, which changes about 2% of the 2017 verdicts on near misses.
    The walk back through the table of distances asks only for the cells beside its path.
    """
    start = Prefix.similarity(a, b)
    a, b = a[start:], b[start:]
    left, replaced = Levenshtein.distance(a, b, score_hint=31), 0
    while a and b and replaced + left - max(0, len(b) - len(a)) >= length:
        if kept := Postfix.similarity(a, b):
            a, b, replaced = a[:-kept], b[:-kept], 0
        elif _within(a[:-1], b[:-1], left - 1):
            a, b, left, replaced = a[:-1], b[:-1], left - 1, replaced + 1
            if replaced == length:
                return True
        elif inserted := _surplus(b, a, left, 0, len(b)):
            b, left, replaced = b[:-inserted], left - inserted, 0
        elif (deleted := _surplus(a, b, left, 1, length)) < length:
            a, left, replaced = a[:-deleted], left - deleted, 0
        else:
            return True
    return not b and len(a) >= length


def _within(a: str, b: str, distance: int) -> bool:
    return Levenshtein.distance(a, b, score_cutoff=distance) <= distance


def _surplus(text: str, other: str, distance: int, least: int, most: int) -> int:
    """Count the items at the end of `text` that each add one to its distance from `other`."""
    most, step = min(most, distance, len(text)), 1
    while least < most:
        count = min(least + step, most)
        if _within(text[:-count], other, distance - count):
            least, step = count, 2 * step
        else:
            most, step = count - 1, max(1, step // 4)
    return least
