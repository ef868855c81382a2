"""Find the files that a manifest names, fetching and unpacking them if necessary."""

import shlex
from collections.abc import Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import tomli_w

from imbench.errors import InputError, SetupError
from imbench.formats.reading import refuse_pickles
from imbench.formats.typed import read_toml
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
from imbench.manifests.unicode_names import FileFinder
from imbench.progress import Progress
from imbench.storage import cache_dir, replacing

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
