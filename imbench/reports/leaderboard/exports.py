"""Export a leaderboard as CSV, Markdown, and LaTeX floats that each fit a page.

A table that is too wide is cut into blocks of columns, and one that is too long into floats.
Widths are estimated in ems of the table's type, so that they hold at any size of the paper's.
"""

import csv
import io
import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from imbench.reports.leaderboard.boards import Board
from imbench.reports.leaderboard.overview import BY_PAGE, Overview
from imbench.reports.leaderboard.tables import Cell, PaperTable, two_level_headings
from imbench.reports.writing import latex, markdown, markdown_cell, spreadsheet_cell, visible


def overview_csv(overview: Overview) -> str:
    rows = list(overview.figures())
    return _csv([list(rows[0]), *(list(row.values()) for row in rows)], quote_text=False)


def board_csv(board: Board) -> str:
    """List the entries. Published figures are left out, so that no sort can mix them in."""
    rows: list[dict[str, object]] = []
    for standing in board.standings:
        entry = standing.entry
        row: dict[str, object] = {"rank": standing.rank, "model": entry.name}
        for name in board.best:
            score = entry.scores.get(name)
            ends = (score.value, score.low, score.high) if score else (None,) * 3
            row.update(zip((name, f"{name}_low", f"{name}_high"), ends, strict=True))
        for name in board.by_page:
            row[name + BY_PAGE] = entry.by_page[name].mean if name in entry.by_page else None
        row |= {
            "rows": entry.summary.n,
            "unanswered": sum(entry.unanswered.values()),
            "median_ms": entry.milliseconds,
            "device": entry.device,
            "extra_data": entry.extra_data,
            "tied_with": ", ".join(map(spreadsheet_cell, standing.tied_with)),
            "signature": entry.scores[board.metric.name].signature,
            "parameters": entry.parameters,
            "rows_per_second": entry.rows_per_second,
            "runs": len(entry.runs),
        }
        for name in board.best if board.seeded else ():
            row[f"{name}_sd"] = entry.spreads[name].sd if name in entry.spreads else None
        rows.append(row)
    return _csv([list(rows[0]), *(list(row.values()) for row in rows)], quote_text=True)


def _csv(rows: Iterable[Sequence[object]], *, quote_text: bool) -> str:
    text = io.StringIO()
    writer = csv.writer(
        text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC if quote_text else csv.QUOTE_MINIMAL
    )
    writer.writerows([spreadsheet_cell(c) if isinstance(c, str) else c for c in r] for r in rows)
    return text.getvalue()


def as_markdown(tables: Iterable[PaperTable]) -> str:
    return "\n\n".join(part for table in tables for part in _paragraphs(table)) + "\n"


def _paragraphs(table: PaperTable) -> Iterator[str]:
    words = list(table.words)
    if any(table.extra_data):
        words.append([Cell("Extra data"), *(Cell(text, quoted=True) for text in table.extra_data)])
    head, *body = (list(map(_cell, row)) for row in zip(*words, *table.figures, strict=True))
    rule = [":--"] * len(words) + ["--:"] * len(table.figures)
    yield f"### {markdown(table.title)}"
    yield "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))
    yield table.caption
    yield from map(markdown, table.notes)


def _cell(cell: Cell) -> str:
    text = markdown_cell(cell.scope) if cell.quoted else cell.text
    stars = "**" if cell.bold else "*" if cell.italic else ""
    return f"{stars}{text}{stars} {cell.metric}".strip()


_PAGE_EMS = 35
"""This is the text of a one-column `article`, which is narrower than most conferences' pages."""
_WIDE_PAGE_EMS = 60
"""This is a two-column page. It is a little more than that, since the estimates are generous."""
_COLUMN_EMS = 21
"""A table that is no wider stays in one column of two."""
_GAP_EMS = 1.0
_TIGHT_GAP_EMS = 0.6
_NAME_EMS = 12
_NARROWEST_NAME_EMS = 7
_HEADING_EMS = 5
_PAGE_LINES = 31
"""A float has this many lines below its caption."""
_RULE_LINES = 2
_NOTE_EMS = 28


@dataclass(frozen=True)
class _Block:
    """This is a tabular or a note, with its height in lines."""

    source: str
    lines: int
    ems: float


_Column = list[list[Cell]]
"""Each cell is cut into lines, and the heading comes first."""


def as_latex(tables: Iterable[PaperTable]) -> str:
    floats = (source for table in tables for source in _floats(table))
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx}.", *floats]) + "\n"


