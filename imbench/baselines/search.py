"""Beam search over a batch of images, with a network in torch or onnxruntime.

One beam is a greedy search. The shapes are explained in `networks/network.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from imbench.baselines.description import END, PAD, START, UNKNOWN
from imbench.baselines.ink import Pixels, canvas, canvas_sizes
from imbench.baselines.settings import Decoding

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
Numbers = NDArray[np.int64]
Parts = list[Any]
"""A decoder's source or state, in the backend's own kind of array."""


UNWRITTEN = [PAD, START, UNKNOWN]


_MOST_PADDING = 1.5
"""Images share a search while its grid has at most this many times their own cells."""
_MOST_PADDING_ON_GPU = 8
"""On a GPU, a step takes about as long for many cells as for few."""


class Backend(Protocol):
    """What the search needs of a network."""

    stride: int
    on_gpu: bool

    def encode(self, ink: Floats, sizes: Numbers) -> tuple[Floats, Flags]:
        """Return the grid and the mask of one image."""

    def begin(self, grid: Floats, mask: Flags) -> tuple[Parts, Parts]:
        """Return the source and the first state."""

    def step(self, tokens: Numbers, source: Parts, state: Parts) -> tuple[Floats, Floats, Parts]:
        """Return the next tokens' log-probabilities, the attention and the state."""

    def take(self, part: Any, rows: Numbers) -> Any:
        """Return these rows of one part."""


class GpuBackend(Backend, Protocol):
    def encode_each(self, inks: Sequence[NDArray[np.uint8]]) -> tuple[Any, Any]:
        """Return a padded batch of the grids and masks that `encode` gives, left on the GPU."""


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]
    score: float
    """The log-probability over the length to the power `length_penalty`, both with the end."""
    truncated: bool
    log_probability: float


@dataclass(slots=True)
class _Beam:
    tokens: list[int]
    total: float
    parent: int
    """Its place among its image's beams before its last token."""


def hypothesis(tokens: list[int], log_probability: float, decoding: Decoding) -> Hypothesis:
    ended = tokens[-1] == END
    score = log_probability / len(tokens) ** decoding.length_penalty
    return Hypothesis(tokens[:-1] if ended else tokens, score, not ended, log_probability)


def ranked(found: list[Hypothesis]) -> list[Hypothesis]:
    """Sort the best first. An endless loop scores well, so keep one only if none has ended."""
    return sorted([h for h in found if not h.truncated] or found, key=lambda h: -h.score)


def read(backend: Backend, inks: Sequence[Pixels], decoding: Decoding) -> list[list[Hypothesis]]:
    """Return each image's hypotheses, best first."""
    found: dict[int, list[Hypothesis]] = {}
    sizes = canvas_sizes(np.array([ink.shape for ink in inks]).reshape(-1, 2), backend.stride)
    most_padding = _MOST_PADDING_ON_GPU if backend.on_gpu else _MOST_PADDING
    for group in _group_by_size(sizes.tolist(), most_padding):
        grid, mask = _encode(backend, [inks[i] for i in group])
        found.update(zip(group, search(backend, grid, mask, decoding), strict=True))
    return [found[i] for i in range(len(inks))]


def encode_alone(backend: Backend, ink: Pixels) -> tuple[Floats, Flags]:
    """Encode one image by itself, since a batch's padding would change the convolutions."""
    return backend.encode(*canvas([ink], backend.stride))


def _encode(backend: Backend, inks: Sequence[Pixels]) -> tuple[Any, Any]:
    if backend.on_gpu:
        return cast(GpuBackend, backend).encode_each(inks)
    grids, masks = zip(*(encode_alone(backend, ink) for ink in inks), strict=True)
    return _stacked([grid[0] for grid in grids]), _stacked([mask[0] for mask in masks])


def _group_by_size(sizes: Sequence[list[int]], most_padding: float) -> list[list[int]]:
    """Group the images, lowest first, so that each group has little padding."""
    groups: list[list[int]] = []
    widest = area = 0
    for i in sorted(range(len(sizes)), key=sizes.__getitem__):
        height, width = sizes[i]
        widest, area = max(widest, width), area + height * width
        if not groups or (len(groups[-1]) + 1) * height * widest > most_padding * area:
            groups.append([])
            widest, area = width, height * width
        groups[-1].append(i)
    return groups


def _stacked(grids: Sequence[NDArray[Any]]) -> NDArray[Any]:
    largest = [max(sizes) for sizes in zip(*(grid.shape for grid in grids), strict=True)]
    batch = np.zeros((len(grids), *largest), grids[0].dtype)
    for place, grid in zip(batch, grids, strict=True):
        place[: grid.shape[0], : grid.shape[1]] = grid
    return batch


