"""This says where imbench keeps files, reads one up to a limit, and writes one whole."""

import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from imbench.errors import InputError

_SCRATCH = ".part"
_INNER = f".imbench{_SCRATCH}"
_MOVING = "moving.json"
"""While a folder is filled in place, this lists what is being moved into it."""


def cache_dir() -> Path:
    """Return the folder for renders and fetched datasets. It may not exist yet."""
    moved = os.environ.get("IMBENCH_CACHE")
    if not moved:
        return user_cache_path("imbench")
    # CI settings and .env files pass ~ and $HOME on as typed.
    return Path(os.path.expanduser(os.path.expandvars(moved))).absolute()


def real_path(path: str | Path) -> Path:
    """`Path.resolve` raises on a loop of links. This leaves that for whatever opens the path."""
    return Path(os.path.realpath(path))


def read_bytes(path: Path, limit: int) -> bytes:
    """A pipe or a device has no size to check beforehand, so the bytes are counted too."""
    content = bytearray()
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            while max(size, len(content)) <= limit and (chunk := file.read(1 << 16)):
                content += chunk
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if max(size, len(content)) > limit:
        raise too_large(path, limit)
    return bytes(content)


def too_large(path: Path, limit: int) -> InputError:
    size = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
    return InputError(f"{path} is larger than the limit of {size}.")


def scratch_of(path: Path) -> Path:
    """Return where `path` is written before it takes its place. A kill can leave this behind."""
    return path.with_name(f".{path.name}{_SCRATCH}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_of(path)
    with _held(scratch, lambda: os.open(scratch, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)):
        try:
            os.truncate(scratch, 0)
            yield scratch
            scratch.replace(path)
        except BaseException:
            scratch.unlink(missing_ok=True)
            raise


def require_empty(folder: Path) -> None:
    """Refuse a folder that holds anything but what an interrupted `filling` left."""
    ours = {folder / _INNER, *_half_moved(folder)}
    if os.path.lexists(folder) and (not folder.is_dir() or set(folder.iterdir()) - ours):
        raise InputError(f"{folder} exists already, and is kept. Choose a new or empty --out.")


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose content goes to a new or empty one if the block succeeds."""
    require_empty(folder)
    # An empty folder stays itself: it may be a mount point, or a shell's working folder.
    inside = folder.exists()
    home = folder / _INNER if inside else scratch_of(folder)

    def open_home() -> int:
        home.mkdir(parents=True, exist_ok=True)
        return os.open(home, os.O_RDONLY | os.O_NOFOLLOW)

    with _held(home, open_home):
        try:
            _take_back(folder)
            shutil.rmtree(scratch := home / "new", ignore_errors=True)
            scratch.mkdir()
            yield scratch
            require_empty(folder)
            if inside:
                _move_content(scratch, folder)
            else:
                scratch.rename(folder)
        finally:
            _take_back(folder)
            shutil.rmtree(home, ignore_errors=True)


def _move_content(scratch: Path, folder: Path) -> None:
    """Move each file into the folder. That takes several steps, so they are listed first."""
    paths, record = list(scratch.iterdir()), folder / _INNER / _MOVING
    with replacing(record) as listing:
        listing.write_text(json.dumps([_stamp(path) for path in paths]))
    for path in paths:
        path.rename(folder / path.name)
    record.unlink()


def _half_moved(folder: Path) -> list[Path]:
    """List what an interrupted `_move_content` moved, unless someone has changed it since."""
    try:
        listed = json.loads((folder / _INNER / _MOVING).read_text())
    except (OSError, ValueError):
        return []
    return [path for path in folder.iterdir() if _stamp(path) in listed]


def _take_back(folder: Path) -> None:
    """Undo an interrupted `_move_content`. Unlike deleting a tree, a rename is never half done."""
    for path in _half_moved(folder):
        path.rename(folder / _INNER / "new" / path.name)


def _stamp(path: Path) -> list[str | int]:
    status = path.lstat()
    return [path.name, status.st_size, status.st_mtime_ns]


@contextmanager
def _held(scratch: Path, open_it: Callable[[], int]) -> Iterator[None]:
    """Wait for any other writer of this scratch path, and hold it.

    Its name is always the same, so what a killed command left there is used up by the next.
    """
    while True:
        descriptor = open_it()
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if _is_still(scratch, descriptor):
                yield
                return
        finally:
            # A child that was forked meanwhile shares the lock, and closing would not end it.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)


def _is_still(path: Path, descriptor: int) -> bool:
    """Say whether the path is that open file, which the writer before may have moved away."""
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False
