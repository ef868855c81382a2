"""Telling spaced tokens, `x ^ { 2 }`, from ordinary LaTeX, `x^2`."""

import re
from collections.abc import Iterable
from typing import Literal

from imbench.latex.tokens import words

Style = Literal["spaced", "ordinary"]

# One token, or one of the longer words that tokenised datasets and their models have.
_ONE_WORD = re.compile(
    r"(?:\\left|\\right)?(?:\\[a-zA-Z]+\*?|\\?.)|(?:\\begin|\\end)?\{[a-zA-Z]{2,}\*?\}"
    r"|-{2,3}|<\w+>|\[object|Object\]|ule|-?[\d.]*(?:cm|mm|pt|in|em|ex|mu)"
)
# Spaces that nobody types. `a + b` and `\sin x` could be either style.
_TELLING_SPACE = re.compile(r" [\^_{(] |\d \d")


def prevailing_style(texts: Iterable[str]) -> Style | None:
    """The style of most of the texts that show one. None if none does."""
    single: set[str] = set()
    spaced = ordinary = 0
    for text in texts:
        found = words(text)
        if not single.issuperset(found):
            if not all(map(_ONE_WORD.fullmatch, found)):
                ordinary += 1
                continue
            single.update(found)
        spaced += _TELLING_SPACE.search(text) is not None
    if spaced > ordinary:
        return "spaced"
    return "ordinary" if ordinary else None
