"""This writes a manifest that pins a user's data as it is now. The data is not copied."""

import os
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

import tomli_w
from msgspec.structs import asdict, replace

from imbench.errors import InputError
from imbench.formats.typed import Text, checked
from imbench.latex.text import readable
from imbench.manifests.dataset import Dataset
from imbench.manifests.describing import MANIFEST_NAME, TableOptions, describe
from imbench.manifests.loading import load_split, require_formulas
from imbench.manifests.manifest import (
    FORMAT,
    Column,
    Manifest,
    ManifestFile,
    SplitTable,
    check_encoding,
)
from imbench.manifests.sources.dataset_files import DatasetFiles, fingerprint, write_fingerprints
from imbench.progress import Progress
from imbench.storage import real_path, replacing


def import_data(
    data: str,
    out: Path | None = None,
    *,
    images: Path | None = None,
    columns: dict[str, str] | None = None,
    progress: Progress | None = None,
    **declared: Any,
) -> tuple[Path, list[Dataset]]:
    """Return the manifest's path and its splits. `declared` are manifest keys, such as `name`."""
    checked(columns or {}, dict[Column, Text], "--column")
    options = TableOptions(tuple((columns or {}).items()), declared.get("encoding"))
    manifest = _declare(describe(data, progress, options=options), images, declared)
    if absent := [name for key, name in options.columns if key not in manifest.columns]:
        raise InputError(f"--column: {data} is not a table with a column {absent[0]!r}.")
    out = out or Path(f"{quote(manifest.name, safe='')}.toml")
    if out.suffix.lower() != ".toml":
        out /= MANIFEST_NAME
    if out.exists():
        raise InputError(f"{out} is there already, and pins a version. Choose another --out.")
    data_files = DatasetFiles(manifest, progress)
    loaded = {name: load_split(data_files, name, False) for name in manifest.splits}
    splits, records = {}, {}
    for name, (dataset, checksums) in loaded.items():
        record = out.with_name(f"{out.stem}.{quote(name, safe='')}.fingerprints")
        records[record] = dataset.digest, fingerprint(dataset.samples, checksums)
        counts = Counter(sample.subset for sample in dataset.samples)
        splits[name] = replace(
            manifest.splits[name],
            subsets={subset: counts[subset] for subset in manifest.splits[name].subsets},
            rows=len(dataset.samples),
            digest=dataset.digest,
            fingerprints=record.name,
        )
    root = None if manifest.hub else _root(manifest, out)
    text = _toml(replace(manifest, splits=splits, root=root))
    for line in text.splitlines():
        if readable(line) != line:
            raise InputError(f"A manifest is UTF-8, and cannot hold {line[:200]!a}. Rename it.")
    for record, content in records.items():
        write_fingerprints(record, *content)
    with replacing(out) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return out, [dataset for dataset, _ in loaded.values()]


def _declare(manifest: Manifest, images: Path | None, declared: dict[str, Any]) -> Manifest:
    if manifest.version and not manifest.hub:
        raise InputError(f"{manifest.origin} is a manifest already. Import the data that it names.")
    require_formulas(manifest)
    name = manifest.name if Path(manifest.origin).is_dir() else manifest.name.split(".")[0]
    given = {key: value for key, value in declared.items() if value}
    if "encoding" in given:
        check_encoding(given["encoding"], manifest.layout, manifest.origin)
    if images:
        if not images.exists() or manifest.layout in ("hub", "inkml"):
            cause = (
                "is not there" if not images.exists() else "has no use: the rows hold the images"
            )
            raise InputError(f"--images {images} {cause}.")
        # A path cannot lead out of an archive.
        place = real_path(images) if manifest.root else _relative(images, manifest.folder)
        splits = {key: replace(split, images=None) for key, split in manifest.splits.items()}
        manifest = replace(manifest, images=str(place), splits=splits)
    return replace(replace(manifest, name=name or "data", version="1"), **given)


def _relative(path: Path, start: Path) -> str:
    return Path(os.path.relpath(real_path(path), real_path(start))).as_posix()


def _root(manifest: Manifest, out: Path) -> str | None:
    root = _relative(manifest.folder / (manifest.root or ""), out.parent)
    return None if root == "." else root


def _toml(manifest: Manifest) -> str:
    keys = {
        key: getattr(manifest, key) for key in ManifestFile.__struct_fields__ if key != "format"
    }
    keys["hub"] = manifest.hub and _given(asdict(manifest.hub))
    keys["splits"] = {
        name: _given({key: getattr(split, key) for key in SplitTable.__struct_fields__})
        for name, split in manifest.splits.items()
    }
    return tomli_w.dumps({"format": FORMAT, **_given(keys)})


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}
