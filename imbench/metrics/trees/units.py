"""Preparing a tree for comparison: each piece gets its kind, its role and its place."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from imbench.latex.commands import ACCENTS, BOXED_ACCENTS, TEXT_ACCENTS
from imbench.latex.tokens import commands
from imbench.latex.tree import Piece, Tree
from imbench.latex.tree.atoms import BETWEEN, CELL, CLOSE, NO_BASE, PARTED, ROW, SUB, SUP, TABLE
from imbench.metrics.trees.costs import Kind

Role = Literal["symbol", "accent", "start", "divider", "end", "mark"]

LINES = Piece("lines{", symbol=False)
"""This stands for a table whose rows are the lines of a formula, and not a stack or a matrix."""
ACCENT = Piece("accent{", symbol=False)
_ROLES: dict[Piece, Role] = {CLOSE: "end", BETWEEN: "divider", ROW: "divider", CELL: "divider"}
_STAGGERS = {
    SUP: Piece("staggered indices, upper first", symbol=False),
    SUB: Piece("staggered indices, lower first", symbol=False),
}
_ACCENTS = ACCENTS | BOXED_ACCENTS | TEXT_ACCENTS
_PUNCTUATION = frozenset([*"()[],;.:", ".."]) | commands("{ } langle rangle ldots cdots dots")
_LETTERS = commands(
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega ell hbar"
)


class Unit(NamedTuple):
    piece: Piece
    kind: Kind
    """This is the kind of difference that it makes if it is wrong, missing or extra."""
    role: Role
    """A unit can only be misread as one with the same role."""
    inside: str
    """This opens the innermost group that holds the unit, or that the unit ends."""
    key: str
    """Units with the same key differ in their alphabet at most."""


def units_of(tree: Tree) -> list[Unit]:
    """List the units of a tree in reading order."""
    units: list[Unit] = []
    around: list[tuple[str, bool]] = []
    inside, in_subscript = "", False
    for at, piece in enumerate(tree):
        if piece.symbol:
            if piece.text == "." and units and units[-1].key == ".":
                # Three dots are one symbol, so two dots must be one to be compared with them.
                units[-1] = _symbol_unit(piece._replace(text=".."), inside, in_subscript)
            elif piece.text == "." and _is_decimal_point(tree, at):
                units.append(Unit(piece, "digit", "symbol", "a number", piece.text))
            else:
                units.append(_symbol_unit(piece, inside, in_subscript))
            continue
        bracket = LINES if piece == TABLE and _holds_lines(tree, at) else piece
        unit, opens = _bracket_unit(bracket, inside)
        if opens:
            around.append((inside, in_subscript))
            inside, in_subscript = bracket.text, in_subscript or piece == SUB
        elif piece == CLOSE and around:
            inside, in_subscript = around.pop()
            # The last row of a table needs no break.
            if tree[at - 1] == ROW:
                units.pop()
        if unit:
            units.append(unit)
    return units


@lru_cache(maxsize=4096)
def _bracket_unit(piece: Piece, inside: str) -> tuple[Unit | None, bool]:
    """Return the unit, and whether it opens a group. An accent has only its mark and its end."""
    if piece == ACCENT or (inside == ACCENT.text and piece == BETWEEN):
        return None, piece.opens
    is_break = piece == LINES or (inside == LINES.text and piece in (ROW, CLOSE))
    role = _ROLES.get(piece, "start" if piece.opens else "mark")
    key = TABLE.text if piece == LINES else piece.text
    key += inside if piece in (CLOSE, BETWEEN) else ""
    # Without the gap between them, two numbers read as another number.
    kind: Kind = "line break" if is_break else "digit" if piece == PARTED else "arrangement"
    return Unit(piece, kind, role, inside, key), piece.opens


@lru_cache(maxsize=8192)
def _symbol_unit(piece: Piece, inside: str, in_subscript: bool) -> Unit:
    kind = _kind_of(piece.text)
    if kind == "letter" and in_subscript:
        kind = "index"
    return Unit(piece, kind, "accent" if kind == "accent" else "symbol", inside, piece.text)


def _kind_of(symbol: str) -> Kind:
    if symbol.isdigit():
        return "digit"
    if symbol.isalpha() or re.sub(r"\\(?:var|up(?!s))", r"\\", symbol.lower()) in _LETTERS:
        return "letter"
    if symbol in _PUNCTUATION:
        return "punctuation"
    return "accent" if symbol in _ACCENTS else "operator"


def _is_decimal_point(tree: Tree, at: int) -> bool:
    """Tell whether this is the point of `3.14` or `=.5`, and not that of `a.5` or `f(x).2`."""
    before, after = tree[at - 1].text if at else "", tree[at + 1 : at + 2]
    ends_a_term = before in (")", "]", CLOSE.text) or _kind_of(before) == "letter"
    return bool(after) and after[0].text.isdigit() and not ends_a_term


def _holds_lines(tree: Tree, start: int) -> bool:
    """Tell whether a table is behind a lone brace, holds equations, or is a whole formula."""
    end = _group_end(tree, start)
    if start and tree[start - 1].text == r"\{" and (end == len(tree) or tree[end].text != r"\}"):
        return True
    table = tree[start:end]
    return CELL not in table and (table == tree or any(piece.text == "=" for piece in table))


def _group_end(tree: Tree, start: int) -> int:
    """Return the place after the group that opens at `start`."""
    depth = 0
    for at in range(start, len(tree)):
        if not tree[at].symbol:
            depth += tree[at].opens - (tree[at] == CLOSE)
            if not depth:
                return at + 1
    return len(tree)


def with_scripts_aligned(tree: Tree) -> Tree:
    """Write `T^a{}_b` as `T^a_b`, followed by one piece that says how it was staggered."""
    if NO_BASE not in tree:
        return tree
    pieces: list[Piece] = []
    at = 0
    while at < len(tree):
        first = tree[at]
        if first not in _STAGGERS:
            pieces.append(first)
            at += 1
            continue
        scripts: dict[Piece, list[Piece]] = {SUB: [], SUP: []}
        stagger: list[Piece] = []
        while at < len(tree) and (tree[at] in scripts or tree[at] == NO_BASE):
            if tree[at] == NO_BASE:
                stagger, at = [_STAGGERS[first]], at + 1
            else:
                end = _group_end(tree, at)
                scripts[tree[at]] += with_scripts_aligned(tree[at + 1 : end - 1])
                at = end
        for opening, script in scripts.items():
            pieces += [opening, *script, CLOSE] if script else []
        pieces += stagger
    return tuple(pieces)
