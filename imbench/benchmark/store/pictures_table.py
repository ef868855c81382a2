"""`pictures.parquet` holds what a report shows, so that it needs neither TeX nor the dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from imbench.benchmark.store.run_folder import damaged
from imbench.benchmark.store.samples_table import Columns, read_table, write_table
from imbench.plurals import counted
from imbench.renderers.drawing.layouts import Glyph

RENDERS = ("reference", "prediction")
_GLYPHS = "glyphs"


@dataclass(frozen=True)
class Pictures:
    columns: Columns
    """These are `input`, `input_left_out`, `attention`, and RENDERS, each with its `_layout`."""
    glyphs: list[Glyph]
    """The layouts give these by number."""

    def cell(self, column: str, row: int) -> Any:
        """Return None if the run is from before there was such a column."""
        return self.columns[column][row] if column in self.columns else None


NO_PICTURES = Pictures({}, [])


def write_pictures(path: Path, pictures: Pictures) -> None:
    write_table(path, pictures.columns, {_GLYPHS: msgspec.json.encode(pictures.glyphs)})


def read_pictures(path: Path, n: int, rows: Sequence[int] | None = None) -> Pictures:
    """Read the pictures of a run of `n` rows, or only of these, which are in order."""
    import pyarrow.parquet as pq

    columns = read_table(path, rows)
    with path.open("rb") as file:
        metadata = pq.read_metadata(file)
    if metadata.num_rows != n or not columns.keys() >= set(RENDERS):
        raise damaged(path, f"it has no renders of {counted(n, 'row')}")
    try:
        stored = (metadata.metadata or {}).get(_GLYPHS.encode(), b"[]")
        return Pictures(columns, msgspec.json.decode(stored, type=list[Glyph]))
    except msgspec.DecodeError as error:
        raise damaged(path, f"its glyphs cannot be read ({error})") from None
