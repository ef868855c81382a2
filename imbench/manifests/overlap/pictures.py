"""Find the rows that have the same image: the same file, the same pixels, or a near copy."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet

from imbench.manifests.dataset import Sample
from imbench.manifests.digests import file_checksum
from imbench.manifests.images.loading import ImageError, load_as_im2markup, load_image
from imbench.manifests.overlap.ink import (
    Levels,
    are_copies,
    binarised,
    cropped_to_ink,
    find_ink,
    is_bilevel,
    outline,
)
from imbench.manifests.overlap.parts import BatchRunner

_TREES = 10
_LEAF = 96
_NEAREST = 4

_RADIUS = 0.3
"""Between outlines. Copies are closer than this, and unrelated formulas seldom are."""
_ROUNDS = 8
_IMAGES_PER_BATCH = 400
_PAIRS_PER_BATCH = 150
_THRESHOLDS = 100, 127, 160, 200
"""Whatever grey an image was binarised at, the outline at one of these is close to the copy's."""


@dataclass(frozen=True, slots=True)
class PictureKeys:
    """Rows agree on a key where their images are the same in that way."""

    file: str
    pixels: int
    copy: int


@dataclass(frozen=True, slots=True)
class _ReadImage:
    """This is all that is kept of an image that is not blank."""

    file: str | None
    pixels: bytes
    outline: Levels
    is_bilevel: bool
    thickened: Levels | None
    """This is the outline after im2markup's preprocessing, for an image with transparency."""


def picture_keys(
    samples: Sequence[Sample], runner: BatchRunner
) -> list[PictureKeys | ImageError | None]:
    """Return each row's keys, or why its image cannot be read. A blank or absent one has none."""
    rows = [row for row, sample in enumerate(samples) if sample.image is not None]
    images = runner.map(
        _read_images, [samples[row] for row in rows], _IMAGES_PER_BATCH, "read images"
    )
    first_with: dict[bytes, int] = {}
    distinct: dict[int, _ReadImage] = {}
    found: list[tuple[str, int] | ImageError | None] = [None] * len(samples)
    for row, image in zip(rows, images, strict=True):
        if not isinstance(image, _ReadImage):
            found[row] = image
            continue
        first = first_with.setdefault(image.pixels, row)
        distinct.setdefault(first, image)
        if image.file:
            found[row] = f"{image.file}{samples[row].crop or ''}", first
    outlines = {row: image.outline for row, image in distinct.items()}
    copies = _join_copies(samples, outlines, runner)
    thickened = {row: x.thickened for row, x in distinct.items() if x.thickened is not None}
    _merge_copies(copies, samples, _close_across(thickened, outlines), runner, _compare_thickened)
    bilevel = {row for row, image in distinct.items() if image.is_bilevel}
    pairs = _binarised_pairs(samples, outlines, bilevel, runner)
    _merge_copies(copies, samples, pairs, runner, _compare)
    return [PictureKeys(*x, copies[x[1]]) if isinstance(x, tuple) else x for x in found]


def _read_images(samples: Sequence[Sample]) -> list[_ReadImage | ImageError | None]:
    return [_read_image(sample) for sample in samples]


def _read_image(sample: Sample) -> _ReadImage | ImageError | None:
    assert sample.image
    try:
        image = load_image(sample)
    except ImageError as error:
        return error.with_traceback(None)
    if (plain := _outline(image)) is None:
        return None
    pixels = hashlib.sha256(b"%d %b" % (image.width, image.tobytes())).digest()
    thickened = _outline(load_as_im2markup(sample))
    return _ReadImage(file_checksum(sample.image), pixels, plain, is_bilevel(image), thickened)


def _outline(image: Image.Image | None) -> Levels | None:
    return outline(ink) if image and (ink := find_ink(image)) else None


def _merge_copies(
    copies: DisjointSet,
    samples: Sequence[Sample],
    pairs: Iterable[tuple[int, int]],
    runner: BatchRunner,
    compare: Callable[[Sequence[tuple[Sample, Sample]]], list[bool]],
) -> None:
    """Join each pair of rows whose images are copies."""
    apart = [(a, b) for a, b in pairs if not copies.connected(a, b)]
    items = [(samples[a], samples[b]) for a, b in apart]
    verdicts = runner.map(compare, items, _PAIRS_PER_BATCH, "compare images")
    for (a, b), same in zip(apart, verdicts, strict=True):
        if same:
            copies.merge(a, b)


