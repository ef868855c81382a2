"""From ink to hypotheses."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from imbench.baselines.backend import Backend, Flags, Floats, GpuBackend
from imbench.baselines.ink import Pixels, canvas, canvas_sizes
from imbench.baselines.search import Hypothesis, search
from imbench.baselines.settings import Decoding

_MOST_PADDING = 1.5
"""Images share a search while its grid has at most this many times their own cells."""
_MOST_PADDING_ON_GPU = 8
"""There a step takes about as long for many cells as for few, so fewer searches are quicker."""


def encode_alone(backend: Backend, ink: Pixels) -> tuple[Floats, Flags]:
    """A convolution feels the padding beside an image, so no image is encoded with another."""
    return backend.encode(*canvas([ink], backend.stride))


def read(backend: Backend, inks: Sequence[Pixels], decoding: Decoding) -> list[list[Hypothesis]]:
    """Return each image's hypotheses, best first."""
    found: dict[int, list[Hypothesis]] = {}
    sizes = canvas_sizes(np.array([ink.shape for ink in inks]).reshape(-1, 2), backend.stride)
    most_padding = _MOST_PADDING_ON_GPU if backend.on_gpu else _MOST_PADDING
    for group in _alike(sizes.tolist(), most_padding):
        grid, mask = _encode(backend, [inks[i] for i in group])
        found.update(zip(group, search(backend, grid, mask, decoding), strict=True))
    return [found[i] for i in range(len(inks))]


def _encode(backend: Backend, inks: Sequence[Pixels]) -> tuple[Any, Any]:
    if backend.on_gpu:
        return cast(GpuBackend, backend).encode_each(inks)
    grids, masks = zip(*(encode_alone(backend, ink) for ink in inks), strict=True)
    return _stacked([grid[0] for grid in grids]), _stacked([mask[0] for mask in masks])


def _alike(sizes: Sequence[list[int]], most_padding: float) -> list[list[int]]:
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
