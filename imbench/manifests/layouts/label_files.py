"""Read the rows of one split, in the layout that its manifest names.

The layouts with labels in text or InkML files are read here: im2markup's lists (which LaTeX_OCR
uses too), OpenNMT's parallel files, captions, numbered lines and InkML.
"""

import codecs
import re
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path, PureWindowsPath

from imbench.errors import InputError
from imbench.formats.pages import read_page
from imbench.formats.rows import IMAGE_SUFFIX
from imbench.latex.katex2016 import normalize
from imbench.manifests.dataset import DEFAULT_SPLIT, Sample, SplitRows, number_repeats
from imbench.manifests.images.inkml import INK_SUFFIX, read_ink
from imbench.manifests.layouts.table import read_table
from imbench.manifests.manifest import SUBSET, Split
from imbench.manifests.sources.dataset_files import DatasetFiles
from imbench.manifests.sources.hub import read_hub
from imbench.manifests.unicode_names import composed
from imbench.plurals import counted
from imbench.storage import read_bytes

MAX_FILE_BYTES = 1 << 30

_WORD = re.compile(r"\S+", re.ASCII)
_INDEX = re.compile(r"[0-9]{1,18}")


def read_split_rows(data_files: DatasetFiles, name: str) -> SplitRows:
    rows = _read_layout(data_files, name, data_files.manifest.splits[name])
    if not data_files.manifest.normalize_references:
        return rows
    samples = [replace(row, reference=normalize(row.reference)) for row in rows.samples]
    return replace(rows, samples=samples)


def _read_layout(data_files: DatasetFiles, name: str, split: Split) -> SplitRows:
    manifest = data_files.manifest
    references, images = split.references or manifest.references, split.images or manifest.images
    encoding = manifest.encoding or "UTF-8"
    match manifest.layout:
        case "hub":
            assert manifest.hub
            return read_hub(manifest.hub, split.file, data_files.progress)
        case "inkml":
            return read_inks(data_files.folder(split.file))
        case "captions":
            return read_captioned(
                data_files.file(split.file),
                data_files.folder(images) if images else None,
                manifest.encoding,
            )
        case "opennmt":
            assert references
            return read_parallel(data_files.file(split.file), data_files.file(references), encoding)
        case "numbered":
            assert images
            parts = [
                read_numbered(
                    data_files.file(split.file.replace(SUBSET, subset)),
                    data_files.folder(images.replace(SUBSET, subset)),
                    encoding,
                    subset,
                )
                for subset in split.subsets or [""]
            ]
            unused = tuple(label for part in parts for label in part.unused_labels)
            return SplitRows([sample for part in parts for sample in part.samples], unused)
        case "table":
            return SplitRows(list(split.samples) or _table_split(data_files, name))
        case "im2markup":
            if not references:
                return read_names(data_files.file(split.file))
            split_list, texts = data_files.file(split.file), data_files.file(references)
            raw = data_files.file(manifest.render_references or references)
            rows = read_split(split_list, texts, raw, manifest.encoding)
            # The rest of a list that all splits share belongs to the others.
            return rows if split.references else replace(rows, unused_labels=())


def _table_split(data_files: DatasetFiles, name: str) -> list[Sample]:
    path = data_files.file(data_files.manifest.splits[name].file)
    splits = read_table(path, name, data_files.manifest.columns, data_files.manifest.encoding)
    if name not in splits:
        names = ", ".join(map(repr, list(splits)[:20]))
        raise InputError(f"{path} has no split {name!r}. It has: {names}.")
    return splits[name]


def read_records(path: Path) -> list[str]:
    """Return the file's lines, empty ones included, without their LF.

    As in im2markup, only LF ends a record. A CR is part of its record.
    Bytes that are not UTF-8 become surrogate escapes.
    """
    content = read_bytes(path, MAX_FILE_BYTES)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is saved as UTF-16. Save it as UTF-8.")
    records = content.removeprefix(codecs.BOM_UTF8).decode("utf-8", "surrogateescape").split("\n")
    if not records[-1]:
        records.pop()
    return records


