"""Read tables in text files.

With a header they are CSV or TSV. Without one they are captions, im2markup's results, or one
formula a line.
"""

import csv
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import chain, repeat
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

from imbench.errors import InputError
from imbench.formats.nested import first_column
from imbench.formats.rows import (
    FORMULA_COLUMNS,
    IMAGE_SUFFIX,
    ColumnError,
    Columns,
    Row,
    make_row,
    meaning,
    name_columns,
    row_error,
    table_suffix,
)
from imbench.formats.text_files import MAX_LINE_LENGTH
from imbench.latex.tokens import BLANKS
from imbench.plurals import counted

HEADER_WITHIN_LINES = 50
FOOTER = re.compile(r"(totals?|sum|average|mean):?", re.IGNORECASE)
QUOTED = re.compile(r'"(?:[^"]|"")*+"')

_WIDER_THAN_A_TITLE = 3
_SEPARATORS = {",": "comma", "\t": "tab", ";": "semicolon", "|": "bar"}
# What a spreadsheet makes of `=a+b` and of `1/2`.
_LOST = re.compile(r"#NAME\?|#(VALUE|REF|ERROR|DIV/0)!|\d{4}-\d\d-\d\d 00:00:00")
# `="007"` is how a CSV tells a spreadsheet to keep the zeros.
_KEPT_TEXT = re.compile(r'\A="([^"]*)"\Z')
_THREE_NAMES = re.compile(r"[^\W\d]{2,}(\t[^\W\d]{2}[\w -]*){2,}\s*")

RESULT_FIELDS = "result fields"
"""In this column a row of a results file says how many fields its line has."""

_NAME = re.compile(r"(?:\w|\.{0,2}/)[\w./\\:#-]*")
# A word that starts many a formula: 12, 2x, x2, x_1, 0.5, 1/2, n-1, 2\pi.
_TERM = re.compile(r"\d{0,2}[a-zA-Z]{0,2}|[a-zA-Z](?:\d|_\w{1,2})|[\d./-]*[./]\d+|\w{1,2}[-/\\].*")
_OPERATOR = re.compile(r" *(?:[=+^_<>/,)]|\\(?:times|cdot|div|[lgn]eq?|in|to|pm)\b)")
_WORDS = re.compile(r"[(#]* ?(?:[^\W\d_]{2}[^\W\d]|[A-Z][a-z] )[^\\{}^=+]*")
_REMARK = re.compile(r"-?\d+[.,]\d+(e-?\d+)?|[^\W\d_]{3,}( [^\W\d_]+)*\.?|ok|OK|no")
_SCORE = re.compile(r"[-+\u2212]?([\d.,]*(e[-+]?\d+)?|inf|nan)|n/?a|none|null", re.IGNORECASE)
_ADD_A_HEADER = (
    "Name the columns in a first line: `id` or `image`, and `reference` or `prediction`."
)

Lines = Sequence[tuple[int, str]]


class Header(NamedTuple):
    line: int
    separator: str
    names: tuple[str, ...]


def find_header(path: Path, lines: Sequence[str], columns: Columns) -> Header | None:
    """Find the early line with the most known column names. Plain text needs none."""

    def known(header: Header) -> int:
        chosen = {ours for ours, _ in columns}
        names = {name for name, _ in name_columns(header.names, columns)}
        names |= {ours for ours, path in columns if first_column(path) in header.names}
        return sum(bool(meaning(name)) or name in chosen for name in names)

    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    early = [(n, line) for n, line in enumerate(lines[:HEADER_WITHIN_LINES], 1) if line.strip()]
    candidates = [_header(n, line, separator) for n, line in early for separator in _SEPARATORS]
    if not candidates:
        return None
    header, suffix = max(candidates, key=known), table_suffix(path)
    # One known name may be a word in a row, so then only titles may stand above it.
    above = (line.strip().rstrip(header.separator) for n, line in early if n < header.line)
    alone = known(header) == 1 and not any(header.separator in line for line in above)
    if known(header) > 1 or (alone and suffix in (".csv", ".tsv", ".xlsx")):
        return header
    if suffix in (".csv", ".xlsx") or (suffix == ".tsv" and _THREE_NAMES.fullmatch(early[0][1])):
        likely = _likely_header(candidates)
        # To name these cells with --column would drop their row in silence.
        if any(IMAGE_SUFFIX.search(name) or re.search(r"[\\^=]", name) for name in likely.names):
            raise row_error(path, likely.line, f"the table has no header. {_ADD_A_HEADER}")
        below = (one for one in candidates if one.line > likely.line and one.names)
        cells = next((one.names for one in below if one.separator == likely.separator), ())
        pairs = list(zip(likely.names, chain(cells, repeat("")), strict=False))
        first = Row(path, likely.line, (), likely.names, pairs)
        cause = f"there is no header that imbench knows. This row holds {first.listed_columns()}."
        raise ColumnError(f"{cause} A row must name the columns.", "", first)
    return None


