"""The documents that the official tool typesets a coloured formula in."""

from imbench.renderers.template import Template

_PAPERS = {"a5": (210, 148), "a4": (297, 210), "a3": (420, 297)}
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
% Reading a colour is most of TeX's work here, so xcolor reads the first 324 ahead of time.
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
\makeatother
"""
_CHINESE = r"\usepackage{CJK}\AtBeginDocument{\begin{CJK}{UTF8}{gkai}}\AtEndDocument{\end{CJK}}"
CHINESE_FILES = ("CJK.sty", "c70gkai.fd", "gkaiu4e.tfm")
INSTALL_CHINESE = (
    "On Debian or Ubuntu: apt install latex-cjk-chinese latex-cjk-chinese-arphic-gkai00mp."
)


def document(tokens: int = 0, *, table: bool = False, chinese: bool = False) -> Template:
    paper = "a3" if tokens > 1300 else "a4" if tokens > 600 else "a5"
    preamble = (
        r"\documentclass[12pt]{article}\usepackage[landscape]{geometry}"
        rf"\geometry{{{paper}paper,scale=0.98}}{_PACKAGES}"
    )
    return Template(
        preamble + (r"\usepackage{multirow}" if table else _CHINESE if chinese else ""),
        _PAPERS[paper],
        cpu_seconds=30,
        # The colours count, and TeX reads no longer a line than this.
        max_characters=199_000,
        colour=True,
        # A colour left open is no error to TeX, so each formula gets colour stacks of its own.
        reset=r"\imbenchreset",
    )
