"""Load images with no labels: a folder of them, or a table with no references.

Data that may have labels which imbench did not recognise is refused, never taken as unlabelled.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from msgspec import structs

from imbench.errors import InputError, WholePagesError
from imbench.formats import nested
from imbench.formats.memory_tables import MemoryTable
from imbench.formats.reading import TABLE_SUFFIXES, read_rows
from imbench.formats.rows import Row, meaning, spelling, table_suffix
from imbench.manifests.dataset import DEFAULT_SPLIT, Dataset, Sample
from imbench.manifests.describing import (
    MANIFEST_NAME,
    NO_OPTIONS,
    Data,
    TableOptions,
    is_named,
    table_manifest,
)
from imbench.manifests.layouts.folders import layouts, list_folder
from imbench.manifests.layouts.label_files import is_picture
from imbench.manifests.loading import load_dataset, load_described
from imbench.manifests.manifest import Manifest, Split
from imbench.manifests.sources.archives import is_archive, unpack_all
from imbench.progress import Progress

NO_LABELS_NOTE = "The data has no labels, so this run says nothing of accuracy."
_ROWS_INSPECTED = 200
_LABEL_WORDS = frozenset(
    {"gt", "truth", "gold", "ref", "reference", "expected", "target", "label", "labels", "answer"}
    | {"solution", "annotation", "transcription", "tex", "latex", "formula", "equation", "math"}
)
_LABEL_SUFFIXES = (".txt", ".lst", ".tex", ".md", ".mmd", ".lg", ".mml", ".xml", ".pkl")
_MATHS = re.compile(r"[\\^{}=+<>|$\u2200-\u22ff]")
_DATE_OR_PATH = re.compile(r"\d{4}-\d\d-\d\d.*|https?://\S+|[\w:\\/ .-]+\.[A-Za-z]{3,4}")
_LONE_LETTERS = re.compile(r"(?!.*(?:[A-Za-z]{2}|\d{3})).*[A-Za-z].*")


def load_with_or_without_labels(
    data: Data,
    split: str | None = None,
    *,
    need_images: bool,
    progress: Progress | None = None,
    options: TableOptions = NO_OPTIONS,
) -> Dataset:
    """Do what `load_dataset` does, but give a `names_only` dataset where there are no labels."""
    try:
        dataset = load_dataset(
            data, split, need_images=need_images, progress=progress, options=options
        )
    except InputError as error:
        if not (manifest := _describe(data, options, progress, error)):
            raise
        dataset = load_described(manifest, split, need_images, progress, options)
    else:
        if not all(row.image and _is_blank(row) for row in dataset.samples):
            return dataset
    notes = [note for note in dataset.notes if note != dataset.empty_note]
    return replace(dataset, names_only=True, notes=(NO_LABELS_NOTE, *notes), empty_note="")


def _is_blank(row: Sample) -> bool:
    return not (row.reference.strip() or row.render_reference.strip())


def folder_images(folder: Path) -> list[Sample]:
    """Make a row of each image in a folder and below it. Its id is its path from there."""
    names = (path.relative_to(folder).as_posix() for path in _files(folder))
    return [Sample(name, name, "", "", Path(name)) for name in names if is_picture(name)]


def _files(folder: Path) -> Iterator[Path]:
    """Yield the files in the same order on every machine, without hidden ones and stored runs."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error

    for place, folders, names in os.walk(folder, onerror=refuse):
        is_run = "run.json" in names and "predictions.jsonl" in names
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        if not is_run:
            yield from (Path(place, name) for name in sorted(names) if not name.startswith("."))


def _describe(
    data: Data, options: TableOptions, progress: Progress | None, error: InputError
) -> Manifest | None:
    """Return None unless the data plainly has no labels. `error` is why it did not load."""
    if "reference" in dict(options.columns) or isinstance(error, WholePagesError):
        return None
    if isinstance(data, MemoryTable):
        return _table(data, options)
    if not data or is_named(data):
        return None
    path = Path(data)
    if path.is_dir():
        return _folder(path, path, options, error)
    if not path.is_file():
        return None
    if is_archive(path):
        return _folder(unpack_all(path, progress), path, options, error)
    return _table(path, options) if table_suffix(path) in TABLE_SUFFIXES else None


