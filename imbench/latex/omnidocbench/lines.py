"""How OmniDocBench cuts a formula into lines, and joins parts. Both sides are cut alike."""

import re
from collections.abc import Sequence

from imbench.latex.groups import outer_breaks
from imbench.latex.omnidocbench.texts import peel, without_tags
from imbench.latex.tokens import MAX_CHARACTERS

_MULTI_LINE = (
    r"aligned|alignedat|split|gathered|cases|array|(?:align|gather|multline|flalign|eqnarray)\*?"
)
# The tool's quirk: every brace group that follows `\begin` is taken for an argument, and is lost.
_START = re.compile(
    rf"(?P<brace>\\left\s*(?:\\\{{|\.)\s*)?\\begin\{{(?P<name>{_MULTI_LINE})\}}"
    r"(?:\s*\[[tcb]\])?(?P<arguments>(?:\s*\{[^{}]*\})*)"
)
_NESTED = re.compile(rf"\\begin\{{(?:{_MULTI_LINE})\}}")
_CLOSING_BRACE = re.compile(r"\s*\\right\s*(?:\.|\\\})")
_NUMBER = re.compile(r"(?:\s|\\q?quad|\\[,;: ]|~)*+\(\s*\d+(?:[.-]\d+)*[a-z]?\s*\)")
_GAP = re.compile(r"\A\[\s*-?[\d.]+\s*[a-z]{2}\s*\]")
_LOGIC = re.compile(
    r"\\(?:Rightarrow|Leftrightarrow|implies|iff|forall|exists|therefore|because"
    r"|[Ll]ong[a-z]*arrow|xrightarrow|[Uu]parrow|[Dd]ownarrow)"
)
_NEW_STEP = re.compile(r"[\s&{]*(?:\(\s*\d+\s*\)|[①-⑳]|\\textcircled|\\[A-Za-z]*arrow|\\implies)")
_WORDS = re.compile(r"\\(?:text|mathrm|operatorname)")


def cut_lines(formula: str) -> list[str]:
    """Return the formula's lines, or an empty list if the tool keeps it whole."""
    if "\\\\" not in formula or len(formula) > MAX_CHARACTERS:
        return []
    text = peel(formula)
    lines = _lines(text)
    if len(lines) < 2 and (start := _START.match(text)):
        lines = _environment_lines(text, start)
    return lines if len(lines) > 1 else []


def join_parts(parts: Sequence[str]) -> str:
    """Write several predictions as one."""
    rows = r" \\ ".join("{" + peel(part) + "}" for part in parts)
    return rf"\begin{{array}}{{l}} {rows} \end{{array}}"


def _lines(text: str) -> list[str]:
    breaks = [edge for found in outer_breaks(text) if found[0] != "&" for edge in found.span()]
    edges = [0, *breaks, len(text)]
    lines = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return list(filter(None, (without_tags(_GAP.sub("", line)).strip() for line in lines)))


def _environment_lines(text: str, start: re.Match[str]) -> list[str]:
    name = start["name"]
    body, end, rest = text[start.end() :].rpartition(rf"\end{{{name}}}")
    if not end or not (lines := _lines(body)):
        return []
    closing = _CLOSING_BRACE.match(rest)
    columns = re.sub("[^lcr]", "", start["arguments"].partition("}")[0])
    if _stays_whole(name, columns, lines, braced=bool(start["brace"] or closing)):
        return []
    rest = without_tags(rest[closing.end() if closing else 0 :]).strip()
    if rest and not _NUMBER.fullmatch(rest):
        lines[-1] += " " + rest
    return lines


def _stays_whole(name: str, columns: str, lines: list[str], *, braced: bool) -> bool:
    body = "\n".join(lines)
    if name == "cases":
        return "&" in body or not _LOGIC.search(body)
    nested, new_step = bool(_NESTED.search(body)), any(map(_NEW_STEP.match, lines[1:]))
    if name == "array":
        table = len(columns) >= 3 or columns == "cc"
        return table or (braced and set(columns) == {"l"}) or (nested and new_step)
    if name not in ("aligned", "align", "align*"):
        return False
    left_sides = sum(line.find("&") > 0 for line in lines)
    if braced and (nested or new_step or left_sides >= 2 or any(map(_WORDS.search, lines[1:]))):
        return True
    return nested and new_step
