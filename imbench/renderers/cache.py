"""The cache keeps results between runs, by content. Any number of processes may share it.

Past its size limit it drops what was used longest ago. Fetched datasets are no part of it.
"""

import fcntl
import hashlib
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from isal import isal_zlib

from imbench.errors import SetupError
from imbench.storage import cache_dir, replacing

_DEFAULT_MEGABYTES = 2000
_RESULTS_SHARE, _FORMATS_SHARE = 0.75, 0.25
_KEYS_A_QUERY = 500
_LONGEST_WAIT_SECONDS = 10
# A row's number says when it was last used: a row that is stored or renewed gets the highest.
_RENEW = "UPDATE results SET rowid = (SELECT max(rowid) + 1 FROM results) WHERE key = ?"
_SPAN = "SELECT (SELECT min(rowid) FROM results), (SELECT max(rowid) FROM results)"
_DROP = """DELETE FROM results WHERE rowid IN (
    SELECT rowid FROM results ORDER BY rowid LIMIT (SELECT count(*) / 8 + 1 FROM results))"""


@dataclass(frozen=True)
class Cache:
    scope: str
    """The scope names all else that decides a value: the kind of result, versions, toolchain."""

    def read(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Return the values that are stored and intact. A damaged one counts as absent."""
        by_hash = {self._hash(key): key for key in keys}
        hashes, found, row_numbers = list(by_hash), {}, {}
        if not hashes:
            return {}
        with _DATABASE.use() as database:
            for start in range(0, len(hashes), _KEYS_A_QUERY):
                some = hashes[start : start + _KEYS_A_QUERY]
                query = (
                    "SELECT rowid, key, CAST(value AS BLOB) FROM results "
                    f"WHERE key IN ({','.join('?' * len(some))})"
                )
                for number, hashed, stored in database.execute(query, some):
                    if (value := _if_intact(stored or b"", hashed)) is not None:
                        found[by_hash[hashed]], row_numbers[hashed] = value, number
            _renew(database, row_numbers)
        return found

    def write(self, values: Mapping[str, bytes]) -> None:
        if not values:
            return
        by_hash = {self._hash(key): value for key, value in values.items()}
        rows = [(hashed, _with_checksum(value, hashed)) for hashed, value in by_hash.items()]
        with _DATABASE.use() as database:
            with database:
                database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)
            _shrink(database)

    def read_verdict(self) -> bool | None:
        """Say whether the test that the scope names was passed, or return None if not known."""
        stored = self.read([""]).get("")
        return stored == b"yes" if stored else None

    def write_verdict(self, passed: bool) -> None:
        self.write({"": b"yes" if passed else b"no"})

    def _hash(self, key: str) -> bytes:
        content = f"{self.scope}\0{key}".encode("utf-8", "surrogatepass")
        return hashlib.blake2b(content, digest_size=20).digest()


@cache
def code_digest() -> str:
    """Digest imbench's code and tables, for the scope of results that any edit could change."""
    digest = hashlib.sha256(sys.version.encode())
    for file in sorted(Path(__file__).parents[1].rglob("*.*")):
        if file.suffix in (".py", ".tex", ".txt", ".toml", ".json") and file.is_file():
            digest.update(file.read_bytes())
    return digest.hexdigest()


@contextmanager
def one_process_at_a_time(work: str) -> Iterator[None]:
    """Wait while another process does this kind of work, so that its result is in the cache.

    This only saves time. So the block runs all the same after a long wait, or on a disk with no
    locks. The system frees the lock of a process that dies, and a forked child does not hold it.
    """
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    with ExitStack() as stack:
        with suppress(OSError):
            cache_dir().mkdir(parents=True, exist_ok=True)
            file = stack.enter_context((cache_dir() / f"{work}.lock").open("ab"))
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.02)
        yield


def read_format(key: bytes) -> bytes | None:
    """Return a stored format file, or None if it is absent or damaged."""
    path = _format_path(key)
    try:
        stored = path.read_bytes()
    except FileNotFoundError:
        return None
    # The time of change says when it was last used. Another user's file keeps its own.
    with suppress(OSError):
        os.utime(path)
    return _if_intact(stored, key)


def write_format(key: bytes, content: bytes) -> None:
    path, room = _format_path(key), _size_limit() * _FORMATS_SHARE
    with replacing(path) as scratch:
        scratch.write_bytes(_with_checksum(content, key))
    # Another process may be dropping the same files.
    with suppress(FileNotFoundError):
        files = {file: file.stat() for file in path.parent.glob("*.fmt")}
        for file in sorted(files, key=lambda file: -files[file].st_mtime_ns):
            if (room := room - files[file].st_size) < 0:
                file.unlink()


