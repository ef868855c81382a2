"""This module reads pdfTeX's plain PDF and Type 1 fonts, and writes small PDFs for Ghostscript.

It is no general reader. A formula can put anything in its PDF, so only pdfTeX's own spelling of
each object is recognised, and all else is left to the rasteriser, in its sandbox.
"""

import hashlib
import re
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from imbench.renderers.sandbox.programs import ask

Program = list[bytes]
"""A font's program is its three parts: clear, encrypted, clear."""

REENCODED = ".8r"
"""A font's name ends in this if its codes are those of TEX_BASE_1, not those of its file."""
_GLYPH_NAMES = b"""
- dotaccent fi fl fraction hungarumlaut Lslash lslash ogonek ring - breve minus - Zcaron zcaron
caron dotlessi dotlessj ff ffi ffl notequal infinity lessequal greaterequal partialdiff summation
product pi grave quotesingle space exclam quotedbl numbersign dollar percent ampersand quoteright
parenleft parenright asterisk plus comma hyphen period slash zero one two three four five six seven
eight nine colon semicolon less equal greater question at A B C D E F G H I J K L M N O P Q R S T U
V W X Y Z bracketleft backslash bracketright asciicircum underscore quoteleft a b c d e f g h i j k
l m n o p q r s t u v w x y z braceleft bar braceright asciitilde - Euro integral quotesinglbase
florin quotedblbase ellipsis dagger daggerdbl circumflex perthousand Scaron guilsinglleft OE Omega
radical approxequal - - - quotedblleft quotedblright bullet endash emdash tilde trademark scaron
guilsinglright oe Delta lozenge Ydieresis - exclamdown cent sterling currency yen brokenbar section
dieresis copyright ordfeminine guillemotleft logicalnot hyphen registered macron degree plusminus
twosuperior threesuperior acute mu paragraph periodcentered cedilla onesuperior ordmasculine
guillemotright onequarter onehalf threequarters questiondown Agrave Aacute Acircumflex Atilde
Adieresis Aring AE Ccedilla Egrave Eacute Ecircumflex Edieresis Igrave Iacute Icircumflex Idieresis
Eth Ntilde Ograve Oacute Ocircumflex Otilde Odieresis multiply Oslash Ugrave Uacute Ucircumflex
Udieresis Yacute Thorn germandbls agrave aacute acircumflex atilde adieresis aring ae ccedilla
egrave eacute ecircumflex edieresis igrave iacute icircumflex idieresis eth ntilde ograve oacute
ocircumflex otilde odieresis divide oslash ugrave uacute ucircumflex udieresis yacute thorn
ydieresis
"""
TEX_BASE_1 = {code: name for code, name in enumerate(_GLYPH_NAMES.split()) if name != b"-"}
"""TeX reaches the glyphs of Times, Palatino, Helvetica and their like by this encoding, 8r."""

_NAME = re.compile(rf"(.+?)(?:-Slant_(-?\d{{1,4}}))?(?:-Extend_(\d{{1,4}}))?(?:\{REENCODED})?")
_MATRIX = re.compile(rb"(?<=/FontMatrix) *\[([-. \d]+)\]")
_BOUNDS = re.compile(rb"/FontBBox *[{\[] *(-?\d+) (-?\d+) (-?\d+) (-?\d+) *[}\]]")
_ENCODED = re.compile(rb"dup (\d+) ?/\S+ put")


def read_programs(kpsewhich: Path, names: Iterable[str]) -> dict[str, Program]:
    """Read those of the fonts, named as in a PDF of pdfTeX's, that are installed."""
    fonts = {name: found for name in names if (found := _NAME.fullmatch(name))}
    files = _find_files(kpsewhich, {found[1] for found in fonts.values()})
    programs = {}
    for name, found in fonts.items():
        parts = _segments(files[found[1]].read_bytes()) if found[1] in files else []
        if len(parts) == 3 and re.search(rb"/FontName */%b " % found[1].encode(), parts[0]):
            if found[2] or found[3]:
                if len(matrix := _matrix(parts)) != 6:
                    continue
                slant, extend = int(found[2] or 0) / 1000, int(found[3] or 1000) / 1000
                for i in (0, 2, 4):
                    matrix[i] = (matrix[i] + matrix[i + 1] * slant) * extend
                parts[0] = _MATRIX.sub(b" [%g %g %g %g %g %g]" % (*matrix,), parts[0])
            programs[name] = parts
    return programs


def codes_of(name: str, program: Program) -> list[int]:
    if name.endswith(REENCODED):
        return list(TEX_BASE_1)
    return sorted({int(code) for code in _ENCODED.findall(program[0])} & {*range(256)})


def bounds_of(program: Program) -> tuple[float, float, float, float] | None:
    """Return the left, bottom, right and top of all the glyphs, as shares of the font's size."""
    if not (found := _BOUNDS.search(program[0])) or len(matrix := _matrix(program)) != 6:
        return None
    left, bottom, right, top = map(int, found.groups())
    across = [x * matrix[0] + y * matrix[2] for x in (left, right) for y in (bottom, top)]
    return min(across), bottom * matrix[3], max(across), top * matrix[3]


def _matrix(program: Program) -> list[float]:
    found = _MATRIX.search(program[0])
    return list(map(float, found[1].split())) if found else []


def _find_files(kpsewhich: Path, names: set[str]) -> dict[str, Path]:
    """The files of TeX's own fonts are named after them. pdfTeX's long map lists the others."""

    def look_up(files: dict[str, str]) -> dict[str, Path]:
        lines = ask(kpsewhich, *files.values()).splitlines() if files else []
        paths = {path.name: path for path in map(Path, lines)}
        return {name: paths[file] for name, file in files.items() if file in paths}

    found = look_up({name: f"{name.lower()}.pfb" for name in names})
    if others := names - found.keys():
        for path in look_up({"map": "pdftex.map"}).values():
            entry = rf" ({'|'.join(others)}) .*<(\w[\w.-]*\.pfb)"
            found |= look_up(dict(re.findall(entry, path.read_text("latin-1"))))
    return found


def _segments(pfb: bytes) -> list[bytes]:
    """Split a PFB file. Each segment starts with 128, its kind and its length."""
    segments, start = [], 0
    while pfb[start : start + 2] in (b"\x80\x01", b"\x80\x02") and start + 6 <= len(pfb):
        (length,) = struct.unpack_from("<I", pfb, start + 2)
        segments.append(pfb[start + 6 : start + 6 + length])
        start += 6 + length
    return segments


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

    def digest(self) -> bytes:
        """Pages of one template with equal digests look the same, if no formula changed a font.

        It is empty where a font's name does not say which glyphs its codes stand for.
        """
        names = {key: font.name if font else REENCODED for key, font in self.fonts.items()}
        if REENCODED in (facts := repr((self.width, self.height, self.plain, names))):
            return b""
        return hashlib.blake2b(facts.encode() + self.content, digest_size=16).digest()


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
