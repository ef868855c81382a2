import hashlib
import os
import time

import pytest

from imbench.adapters.reads import checksum
from imbench.errors import SetupError


def test_large_weights_are_hashed_again_only_once_touched(tmp_path, monkeypatch):
    path, calls, real = tmp_path / "weights", [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: calls.append(1) or real(*given))
    path.write_bytes(b"a" * 2**21)
    time.sleep(0.05)
    first, status = checksum(path), path.stat()
    assert (checksum(path), len(calls)) == (first, 1)
    path.write_bytes(b"b" * 2**21)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert checksum(path) == hashlib.sha256(b"b" * 2**21).hexdigest()


def test_a_worker_that_restarts_with_other_weights_stops_the_run(host, samples, tmp_path):
    (weights := tmp_path / "weights").write_text("old")
    source = f"import os\nopen({str(weights)!r}).read()\ndef predict(image): os._exit(1)"
    with host(source) as loaded, pytest.raises(SetupError, match="changed during the run"):
        weights.write_text("new")
        list(loaded.predict(samples(2)))