def _format_path(key: bytes) -> Path:
    return cache_dir() / "formats" / f"{key.hex()[:24]}.fmt"


def _size_limit() -> int:
    typed = os.environ.get("IMBENCH_CACHE_MB", "").strip() or str(_DEFAULT_MEGABYTES)
    if not typed.isdecimal() or not int(typed):
        raise SetupError(
            f"IMBENCH_CACHE_MB is {typed!r}. Give a whole number of megabytes, at least 1."
        )
    return int(typed) * 1_000_000


def _fullness(database: sqlite3.Connection) -> float:
    """Return the file's size over the size that it may have."""
    [pages], [size] = (database.execute(f"PRAGMA page_{x}").fetchone() for x in ("count", "size"))
    return float(pages * size / (_size_limit() * _RESULTS_SHARE))


def _renew(database: sqlite3.Connection, row_numbers: Mapping[bytes, int]) -> None:
    """Mark rows as just used, unless less than a tenth of the limit was stored after them.

    So most reads write nothing.
    """
    if not row_numbers or (fullness := _fullness(database)) < 0.1:
        return
    oldest, newest = database.execute(_SPAN).fetchone()
    recent = (newest or 0) - ((newest or 0) - (oldest or 0)) * 0.1 / fullness
    if old := [(hashed,) for hashed, number in row_numbers.items() if number < recent]:
        # A cache that cannot be written to still serves.
        with suppress(sqlite3.OperationalError), database:
            database.executemany(_RENEW, old)


def _shrink(database: sqlite3.Connection) -> None:
    while _fullness(database) > 1:
        with database:
            dropped = database.execute(_DROP).rowcount
        if database.execute("PRAGMA auto_vacuum").fetchone() == (0,):
            # A file from before there was a limit keeps its free pages until it is rebuilt.
            database.executescript("PRAGMA auto_vacuum = FULL; VACUUM")
        if not dropped:
            return


def _with_checksum(value: bytes, key: bytes) -> bytes:
    """Append a checksum. It covers the key too, so that no value passes for another's."""
    return value + _checksum(value, key)


def _if_intact(stored: bytes, key: bytes) -> bytes | None:
    """Return the value that `_with_checksum` was given, or None if the bytes have changed."""
    value, checksum = stored[:-4], stored[-4:]
    return value if checksum == _checksum(value, key) else None


def _checksum(value: bytes, key: bytes) -> bytes:
    return isal_zlib.crc32(value, isal_zlib.crc32(key)).to_bytes(4, "big")


class _Database:
    """A process keeps one connection, for as long as the cache's path leads to the same file."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._file: tuple[int, int] | None = None
        release = self._lock.release
        os.register_at_fork(
            before=self._prepare_to_fork, after_in_parent=release, after_in_child=release
        )

    @contextmanager
    def use(self) -> Iterator[sqlite3.Connection]:
        path = cache_dir() / "renders.sqlite"
        with self._lock:
            try:
                if not self._connection or _identity(path) != self._file:
                    self._connect(path)
                assert self._connection
                yield self._connection
            except (sqlite3.Error, OSError) as error:
                self._disconnect()
                raise SetupError(
                    f"The cache {path} cannot be used: {error}. Free some disk space, delete the "
                    "file if it is damaged, or set IMBENCH_CACHE to another folder."
                ) from None

    def _connect(self, path: Path) -> None:
        self._disconnect()
        path.parent.mkdir(parents=True, exist_ok=True)
        # The default journal, since write-ahead logging fails on the network disks of clusters.
        database = self._connection = sqlite3.connect(path, timeout=120, check_same_thread=False)
        # To wait for the disk took most of a warm call. A killed process still loses nothing.
        database.execute("PRAGMA synchronous = OFF")
        if database.execute("PRAGMA page_count").fetchone() == (0,):
            database.execute("PRAGMA auto_vacuum = FULL")
        database.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB)")
        self._file = _identity(path)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _prepare_to_fork(self) -> None:
        # SQLite forbids carrying a connection into a child.
        self._lock.acquire()
        self._disconnect()


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        stat = path.stat()
    except FileNotFoundError:
        return None
    return stat.st_dev, stat.st_ino


_DATABASE = _Database()
