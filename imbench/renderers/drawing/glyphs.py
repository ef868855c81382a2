"""Ghostscript draws each face once, whole, and its glyphs are kept in memory and in the cache.

The glyphs come from the installed font file, never from a formula's PDF. So a face has the glyphs
that later formulas need, and no formula can change how another is drawn.
"""

import hashlib
import threading
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imbench.renderers.cache import Cache, one_process_at_a_time
from imbench.renderers.drawing.marks import SCALE, Face
from imbench.renderers.drawing.pdf import (
    Font,
    PdfPage,
    Program,
    bounds_of,
    codes_of,
    read_programs,
    write_pdf,
)
from imbench.renderers.picture import Page

Pixels = NDArray[np.int64]
"""Each number is an inked pixel: its y and x, shifted, plus its opacity from 1 to OPAQUE.

Adding a place that is shifted in the same way moves the pixel.
"""
Glyphs = Mapping[tuple[Face, int], Pixels]
"""Each glyph's pixels are relative to its origin."""

OPAQUE = 15
X_SHIFT, Y_SHIFT = 4, 32

_FACES_IN_MEMORY = 200
_SHEETS_AT_ONCE = 20
_SIZES = 1, 30
"""Sizes outside this range of points are left to Ghostscript."""
_LARGEST_CELL = 40_000
_CELLS_A_ROW, _PADDING = 16, 4
# Each glyph is drawn this far to either side of a pixel's corner, and must come out the same.
_NUDGE = 0.45


class _Sheet(NamedTuple):
    """A sheet shows a face twice, in a grid of cells with a glyph in each."""

    pdf: bytes
    codes: list[int]
    cell: tuple[int, int]
    origin: tuple[int, int]


class GlyphStore:
    def __init__(
        self, kpsewhich: Path, draw: Callable[[Sequence[bytes]], list[Page]], scope: str
    ) -> None:
        """`draw` gives each PDF's grey page. `scope` names the Ghostscript that draws it."""
        self._kpsewhich, self._draw, self._cache = kpsewhich, draw, Cache(f"glyphs {scope}")
        self._faces: dict[Face, Glyphs] = {}
        self._lock = threading.Lock()

    def glyphs(self, faces: Iterable[Face]) -> Glyphs:
        """Return every glyph of these faces that looks the same wherever it is placed.

        Faces beyond the number that memory holds are left out.
        """
        faces = list(faces)[:_FACES_IN_MEMORY]
        with self._lock:
            found = {face: self._faces.pop(face) for face in faces if face in self._faces}
            found |= self._load([face for face in faces if face not in found])
            # The faces that were used last stand last, and stay.
            self._faces = dict([*self._faces.items(), *found.items()][-_FACES_IN_MEMORY:])
        merged: dict[tuple[Face, int], Pixels] = {}
        for glyphs in found.values():
            merged.update(glyphs)
        return merged

    def programs(self, names: Iterable[str]) -> dict[str, Program]:
        return read_programs(self._kpsewhich, names)

    def _load(self, faces: list[Face]) -> dict[Face, Glyphs]:
        programs = self.programs(face.name for face in faces)
        keys = {
            face: f"{hashlib.sha256(b''.join(programs[face.name])).hexdigest()} {face}"
            for face in faces
            if face.name in programs
        }
        stored = self._cache.read(keys.values())
        new = (face for face, key in keys.items() if key not in stored)
        if sheets := {keys[f]: sheet for f in new if (sheet := _sheet(f, programs[f.name]))}:
            with one_process_at_a_time("glyphs"):
                stored |= self._cache.read(sheets)
                stored |= self._draw_and_store([x for x in sheets.items() if x[0] not in stored])
        return {face: _unpack(face, stored.get(keys.get(face, ""))) for face in faces}

    def _draw_and_store(self, sheets: list[tuple[str, _Sheet]]) -> dict[str, bytes]:
        drawn: dict[str, bytes] = {}
        for start in range(0, len(sheets), _SHEETS_AT_ONCE):
            some = dict(sheets[start : start + _SHEETS_AT_ONCE])
            pages = self._draw([sheet.pdf for sheet in some.values()])
            drawn.update(zip(some, map(_cut_out, some.values(), pages), strict=True))
        self._cache.write(drawn)
        return drawn


def _sheet(face: Face, program: Program) -> _Sheet | None:
    if not ((codes := codes_of(face.name, program)) and (bounds := bounds_of(program))):
        return None
    left, bottom, right, top = (round(edge * face.size * SCALE) for edge in bounds)
    width, height = right - left + 2 * _PADDING, top - bottom + 2 * _PADDING
    if not (_SIZES[0] <= face.size <= _SIZES[1] and width * height <= _LARGEST_CELL):
        return None
    origin, lines = (_PADDING - left, _PADDING + top), -(-len(codes) // _CELLS_A_ROW)
    content = []
    for copy, nudge in enumerate((-_NUDGE, _NUDGE)):
        for i, code in enumerate(codes):
            x = i % _CELLS_A_ROW * width + origin[0] + nudge
            y = ((2 - copy) * lines - i // _CELLS_A_ROW) * height - origin[1] + nudge
            shown = face.size, x / SCALE, y / SCALE, code
            content.append(b"BT /F1 %r Tf %.3f %.3f Td <%02x> Tj ET" % shown)
    paper = _CELLS_A_ROW * width / SCALE, 2 * lines * height / SCALE
    page = PdfPage(*paper, b"\n".join(content), {b"/F1": Font(face.name, {})})
    return _Sheet(write_pdf(page, {face.name: program}), codes, (width, height), origin)


def _cut_out(sheet: _Sheet, page: Page) -> bytes:
    """Return the sheet's glyphs as the cache keeps them: rows of code, x, y and opacity."""
    width, height = sheet.cell
    if page.shape != (2 * height * -(-len(sheet.codes) // _CELLS_A_ROW), width * _CELLS_A_ROW):
        return b""
    grid = page.reshape(2, -1, height, _CELLS_A_ROW, width).swapaxes(2, 3)
    first, second = grid.reshape(2, -1, height, width)[:, : len(sheet.codes)]
    inked = first < 255
    if inked[:, [0, -1]].any() or inked[:, :, [0, -1]].any():
        # The font understates its bounds, so a cell may hold a neighbour's ink.
        return b""
    steady = (first == second).all(axis=(1, 2))
    # A pixel with no opacity in each cell keeps the glyphs that are blank.
    inked[:, 0, 0] = True
    cell, y, x = np.nonzero(inked & steady[:, None, None])
    opacity = np.rint((255 - first[cell, y, x]) * (OPAQUE / 255))
    table = [np.array(sheet.codes)[cell], x - sheet.origin[0], y - sheet.origin[1], opacity]
    return zlib.compress(np.array(table).astype("<i2").tobytes(), 1)


def _unpack(face: Face, stored: bytes | None) -> Glyphs:
    if not stored:
        return {}
    table = np.frombuffer(zlib.decompress(stored), "<i2").reshape(4, -1)
    codes, x, y, opacity = table.astype(np.int64)
    pixels = (y << Y_SHIFT) + (x << X_SHIFT) + opacity
    starts = [*np.flatnonzero(opacity == 0).tolist(), len(codes)]
    return {(face, int(codes[start])): pixels[start + 1 : end] for start, end in pairwise(starts)}
