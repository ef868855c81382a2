"""Find, fetch and unpack the files that a manifest names, and check a split against its pins."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import tomli_w

from imbench.errors import InputError, SetupError
from imbench.formats.reading import refuse_pickles
from imbench.formats.typed import read_toml
from imbench.manifests.dataset import Dataset, Sample
from imbench.manifests.digests import content_digest
from imbench.manifests.manifest import FORMAT, Manifest, Source, builtin_manifests
from imbench.manifests.sources.archives import is_archive, unpack, unpack_all, unpack_part
from imbench.manifests.sources.fetching import (
    FileDiffersError,
    cached_path,
    fetch,
    fetch_members,
    locked,
)
from imbench.manifests.sources.hub import rows_path
from imbench.manifests.unicode_names import FileFinder
from imbench.plurals import counted
from imbench.progress import Progress
from imbench.storage import cache_dir, read_bytes, replacing

MAX_RECORD_BYTES = 256 << 20

Fingerprints = dict[str, list[str | None]]
"""For each id, short hashes of its labels and of its image."""


NAME_SUFFIX = "-as-served"


def builtin_name(manifest: Manifest) -> str:
    """Return nothing for a manifest of the user's, whatever it calls itself."""
    return manifest.name if builtin_manifests().get(manifest.name) == manifest.origin else ""


def brought_folder(manifest: Manifest) -> Path:
    """Say where the user puts files that cannot be fetched."""
    name = builtin_name(manifest) or content_digest([[manifest.name, manifest.version]])[:16]
    return cache_dir() / "data" / name


def brought_path(manifest: Manifest, name: str) -> Path:
    """HME100K's files lie flat, or in a folder for their split, as `test/test_labels.txt`."""
    folder = brought_folder(manifest)
    places = folder / name, folder / name.partition("_")[0] / name
    return next(filter(Path.exists, places), places[0])


def how_to_provide(manifest: Manifest) -> str:
    return f"{manifest.bring} Put or link them in {brought_folder(manifest)}."


@dataclass(frozen=True)
class DatasetFiles:
    """Each file is fetched, checked or unpacked once, however many splits use it."""

    manifest: Manifest
    progress: Progress | None
    _found: dict[tuple[str, str], Path] = field(default_factory=dict)

    def file(self, name: str) -> Path:
        if ("file", name) not in self._found:
            with self._offering_what_was_served():
                self._found["file", name] = self._locate(name)
        return self._found["file", name]

    def folder(self, name: str) -> Path:
        """An archive stands for the folder that it holds."""
        if ("folder", name) not in self._found:
            self._found["folder", name] = self._opened(self.file(name))
        return self._found["folder", name]

    def members(self, source: Source, names: Set[str]) -> dict[str, Path]:
        """Get the files of these names from an archive, or from a folder on a server."""
        if source.is_folder:
            return fetch_members(source, names, self.progress)
        with self._offering_what_was_served():
            folder = unpack(source, names, self.progress)
        find = FileFinder().find
        return {name: find(folder / name) for name in names}

    @contextmanager
    def _offering_what_was_served(self) -> Iterator[None]:
        try:
            yield
        except FileDiffersError as error:
            path = _write_repinned(self.manifest, error.served, self._local_root)
            raise SetupError(
                f"{error}\nTo go on with it as a dataset of your own, whose scores may not compare "
                f"with those on {self.manifest.name}, give: --data {shlex.quote(str(path))}"
            ) from error

    def _locate(self, name: str) -> Path:
        manifest = self.manifest
        if name in manifest.sources:
            return fetch(manifest.sources[name], self.progress)
        if archive := manifest.sources.get(manifest.root or ""):
            return unpack_part(archive, name, self.progress)
        path = FileFinder().find(self._root / name)
        if manifest.bring and not path.exists():
            path = brought_path(manifest, name)
        if manifest.bring and not path.exists() and path.suffix:
            raise InputError(f"{manifest.name} lacks {name}. {how_to_provide(manifest)}")
        return path

    @property
    def _local_root(self) -> Path:
        if self.manifest.bring:
            return brought_folder(self.manifest)
        return FileFinder().find(self.manifest.folder / (self.manifest.root or ""))

    @cached_property
    def _root(self) -> Path:
        return self._opened(self._local_root)

    def _opened(self, path: Path) -> Path:
        refuse_pickles([path])
        return (unpack_all(path, self.progress) if is_archive(path) else path).absolute()


