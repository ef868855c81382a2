"""Naming the differences between two trees, and listing them for a reader."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from imbench.latex.tree.atoms import (
    BETWEEN,
    CELL,
    CLOSE,
    NO_BASE,
    PARTED,
    ROW,
    TABLE,
    UNKNOWN,
    UNREAD,
)
from imbench.metrics.trees.costs import Kind
from imbench.metrics.trees.units import LINES, Unit

LISTED_DIFFERENCES = 20
_SHORTEST_STRETCH = 3
_STRETCH_CHARACTERS = 300
_SYNTAX = frozenset("_^&{}")
"""As symbols these come from text that was not parsed, and must not read as arrangement."""
_NAMES = {
    TABLE.text: "matrix or stack",
    LINES.text: "separate lines",
    ROW.text: "line break",
    CELL.text: "next column",
    NO_BASE.text: "script set apart",
    PARTED.text: "gap between two numbers",
    UNREAD.text: "a part that cannot be parsed",
    "{...}": "script on a whole group",
    "stack{": "symbol with something over or under it",
}
"""These name the pieces that a reader would not know by their text."""
_GROUP_NAMES = _NAMES | {
    "^{": "superscript",
    "_{": "subscript",
    r"\frac{": "fraction",
    r"\sqrt{": "root",
}
_DIVIDER_NAMES = {r"\frac{": "fraction bar", r"\sqrt{": "root sign", "stack{": "part over or under"}
_SPELLINGS = {
    TABLE.text: (r"\begin{matrix}", r"\end{matrix}"),
    LINES.text: (r"\begin{gathered}", r"\end{gathered}"),
    UNREAD.text: ("{", "}"),
    "stack{": ("{", "}"),
    "{...}": ("{}", ""),
}
"""In a stretch of a formula, these groups start and end like this."""


class Difference(NamedTuple):
    expected: str
    """This is what the reference shows. It is empty where the prediction adds something."""
    got: str
    kind: Kind
    cost: float
    written: str = ""
    """The piece is also spelt as part of a formula, with its braces."""
    joins: bool = False
    """If true, this and the last difference are parts of one stretch or one word."""


class Listed(NamedTuple):
    expected: str
    got: str
    kind: str
    """This is a kind of difference, or `stretch` or `more` for several of them."""
    cost: float


def listed(differences: Sequence[Difference]) -> list[Listed]:
    """Keep the costliest, in reading order. A last entry stands for any others."""
    entries = list(_joined(differences))
    if len(entries) <= LISTED_DIFFERENCES:
        return entries
    places = sorted(range(len(entries)), key=lambda i: -entries[i].cost)
    kept, rest = places[: LISTED_DIFFERENCES - 1], places[LISTED_DIFFERENCES - 1 :]
    more = Listed("", f"and {len(rest):,} more", "more", sum(entries[i].cost for i in rest))
    return [*(entries[i] for i in sorted(kept)), more]


def _joined(differences: Sequence[Difference]) -> Iterator[Listed]:
    """Make one entry of each stretch that is missing or extra, and each word in another font."""
    stretches: list[list[Difference]] = []
    for difference in differences:
        if not difference.joins:
            stretches.append([])
        stretches[-1].append(difference)
    for stretch in stretches:
        first = stretch[0]
        if len(stretch) < (2 if first.kind == "font" else _SHORTEST_STRETCH):
            yield from (Listed(d.expected, d.got, d.kind, d.cost) for d in stretch)
            continue
        text = _balanced(" ".join(d.written for d in stretch)).replace(r"\sqrt{ }{", r"\sqrt{")
        if len(text) > _STRETCH_CHARACTERS:
            text = f"{text[:_STRETCH_CHARACTERS].rpartition(' ')[0]} \u2026"
        cost = sum(d.cost for d in stretch)
        if first.kind == "font":
            old, new = (
                name.removesuffix(first.written) + text for name in (first.expected, first.got)
            )
            yield Listed(old, new, "font", cost)
        else:
            sides = (text, "") if first.expected else ("", text)
            yield Listed(*sides, "stretch", cost)


def _balanced(stretch: str) -> str:
    """A stretch may start or end inside a group. It must still read as LaTeX."""
    words, ends = [], []
    for word in stretch.split(" "):
        if word.startswith(r"\begin{"):
            ends.append(word.replace("begin", "end"))
        elif word == "}" or word.startswith(r"\end{"):
            if ends[-1:] != [word]:
                continue
            ends.pop()
        elif word == "}{" and not ends:
            continue
        elif word.endswith("{") and word not in (r"\{", "}{"):
            ends.append("}")
        words.append(word)
    return " ".join([*words, *(f"\u2026 {end}" for end in reversed(ends))])


@lru_cache(maxsize=4096)
def names(old: Unit | None, new: Unit | None) -> tuple[str, str]:
    """Name both sides, with their alphabets where nothing else would tell them apart."""
    if old and new and _name(old) == _name(new):
        return _name(old, usual=()), _name(new, usual=())
    return _name(old), _name(new)


def _name(unit: Unit | None, usual: tuple[str, ...] | None = None) -> str:
    if unit is None:
        return ""
    piece = unit.piece
    if not piece.symbol:
        group = _GROUP_NAMES.get(unit.inside, unit.inside.removesuffix("{"))
        if piece == BETWEEN:
            return _DIVIDER_NAMES.get(unit.inside, f"next part of {group}")
        if piece == CLOSE:
            return f"end of {group}"
        return _NAMES.get(piece.text, piece.text.removesuffix("{"))
    if piece.text in _SYNTAX:
        return f"the character {piece.text}"
    if usual is None:
        usual = (UNKNOWN, "italic" if piece.text.isalpha() else "upright")
    return piece.text if piece.alphabet in ("", *usual) else f"{piece.alphabet} {piece.text}"


def spelling(unit: Unit) -> str:
    """Write a unit as a part of a formula."""
    text = unit.piece.text
    if unit.role == "end":
        return _SPELLINGS.get(unit.inside, ("", text))[1]
    return text + "{" if unit.role == "accent" else _SPELLINGS.get(text, (text, ""))[0]
