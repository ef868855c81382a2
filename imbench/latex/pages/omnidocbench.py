"""The rows and candidates that OmniDocBench's own tool takes from a page."""

import re

from imbench.latex.omnidocbench.lines import cut_lines
from imbench.latex.pages.markdown import Found

_SCAN = re.compile(r"\$\$(.*?)\$\$|\\\[(.*?)\\\]|\$(.*?)\$|\\\((.*?)\\\)", re.DOTALL)


def reference_rows(latex: str) -> list[str]:
    """Return the rows of one annotation, written as the tool's pairs have them."""
    return [rf"\[{line}\]" for line in cut_lines(latex)] or [latex]


def candidates(markdown: str) -> list[Found]:
    """Return all that may serve a row, in the page's order."""
    return [
        Found(m[m.lastindex or 0].replace("\n", " "), m.lastindex in (1, 2), *m.span())
        for m in _SCAN.finditer(markdown)
    ]