def _likely_header(candidates: Sequence[Header]) -> Header:
    """Skip the titles above a table, which have fewer filled cells than most of its lines."""

    def filled(line: Header) -> int:
        return sum(bool(name.strip()) for name in line.names)

    def width(lines: Sequence[Header]) -> int:
        return median_high([*filter(None, map(filled, lines))] or [0])

    lines = max(([h for h in candidates if h.separator == mark] for mark in _SEPARATORS), key=width)
    return next(line for line in lines if filled(line) >= min(width(lines), _WIDER_THAN_A_TITLE))


def csv_rows(path: Path, lines: Sequence[str], header: Header, columns: Columns) -> Iterator[Row]:
    records = [record for record in _records(path, lines, header) if _holds_data(record[1], header)]
    width, named = len(header.names), name_columns(header.names, columns)
    needed = max((place + 1 for name, place in named if name in FORMULA_COLUMNS), default=0)
    # A separator that ends only some rows is more likely the last character of a formula.
    written = lines[header.line - 1].count(header.separator) + 1
    allowed = max(written, min((len(cells) for _, cells in records), default=0))
    for number, cells in records:
        if not needed <= len(cells) <= allowed or any(cell.strip() for cell in cells[width:]):
            cause = (
                f"the header has {counted(width, 'cell')} and this row has {len(cells)}. "
                "Give each column a cell, and put a formula that holds a "
                f"{_SEPARATORS[header.separator]} in double quotes."
            )
            raise row_error(path, number, cause)
        texts = [kept[1] if (kept := _KEPT_TEXT.match(cell)) else cell for cell in cells]
        row = make_row(path, number, list(zip(header.names, texts, strict=False)), columns)
        formulas = [str(cell) for name, cell in row.cells if name in FORMULA_COLUMNS]
        if lost := next(filter(_LOST.fullmatch, formulas), None):
            raise row.error(
                f"a formula is {lost}: a spreadsheet tried to calculate it, and it is lost. "
                "Import the column as text, and save the file again."
            )
        if number == records[-1][0] and not any(formulas) and FOOTER.fullmatch(cells[0].strip()):
            raise row.error(f"{cells[0]!r} looks like a summary below the table. Delete that row.")
        yield row


def _header(number: int, line: str, separator: str) -> Header:
    names = next(
        csv.reader([" ".join(line.splitlines())], delimiter=separator, skipinitialspace=True)
    )
    while names and not names[-1].strip():
        names.pop()
    return Header(number, separator, tuple(names))


def _records(path: Path, lines: Sequence[str], header: Header) -> Iterable[tuple[int, list[str]]]:
    body, number = lines[header.line :], header.line + 1
    padded = f"{header.separator} " in lines[header.line - 1]
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=padded, strict=True)
    records = []
    try:
        for cells in reader:
            records.append((number, cells))
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        # Many programs join cells with tabs and quote nothing, so a quote is the formula's own.
        plain = [line.rstrip("\r\n").split("\t") for line in body]
        if header.separator == "\t" and not any(QUOTED.fullmatch(c) for row in plain for c in row):
            return enumerate(plain, header.line + 1)
        cause = f"a quoted cell does not end properly ({error}). Double each quote inside a cell."
        raise row_error(path, number, cause) from error
    return records


