"""The edits to plain text that im2markup makes around its parser."""

from collections.abc import Callable

from imbench.latex.katex2016.parser import MAX_CHARACTERS
from imbench.latex.katex2016.tree import ParseError

ROUNDS = 300
"""im2markup's quirk: each edit is of the first occurrence, and is made this many times."""


def clean(line: str) -> str:
    if len(line) > MAX_CHARACTERS:
        raise ParseError
    line = line.removeprefix("%").partition("%")[0].replace(r"\~", " ")
    line = _repeat(_drop_markup, line)
    if not any(word in line for word in ("matrix", "cases", "array", "begin")):
        line = _repeat(lambda text: text.replace("\\\\", r"\,", 1), line)
    return line + " "


def switches_to_mathrm(line: str) -> str:
    def edit(text: str) -> str:
        for switch in (r"{\rm", r"{ \rm", r"\rm{"):
            text = text.replace(switch, r"\mathrm{", 1)
        return text

    return _repeat(edit, line)


def drop_label(spaced: str) -> str:
    return _cut(spaced, r"\label { ", " }")


def _drop_markup(text: str) -> str:
    return _cut(text.replace(r"\>", " ", 1).replace("$", " ", 1), r"\label{", "}")


def _cut(text: str, opening: str, closing: str) -> str:
    before, _, rest = text.partition(opening)
    _, closed, after = rest.partition(closing)
    return before + after if closed else text


def _repeat(edit: Callable[[str], str], text: str) -> str:
    for _ in range(ROUNDS):
        if (edited := edit(text)) == text:
            break
        text = edited
    return text
