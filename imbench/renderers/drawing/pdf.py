"""This module reads the plain PDF that pdfTeX writes, and writes small ones for Ghostscript.

It is no general reader. A formula can put anything in its PDF, so only pdfTeX's own spelling of
each object is recognised, and all else is left to the rasteriser, in its sandbox.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from imbench.renderers.drawing.type1 import REENCODED, TEX_BASE_1, Program

Box = tuple[float, float, float, float]
"""A box is left, bottom, right and top, in PDF points."""

_LONGEST_CONTENT = 2_000_000
_END = re.compile(rb"/Root (\d{1,9}) 0 R\n.*startxref\n(\d{1,9})\n%%EOF\n$", re.DOTALL)
_TABLE = re.compile(rb"xref\n0 (\d{1,9})\n")
_ENTRY_BYTES = 20
_CATALOG = re.compile(rb"<<\n/Type /Catalog\n/Pages (\d{1,9}) 0 R\n")
_TREE = re.compile(
    rb"<<\n/Type /Pages\n/Count \d+\n(?:/Parent \d+ 0 R\n)?/Kids \[((?:\d{1,9} 0 R ?)*+)\]\n>>"
)
_PAGE = re.compile(
    rb"<<\n/Type /Page\n/Contents (\d{1,9}) 0 R\n/Resources (\d{1,9}) 0 R\n"
    rb"/MediaBox \[0 0 (\d{1,5}(?:\.\d+)?) (\d{1,5}(?:\.\d+)?)\]\n"
    rb"(?:(/Parent \d+ 0 R\n)|(?s:.*?))>>(?=\nendobj)"
)
_STREAM = re.compile(rb"<<\n/Length (\d{1,9}) *\n>>\nstream\n")
_RESOURCES = re.compile(rb"<<\n/Font << ((?:/F\d+ \d{1,9} 0 R )*+)>>\n/ProcSet \[[^]]*\]\n>>")
_FONT = re.compile(
    rb"<<\n/Type /Font\n/Subtype /Type1\n/BaseFont /[A-Z]{6}\+([A-Za-z0-9][\w-]*)\n"
    rb"/FontDescriptor \d+ 0 R\n/FirstChar (\d{1,3})\n/LastChar \d+\n/Widths (\d{1,9}) 0 R\n"
    rb"(?:/Encoding (\d{1,9}) 0 R\n)?(?:/ToUnicode \d+ 0 R\n)?>>"
)
_ENCODING = re.compile(rb"<<\n/Type /Encoding\n/Differences \[((?:\d{1,3}(?:/[\w.]+)++ ?)*+)\]\n>>")
_DIFFERENCES = b" ".join(b"%d/%b" % entry for entry in TEX_BASE_1.items())
_WIDTHS = re.compile(rb"\[((?:\d{1,5}(?:\.\d+)? ?)*+)\]")


class UnreadableError(Exception):
    """The PDF is not as pdfTeX writes it when left alone."""


@dataclass(frozen=True, eq=False)
class Font:
    """A font is of Type 1. Its encoding is its file's own, unless its name ends in REENCODED."""

    name: str
    widths: Mapping[int, float]
    """Each character's width is in thousandths of the font's size."""


@dataclass(frozen=True)
class PdfPage:
    width: float
    height: float
    content: bytes
    fonts: Mapping[bytes, Font | None]
    """These go by their names in the content. A bitmap font is None."""
    plain: bool = True
    """If false, the page has other entries, such as a rotation."""