def _floats(table: PaperTable) -> Iterator[str]:
    table = _extra_data_in_notes(table)
    blocks = [*_tabulars(table), *map(_note, table.notes)]
    kind = "table*" if any(block.ems > _COLUMN_EMS for block in blocks) else "table"
    title = _prose(table.title)
    for n, part in enumerate(_pack([block.lines for block in blocks], _PAGE_LINES)):
        if part.start >= len(blocks) - len(table.notes):
            # The last float has no room for these notes, and alone they would be no table.
            yield _note(f"Notes to the table of {table.title}:").source
            yield from (block.source for block in blocks[part.start :])
            return
        yield rf"\begin{{{kind}}}[tp]\centering\small\setlength{{\tabcolsep}}{{{_GAP_EMS / 2}em}}"
        if n:
            yield rf"\caption{{{title}, continued.}}"
        else:
            yield rf"\caption{{{title}. {latex(table.caption)}}}\label{{tab:{table.label}}}"
        yield from (block.source for block in blocks[part])
        yield rf"\end{{{kind}}}"


def _extra_data_in_notes(table: PaperTable) -> PaperTable:
    """Mark the names of models that had extra data, since a page has no room for its column."""
    declared = dict.fromkeys(filter(None, table.extra_data))
    marks = {text: f"(+{n})" for n, text in enumerate(declared, 1)}
    *before, (head, *names) = table.words
    for i, text in enumerate(table.extra_data):
        if text:
            names[i] = Cell(f"{names[i].text} {marks[text]}")
    notes = [f"{mark} Extra training data: {text}" for text, mark in marks.items()]
    return replace(table, words=[*before, [head, *names]], notes=[*notes, *table.notes])


@dataclass(frozen=True)
class _Group:
    """These columns of figures stay together, under an upper heading if they have one."""

    heading: str
    columns: list[_Column]

    def lines(self) -> list[Cell]:
        return _lines(self.heading, max(_HEADING_EMS, self.ems(_TIGHT_GAP_EMS) - _GAP_EMS))

    def ems(self, gap: float = _GAP_EMS) -> float:
        own = sum(_width(column) - _GAP_EMS + gap for column in self.columns)
        return max(own, _HEADING_EMS + gap) if self.heading else own


def _groups(figures: Sequence[Sequence[Cell]]) -> Iterator[_Group]:
    if not (headings := two_level_headings([column[0] for column in figures])):
        yield from (_Group("", [_figure_column(column)]) for column in figures)
    bodies = (column[1:] for column in figures)
    for upper, lower in headings:
        columns = [_figure_column([Cell(text), *next(bodies)]) for text in lower]
        for part in _pack(list(map(_width, columns)), _PAGE_EMS - _NARROWEST_NAME_EMS):
            yield _Group(upper, columns[part])


def _tabulars(table: PaperTable) -> Iterator[_Block]:
    groups = list(_groups(table.figures))
    words = [[[cell] for cell in column] for column in table.words[:-1]]

    def spare(page: float, gap: float, groups: Iterable[_Group]) -> float:
        return page - sum(map(_width, words)) - sum(group.ems(gap) for group in groups) - _GAP_EMS

    page, gap = _PAGE_EMS, _GAP_EMS
    # Papers print years side by side, so a table with upper headings may take a wider page.
    headed = [group for group in groups if group.heading]
    if (
        spare(page, gap, headed)
        < _NARROWEST_NAME_EMS
        <= spare(_WIDE_PAGE_EMS, _TIGHT_GAP_EMS, headed)
    ):
        page, gap = _WIDE_PAGE_EMS, _TIGHT_GAP_EMS
    # Names wrap sooner if that keeps all the figures in one block.
    limits = (spare(page, gap, kept) for kept in (groups, headed) if kept)
    limit = next((one for one in limits if one >= _NARROWEST_NAME_EMS), _NAME_EMS)
    words.append([_lines(cell.text, limit) for cell in table.words[-1]])
    room = page - sum(map(_width, words))
    for across in _pack([group.ems(gap) for group in groups], room):
        columns = words + [column for group in groups[across] for column in group.columns]
        head, *body = zip(*columns, strict=True)
        upper = max(len(group.lines()) for group in groups[across])
        above = upper + max(map(len, head)) + _RULE_LINES
        heights = [max(map(len, row)) for row in body]
        aligns = "l" * len(words) + "r" * (len(columns) - len(words))
        for down in _pack(heights, _PAGE_LINES - above):
            source = [
                # It shrinks a table only where a paper's line is narrower than was allowed for.
                r"\par\medskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                *([rf"\setlength{{\tabcolsep}}{{{gap / 2}em}}%"] if gap != _GAP_EMS else []),
                rf"\begin{{tabular}}{{{aligns}}}",
                r"\toprule",
                *(_upper_row(len(words), groups[across]) if upper else ()),
                *(_row(head, aligns, "b"), r"\midrule"),
                *(_row(row, aligns, "t") for row in body[down]),
                *(r"\bottomrule", r"\end{tabular}}"),
            ]
            yield _Block("\n".join(source), above + sum(heights[down]), sum(map(_width, columns)))


