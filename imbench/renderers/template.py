"""A template is the document that formulas are typeset in."""

from dataclasses import dataclass, field

from imbench.latex.tokens import MAX_CHARACTERS

DPI = 200
READY = "imbench-ready"
"""TeX prints this just before the first formula, on standard output, where none can erase it."""

# In an array of older LaTeX releases \par does nothing, so after some errors TeX inserts one for
# ever, and makes no PDF before its time is up. Reading from the terminal ends the run at once, with
# none. The LaTeX of TeX Live 2026 keeps a working \par there, so it recovers and needs no guard.
_LOOP_GUARD = r"""
\begingroup\makeatletter
\newcount\imbench@pars
\gdef\imbench@par{\advance\imbench@pars\@ne
  \ifnum\imbench@pars>10000 \batchmode\read\m@ne to\imbench@line \fi}
\g@addto@macro\set@typeset@protect{\ifx\par\@empty \let\par\imbench@par \fi}
\endgroup
"""


@dataclass(frozen=True)
class OwnPreamble:
    """This is a preamble as a user wrote it."""

    file: str
    text: str


@dataclass(frozen=True)
class Template:
    preamble: str
    paper_mm: tuple[int, int] = (210, 297)
    """The paper is set here, since the default differs between machines and moves every pixel."""
    cpu_seconds: int = 10
    max_characters: int = MAX_CHARACTERS
    colour: bool = False
    """If true, a box for each colour is kept in place of a picture. This needs Ghostscript."""
    reset: str = ""
    """TeX runs this before each formula, to clear any state that the preamble's commands keep."""
    own: OwnPreamble | None = field(default=None, compare=False, repr=False)
    """If the preamble starts with a user's text, an error message names its file and line."""

    @property
    def columns(self) -> int:
        """Return the width of a whole page, in pixels."""
        return round(self.paper_mm[0] / 25.4 * DPI)

    @property
    def patience(self) -> float:
        """Return the seconds after which a formula leaves a shared run, to be typeset alone.

        Only a run alone decides a score, so a slow formula should not use up its limit before it.
        """
        return max(1, self.cpu_seconds / 10)

    @property
    def has_cjk(self) -> bool:
        return "{CJK}" in self.preamble

    def head(self) -> str:
        return self.preamble + _LOOP_GUARD

    def lone_body(self, formula: str) -> str:
        return f"{self.opening()}\n{self.page(formula)}"

    def opening(self) -> str:
        width, height = self.paper_mm
        return (
            r"\pdfcompresslevel=0 \pdfobjcompresslevel=0 \begin{document}"
            rf"\pdfpagewidth={width}mm \pdfpageheight={height}mm "
            rf"\nonstopmode\message{{{READY}}}\batchmode"
        )

    def page(self, formula: str) -> str:
        """Return the rest of a document, after its opening."""
        # The class leaves an empty \write at the top of the first page, and TeX may break the page
        # after it. A preloaded format and later pages lack it, and would keep a tall formula whole.
        display = f"\\write-1{{}}\\begin{{displaymath}}\n{formula}\n\\end{{displaymath}}\n"
        return f"{self.reset}{display}\\end{{document}}\n"
