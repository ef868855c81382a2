"""What the user gave as `--data` becomes a manifest here, written or implied."""

import dataclasses
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from imbench.errors import InputError
from imbench.formats.memory_tables import MemoryTable
from imbench.formats.reading import CAPTION_SUFFIX, TABLE_SUFFIXES, read_rows, refuse_pickles
from imbench.formats.rows import Columns, Row, table_suffix
from imbench.manifests.dataset import DEFAULT_SPLIT
from imbench.manifests.layouts.folders import (
    IMAGE_FOLDERS,
    SPLIT_WORDS,
    FolderListing,
    caption_images,
    layouts,
    list_folder,
    list_layouts,
    split_word,
)
from imbench.manifests.layouts.table import samples_by_split
from imbench.manifests.manifest import (
    COLUMNS,
    DEMO,
    SUBSET,
    Manifest,
    Split,
    builtin_manifests,
    read_manifest,
)
from imbench.manifests.sources import hub
from imbench.manifests.sources.archives import ARCHIVE_SUFFIXES, is_archive, unpack_all
from imbench.manifests.unicode_names import FileFinder
from imbench.progress import Progress

Data = str | MemoryTable
"""This is what `--data` takes, or a table that a Python caller holds."""

MANIFEST_NAME = "manifest.toml"
MAX_WRAPPERS = 4
_TABLE_IMAGE_FOLDERS = (*IMAGE_FOLDERS, "OCRBench_Images", "../OCRBench_Images")


@dataclass(frozen=True)
class TableOptions:
    """These are `--column`, `--encoding` and `--images`, for the user's files."""

    columns: Columns = ()
    encoding: str | None = None
    images: Path | None = None
    exact_names: bool = False
    """Runs of 0.3.0 found an image only by its exact name, and their data is still read so."""

    def __post_init__(self) -> None:
        if unknown := [key for key, _ in self.columns if key not in COLUMN_KEYS]:
            keys = ", ".join(COLUMN_KEYS)
            raise InputError(f"--column has no key {unknown[0]!r}. The keys are {keys}.")
        try:
            "a".encode(self.encoding or "UTF-8")
        except (LookupError, ValueError) as error:
            raise InputError(
                f"--encoding {self.encoding!r} is not known. Give one such as cp1252 or gbk."
            ) from error


COLUMN_KEYS = (*COLUMNS, "prediction", "status", "seconds", "error", "confidence", "candidates")
NO_OPTIONS = TableOptions()


class TableSplit(Split, frozen=True, kw_only=True):
    first_row: Row
    """An error about the table's columns shows this row."""


def is_named(data: str) -> bool:
    """Say whether `data` is no path, and so means the same from any working folder."""
    return data == DEMO or data in builtin_manifests() or data.startswith(hub.SCHEME)


def describe(
    data: Data,
    progress: Progress | None = None,
    *,
    names_only: bool = False,
    options: TableOptions = NO_OPTIONS,
) -> Manifest:
    """Lists with no formulas give way to a folder's other layouts, unless `names_only` will do."""
    if isinstance(data, MemoryTable):
        return _in_memory(data)
    if data.startswith(hub.SCHEME):
        address = hub.parse_address(data)
        splits = {name.lower(): Split(name) for name in hub.split_names(address)}
        name, version = address.repository, address.revision[:12]
        return Manifest(data, Path(), name, "hub", splits, version, hub=address)
    builtins = builtin_manifests()
    path = builtins.get(data) or Path(data)
    if not (data and os.access(path, os.F_OK)):
        raise InputError(
            f"There is no file or folder {data!r}, and no built-in dataset of that name. "
            f"Built in: {', '.join([*builtins, DEMO])}."
        )
    suffix = path.suffix.lower()
    if path.is_dir():
        return _folder(path, path, names_only, options)
    refuse_pickles([path])
    if is_archive(path):
        return _archive(path, names_only, options, progress)
    if suffix == ".toml":
        return read_manifest(path)
    # A `.txt` is captions, unless it is compressed or has a header with the user's own columns.
    if table_suffix(path) in TABLE_SUFFIXES or (
        table_suffix(path) == CAPTION_SUFFIX and (suffix == ".gz" or _own_columns(path, options))
    ):
        return _table(path, DEFAULT_SPLIT, options)
    if suffix in (CAPTION_SUFFIX, ".lst"):
        return _declared(_list(path), options)
    raise InputError(
        f"{path} is not a kind of dataset that imbench reads. Give a manifest (.toml), "
        f"a table ({', '.join(TABLE_SUFFIXES)}), captions (.txt), a folder, "
        f"or an archive ({', '.join(ARCHIVE_SUFFIXES)})."
    )


