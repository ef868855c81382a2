"""This unpacks zip and tar archives into the cache. Links are never unpacked."""

import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Container, Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from imbench.errors import InputError
from imbench.manifests.digests import content_digest, file_checksum
from imbench.manifests.manifest import Source
from imbench.manifests.sources.fetching import cached_path, fetch, locked
from imbench.manifests.unicode_names import FileFinder, composed
from imbench.progress import Progress
from imbench.storage import cache_dir

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2", ".tbz2")
MAX_MEMBER_BYTES = 2 << 30
MAX_UNPACKED_BYTES = 32 << 30
MAX_MEMBERS = 5_000_000
MAX_DEPTH = 32

_UTF8_FLAG = 0x800
_Parts = tuple[str, ...]
# Windows rules are the stricter: either slash is a root, and so is C:.
_ROOT = re.compile(r"[/\\]|[a-zA-Z]:")
# RuntimeError is how zipfile reports a password, or a compression method that it lacks.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError,
           RuntimeError, UnicodeDecodeError)  # fmt: skip


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    open: Callable[[], IO[bytes] | None] | None
    """None for a link or a device."""


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVE_SUFFIXES) and not path.is_dir()


def unpack(source: Source, names: Set[str], progress: Progress | None = None) -> Path:
    """Unpack the archive's files of these names into one folder, from wherever they were."""
    wanted = set(map(composed, names))

    def place(parts: _Parts) -> _Parts:
        return parts[-1:] if composed(parts[-1]) in wanted else ()

    name = content_digest([name] for name in wanted)[:16]
    return _unpack_source(source, name, place, progress, skip_links=False)


def unpack_part(source: Source, path: str, progress: Progress | None = None) -> Path:
    """Unpack the file or folder whose path ends with `path`, whatever folders are above it."""
    wanted = _split(composed(path))

    def place(parts: _Parts) -> _Parts:
        names = tuple(map(composed, parts))
        starts = (i for i in range(len(names)) if names[i : i + len(wanted)] == wanted)
        return next((parts[start:] for start in starts), ())

    folder = _unpack_source(source, content_digest([["part", *wanted]])[:16], place, progress)
    found = FileFinder().find(folder.joinpath(*wanted))
    if not found.exists():
        raise InputError(f"{folder.with_name(source.name)} has no file or folder {path!r}.")
    return found


def unpack_all(archive: Path, progress: Progress | None = None) -> Path:
    """Return a folder with everything in a local archive."""
    checksum = file_checksum(archive)
    if checksum is None:
        raise InputError(f"Cannot read the archive {archive}.")
    folder = cache_dir() / "data" / checksum / "unpacked"
    return _unpack_into(folder, archive, lambda parts: parts, progress)


@contextmanager
def opened(
    path: Path, progress: Progress | None = None, keep: Container[str] = ()
) -> Iterator[Path]:
    """Yield the folder that an archive was made of, or any other path as it is.

    Folders that only wrap the rest are entered, down to one that is named as the archive is.
    Those named in `keep` are part of the content. Errors name the archive, not the cache.
    """
    if not is_archive(path):
        yield path
        return
    folder = top = unpack_all(path, progress)
    while folder == top or folder.name != archive_stem(path):
        inside = [one for one in folder.iterdir() if not one.name.startswith((".", "__MACOSX"))]
        if len(inside) != 1 or not inside[0].is_dir() or inside[0].name in keep:
            break
        folder = inside[0]
    try:
        yield folder
    except InputError as error:
        error.args = (str(error).replace(str(top), str(path)),)
        raise


def archive_stem(path: Path) -> str:
    """Return the name without the archive's ending: `result` for `result.tar.gz`."""
    ending = next((one for one in ARCHIVE_SUFFIXES if path.name.lower().endswith(one)), "")
    return path.name[: len(path.name) - len(ending)]


def _unpack_source(
    source: Source,
    name: str,
    place: Callable[[_Parts], _Parts],
    progress: Progress | None,
    skip_links: bool = True,
) -> Path:
    """Return the folder `name` beside the source's archive, which is not needed once unpacked."""
    for address in source.addresses:
        if _is_sealed(folder := cached_path(source, address).with_name(name)):
            return folder
    archive = fetch(source, progress)
    return _unpack_into(archive.with_name(name), archive, place, progress, skip_links)