def read_labels(path: Path, encoding: str | None) -> list[str]:
    """Return the records as text in `encoding`, or as `read_records` keeps them if it is None."""
    # Every scorer trims a final CR, so a copy saved with CRLF is the same data.
    records = [record.rstrip("\r") for record in read_records(path)]
    if len(records) == 1 and "\r" in records[0]:
        raise InputError(f"The lines of {path} end with CR alone. Save it with LF or CRLF.")
    if encoding is None:
        return records
    for index, record in enumerate(records):
        try:
            records[index] = record.encode("utf-8", "surrogateescape").decode(encoding)
        except UnicodeDecodeError as error:
            raise InputError(
                f"{path}, line {index + 1}: byte 0x{error.object[error.start]:02X} is not "
                f"{encoding}. Save the file as UTF-8, or declare its encoding with "
                "`imbench data import --encoding`."
            ) from error
    return records


def read_entries(split_list: Path) -> list[tuple[int, str, int]]:
    """Return the line, image name and formula index of each row of an im2markup list."""
    lines = enumerate(map(_WORD.findall, read_labels(split_list, None)), 1)
    return [(n, *_entry(words, f"{split_list}, line {n}")) for n, words in lines if words]


def read_names(split_list: Path) -> SplitRows:
    """Read an im2markup list whose formulas are not there."""
    rows = (Sample(name, name, "", "", Path(name)) for _, name, _ in read_entries(split_list))
    return SplitRows(number_repeats(rows, split_list))


def read_split(split_list: Path, references: Path, raw: Path, encoding: str | None) -> SplitRows:
    """Read an im2markup list, whose rows point into the two lists of formulas."""
    texts, sources = read_labels(references, encoding), read_labels(raw, encoding)
    count = min(len(texts), len(sources))
    if any(texts[count:]) or any(sources[count:]):
        raise InputError(
            f"{references} has {counted(len(texts), 'formula')} and {raw} has "
            f"{len(sources):,}, so they do not line up. Use copies that no editor has saved: "
            "only LF ends a formula, and some formulas hold a CR."
        )
    samples, used = [], set()
    for number, name, index in read_entries(split_list):
        if index >= count:
            raise InputError(
                f"{split_list}, line {number}: there is no formula {index}, since "
                f"{references.name} has {count:,}, counted from 0. "
                "Use the list of formulas that belongs to this split."
            )
        samples.append(
            Sample(name, name, texts[index], sources[index], Path(name), render_verbatim=True)
        )
        used.add(index)
    return SplitRows(number_repeats(samples, split_list), _unused_lines(references, texts, used))


def _unused_lines(path: Path, labels: list[str], used: set[int]) -> tuple[str, ...]:
    unused = (index for index, label in enumerate(labels) if index not in used and label.strip())
    return tuple(f"{path.name}, line {index + 1}" for index in unused)


def _entry(words: list[str], where: str) -> tuple[str, int]:
    match words:
        case [name, index] if _INDEX.fullmatch(index):
            return name, int(index)
        case [index, stem, _render_type] if _INDEX.fullmatch(index):
            return f"{stem}.png", int(index)
    found = " ".join(words)[:80]
    raise InputError(f"{where}: expected `NAME.png INDEX` or `INDEX NAME TYPE`, found {found!r}.")


def read_parallel(source: Path, target: Path, encoding: str) -> SplitRows:
    """Read OpenNMT's files: line N of `source` names the image that line N of `target` labels."""
    names = [name.strip() for name in read_labels(source, encoding)]
    labels = read_labels(target, encoding)
    samples = []
    for number, (name, label) in enumerate(zip_longest(names, labels), 1):
        if name and label is not None:
            samples.append(Sample(name, name, label, label, Path(name.replace("\\", "/"))))
        elif name or (label and label.strip()):
            raise InputError(
                f"{source} has {counted(len(names), 'line')} and {target} has {len(labels):,}, "
                f"and line {number} has no {'formula' if name else 'image name'}, so they do not "
                "line up."
            )
    return SplitRows(number_repeats(samples, source))


def is_picture(name: str) -> bool:
    return bool(IMAGE_SUFFIX.search(name)) and not name.startswith(".")


def pictures(folder: Path, pattern: str = "**/*") -> list[Path]:
    """List the images and InkML files, in an order that is the same on every machine."""
    paths = (path for path in folder.absolute().glob(pattern) if is_picture(path.name))
    return sorted(paths, key=lambda path: path.parts)


