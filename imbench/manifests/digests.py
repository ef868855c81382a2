"""Checksums of files, and digests of content that do not depend on its order."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path


def file_checksum(path: Path, algorithm: str = "sha256") -> str | None:
    """None where there is no such file to read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, algorithm).hexdigest()
    except OSError:
        return None


def content_digest(rows: Iterable[Sequence[str | None]]) -> str:
    """SHA-256 of the rows, whatever their order."""
    hashes = sorted(hashlib.sha256(json.dumps(row).encode()).digest() for row in rows)
    return hashlib.sha256(b"".join(hashes)).hexdigest()
