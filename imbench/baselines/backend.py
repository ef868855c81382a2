"""What the search needs of a network, whether torch or onnxruntime runs it.

The shapes are those of `networks/network.py`.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
Numbers = NDArray[np.int64]
Parts = list[Any]
"""A decoder's source or state, in the backend's own kind of array."""


class Backend(Protocol):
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
