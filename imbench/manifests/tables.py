"""Rows of a table file, for datasets and for predictions."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from imbench.errors import InputError
from imbench.latex.tokens import BLANKS

TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json")
CAPTION_SUFFIX = ".txt"
MAX_LINE_BYTES = 16 << 20
MAX_JSON_BYTES = 256 << 20

# Other tools' names for a column. They count only where the row lacks ours.
_ALIASES = {"img_id": "id", "gt": "reference", "pred": "prediction"}
_CAPTION_HEADER = re.compile(
    r"(id|img_id|name|image|file(name)?)\s+(reference|prediction|gt|pred|label|caption|latex)",
    re.IGNORECASE,
)

# Numbers keep their spelling, so the id 1e5 is not 100000.0. NaN is how pandas writes an empty
# cell. Objects stay tuples of pairs, so that a column given twice is seen.
_DECODER = json.JSONDecoder(
    parse_int=str,
    parse_float=str,
    parse_constant=lambda word: None if word == "NaN" else word,
    object_pairs_hook=tuple,
)


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    line: int
    """Counted from 1. In a JSON document it counts rows."""
    cells: tuple[tuple[str, object], ...]
    """Column names, in lower case and trimmed, with their values."""

    def error(self, cause: str) -> InputError:
        """An error that names this row, for the caller to raise."""
        return _error(self.path, self.line, cause)

    def has(self, column: str) -> bool:
        """Whether the row names the column, even as null."""
        return any(name == column for name, _ in self.cells)

    def optional_text(self, column: str) -> str | None:
        """The cell as it is written, or None where it is absent or null."""
        values = [value for name, value in self.cells if name == column]
        if any(value != values[0] for value in values[1:]):
            raise self.error(f"`{column}` is given twice, with different values. Keep one.")
        if not values or values[0] is None:
            return None
        text = values[0]
        if not isinstance(text, str):
            raise self.error(f"`{column}` must be text, not a list, an object, true or false.")
        try:
            text.encode("utf-8", "surrogateescape")
        except UnicodeEncodeError as error:
            half = ascii(text[error.start])
            raise self.error(f"`{column}` holds {half}, which is half a character.") from error
        return text

    def text(self, column: str) -> str:
        """The cell as it is written. It may be empty, but not absent or null."""
        text = self.optional_text(column)
        if text is not None:
            return text
        if self.has(column):
            raise self.error(f"`{column}` is null. Give it a value.")
        names = ", ".join(repr(name[:40]) for name, _ in self.cells[:20]) or "none"
        raise self.error(f"there is no `{column}` column. The row's columns are: {names}.")


def read_rows(path: Path) -> Iterator[Row]:
    """The rows of a JSON document, a caption file or JSONL, in order. Blank lines are skipped."""
    suffix = path.suffix.lower()
    if suffix == CAPTION_SUFFIX:
        return read_captions(path)
    if suffix == ".json":
        return _document_rows(path)
    return (_row(path, n, _decode(path, text.rstrip(), n)) for n, text in _lines(path))


def read_captions(path: Path) -> Iterator[Row]:
    """Lines of a name, then a tab or a space, then a formula: a reference or a prediction."""
    lines = [(number, text.strip(BLANKS)) for number, text in _lines(path)]
    tabs = any("\t" in text for _, text in lines)
    if lines and _CAPTION_HEADER.fullmatch(lines[0][1]):
        del lines[0]
    for number, text in lines:
        name, _, formula = text.partition("\t" if tabs else " ")
        no_name = re.search(r"^\\|[{}^`]", name) or (not formula and " " in name)
        if no_name or "\t" in formula or "\r" in formula:
            gap = "a tab" if tabs else "a space"
            cause = f"expected a name, {gap} and one formula, and found {text[:60]!r}."
            raise _error(path, number, cause)
        cells = ("id", name.rstrip()), ("reference", formula), ("prediction", formula)
        yield Row(path, number, cells)


def row_unit(path: Path) -> str:
    """What `Row.line` counts in this file."""
    return "row" if path.suffix.lower() == ".json" else "line"


def _document_rows(path: Path) -> Iterator[Row]:
    """A list of rows, or an object that holds each row under its id."""
    try:
        if path.stat().st_size > MAX_JSON_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_JSON_BYTES >> 20} MiB.")
        content = _decode(path, _text(path, path.read_bytes(), 1), 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if isinstance(content, list):
        yield from (_row(path, number, row) for number, row in enumerate(content, 1))
    elif isinstance(content, tuple):
        for number, (name, row) in enumerate(content, 1):
            yield _row(path, number, row, [("id", name)])
    else:
        raise InputError(f"{path} must hold a list of rows, or an object of rows by id.")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
                if len(line) > MAX_LINE_BYTES:
                    cause = f"longer than the limit of {MAX_LINE_BYTES >> 20} MiB."
                    raise _error(path, number, cause)
                if (text := _text(path, line, number)).strip():
                    yield number, text
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _text(path: Path, content: bytes, first_line: int) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        raise InputError(
            f"{path}, line {line}: byte 0x{error.object[error.start]:02X} is not UTF-8. "
            "Save the file as UTF-8."
        ) from error


def _decode(path: Path, text: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {first_line + error.lineno - 1}: not JSON ({error.msg}, column "
            f"{error.colno}). Write one object a line in a .jsonl file or one list in a .json "
            "file, with every backslash doubled."
        ) from error
    except RecursionError as error:
        raise InputError(f"{path}, line {first_line}: nested too deeply to be a row.") from error


def _row(path: Path, number: int, pairs: object, known: Iterable[tuple[str, str]] = ()) -> Row:
    if not isinstance(pairs, tuple):
        raise _error(path, number, "not a JSON object. Write each row as {...}.")
    cells = [*known, *((name.strip().lower(), value) for name, value in pairs)]
    names = {name for name, _ in cells}
    if not names.isdisjoint(_ALIASES):
        renamed = {alias: ours for alias, ours in _ALIASES.items() if ours not in names}
        cells = [(renamed.get(name, name), value) for name, value in cells]
    return Row(path, number, tuple(cells))


def _error(path: Path, line: int, cause: str) -> InputError:
    return InputError(f"{path}, {row_unit(path)} {line}: {cause}")