def _compare(pairs: Sequence[tuple[Sample, Sample]]) -> list[bool]:
    """Say which pairs are copies. Two copies of a third image need no comparison."""
    copies = DisjointSet(id(sample) for pair in pairs for sample in pair)
    verdicts = []
    for a, b in pairs:
        verdicts.append(copies.connected(id(a), id(b)) or are_copies(load_image(a), load_image(b)))
        if verdicts[-1]:
            copies.merge(id(a), id(b))
    return verdicts


def _compare_thickened(pairs: Sequence[tuple[Sample, Sample]]) -> list[bool]:
    """Say of each pair whether im2markup's preprocessing made the second image from the first."""
    images = ((load_as_im2markup(raw), load_image(other)) for raw, other in pairs)
    return [thickened is not None and are_copies(thickened, other) for thickened, other in images]


def _binarised_pairs(
    samples: Sequence[Sample], outlines: dict[int, Levels], bilevel: set[int], runner: BatchRunner
) -> list[tuple[int, int]]:
    """Pair grey images with black-and-white ones that may have been made from them.

    Binarising loses strokes, which moves an outline far, so the grey ones are binarised too.
    """
    greys = [row for row in outlines if row not in bilevel] if bilevel else []
    items = [samples[row] for row in greys]
    found = runner.map(_binarised_outlines, items, _IMAGES_PER_BATCH, "binarise images")
    at_level: list[dict[int, Levels]] = [{} for _ in _THRESHOLDS]
    for row, of_row in zip(greys, found, strict=True):
        for ours, points in zip(at_level, of_row, strict=True):
            if points is not None:
                ours[row] = points
    theirs = {row: outlines[row] for row in sorted(bilevel)}
    return sorted({pair for ours in at_level for pair in _close_across(ours, theirs)})


def _binarised_outlines(samples: Sequence[Sample]) -> list[list[Levels | None]]:
    images = (cropped_to_ink(load_image(sample)) for sample in samples)
    return [[_outline(binarised(image, level)) for level in _THRESHOLDS] for image in images]


def _close_across(ours: dict[int, Levels], theirs: dict[int, Levels]) -> Iterator[tuple[int, int]]:
    """Yield each close pair of different rows that has one of ours and one of theirs."""
    rows, points = [*ours, *theirs], [*ours.values(), *theirs.values()]
    for i, j in close_pairs(np.array(points), _RADIUS) if ours and theirs else ():
        if i < len(ours) <= j and rows[i] != rows[j]:
            yield rows[i], rows[j]


def _join_copies(
    samples: Sequence[Sample], outlines: dict[int, Levels], runner: BatchRunner
) -> DisjointSet:
    """Put the copies of each image into one set.

    A row is compared only with its nearest few, so many copies first form several small sets.
    The next round uses one row of each set: the one nearest the set's middle.
    """
    copies = DisjointSet(outlines)
    tried: set[tuple[int, int]] = set()
    rows = list(outlines)
    for _ in range(_ROUNDS if rows else 0):
        before = copies.n_subsets
        pairs = close_pairs(np.array([outlines[row] for row in rows]), _RADIUS)
        new = [pair for i, j in pairs if (pair := (rows[i], rows[j])) not in tried]
        tried.update(new)
        _merge_copies(copies, samples, new, runner, _compare)
        if copies.n_subsets == before:
            break
        close = {copies[rows[i]] for pair in pairs for i in pair}
        rows = sorted(_middle(sorted(copies.subset(root)), outlines) for root in close)
    return copies


def _middle(rows: list[int], outlines: dict[int, Levels]) -> int:
    points = np.array([outlines[row] for row in rows])
    return rows[int(np.linalg.norm(points - points.mean(axis=0), axis=1).argmin())]


def close_pairs(points: NDArray[np.float32], radius: float) -> list[tuple[int, int]]:
    """Return close pairs of `points`, closest first, and at most `_NEAREST` for each point.

    The points are halved again and again along random directions, and compared within the small
    sets that remain. One try can separate two close points, so there are several tries.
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
