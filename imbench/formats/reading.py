"""Read the rows of a table file in any format. JSON, Excel and Parquet files are read here."""

import io
import json
import re
import warnings
import zipfile
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from imbench.errors import InputError
from imbench.formats.nested import decode_json
from imbench.formats.omnidocbench import annotation_rows, is_annotations
from imbench.formats.rows import (
    FORMULA_COLUMNS,
    Columns,
    Row,
    is_needed,
    layouts_of,
    make_row,
    meaning,
    name_columns,
    row_error,
    table_suffix,
    typed_cell,
)
from imbench.formats.text_files import choose_encoding, read_lines
from imbench.formats.text_tables import csv_rows, find_header, text_rows
from imbench.storage import too_large

MAX_JSON_BYTES = 256 << 20
MAX_WORKBOOK_BYTES = 256 << 20

_BATCH_ROWS = 32
# With no buffer size, Arrow reads a row group's whole column at once.
_BUFFER_BYTES = 1 << 20

TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".xlsx")
CAPTION_SUFFIX = ".txt"


def read_rows(
    path: Path,
    columns: Columns = (),
    ids: Container[str] | None = None,
    encoding: str | None = None,
) -> Iterator[Row]:
    """Yield the rows of a table or a text file, in order.

    `ids` are names that the rows may have, which tells a short name from the start of a formula.
    """
    refuse_pickles([path])
    suffix, encoding = table_suffix(path), choose_encoding(path, encoding)
    if suffix in (".jsonl", ".ndjson"):
        return _jsonl_rows(path, read_lines(path, encoding=encoding), columns)
    if suffix == ".json":
        return _document_rows(path, columns, encoding)
    if suffix == ".parquet":
        return _parquet_rows(path, columns)
    if suffix == ".xlsx":
        lines = _sheet_lines(path, columns)
    else:
        lines = list(read_lines(path, encoding=encoding))
    if header := find_header(path, lines, columns):
        return csv_rows(path, lines, header, columns)
    return text_rows(path, lines, ids)


def refuse_pickles(paths: Iterable[Path]) -> None:
    """CAN keeps its images in a pickle, which is known by its name and never opened."""
    for path in paths:
        if table_suffix(path) in (".pkl", ".pickle"):
            raise InputError(
                f"{path} is a pickle, which imbench never opens, because loading one can run any "
                "code. To score predictions, give the labels' .txt file as --data: that needs no "
                "images. To run a model, give a folder with the labels and image files, or "
                "--data crohme-2014."
            )


def _jsonl_rows(path: Path, lines: Iterable[str], columns: Columns) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield _json_row(path, number, _decoded(path, line.rstrip(), number), columns)


def read_json_text(path: Path, encoding: str) -> str:
    return "".join(read_lines(path, MAX_JSON_BYTES, encoding, longest=MAX_JSON_BYTES))


def _document_rows(path: Path, columns: Columns, encoding: str) -> Iterator[Row]:
    text = read_json_text(path, encoding)
    if re.match(r"\s*\{.*\}[ \t\r]*\n\s*\{", text):
        # Hugging Face's `to_json` writes one object a line, whatever the file is called.
        return _jsonl_rows(path, io.StringIO(text), columns)
    if is_annotations(text):
        return annotation_rows(path, text, columns)
    rows = _unfold(path, _decoded(path, text, 1), columns)
    return (_json_row(path, number, row, columns) for number, row in enumerate(rows, 1))


