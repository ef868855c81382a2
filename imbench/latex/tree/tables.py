"""Cells, rows and the rules between them, whichever environment made them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from imbench.latex.tree.atoms import Atom, Piece, construct, flatten

_CELL, _ROW, _BAR = (Piece(text, symbol=False) for text in ("&", "\\\\", "column rule"))
_REPEAT = re.compile(r"\*\{(\d{1,2})\}\{([lcr|]{1,9})\}")
_SPACE_BETWEEN = re.compile(r"@\{(?:\\[,;:! ]|~|\\q?quad|\\hspace\{[^{}]*\})*\}")


@dataclass
class Table:
    columns: str = ""
    """The column specification."""
    rows: list[list[list[Atom]]] = field(default_factory=list)
    rules: dict[int, list[Piece]] = field(default_factory=dict)
    """By the row that they are above."""


def table_atoms(table: Table) -> list[Atom]:
    """Rows and columns with nothing in them are only space, and one bare cell is its content."""
    filled = {i for row in table.rows for i, cell in enumerate(row) if cell}
    width = max(map(len, table.rows), default=0)
    bars, unread = _column_rules(table.columns, width)
    cells = [cell for row in table.rows for cell in row if cell]
    if len(cells) <= 1 and not (bars or unread or table.rules):
        return cells[0] if cells else []

    pieces = [Piece(unread)] if unread else []
    for column in range(width + 1):
        pieces += [_BAR] * bars.count(column) + [_CELL] * (column in filled and bool(bars))
    for number, row in enumerate([*table.rows, []]):
        pieces += table.rules.get(number, [])
        kept = [cell for i, cell in enumerate(row) if i in filled]
        while kept and not kept[-1]:
            kept.pop()
        for cell in kept:
            pieces += [*flatten(cell), _CELL]
        if kept:
            pieces[-1] = _ROW
    return [Atom(construct("table", tuple(pieces)))]


def _column_rules(columns: str, width: int) -> tuple[Sequence[int], str]:
    """How many columns are before each vertical rule; or the specification, if it is not plain."""
    plain = _SPACE_BETWEEN.sub("", _REPEAT.sub(lambda m: m[2] * int(m[1]), columns))
    if plain.strip("lcr|"):
        return [], columns
    bars, before = [], 0
    for letter in plain:
        before += letter != "|"
        if letter == "|" and before <= width:
            bars.append(before)
    return bars, ""
