"""Take a formula out of the environment that arranges its lines, and align it like another."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, pairwise, zip_longest

from imbench.latex.pages.keys import NUMBER, TOKEN, key_of, token_key
from imbench.latex.tokens import group_end, outer_breaks
from imbench.latex.unwrap import trim, unwrap

RELATION = re.compile(
    r"[=<>]|\\(?:[lgn]eq?|[lg]eqslant|approx|equiv|sim|simeq|cong|propto|in|subset|subseteq|to"
    r"|mapsto|(?:long)?rightarrow)(?![a-zA-Z])"
)
_PLACE = r"(?:\s*\[[tbc]?\])?"
_TAG = r"\\(?:tag\*?|label)\s*\{[^{}]*\}|\\no(?:number|tag)"
_LINES = re.compile(
    rf"(?P<tag>(?:\s|{_TAG})*+)(?P<before>(?:[\s{{]|\\displaystyle)*+)"
    rf"(?P<opening>\\begin\s*\{{\s*(?:(?:aligned|gathered)\s*\}}{_PLACE}|(?:split|matrix)\s*\}}"
    rf"|(?:array|alignedat)\s*\}}{_PLACE}\s*\{{(?:[lcr\d ]|@\{{\}})*\}}))"
    r"(?P<body>.*)(?P<closing>\\end\s*\{[a-z ]+\})(?P<after>[\s.,}]*+)"
    rf"(?P<number>(?:[\s.,~]|\\[ ,;:]|{_TAG}|(?:\\(?:q?quad|l?eqno)\s*)++{NUMBER})*+)",
    re.DOTALL,
)
_PLAIN_TEX = re.compile(r"\\(?:(?P<centred>displaylines)|eqalign)\s*(?=\{)")
_ROW_END = re.compile(r"\\\\|\\cr(?![a-zA-Z])")
_OPENS = re.compile(r"\{|\\left(?![a-zA-Z])|\\begin(?![a-zA-Z])")
_CLOSES = re.compile(r"\}|\\right(?![a-zA-Z])|\\end(?![a-zA-Z])")


def outer_tokens(text: str) -> Iterator[re.Match[str]]:
    r"""Yield each token that starts outside all groups, environments and `\left` pairs."""
    depth = 0
    for found in TOKEN.finditer(text):
        if depth <= 0:
            yield found
        if found[0][0] in "{}\\":
            depth += bool(_OPENS.match(found[0])) - bool(_CLOSES.match(found[0]))


def open_up(formula: str) -> tuple[str, str, str]:
    """Return the start of an environment that only arranges lines, its body, and its end."""
    outer = _opened(unwrap(formula))
    # MinerU may put the environment into an array of one cell.
    return inner if outer[0] and (inner := _opened(outer[1]))[0] else outer


def _opened(formula: str) -> tuple[str, str, str]:
    found = _LINES.fullmatch(_as_environment(formula))
    if (
        not found
        or found["before"].count("{") != found["after"].count("}")
        or any(token[0].startswith(r"\end") for token in outer_tokens(found["body"]))
    ):
        return "", formula, ""
    marks = found["after"].replace("}", "") + found["number"] + found["tag"]
    return found["opening"], found["body"] + trim(marks), found["closing"]


def _as_environment(formula: str) -> str:
    r"""Write `\displaylines{...}` or `\eqalign{...}` as the environment that does the same."""
    if not (start := _PLAIN_TEX.match(formula)):
        return formula
    if (end := group_end(formula + " ", start.end())) > len(formula):
        return formula
    name = "gathered" if start["centred"] else "aligned"
    body = _ROW_END.sub(r"\\\\", formula[start.end() + 1 : end - 1])
    return rf"\begin{{{name}}} {body} \end{{{name}}}{formula[end:]}"


def size_of(text: str) -> int:
    """Count what the text shows, apart from commas and semicolons."""
    return sum(len(token_key(token).strip("{},;")) for token in TOKEN.findall(text))


def aligned_like(body: str, model: str) -> str:
    """Give each line the alignment points of the model's line.

    A model with no relation may be a table of values. There `1 & 2` is not `12`, so cells stay.
    """
    is_table = not RELATION.search(model)
    lines = [
        line if is_table and _has_columns(wanted) else _aligned(line, wanted)
        for line, wanted in zip_longest(_lines(body), _lines(model), fillvalue="")
        if line.strip()
    ]
    return trim(r" \\ ".join(lines))


def _lines(body: str) -> list[str]:
    breaks = [found for found in outer_tokens(body) if found[0].startswith("\\\\")]
    starts, ends = [0, *(b.end() for b in breaks)], [*(b.start() for b in breaks), len(body)]
    return [body[start:end] for start, end in zip(starts, ends, strict=True)]


def _cells(line: str) -> list[str]:
    edges = [-1, *(found.start() for found in outer_breaks(line) if found[0] == "&"), len(line)]
    return [line[start + 1 : end] for start, end in pairwise(edges)]


def _has_columns(line: str) -> bool:
    return sum(size_of(cell) > 0 for cell in _cells(line)) > 1


def _aligned(line: str, model: str) -> str:
    """Give a line the alignment points of the reference's line, in place of its own."""
    own, cells = _cells(line), _cells(model)
    line = " ".join(own)
    # In a line that differs, an `&` at the same place might part a command from its argument.
    if len(cells) == 1 or key_of(line) != key_of(model):
        return "&".join(own) if len(cells) > 1 else line
    starts = [0, *(found.start() for found in list(outer_tokens(line))[1:]), len(line)]
    sizes = [0, *accumulate(size_of(line[start:end]) for start, end in pairwise(starts))]
    ends = accumulate(map(size_of, cells[:-1]))
    places = [starts[bisect_left(sizes, end, hi=len(sizes) - 1)] for end in ends]
    return "&".join(line[start:end] for start, end in pairwise([0, *places, len(line)]))
