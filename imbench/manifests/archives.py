"""Takes the images that a split needs out of a fetched tar archive."""

import shutil
import tarfile
import zlib
from collections.abc import Iterator, Set
from pathlib import Path, PureWindowsPath

from imbench.errors import InputError
from imbench.manifests.digests import content_digest, file_checksum
from imbench.manifests.fetching import cached_path, fetch, locked
from imbench.manifests.manifest import Source
from imbench.progress import Progress

MAX_MEMBER_BYTES = 256 << 20


def unpack(source: Source, names: Set[str], progress: Progress | None = None) -> Path:
    """A folder with the archive's files of these names, from whichever folder they were in."""
    folder = cached_path(source).with_name(content_digest([name] for name in names)[:16])
    # Written last, so a folder that is unfinished, or was changed since, is unpacked again.
    seal = folder.with_suffix(".sha256")
    with locked(folder):
        if seal.exists() and seal.read_bytes() == _folder_digest(folder, names):
            return folder
        archive = fetch(source, progress)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for done, (name, content) in enumerate(_members(archive, names), 1):
            target = folder / name
            if target.exists() and target.read_bytes() != content:
                raise InputError(f"{archive} has two different files called {name!r}.")
            target.write_bytes(content)
            if progress:
                progress(f"unpack {source.name}", min(done, len(names)), len(names))
        seal.write_bytes(_folder_digest(folder, names))
    return folder


def _folder_digest(folder: Path, names: Set[str]) -> bytes:
    return content_digest((name, file_checksum(folder / name)) for name in names).encode()


def _members(archive: Path, names: Set[str]) -> Iterator[tuple[str, bytes]]:
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                # Windows rules are the stricter: either slash divides, and C: is a root.
                path = PureWindowsPath(member.name)
                where = f"{archive}, member {member.name!r}"
                if path.anchor or ".." in path.parts:
                    raise InputError(f"{where}: it points outside the archive, which is refused.")
                if path.name not in names or member.isdir():
                    continue
                file = tar.extractfile(member) if member.isfile() else None
                if file is None:
                    raise InputError(f"{where}: it is a link or a device, not an image file.")
                if member.size > MAX_MEMBER_BYTES:
                    limit = MAX_MEMBER_BYTES >> 20
                    raise InputError(f"{where}: it is larger than the limit of {limit} MiB.")
                yield path.name, file.read()
    except (tarfile.TarError, zlib.error, EOFError, OSError) as error:
        raise InputError(f"{archive} is damaged, or is not a tar archive.") from error
