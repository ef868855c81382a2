"""Giving each symbol of a formula a colour of its own."""

import re
from dataclasses import dataclass

from imbench.latex.tokens import MAX_CHARACTERS
from imbench.metrics.cdm.preparation import is_table, prepare
from imbench.metrics.cdm.words import (
    ACCENT,
    FONT,
    FRACTION,
    HIDDEN,
    MAX_NESTING,
    PLAIN,
    ROOT,
    STACK,
    NoBoxesError,
    closer,
    to_words,
    word_at,
)

MAX_TOKENS = 5800
_STEPS_A_WORD = 20
_UNCOLOURED = PLAIN | STACK | {"", "\\", "\\\\", "&", "$", "~"}
_STRUCTURE = re.compile(r"[{}\[\]^_]|\\(?:begin|end)\{.*\}|\\.*(?:rule|line)")


@dataclass(frozen=True, slots=True)
class Coloured:
    source: str
    tokens: tuple[str, ...]
    """The one at index i has `colour_of(i)`."""


def colour(formula: str, *, tolerant: bool = False) -> Coloured:
    """Colour a formula, with OmniDocBench's tokeniser if `tolerant`, or raise NoBoxesError."""
    if len(formula) > MAX_CHARACTERS:
        raise NoBoxesError(f"Longer than {MAX_CHARACTERS:,} characters")
    painter = _Painter(to_words(prepare(formula, tolerant=tolerant), table=is_table(formula)))
    position = 0
    while position < len(painter.words):
        position = painter.step(position, 0)
    if not painter.tokens:
        raise NoBoxesError("No symbols")
    return Coloured(" ".join(painter.words), tuple(painter.tokens))


def colour_of(index: int) -> tuple[int, int, int]:
    number = index + 1
    return 15 * (number // 324), 15 * (number // 18 % 18), 15 * (number % 18)


class _Painter:
    """The official tool's quirk: positions found before an insertion are used after it.

    So a sweep can stop early and leave a word with the colour around it, or run over and come back.
    """

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.tokens: list[str] = []
        self._steps_left = _STEPS_A_WORD * len(words)

    def step(self, position: int, depth: int, *, in_index: bool = False) -> int:
        """Deal with one word, and give the position of the next."""
        self._steps_left -= 1
        if depth > MAX_NESTING or self._steps_left < 0:
            raise NoBoxesError("Nested too deeply")
        words, after = self.words, position + 1
        word = word_at(words, position)
        if word in HIDDEN:
            return (closer(words, after) if word_at(words, after) == "{" else after) + 1
        if word in FRACTION:
            self._span(position, closer(words, closer(words, after) + 1))
        elif word in ACCENT:
            end = closer(words, after)
            scripted = word != r"\underbrace" and words[end + 1 : end + 2] == ["_"]
            self._span(position, end, braced=scripted)
        elif word in FONT:
            end = closer(words, after)
            if end == after + 2:
                self._wrap(after + 1)
                return end + 1
            return self._sweep(after, end, depth)
        elif word in ROOT:
            return self._root(position, depth)
        elif word in (r"\multicolumn", r"\multirow"):
            third = closer(words, closer(words, after) + 1) + 1
            return self._sweep(third, closer(words, third), depth)
        elif word in ("[", "]"):
            back = 1 if word == "[" else 3
            if (word == "[" or position >= back) and words[position - back] != r"\sqrt":
                self._wrap(position)
        elif word not in _UNCOLOURED and not _STRUCTURE.match(word):
            self._wrap(position, braced=in_index or (position > 1 and words[position - 1] == "_"))
        return after

    def _root(self, position: int, depth: int) -> int:
        after = position + 1
        indexed = word_at(self.words, after) == "["
        body = closer(self.words, after, "[]") + 1 if indexed else after
        end = closer(self.words, body)
        self._span(position, end)
        if indexed:
            self._sweep(after, body - 1, depth, in_index=True)
        return self._sweep(body, end, depth)

    def _sweep(self, opener: int, end: int, depth: int, *, in_index: bool = False) -> int:
        position = opener + 1
        while position < end:
            position = self.step(position, depth + 1, in_index=in_index)
        return end + 1

    def _wrap(self, position: int, *, braced: bool = False) -> None:
        self._open(position, braced=braced)
        self.words[position] += "}}" if braced else "}"

    def _span(self, position: int, end: int, *, braced: bool = False) -> None:
        self._open(position, braced=braced)
        self.words.insert(end + 1, "}}" if braced else "}")

    def _open(self, position: int, *, braced: bool) -> None:
        if len(self.tokens) == MAX_TOKENS:
            raise NoBoxesError(f"More than {MAX_TOKENS:,} symbols")
        word, (red, green, blue) = self.words[position], colour_of(len(self.tokens))
        coloured = rf"\mathcolor[RGB]{{{red},{green},{blue}}}{{{word}"
        self.words[position] = "{" + coloured if braced else coloured
        self.tokens.append(word)