def _folder(folder: Path, origin: Path, names_only: bool, options: TableOptions) -> Manifest:
    listing = list_folder(folder)
    for _ in range(MAX_WRAPPERS):
        if MANIFEST_NAME in listing.files:
            return read_manifest(listing.folder / listing.files[MANIFEST_NAME])
        inner = listing.subfolders()
        wrapper = len(inner) == 1 and not listing.pictures
        found = _first_layout(listing, names_only, options)
        # The name of a lone folder, such as an archive has, is not that of a split.
        if found and not (wrapper and _is_only_in(found, inner[0])):
            return replace(found, origin=origin, name=origin.resolve().name)
        if not wrapper:
            break
        listing = listing.inside(inner[0])
    refuse_pickles(origin / name for name in listing.files.values())
    raise InputError(
        f"{origin} is in no layout that imbench knows. It looks for lists such as test_filter.lst, "
        "test.matching.txt or src-test.txt, a caption file, NAME.txt beside numbered images in "
        "NAME/, a table, or InkML files. For a table with columns of its own, try: "
        "--data FILE --column id=NAME --column reference=NAME"
    )


def _is_only_in(found: Manifest, folder: str) -> bool:
    files = (split.file for split in found.splits.values())
    below = found.layout == "inkml" or all(file.startswith(f"{folder}/") for file in files)
    return below and found.layout in ("inkml", "captions") and folder.lower() not in SPLIT_WORDS


def _first_layout(
    listing: FolderListing, names_only: bool, options: TableOptions
) -> Manifest | None:
    passed_over = None
    for found in layouts(listing):
        if found.names_only and not names_only:
            passed_over = found
            continue
        if found.layout == "table":
            found = _folder_of_tables(found, options)
        if passed_over:
            files = ", ".join(f"{name} from {split.file}" for name, split in found.splits.items())
            note = f"The .lst lists here have no formulas, so the splits are read: {files}."
            found = replace(found, notes=(*found.notes, note))
        return _declared(found, options)
    return passed_over


def _declared(found: Manifest, options: TableOptions) -> Manifest:
    """Captions are read later, so their manifest carries the encoding."""
    return replace(found, encoding=options.encoding) if found.layout == "captions" else found


def _folder_of_tables(found: Manifest, options: TableOptions) -> Manifest:
    splits: dict[str, Split] = {}
    columns: dict[str, str] = {}
    for name, entry in found.splits.items():
        table = _table(found.folder / entry.file, name, options)
        columns |= table.columns
        for inner, own in table.splits.items():
            images = own.images and (Path(entry.file).parent / own.images).as_posix()
            split = replace(own, file=entry.file, images=images)
            if splits.setdefault(inner, split) is not split:
                raise InputError(
                    f"{found.folder} has rows of the split {inner!r} in both "
                    f"{splits[inner].file} and {split.file}. Give the file that you mean."
                )
    return replace(found, splits=splits, columns=columns)


