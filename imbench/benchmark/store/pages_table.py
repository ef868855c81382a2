"""`pages.parquet` has a row for each page of a run on whole pages.

Its columns are `page`, `status`, `error`, `markdown`, `rows` (places in `samples.parquet`), `spans`
(for each of those rows, a list of `[start, end]` in the Markdown), `surplus` (such a list too) and
`image` (a small WEBP, or null).
"""

from pathlib import Path

from imbench.benchmark.store.run_folder import PAGES, damaged
from imbench.benchmark.store.tables import Columns, read_table

_COLUMNS = ("page", "status", "error", "markdown", "rows", "spans", "surplus", "image")


def read_pages_table(folder: Path) -> Columns:
    columns = read_table(folder / PAGES)
    for name in _COLUMNS:
        if name not in columns:
            raise damaged(folder / PAGES, f"it has no column {name!r}")
    return columns
