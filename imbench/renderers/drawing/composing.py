"""This module puts a page's render together from its marks and their glyphs."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from imbench.renderers.drawing.glyphs import OPAQUE, X_SHIFT, Y_SHIFT, Glyphs, Pixels
from imbench.renderers.drawing.layouts import pack_marks
from imbench.renderers.drawing.marks import BLACK, SUBPIXELS, Marks, Rule
from imbench.renderers.drawing.rasterizers import MAX_PAGE_PIXELS
from imbench.renderers.picture import Picture, Render, blank_picture, box_colours, picture_of

_MOST_PIXELS = 1_000_000
_MOST_LAYERS = 100
_SMALL_RULE = 5000
"""A rule of at most this many subpixels, such as a fraction bar, is drawn once and remembered."""
_CLIPPED_ROWS = 4
"""Ghostscript changes a stray pixel of a glyph that the page's top or bottom cuts."""
# Places are counted from this far above and left of the page, so that none is negative.
_BIAS = 1 << 24
_X_MASK = (1 << Y_SHIFT - X_SHIFT) - 1
_OPACITY_OF_SUBPIXELS = np.floor(np.arange(SUBPIXELS**2 + 1) * OPAQUE / SUBPIXELS**2 + 0.5)
_OPACITY_OF_SUBPIXELS = _OPACITY_OF_SUBPIXELS.astype(np.int64)
_LIGHTEST_SURE_INK = 0.7
"""The faintest pixel of a lighter colour might round to the paper's white."""


def compose(marks: Marks, glyphs: Glyphs, *, colour: bool) -> Render | None:
    """Return the render that Ghostscript would give, or None if it must be asked."""
    if not marks.certain or not all(map(_is_exact if colour else _is_dark, set(marks.colours))):
        return None
    if not 0 < marks.columns * marks.rows <= MAX_PAGE_PIXELS:
        return None
    if (parts := _pixels_of_each(marks, glyphs)) is None:
        return None
    counts = list(map(len, parts))
    if not 0 < sum(counts) <= _MOST_PIXELS:
        return None if any(counts) else _blank(marks, colour=colour)
    places = [
        (y + _BIAS << Y_SHIFT) + (x + _BIAS << X_SHIFT)
        for x, y in zip(marks.x, marks.y, strict=True)
    ]
    pixels = np.concatenate(parts)
    pixels += np.array(places).repeat(counts)
    x, y = pixels >> X_SHIFT & _X_MASK, pixels >> Y_SHIFT
    left, top, right, bottom = bounds = _bounds(x, y)
    if top < _BIAS + _CLIPPED_ROWS or bottom >= _BIAS + marks.rows - _CLIPPED_ROWS:
        return None
    uncropped, on_page = b"", None
    if left < _BIAS or right >= _BIAS + marks.columns:
        if (right - left + 1) * (bottom - top + 1) > MAX_PAGE_PIXELS:
            return None
        uncropped = _picture(x, y, bounds).digest
        on_page = (x >= _BIAS) & (x < _BIAS + marks.columns)
        if not on_page.any():
            return replace(_blank(marks, colour=colour), uncropped=uncropped)
        pixels, x, y = pixels[on_page], x[on_page], y[on_page]
        bounds = _bounds(x, y)
    if not colour:
        packed = pack_marks(marks, bounds[0] - _BIAS, bounds[1] - _BIAS)
        return Render(_picture(x, y, bounds, packed), uncropped=uncropped)
    paints = np.array([_rgb(paint) for paint in marks.colours]).repeat(counts)
    if (colours := _blend(pixels, paints if on_page is None else paints[on_page])) is None:
        return None
    return Render(None, boxes=box_colours(colours, x - _BIAS, y - _BIAS), uncropped=uncropped)


def _pixels_of_each(marks: Marks, glyphs: Glyphs) -> list[Pixels] | None:
    parts, room = [], _MOST_PIXELS * SUBPIXELS**2
    for shape in marks.shapes:
        if isinstance(shape, Rule):
            width, height = shape.right - shape.left, shape.bottom - shape.top
            if (room := room - width * height) < 0:
                return None
            draw = _small_rule_pixels if 0 < width * height <= _SMALL_RULE else _rule_pixels
            parts.append(draw(shape.left % SUBPIXELS, shape.top % SUBPIXELS, width, height))
        elif (pixels := glyphs.get(shape)) is None:
            return None
        else:
            parts.append(pixels)
    return parts