class Pdf:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._fonts: dict[bytes, Font | None] = {}
        self._font_lists: dict[bytes, Mapping[bytes, Font | None]] = {}

    def page(self, index: int) -> PdfPage:
        """Return a page, counting from 0, or raise UnreadableError."""
        if index >= len(self._pages):
            raise UnreadableError
        found = self._pages[index][1]
        stream = self._read(found[1], _STREAM)
        if int(stream[1]) > _LONGEST_CONTENT:
            raise UnreadableError
        content = self._content[stream.end() : stream.end() + int(stream[1])]
        resources = self._match(found[2], _RESOURCES)
        fonts = self._fonts_named(resources[1] if resources else b"")
        return PdfPage(float(found[3]), float(found[4]), content, fonts, bool(found[5]))

    def with_paper(self, boxes: Mapping[int, Box]) -> bytes:
        """Return the file with other paper for these pages, as an update at its end."""
        content, table = bytearray(self._content), b"xref\n0 1\n0000000000 65535 f \n"
        for index, box in boxes.items():
            number, page = self._pages[index]
            table += b"%b 1\n%010d 00000 n \n" % (number, len(content))
            changed = re.sub(rb"/MediaBox.*", b"/MediaBox [%.3f %.3f %.3f %.3f]" % box, page[0])
            content += b"%b 0 obj\n%b\nendobj\n" % (number, changed)
        root, earlier, size, _ = self._index
        trailer = b"trailer\n<< /Size %d /Root %b 0 R /Prev %d >>\n" % (size, root, earlier)
        return _ended(bytes(content), table + trailer)

    @cached_property
    def _index(self) -> tuple[bytes, int, int, int]:
        """Return the root's number, and the object table's place, size and first entry."""
        end = _END.search(self._content[-300:])
        if not end or not (table := _TABLE.match(self._content, int(end[2]))):
            raise UnreadableError
        return end[1], table.start(), int(table[1]), table.end()

    @cached_property
    def _pages(self) -> list[tuple[bytes, re.Match[bytes]]]:
        pages: list[tuple[bytes, re.Match[bytes]]] = []
        waiting = [self._read(self._index[0], _CATALOG)[1]]
        # A tree has fewer nodes than the file has objects. A loop has more.
        for _ in range(self._index[2]):
            if not waiting:
                return pages
            if page := self._match(number := waiting.pop(), _PAGE):
                pages.append((number, page))
            else:
                waiting += reversed(self._read(number, _TREE)[1].split()[::3])
            if len(waiting) > self._index[2]:
                break
        raise UnreadableError

    def _fonts_named(self, resources: bytes) -> Mapping[bytes, Font | None]:
        if resources not in self._font_lists:
            words = resources.split()
            self._fonts |= {n: self._read_font(n) for n in words[1::4] if n not in self._fonts}
            fonts = map(self._fonts.get, words[1::4])
            self._font_lists[resources] = dict(zip(words[::4], fonts, strict=True))
        return self._font_lists[resources]

    def _read_font(self, number: bytes) -> Font | None:
        if not ((font := self._match(number, _FONT)) and (widths := self._match(font[3], _WIDTHS))):
            return None
        by_code = dict(enumerate(map(float, widths[1].split()), int(font[2])))
        if not font[4]:
            return Font(font[1].decode(), by_code)
        if not (encoding := self._match(font[4], _ENCODING)):
            return None
        # Another encoding agrees with 8r in part. Its other characters get no width, and so a page
        # that shows one is left to the rasteriser.
        names: dict[int, bytes] = {}
        for first, *run in (entry.split(b"/") for entry in encoding[1].split()):
            names.update(enumerate(run, int(first)))
        agreed = [code for code in by_code if (code, names.get(code)) in TEX_BASE_1.items()]
        return Font(font[1].decode() + REENCODED, {code: by_code[code] for code in agreed})

    def _read(self, number: bytes, pattern: re.Pattern[bytes]) -> re.Match[bytes]:
        if not (found := self._match(number, pattern)):
            raise UnreadableError
        return found

    def _match(self, number: bytes, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        entry = self._index[3] + int(number) * _ENTRY_BYTES
        if not (offset := self._content[entry : entry + 10]).isdigit():
            return None
        return pattern.match(self._content, int(offset) + len(number) + len(b" 0 obj\n"))


def write_pdf(page: PdfPage, programs: Mapping[str, Program]) -> bytes:
    """Make a PDF of one page."""
    fonts = {key: font for key, font in page.fonts.items() if font}
    names = b" ".join(b"%b %d 0 R" % (key, 5 + 3 * i) for i, key in enumerate(fonts))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Count 1 /Kids [3 0 R] >>",
        b"<< /Type /Page /Parent 2 0 R /Contents 4 0 R /MediaBox [0 0 %.3f %.3f] "
        b"/Resources << /Font << %b >> >> >>" % (page.width, page.height, names),
        _stream(page.content),
    ]
    for font in fonts.values():
        name, number, parts = font.name.encode(), len(objects) + 1, programs[font.name]
        widths = b" ".join(b"%g" % font.widths.get(code, 0) for code in range(256))
        encoding = b"/Encoding << /Differences [%b] >>" % _DIFFERENCES
        objects += [
            b"<< /Type /Font /Subtype /Type1 /BaseFont /%b /FontDescriptor %d 0 R "
            b"/FirstChar 0 /LastChar 255 /Widths [%b] %b >>"
            % (name, number + 1, widths, encoding if font.name.endswith(REENCODED) else b""),
            b"<< /Type /FontDescriptor /FontName /%b /Flags 4 /FontBBox [0 0 1000 1000] /Ascent 0 "
            b"/Descent 0 /CapHeight 0 /ItalicAngle 0 /StemV 0 /FontFile %d 0 R >>"
            % (name, number + 2),
            _stream(b"".join(parts), b"/Length1 %d /Length2 %d /Length3 %d" % (*map(len, parts),)),
        ]
    content, table = b"%PDF-1.5\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(content)
        content += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    trailer = b"trailer\n<< /Size %d /Root 1 0 R >>\n" % (len(objects) + 1)
    return _ended(content, table + trailer)


def _ended(objects: bytes, index: bytes) -> bytes:
    return b"%b%bstartxref\n%d\n%%%%EOF\n" % (objects, index, len(objects))


def _stream(content: bytes, entries: bytes = b"") -> bytes:
    return b"<< /Length %d %b >>\nstream\n%b\nendstream" % (len(content), entries, content)
