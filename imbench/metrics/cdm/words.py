"""The official tool sorts commands into classes, and makes words that can each get a colour."""

import re
from collections.abc import Sequence

from imbench.latex.tokens import commands

MAX_NESTING = 200


class NoBoxesError(Exception):
    """This formula cannot be coloured. The message says why."""


FRACTION = commands("frac binom")
STACK = commands("overset underset stackrel")
ROOT = commands("sqrt xrightarrow xleftarrow")
ACCENT = commands(
    "hat widehat tilde widetilde Tilde dot ddot Ddot dddot ddddot bar Bar vec Vec check breve "
    "mathring overline underline underbrace"
)
FONT = commands(
    "mathrm mathbf mathbb mathcal mathfrak mathop mathbin boldsymbol pmb operatorname smash emph "
    "text textbf textmd texttt textnormal textit textup textrm textsf textsc"
)
HIDDEN = commands("phantom vphantom fontfamily rowcolor ref thesubequation global theboldgroup")
PLAIN = commands(
    ", ! quad qquad left right displaystyle scriptstyle mathchoice boldmath ensuremath cr index a "
    "def edef gdef url today the raggedright"
)


def word_at(words: Sequence[str], position: int) -> str:
    if position >= len(words):
        raise NoBoxesError("A command lacks its argument")
    return words[position]


def closer(words: Sequence[str], start: int, pair: str = "{}") -> int:
    """Where the group that opens at or after `start` closes."""
    opening, closing = pair[0], pair[1]
    depth = 0
    for position in range(start, len(words)):
        if words[position] == opening:
            depth += 1
            if depth > MAX_NESTING:
                raise NoBoxesError(f"Nested more than {MAX_NESTING} deep")
        elif words[position] == closing:
            depth -= 1
            if not depth:
                return position
    raise NoBoxesError("A group is not closed")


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