def _upper_row(before: int, groups: Iterable[_Group]) -> tuple[str, str]:
    cells, rules = [""] * before, ""
    for group in groups:
        span = len(group.columns)
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{_stacked(group.lines(), 'c', 'b')}}}")
        if group.heading:
            rules += rf"\cmidrule(lr){{{before + 1}-{before + span}}}"
        before += span
    return " & ".join(cells) + r" \\", rules


def _figure_column(column: Sequence[Cell]) -> _Column:
    """Wrap the heading to about the width of the figures. Its metric has lines of its own."""
    head, body = column[0], [[cell] for cell in column[1:]]
    words = f"{head.text} {head.metric}".split()
    limit = max(_HEADING_EMS, _width(body) - _GAP_EMS, min(9, max(map(_ems, words), default=0)))
    return [_lines(head.scope, limit) + _lines(head.metric, limit), *body]


def _note(text: str) -> _Block:
    source = rf"\par\smallskip{{\raggedright\footnotesize {_prose(text)}\par}}"
    ems = min(_ems(text), _PAGE_EMS)
    return _Block(source, math.ceil(_ems(text) / _NOTE_EMS), ems)


def _prose(text: str) -> str:
    """Escape running text, in which a word that may be longer than a line can break."""
    words = visible(text).split()
    return " ".join(r"\allowbreak{}".join(map(latex, textwrap.wrap(word, 24))) for word in words)


def _row(cells: Iterable[Sequence[Cell]], aligns: str, anchor: str) -> str:
    texts = (_stacked(lines, align, anchor) for lines, align in zip(cells, aligns, strict=True))
    return " & ".join(texts) + r" \\"


def _stacked(lines: Sequence[Cell], align: str, anchor: str) -> str:
    text = r"\\".join(map(_source, lines))
    if len(lines) > 1:
        return rf"\begin{{tabular}}[{anchor}]{{@{{}}{align}@{{}}}}{text}\end{{tabular}}"
    return text


def _source(cell: Cell) -> str:
    text = latex(cell.text)
    if cell.bold or cell.italic:
        return rf"\text{'bf' if cell.bold else 'it'}{{{text}}}"
    return text


def _lines(text: str, limit: float) -> list[Cell]:
    """Cut a text into lines: after a space or a sign where it can be, and else anywhere."""
    pieces: list[str] = []
    for piece in re.split("(?<=[ /_=-])", " ".join(visible(text).split())):
        pieces += [piece] if _ems(piece.rstrip()) <= limit else piece
    lines: list[str] = []
    for piece in filter(None, pieces):
        if lines and _ems((lines[-1] + piece).rstrip()) <= limit:
            lines[-1] += piece
        else:
            lines.append(piece)
    return list(map(Cell, lines))


def _width(column: _Column) -> float:
    lines = (line for cell in column for line in cell)
    widths = (_ems(line.text) * (1.15 if line.bold else 1) for line in lines)
    return max(widths, default=0) + _GAP_EMS


def _ems(text: str) -> float:
    """Estimate a width in Computer Modern, which is wider than Times."""
    return sum(map(_character_ems, text))


def _character_ems(character: str) -> float:
    if character.isascii() or character in "±↓≤":
        if character in " .,:;'!()[]-fijlrtI":
            return 0.33
        return 0.8 if character.isupper() or character in "mw=+%&#@<>±≤" else 0.52
    return 4.6 if "[" in latex(character) else 0.8


def _pack(sizes: Sequence[float], room: float) -> Iterator[slice]:
    """Cut a sequence into parts that fit. An item that is too large is a part by itself."""
    start = 0
    for end in range(1, len(sizes)):
        if sum(sizes[start : end + 1]) > room:
            yield slice(start, end)
            start = end
    yield slice(start, len(sizes))