def _archive(
    path: Path, names_only: bool, options: TableOptions, progress: Progress | None
) -> Manifest:
    top = unpack_all(path, progress)
    found = _folder(top, path, names_only, options)
    if found.origin != path:
        return found
    # The cache's path for the folder is no place for a manifest to point at.
    above = found.folder.relative_to(top)

    def moved(name: str | None) -> str | None:
        return name and (above / name).as_posix()

    splits = {
        name: replace(
            split,
            file=(above / split.file).as_posix(),
            references=moved(split.references),
            images=moved(split.images),
        )
        for name, split in found.splits.items()
    }
    return replace(
        found,
        folder=path.parent,
        root=path.name,
        splits=splits,
        references=moved(found.references),
        render_references=moved(found.render_references),
        images=moved(found.images),
    )


def _own_columns(path: Path, options: TableOptions) -> dict[str, str]:
    """Keep the user's columns that the table's first row has. The rest may be another file's."""
    if not options.columns:
        return {}
    first = next(read_rows(path, options.columns, encoding=options.encoding), None)
    return dict(first.own(options.columns)) if first else {}


def _table(path: Path, unlabelled: str, options: TableOptions) -> Manifest:
    columns = _own_columns(path, options)
    rows = read_rows(path, tuple(columns.items()), encoding=options.encoding)
    return table_manifest(rows, path, path.parent, unlabelled, columns)


def table_manifest(
    rows: Iterator[Row], path: Path, home: Path, unlabelled: str, columns: dict[str, str]
) -> Manifest:
    """Describe a table's rows, by split. Their images are looked for from `home`."""
    head = list(islice(rows, 1))
    tables = samples_by_split(chain(head, rows), path, unlabelled, columns)
    named = [row.image for samples in tables.values() for row in samples[:100] if row.image]
    finder = FileFinder()

    def holds_images(folder: str) -> bool:
        return any(os.access(finder.find(home / folder / name), os.F_OK) for name in named)

    # Exports of IM2LATEX name the file alone, and keep the images in a folder beside the table.
    images = None if holds_images("") else next(filter(holds_images, _TABLE_IMAGE_FOLDERS), None)
    splits = {
        name: TableSplit(path.name, images=images, samples=tuple(samples), first_row=head[0])
        for name, samples in tables.items()
    }
    return Manifest(path, home, path.name, "table", splits, columns=columns)


def _in_memory(table: MemoryTable) -> Manifest:
    """Describe a table whose image paths are relative to the working folder."""
    first, name = next(table.rows(), None), table.path.name
    columns = dict(first.own(table.columns)) if first else {}
    tables = samples_by_split(table.rows(), table.path, DEFAULT_SPLIT, columns)
    splits = {split: Split(name, samples=tuple(rows)) for split, rows in tables.items()}
    return Manifest(table.path, Path(), name, "table", splits, columns=columns)


def _list(path: Path) -> Manifest:
    """Take the file for one split of its folder's layout, or else for a caption file."""
    listing = list_folder(path.parent)
    lower = path.name.lower()
    # Only the files that can belong with it, so that it is the one that its layout picks.
    partner = {"src-": "tgt-", "tgt-": "src-"}.get(lower[:4], lower[:4]) + lower[4:]
    files = {
        name: real
        for name, real in listing.files.items()
        if name in (lower, partner) or "formulas" in name or name.endswith(".matching.txt")
    }
    for found in list_layouts(dataclasses.replace(listing, files=files)):
        for name, split in found.splits.items():
            subsets = (split.file.replace(SUBSET, subset) for subset in split.subsets)
            if path.name in (split.file, split.references, *subsets):
                return replace(found, origin=path, name=path.name, splits={name: split})
    if path.suffix.lower() != CAPTION_SUFFIX:
        raise InputError(f"{path} is not a split's list, such as test_filter.lst. Give its folder.")
    images = caption_images(listing, path.name)
    splits = {split_word(path.name) or DEFAULT_SPLIT: Split(path.name, images=images)}
    return Manifest(path, path.parent, path.name, "captions", splits, image_treatment="dark-ink")
