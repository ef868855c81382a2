"""Rows of a table file, for datasets and for predictions."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from imbench.errors import InputError

TABLE_SUFFIXES = (".jsonl", ".ndjson")
MAX_LINE_BYTES = 16 << 20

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
    """Counted from 1."""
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
    """The rows of a JSONL file, in order. Blank lines are skipped."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
                if row := _parse(path, number, line):
                    yield row
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _parse(path: Path, number: int, line: bytes) -> Row | None:
    if len(line) > MAX_LINE_BYTES:
        raise _error(path, number, f"longer than the limit of {MAX_LINE_BYTES >> 20} MiB.")
    try:
        text = line.decode("utf-8-sig").rstrip()
        if not text:
            return None
        pairs = _DECODER.decode(text)
    except UnicodeDecodeError as error:
        byte = error.object[error.start]
        cause = f"byte 0x{byte:02X} is not UTF-8. Save the file as UTF-8."
        raise _error(path, number, cause) from error
    except json.JSONDecodeError as error:
        cause = (
            f"not JSON ({error.msg}, column {error.colno}). "
            "Write one object a line, in UTF-8, with every backslash doubled."
        )
        raise _error(path, number, cause) from error
    except RecursionError as error:
        raise _error(path, number, "nested too deeply to be a row.") from error
    if not isinstance(pairs, tuple):
        raise _error(path, number, "not a JSON object. Write one {...} a line.")
    return Row(path, number, tuple((name.strip().lower(), value) for name, value in pairs))


def _error(path: Path, line: int, cause: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause}")