def _holds_data(cells: list[str], header: Header) -> bool:
    filled = [cell for cell in cells if cell.strip()]
    if len(header.names) == 1:
        # A lone `""` is an empty formula, and keeps its place.
        return bool(filled) or cells == [""]
    # The header comes again where files were joined.
    again = tuple(cells) == header.names or (len(filled) > 1 and all(map(meaning, filled)))
    return bool(filled) and not again and cells != ["```"]


def text_rows(path: Path, lines: Sequence[str], ids: Container[str] | None) -> Iterator[Row]:
    # A CR inside a line is part of its formula, unless the file has no other line end.
    if any(line.endswith("\n") for line in lines):
        lines = "".join(lines).removesuffix("\n").split("\n")
    filled = [(n, line.rstrip("\r\n")) for n, line in enumerate(lines, 1) if line.strip()]
    if _mostly(filled, lambda line: re.search(r"[ \t]", line) and IMAGE_SUFFIX.search(line)):
        raise InputError(f"{path} has names at the end of its lines. {_ADD_A_HEADER}")
    # A formula on a line of its own may also hold a tab.
    names = (_first(line, "\t") for _, line in filled if "\t" in line.strip(BLANKS))
    if _mostly(filled, lambda line: "\t" in line.lstrip(BLANKS)) or any(map(_is_name, names)):
        return _tabbed_rows(path, _below_titles(path, filled, "\t", ids or ()), ids is not None)
    if _starts_with_names(path, filled, ids):
        return (_caption(path, *line, " ") for line in _below_titles(path, filled, " ", ids or ()))
    formulas = [(n, line.strip(BLANKS)) for n, line in enumerate(lines, 1)]
    return (
        Row(path, n, (("formula", text),)) for n, text in formulas if n > 1 or not meaning(text)
    )


def _mostly(lines: Lines, test: Callable[[str], object]) -> bool:
    return 2 * sum(bool(test(line)) for _, line in lines) > len(lines)


def _is_name(word: str) -> bool:
    """Say whether the word looks like a row's name, and not the start of a formula or title."""
    numbered = _NAME.fullmatch(word) and re.search(r"\d", word) and not _TERM.fullmatch(word)
    return bool(numbered or IMAGE_SUFFIX.search(word))


def _starts_with_names(path: Path, lines: Lines, ids: Container[str] | None) -> bool:
    def captioned(line: str) -> bool:
        name, _, rest = line.strip(BLANKS).partition(" ")
        # `365 + 1` is a formula, and so is `365` alone.
        formula = name.isdigit() and (not rest or _OPERATOR.match(rest)) and name not in (ids or ())
        return _is_name(name) and not (formula or re.search("[,;|]", name))

    if _mostly(lines, captioned):
        return True
    if _mostly(lines, lambda line: (m := re.match('"?(.*?)"? *[,;|]', line)) and _is_name(m[1])):
        raise InputError(f"{path} looks like a CSV with no header. {_ADD_A_HEADER}")
    parts = [line.strip(BLANKS).partition(" ") for _, line in lines]
    names = {w for w, _, rest in parts if rest and _NAME.fullmatch(w) and not _OPERATOR.match(rest)}
    if ids is not None:
        return 2 * sum(name in ids for name in names) > len(parts)
    words = 2 * len(names) > len(parts) and all(_NAME.fullmatch(name) for name, _, _ in parts)
    if words and not meaning(lines[0][1]):
        cause = (
            f"{parts[0][0][:40]!r} may be a name or the start of a formula. Put a tab after "
            "each name or, if there are no names, a first line that says `formula`."
        )
        raise row_error(path, lines[0][0], cause)
    return False


