"""These are the documents that the official tools typeset a coloured formula in."""

from dataclasses import dataclass
from typing import Literal

from imbench.metrics.cdm.preparation import is_chinese, is_table
from imbench.renderers.picture import Boxes
from imbench.renderers.template import DPI, Template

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
    """A formula is set on one of five sizes of paper, all within the same TeX document."""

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


# The next macros give the pages that \mathcolor gives, in less than half of its time.
# xcolor reads the first 324 colours ahead of time.
_KNOWN_COLOURS = r"""
\def\imbench@learn#1{\setbox0\hbox{\color[RGB]{#1}%
  \global\expandafter\let\csname imbench@RGB@#1\endcsname\current@color}}
\def\imbench@levels{0,15,30,45,60,75,90,105,120,135,150,165,180,195,210,225,240,255}
\@for\imbench@green:=\imbench@levels\do{\@for\imbench@blue:=\imbench@levels\do{%
  \expanded{\noexpand\imbench@learn{0,\imbench@green,\imbench@blue}}}}
\let\imbench@color\@undeclaredcolor
\def\@undeclaredcolor[#1]#2{\ifcsname imbench@\detokenize{#1@#2}\endcsname
  \expandafter\@firstoftwo\else\expandafter\@secondoftwo\fi
  {\expandafter\let\expandafter\current@color\csname imbench@#1@#2\endcsname\set@color\ignorespaces}
  {\imbench@color[#1]{#2}}}
"""

# \mathcolor reads its arguments, and looks for scripts after them, with slow general tools. The
# usual cases are taken directly, and any other is handed back. This leans on one version's insides.
SHORT_CUTS = r"""
\ExplSyntaxOn
\let\imbench@mathcolor\mathcolor
\let\imbench@scan\__mathcolor_scan_for_scripts:w
\def\imbench@option{\ifx\l_peek_token[\expandafter\mathcolor@quick
  \else\group_align_safe_end:\expandafter\imbench@mathcolor\fi}
\def\mathcolor@quick[#1]#2#3{\group_align_safe_end:\ifmmode\else\non@alpherr{\mathcolor\space}\fi
  \ifx\__mathcolor_scan_for_scripts:w\imbench@quickscan\else\imbench@endloop\fi
  \expandafter\seq_gpush:Nn\expandafter\g__mathcolor_seq\expandafter{\current@color}
  \aftergroup\use_none:n\@undeclaredcolor[#1]{#2}#3\__mathcolor_scan_for_scripts:w}
\def\imbench@follows{\csname imbench@follows@
  \ifx\l_peek_token\mathcolor end\else\ifx\l_peek_token\egroup end\else
  \ifx\l_peek_token\c_math_subscript_token script\else
  \ifx\l_peek_token\c_math_superscript_token script\else other\fi\fi\fi\fi\endcsname}
\def\imbench@follows@end{\group_align_safe_end:
  \reset@color\seq_gpop:NN\g__mathcolor_seq\current@color}
\def\imbench@follows@script{\__mathcolor_handle_scripts:Nw}
\def\imbench@follows@other{\group_align_safe_end:\imbench@scan}
\protected\def\imbench@quickscan{\group_align_safe_begin:\expandafter\futurelet
  \expandafter\l_peek_token\expandafter\imbench@follows\exp:w\exp_end_continue_f:w}
% A coloured \renewcommand redefines the scan, which follows it, as more colours. That never ends,
% and the tools get no PDF. Reading from the terminal ends the run at once, with none.
\newcount\imbench@rounds
\def\imbench@endloop{
  \exp_args:Ne\str_if_in:nnT{\cs_meaning:N\__mathcolor_scan_for_scripts:w}{\mathcolor[}
    {\global\advance\imbench@rounds\@ne}
  \ifnum\imbench@rounds>500~\batchmode\read\m@ne to\imbench@line\fi}
% A coloured command that sets its argument four times, as \overrightarrow does, empties the stack
% of colours. The next colour is then a marker that expands to itself for ever. End that run too.
\let\imbench@setcolor\set@color
\def\set@color{
  \ifx\current@color\q_no_value\batchmode\read\m@ne to\imbench@line\fi\imbench@setcolor}
\str_if_eq:eeT{\use:c{mathcolorversion}}{v1.0c}{
  \protected\def\mathcolor{\group_align_safe_begin:\futurelet\l_peek_token\imbench@option}
  \let\__mathcolor_scan_for_scripts:w\imbench@quickscan}
\ExplSyntaxOff
"""

QUICK_COLOURS = _KNOWN_COLOURS + SHORT_CUTS


Kind = Literal["plain", "table", "chinese"]

_PACKAGES = r"""
\pagestyle{empty}
\usepackage{booktabs}
\usepackage{amsmath}
\usepackage{upgreek}
\usepackage{amssymb}
\usepackage{xcolor}
\ifdefined\mathcolor\else\errmessage{CDM needs LaTeX of June 2022 or later}\fi
\ExplSyntaxOn\makeatletter
\def\imbenchreset{%
  \seq_gclear:N\g__mathcolor_seq
  \edef\main@pdfcolorstack{\pdfcolorstackinit direct{0~g~0~G}~}}
\ExplSyntaxOff
"""
# The tools open the CJK environment. Without its group, formulas can share a TeX run.
_CHINESE = r"\usepackage{CJK}\AtBeginDocument{\CJK{UTF8}{gkai}}"
CHINESE_FILES = ("CJK.sty", "c70gkai.fd", "gkaiu4e.tfm")
INSTALL_CHINESE = (
    "On Debian or Ubuntu: apt install latex-cjk-chinese latex-cjk-chinese-arphic-gkai00mp."
)


def kind_of(formula: str) -> Kind:
    return "table" if is_table(formula) else "chinese" if is_chinese(formula) else "plain"


def document(kind: Kind = "plain", *, endless: bool = False) -> Template:
    """Return the document for one kind of formula. If `endless`, TeX never breaks its page."""
    preamble = (
        r"\documentclass[12pt]{article}\usepackage[landscape]{geometry}"
        rf"\geometry{{a5paper,scale=0.98}}{_PACKAGES}{QUICK_COLOURS}{PAPER_COMMANDS}\makeatother"
    )
    if endless:
        preamble += ENDLESS_PAGE
    return Template(
        preamble + {"plain": "", "table": r"\usepackage{multirow}", "chinese": _CHINESE}[kind],
        (PAPERS[0].width_mm, PAPERS[0].height_mm),
        cpu_seconds=30,
        # The colours count, and TeX reads no longer a line than this.
        max_characters=199_000,
        colour=True,
        # A colour left open is no error to TeX, so each formula gets colour stacks of its own.
        reset=r"\imbenchreset\imbenchfirstpaper" + (r"\vsize\maxdimen" if endless else ""),
    )
