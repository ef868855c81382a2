"""A page holds each glyph and each image once, and `card_pictures.js` puts the renders together."""

import base64
import zlib

import numpy as np
from numpy.typing import NDArray

from imbench.benchmark.store.pictures_table import RENDERS
from imbench.renderers.drawing.layouts import NUMBER, START, Glyph, whole_layout
from imbench.reports.cards.rows import Rows
from imbench.reports.cards.symbols import font_family, symbol_of

NONE, LEFT_OUT = -1, -2
"""A row has these in place of a picture's number."""
LAYOUTS_A_BLOCK = 128


class PicturePool:
    def __init__(self) -> None:
        self.glyphs: dict[int, tuple[str, str, float]] = {}
        """An image that is a known glyph has its symbol, its family of fonts and its size."""
        self.size = 0
        """The images take this many bytes on the page."""
        self._images: dict[bytes, int] = {}
        self._triples = [np.empty((0, 3), NUMBER)]
        self._layouts = 0

    def add_renders(self, rows: Rows) -> dict[str, list[int]]:
        """Give each row the numbers of its two layouts. Equal pictures have the same."""
        pictures, n = rows.pictures, len(rows.columns["id"])
        glyphs, layouts = list(pictures.glyphs), list[bytes]()
        numbers: dict[bytes | None, int] = {None: NONE}
        columns = {side: pictures.columns.get(side, [None] * n) for side in RENDERS}
        for side, pngs in columns.items():
            for i, png in enumerate(pngs):
                if png in numbers:
                    continue
                numbers[png] = self._layouts + len(layouts)
                if not (layout := pictures.glyphs and pictures.cell(f"{side}_layout", i)):
                    layout = whole_layout(png, len(glyphs))
                    glyphs.append(Glyph(png))
                layouts.append(layout)
        self._add_layouts(layouts, glyphs)
        return {side: [numbers[png] for png in pngs] for side, pngs in columns.items()}

    def _add_layouts(self, layouts: list[bytes], glyphs: list[Glyph]) -> None:
        triples = np.frombuffer(b"".join(layouts), NUMBER).reshape(-1, 3).copy()
        is_glyph = triples[:, 0] != START
        own, images = triples[is_glyph, 0], np.zeros(len(glyphs), NUMBER)
        for number in np.flatnonzero(np.bincount(own)).tolist():
            png, font, size, code = glyphs[number]
            images[number] = image = self._image(png)
            if symbol := symbol_of(font, code):
                self.glyphs[image] = symbol, font_family(font), size
        triples[is_glyph, 0] = images[own]
        self._triples.append(triples)
        self._layouts += len(layouts)

    def packed_layouts(self) -> list[str]:
        """Pack the layouts in blocks, so that a page unpacks only those that it draws."""
        triples = np.concatenate(self._triples)
        starts = np.flatnonzero(triples[:, 0] == START)
        return list(map(_packed, np.split(triples, starts[LAYOUTS_A_BLOCK::LAYOUTS_A_BLOCK])))

    def add_inputs(self, rows: Rows, room: int) -> dict[str, dict[int, int]]:
        """Add as many input images, with their attention maps, as fit. Misses come first."""
        pictures, missed, end = rows.pictures, rows.columns["missed"], self.size + room
        numbers: dict[str, dict[int, int]] = {"input": {}, "attention": {}}
        for i in sorted(range(len(missed)), key=lambda i: not missed[i]):
            image = rows.chosen_inputs.get(i) or pictures.cell("input", i)
            if image and (self.size < end or i in rows.chosen_inputs):
                numbers["input"][i] = self._image(image)
                if maps := pictures.cell("attention", i):
                    numbers["attention"][i] = self._image(maps)
            elif image or pictures.cell("input_left_out", i):
                numbers["input"][i] = LEFT_OUT
        return numbers

    def joined_images(self) -> str:
        return b" ".join(map(base64.b64encode, self._images)).decode()

    def _image(self, content: bytes) -> int:
        if content not in self._images:
            self._images[content] = len(self._images)
            self.size += len(content) * 4 // 3 + 16
        return self._images[content]


def _packed(triples: NDArray[np.int32]) -> str:
    """Pack all glyph numbers, then all x, then all y, with places as steps, which repeat."""
    columns = triples.T.copy()
    columns[1:] = np.diff(columns[1:], prepend=0)
    return base64.b64encode(zlib.compress(columns.tobytes(), 1)).decode()
