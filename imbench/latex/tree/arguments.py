"""Reading the arguments that the parser does not look into: lengths, positions, unknown text."""

import re
from functools import partial

from imbench.latex.tokens import Cursor

ENDS = frozenset({"", "}", "&", "\\\\", r"\cr", r"\crcr", r"\end", r"\right", r"\middle"})
"""These end a row of atoms. The empty token is the end of the formula."""
_NUMBER = frozenset("+-=.,0123456789")


def skip_position_option(tokens: Cursor) -> None:
    if tokens.ahead(3) in ("[t]", "[b]", "[c]"):
        del tokens.rest[-3:]


def skip_length_option(tokens: Cursor) -> None:
    """Skip a bracketed length, but not a bracket that starts a row's content."""
    if re.match(r"\[[-+.,\d]*(?:\\[a-z]+|(?<=[\d.])[a-z]{2})\]", tokens.ahead(16)):
        tokens.option()


def take_length(tokens: Cursor) -> str:
    """Take a length that has no braces round it, with its stretch and shrink."""
    taken = []
    for keyword in "", "plus", "minus":
        if keyword and not _skip_word(tokens, keyword):
            continue
        taken.append(keyword)
        while tokens.peek() in _NUMBER:
            taken.append(tokens.take())
        if tokens.peek().startswith("\\"):
            taken.append(tokens.take())
        elif fill := next(filter(partial(_skip_word, tokens), ("filll", "fill", "fil")), ""):
            taken.append(fill)
        else:
            taken += ["true" if _skip_word(tokens, "true") else "", tokens.take(), tokens.take()]
    return "".join(taken)


def rest_of_row(tokens: Cursor, *, in_text: bool) -> list[str]:
    """Take all tokens up to the end of the enclosing group or cell."""
    taken, depth, dollars = [], 0, 0
    while (token := tokens.peek()) and (depth or token not in ENDS):
        if token == "$" and not depth:
            if not (in_text or dollars):
                break
            dollars ^= 1
        depth += (token in ("{", r"\left", r"\begin")) - (token in ("}", r"\right", r"\end"))
        taken.append(tokens.take())
    return taken


def _skip_word(tokens: Cursor, word: str) -> bool:
    if found := tokens.ahead(len(word)) == word:
        del tokens.rest[-len(word) :]
    return found
