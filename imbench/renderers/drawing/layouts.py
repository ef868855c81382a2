"""A layout is a picture as numbered glyphs with places, so that a page can hold each glyph once."""

import struct
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import accumulate, filterfalse
from typing import Any, NamedTuple

import msgspec
import numpy as np

from imbench.renderers.drawing.glyphs import X_SHIFT, Y_SHIFT, Glyphs
from imbench.renderers.drawing.marks import SUBPIXELS, Face, Marks, Rule
from imbench.renderers.picture import Picture, blank_picture, picture_of

NUMBER = np.dtype("<i4")
"""A layout is triples of these: START, width and height, and then each glyph's number, x and y."""
START = -1

_TRIPLE = struct.Struct("<3i")
_MARKS = msgspec.msgpack.Decoder(tuple[list[msgspec.Raw], list[int], list[int], int, int])
_X_RANGE = 1 << Y_SHIFT - X_SHIFT


class Glyph(NamedTuple):
    """A rule is a glyph of no font."""

    png: bytes
    font: str = ""
    size: float = 0
    code: int = 0


def pack_marks(marks: Marks, left: int, top: int) -> bytes:
    """Record what a picture was put together from, and where on the page its corner is."""
    return msgspec.msgpack.encode((marks.shapes, marks.x, marks.y, left, top))


def whole_layout(png: bytes, number: int) -> bytes:
    """Lay out a picture whose glyphs are unknown, as if it were the one glyph of that number."""
    return _start(png) + _TRIPLE.pack(number, 0, 0)


def renumbered(layouts: list[bytes | None], numbers: list[int]) -> list[bytes | None]:
    """Give each glyph of these layouts the number that stands in its place in `numbers`."""
    distinct = list(dict.fromkeys(filter(None, layouts)))
    triples = np.frombuffer(bytearray().join(distinct), NUMBER).reshape(-1, 3)
    # START is -1, so it looks up the last item.
    triples[:, 0] = np.array([*numbers, START], NUMBER)[triples[:, 0]]
    content, ends = triples.tobytes(), accumulate(map(len, distinct))
    new = {old: content[end - len(old) : end] for old, end in zip(distinct, ends, strict=True)}
    return [layout and new[layout] for layout in layouts]


class GlyphTable:
    """The table numbers the glyphs of all the pictures that it lays out."""

    def __init__(self, glyphs_of: Callable[[Iterable[Face]], Glyphs]) -> None:
        self._glyphs_of = glyphs_of
        self._faces: dict[Face, Glyphs] = {}
        self._numbers: dict[Glyph, int] = {}
        self._entries: dict[bytes, bytes] = {}

    @property
    def glyphs(self) -> list[Glyph]:
        return list(self._numbers)

    def layout(self, picture: Picture) -> bytes | None:
        """Return None for a picture that the rasteriser drew whole."""
        if not picture.marks:
            return None
        raw, x, y, left, top = _MARKS.decode(picture.marks)
        shapes = list(map(bytes, raw))
        for shape in filterfalse(self._entries.__contains__, shapes):
            if (entry := self._entry(msgspec.msgpack.decode(shape))) is None:
                return None
            self._entries[shape] = entry
        entries = b"".join(map(self._entries.__getitem__, shapes))
        triples = np.frombuffer(bytearray(_start(picture.png)) + entries, NUMBER).reshape(-1, 3)
        triples[1:, 1] += np.array(x, NUMBER) - left
        triples[1:, 2] += np.array(y, NUMBER) - top
        return triples.tobytes()

    def _entry(self, shape: Any) -> bytes | None:
        """Number a shape's glyph, and say how far its corner is from the mark's place."""
        if len(shape) == len(Rule._fields):
            glyph, corner = _rule(Rule(*shape)), (0, 0)
        else:
            face, code = Face(*shape[0]), shape[1]
            if face not in self._faces:
                self._faces[face] = self._glyphs_of([face])
            if (pixels := self._faces[face].get((face, code))) is None:
                return None
            png, corner = _drawn(pixels.tobytes())
            glyph = Glyph(png, face.name, face.size, code)
        number = self._numbers.setdefault(glyph, len(self._numbers))
        return _TRIPLE.pack(number, *corner)


@lru_cache(maxsize=4096)
def _drawn(packed_pixels: bytes) -> tuple[bytes, tuple[int, int]]:
    if not len(pixels := np.frombuffer(packed_pixels, np.int64)):
        return blank_picture(1).png, (0, 0)
    # A pixel to the left of the origin has borrowed from its y.
    y, x = np.divmod((pixels >> X_SHIFT) + _X_RANGE // 2, _X_RANGE)
    paper = np.ones((np.ptp(y) + 1, np.ptp(x) + 1), np.bool_)
    paper[y - y.min(), x - x.min()] = False
    return picture_of(paper).png, (int(x.min()) - _X_RANGE // 2, int(y.min()))


def _rule(rule: Rule) -> Glyph:
    width = -(-rule.right // SUBPIXELS) - rule.left // SUBPIXELS
    height = -(-rule.bottom // SUBPIXELS) - rule.top // SUBPIXELS
    return _solid(width, height)


@lru_cache(maxsize=4096)
def _solid(width: int, height: int) -> Glyph:
    return Glyph(picture_of(np.zeros((height, width), np.bool_)).png)


def _start(png: bytes) -> bytes:
    return _TRIPLE.pack(START, int.from_bytes(png[16:20]), int.from_bytes(png[20:24]))
