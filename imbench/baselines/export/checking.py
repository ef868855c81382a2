"""This holds an export against its network, at sizes other than those that it was traced at."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from imbench.baselines.backend import Backend, Flags, Floats, Numbers, Parts
from imbench.baselines.description import Description
from imbench.baselines.ink import take_ink
from imbench.baselines.reading import read
from imbench.baselines.settings import Decoding

TOLERANCE = 1e-3
"""No token's probability, and no cell's attention, may differ by more."""
SAMPLES = (
    ("", 12),
    ("x", 14),
    ("a + b = c", 16),
    ("f(x) = 2x + 1", 16),
    ("(1 + n) / 2\ny - 3", 18),
    ("E = mc2 + 4 (p - q) [r + s] / 7 - 50 t + u", 20),
    ("1\n2\n3\n4", 16),
)
"""These are texts to draw, each with its size of type."""
_DECODING = Decoding(beams=3, max_tokens=16)


class _Both:
    """This backend follows the first of two, and notes how far the second strays from it."""

    on_gpu = False

    def __init__(self, first: Backend, second: Backend) -> None:
        self.first, self.second, self.stride = first, second, first.stride
        self.differences: list[float] = []

    def encode(self, ink: Floats, sizes: Numbers) -> tuple[Floats, Flags]:
        """Each grid has the first's features and then the second's."""
        (one, mask), (other, its_mask) = (
            self.first.encode(ink, sizes),
            self.second.encode(ink, sizes),
        )
        self.differences.append(float(not np.array_equal(mask, its_mask)))
        return np.concatenate([one, other], axis=-1), mask

    def begin(self, grid: Floats, mask: Flags) -> tuple[Parts, Parts]:
        grids = map(np.ascontiguousarray, np.split(grid, 2, axis=-1))
        one, other = self.first.begin(next(grids), mask), self.second.begin(next(grids), mask)
        return one[0] + other[0], one[1] + other[1]

    def step(self, tokens: Numbers, source: Parts, state: Parts) -> tuple[Floats, Floats, Parts]:
        sources, states = len(source) // 2, len(state) // 2
        one = self.first.step(tokens, source[:sources], state[:states])
        other = self.second.step(tokens, source[sources:], state[states:])
        self.differences.append(np.abs(np.exp(one[0]) - np.exp(other[0])).max())
        self.differences.append(np.abs(one[1] - other[1]).max())
        return one[0], one[1], one[2] + other[2]

    def take(self, part: Any, rows: Numbers) -> Any:
        return part[rows]


def largest_difference(network: Backend, export: Backend, model: Description) -> float:
    """Run a beam search over the samples with both, fed the same tokens."""
    both = _Both(network, export)
    inks = [take_ink(_drawn(*sample), model.image, model.scale).pixels for sample in SAMPLES]
    read(both, inks, _DECODING)
    return float(np.max(both.differences))


def _drawn(text: str, size: int) -> Image.Image:
    image = Image.new("L", (480, 120), "white")
    ImageDraw.Draw(image).text((8, 8), text, "black", ImageFont.load_default(size))
    return image