def _decoded(path: Path, text: str, first_line: int) -> Any:
    try:
        return decode_json(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {first_line + error.lineno - 1}: not JSON ({error.msg}, column "
            f"{error.colno}). Write one object a line in a .jsonl file or one list in a .json "
            "file, with LaTeX's backslashes doubled, and no comment, code fence or trailing comma."
        ) from error
    except RecursionError as error:
        raise InputError(f"{path}, line {first_line}: nested too deeply to be a row.") from error


def _unfold(path: Path, content: object, columns: Columns) -> Iterable[object]:
    """Find the rows of a document, in any of the shapes that tables are saved in."""
    if isinstance(content, list):
        return [(("formula", row),) for row in content] if _all(content, str) else content
    if not isinstance(content, tuple):
        raise InputError(f"{path} must hold a list of rows, or an object of rows by id.")
    with suppress(ValueError, TypeError, RecursionError):  # Then it is no row of a known layout.
        if any(layout.when for layout in layouts_of(content)):
            return [content]
    tables = [cell for _, cell in content if isinstance(cell, list) and cell and _all(cell, tuple)]
    if len(tables) == 1:
        return tables[0]
    lists = tuple((name, cell) for name, cell in content if isinstance(cell, list) and cell[1:])
    if any(meaning(name) == "prediction" for name, _ in lists):
        content = lists  # The other values, such as a mean score, are about the whole table.
    names, cells = tuple(name for name, _ in content), [cell for _, cell in content]
    if FORMULA_COLUMNS.isdisjoint(name for name, _ in name_columns(names, columns)):
        return (_with_id(name, row) for name, row in content)
    if not _all(cells, (list, tuple)):
        return [content]
    # Columns by name, as pandas writes them.
    series = [dict(enumerate(cell) if isinstance(cell, list) else cell) for cell in cells]
    if any(column.keys() != series[0].keys() for column in series):
        raise InputError(f"{path} holds columns that do not all have the same rows.")
    return [tuple(zip(names, (c[key] for c in series), strict=True)) for key in series[0]]


def _all(cells: list[Any], kind: type | tuple[type, ...]) -> bool:
    return all(isinstance(cell, kind) for cell in cells)


def _with_id(name: str, row: object) -> object:
    if not isinstance(row, tuple):
        return ("id", name), ("formula", row)
    return row if any(key.strip().lower() == "id" for key, _ in row) else (("id", name), *row)


def _json_row(path: Path, number: int, pairs: object, columns: Columns) -> Row:
    if not isinstance(pairs, tuple):
        raise row_error(path, number, "not a JSON object. Write each row as {...}.")
    return make_row(path, number, pairs, columns)


def _sheet_lines(path: Path, columns: Columns) -> list[str]:
    """Return as CSV lines the first sheet with a header, or else the longest."""
    try:
        with zipfile.ZipFile(path) as archive, warnings.catch_warnings(action="ignore"):
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise too_large(path, MAX_WORKBOOK_BYTES)
            sheets = list(filter(None, map(_lines, _sheets(path, False), _sheets(path, True))))
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise InputError(f"Cannot read {path} as an Excel workbook: {error}.") from error
    for lines in sheets:
        with suppress(InputError):
            if find_header(path, lines, columns):
                return lines
    return max(sheets, key=len, default=[])


def _lines(typed: Any, results: Any) -> list[str]:
    rows = [list(map(_cell, *both)) for both in zip(typed, results, strict=True)]
    width = max(map(len, rows), default=0)
    return [",".join(row + [""] * (width - len(row))) + "\n" for row in rows]


def _sheets(path: Path, with_results: bool) -> Any:
    import openpyxl  # Importing it takes longer than reading most tables.

    with path.open("rb") as file:
        book: Any = openpyxl.load_workbook(file, read_only=True, data_only=with_results)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs record a wrong size.
            yield sheet.values


def _cell(typed: Any, result: object) -> str:
    """Quote a cell. LaTeX such as `=a+b` is stored as a calculation, and is read as typed."""
    text = f"{{{typed.text}}}" if hasattr(typed, "text") else str(typed)
    # A real calculation has a result, and names a cell or a function in capitals.
    if result and not str(result).startswith("#") and re.search("[A-Z]", text):
        text = str(result)
    # A workbook spells out control characters, CR among them.
    text = re.sub("_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), text)
    return "" if typed is None else '"' + text.replace('"', '""') + '"'


def _parquet_rows(path: Path, columns: Columns) -> Iterator[Row]:
    """Read a few rows at a time, because they may hold their images."""
    # Importing Arrow takes longer than reading most tables.
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        # Given a path that is not there, Arrow would try it as an address.
        with path.open("rb") as stream:
            file = pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_")]
            used = [name for name in names if is_needed(name, columns)]
            if "formula" in map(meaning, used):  # Another text column may have the real formulas.
                texts = (one.name for one in file.schema_arrow if str(one.type).endswith("string"))
                used += [name for name in texts if name in names and name not in used]
            batches = file.iter_batches(_BATCH_ROWS, columns=used or names, use_threads=False)
            records = (record for batch in batches for record in batch.to_pylist())
            for number, record in enumerate(records, 1):
                pairs = [(name, typed_cell(record.get(name))) for name in names]
                yield make_row(path, number, pairs, columns)
    except (OSError, UnicodeDecodeError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from error
