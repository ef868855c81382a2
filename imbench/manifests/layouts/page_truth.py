"""Recognise the files that hold the truth of whole pages, and read them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from imbench.errors import InputError
from imbench.formats.omnidocbench import is_annotation_file
from imbench.formats.pages import (
    MARKDOWN_SUFFIXES,
    Page,
    annotated_pages,
    files_in,
    formulas_in,
    is_block,
    is_test,
    page_of_blocks,
    pages_of_tests,
    read_page,
)
from imbench.formats.reading import read_rows
from imbench.formats.rows import IMAGE_SUFFIX, Row, table_suffix
from imbench.manifests.layouts.folders import IMAGE_FOLDERS, list_folder
from imbench.manifests.unicode_names import FileFinder, composed


class Truth(NamedTuple):
    kind: Literal["markdown", "omnidocbench", "olmocr", "pdf-parse-bench"]
    folder: Path
    files: list[Path]


def find_truth(path: Path) -> Truth | None:
    """Say which form of truth this file or folder has. A table of pages gives None."""
    folder, files = path.parent, [path]
    if path.is_dir():
        listing = list_folder(path)
        if "manifest.toml" in listing.files:
            return None
        if (inner := listing.container("ground_truth")) in listing.subfolders():
            return find_truth(path / str(inner))
        folder, files = path, [path / name for name in listing.files.values()]
    if annotations := list(filter(is_annotation_file, files)):
        main = [file for file in annotations if file.stem.lower() == "omnidocbench"]
        if len(main := main or annotations) > 1:
            raise InputError(f"{path} has both {main[0].name} and {main[1].name}. Give one file.")
        return Truth("omnidocbench", folder, main)
    if tests := [file for file in files if _starts_with(file, ".jsonl", is_test)]:
        return Truth("olmocr", folder, tests)
    documents = [file for file in files if table_suffix(file) == ".json"]
    if any(_starts_with(file, ".json", is_block) for file in documents):
        return Truth("pdf-parse-bench", folder, documents)
    if path.is_dir():
        found = files_in(path, MARKDOWN_SUFFIXES)
        files = sorted(file for file in found if file.stem.lower() != "readme")
    if files and files[0].suffix.lower() in MARKDOWN_SUFFIXES:
        return Truth("markdown", folder, files)
    return None


def _starts_with(path: Path, suffix: str, is_wanted: Callable[[Row], bool]) -> bool:
    with suppress(InputError):
        if table_suffix(path) == suffix:
            return any(map(is_wanted, filter(None, [next(read_rows(path), None)])))
    return False


def read_truth(truth: Truth, encoding: str | None) -> list[Page]:
    """Read the pages, with the images that lie beside them or in a folder such as `images`."""
    folder, files = truth.folder, truth.files
    match truth.kind:
        case "omnidocbench":
            pages = annotated_pages(files[0], encoding)
        case "olmocr":
            pages = pages_of_tests(
                (row, file.stem if len(files) > 1 else "")
                for file in files
                for row in read_rows(file, encoding=encoding)
            )
            if not pages:
                raise InputError(f"{files[0]} has no test whose `type` is `math`.")
        case "pdf-parse-bench":
            pages = [page_of_blocks(f.stem, read_rows(f, encoding=encoding)) for f in files]
        case "markdown":
            names = (file.relative_to(folder).with_suffix("").as_posix() for file in files)
            texts = (read_page(file, encoding) for file in files)
            pages = list(map(Page, map(composed, names), map(formulas_in, texts)))
    # pdf-parse-bench keeps its pages beside the folder of its truth.
    homes = [folder, folder.parent] if folder.name == "ground_truth" else [folder]
    images = dict(pair for home in homes for pair in _images(home.absolute(), pages))
    return [replace(page, image=images.get(page.id) or page.image) for page in pages]


def _images(folder: Path, pages: list[Page]) -> Iterator[tuple[str, Path]]:
    """Yield each image that may be a page's, by that page's id. A later one is a better one."""
    find = FileFinder().find
    for home in (*IMAGE_FOLDERS, "pdfs", ""):
        for inner in {Path(page.id).parent for page in pages}:
            if (place := find(folder / home / inner)).is_dir():
                for name in filter(IMAGE_SUFFIX.search, list_folder(place).pictures):
                    for page in Path(name).stem, name:
                        yield composed((inner / page).as_posix()), place / name
