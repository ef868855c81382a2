"""How OmniDocBench cuts a formula into lines. References and predictions are cut alike."""

import re

from imbench.latex.groups import outer_breaks
from imbench.latex.omnidocbench.texts import peel, without_tags

_BEGIN = re.compile(
    r"(\\left\s*(?:\\\{|\.)\s*)?\\begin\{(aligned|align\*?|alignedat|split|gather\*?|gathered"
    r"|multline\*?|flalign\*?|eqnarray\*?|cases|array)\}((?:\s*\{[^{}]*\})*)(.*)\\end\{\2\}(.*)",
    re.DOTALL,
)


def cut_lines(formula: str) -> list[str]:
    """Return the formula's lines, or nothing if the tool keeps it whole."""
    body = peel(formula)
    if found := _BEGIN.fullmatch(body):
        brace, name, arguments, body, _ = found.groups()
        columns = re.sub("[^lcr]", "", arguments) if name == "array" else ""
        if name == "cases" or len(columns) > 2 or columns == "cc" or (brace and set(columns) == {"l"}):
            return []
    edges = [0, *(e for m in outer_breaks(body) if m[0] != "&" for e in m.span()), len(body)]
    lines = [without_tags(body[a:b]).strip() for a, b in zip(edges[::2], edges[1::2], strict=True)]
    lines = list(filter(None, lines))
    return lines if lines[1:] else []