def _is_sealed(folder: Path) -> bool:
    """Say whether the folder was unpacked to the end, and has not been changed since."""
    try:
        return _seal(folder).read_bytes() == _folder_digest(folder) and folder.exists()
    except OSError:
        return False


def _seal(folder: Path) -> Path:
    return folder.with_suffix(".sha256")


def _unpack_into(
    folder: Path,
    archive: Path,
    place: Callable[[_Parts], _Parts],
    progress: Progress | None,
    skip_links: bool = True,
) -> Path:
    with locked(folder):
        if _is_sealed(folder):
            return folder
        _seal(folder).unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            for done, (parts, member) in enumerate(_chosen(archive, place, skip_links), 1):
                _write(archive, member, folder.joinpath(*parts))
                if progress:
                    progress(f"unpack {archive.name}", done, 0)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        _seal(folder).write_bytes(_folder_digest(folder))
    return folder


def _folder_digest(folder: Path) -> bytes:
    start = len(str(folder))
    files = ((str(path)[start:], file_checksum(path)) for path in folder.rglob("*"))
    return content_digest(files).encode()


def _chosen(
    archive: Path, place: Callable[[_Parts], _Parts], skip_links: bool
) -> Iterator[tuple[_Parts, _Member]]:
    total = 0
    for count, member in enumerate(_members(archive), 1):
        names = _split(member.name)
        where = f"{archive}, member {member.name[:200]!r}"
        if _ROOT.match(member.name) or ".." in names:
            raise InputError(f"{where}: it points outside the archive, which is refused.")
        if count > MAX_MEMBERS or len(names) > MAX_DEPTH:
            raise InputError(
                f"{where}: it is past the limit of {MAX_MEMBERS:,} files, {MAX_DEPTH} folders deep."
            )
        # macOS adds a ._NAME for each file's attributes.
        parts = place(names) if names and not names[-1].startswith("._") else ()
        if not parts or (skip_links and not member.open):
            continue
        if not member.open:
            raise InputError(f"{where}: it is a link or a device, not an image file.")
        total += member.size
        if member.size > MAX_MEMBER_BYTES or total > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{where}: it is larger than the limit of {MAX_MEMBER_BYTES >> 30} GiB a file, "
                f"{MAX_UNPACKED_BYTES >> 30} GiB in all. Unpack it yourself, and give the folder."
            )
        yield parts, member


def _split(path: str) -> _Parts:
    """Return the names in a path, which either slash divides. This is quicker than pathlib."""
    return tuple(name for name in path.replace("\\", "/").split("/") if name not in ("", "."))


def _write(archive: Path, member: _Member, target: Path) -> None:
    earlier = file_checksum(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            file.writelines(_chunks(archive, member))
    except (FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        raise InputError(f"{archive} has a file and a folder at {member.name!r}.") from error
    if earlier and earlier != file_checksum(target):
        raise InputError(f"{archive} has two different files called {target.name!r}.")


def _chunks(archive: Path, member: _Member) -> Iterator[bytes]:
    with _reading(archive):
        file = member.open and member.open()
        assert file
        with file:
            yield from iter(partial(file.read, 1 << 20), b"")


def _members(archive: Path) -> Iterator[_Member]:
    with _reading(archive):
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                for entry in zipped.infolist():
                    link = stat.S_ISLNK(entry.external_attr >> 16)
                    if not entry.filename.endswith(("/", "\\")):
                        opener = None if link else partial(zipped.open, entry)
                        yield _Member(_zip_name(entry), entry.file_size, opener)
            return
        with tarfile.open(archive) as tar:
            while info := tar.next():
                # tarfile would keep every header, so memory would grow with the archive.
                tar.members.clear()  # type: ignore[attr-defined]
                if not info.isdir():
                    extract = partial(tar.extractfile, info) if info.isfile() else None
                    yield _Member(info.name, info.size, extract)


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so, and zipfile then reads them as cp437."""
    if not entry.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode("utf-8")
    return entry.filename


@contextmanager
def _reading(archive: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        kind = "zip" if archive.suffix.lower() == ".zip" else "tar"
        raise InputError(
            f"{archive} is damaged, has a password, or is not a {kind} archive. "
            "Delete it, and get it again."
        ) from error
