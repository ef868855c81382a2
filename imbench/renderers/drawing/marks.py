"""This module reads a page's content as glyphs and rules, placed where Ghostscript places them.

Ghostscript keeps its matrices in 32-bit floats and its points in 256ths of a pixel. Each rounding
here stands for one of those, and `probe.py` tests them on the Ghostscript that is installed.
"""

import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import floor
from typing import NamedTuple

from imbench.renderers.drawing.pdf import Font, PdfPage
from imbench.renderers.template import DPI

SCALE = array("f", [DPI / 72])[0]
"""This many pixels make a PDF point."""
SUBPIXELS = 4
"""A rule is smoothed on a grid that is this many times finer than the pixels."""
BLACK = b"0"

_NUMBER = rb"-?\d{1,6}+(?:\.\d{1,9}+)?+"
_TOKEN = re.compile(
    rb"\s?(?:(?:(/F\d+ #) Tf )?(?:(# #) Td )?\[((?:\([^()]*\)|#(?=\())++)\]TJ"
    rb"|(# # #|#) (?:rg \4 RG|g \4 G)\n"
    rb"|q\n1 0 0 1 (# #) cm\n(?:\[\]0 d 0 J (#) w 0 0 m (# #) l S|0 0 (# #) re f)\nQ\n"
    rb"|(BT\n|ET\n|(?:# ){6}cm|\S+))".replace(b"#", _NUMBER)
)
_SHOWN = re.compile(rb"(%b)?\(([^()]*)\)" % _NUMBER)
_OCTAL = re.compile(rb"\\([0-3][0-7][0-7])")
_UNIT = 256
# A point is rounded to a 256th, and then to a pixel.
TO_NEAREST = 0.5 + 0.5 / _UNIT
_DOUBT = 4e-7
"""A few steps in 32 bits may change a length by this share of it."""


class Face(NamedTuple):
    """A face is a font at one size. A font that Ghostscript must draw has no name."""

    name: str
    size: float


class Rule(NamedTuple):
    """The edges are in subpixels. The right and bottom ones are just outside the rule."""

    left: int
    top: int
    right: int
    bottom: int


@dataclass(slots=True)
class Marks:
    """The lists run in step, in the order of painting. Places are pixels from the top left."""

    columns: int
    rows: int
    shapes: list[tuple[Face, int] | Rule] = field(default_factory=list)
    """A glyph is its face and character code."""
    x: list[int] = field(default_factory=list)
    y: list[int] = field(default_factory=list)
    colours: list[bytes] = field(default_factory=list)
    """Each is the content's own text: one level of grey, or three of red, green and blue."""
    faces: set[Face] = field(default_factory=set)
    certain: bool = True
    """If false, the marks say only roughly where the ink is."""
    stretch: float = 0
    """Rotation and scaling can carry a mark this many times the extent of all marks away."""


class GlyphRun(NamedTuple):
    """A run is the glyphs of one TJ operator, measured in pixels from its start."""

    glyphs: list[tuple[tuple[Face, int], float]]
    advance: float
    """This alone is in points."""
    doubt: float
    """Each glyph may lie this much to either side."""
    certain: bool


