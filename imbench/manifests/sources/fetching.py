"""Download a source into the cache, from the first address that gives the pinned file."""

import logging
import re
import shutil
import time
from collections.abc import Iterator, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote

from filelock import FileLock

from imbench import __version__
from imbench.errors import SetupError
from imbench.manifests.digests import file_checksum
from imbench.manifests.manifest import Address, Source
from imbench.progress import ByteStage, Progress
from imbench.storage import cache_dir

MAX_DOWNLOAD_BYTES = 16 << 30
TIMEOUT_SECONDS = 30
ATTEMPTS = 4
"""This many tries in a row may end without a new byte."""
FIRST_PAUSE_SECONDS = 0.5
"""The pause doubles with each such try."""
MAX_PAUSE_SECONDS = 300
"""A server that asks for a longer pause is given up on."""

_HUB_FILE = re.compile(
    r"https://huggingface\.co/(?:(?P<kind>dataset|space)s/)?(?P<repository>[^/]+/[^/]+)"
    r"/resolve/(?P<revision>[^/]+)/(?P<file>[^?#]+)"
)

PARALLEL_FETCHES = 4

_log = logging.getLogger(__name__)


class TransferError(Exception):
    """The network or the server failed, as opposed to the disk."""

    def __init__(self, cause: object, *, final: bool = False, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.final, self.retry_after = final, retry_after


def download(url: str, part: Path, progress: Progress | None) -> bool:
    """Complete `part`, and say whether it came in one piece of a length that the server stated.

    Only then is another checksum surely the server's doing, and not that of the transfer.
    """
    if hub_file := _HUB_FILE.match(url):
        _download_from_hub(hub_file, part)
        return True
    part.touch()
    furthest, failures = part.stat().st_size, 0
    while True:
        try:
            return _continue(url, part, progress)
        except TransferError as error:
            size = part.stat().st_size
            failures = 0 if size > furthest else failures + 1
            furthest = max(furthest, size)
            if error.final or failures == ATTEMPTS or error.retry_after > MAX_PAUSE_SECONDS:
                raise
            pause = max(FIRST_PAUSE_SECONDS * 2**failures, error.retry_after)
            _log.warning("%s: %r. Trying again in %.3g s.", part.stem, str(error), pause)
            time.sleep(pause)


def _download_from_hub(address: re.Match[str], part: Path) -> None:
    """Use the Hub's library, which handles `HF_ENDPOINT`, tokens, retries and the progress bar."""
    from huggingface_hub import hf_hub_download

    folder = part.with_suffix(".hub")
    request: dict[str, Any] = {
        "repo_id": address["repository"],
        "filename": unquote(address["file"]),
        "repo_type": address["kind"],
        "revision": unquote(address["revision"]),
        "local_dir": folder,
    }
    try:
        _check_size(address.string, hf_hub_download(**request, dry_run=True).file_size or 0)
        Path(hf_hub_download(**request, dry_run=False)).replace(part)
    except SetupError:
        raise
    # It raises what its HTTP client, its Xet client and its own checks do, with no common base.
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise TransferError(
            f"{cause} (the Hub's library reads HF_ENDPOINT and HF_TOKEN)"
        ) from error
    shutil.rmtree(folder)


def _check_size(url: str, size: int) -> None:
    if size > MAX_DOWNLOAD_BYTES:
        raise SetupError(f"{url} is larger than the limit of {MAX_DOWNLOAD_BYTES >> 30} GiB.")


def _continue(url: str, part: Path, progress: Progress | None) -> bool:
    start, total = part.stat().st_size, 0
    with part.open("r+b") as file:
        for offset, chunk, total in _chunks(url, start):
            done = offset + len(chunk)
            _check_size(url, max(done, total))
            file.seek(offset)
            file.write(chunk)
            file.truncate()
            if progress:
                progress(ByteStage(f"fetch {part.stem}"), done, total)
    return start == 0 and total > 0


def _chunks(url: str, start: int) -> Iterator[tuple[int, bytes, int]]:
    """Yield (offset, bytes, total) from `start`, or from 0 if the server ignores ranges."""
    # Most runs download nothing, so they should not wait for these imports.
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    headers = {"User-Agent": f"imbench/{__version__}"}
    if start:
        headers["Range"] = f"bytes={start}-"
    try:
        with urlopen(Request(url, headers=headers), timeout=TIMEOUT_SECONDS) as response:
            span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers["Content-Range"] or "")
            offset, total = (int(span[1]), int(span[2])) if span else (0, response.length or 0)
            if offset > start:
                raise TransferError("the server sent the wrong part of the file")
            while chunk := response.read1(1 << 20):
                yield offset, chunk, total
                offset += len(chunk)
            if offset < total:
                raise TransferError(f"the connection closed after {offset:,} of {total:,} bytes")
    except HTTPError as error:
        error.close()
        # Nothing lies past `start`, so the file may be whole already. The checksum will tell.
        if not (start and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
            raise _refusal(error) from error
    except (OSError, HTTPException, ValueError) as error:
        raise TransferError(getattr(error, "reason", error)) from error


def _refusal(error: HTTPError) -> TransferError:
    cause = f"the server answered HTTP {error.code}"
    if seconds := _retry_after(error.headers["Retry-After"] or ""):
        return TransferError(f"{cause} and asked to wait {seconds:,.0f} s", retry_after=seconds)
    busy = error.code in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    return TransferError(cause, final=error.code < HTTPStatus.INTERNAL_SERVER_ERROR and not busy)


def _retry_after(header: str) -> float:
    """Return the seconds that the header asks for, as a number or as a date, or else 0."""
    try:
        date = parsedate_tz(header)
        return max(0, mktime_tz(date) - time.time() if date else float(header))
    except (ValueError, OverflowError):
        return 0


class FileDiffersError(SetupError):
    """No address gave the pinned file, and one gave another. `served` pins that one."""

    def __init__(self, message: str, served: Source) -> None:
        super().__init__(message)
        self.served = served


def cached_path(source: Source, address: Address) -> Path:
    """Say where the address's file is kept. A copy that the user puts there is checked too."""
    return cache_dir() / "data" / address.key / source.name


def cached_copies(source: Source) -> dict[Path, Address]:
    """Return the source's files that are in the cache, whether they are intact or not."""
    paths = {cached_path(source, address): address for address in source.addresses}
    return {path: address for path, address in paths.items() if path.is_file()}


def intact_copy(source: Source) -> Path | None:
    """A file with no checksum passes here. Its rows are checked against the first fetch's."""
    for path, address in cached_copies(source).items():
        if not address.checksum or file_checksum(path, address.algorithm) == address.checksum:
            return path
    return None


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Lock a path in the cache against other processes."""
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
    """Return the path of a verified copy, downloaded or resumed if the cache has none."""
    if path := intact_copy(source):
        return path
    failures: list[str] = []
    other_file = None
    for address in source.addresses:
        if failures:
            _log.warning("%r Trying the next address.", failures[-1])
        path = cached_path(source, address)
        with locked(path):
            # Another process may have fetched it while this one waited.
            if copy := intact_copy(source):
                return copy
            try:
                served = _receive(source, address, progress)
            except TransferError as error:
                failures.append(_unreachable(address, path, error))
                continue
        if served == address:
            return path
        # It may be the file that another address pins.
        if copy := intact_copy(source):
            return copy
        failures.append(_differs(address, served, cached_path(source, served)))
        other_file = other_file or Source(source.name, (served,))
    if other_file:
        raise FileDiffersError("\n".join(failures), other_file)
    raise SetupError("\n".join([*failures, "Run the command again to resume."]))


def fetch_members(folder: Source, names: Set[str], progress: Progress | None) -> dict[str, Path]:
    """Fetch only the files of these names from a folder on a server."""
    ordered, paths = sorted(names), {}
    with ThreadPoolExecutor(PARALLEL_FETCHES) as pool:
        try:
            for name, path in zip(
                ordered, pool.map(fetch, map(folder.member, ordered)), strict=True
            ):
                paths[name] = path
                if progress:
                    progress(f"fetch {folder.name}", len(paths), len(names))
        finally:
            pool.shutdown(cancel_futures=True)
    return paths


def _receive(source: Source, address: Address, progress: Progress | None) -> Address:
    """Download a file, keep it under its own checksum, and give the address with that one."""
    part = cached_path(source, address).with_name(f"{source.name}.part")
    in_one_piece = download(address.url, part, progress)
    served = _with_checksum_of(part, address)
    if served != address and not in_one_piece:
        part.unlink()
        download(address.url, part, progress)
        served = _with_checksum_of(part, address)
    path = cached_path(source, served)
    path.parent.mkdir(exist_ok=True)
    part.replace(path)
    return served


def _with_checksum_of(file: Path, address: Address) -> Address:
    if not address.checksum:
        return address
    checksum = file_checksum(file, address.algorithm)
    if checksum is None:
        raise SetupError(f"Cannot read {file}, which was just downloaded.")
    return replace(address, checksum=checksum)


def _unreachable(address: Address, path: Path, error: TransferError) -> str:
    step = f"A copy from there can be put at {path}."
    if path.is_file():
        step = f"The copy at {path} does not have the pinned {address.algorithm}."
    return f"Cannot fetch {address.url}: {error}. {step}"


def _differs(pinned: Address, served: Address, kept: Path) -> str:
    return (
        f"The publisher's file differs from the one that the manifest pins. {pinned.url} gave "
        f"{kept.stat().st_size:,} bytes, complete, whose {pinned.algorithm} is {served.checksum}, "
        f"not {pinned.checksum}. It is kept at {kept}."
    )
