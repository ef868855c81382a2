"""This module reads installed Type 1 fonts, and changes them as pdfTeX does when it embeds one."""

import re
import struct
from collections.abc import Iterable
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
