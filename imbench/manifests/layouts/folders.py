"""A folder implies a manifest, by the names of its files."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from imbench.errors import InputError
from imbench.formats.omnidocbench import is_annotation_file
from imbench.formats.reading import TABLE_SUFFIXES
from imbench.formats.rows import table_suffix
from imbench.manifests.dataset import DEFAULT_SPLIT
from imbench.manifests.images.inkml import INK_SUFFIX
from imbench.manifests.layouts.label_files import is_picture, label_names, read_records
from imbench.manifests.manifest import SUBSET, Layout, Manifest, Split
from imbench.manifests.sources.archives import is_archive

SPLIT_WORDS = ("train", "validate", "validation", "valid", "val", "dev", "test")
IMAGE_FOLDERS = ("images_processed", "formula_images_processed", "images", "img", "imgs")

_LABEL_FOLDERS = ("labels", "formulas", "latex", "gt")
_CAPTIONS = re.compile(r"(.*?)[-_. ]?(?:caption|label)s?(?:[-_. ](.*))?\.txt")
_NAME_FIRST = re.compile(r"[\w./-]+\t|[\w./\\-]*\d\.[a-zA-Z]{3,4}\b|\d{3,} ")


@dataclass(frozen=True)
class FolderListing:
    """These are a folder's entries, as paths from it, by their names in lower case."""

    folder: Path
    files: dict[str, str]
    containers: dict[str, str]
    """These are folders and archives."""
    pictures: list[str]

    def inside(self, name: str) -> "FolderListing":
        return list_folder(self.folder / name)

    def subfolders(self) -> list[str]:
        return [name for name in self.containers.values() if (self.folder / name).is_dir()]

    def container(self, *names: str) -> str | None:
        """Return the first that is there, as a folder or else as an archive."""
        found = (
            real
            for name in names
            for lower, real in sorted(self.containers.items())
            if lower == name or (lower.split(".")[0] == name and is_archive(self.folder / real))
        )
        return next(found, None)

    def manifest(self, layout: Layout, splits: dict[str, Split], **keys: Any) -> Manifest | None:
        name = self.folder.resolve().name
        return Manifest(self.folder, self.folder, name, layout, splits, **keys) if splits else None


def list_folder(folder: Path) -> FolderListing:
    listing = FolderListing(folder, {}, {}, [])
    try:
        with os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                name = entry.name
                if is_picture(name):
                    listing.pictures.append(name)
                elif not name.startswith((".", "__MACOSX")):
                    holds = entry.is_dir() or is_archive(folder / name)
                    (listing.containers if holds else listing.files)[name.lower()] = name
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error
    return listing


def list_layouts(listing: FolderListing) -> Iterator[Manifest]:
    """Yield each layout of plain lists that the folder has."""
    return filter(None, (find(listing) for find in (_im2markup, _latex_ocr, _opennmt, _numbered)))


def layouts(listing: FolderListing) -> Iterator[Manifest]:
    """Yield each layout that the folder has, the most particular first."""
    yield from list_layouts(listing)
    yield from filter(
        None, (find(listing) for find in (_captions, _tables, _inks, _label_per_image))
    )


def split_word(name: str) -> str | None:
    return next((word for word in _words(name) if word in SPLIT_WORDS), None)


def caption_images(listing: FolderListing, captions: str) -> str | None:
    """Name the folder or archive beside a caption file that holds its images."""
    found = _CAPTIONS.fullmatch(captions.lower())
    key = set(_words(" ".join(found.groups("")) if found else Path(captions).stem))
    fitting = [
        real for name, real in listing.containers.items() if key and key <= set(_words(name))
    ]
    # Published bitmaps before strokes, and a folder before the archive that it came from.
    fitting = [name for name in fitting if "inkml" not in name.lower()] or fitting
    fitting = [name for name in fitting if (listing.folder / name).is_dir()] or fitting
    if len(fitting) > 1:
        fitting = [name for name in fitting if name.lower().endswith(IMAGE_FOLDERS)] or fitting
    if len(fitting) > 1:
        return None
    beside = "." if listing.pictures else None
    return fitting[0] if fitting else listing.container(*IMAGE_FOLDERS) or beside


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _by_name(listing: FolderListing, splits: Iterable[tuple[str, Split]]) -> dict[str, Split]:
    named: dict[str, Split] = {}
    for name, split in splits:
        if named.setdefault(name, split) is not split:
            raise InputError(
                f"{listing.folder} has both {named[name].file} and {split.file} for the split "
                f"{name!r}. Give the file that you mean."
            )
    return named


