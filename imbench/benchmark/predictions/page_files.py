"""Read a system's Markdown for whole pages, from a folder or a table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from imbench.adapters.prediction import Prediction
from imbench.benchmark.predictions.files import (
    TEXT_SUFFIXES,
    Entry,
    numbered,
    read_predictions,
    table_entries,
)
from imbench.errors import InputError
from imbench.formats.memory_tables import MemoryTable
from imbench.formats.pages import (
    MARKDOWN_SUFFIXES,
    files_in,
    page_columns,
    page_table_header,
    read_page,
)
from imbench.formats.rows import IMAGE_SUFFIX
from imbench.latex.pages.rules import NEXT_REPEAT, STRETCH
from imbench.manifests.dataset import Dataset, Sample
from imbench.manifests.describing import NO_OPTIONS, TableOptions
from imbench.manifests.unicode_names import composed

# olmOCR-bench numbers its repeats.
_REPEAT = re.compile(r"_repeat(\d{1,9})$")
# Marker writes `PAGE/PAGE.md`, and MinerU `PAGE/auto/PAGE.md`.
_OWN_FOLDER = re.compile(r"(?<![^/])([^/]+)(?:/[^/]+)?/\1$")
# pdf-parse-bench writes `PAGE/parsed.md`, and DeepSeek-OCR `PAGE/result.mmd`.
_FIXED_NAME = re.compile(r"/(?:parsed|result)$")
_PDF = re.compile(r"\.pdf(?![a-z])")
# OmniDocBench tries `.md` first.
_SUFFIXES = tuple(dict.fromkeys((*MARKDOWN_SUFFIXES, *TEXT_SUFFIXES)))


def read_pages(
    source: Path | MemoryTable, dataset: Dataset, options: TableOptions = NO_OPTIONS
) -> list[Entry]:
    """Give an entry for each page. An output that is no page of the dataset keeps its own name."""
    pages = replace(dataset, samples=dataset.pages)
    if isinstance(source, MemoryTable):
        first = next(source.rows(), None)
        columns = page_columns(first.header if first else (), "prediction", options.columns)
        rows = replace(source, columns=columns).rows()
        return table_entries(rows, source.path, pages, replace(options, columns=columns))
    if source.is_dir():
        return _read_files(source, list(files_in(source, _SUFFIXES)), dataset, options.encoding)
    if source.suffix.lower() in MARKDOWN_SUFFIXES:
        entries = _read_files(source.parent, [source], dataset, options.encoding)
        return [entries[0].named(pages.samples[0].id)] if len(pages.samples) == 1 else entries
    header = page_table_header(source, options.columns, options.encoding)
    columns = page_columns(header, "prediction", options.columns)
    return read_predictions(source, pages, replace(options, columns=columns))


def _read_files(
    folder: Path, files: list[Path], dataset: Dataset, encoding: str | None
) -> list[Entry]:
    if not files:
        raise InputError(f"{folder} has no Markdown files. Give one for each page, as PAGE.md.")
    ids, has_tests = _ids_by_name(dataset.pages), STRETCH in dataset.samples[0].tool_hints
    choices: dict[str, list[tuple[tuple[int, ...], Path]]] = {}
    for path in sorted(files):
        name = composed(path.relative_to(folder).with_suffix("").as_posix())
        page, rank = next(_pages_named(name, ids), (name, ()))
        order = (*rank, _SUFFIXES.index(path.suffix.lower()))
        choices.setdefault(ids.get(page, page), []).append((order, path))
    predictions = []
    for page, found in choices.items():
        (order, path), *others = sorted(found)
        # Files in two folders may be the outputs of two systems.
        rivals = [other for _, other in others if other.parent != path.parent]
        if rivals and order[0]:
            raise InputError(
                f"Both {path} and {rivals[0]} are named after the page {page!r}. "
                "Give the folder of one system."
            )
        repeats = [other for _, other in others if has_tests and _are_repeats(path, other)]
        texts = (read_page(file, encoding) for file in (path, *repeats))
        predictions.append(Prediction(page, NEXT_REPEAT.join(texts)))
    return numbered(predictions)


def _are_repeats(first: Path, other: Path) -> bool:
    same_kind = (first.parent, first.suffix) == (other.parent, other.suffix)
    return same_kind and all(_REPEAT.search(path.stem) for path in (first, other))


def _ids_by_name(pages: Sequence[Sample]) -> dict[str, str]:
    """Give each page's id by every name that its output may have, unless two pages share it."""
    meant: dict[str, set[str]] = {}
    for page in pages:
        stem = IMAGE_SUFFIX.sub("", page.id)
        names = [stem, _PDF.sub("", stem), stem.rpartition("/")[2]]
        if image := page.image:
            # OmniDocBench takes four characters off, even from a name that ends in `.jpeg`.
            names += [image.name, image.stem, image.name[:-4]]
        for name in names:
            meant.setdefault(composed(name), set()).add(page.id)
    ids = {name: found.pop() for name, found in meant.items() if len(found) == 1}
    return ids | {composed(page.id): page.id for page in pages}


def _pages_named(name: str, ids: dict[str, str]) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Yield the names in `ids` that a file may stand for, best first, each with a rank.

    The rank starts with the number of folders that the file has apart from that name's.
    """
    repeat = _REPEAT.search(name)
    number = int(repeat[1]) if repeat else 0
    forms = name, _REPEAT.sub("", name), _FIXED_NAME.sub("", name), IMAGE_SUFFIX.sub("", name)
    without_own_folder = _OWN_FOLDER.sub(r"\1", name)
    for folders in range(name.count("/") + 1):
        for place, form in enumerate((*forms, without_own_folder)):
            ending = "/".join(form.split("/")[folders:])
            # A page's name without its own folder does not fit a file in another folder.
            if ending in ids and not (folders and ids[ending].endswith(f"/{ending}")):
                depth = folders + (place == len(forms))
                yield ending, (depth, place, number, ending != ids[ending], len(ending))
