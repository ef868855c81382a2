"""A render is what a formula gives: a picture or boxes, and any error."""

import hashlib
import struct
from dataclasses import dataclass, field, replace

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

Page = NDArray[np.uint8]
"""A page is rows by columns of grey, 255 for paper. One in colour has a third axis, RGBA."""

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_DATA = slice(41, -16)
_WHITE = 0xFFFFFF


@dataclass(frozen=True, slots=True)
class Picture:
    """A picture is a page's ink, cropped. A blank page keeps its width, as in the 2017 scripts."""

    png: bytes = field(compare=False)
    """Equal pixels may be compressed to different bytes."""
    width: int
    blank: bool
    digest: bytes
    """Two digests are equal exactly when the pixels are."""
    marks: bytes = field(default=b"", compare=False, repr=False)
    """A picture that was put together from glyphs keeps their places, for `layouts.py`."""

    def ink(self) -> NDArray[np.bool_]:
        lines = np.frombuffer(isal_zlib.decompress(self.png[_PNG_DATA]), np.uint8)
        bits = lines.reshape(-1, 1 + -(-self.width // 8))[:, 1:]
        return np.unpackbits(~bits, axis=1, count=self.width).view(np.bool_)


@dataclass(frozen=True, slots=True)
class Boxes:
    """A page in colour is kept as one box around each colour."""

    packed: bytes

    def table(self) -> NDArray[np.int32]:
        """Return a row for each colour but white: 0xRRGGBB, left, top, right, bottom, inclusive."""
        return np.frombuffer(self.packed, "<i4").reshape(-1, 5)


@dataclass(frozen=True, slots=True)
class Render:
    picture: Picture | None
    """This is None unless TeX made exactly one page."""
    error: str = ""
    """This is the first error. TeX recovers from most, so there may be a picture all the same."""
    boxes: Boxes | None = None
    """A template in colour keeps these in place of the picture."""
    undrawn: bool = False
    """If true, TeX made a page that could not be drawn, and the error is the rasteriser's."""
    uncropped: bytes = b""
    """If ink runs past the page's edge, this is the digest of all of it."""
    page: bytes = field(default=b"", compare=False, repr=False)
    """This is the digest of the PDF page, if that was in a shared document."""

    def with_error(self, error: str) -> "Render":
        return replace(self, error=error) if error else self

    @property
    def visible(self) -> Picture | None:
        return None if self.picture is None or self.picture.blank else self.picture

    @property
    def is_blank(self) -> bool:
        return not (self.boxes.packed if self.boxes else self.visible)


def page_to_render(page: Page) -> Render:
    return Render(crop(page)) if page.ndim == 2 else Render(None, boxes=find_boxes(page))


def find_boxes(page: Page) -> Boxes:
    """Box each colour of an RGBA page. Alpha is dropped, so a faint pixel has its full colour."""
    pixels = page.view("<u4").ravel() & _WHITE
    inked = np.flatnonzero(pixels != _WHITE)
    y, x = np.divmod(inked, page.shape[1])
    return box_colours((pixels[inked].byteswap() >> 8).astype(np.int64), x, y)


def box_colours(colours: NDArray[np.int64], x: NDArray[np.int64], y: NDArray[np.int64]) -> Boxes:
    """Box the pixels of each colour, which is given as 0xRRGGBB."""
    order = np.argsort(colours, kind="stable")
    colours, x, y = colours[order], x[order], y[order]
    starts = np.flatnonzero(np.diff(colours, prepend=-1))
    edges = [extreme.reduceat(v, starts) for extreme in (np.minimum, np.maximum) for v in (x, y)]
    table = np.array([colours[starts], *edges], "<i4").T
    return Boxes(table[table[:, 0] != _WHITE].tobytes())


def crop(page: Page) -> Picture:
    """Crop a grey page to its ink, which is every pixel that a glyph touches.

    im2markup's quirk: it drops the alpha channel that held the antialiasing.
    """
    rows = np.flatnonzero(page.min(axis=1) < 255)
    if not len(rows):
        return blank_picture(page.shape[1])
    band = page[rows[0] : rows[-1] + 1]
    columns = np.flatnonzero(band.min(axis=0) < 255)
    return picture_of(band[:, columns[0] : columns[-1] + 1] == 255)


def blank_picture(width: int) -> Picture:
    return replace(picture_of(np.ones((1, width), np.bool_)), blank=True)


def picture_of(paper: NDArray[np.bool_], marks: bytes = b"") -> Picture:
    """Make a picture of pixels that are cropped already, and are true where there is no ink."""
    # Pillow, and even zlib, takes longer to write this PNG than the formula takes to draw.
    height, width = paper.shape
    lines = np.zeros((height, 1 + -(-width // 8)), np.uint8)
    lines[:, 1:] = np.packbits(paper, axis=1)
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    data = isal_zlib.compress(content := lines.tobytes(), 1)
    png = b"".join([PNG_SIGNATURE, *map(_png_chunk, (header, b"IDAT" + data, b"IEND"))])
    digest = hashlib.blake2b(header + content, digest_size=16).digest()
    return Picture(png, width, False, digest, marks)


def _png_chunk(named: bytes) -> bytes:
    return (len(named) - 4).to_bytes(4) + named + isal_zlib.crc32(named).to_bytes(4)