def _im2markup(listing: FolderListing) -> Manifest | None:
    def first(*names: str) -> str | None:
        spellings = (prefix + name for name in names for prefix in ("", "im2latex_"))
        return next((listing.files[name] for name in spellings if name in listing.files), None)

    normalised, raw = first("formulas.norm.lst"), first("formulas.lst")
    # Without formulas only the names matter, and the raw lists have them all.
    endings = ("_filter.lst", ".lst") if normalised or raw else (".lst", "_filter.lst")
    splits = {
        split: Split(file)
        for split in SPLIT_WORDS
        if (file := first(*(split + ending for ending in endings)))
    }
    processed = listing.container("images_processed", "formula_images_processed")
    pages = None if processed else listing.container("images", "formula_images")
    notes = []
    if not (normalised or raw):
        notes.append("There is no list of formulas: the rows are names, with empty references.")
    elif not normalised:
        notes.append(f"There is no normalised list, so text metrics use the raw {raw}.")
    elif not raw:
        notes.append(f"There is no raw list, so render metrics use the normalised {normalised}.")
    if pages:
        notes.append(f"The images in {pages} are taken as raw pages: cropped, padded and halved.")
    return listing.manifest(
        "im2markup",
        splits,
        references=normalised or raw,
        render_references=raw,
        images=processed or pages,
        image_treatment="im2markup" if pages else "none",
        notes=tuple(notes),
    )


def _latex_ocr(listing: FolderListing) -> Manifest | None:
    files, containers = dict(listing.files), dict(listing.containers)
    # LaTeX_OCR_PRO sorts the same files into three folders.
    for name in listing.subfolders():
        if name.lower() in ("formulas", "matching", "images"):
            inner = listing.inside(name)
            files |= {key: f"{name}/{real}" for key, real in inner.files.items()}
            containers |= {key: f"{name}/{real}" for key, real in inner.containers.items()}
    matched, numbered = {}, {}
    for name, formulas in files.items():
        if (split := name.removesuffix(".formulas.norm.txt")) != name:
            images = replace(listing, containers=containers).container(f"images_{split}")
            if matching := files.get(f"{split}.matching.txt"):
                matched[split] = Split(matching, references=formulas, images=images)
            elif images:
                numbered[split] = Split(formulas, images=images)
    return listing.manifest("im2markup", matched) or listing.manifest("numbered", numbered)


def _opennmt(listing: FolderListing) -> Manifest | None:
    splits = {
        found[1]: Split(real, references=target)
        for name, real in listing.files.items()
        if (found := re.fullmatch(r"src-(.+)\.txt", name))
        and (target := listing.files.get(f"tgt-{found[1]}.txt"))
    }
    return listing.manifest("opennmt", splits, images=listing.container(*IMAGE_FOLDERS))


def _captions(listing: FolderListing) -> Manifest | None:
    own = listing.folder.name.lower()
    own = own if own in SPLIT_WORDS else DEFAULT_SPLIT

    def found_in(inner: FolderListing, folder: str) -> Iterator[tuple[str, Split]]:
        for name, real in inner.files.items():
            if found := _CAPTIONS.fullmatch(name):
                images = caption_images(inner, real)
                place = images and Path(folder, images).as_posix()
                split = Split(Path(folder, real).as_posix(), images=place)
                yield (
                    "_".join(filter(None, found.groups())) or folder.lower() or own,
                    split,
                )

    splits = list(found_in(listing, "")) or [
        split for name in listing.subfolders() for split in found_in(listing.inside(name), name)
    ]
    return listing.manifest("captions", _by_name(listing, splits), image_treatment="dark-ink")


def _numbered(listing: FolderListing) -> Manifest | None:
    def is_numbered(folder: str | None) -> bool:
        names = listing.inside(folder).pictures if folder in listing.subfolders() else []
        return bool(names) and Path(names[0]).stem.isdigit()

    def is_captioned(text: str) -> bool:
        return any(map(_NAME_FIRST.match, read_records(listing.folder / text)[:5]))

    texts = [real for name, real in listing.files.items() if name.endswith(".txt")]
    own = [text for text in texts if is_numbered(text[:-4]) and not is_captioned(text)]
    if own and not all(split_word(text) for text in own):
        subsets = dict.fromkeys(text[:-4] for text in own)
        split = Split(f"{SUBSET}{own[0][-4:]}", images=SUBSET, subsets=subsets)
        return listing.manifest("numbered", {DEFAULT_SPLIT: split})
    splits = {text[:-4].lower(): Split(text, images=text[:-4]) for text in own}
    # UniMER-1M: one list, and `images`.
    lists = [text for text in texts if text[:-4].lower() in SPLIT_WORDS]
    images = listing.container(*IMAGE_FOLDERS)
    if not own and len(lists) == 1 and is_numbered(images) and not is_captioned(lists[0]):
        splits = {lists[0][:-4].lower(): Split(lists[0], images=images)}
    return listing.manifest("numbered", splits)


