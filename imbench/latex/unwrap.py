"""Taking a formula out of the delimiters, fences and environments that it comes in."""

import re

from imbench.latex.tokens import BLANKS

MAX_LAYERS = 8

_FENCE_LINE = re.compile(r"^[ \t]*```++[ \t]*+[\w+-]*+[ \t\r]*$", re.MULTILINE)
_CODE = re.compile(r"(`{1,3})(?:(?<=```)(?:latex|tex|math)\s)?([^`]+)\1", re.IGNORECASE)
_DELIMITERS = (("$$", "$$"), ("$", "$"), (r"\[", r"\]"), (r"\(", r"\)"))
_PIECE = re.compile(r"\\(?:begin|end)(?![a-zA-Z])|\\.|[{}$&]", re.DOTALL)
_BEGIN = re.compile(r"\\begin\s*\{(([a-z]+)\*?)\}")
_COLUMN_PAIRS = re.compile(r"\s*\{\s*\d+\s*\}")
# What holds the same rows and cells inside a display.
_INNER = {
    **dict.fromkeys(("equation", "displaymath", "math"), ""),
    **dict.fromkeys(("align", "flalign", "eqnarray"), "aligned"),
    **dict.fromkeys(("gather", "multline"), "gathered"),
    "alignat": "alignedat",
}


def unwrap(text: str) -> str:
    """The formula inside. A text that is not one wrapped formula comes back as it is."""
    for _ in range(MAX_LAYERS):
        inner = _peel(text.strip(BLANKS))
        if inner is None:
            break
        text = inner.strip(BLANKS)
        if _ends_in_escape(text):
            text += " "  # It ended in a control space.
    return text


def _peel(text: str) -> str | None:
    if "`" in text and (code := _code(text)) is not None:
        return code
    for opening, closing in _DELIMITERS:
        if text.startswith(opening) and text[len(opening) :].endswith(closing):
            inner = text[len(opening) : -len(closing)]
            # `$a$ or $b$` starts and ends as one formula does.
            several = _outer(inner) & {"$", closing}
            return None if several or _ends_in_escape(inner) else inner
    return _environment(text)


def _ends_in_escape(text: str) -> bool:
    return (len(text) - len(text.rstrip("\\"))) % 2 == 1


def _code(text: str) -> str | None:
    """A fence marks the answer, so the words around a single one are no part of it."""
    fences = list(_FENCE_LINE.finditer(text))
    if len(fences) == 2:
        return text[fences[0].end() : fences[1].start()]
    if len(fences) == 1 and fences[0].start() == 0 and text[fences[0].end() :].endswith("```"):
        return text[fences[0].end() : -3]
    span = _CODE.fullmatch(text)
    return span[2] if span else None


def _environment(text: str) -> str | None:
    begin = _BEGIN.match(text)
    if not begin or begin[2] not in _INNER:
        return None
    end = re.compile(rf"\\end\s*\{{{re.escape(begin[1])}\}}").search(text)
    if not end or end.end() != len(text):
        return None
    body, name = text[begin.end() : end.start()], _INNER[begin[2]]
    if name and _outer(body) & {"&", "\\\\"}:
        return rf"\begin{{{name}}} {body} \end{{{name}}}"
    pairs = _COLUMN_PAIRS.match(body) if name == "alignedat" else None
    return body[pairs.end() :] if pairs else body


def _outer(text: str) -> set[str]:
    """The dollars, ampersands and control symbols outside every group and environment."""
    depth, found = 0, set()
    for piece in _PIECE.findall(text):
        if piece in ("{", r"\begin"):
            depth += 1
        elif piece in ("}", r"\end"):
            depth -= 1
        elif depth <= 0:
            found.add(piece)
    return found
