"""CDM's formulas are set on one of five sizes of paper, all within the same TeX document."""

from dataclasses import dataclass

from imbench.renderers.picture import Boxes
from imbench.renderers.template import DPI

_MARGINS = 0.01, 0.012
"""The text ends this share of the paper before its right and its bottom edge."""

# The offsets are those of geometry's `scale=0.98`, which parts the vertical margins two to three.
PAPER_COMMANDS = r"""
\def\imbench@paper#1#2{\global\pdfpagewidth=#1mm \global\pdfpageheight=#2mm
  \global\hoffset=\dimexpr(0.98\paperwidth-0.98\pdfpagewidth+\pdfpagewidth-\paperwidth)/2\relax
  \global\voffset=\dimexpr(0.98\paperheight-0.98\pdfpageheight+\pdfpageheight-\paperheight)*2/5\relax
  \global\textheight=0.98\pdfpageheight \global\@colht\textheight}
\def\imbenchpaper#1#2{\imbench@paper{#1}{#2}\displaywidth=0.98\pdfpagewidth
  \ifdim\pagegoal<\textheight \pagegoal\textheight \fi}
\def\imbenchfirstpaper{\imbench@paper{210}{148}}
"""
ENDLESS_PAGE = r"""
\AddToHook{env/displaymath/after}{\ifdim\pagetotal>\textheight \global\pdfpageheight=594mm \fi}
"""
"""A formula that is too tall for its paper is then whole on its page, and so is drawn quickly."""


@dataclass(frozen=True, slots=True)
class Paper:
    width_mm: int
    height_mm: int

    @property
    def pixels(self) -> tuple[int, int]:
        return round(self.width_mm / 25.4 * DPI), round(self.height_mm / 25.4 * DPI)

    def holding(self, source: str) -> str:
        """Return the TeX that sets a formula on this paper."""
        if self == PAPERS[0]:
            return source
        return rf"\imbenchpaper{{{self.width_mm}}}{{{self.height_mm}}}{source}"

    def fits(self, boxes: Boxes) -> bool:
        """Say whether the ink stays within the text, so that TeX finds no box overfull."""
        ends = boxes.table()[:, 3:].max(axis=0, initial=0)
        sides = zip(ends, self.pixels, _MARGINS, strict=True)
        return all(end <= size * (1 - margin) + 1 for end, size, margin in sides)


PAPERS = Paper(210, 148), Paper(297, 210), Paper(420, 297), Paper(594, 420), Paper(841, 594)
"""These are A5 to A1, lying on their sides."""


def papers_for(tokens: int) -> tuple[Paper, ...]:
    """Return the paper that the tools choose for so many symbols, and then the larger ones."""
    return PAPERS[2 if tokens > 1300 else 1 if tokens > 600 else 0 :]