class MarkReader:
    """A reader serves the pages of one PDF, and reads each distinct page and run of glyphs once."""

    def __init__(self) -> None:
        self._runs: dict[tuple[Font | None, bytes], dict[bytes, GlyphRun]] = {}
        self._moves: dict[bytes, tuple[float, float, float, float]] = {}
        self._pages: dict[tuple[object, ...], Marks] = {}

    def read(self, page: PdfPage) -> Marks:
        key = page.content, page.width, page.height, page.plain, *page.fonts.items()
        if key not in self._pages:
            self._pages[key] = self._read(page)
        return self._pages[key]

    def _read(self, page: PdfPage) -> Marks:
        marks = Marks(floor(page.width * SCALE + 0.5), floor(page.height * SCALE + 0.5))
        shapes, xs, ys, colours = marks.shapes, marks.x, marks.y, marks.colours
        # Storing a number in one of these rounds it to 32 bits. The twin takes the other reading.
        line, twin, pen_x, device = (array("f", [0] * count) for count in (2, 2, 1, 2))
        colour, in_text, certain = BLACK, False, page.plain
        chosen: dict[bytes, tuple[Font | None, Face, dict[bytes, GlyphRun]]] = {}
        font, face, runs = None, Face("", 0), self._runs.setdefault((None, b""), {})
        tokens, moves = _TOKEN.findall(page.content), self._moves
        for choice, move, shown, paint, corner, pen, end, size, other in tokens:
            if shown:
                if choice:
                    if choice not in chosen:
                        font = page.fonts.get(choice.partition(b" ")[0])
                        marks.faces.add(face := _face(font.name if font else "", choice))
                        chosen[choice] = font, face, self._runs.setdefault((font, choice), {})
                    font, face, runs = chosen[choice]
                if move:
                    if (step := moves.get(move)) is None:
                        dx, dy = move.split()
                        step = moves[move] = _readings(dx) + _readings(dy)
                    right, twin_right, up, twin_up = step
                    line[0] += right
                    line[1] += up
                    twin[0] += twin_right
                    twin[1] += twin_up
                    pen_x[0] = line[0]
                if (run := runs.get(shown)) is None:
                    run = runs[shown] = measure_run(font, face, shown)
                glyphs, advance, doubt, sure = run
                device[0], device[1] = pen_x[0] * SCALE, marks.rows - line[1] * SCALE
                x, y = device[0] + TO_NEAREST, device[1] + TO_NEAREST
                for glyph, offset in glyphs:
                    shapes.append(glyph)
                    xs.append(floor(x + offset))
                    ys.append(floor(y))
                    colours.append(colour)
                pen_x[0] += advance
                certain = certain and sure and in_text
                if certain and (doubt or line != twin):
                    certain = _clear_of_boundaries(run, x, y, line, twin)
            elif paint:
                colour = paint
            elif corner:
                rule, sure = _rule(corner, pen, end or size, marks.rows)
                shapes.append(rule)
                xs.append(rule.left // SUBPIXELS)
                ys.append(rule.top // SUBPIXELS)
                colours.append(colour)
                certain = certain and sure
            elif other == b"BT\n" and not in_text:
                in_text = True
                line[0] = line[1] = twin[0] = twin[1] = pen_x[0] = 0
            elif other == b"ET\n" and in_text:
                in_text = False
            else:
                certain = False
                marks.stretch = _stretch_after(other, marks.stretch)
        marks.certain = certain
        return marks


def measure_run(font: Font | None, face: Face, shown: bytes) -> GlyphRun:
    """Measure the array of a TJ operator. A glyph of unknown width counts as an em."""
    size = _single(face.size)
    em = _single(size * SCALE)
    glyphs, offset, doubt, certain = [], 0.0, 0.0, font is not None
    widths = font.widths if font else {}
    for kern, escaped in _SHOWN.findall(shown):
        if kern:
            offset -= (step := float(kern) / 1000 * em)
            doubt += abs(step) * _DOUBT
        codes, escapes = _OCTAL.subn(lambda digits: bytes([int(digits[1], 8)]), escaped)
        certain = certain and escapes == escaped.count(b"\\")
        for code in codes:
            glyphs.append(((face, code), offset))
            certain = certain and code in widths
            units = widths.get(code, 1000) / 1000 * em * _UNIT
            offset += int(units) / _UNIT
            doubt += (int(units * (1 + _DOUBT)) - int(units * (1 - _DOUBT))) / _UNIT
    return GlyphRun(glyphs, offset / em * size if em else 0, doubt, certain)


def _single(value: float) -> float:
    return array("f", [value])[0]


@lru_cache(maxsize=1 << 14)
def _readings(number: bytes) -> tuple[float, float]:
    """Return both 32-bit readings of a number. Ghostscript 10 rounds the fraction first."""
    whole, _, fraction = number.partition(b".")
    both = array("f", [float(number), float(b"0." + fraction)])
    both[1] = float(whole) + (-both[1] if b"-" in whole else both[1])
    return both[0], both[1]


@lru_cache(maxsize=256)
def _face(name: str, choice: bytes) -> Face:
    return Face(name, float(choice.split()[1]))


def _clear_of_boundaries(
    run: GlyphRun, x: float, y: float, line: Sequence[float], twin: Sequence[float]
) -> bool:
    """Say whether each glyph of a run lands on the same pixel wherever in its doubt it lies."""
    doubt = run.doubt
    if line[0] != twin[0]:
        doubt += abs(line[0] - twin[0]) * SCALE + abs(x) * _DOUBT
    if line[1] != twin[1] and abs(y - round(y)) < abs(line[1] - twin[1]) * SCALE + abs(y) * _DOUBT:
        return False
    return all(floor(x + at - doubt) == floor(x + at + doubt) for _, at in run.glyphs)


def _rule(corner: bytes, pen: bytes, extent: bytes, rows: int) -> tuple[Rule, bool]:
    """Place a filled rectangle, or a line as wide as the pen, and say if that is certain."""
    numbers = b"%b %b %b" % (corner, extent, pen or b"0")
    first, second = zip(*map(_readings, numbers.split()), strict=True)
    rule = _touched(*first, rows=rows)
    # Ghostscript thickens what is as thin as a subpixel, in ways of its own.
    plain = min(rule.right - rule.left, rule.bottom - rule.top) > 2 and not all(first[2:])
    return rule, plain and (first == second or rule == _touched(*second, rows=rows))


def _touched(x: float, y: float, width: float, height: float, pen: float, *, rows: int) -> Rule:
    x, y = array("f", [x * SCALE, rows - y * SCALE])
    left, right, top, bottom = (
        floor(edge * _UNIT + 0.5) * SUBPIXELS
        for edge in (x, x + width * SCALE, y - height * SCALE, y)
    )
    half = int(pen / 2 * SCALE * SUBPIXELS * _UNIT)
    if height:
        left, right = left - half, right + half
    else:
        top, bottom = top - half, bottom + half
    return Rule(left // _UNIT, top // _UNIT, -(-right // _UNIT), -(-bottom // _UNIT))


def _stretch_after(operator: bytes, stretch: float) -> float:
    if not operator.endswith(b" cm") or operator.startswith(b"1 0 0 1 "):
        return stretch
    return max(stretch, 1) * max(1, *(abs(float(entry)) for entry in operator.split()[:4]))
