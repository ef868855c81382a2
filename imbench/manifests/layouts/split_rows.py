"""Read the rows of one split, with the reader that its manifest's layout names."""

from dataclasses import replace

from imbench.errors import InputError
from imbench.latex.katex2016 import normalize
from imbench.manifests.dataset import Sample, SplitRows
from imbench.manifests.layouts.label_files import (
    read_captioned,
    read_inks,
    read_names,
    read_numbered,
    read_parallel,
    read_split,
)
from imbench.manifests.layouts.table import read_table
from imbench.manifests.manifest import SUBSET, Split
from imbench.manifests.sources.dataset_files import DatasetFiles
from imbench.manifests.sources.hub import read_hub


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