def _folder(
    folder: Path, origin: Path, options: TableOptions, error: InputError
) -> Manifest | None:
    samples, listing = folder_images(folder), list_folder(folder)
    if not samples or MANIFEST_NAME in listing.files:
        return None
    if any(found.layout != "table" for found in layouts(listing)):
        return None
    stems = {Path(row.id).stem for row in samples} | {Path(row.id).name for row in samples}
    tables = []
    for path in _files(folder):
        is_table = table_suffix(path) in TABLE_SUFFIXES
        if path.stem in stems and (is_table or path.suffix.lower() in _LABEL_SUFFIXES):
            raise InputError(
                f"{error}\n{path} has the name of an image, so it may be its label. List the "
                "labels in a table with `image` and `reference`, or move such files away to run "
                "without labels."
            ) from error
        if is_table:
            if not (first := _unlabelled_row(path, options)):
                return None
            # A table of predictions, as `predict` writes, does not say which images there are.
            if path.parent == folder and first.has("image") and not first.has("prediction"):
                tables.append(path)
        elif path.suffix.lower() in (".txt", ".lst", ".pkl") and _may_list_labels(path, stems):
            raise InputError(
                f"{error}\n{path} may hold labels. Give it as --data, or move it away to run "
                "without labels."
            ) from error
    if tables:
        return _table(tables[0], options) if len(tables) == 1 else None
    splits = {DEFAULT_SPLIT: Split("images", images=".", samples=tuple(samples))}
    return Manifest(origin, folder, origin.resolve().name, "table", splits)


def _may_list_labels(path: Path, stems: set[str]) -> bool:
    if path.stem.lower() in ("readme", "license", "licence", "requirements"):
        return False
    with path.open("rb") as file:
        lines = file.read(1 << 16).decode(errors="replace").splitlines()
    return any(_may_be_formula(line) or stems.intersection(line.split()[:1]) for line in lines)


def _may_be_formula(value: object) -> bool:
    if isinstance(value := nested.plain(value), dict):
        value = list(value.values())
    if isinstance(value, list):
        return any(map(_may_be_formula, value))
    if not isinstance(value, str) or _DATE_OR_PATH.fullmatch(text := value.strip()[:500]):
        return False
    return bool(_MATHS.search(text) or _LONE_LETTERS.fullmatch(text))


def _rows(table: Path | MemoryTable, options: TableOptions) -> Iterator[Row]:
    if isinstance(table, MemoryTable):
        return table.rows()
    return read_rows(table, options.columns, encoding=options.encoding)


def _unknown_columns(row: Row, options: TableOptions) -> list[str]:
    chosen = {spelling(name) for _, name in options.columns}
    return [name for name in row.header if not meaning(name) and spelling(name) not in chosen]


def _unlabelled_row(table: Path | MemoryTable, options: TableOptions) -> Row | None:
    """Return the table's first row, if no column has references or looks as if it might."""
    first, unknown = None, dict[str, None]()
    for row in _rows(table, options):
        first = first or row
        if row.value("reference") or row.value("formula") or row.value("render_reference"):
            return None
        unknown |= dict.fromkeys(_unknown_columns(row, options))
    if not (first and (first.has("id") or first.has("image"))):
        return None
    names = (re.split(r"[\W_]+", spelling(name)) for name in unknown)
    if any(_LABEL_WORDS.intersection(words) and words[-1] != "id" for words in names):
        return None
    # A Parquet file gives only the columns that are asked for.
    asked = replace(options, columns=(*options.columns, *(("reference", n) for n in unknown)))
    cells = (cell for row in islice(_rows(table, asked), _ROWS_INSPECTED) for cell in row.cells)
    others = (value for name, value in cells if name == "reference" or not meaning(name))
    return None if unknown and any(map(_may_be_formula, others)) else first


def _table(table: Path | MemoryTable, options: TableOptions) -> Manifest | None:
    if not (first := _unlabelled_row(table, options)):
        return None
    folder = Path() if isinstance(table, MemoryTable) else table.parent
    rows, columns = _blank(_rows(table, options)), dict(first.own(options.columns))
    manifest = table_manifest(rows, first.path, folder, DEFAULT_SPLIT, columns)
    if unknown := _unknown_columns(first, options):
        names = ", ".join(repr(name[:40]) for name in unknown[:20])
        note = f"Columns not used: {names}. If one has the labels, add --column reference=NAME."
        return structs.replace(manifest, notes=(note,))
    return manifest


def _blank(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        cells = (cell for cell in row.cells if cell[0] != "reference")
        yield replace(row, cells=(*cells, ("reference", "")))
