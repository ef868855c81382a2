"""Text files in which only LF ends a record, as im2markup reads and writes them."""

import codecs
from pathlib import Path

from imbench.errors import InputError
from imbench.storage import read_bytes

MAX_FILE_BYTES = 1 << 30


def read_records(path: Path) -> list[str]:
    """The file's records, empty ones included, without their LF.

    A CR is part of its record. Bytes that are not UTF-8 become surrogate escapes.
    """
    content = read_bytes(path, MAX_FILE_BYTES)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is saved as UTF-16. Save it as UTF-8.")
    records = content.removeprefix(codecs.BOM_UTF8).decode("utf-8", "surrogateescape").split("\n")
    if not records[-1]:
        records.pop()
    return records


def read_labels(path: Path, encoding: str | None) -> list[str]:
    """The file's records as text in `encoding`, or as `read_records` keeps them if it is None."""
    # Every scorer trims a final CR, so a copy saved with CRLF is the same data.
    records = [record.rstrip("\r") for record in read_records(path)]
    if len(records) == 1 and "\r" in records[0]:
        raise InputError(f"The lines of {path} end with CR alone. Save it with LF or CRLF.")
    if encoding is None:
        return records
    for index, record in enumerate(records):
        try:
            records[index] = record.encode("utf-8", "surrogateescape").decode(encoding)
        except UnicodeDecodeError as error:
            raise InputError(
                f"{path}, line {index + 1}: byte 0x{error.object[error.start]:02X} is not "
                f"{encoding}. Save the file as UTF-8, or declare its encoding with "
                "`imbench data import --encoding`."
            ) from error
    return records
