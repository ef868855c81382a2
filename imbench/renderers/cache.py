"""Results kept between runs, by content. Any number of processes may share one cache."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass

from imbench.errors import SetupError
from imbench.storage import cache_dir

_KEYS_A_QUERY = 500


@dataclass(frozen=True)
class Cache:
    scope: str
    """Everything but the key that decides a value: the kind of result, versions, toolchain."""

    def read(self, keys: Iterable[str]) -> dict[str, bytes]:
        by_hash = {self._hash(key): key for key in keys}
        hashes, found = list(by_hash), {}
        with _database() as database:
            for start in range(0, len(hashes), _KEYS_A_QUERY):
                some = hashes[start : start + _KEYS_A_QUERY]
                query = f"SELECT key, value FROM results WHERE key IN ({','.join('?' * len(some))})"
                found.update({by_hash[key]: value for key, value in database.execute(query, some)})
        return found

    def write(self, values: Mapping[str, bytes]) -> None:
        rows = [(self._hash(key), value) for key, value in values.items()]
        with _database() as database, database:
            database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)

    def _hash(self, key: str) -> bytes:
        content = f"{self.scope}\0{key}".encode("utf-8", "surrogatepass")
        return hashlib.blake2b(content, digest_size=20).digest()


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    # The default journal, since write-ahead logging fails on the network disks of clusters.
    path = cache_dir() / "renders.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=120)) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB)"
            )
            yield database
    except (sqlite3.Error, OSError) as error:
        raise SetupError(
            f"The cache {path} cannot be used: {error}. Free some disk space, delete the file "
            "if it is damaged, or set IMBENCH_CACHE to another folder."
        ) from None
