"""A table in memory, such as a list of dicts or a DataFrame, gives the rows that a file would."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from imbench.errors import InputError
from imbench.formats.rows import Columns, EmbeddedImage, Row, make_row, row_error, typed_cell

Records = Iterable[Any]
"""This is a list of dicts, a DataFrame, or a `Dataset` or `DatasetDict` of `datasets`."""

_BATCH_ROWS = 256
_PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")


@dataclass(frozen=True, eq=False)
class MemoryTable:
    path: Path
    """This stands for a file's name in messages."""
    records: Records
    columns: Columns

    def rows(self) -> Iterator[Row]:
        for number, record in enumerate(_records(self.records), 1):
            if not isinstance(record, Mapping):
                cause = f"it is {type(record).__name__}. Give each row as a dict, by column."
                raise row_error(self.path, number, cause)
            try:
                pairs = [(str(name), _cell(value)) for name, value in record.items()]
            # Pillow asserts that the stream of an image which it has yet to read is open.
            except (OSError, ValueError, AssertionError) as error:
                cause = f"its image cannot be read: {str(error) or 'it was closed'}."
                raise row_error(self.path, number, cause) from error
            yield make_row(self.path, number, pairs, self.columns)


def memory_table(what: str, records: Records, columns: Columns) -> MemoryTable:
    """Take a caller's table. `what` is the name of the argument that it came in."""
    by_column = isinstance(records, Mapping) and not has_columns(records)
    if by_column or isinstance(records, bytes) or not isinstance(records, Iterable):
        raise InputError(
            f"Give {what} as a name, a path, a list of dicts, a DataFrame or a datasets.Dataset, "
            f"not as {type(records).__name__}."
        )
    # The rows are read more than once.
    kept = list(records) if isinstance(records, Iterator) else records
    return MemoryTable(Path(f"<{what} in memory>"), kept, columns)


def has_columns(value: object) -> bool:
    """Tell a DataFrame or a Dataset from a plain list, without importing their libraries."""
    return hasattr(type(value), "itertuples") or hasattr(type(value), "column_names")


def _records(table: Any) -> Iterator[Any]:
    if isinstance(table, Mapping):
        for split, part in table.items():
            yield from ({"split": str(split), **record} for record in _records(part))
    elif hasattr(table, "itertuples"):
        frame = table.reset_index() if table.index.name not in (None, *table.columns) else table
        frame = frame.astype(object).where(frame.notna(), None)
        for cells in frame.itertuples(index=False, name=None):
            yield dict(zip(frame.columns, cells, strict=True))
    # A change of format would drop a transform that the user has set.
    elif hasattr(table, "with_format") and getattr(table, "format", {}).get("type") != "custom":
        # Arrow gives each image as it is stored, so its checksum is that of its file.
        for batch in table.with_format("arrow").iter(batch_size=_BATCH_ROWS):
            yield from batch.to_pylist()
    else:
        yield from table


def _cell(value: object) -> object:
    if isinstance(value, Image.Image):
        return _file_of(value) or _encoded(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 1):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return list(map(_cell, value))
    if isinstance(value, dict) and not {"bytes", "path"}.intersection(value):
        return {key: _cell(part) for key, part in value.items()}
    return typed_cell(bytes(value) if isinstance(value, bytearray | memoryview) else value)


def _file_of(image: Image.Image) -> str | None:
    """Return the file that an image was opened from, unless its pixels have changed since."""
    if not (isinstance(image, ImageFile) and image.filename):
        return None
    with suppress(OSError), Image.open(image.filename, formats=[str(image.format)]) as stored:
        # With its tiles still to decode it cannot have been drawn on, and may be closed.
        unread = image.tile and image.tile == stored.tile and image.size == stored.size
        if unread or _pixels(image) == _pixels(stored):
            return os.fsdecode(image.filename)
    return None


def _pixels(image: Image.Image) -> object:
    return image.mode, image.size, image.tobytes(), image.getpalette()


def _encoded(image: Image.Image) -> EmbeddedImage:
    content = io.BytesIO()
    kind = "PNG" if image.mode in _PNG_MODES else "TIFF"
    image.save(content, kind, exif=image.info.get("exif", b""))
    return EmbeddedImage(content.getvalue(), "")
