"""An image as a network gets it: cropped, scaled, and 0 where there is only paper."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from imbench.baselines.settings import Imaging

Pixels = NDArray[np.uint8]

MARGIN = 4
FAINTEST = 32
_MOST_MAP_CELLS = 256


@dataclass(frozen=True)
class CroppedInk:
    pixels: Pixels
    """With a margin."""
    box: tuple[int, int, int, int]
    """The left, top, right and bottom of what is inside the margin, in the original image."""
    whole: tuple[int, int]
    """The original's width and height."""


def take_ink(image: Image.Image, imaging: Imaging, scale: float) -> CroppedInk:
    ink = _darkness(image)
    box = ink.point(lambda level: 255 * (level > FAINTEST)).getbbox() or (0, 0, *ink.size)
    ink = ink.crop(box)
    if imaging.height:
        scale = (imaging.height - 2 * MARGIN) / ink.height
    room = imaging.max_width - 2 * MARGIN, imaging.max_height - 2 * MARGIN
    scale = min(scale, room[0] / ink.width, room[1] / ink.height)
    size = max(1, round(ink.width * scale)), max(1, round(ink.height * scale))
    pixels = np.pad(np.asarray(ink.resize(size, Image.Resampling.BILINEAR)), MARGIN)
    return CroppedInk(pixels, box, image.size)


def measure_scale(images: Iterable[Image.Image], imaging: Imaging) -> float:
    """The factor that brings the median blot of ink down to `imaging.symbol` pixels across."""
    from scipy import ndimage  # Slow to import, and only training needs it.

    sizes = []
    for image in images:
        ink = np.asarray(_darkness(image))
        blots, _ = ndimage.label(ink > max(FAINTEST, ink.max() // 3), np.ones((3, 3)))
        found = [max(side.stop - side.start for side in box) for box in ndimage.find_objects(blots)]
        # Specks and dots say nothing about the size of the writing.
        if symbols := [size for size in found if size > 3]:
            sizes.append(np.median(symbols))
    return min(1.0, imaging.symbol / float(np.median(sizes))) if sizes and imaging.symbol else 1.0


def canvas(inks: Sequence[Pixels], stride: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """(batch, 1, height, width) from 0 to 1, and each image's own height and width."""
    batch, sizes = padded(inks, stride)
    return np.divide(batch, 255, dtype=np.float32), sizes


def padded(inks: Sequence[Pixels], stride: int) -> tuple[Pixels, NDArray[np.int64]]:
    """Return what `canvas` does, but from 0 to 255."""
    sizes = np.array([ink.shape for ink in inks])
    batch = np.zeros((len(inks), 1, *canvas_sizes(sizes, stride).max(axis=0)), np.uint8)
    for page, ink in zip(batch, inks, strict=True):
        page[0, : ink.shape[0], : ink.shape[1]] = ink
    return batch, sizes


def canvas_sizes(sizes: NDArray[np.int64], stride: int) -> NDArray[np.int64]:
    """Return the height and width of the canvas that each image would have alone."""
    # Few distinct shapes: torch prepares each convolution anew for each shape.
    steps = np.array([stride, max(stride, 16)], np.int64)
    return -(-sizes // steps) * steps


def over_whole_image(
    maps: NDArray[np.float32], ink: CroppedInk, stride: int
) -> NDArray[np.float32]:
    """From (tokens, rows, columns) over the ink's cells to a grid over the original image."""
    left, top, right, bottom = ink.box
    height, width = ink.pixels.shape
    down = _shares(maps.shape[1], stride, (top, bottom), height, ink.whole[1])
    across = _shares(maps.shape[2], stride, (left, right), width, ink.whole[0])
    return np.asarray(down @ maps @ across.T, np.float32)


def _shares(
    cells: int, stride: int, span: tuple[int, int], pixels: int, whole: int
) -> NDArray[np.float64]:
    """Along one axis, how much of each of the ink's cells falls in each of the image's."""
    zoom = (span[1] - span[0]) / (pixels - 2 * MARGIN)
    edges = span[0] + (np.arange(cells + 1) * stride - MARGIN) * zoom
    count = min(math.ceil(whole / (stride * zoom)), _MOST_MAP_CELLS)
    borders = np.linspace(0, whole, count + 1)
    # What lies in the margin, outside the image, goes to the nearest cell.
    borders[[0, -1]] = -np.inf, np.inf
    before = np.clip((borders[:, None] - edges[:-1]) / (stride * zoom), 0, 1)
    return np.asarray(np.diff(before, axis=0), np.float64)


def _darkness(image: Image.Image) -> Image.Image:
    """How much darker each pixel is than the paper, which is grey in a photograph."""
    grey = image.convert("L")
    paper = int(np.searchsorted(np.cumsum(grey.histogram()), 0.8 * grey.width * grey.height))
    return grey.point(lambda level: max(0, paper - level))
