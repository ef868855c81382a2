"""Turning the cells, rows and rules of any environment into atoms."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from imbench.latex.tokens import commands
from imbench.latex.tree.atoms import CELL, ROW, Atom, Piece, construct, flatten

Cells = list[list[Atom]]

_BAR = Piece("column rule", symbol=False)
_RELATIONS = frozenset("=<>:") | commands(
    "not leq geq leqq geqq leqslant geqslant ll gg approx sim simeq cong equiv propto asymp in ni "
    "triangleq lesssim gtrsim prec succ preceq succeq subset supset subseteq supseteq subsetneq "
    "supsetneq sqsubseteq sqsupseteq models vdash dashv vDash perp rightarrow leftarrow mapsto "
    "Rightarrow Leftarrow leftrightarrow Leftrightarrow longrightarrow longleftarrow longmapsto "
    "Longrightarrow Longleftarrow longleftrightarrow Longleftrightarrow hookrightarrow "
    "rightsquigarrow rightleftharpoons rightleftarrows twoheadrightarrow nleq ngeq nless ngtr "
    "nsim ncong nsubseteq nsupseteq approxeq lessgtr gtrless lessapprox gtrapprox lll ggg nmid "
    "doteqdot circeq eqsim backsim thicksim thickapprox Vdash nrightarrow nRightarrow "
    "hookleftarrow leftrightarrows leftrightharpoons rightharpoonup leadsto"
)
_REPEAT = re.compile(r"\*\{(\d{1,2})\}\{([lcr|]{1,9})\}")
_SPACE_BETWEEN = re.compile(r"@\{(?:\\[,;:! ]|~|\\q?quad|\\hspace\{[^{}]*\})*\}")


@dataclass
class Grid:
    columns: str = ""
    """This is the column specification."""
    rows: list[Cells] = field(default_factory=list)
    rules: dict[int, list[Piece]] = field(default_factory=dict)
    """Horizontal rules are kept under the number of the row below them."""


def lines_atoms(rows: Sequence[Cells], rules: dict[int, list[Piece]] | None = None) -> list[Atom]:
    """Return lines in which every `&` is an alignment point, which is only space."""
    return _grid(Grid("", [[[atom for cell in row for atom in cell]] for row in rows], rules or {}))


def table_atoms(table: Grid) -> list[Atom]:
    """Return an array, in which `&` parts two cells unless it stands beside a relation."""
    if "|" in table.columns or _column_rules(table.columns, 0)[1]:
        return _grid(table)
    at_relations = {i for row in table.rows for i in range(1, len(row)) if _aligns(row, i)}
    rows = [_joined(row, at_relations) for row in table.rows] if at_relations else table.rows
    atoms = _grid(Grid(table.columns, rows, table.rules))
    if len(atoms) == 1 and CELL in atoms[0].body:
        return [replace(atoms[0], as_lines=lines_atoms(table.rows, table.rules))]
    return atoms


def _aligns(row: Cells, i: int) -> bool:
    """Tell whether the `&` before cell `i` stands beside a relation."""
    return any(map(_is_relation, row[i - 1][-1:] + row[i][:1]))


def ends_a_statement(row: Cells) -> bool:
    """Tell whether these cells hold a relation with something after it."""
    atoms = [atom for cell in row for atom in cell]
    return any(map(_is_relation, atoms)) and not _is_relation(atoms[-1])


def _is_relation(atom: Atom) -> bool:
    base = atom.stack[0] if atom.stack else atom.body
    return bool(base) and base[0].text in _RELATIONS


def _joined(row: Cells, at_relations: set[int]) -> Cells:
    """Join the cells at alignment points. A line that goes on from the last has no relation."""
    cells = [list(cell) for cell in row[:1]]
    for i, cell in enumerate(row[1:], 1):
        if i in at_relations and (_aligns(row, i) or not (row[0] and row[i - 1] and cell)):
            cells[-1] += cell
        else:
            cells.append(list(cell))
    return cells


def _grid(table: Grid) -> list[Atom]:
    """Build a table without its empty rows and columns. A single cell gives only its content."""
    filled = {i for row in table.rows for i, cell in enumerate(row) if cell}
    width = max(map(len, table.rows), default=0)
    bars, unread = _column_rules(table.columns, width)
    cells = [cell for row in table.rows for cell in row if cell]
    if len(cells) <= 1 and not (bars or unread or table.rules):
        return cells[0] if cells else []

    pieces = [Piece(unread)] if unread else []
    for column in range(width + 1):
        pieces += [_BAR] * bars.count(column)
        if bars and column in filled:
            pieces.append(CELL)
    is_lines = len(filled) == 1 and not (bars or unread or table.rules)
    for number, row in enumerate([*table.rows, []]):
        pieces += table.rules.get(number, [])
        kept = [cell for i, cell in enumerate(row) if i in filled]
        while kept and not kept[-1]:
            kept.pop()
        for cell in kept:
            inner = flatten(cell)
            nested = is_lines and cell[0].is_lines and inner == cell[0].body
            pieces += [*(inner[1:-2] if nested else inner), CELL]
        if kept:
            pieces[-1] = ROW
    return [Atom(construct("table", tuple(pieces)), is_lines=is_lines)]


def _column_rules(columns: str, width: int) -> tuple[Sequence[int], str]:
    """Count the columns before each vertical rule, or return a specification that is unusual."""
    plain = _SPACE_BETWEEN.sub("", _REPEAT.sub(lambda m: m[2] * int(m[1]), columns))
    if plain.strip("lcr|"):
        return [], columns
    bars, before = [], 0
    for letter in plain:
        before += letter != "|"
        if letter == "|" and before <= width:
            bars.append(before)
    return bars, ""
