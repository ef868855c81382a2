"""This module reads a page's content as glyphs and rules, placed where Ghostscript places them.

Ghostscript keeps its matrices in 32-bit floats and its points in 256ths of a pixel. Each rounding
here stands for one of those, and `probe.py` tests them on the Ghostscript that is installed.
"""

import re
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from math import floor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imbench.renderers.drawing.pdf import Font, PdfPage
from imbench.renderers.template import DPI

_Floats = NDArray[np.float64]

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


_UNPLACED = Rule(0, 0, 0, 0)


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

    glyphs: list[tuple[Face, int]]
    offsets: "array[float]"
    advance: float
    """This alone is in points."""
    doubt: float
    """Each glyph may lie this much to either side."""
    certain: bool


def read_marks(pages: Iterable[PdfPage]) -> list[Marks]:
    """Read pages of one PDF. Equal pages share one result."""
    reader, found = _Reader(), []
    distinct: dict[tuple[object, ...], Marks] = {}
    for page in pages:
        key = page.content, page.width, page.height, page.plain, *page.fonts.items()
        if key not in distinct:
            distinct[key] = reader.read(page)
        found.append(distinct[key])
    reader.place(list(distinct.values()))
    return found


class _Reader:
    """This finds each page's shapes. Their places are then computed for all pages at once."""

    def __init__(self) -> None:
        self._known: dict[tuple[Font | None, bytes], dict[bytes, GlyphRun]] = {}
        self._runs: list[GlyphRun] = []
        self._moves: list[bytes] = []
        """The pen moves by this before each run. If it is empty, the run follows the last one."""
        self._page_starts: list[int] = []
        self._text_starts: list[int] = []
        """The pen is at the origin before each of these runs."""
        self._rules: list[tuple[Marks, int, bytes]] = []
        """Each has its place among its page's shapes, and its x, y, width, height and pen."""

    def read(self, page: PdfPage) -> Marks:
        marks = Marks(floor(page.width * SCALE + 0.5), floor(page.height * SCALE + 0.5))
        shapes, colours, runs, moves = marks.shapes, marks.colours, self._runs, self._moves
        colour, in_text, certain = BLACK, False, page.plain
        chosen: dict[bytes, tuple[Font | None, Face, dict[bytes, GlyphRun]]] = {}
        font, face, known = None, Face("", 0), self._known.setdefault((None, b""), {})
        self._page_starts.append(len(runs))
        self._text_starts.append(len(runs))
        tokens = _TOKEN.findall(page.content)
        for choice, move, shown, paint, corner, pen, end, size, other in tokens:
            if shown:
                if choice:
                    if choice not in chosen:
                        font = page.fonts.get(choice.partition(b" ")[0])
                        marks.faces.add(face := _face(font.name if font else "", choice))
                        chosen[choice] = font, face, self._known.setdefault((font, choice), {})
                    font, face, known = chosen[choice]
                if (run := known.get(shown)) is None:
                    run = known[shown] = measure_run(font, face, shown)
                shapes += run.glyphs
                runs.append(run)
                moves.append(move)
                certain = certain and run.certain and in_text
            elif paint:
                colours += [colour] * (len(shapes) - len(colours))
                colour = paint
            elif corner:
                numbers = b"%b %b %b" % (corner, end or size, pen or b"0")
                self._rules.append((marks, len(shapes), numbers))
                shapes.append(_UNPLACED)
            elif other == b"BT\n" and not in_text:
                in_text = True
                self._text_starts.append(len(runs))
            elif other == b"ET\n" and in_text:
                in_text = False
            else:
                certain = False
                marks.stretch = _stretch_after(other, marks.stretch)
        colours += [colour] * (len(shapes) - len(colours))
        marks.certain = certain
        return marks

    def place(self, pages: list[Marks]) -> None:
        """Fill in the places of all the pages that were read."""
        starts = [*self._page_starts, len(self._runs)]
        rows = np.repeat([marks.rows for marks in pages], np.diff(starts))
        x, y, doubt = self._run_origins(rows)
        counts = np.array([len(run.glyphs) for run in self._runs], np.intp)
        x = x.repeat(counts) + np.frombuffer(b"".join([run.offsets for run in self._runs]))
        xs, ys = (np.floor(places).astype(np.int64).tolist() for places in (x, y.repeat(counts)))
        doubt = doubt.repeat(counts)
        doubtful = (np.floor(x - doubt) != np.floor(x + doubt)).tobytes()
        first_glyphs = np.append(0, counts.cumsum())[starts].tolist()
        for marks, (start, end) in zip(pages, pairwise(first_glyphs), strict=True):
            marks.x, marks.y = xs[start:end], ys[start:end]
            marks.certain &= True not in doubtful[start:end]
        for (marks, at, _), rule, certain in zip(self._rules, *self._placed_rules(), strict=True):
            marks.shapes[at] = rule
            marks.x.insert(at, rule.left // SUBPIXELS)
            marks.y.insert(at, rule.top // SUBPIXELS)
            marks.certain &= certain

    def _run_origins(self, rows: NDArray[np.int64]) -> tuple[_Floats, _Floats, _Floats]:
        """Give each run's x and y, and how far its glyphs may lie to either side of their x."""
        lines = np.hstack(_readings([move or b"0 0" for move in self._moves], 2))
        for start, end in pairwise([*self._text_starts, len(lines)]):
            if end - start > 1:
                np.add.accumulate(lines[start:end], out=lines[start:end])
        # Storing a number in this array rounds it to 32 bits.
        pen, text_starts = array("f", lines[:, 0].tobytes()), set(self._text_starts)
        for i in [i for i, move in enumerate(self._moves) if not move and i not in text_starts]:
            pen[i] = pen[i - 1] + self._runs[i - 1].advance
        across, up, other_across, other_up = lines.astype(float).T
        x = _in_32_bits(np.array(pen, float) * SCALE) + TO_NEAREST
        y = _in_32_bits(rows - up * SCALE) + TO_NEAREST
        doubt = np.array([run.doubt for run in self._runs])
        doubt += (across != other_across) * (abs(across - other_across) * SCALE + abs(x) * _DOUBT)
        near_an_edge = abs(y - np.rint(y)) < abs(up - other_up) * SCALE + abs(y) * _DOUBT
        doubt[(up != other_up) & near_an_edge] = np.inf
        return x, y, doubt

    def _placed_rules(self) -> tuple[Iterable[Rule], list[bool]]:
        """Place each filled rectangle, or line as wide as the pen, and say if that is certain."""
        rows = np.array([marks.rows for marks, _, _ in self._rules])
        first, second = _readings([numbers for _, _, numbers in self._rules], 5)
        left, top, right, bottom = edges = _touched(first, rows)
        # Ghostscript thickens what is as thin as a subpixel, in ways of its own.
        plain = (np.minimum(right - left, bottom - top) > 2) & ~first[:, 2:].all(axis=1)
        certain = plain & (edges == _touched(second, rows)).all(axis=0)
        return map(Rule._make, edges.T.tolist()), certain.tolist()


def measure_run(font: Font | None, face: Face, shown: bytes) -> GlyphRun:
    """Measure the array of a TJ operator. A glyph of unknown width counts as an em."""
    size = array("f", [face.size])[0]
    em = array("f", [size * SCALE])[0]
    glyphs, offsets, offset, doubt, certain = [], array("d"), 0.0, 0.0, font is not None
    widths = font.widths if font else {}
    for kern, escaped in _SHOWN.findall(shown):
        if kern:
            offset -= (step := float(kern) / 1000 * em)
            doubt += abs(step) * _DOUBT
        codes, escapes = _OCTAL.subn(lambda digits: bytes([int(digits[1], 8)]), escaped)
        certain = certain and escapes == escaped.count(b"\\")
        for code in codes:
            glyphs.append((face, code))
            offsets.append(offset)
            certain = certain and code in widths
            units = widths.get(code, 1000) / 1000 * em * _UNIT
            offset += int(units) / _UNIT
            doubt += (int(units * (1 + _DOUBT)) - int(units * (1 - _DOUBT))) / _UNIT
    return GlyphRun(glyphs, offsets, offset / em * size if em else 0, doubt, certain)


def _in_32_bits(values: _Floats) -> _Floats:
    return values.astype(np.float32).astype(float)


def _readings(rows: list[bytes], width: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return both 32-bit readings of rows of numbers. Ghostscript 10 rounds the fraction first."""
    values = np.fromiter(map(float, b" ".join(rows).split()), float).reshape(-1, width)
    fractions, wholes = np.modf(values)
    return values.astype(np.float32), (wholes + _in_32_bits(fractions.round(9))).astype(np.float32)


@lru_cache(maxsize=256)
def _face(name: str, choice: bytes) -> Face:
    return Face(name, float(choice.split()[1]))


def _touched(rules: NDArray[np.float32], rows: NDArray[np.int64]) -> NDArray[np.int64]:
    """Give the four edges of the subpixels that each rule touches."""
    x, y, width, height, pen = rules.astype(float).T
    x, y = _in_32_bits(x * SCALE), _in_32_bits(rows - y * SCALE)
    edges = np.array([x, y - height * SCALE, x + width * SCALE, y])
    edges = np.floor(edges * _UNIT + 0.5).astype(np.int64) * SUBPIXELS
    half = (pen / 2 * SCALE * SUBPIXELS * _UNIT).astype(np.int64)
    growth = np.array([half * (height != 0), half * (height == 0)])
    return np.vstack([(edges[:2] - growth) // _UNIT, -(-(edges[2:] + growth) // _UNIT)])


def _stretch_after(operator: bytes, stretch: float) -> float:
    if not operator.endswith(b" cm") or operator.startswith(b"1 0 0 1 "):
        return stretch
    return max(stretch, 1) * max(1, *(abs(float(entry)) for entry in operator.split()[:4]))