def _tabbed_rows(path: Path, lines: Lines, are_predictions: bool) -> Iterator[Row]:
    fields = [line.strip(BLANKS).split("\t") for _, line in lines]
    widest = max(map(len, fields), default=0)
    # For a dataset, the second field is the reference either way.
    if 0 < widest < 3 and are_predictions and all(line.count("\t") > 1 for _, line in lines):
        cause = "the third field is empty, so the second may be a reference or a prediction."
        raise row_error(path, lines[0][0], f"{cause} {_ADD_A_HEADER}")
    if widest == 3 and _mostly([(0, f[2].strip()) for f in fields if f[2:]], _REMARK.fullmatch):
        cause = "the third field holds words or decimals, where a results file has its prediction."
        raise row_error(path, lines[0][0], f"{cause} {_ADD_A_HEADER}")
    return (_caption(path, *line, "\t") if widest < 3 else _result(path, *line) for line in lines)


def _below_titles(path: Path, lines: Lines, gap: str, ids: Container[str]) -> Lines:
    """Drop any title or column names at the top, so that they are not read as rows."""
    number, last = lines[-1]
    if FOOTER.fullmatch(name := _first(last, gap)) and not (name in ids or "\\" in last):
        raise row_error(path, number, f"{name!r} looks like a summary below the rows. Delete it.")
    # Where names have digits or extensions, a plain word above them is no name.
    numbered = _mostly(lines[len(lines) // 2 :], lambda x: re.search(r"\d|\.\w", _first(x, gap)))
    for place, (number, line) in enumerate(lines[:HEADER_WITHIN_LINES]):
        name, *cells = (_unquoted(cell.strip(BLANKS)) for cell in line.strip(BLANKS).split(gap))
        rest = " ".join(cells).strip()
        wordy = _WORDS.fullmatch(name) and not (name in ids or _is_name(_first(name, " ")))
        title = _WORDS.fullmatch(rest) and numbered if rest else numbered or " " in name
        if (meaning(name) and meaning(rest)) or (wordy and (title or name.endswith(":"))):
            continue
        if wordy and (not rest or (numbered and not re.search(r"[\\{}^_=+]", rest))):
            cause = f"{line.strip()[:60]!r} may be a heading or a row. {_ADD_A_HEADER}"
            raise row_error(path, number, cause)
        return lines[place:]
    return lines[HEADER_WITHIN_LINES:]


def _caption(path: Path, number: int, line: str, gap: str) -> Row:
    name, formula = _first(line, gap), line.strip(BLANKS).partition(gap)[2].lstrip(BLANKS)
    no_name = re.search(r"^\\|[{}^`]", name) or (" " in name and "\t" not in line)
    if no_name or "\t" in formula or "\r" in formula:
        between = "a tab" if gap == "\t" else "a space"
        cause = f"expected a name, {between} and one formula, and found {line[:60]!r}."
        raise row_error(path, number, cause)
    return Row(path, number, (("id", name), ("formula", _formula(formula, line))))


def _result(path: Path, number: int, line: str) -> Row:
    """Read a line of im2markup's results: name, reference, prediction and two scores."""
    filled = line.strip(BLANKS).split("\t")
    fields = filled if len(filled) >= 3 else line.split("\t")[:3]
    if not (3 <= len(fields) <= 5 and all(_SCORE.fullmatch(_first(f, "\t")) for f in fields[3:])):
        cause = "expected a name, a reference, a prediction and two scores between tabs"
        raise row_error(path, number, f"{cause}, and found {line[:60]!r}. {_ADD_A_HEADER}")
    formulas = ("reference", _formula(fields[1], line)), ("prediction", _formula(fields[2], line))
    name = _first(fields[0], "\t")
    return Row(path, number, (("id", name), *formulas, (RESULT_FIELDS, len(filled))))


def _first(line: str, gap: str) -> str:
    return _unquoted(line.strip(BLANKS).partition(gap)[0].rstrip())


def _formula(cell: str, line: str) -> str:
    """Take off a spreadsheet's quotes: where it would need them, or where it quotes every cell."""
    needed = cell.startswith('"') and (line.startswith('"') or re.search('[,;]|""', cell))
    return _unquoted(cell) if needed else cell


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if QUOTED.fullmatch(cell) else cell
