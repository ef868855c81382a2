"""Reading the environments and commands that make tables."""

import re

from imbench.latex.tokens import commands
from imbench.latex.tree.arguments import skip_length_option, skip_position_option
from imbench.latex.tree.atoms import Atom, Font, Piece, construct, flatten
from imbench.latex.tree.marks import NUMBER_STARTS, number_is_next
from imbench.latex.tree.reader import Handler, Reader
from imbench.latex.tree.tables import Grid, ends_a_statement, lines_atoms, table_atoms

_FENCES = {
    "matrix": (".", "."),
    "smallmatrix": (".", "."),
    "pmatrix": ("(", ")"),
    "bmatrix": ("[", "]"),
    "Bmatrix": (r"\{", r"\}"),
    "vmatrix": ("|", "|"),
    "Vmatrix": (r"\|", r"\|"),
    "cases": (r"\{", "."),
    "dcases": (r"\{", "."),
    "rcases": (".", r"\}"),
    "drcases": (".", r"\}"),
}
_FENCES |= {f"{fence}smallmatrix": _FENCES[f"{fence}matrix"] for fence in "pbBvV"}
_FENCES |= {f"{name}*": fences for name, fences in _FENCES.items()}
_WITH_COLUMNS = ("array", "tabular", "subarray", "darray", "crampedsubarray")
_ALIGNMENTS = ("aligned", "alignedat", "gathered", "split", "multlined", "lgathered", "rgathered")
_ROW_ENDS = ("\\\\", r"\cr", r"\crcr")


def _environment(reader: Reader, _: str) -> list[Atom]:
    tokens = reader.tokens
    name = "".join(tokens.argument())
    table, font = Grid(), reader.font.new_formula()
    if name in _WITH_COLUMNS:
        tokens.option()
        table.columns = "".join(tokens.argument())
    elif name in _ALIGNMENTS:
        skip_position_option(tokens)
        if name == "alignedat":
            tokens.argument()
    elif name.endswith("matrix*") and tokens.ahead(3) in ("[l]", "[c]", "[r]"):
        tokens.option()
    _read_cells(reader, table, font._replace(math=name != "tabular"), aligned=name in _ALIGNMENTS)
    if not tokens.skip(r"\end") or "".join(tokens.argument()) != name:
        reader.faults += 1
    atoms = lines_atoms(table.rows, table.rules) if name in _ALIGNMENTS else table_atoms(table)
    if name not in (*_FENCES, *_WITH_COLUMNS, *_ALIGNMENTS):
        return [Atom(construct(name, flatten(atoms)))]
    return _in_fences(reader, name, atoms)


def _braced_table(reader: Reader, command: str) -> list[Atom]:
    table, font = Grid(), reader.font.new_formula()
    if reader.tokens.skip("{"):
        _read_cells(reader, table, font)
        reader.tokens.skip("}")
    else:
        table.rows = [[reader.argument(font)]]
    atoms = table_atoms(table)
    return _in_fences(reader, command[1:].removeprefix("my"), atoms)


def _in_fences(reader: Reader, name: str, atoms: list[Atom]) -> list[Atom]:
    left, right = _FENCES.get(name, (".", "."))
    return [*reader.shown_as_delimiter(left), *atoms, *reader.shown_as_delimiter(right)]


def _read_cells(reader: Reader, table: Grid, font: Font, *, aligned: bool = False) -> None:
    tokens = reader.tokens
    while True:
        while (token := tokens.peek()) in (r"\hline", r"\cline", r"\noalign"):
            tokens.take()
            detail = "" if token == r"\hline" else "".join(tokens.argument())
            if not (token == r"\noalign" and _is_vertical_space(detail)):
                rule = Piece(f"{token} {detail}".strip(), symbol=False)
                table.rules.setdefault(len(table.rows), []).append(rule)
        row = _read_cell(reader, font)
        while tokens.skip("&"):
            # Where `&` only aligns, a further column is a wide gap, as in `a &= b && (4)`.
            if aligned and len(row) > 1 and number_is_next(tokens) and ends_a_statement(row):
                row.append([Atom((NUMBER_STARTS,))])
            row += _read_cell(reader, font)
        table.rows.append(row)
        if tokens.peek() not in _ROW_ENDS:
            return
        if tokens.take() == "\\\\":
            tokens.skip("*")
            skip_length_option(tokens)


def _read_cell(reader: Reader, font: Font) -> list[list[Atom]]:
    """One cell, followed by an empty one for each further column that it spans."""
    if not reader.tokens.skip(r"\multicolumn"):
        return [reader.row(font)]
    count, columns = ("".join(reader.tokens.argument()) for _ in range(2))
    atoms = reader.row(font)
    if count == "1" and "|" not in columns:
        return [atoms]
    bars = columns.replace("l", "c").replace("r", "c")
    spanned = int(count) if count.isdecimal() and len(count) <= 2 else 1
    return [[Atom(construct(f"span {count} {bars}", flatten(atoms)))], *[[]] * (spanned - 1)]


def _is_vertical_space(detail: str) -> bool:
    space = r"\\(?:small|med|big)skip|\\vspace\{[^{}]*\}|\\(?:vskip|kern)[-+.\d]+[a-z]{2}"
    return re.fullmatch(space, detail) is not None


TABLE_HANDLERS: dict[str, Handler] = {
    r"\begin": _environment,
    # The 2017 rewriting turns plain TeX's \matrix and \pmatrix into the last two.
    **dict.fromkeys(commands("substack cases matrix pmatrix mymatrix mypmatrix"), _braced_table),
}
