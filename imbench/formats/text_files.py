"""This reads the lines of a text file, which may be compressed, or not in UTF-8."""

import codecs
import gzip
import io
import re
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from imbench.errors import InputError
from imbench.storage import too_large

MAX_LINE_LENGTH = 16 << 20
MAX_TEXT_BYTES = 1 << 30
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_DECLARE = "Save the file as UTF-8, or declare its encoding, as in --encoding cp1252."


def choose_encoding(path: Path, declared: str | None) -> str:
    """Give the declared encoding unless the file is UTF-8: one option serves two files."""
    if declared and path.is_file():
        with suppress(InputError):
            deque(read_lines(path), maxlen=0)
            return "UTF-8"
    return declared or "UTF-8"


def read_lines(
    path: Path, limit: int = MAX_TEXT_BYTES, encoding: str = "UTF-8", longest: int = MAX_LINE_LENGTH
) -> Iterator[str]:
    """Yield each line with its LF, CRLF or CR. The limit counts the bytes once unpacked."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if isinstance(file, gzip.GzipFile):
                size, _ = file.seek(limit + 1), file.seek(0)
            else:
                size = path.stat().st_size
            if size > limit:
                raise too_large(path, limit)
            if file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                encoding = "UTF-16"
            text = io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
            for number, line in enumerate(iter(lambda: text.readline(longest + 1), ""), 1):
                if len(line) > longest:
                    cause = f"longer than the limit of {longest >> 20} MiB."
                    raise InputError(f"{path}, line {number}: {cause}")
                # The search is slow, and most lines do not need it.
                if ("\0" in line or not line.isascii()) and (bad := _NOT_TEXT.search(line)):
                    cause = f"byte 0x{ord(bad[0]) & 0xFF:02X} is not {encoding} text."
                    raise InputError(f"{path}, line {number}: {cause} {_DECLARE}")
                # Files that were joined have a BOM where each began.
                yield line.removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text: {error}. {_DECLARE}") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise InputError(f"Cannot read {path}: {cause}.") from error
