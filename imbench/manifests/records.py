"""Text files in which only LF ends a record, as im2markup reads and writes them."""

import codecs
from pathlib import Path

from imbench.errors import InputError

MAX_FILE_BYTES = 1 << 30


def read_records(path: Path) -> list[str]:
    """The file's records, empty ones included, without their LF.

    A CR is part of its record. Bytes that are not UTF-8 become surrogate escapes.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is saved as UTF-16. Save it as UTF-8.")
    records = content.removeprefix(codecs.BOM_UTF8).decode("utf-8", "surrogateescape").split("\n")
    if not records[-1]:
        records.pop()
    return records