def search(
    backend: Backend, grid: Floats, mask: Flags, decoding: Decoding
) -> list[list[Hypothesis]]:
    """Return each image's hypotheses, best first.

    A hypothesis that ends takes its beam with it, and an image with no beam leaves the batch.
    """
    source, state = backend.begin(grid, mask)
    if decoding.beams == 1:
        return [[best] for best in _greedy(backend, source, state, len(grid), decoding)]
    found: list[list[Hypothesis]] = [[] for _ in range(len(grid))]
    live = {image: [_Beam([START], 0, 0)] for image in range(len(grid))}
    last, totals = np.full((len(grid), 1), START), np.zeros((len(grid), 1), np.float32)
    for length in range(1, decoding.max_tokens + 1):
        chances, _, state = backend.step(last, source, state)
        extended = chances + totals[..., None]
        extended[..., UNWRITTEN] = -np.inf
        going: dict[int, list[_Beam]] = {}
        rows = []
        for row, (image, beams) in enumerate(live.items()):
            for beam in _best(extended[row], beams, decoding.beams - len(found[image])):
                if beam.tokens[-1] == END or length == decoding.max_tokens:
                    found[image].append(hypothesis(beam.tokens[1:], beam.total, decoding))
                else:
                    going.setdefault(image, []).append(beam)
            if image in going:
                rows.append(row)
            elif not found[image]:
                found[image].append(_broken(beams[0].tokens[1:]))
        if not going:
            break
        if len(going) < len(live):
            source = [backend.take(part, np.array(rows)) for part in source]
        live, (count, width) = going, last.shape
        last, totals, parents = _as_arrays(list(live.values()))
        parent_rows = [
            row * width + parent for row, own in zip(rows, parents, strict=True) for parent in own
        ]
        if parent_rows != list(range(count * width)) or last.shape[1] != width:
            order = np.array(parent_rows)
            flat = (part.reshape(count * width, *part.shape[2:]) for part in state)
            state = [
                backend.take(part, order).reshape(*last.shape, *part.shape[1:]) for part in flat
            ]
    return list(map(ranked, found))


def _greedy(
    backend: Backend, source: Parts, state: Parts, images: int, decoding: Decoding
) -> list[Hypothesis]:
    """Search with one beam, by whole arrays. On a GPU, a loop over images would take longest."""
    found: dict[int, Hypothesis] = {}
    tokens = np.full((images, decoding.max_tokens + 1), START)
    live, totals = np.arange(images), np.zeros(images, np.float32)
    for length in range(1, decoding.max_tokens + 1):
        chances, _, state = backend.step(tokens[live, length - 1, None], source, state)
        extended = chances[:, 0] + totals[:, None]
        extended[:, UNWRITTEN] = -np.inf
        tokens[live, length] = best = extended.argmax(axis=1)
        totals = extended[np.arange(len(live)), best]
        going = (best != END) & (totals > -np.inf) & (length < decoding.max_tokens)
        if going.all():
            continue
        for image, total in zip(live[~going].tolist(), totals[~going].tolist(), strict=True):
            written = tokens[image, 1 : length + 1].tolist()
            is_finite = total > -np.inf
            found[image] = (
                hypothesis(written, total, decoding) if is_finite else _broken(written[:-1])
            )
        if not going.any():
            break
        rows = np.flatnonzero(going)
        live, totals = live[rows], totals[rows]
        source, state = ([backend.take(part, rows) for part in parts] for parts in (source, state))
    return [found[image] for image in range(images)]


def _broken(tokens: list[int]) -> Hypothesis:
    """Return the result for a network that gives NaN, as one does after its training diverged."""
    return Hypothesis(tokens, -np.inf, True, -np.inf)


def _best(extended: Floats, beams: list[_Beam], most: int) -> list[_Beam]:
    """Extend one image's beams by the tokens with the best totals (K, V), and overwrite those."""
    best: list[_Beam] = []
    flat = extended.ravel()
    while len(best) < most:
        choice = int(flat.argmax())
        total, flat[choice] = flat.item(choice), -np.inf
        if not total > -np.inf:
            break
        parent, token = divmod(choice, extended.shape[1])
        best.append(_Beam([*beams[parent].tokens, token], total, parent))
    return best


def _as_arrays(images: list[list[_Beam]]) -> tuple[Numbers, Floats, list[list[int]]]:
    """Return the beams' last tokens, totals and parents, as (B, K). Padding is never chosen."""
    width, filler = max(map(len, images)), _Beam([PAD], -np.inf, 0)
    filled = [beams + [filler] * (width - len(beams)) for beams in images]
    return (
        np.array([[beam.tokens[-1] for beam in beams] for beams in filled]),
        np.array([[beam.total for beam in beams] for beams in filled], np.float32),
        [[beam.parent for beam in beams] for beams in filled],
    )


def attention_maps(backend: Backend, grid: Floats, mask: Flags, tokens: list[int]) -> Floats:
    """(T, R, C): where the decoder looks as it writes each token, for a batch of one image."""
    source, state = backend.begin(grid, mask)
    maps = np.zeros((len(tokens), *mask.shape[1:]), np.float32)
    for at, last in enumerate([START, *tokens][:-1]):
        _, attention, state = backend.step(np.array([[last]]), source, state)
        maps[at] = attention.reshape(mask.shape[1:])
    return maps