def read_captioned(captions: Path, folder: Path | None, encoding: str | None) -> SplitRows:
    """Each caption names its image: in full, without the extension, or without WAP's `_0` too."""
    if captions.is_dir():
        return _read_label_per_image(captions, folder or captions, encoding)
    rows, *others = read_table(captions, DEFAULT_SPLIT, encoding=encoding).values()
    if others:
        raise InputError(f"{captions} has a `split` column. Give it the ending .tsv or .csv.")
    if folder is None:
        return SplitRows(
            [
                replace(row, image=row.image and captions.parent.absolute() / row.image)
                for row in rows
            ]
        )
    index: dict[str, list[Path]] = {}
    # The caption file's own folder may hold anything below it.
    beside = folder.resolve() == captions.parent.resolve()
    for path in pictures(folder, "*" if beside else "**/*"):
        for key in path.name, path.stem:
            index.setdefault(composed(key), []).append(path)
    samples = []
    for row in rows:
        written = PureWindowsPath(row.image or row.name)
        given = PureWindowsPath(composed(str(written)))
        stem = given.stem if is_picture(given.name) else given.name
        found = index.get(given.name) or index.get(stem) or index.get(f"{stem}_0") or []
        if len(given.parts) > 1 and len(found) > 1:
            inside = [path for path in found if composed(path.parent.name) == given.parent.name]
            found = inside or found
        # Of two names that differ only in their Unicode form, the one written is meant.
        found = [path for path in found if written.name in (path.name, path.stem)] or found
        # An image beside the InkML that it was drawn from is the published form.
        found = [path for path in found if path.suffix.lower() != INK_SUFFIX] or found
        if len(found) > 1:
            raise InputError(
                f"{captions}: the name {row.name!r} fits both {found[0]} and {found[1]}. "
                "Remove one, or name the right folder with `imbench data import --images`."
            )
        samples.append(replace(row, image=found[0] if found else folder.absolute() / written.name))
    return SplitRows(samples)


def label_names(image: str) -> list[str]:
    """List, in lower case, the names that the file with an image's label may have."""
    stems = image.rpartition(".")[0], image
    return [(stem + end).lower() for end in (".txt", ".gt.txt", ".tex") for stem in stems]


def _read_label_per_image(labels: Path, folder: Path, encoding: str | None) -> SplitRows:
    """An image with no text file has an empty reference."""
    files = {path.name.lower(): path for path in labels.iterdir()}
    samples = []
    for image in pictures(folder, "*"):
        found = next(filter(None, map(files.get, label_names(image.name))), None)
        label = read_page(found, encoding).strip() if found else ""
        samples.append(Sample(image.name, image.name, label, label, image))
    return SplitRows(samples)


def read_numbered(labels: Path, folder: Path, encoding: str, subset: str) -> SplitRows:
    """Image N has line N, counted from 0, for its label. A line with no image is not a row."""
    lines = read_labels(labels, encoding)
    numbered: dict[int, Path] = {}
    for path in pictures(folder):
        if not (path.stem.isascii() and path.stem.isdigit()):
            raise InputError(f"{path} is not named by a number, so no line of {labels} labels it.")
        number = int(path.stem)
        if number >= len(lines):
            raise InputError(
                f"{path} has no label: {labels} has {counted(len(lines), 'line')}, from 0."
            )
        if numbered.setdefault(number, path) != path:
            raise InputError(f"{path} and {numbered[number]} have the same number. Remove one.")
    if not numbered:
        raise InputError(f"{folder} has no images, and they say which lines of {labels} are rows.")
    samples = []
    for number, path in sorted(numbered.items()):
        name = f"{subset}/{path.name}" if subset else path.name
        samples.append(Sample(name, name, lines[number], lines[number], path, subset))
    return SplitRows(samples, _unused_lines(labels, lines, set(numbered)))


def read_inks(folder: Path) -> SplitRows:
    """Make a row of each InkML file. One that cannot be read has an empty reference."""
    paths = [path for path in pictures(folder) if path.suffix.lower() == INK_SUFFIX]
    samples, faults = [], []
    for path in paths:
        try:
            label = read_ink(path).label()
        except InputError as error:
            label = ""
            faults.append(str(error).replace(str(path), path.name))
        samples.append(Sample(path.stem, path.stem, label, label, path))
    if faults and len(faults) == len(paths):
        raise InputError(f"No InkML file in {folder} gives a label. {faults[0]}")
    notes = (f"InkML files that give no label: {len(faults):,}. {faults[0]}",) if faults else ()
    return SplitRows(number_repeats(samples, folder), notes=notes)