def _write_repinned(manifest: Manifest, served: Source, local_root: Path) -> Path:
    """Write a copy of the manifest that pins the file which its publisher now serves.

    The copy goes beside that file. `local_root` is where the manifest's paths start.
    """
    [address] = served.addresses
    keys = read_toml(Path(manifest.origin), FORMAT)
    keys["name"] = manifest.name.removesuffix(NAME_SUFFIX) + NAME_SUFFIX
    keys["notes"] = [*manifest.notes, f"{served.name} is not the file that {manifest.name} pins."]
    keys["sources"][served.name] = {"url": address.url, address.algorithm: address.checksum}
    if manifest.root not in manifest.sources:
        keys.pop("bring", None)
        keys["root"] = str(local_root.absolute())
    for split in keys["splits"].values():
        for pin in "rows", "digest", "fingerprints":
            split.pop(pin, None)
        # The images of a fetched list are beside the manifest, unless it says otherwise.
        fetched_list = manifest.layout in ("table", "opennmt") and split["file"] in manifest.sources
        if fetched_list and not manifest.images:
            split.setdefault("images", str(manifest.folder.absolute()))
    text = tomli_w.dumps(keys)
    path = cached_path(served, address).with_name(f"{content_digest([[text]])[:8]}.toml")
    with locked(path), replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return path


class ChangedError(InputError):
    """The data is not what was pinned."""

    def __init__(self, cause: str, changes: Sequence[str]) -> None:
        more = f"; and {len(changes) - 3:,} more" if len(changes) > 3 else ""
        named = f" Changed: {'; '.join(changes[:3])}{more}." if changes else ""
        super().__init__(f"{cause}.{named} Restore the data, or make the change a new version.")
        self.changes = [cause, *changes]


def fingerprint(samples: Sequence[Sample], images: Sequence[str | None]) -> Fingerprints:
    return {
        row.id: [
            _short(row.reference, row.render_reference, row.subset, *row.other_references),
            image and _short(image),
        ]
        for row, image in zip(samples, images, strict=True)
    }


def write_fingerprints(path: Path, digest: str, rows: Fingerprints) -> None:
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(row)}" for name, row in rows.items())
    with replacing(path) as scratch:
        scratch.write_text(f'{{"digest": "{digest}", "rows": {{\n{lines}\n}}}}\n', encoding="ascii")


def check_pins(manifest: Manifest, dataset: Dataset, images: Sequence[str | None]) -> None:
    """Raises `ChangedError`. Content with no checksum is recorded the first time that it passes."""
    split = manifest.splits[dataset.split]
    record = manifest.folder / split.fingerprints if split.fingerprints else None
    cause = next(_differences(manifest, dataset), None)
    if not (cause or split.digest) and manifest.pinned_at_first_fetch:
        record = _first_fetch(manifest, dataset.split)
        with locked(record):
            if not record.exists():
                write_fingerprints(record, dataset.digest, fingerprint(dataset.samples, images))
        if _read(record)[0] != dataset.digest:
            cause = (
                f"Split {dataset.split!r} of {manifest.name} is not what was first fetched, "
                f"as recorded in {record}"
            )
    if cause:
        before = _read(record)[1] if record and record.exists() else None
        now = fingerprint(dataset.samples, images)
        raise ChangedError(cause, list(_changes(before, now)) if before else [])


def _short(*parts: str) -> str:
    return content_digest([parts])[:12]


def _first_fetch(manifest: Manifest, split: str) -> Path:
    if manifest.hub:
        # The same rows have one record, whatever name a manifest gives them.
        rows = rows_path(manifest.hub, manifest.splits[split].file).parent.name
        what = [rows, manifest.image_treatment, str(manifest.normalize_references)]
    else:
        sources = sorted(source.key for source in manifest.sources.values())
        what = [manifest.name, manifest.version, split, *sources]
    key = content_digest([what])
    return cache_dir() / "data" / "first-fetches" / f"{key[:32]}.json"


def _differences(manifest: Manifest, dataset: Dataset) -> Iterator[str]:
    split, count = manifest.splits[dataset.split], len(dataset.samples)
    found = Counter(sample.subset for sample in dataset.samples)
    for subset, rows in split.subsets.items():
        if rows not in (None, found[subset]):
            yield (
                f"{manifest.origin} expects {counted(rows, 'row')} in subset {subset!r}, "
                f"and the data has {found[subset]:,}"
            )
    if split.rows not in (None, count):
        yield (
            f"{manifest.origin} expects {counted(split.rows, 'row')} in split {dataset.split!r}, "
            f"and {split.file} has {count:,}"
        )
    if split.digest and split.digest.lower() != dataset.digest:
        yield (
            f"{manifest.origin} pins the digest {split.digest} for split {dataset.split!r}, "
            f"and the rows and images here give {dataset.digest}"
        )


def _read(path: Path) -> tuple[str, Fingerprints]:
    try:
        record = json.loads(read_bytes(path, MAX_RECORD_BYTES))
        rows = {name: [labels, image] for name, (labels, image) in record["rows"].items()}
        return record["digest"], rows
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it should hold the rows' fingerprints.") from error


def _changes(before: Fingerprints, now: Fingerprints) -> Iterator[str]:
    for name, (labels, image) in before.items():
        if name not in now:
            yield f"row {name} is gone"
            continue
        if now[name][0] != labels:
            yield f"row {name} has another reference or subset"
        if now[name][1] != image:
            yield f"row {name} has {'another' if now[name][1] else 'lost its'} image"
    yield from (f"row {name} is new" for name in now if name not in before)
