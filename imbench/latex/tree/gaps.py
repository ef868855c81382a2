"""Finding the few spaces that change what a formula shows. The reader ignores all others.

A wide gap parts two numbers, and a negative one prints two symbols on top of each other.
"""

import re
from collections.abc import Callable, Collection, Sequence

from imbench.latex import commands as known
from imbench.latex.tokens import commands

PARTING, OVERSTRIKE = r"\imbenchparting", r"\imbenchoverstrike"
"""These tokens stand for a wide gap before a digit, and for a slash that is moved to the left."""

# Widths are in TeX's unit mu, of which a quad has 18.
_WIDTHS = known.by_command(
    {
        "! negthinspace": -3,
        "negmedspace": -4,
        "negthickspace": -5,
        ", thinspace": 3,
        ": > medspace": 4,
        "; thickspace": 5,
        "space nobreakspace": 6,
        "enspace enskip": 9,
        "quad hfil hfill": 18,
        "qquad": 36,
    }
) | {"~": 6, "&": 18}
_UNITS = {
    "mu": 1,
    "pt": 1.8,
    "bp": 1.8,
    "mm": 5.1,
    "ex": 7.7,
    "em": 18,
    "pc": 22,
    "cm": 51,
    "in": 130,
}
_WIDE = 12
_SLASH_AFTER, _SLASH_BEFORE = -6, -9
"""A slash strikes its neighbour at these gaps. Smaller ones only tighten a quotient."""
_DOUBLED = {
    **{("I", letter): rf"{{ \mathbb {{ {letter} }} }}" for letter in "EHKNPR"},
    **{(sign, sign): rf"{{ \mathbb {{ {sign} }} }}" for sign in "1Z"},
    ("[", "["): r"\llbracket",
    ("]", "]"): r"\rrbracket",
}
"""Pushed together, these pairs are one symbol."""


def _any_of(tokens: Collection[str]) -> str:
    # With the backslash taken out in front, most tokens are ruled out at their first character.
    names = "|".join(sorted(re.escape(token[1:]) for token in tokens if token[0] == "\\"))
    signs = "".join(sorted(token for token in tokens if token[0] != "\\"))
    return rf"(?:[{signs}]|\\(?:{names})) "


# The patterns are for tokens that are each followed by one space.
_AMOUNT = rf"(?:[-+] )?(?:[\d.] ){{1,12}}(?:{'|'.join(map(' '.join, _UNITS))}) "
_GAP = (
    rf"(?:{_any_of(_WIDTHS)}|\\[hm]space (?:\* )?\{{ (?:{_AMOUNT}|\\fill )\}} "
    rf"|\\(?:m?kern|[hm]skip) {_AMOUNT})"
)
_STYLES = {*known.MATH_ALPHABETS, *known.MATH_SWITCHES, *known.TEXT_FONTS, r"\boldsymbol", r"\bm"}
_UNSEEN = (
    _any_of({*"{}$", *_STYLES, *known.INVISIBLE} - {*_WIDTHS, "\\ ", "\\"})
    + r"|\\(?:(?:left|right) \. |[hv]?phantom \{ (?:[^{}\s]+ ){0,9}\} )"
)
_SOME_GAP_AHEAD = r"(?=[{}$ ]*[\\~&])"
"""This only saves time, since most digits are followed by no command."""
_ONE_GAP = re.compile(rf"(?<!\S){_GAP}")
_SLASH = r"(?:\\big )?(?:/|\\slash) "


def _width(tokens: str) -> float:
    return sum(_WIDTHS.get(gap[:-1]) or _length(gap) for gap in _ONE_GAP.findall(tokens))


def _length(gap: str) -> float:
    found = re.search(r"(-?(?:\d+\.?\d*|\.\d+))\.*([a-z]{2})", gap.replace(" ", ""))
    return float(found[1]) * _UNITS[found[2]] if found else _WIDE * ("fill" in gap)


def _parted(found: re.Match[str]) -> str:
    if "& " not in found[0] and _width(found[0]) < _WIDE:
        return found[0]
    *_, last = _ONE_GAP.finditer(found[0])
    return f"{found[0][: last.end()]}{PARTING} {found[0][last.end() :]}"


def _slash_after(found: re.Match[str]) -> str:
    strikes = found["slash"] and _width(found["gap"]) <= _SLASH_AFTER
    return f"{found['gap']}{OVERSTRIKE} " if strikes else found[0]


def _slash_before(found: re.Match[str]) -> str:
    return rf"\not {found['gap']}" if _width(found["gap"]) <= _SLASH_BEFORE else found[0]


def _doubled(found: re.Match[str]) -> str:
    one = _DOUBLED.get((found["left"], found["right"]))
    return f" {one} " if one and _width(found["gap"]) < 0 else found[0]


_Rule = tuple[frozenset[str], re.Pattern[str], str | Callable[[re.Match[str]], str]]
_LENGTHS = commands("hspace mspace kern mkern hskip mskip")
_BACKWARD = _LENGTHS | {gap for gap, width in _WIDTHS.items() if width < 0}
_FORWARD = _LENGTHS | {gap for gap, width in _WIDTHS.items() if width > 0}
_LAPS = commands("rlap mathrlap llap mathllap")
_LAPPED_SLASH = rf"(?:{_SLASH}|\{{ (?:\$ )?{_SLASH}(?:\$ )?\}} )"
_RULES: tuple[_Rule, ...] = (
    (
        _FORWARD,
        re.compile(rf"[0-9] (?:\. )?{_SOME_GAP_AHEAD}(?:{_GAP}|{_UNSEEN})+(?=(?:\. )?\d )"),
        _parted,
    ),
    (_BACKWARD, re.compile(rf"(?<= )(?P<gap>{_GAP}+(?:\{{ )?)(?P<slash>{_SLASH})?"), _slash_after),
    (
        _BACKWARD,
        re.compile(rf"(?<= )(?<!/ ){_SLASH}(?P<gap>(?:\}} )?{_GAP}+)(?!{_GAP}|{_SLASH}|\\imbench)"),
        _slash_before,
    ),
    (
        _BACKWARD,
        re.compile(
            r"(?<![_^])(?<!\\left)(?<!\\right) "
            rf"(?P<left>[][I1Z]) (?P<gap>{_GAP}+)(?P<right>[][A-Z1]) "
        ),
        _doubled,
    ),
    (_LAPS, re.compile(rf"\\(?:math)?rlap {_LAPPED_SLASH}"), r"\\not "),
    (_LAPS, re.compile(rf"\\(?:math)?llap {_LAPPED_SLASH}"), rf"\{OVERSTRIKE} "),
)
"""Each rule has the tokens of which it needs one, a pattern, and what replaces the pattern."""
_NEEDED = _FORWARD | _BACKWARD | _LAPS | {"\\ "}


def mark_gaps(tokens: Sequence[str]) -> Sequence[str]:
    """Put a token that the reader does not ignore wherever a gap has a meaning."""
    if not (present := _NEEDED.intersection(tokens)):
        return tokens
    if "\\ " in present:
        # This is as wide as `~`, which has no space in its name.
        tokens, present = ["~" if token == "\\ " else token for token in tokens], present | {"~"}
    text = marked = f" {' '.join(tokens)} "
    for needed, pattern, replacement in _RULES:
        if not needed.isdisjoint(present):
            marked = pattern.sub(replacement, marked)
    return tokens if marked == text else marked[1:-1].split(" ")
