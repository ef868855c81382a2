"""The renders that a report shows are chosen here. No score reads them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

from imbench.errors import SetupError
from imbench.latex.unicode import boxed_characters
from imbench.metrics.cdm.documents import CHINESE_FILES
from imbench.metrics.evidence import Workspace
from imbench.renderers.drawing.layouts import Glyph, renumbered
from imbench.renderers.picture import Picture, Render
from imbench.renderers.renderer import Renderer
from imbench.renderers.tex.engine import has_files

SIDES = ("reference", "prediction")

_CHINESE_SUBFONTS = frozenset({0x30, 0x31, 0x32, *range(0x4E, 0xA0), 0xFE}) - {0x9D}
"""The CJK package has a font file for each 256 code points that hold simplified Chinese."""
_CYRILLIC_FILES = ("wncyr10.tfm", "wncyr10.pfb")
_CYRILLIC_CAPITALS = {
    **dict(zip("ЊЉЏЭІЄЂЋЮЖЙЁЅЯЬЪ", [*range(8), 16, 17, 18, 19, 22, 23, 94, 95], strict=True)),
    **dict(zip("АБЦДЕФГХИЈКЛМНОПЧРСТУВЩШЫЗ", range(65, 91), strict=True)),
}
"""These are their places in the AMS's Cyrillic font."""

# The formulas keep their boxed code points, so they stay on the allow-list and are typeset in
# batches. It is \fbox that draws a glyph instead, where it has one for the code point.
_GLYPH_FOR_BOX = r"""
\makeatletter
\NewCommandCopy\imbench@fbox\fbox
\def\imbench@glyph#1#2#3{\ifdefined\text\expandafter\text\else\expandafter\mbox\fi
  {\font\imbench@font=#1 at\f@size pt
   \iffontchar\imbench@font#2\imbench@font\char#2\else\imbench@fbox{\tiny#3}\fi}}
\def\imbench@code\tiny#1#2#3#4{%
  \ifcsname imbench@#1#2#3#4\endcsname
    \imbench@glyph{wncyr10}{\csname imbench@#1#2#3#4\endcsname\space}{#1#2#3#4}%
  \else\ifcsname imbench@#1#2\endcsname
    \imbench@glyph{\csname imbench@#1#2\endcsname}{"#3#4 }{#1#2#3#4}%
  \else\imbench@fbox{\tiny#1#2#3#4}\fi\fi}
\DeclareRobustCommand\fbox[1]{%
  \ifnum0\pdfmatch{^.tiny [0-9A-F]{4}$}{\detokenize{#1}}=1
    \expandafter\@firstoftwo\else\expandafter\@secondoftwo\fi
  {\imbench@code#1}{\imbench@fbox{#1}}}
\makeatother
"""


@dataclass(frozen=True)
class RowPictures:
    columns: dict[str, list[bytes | None]]
    """Each of SIDES has a column of PNGs, and a column `SIDE_layout` of glyphs with places."""
    glyphs: list[Glyph]
    """The layouts give these by number."""

    @classmethod
    def join(cls, parts: Sequence["RowPictures"]) -> "RowPictures":
        numbers: dict[Glyph, int] = {}
        columns: dict[str, list[bytes | None]] = {name: [] for name in parts[0].columns}
        for part in parts:
            new = [numbers.setdefault(glyph, len(numbers)) for glyph in part.glyphs]
            for name, cells in part.columns.items():
                columns[name] += cells if name in SIDES else renumbered(cells, new)
        return cls(columns, list(numbers))


def shown_pictures(shown: Sequence[tuple[str, str]], work: Workspace) -> RowPictures:
    """Give the pictures of these references and predictions."""
    texts = dict.fromkeys(filter(None, chain.from_iterable(shown)))
    sources = {text: source for text in texts if (source := work.formula(text).tex)}
    work.start_rendering(sources.values())
    renders = {text: work.render(source) for text, source in sources.items()}
    pictures = {text: render.visible for text, render in renders.items() if render.visible}
    pictures |= _legible_pictures({t: r for t, r in renders.items() if not t.isascii()}, work)
    layouts, glyphs = work.tools.renderer().lay_out(pictures.values())
    columns: dict[str, list[bytes | None]] = {}
    for side, name in enumerate(SIDES):
        column = [pictures.get(row[side]) for row in shown]
        columns[name] = [picture.png if picture else None for picture in column]
        columns[f"{name}_layout"] = [
            layouts.get(picture) if picture else None for picture in column
        ]
    return RowPictures(columns, glyphs)


def _legible_pictures(scored: Mapping[str, Render], work: Workspace) -> dict[str, Picture]:
    """Give a better picture for each formula whose Unicode was dropped or drawn as code points.

    These depend on which fonts are installed.
    """
    sources = {
        text: work.formula(text).ascii_tex
        for text, render in scored.items()
        if "Unicode character" in render.error or boxed_characters(work.formula(text).tex)
    }
    tools = work.tools
    pictures = _pictures(sources, tools.renderer())
    boxed = {text: source for text, source in sources.items() if boxed_characters(source)}
    if boxed and (glyphs := _installed_glyphs(tools.renderer(), "".join(boxed.values()))):
        preamble = tools.template.preamble + _GLYPH_FOR_BOX + glyphs
        # A broken optional font must not cost a run its scores. The code points stay.
        with suppress(SetupError):
            pictures |= _pictures(boxed, tools.renderer(replace(tools.template, preamble=preamble)))
    return pictures


def _pictures(sources: Mapping[str, str], renderer: Renderer) -> dict[str, Picture]:
    renders = zip(sources, renderer.render(sources.values()), strict=True)
    return {text: render.visible for text, render in renders if render.visible}


def _installed_glyphs(renderer: Renderer, source: str) -> str:
    """Define where TeX finds the glyphs of each script that the source uses and a font draws."""
    blocks = {ord(character) >> 8 for character in boxed_characters(source)}
    places: dict[str, str | int] = {}
    if blocks & _CHINESE_SUBFONTS and has_files(renderer.toolchain.tex, CHINESE_FILES):
        places |= {f"{block:02X}": f"gkaiu{block:02x}" for block in sorted(_CHINESE_SUBFONTS)}
    if 0x04 in blocks and has_files(renderer.toolchain.tex, _CYRILLIC_FILES):
        for capital, place in _CYRILLIC_CAPITALS.items():
            places[f"{ord(capital):04X}"] = place
            places[f"{ord(capital.lower()):04X}"] = place + (8 if place < 32 else 32)
    return "".join(
        rf"\expandafter\def\csname imbench@{code}\endcsname{{{place}}}" + "\n"
        for code, place in places.items()
    )
