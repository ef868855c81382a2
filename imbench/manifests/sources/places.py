"""Where the files that a manifest names are, once they are fetched and unpacked."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from imbench.errors import InputError
from imbench.manifests.digests import content_digest
from imbench.manifests.manifest import Manifest, builtin_manifests
from imbench.manifests.sources.archives import is_archive, unpack_all, unpack_part
from imbench.manifests.sources.fetching import fetch
from imbench.progress import Progress
from imbench.storage import cache_dir


def builtin_name(manifest: Manifest) -> str:
    """Empty for a manifest of the user's, whatever it calls itself."""
    return manifest.name if builtin_manifests().get(manifest.name) == manifest.origin else ""


def brought_folder(manifest: Manifest) -> Path:
    """Where the user puts files that cannot be fetched."""
    name = builtin_name(manifest) or content_digest([[manifest.name, manifest.version]])[:16]
    return cache_dir() / "data" / name


def instruction(manifest: Manifest) -> str:
    return f"{manifest.bring} Put or link them in {brought_folder(manifest)}."


@dataclass(frozen=True)
class Places:
    """Each file is fetched, checked or unpacked once, however many splits use it."""

    manifest: Manifest
    progress: Progress | None
    _found: dict[tuple[str, str], Path] = field(default_factory=dict)

    def file(self, name: str) -> Path:
        if ("file", name) not in self._found:
            self._found["file", name] = self._locate(name)
        return self._found["file", name]

    def folder(self, name: str) -> Path:
        """An archive stands for the folder that it holds."""
        if ("folder", name) not in self._found:
            self._found["folder", name] = self._opened(self.file(name))
        return self._found["folder", name]

    def _locate(self, name: str) -> Path:
        manifest = self.manifest
        if name in manifest.sources:
            return fetch(manifest.sources[name], self.progress)
        if archive := manifest.sources.get(manifest.root or ""):
            return unpack_part(archive, name, self.progress)
        path = self._root / name
        if manifest.bring and not path.exists() and path.suffix:
            raise InputError(f"{manifest.name} lacks {name}. {instruction(manifest)}")
        return path

    @cached_property
    def _root(self) -> Path:
        if self.manifest.bring:
            return brought_folder(self.manifest)
        return self._opened(self.manifest.folder / (self.manifest.root or ""))

    def _opened(self, path: Path) -> Path:
        return (unpack_all(path, self.progress) if is_archive(path) else path).absolute()
