"""From spaced words to words that can each be given a colour."""

import re

from imbench.latex.tokens import commands
from imbench.metrics.cdm.words import (
    ACCENT,
    FONT,
    FRACTION,
    ROOT,
    STACK,
    closer,
    word_at,
)

_DOTS = commands("ldots hdots cdots dddot dots dotsb dotsc dotsi dotsm dotso mathellipsis")
_SPELT = commands(
    "ex ln lg log exp min max ker hom deg arg dim mod sec scs csc sin cos tan cot sinh cosh tanh "
    "coth arcsin arccos arctan"
)
_SPLIT = {
    "--": "- -",
    "---": "- - -",
    **dict.fromkeys([*_DOTS, "\u2026"], ". . ."),
    **{name: rf"\mathrm {{ {' '.join(name[1:])} }}" for name in _SPELT},
    **dict.fromkeys(commands("bmod pmod"), r"\mathrm { m o d }"),
}
_SPACE = r"\\[hv]space \{ [.0-9a-z ]+ \}"
_SIZE = r" \{[ .0-9a-z]+\}"
_BIG = r"\\[Bb]igg?[glrm]? "
_COLOUR = r"\\(?:color|textcolor|colorbox|cellcolor)[ \[\]RGBrgb]+\{ [A-Za-z0-9,! ]+ \} "
_CHAINED = ACCENT | FONT


def to_words(spaced: str, *, table: bool) -> list[str]:
    text = spaced.strip().replace(r"\pmatrix", r"\mypmatrix").replace(r"\matrix", r"\mymatrix")
    text = re.sub(r"\\(?:raggedright|arraybackslash|lowercase|uppercase)", "", text)
    text = _fuse_table(re.sub(_SPACE, "", text)) if table else _fuse(_SPACE, text)
    text = _fuse(r"(?<=\\begin\{array\} )\{ [lcr ]+ \}", text)
    text = re.sub(r"\S+", lambda word: _SPLIT.get(word[0], word[0]), f" {text} ")
    for pattern in (r"\\string [^ ]+", _BIG + r"[(){}|\[\]]", _BIG + r"\\[^ ]*"):
        text = _fuse(pattern + "(?= )", text)
    text = text.replace(r"\operatorname *", r"\operatorname").replace(r"\lefteqn", "")
    text = _fuse(r"\\' [^{](?= )", text.replace(r"\footnote ", "^ "))
    if table:
        text = _fuse(r"\[ [-.0-9][-.0-9 ]*+[exptcm][exptcm ]*+\]", text)
    for pattern in (
        r"\\parbox \{[^{]+\}",
        r"\\raisebox \{[^{]+\}[\[\]0-9 exptcm]*(?= \{)",
        r"(?<=\{ )\\char[0-9' ]*(?= \})",
        rf"\\rule{_SIZE * 2}",
        rf"\\specialrule{_SIZE * 3}",
    ):
        text = _fuse(pattern, text)
    words = re.sub(_COLOUR, "", text).split(" ")
    _brace_arguments(words)
    return " ".join(words).strip().split(" ")


def _fuse(pattern: str, text: str) -> str:
    return re.sub(pattern, lambda found: found[0].replace(" ", ""), text)


def _fuse_table(text: str) -> str:
    words = _fuse(r"\\(?:begin|end) \{(?:tabular|array)\}", text).split(" ")
    if r"\begin{tabular}" in words:
        start = words.index(r"\begin{tabular}")
        _join(words, start, closer(words, start))
    for position, word in enumerate(words):
        if word in (r"\cline", r"\cmidrule"):
            trimmed = word_at(words, position + 1) == "("
            columns = closer(words, position, "()") if trimmed else position
            _join(words, position, closer(words, columns))
    return " ".join(words)


def _join(words: list[str], first: int, last: int) -> None:
    words[first : last + 1] = ["".join(words[first : last + 1])]


def _brace_arguments(words: list[str]) -> None:
    for position, word in enumerate(words):
        after = position + 1
        if word in _CHAINED:
            _brace_chain(words, position)
        elif word in ROOT:
            _brace(words, closer(words, after, "[]") + 1 if word_at(words, after) == "[" else after)
        elif word in FRACTION or word in STACK:
            _brace(words, after)
            _brace(words, closer(words, after) + 1)


def _brace(words: list[str], position: int) -> None:
    if (word := word_at(words, position)) != "{":
        words[position : position + 1] = ["{", word, "}"]


def _brace_chain(words: list[str], start: int) -> None:
    argument = start
    while word_at(words, argument) in _CHAINED:
        argument += 1
    _brace(words, argument)
    end = closer(words, argument)
    words[end:end] = "}" * (argument - start - 1)
    words[start : argument + 1] = [word for name in words[start:argument] for word in (name, "{")]
