"""A layout is a picture as numbered glyphs with places, so that a page can hold each glyph once."""

import struct
from array import array
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from imbench.renderers.drawing.glyphs import X_SHIFT, Y_SHIFT, Glyphs
from imbench.renderers.drawing.marks import SUBPIXELS, Face, Marks, Rule
from imbench.renderers.picture import Picture, blank_picture, picture_of

NUMBER = np.dtype("<i4")
"""A layout is triples of these: START, width and height, and then each glyph's number, x and y."""
START = -1

_TRIPLE = struct.Struct("<3i")
_MARKS = msgspec.msgpack.Decoder(tuple[list[tuple[str, float]], bytes])
"""The faces are read as plain tuples, which are much quicker to make."""
_X_RANGE = 1 << Y_SHIFT - X_SHIFT


class Glyph(NamedTuple):
    """A rule is a glyph of no font."""

    png: bytes
    font: str = ""
    size: float = 0
    code: int = 0


def pack_marks(marks: Marks, left: int, top: int) -> bytes:
    """Record what a picture was put together from. Its corner is at this place on the page.

    Each mark has four numbers. A glyph has its face's number and its code, and a rule has minus
    its width and its height. Then come x and y.
    """
    faces = {face: number for number, face in enumerate(sorted(marks.faces))}
    numbers: list[int] = []
    for shape, x, y in zip(marks.shapes, marks.x, marks.y, strict=True):
        if isinstance(shape, Rule):
            width = -(-shape.right // SUBPIXELS) - shape.left // SUBPIXELS
            height = -(-shape.bottom // SUBPIXELS) - shape.top // SUBPIXELS
            numbers += -width, height, x - left, y - top
        else:
            numbers += faces[shape[0]], shape[1], x - left, y - top
    return msgspec.msgpack.encode((list(faces), array("i", numbers).tobytes()))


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


def lay_out(
    pictures: Iterable[Picture], glyphs_of: Callable[[Iterable[Face]], Glyphs]
) -> tuple[dict[Picture, bytes], list[Glyph]]:
    """Give the layouts, and the glyphs that they number. A picture drawn whole has no layout."""
    if not (marked := {p: _MARKS.decode(p.marks) for p in dict.fromkeys(pictures) if p.marks}):
        return {}, []
    own_faces, packed = zip(*marked.values(), strict=True)
    counts = np.array(list(map(len, packed))) // 16
    kinds, codes, x, y = np.frombuffer(b"".join(packed), np.intc).reshape(-1, 4).T
    # Each picture has numbered its own faces. Here they get numbers that all pictures share.
    # The first 0 belongs to no picture. It keeps `take` working where there are only rules.
    numbers: dict[tuple[str, float], int] = {}
    shared = np.array([0] + [numbers.setdefault(f, len(numbers)) for own in own_faces for f in own])
    firsts = np.cumsum([1, *map(len, own_faces[:-1])]).repeat(counts)
    kinds = np.where(kinds < 0, kinds, shared.take(firsts + kinds, mode="clip"))
    shapes, which = np.unique((kinds << 32) + codes, return_inverse=True)

    faces = [Face(*face) for face in numbers]
    known = glyphs_of(faces)
    glyphs: list[Glyph] = []
    entries = np.full((len(shapes), 3), START, NUMBER)
    for i, (kind, code) in enumerate(divmod(shape, 1 << 32) for shape in shapes.tolist()):
        if kind < 0:
            entries[i] = len(glyphs), 0, 0
            glyphs.append(_solid(-kind, code))
        elif (pixels := known.get((faces[kind], code))) is not None:
            png, corner = _drawn(pixels.tobytes())
            entries[i] = len(glyphs), *corner
            glyphs.append(Glyph(png, faces[kind].name, faces[kind].size, code))
    triples = entries.take(which, axis=0)
    triples[:, 1] += x
    triples[:, 2] += y
    edges, content = np.append(0, counts.cumsum()), triples.tobytes()
    lacks_a_glyph = np.logical_or.reduceat(triples[:, 0] == START, edges[:-1])
    parts = zip(marked, pairwise((edges * _TRIPLE.size).tolist()), lacks_a_glyph, strict=True)
    return {p: _start(p.png) + content[a:b] for p, (a, b), lacks in parts if not lacks}, glyphs


@lru_cache(maxsize=4096)
def _drawn(packed_pixels: bytes) -> tuple[bytes, tuple[int, int]]:
    if not len(pixels := np.frombuffer(packed_pixels, np.int64)):
        return blank_picture(1).png, (0, 0)
    # A pixel to the left of the origin has borrowed from its y.
    y, x = np.divmod((pixels >> X_SHIFT) + _X_RANGE // 2, _X_RANGE)
    top, left = int(y.min()), int(x.min())
    paper = np.ones((y.max() - top + 1, x.max() - left + 1), np.bool_)
    paper[y - top, x - left] = False
    return picture_of(paper).png, (left - _X_RANGE // 2, top)


@lru_cache(maxsize=4096)
def _solid(width: int, height: int) -> Glyph:
    return Glyph(picture_of(np.zeros((height, width), np.bool_)).png)


def _start(png: bytes) -> bytes:
    return _TRIPLE.pack(START, int.from_bytes(png[16:20]), int.from_bytes(png[20:24]))
