"""List, fetch and verify datasets, and import a user's data: a manifest pins it as it is now."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import tomli_w
from msgspec.structs import asdict, replace

from imbench.errors import InputError
from imbench.formats.typed import Text, checked
from imbench.latex.encoding import readable
from imbench.manifests.dataset import Dataset
from imbench.manifests.describing import MANIFEST_NAME, TableOptions, describe
from imbench.manifests.loading import choose_split, load_split, require_formulas
from imbench.manifests.manifest import (
    FORMAT,
    Column,
    Manifest,
    ManifestFile,
    Source,
    SplitTable,
    builtin_manifests,
    check_encoding,
    read_manifest,
)
from imbench.manifests.sources.dataset_files import (
    ChangedError,
    DatasetFiles,
    brought_path,
    fingerprint,
    how_to_provide,
    write_fingerprints,
)
from imbench.manifests.sources.fetching import cached_copies, intact_copy
from imbench.manifests.sources.hub import rows_path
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


@dataclass(frozen=True)
class SplitCheck:
    split: str
    status: Literal["ok", "changed", "not pinned", "not fetched"]
    rows: int | None = None
    digest: str | None = None
    changes: tuple[str, ...] = ()


def list_builtins() -> list[dict[str, Any]]:
    """Give an entry for each built-in dataset. Nothing is fetched, or read from the cache."""
    return [_entry(read_manifest(path)) for path in builtin_manifests().values()]


def fetch_splits(data: str, split: str | None, progress: Progress | None = None) -> list[Dataset]:
    """Fetch, unpack and check one split, or all of them, images included."""
    data_files = DatasetFiles(describe(data, progress), progress)
    return [load_split(data_files, name, True)[0] for name in _chosen(data_files.manifest, split)]


def verify(data: str, split: str | None, progress: Progress | None = None) -> list[SplitCheck]:
    """Check what is on this machine. No source is fetched, or mended."""
    data_files = DatasetFiles(describe(data, progress), progress)
    verdicts = [_verdict(data_files, name) for name in _chosen(data_files.manifest, split)]
    if all(verdict.status == "not fetched" for verdict in verdicts):
        step = (
            how_to_provide(data_files.manifest)
            if data_files.manifest.bring
            else "Run `imbench data fetch`."
        )
        raise InputError(f"{data} is not on this machine, so there is nothing to verify. {step}")
    return verdicts


def _chosen(manifest: Manifest, split: str | None) -> list[str]:
    return [choose_split(manifest, split)[0]] if split else list(manifest.splits)


def _entry(manifest: Manifest) -> dict[str, Any]:
    keys = ("name", "version", "target", "image_treatment", "licence", "citation", "notes")
    sources = [
        {"file": source.name, "url": address.url}
        | ({address.algorithm: address.checksum} if address.checksum else {})
        | ({"revision": address.revision} if address.revision else {})
        for source in manifest.sources.values()
        for address in source.addresses
    ]
    if hub := manifest.hub:
        sources.append({"hub": hub.repository, "revision": hub.revision})
    return {
        **{key: getattr(manifest, key) for key in keys},
        "splits": {name: split.rows for name, split in manifest.splits.items()},
        "subsets": {k: n for split in manifest.splits.values() for k, n in split.subsets.items()},
        "pinned_by": _pinned_by(manifest),
        "sources": sources,
        "bring": how_to_provide(manifest) if manifest.bring else None,
        "fetched": [name for name in manifest.splits if _is_here(manifest, name)],
    }


def _pinned_by(manifest: Manifest) -> str:
    if manifest.bring:
        return "row counts; you bring the files"
    counted = any(split.rows for split in manifest.splits.values())
    if manifest.pinned_at_first_fetch:
        pins = "revision and row counts" if counted else "revision"
        return f"{pins}; no known checksum, so the first fetch records the digest"
    if all(source.has_checksums for source in manifest.sources.values()):
        return "checksums and row counts" if counted else "checksum; row counts are not known"
    return "revision, row counts and digests"


def _sources(manifest: Manifest, name: str, *, with_images: bool) -> Iterator[Source]:
    split = manifest.splits[name]
    names = [manifest.root, split.file, split.references or manifest.references]
    names.append(manifest.render_references)
    if with_images or not manifest.lists_rows:
        names.append(split.images or manifest.images)
    return (source for key, source in manifest.sources.items() if key in names)


def _is_here(manifest: Manifest, name: str) -> bool:
    file = manifest.splits[name].file
    if manifest.hub:
        return rows_path(manifest.hub, file).exists()
    if manifest.bring:
        return brought_path(manifest, file).exists()
    return all(map(cached_copies, _sources(manifest, name, with_images=False)))


def _verdict(data_files: DatasetFiles, name: str) -> SplitCheck:
    manifest = data_files.manifest
    damaged = tuple(
        f"{path} does not have the pinned {address.algorithm}, {address.checksum}"
        for source in _sources(manifest, name, with_images=True)
        if not intact_copy(source)
        for path, address in cached_copies(source).items()
    )
    if damaged:
        return SplitCheck(name, "changed", changes=damaged)
    if not _is_here(manifest, name):
        return SplitCheck(name, "not fetched")
    split = manifest.splits[name]
    remote = manifest.hub or not _has_local_part(manifest, name)
    pinned = bool(split.digest or remote)
    try:
        dataset, _ = load_split(data_files, name, False)
    except ChangedError as error:
        return SplitCheck(name, "changed", changes=tuple(error.changes))
    except InputError as error:
        # It loaded when it was pinned.
        if not split.digest:
            raise
        return SplitCheck(name, "changed", changes=(str(error),))
    return SplitCheck(name, "ok" if pinned else "not pinned", len(dataset.samples), dataset.digest)


def _has_local_part(manifest: Manifest, name: str) -> bool:
    split = manifest.splits[name]
    names = split.file, split.references or manifest.references, split.images or manifest.images
    fetched = manifest.sources.keys()
    return manifest.root not in fetched and any(key and key not in fetched for key in names)
