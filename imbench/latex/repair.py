r"""Repair closes what a formula leaves open: a brace, an environment, a `\left` or an argument."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from imbench.latex.commands import SYNTAX
from imbench.latex.katex2016.commands import DELIMITERS
from imbench.latex.tokens import commands, lexer

Owed = tuple[str, ...]
"""This is what must still come, with the soonest last: closing tokens, and the kinds below."""

_ARGUMENT, _COLUMNS, _DELIMITER, _OPTION = "argument", "columns", "delimiter", "option"
_OPERAND = "operand"
r"""This is one of several arguments. Unlike `^`, `\frac` parts a command from its own arguments."""
_ROWS = "rows"
"""This owes nothing. It lies under an argument that has rows of its own."""
_FILLERS = {
    _ARGUMENT: ["{", "}"],
    _OPERAND: ["{", "}"],
    _COLUMNS: ["{", "c", "}"],
    _DELIMITER: ["."],
    _OPTION: [],
    _ROWS: [],
    r"\right": [r"\right."],
}
_NAMING = "naming "
r"""This stands before what has been written of a `\begin{...}` or an `\end{...}`."""

_TOKEN = lexer(other=r"(?u:\S)")
_DELIMITERS = DELIMITERS | commands(
    "arrowvert Arrowvert bracevert llbracket rrbracket lparen rparen "
    "ulcorner urcorner llcorner lrcorner"
)
_NO_ARGUMENT = {"}", "^", "_", "&"} | commands("\\ begin end left middle right")
_COUNTS = {name: syntax.arguments for name, syntax in SYNTAX.items() if syntax.arguments}
_OPENS: dict[str, Owed] = {
    **{
        name: (_OPERAND if count > 1 else _ARGUMENT,) * count + (_OPTION,) * SYNTAX[name].has_option
        for name, count in _COUNTS.items()
    },
    **{name: (_ROWS, _ARGUMENT, _OPTION) for name, syntax in SYNTAX.items() if syntax.has_rows},
    "{": ("}",),
    r"\left": (r"\right", _DELIMITER),
    r"\middle": (_DELIMITER,),
    r"\begin": (_NAMING + r"\begin",),
}
_WITH_COLUMNS = ("{array}", "{tabular}", "{subarray}")


class Word(NamedTuple):
    text: str
    place: int | None
    """This is where it was among the given words, or None if repair added it."""
    owed: Owed
    """This is what must still come after it."""


def repair(words: Sequence[str], most: int | None = None) -> list[Word]:
    """Return a whole formula, in at most `most` words. One that is whole already is unchanged."""
    done: list[Word] = []
    for place, word in enumerate(words):
        if (owed := _after(_owed(done), word)) is not None:
            done.append(Word(word, place, owed))
            continue
        _drop_half_a_name(done)
        # A \right that closes nothing still shows its delimiter.
        bare = "" if word == r"\right." else word.removeprefix(r"\right")
        done += _made_to_fit(_owed(done), word, place) or _made_to_fit(_owed(done), bare, place)
    while True:
        _drop_half_a_name(done)
        whole = done + _closers(_owed(done))
        if most is None or len(whole) <= most:
            return whole
        done.pop()


def _owed(done: list[Word]) -> Owed:
    return done[-1].owed if done else ()


def _drop_half_a_name(done: list[Word]) -> None:
    while (owed := _owed(done)) and owed[-1].startswith(_NAMING):
        done.pop()


def _made_to_fit(owed: Owed, word: str, place: int) -> list[Word]:
    """Return the word after the fewest closers that let it stand, or nothing if none do."""
    closers = _closers(owed)
    for count, then in enumerate([owed, *(closer.owed for closer in closers)]):
        within_filler = count and closers[count - 1].text in ("{", "c")
        if word and not within_filler and (after := _after(then, word)) is not None:
            return [*closers[:count], Word(word, place, after)]
    return []


def _closers(owed: Owed) -> list[Word]:
    closers = []
    for text in [text for part in reversed(owed) for text in _FILLERS.get(part, [part])]:
        owed = _after(owed, text) or ()
        closers.append(Word(text, None, owed))
    return closers


def _after(owed: Owed, word: str) -> Owed | None:
    """Return what is owed once the word is written, or None if no whole formula goes on so."""
    for token in _TOKEN.findall(word):
        if (following := _after_token(owed, token)) is None:
            return None
        owed = following
    return owed


def _after_token(owed: Owed, token: str) -> Owed | None:
    rest, due = owed[:-1], owed[-1] if owed else ""
    if due == _OPTION:
        if token in ("[", "*"):
            return (*rest, "]") if token == "[" else rest
        return _after_token(rest, token)
    if due == _ROWS:
        return _after_token(rest, token)
    if due == _DELIMITER:
        return rest if token in _DELIMITERS or not token.isascii() else None
    if due.startswith(_NAMING):
        return _named(rest, due.removeprefix(_NAMING) + token)
    if due == _OPERAND and token in _COUNTS:
        return None
    if due in (_ARGUMENT, _OPERAND, _COLUMNS):
        return None if token in _NO_ARGUMENT else rest + _OPENS.get(token, ())
    if token == due:
        return (*rest, _DELIMITER) if token == r"\right" else rest
    if token == r"\end":
        return _named(owed, token)
    if token in ("&", "\\\\"):
        # What a table's cell opens must be closed within it.
        tables = (part for part in reversed(owed) if part == _ROWS or part.startswith(r"\end"))
        return owed if next(tables, due) in (due, _ROWS) else None
    return None if token in ("}", r"\right") else owed + _OPENS.get(token, ())


def _named(owed: Owed, written: str) -> Owed | None:
    if written.startswith(r"\end"):
        if not (owed and owed[-1].startswith(written)):
            return None
        return owed[:-1] if owed[-1] == written else (*owed, _NAMING + written)
    if whole := re.fullmatch(r"\\begin(\{[a-zA-Z]+\*?\})", written):
        return (*owed, rf"\end{whole[1]}", *(_COLUMNS, _OPTION) * (whole[1] in _WITH_COLUMNS))
    return (*owed, _NAMING + written) if re.fullmatch(r"\\begin\{[a-zA-Z]*\*?", written) else None
