"""Downloads into the cache. A file gets its final name only once its checksum is right."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from filelock import FileLock

from imbench import __version__
from imbench.errors import SetupError
from imbench.manifests.digests import content_digest, file_checksum
from imbench.manifests.manifest import Source
from imbench.progress import Progress
from imbench.storage import cache_dir

MAX_DOWNLOAD_BYTES = 16 << 30
TIMEOUT_SECONDS = 30
ATTEMPTS = 3
"""How many tries in a row may end without a new byte."""


class _TransferError(Exception):
    """The network or the server failed, as opposed to the disk."""


def cached_path(source: Source) -> Path:
    """Where the source is kept. A copy that the user puts there is checked like a download."""
    return cache_dir() / "data" / source_key(source) / source.name


def source_key(source: Source) -> str:
    """What stands for the file's content before it is fetched."""
    return source.checksum or content_digest([[source.url, source.revision]])


def is_intact(source: Source, path: Path) -> bool:
    """A source with no checksum passes here. Its rows are checked against the first fetch's."""
    if not source.checksum:
        return path.is_file()
    return file_checksum(path, source.algorithm) == source.checksum


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only process at work on a path in the cache."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{path.name}.lock")):
            yield
    except OSError as error:
        raise SetupError(
            f"Cannot write to {path.parent}: {error.strerror or error}. "
            "Make room there, or set IMBENCH_CACHE to another folder."
        ) from error


def fetch(source: Source, progress: Progress | None = None) -> Path:
    """The path of a verified copy, downloaded or resumed if the cache has none."""
    path = cached_path(source)
    if is_intact(source, path):
        return path
    with locked(path):
        # Another process may have fetched it while this one waited.
        if is_intact(source, path):
            return path
        part = path.with_name(f"{path.name}.part")
        # What an earlier run left may be the damaged half, so a resumed file gets a fresh try.
        for _ in range(2 if part.exists() else 1):
            _download(source, part, progress)
            found = file_checksum(part, source.algorithm)
            if found == source.checksum or not source.checksum:
                return part.replace(path)
            part.unlink()
    raise SetupError(
        f"{source.url} is not the file that the manifest pins: its {source.algorithm} is {found}, "
        f"not {source.checksum}. It was discarded. Try again, or put the right file at {path}."
    )


def _download(source: Source, part: Path, progress: Progress | None) -> None:
    part.touch()
    furthest, failures = part.stat().st_size, 0
    while True:
        try:
            return _continue(source, part, progress)
        except _TransferError as error:
            size = part.stat().st_size
            failures = 0 if size > furthest else failures + 1
            furthest = max(furthest, size)
            if failures == ATTEMPTS:
                raise SetupError(
                    f"Cannot fetch {source.url}: {error}. Run the command again to resume, "
                    f"or put the file at {cached_path(source)}."
                ) from error


def _continue(source: Source, part: Path, progress: Progress | None) -> None:
    with part.open("r+b") as file:
        for offset, chunk, total in _chunks(source.url, part.stat().st_size):
            done = offset + len(chunk)
            if max(done, total) > MAX_DOWNLOAD_BYTES:
                raise SetupError(
                    f"{source.url} is larger than the limit of {MAX_DOWNLOAD_BYTES >> 30} GiB."
                )
            file.seek(offset)
            file.write(chunk)
            file.truncate()
            if progress:
                progress(f"fetch {source.name}", done, total)


def _chunks(url: str, start: int) -> Iterator[tuple[int, bytes, int]]:
    """Yield (offset, bytes, total) from `start`, or from 0 if the server ignores ranges."""
    headers = {"User-Agent": f"imbench/{__version__}"}
    if start:
        headers["Range"] = f"bytes={start}-"
    try:
        with urlopen(Request(url, headers=headers), timeout=TIMEOUT_SECONDS) as response:
            span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers["Content-Range"] or "")
            offset, total = (int(span[1]), int(span[2])) if span else (0, response.length or 0)
            if offset > start:
                raise _TransferError("the server sent the wrong part of the file")
            while chunk := response.read1(1 << 20):
                yield offset, chunk, total
                offset += len(chunk)
            if offset < total:
                raise _TransferError(f"the connection closed after {offset:,} of {total:,} bytes")
    except HTTPError as error:
        error.close()
        # Nothing lies past `start`, so the file may be whole already. The checksum will tell.
        if not (start and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
            raise _TransferError(f"the server answered HTTP {error.code}") from error
    except (OSError, HTTPException, ValueError) as error:
        raise _TransferError(getattr(error, "reason", error)) from error
