"""These functions look at the braces and environments of a formula without parsing it."""

import re

from imbench.latex.tokens import lexer

_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_PIECE = re.compile(r"\\(?:begin|end)(?![a-zA-Z])|\\.|[{}&]", re.DOTALL)
_COMMAND_OR_BRACE = lexer(other="[{}]")
_PAIRS = (("{", "}"), (r"\begin", r"\end"), (r"\left", r"\right"))


def unpaired(text: str) -> str:
    r"""Say which brace, `\begin` or `\left` has no partner, or return "" if all have one."""
    pieces = _COMMAND_OR_BRACE.findall(text)
    for opening, closing in _PAIRS:
        depth = 0
        for piece in pieces:
            depth += (piece == opening) - (piece == closing)
            if depth < 0:
                return f"a {closing} has no {opening} before it"
        if depth:
            return f"a {opening} has no {closing} after it"
    return ""


def group_end(text: str, start: int) -> int:
    """Return where the group that opens at `start` ends, which is the text's end if it is open."""
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return brace.end()
    return len(text)


def outer_breaks(text: str) -> list[re.Match[str]]:
    r"""Find each `&` and `\\` that is outside every group and environment."""
    if "&" not in text and "\\\\" not in text:
        return []
    depth, found = 0, []
    for piece in _PIECE.finditer(text):
        if piece[0] in ("{", r"\begin"):
            depth += 1
        elif piece[0] in ("}", r"\end"):
            depth -= 1
        elif depth <= 0 and piece[0] in ("&", "\\\\"):
            found.append(piece)
    return found


def without_command(text: str, command: re.Pattern[str]) -> str:
    """Delete each match of `command` with the group that follows it, if that group is closed."""
    parts, done, padded = [], 0, text + " "
    while found := command.search(text, done):
        if (end := group_end(padded, found.end())) > len(text):
            break
        parts.append(text[done : found.start()])
        done = end
    return "".join([*parts, text[done:]])