def _tables(listing: FolderListing) -> Manifest | None:
    # Excel keeps `~$NAME.xlsx` beside a workbook that is open.
    files = [real for real in listing.files.values() if not real.startswith("~$")]
    tables = [file for file in files if table_suffix(Path(file)) in TABLE_SUFFIXES]
    # A workbook or a compressed file beside a plain table is most likely a copy, or a result.
    tables = [file for file in tables if not file.lower().endswith((".xlsx", ".gz"))] or tables
    named = [(word, Split(table)) for table in tables if (word := split_word(table))]
    if not named:
        main = [table for table in tables if _stem(table) in ("data", "metadata")]
        main = main or [table for table in tables if _stem(table) == "omnidocbench"]
        main = main or [table for table in tables if is_annotation_file(listing.folder / table)]
        named = [(DEFAULT_SPLIT, Split(table)) for table in main or tables]
    # Donut and Hugging Face's image folders keep a table in the folder of each split.
    named = named or [
        (folder.lower(), Split(f"{folder}/{real}"))
        for folder in listing.subfolders()
        if folder.lower() in SPLIT_WORDS and len(listing.subfolders()) > 1
        for name, real in listing.inside(folder).files.items()
        if _stem(name) == "metadata" and table_suffix(Path(name)) in TABLE_SUFFIXES
    ]
    return listing.manifest("table", _by_name(listing, named))


def _stem(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).stem


def _inks(listing: FolderListing) -> Manifest | None:
    def has_ink(inner: FolderListing, depth: int) -> bool:
        if any(name.lower().endswith(INK_SUFFIX) for name in inner.pictures):
            return True
        return depth > 0 and any(has_ink(inner.inside(n), depth - 1) for n in inner.subfolders())

    if has_ink(listing, 0):
        return listing.manifest(
            "inkml", {split_word(listing.folder.name) or DEFAULT_SPLIT: Split(".")}
        )
    # CROHME 2023 keeps its splits in INKML, beside images and label graphs.
    above = listing.container("inkml") or "."
    if above not in listing.subfolders():
        above = "."
    inner = listing.inside(above)
    folders = [name for name in inner.subfolders() if has_ink(inner.inside(name), 2)]
    if any(name.lower() in SPLIT_WORDS for name in folders):
        splits = {name.lower(): Split(Path(above, name).as_posix()) for name in folders}
        return listing.manifest("inkml", splits)
    if len(words := {split_word(name) for name in folders}) > 1:
        raise InputError(
            f"{listing.folder} has InkML of several splits, in {', '.join(folders[:6])}. "
            "Call the folders train, valid and test, or give one of them."
        )
    name = next(iter(words), None) or split_word(listing.folder.name) or DEFAULT_SPLIT
    return listing.manifest("inkml", {name: Split(above)} if folders else {})


def _label_per_image(listing: FolderListing) -> Manifest | None:
    """Find a text file for each image: beside it, or in a folder of labels beside the images."""

    def split_in(inner: FolderListing, folder: str) -> Split | None:
        homes = [(".", ".")]
        if (images := inner.container(*IMAGE_FOLDERS)) in inner.subfolders():
            homes += [
                (str(images), name)
                for name in inner.subfolders()
                if name.lower() in (*_LABEL_FOLDERS, *IMAGE_FOLDERS)
            ]
        for images, labels in homes:
            names, files = inner.inside(images).pictures, inner.inside(labels).files
            labelled = sum(any(label in files for label in label_names(name)) for name in names)
            if names and 2 * labelled >= len(names):
                return Split(
                    Path(folder, labels).as_posix(), images=Path(folder, images).as_posix()
                )
        return None

    folders = {name.lower(): name for name in listing.subfolders() if name.lower() in SPLIT_WORDS}
    splits = {
        name: split
        for name, folder in (folders or {DEFAULT_SPLIT: "."}).items()
        if (split := split_in(listing.inside(folder), folder))
    }
    return listing.manifest("captions", splits)
