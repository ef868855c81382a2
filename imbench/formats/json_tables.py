"""This reads JSON and JSONL tables, and LaTeX that was typed into them with single backslashes."""

import io
import json
import re
from collections.abc import Iterable, Iterator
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
    make_row,
    name_columns,
    nested_layouts,
    row_error,
)
from imbench.formats.text_files import read_lines

MAX_JSON_BYTES = 256 << 20


def jsonl_rows(path: Path, lines: Iterable[str], columns: Columns) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield _row(path, number, _decode(path, line.rstrip(), number), columns)


def read_json_text(path: Path, encoding: str) -> str:
    return "".join(read_lines(path, MAX_JSON_BYTES, encoding, longest=MAX_JSON_BYTES))


def document_rows(path: Path, columns: Columns, encoding: str) -> Iterator[Row]:
    text = read_json_text(path, encoding)
    if re.match(r"\s*\{.*\}[ \t\r]*\n\s*\{", text):
        # Hugging Face's `to_json` writes one object a line, whatever the file is called.
        return jsonl_rows(path, io.StringIO(text), columns)
    if is_annotations(text):
        return annotation_rows(path, text, columns)
    rows = _unfold(path, _decode(path, text, 1), columns)
    return (_row(path, number, row, columns) for number, row in enumerate(rows, 1))


def _decode(path: Path, text: str, first_line: int) -> Any:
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
        if nested_layouts(content):
            return [content]
    tables = [cell for _, cell in content if isinstance(cell, list) and cell and _all(cell, tuple)]
    if len(tables) == 1:
        return tables[0]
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


def _row(path: Path, number: int, pairs: object, columns: Columns) -> Row:
    if not isinstance(pairs, tuple):
        raise row_error(path, number, "not a JSON object. Write each row as {...}.")
    return make_row(path, number, pairs, columns)