def _rule_pixels(left: int, top: int, width: int, height: int) -> Pixels:
    across, down = _covered(left, left + width), _covered(top, top + height)
    pixels: Pixels = _OPACITY_OF_SUBPIXELS[down[:, None] * across]
    pixels += np.arange(0, len(across) << X_SHIFT, 1 << X_SHIFT)
    pixels += np.arange(0, len(down) << Y_SHIFT, 1 << Y_SHIFT)[:, None]
    return pixels.ravel()


_small_rule_pixels = lru_cache(maxsize=2048)(_rule_pixels)


def _covered(start: int, end: int) -> Pixels:
    """Count the subpixels from start to end that lie in each pixel along one axis."""
    counts = np.full(-(-end // SUBPIXELS) - start // SUBPIXELS, SUBPIXELS)
    counts[0] -= start % SUBPIXELS
    counts[-1] -= -end % SUBPIXELS
    return counts


def _bounds(x: Pixels, y: Pixels) -> tuple[int, int, int, int]:
    return int(x.min()), int(y.min()), int(x.max()), int(y.max())


def _picture(
    x: Pixels, y: Pixels, bounds: tuple[int, int, int, int], marks: bytes = b""
) -> Picture:
    left, top, right, bottom = bounds
    width = right - left + 1
    paper = np.ones((bottom - top + 1, width), np.bool_)
    paper.ravel()[y * width + x - (top * width + left)] = False
    return picture_of(paper, marks)


def _blank(marks: Marks, *, colour: bool) -> Render:
    nothing = np.empty(0, np.int64)
    if colour:
        return Render(None, boxes=box_colours(nothing, nothing, nothing))
    return Render(blank_picture(marks.columns))


def _blend(pixels: Pixels, paints: Pixels) -> Pixels | None:
    """Return the colour that each pixel ends with, once all are painted on transparent paper.

    Where marks overlap, Ghostscript mixes their colours, and the mixture may be another symbol's.
    """
    order = np.argsort(pixels >> X_SHIFT, kind="stable")
    repeats = np.flatnonzero(np.diff(pixels[order] >> X_SHIFT) == 0)
    if not len(repeats):
        return paints
    # Each stack of layers on one pixel is a run of `repeats`, and the entry after its last.
    starts = np.flatnonzero(np.diff(repeats, prepend=-2) > 1)
    first, depths = repeats[starts], np.diff(starts, append=len(repeats)) + 1
    if depths.max() > _MOST_LAYERS:
        return None
    shifts = np.array([[16], [8], [0]])
    lowest = order[first]
    mixed, cover = paints[lowest] >> shifts & 255, (pixels[lowest] & OPAQUE) * (255 // OPAQUE)
    layers = [(depths > 0, lowest)]
    for depth in range(1, depths.max()):
        deep = depths > depth
        layers.append((deep, layer := order[first[deep] + depth]))
        opacity = pixels[layer] & OPAQUE
        new, old = 255 * opacity, cover[deep] * (OPAQUE - opacity)
        cover[deep] = (new + old) // OPAQUE
        # The sums are in 16 bits a channel.
        total = (new * (paints[layer] >> shifts & 255) + old * mixed[:, deep]) * 257
        mixed[:, deep] = (np.minimum(total // (cover[deep] * OPAQUE), 0xFFFF) + 128) // 257
    colours, final = paints.copy(), (mixed << shifts).sum(axis=0)
    for deep, layer in layers:
        colours[layer] = final[deep]
    return colours


@lru_cache(maxsize=8192)
def _rgb(paint: bytes) -> int | None:
    """Return 0xRRGGBB, unless Ghostscript has to convert the colour or round it by much."""
    levels = [float(level) * 255 for level in (b"0 0 0" if paint == BLACK else paint).split()]
    if len(levels) != 3 or not all(0 <= v <= 255 and abs(v - round(v)) < 0.01 for v in levels):
        return None
    return int.from_bytes(bytes(map(round, levels)))


def _is_exact(paint: bytes) -> bool:
    return _rgb(paint) is not None


@lru_cache(maxsize=256)
def _is_dark(paint: bytes) -> bool:
    levels = list(map(float, paint.split()))
    red, green, blue = levels if len(levels) == 3 else levels * 3
    return 0.3 * red + 0.59 * green + 0.11 * blue <= _LIGHTEST_SURE_INK
