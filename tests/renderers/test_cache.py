"""The cache stays within its size, and drops what was used longest ago."""

import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest

from imbench.errors import SetupError
from imbench.renderers import cache
from imbench.renderers.cache import Cache, one_process_at_a_time, read_format, write_format

CACHE, VALUE = Cache("test"), bytes(20_000)


@pytest.fixture(autouse=True)
def one_megabyte(cold_cache, monkeypatch):
    monkeypatch.setenv("IMBENCH_CACHE_MB", "1")


def test_results_that_are_read_outlast_those_that_are_not(cold_cache):
    CACHE.write({"read": VALUE, "unread": VALUE})
    for number in range(30):
        CACHE.write({f"{number} {part}": VALUE for part in range(3)})
        assert CACHE.read(["read"])
        assert (cold_cache / "renders.sqlite").stat().st_size <= 750_000
    assert set(CACHE.read(["read", "unread", "0 0", "25 0", "29 2"])) == {"read", "25 0", "29 2"}


def test_a_file_from_before_the_limit_shrinks_and_datasets_stay(cold_cache):
    (dataset := cold_cache / "datasets" / "big").parent.mkdir(parents=True)
    dataset.write_bytes(bytes(2_000_000))
    with closing(sqlite3.connect(cold_cache / "renders.sqlite")) as database, database:
        database.execute("CREATE TABLE results (key BLOB PRIMARY KEY, value BLOB)")
        database.executemany("INSERT INTO results VALUES (?, ?)", [(n, VALUE) for n in range(200)])
    CACHE.write({"new": VALUE})
    assert (cold_cache / "renders.sqlite").stat().st_size <= 750_000
    assert CACHE.read(["new"]) and dataset.exists()


def test_the_format_used_longest_ago_goes_first(cold_cache):
    content = bytes(100_000)
    for key in b"a", b"b":
        write_format(key, content)
    for age, path in enumerate(sorted(cold_cache.glob("formats/*"))):
        os.utime(path, (age, age))
    read_format(b"a")
    write_format(b"c", content)
    assert [read_format(key) for key in (b"a", b"b", b"c")] == [content, None, content]


@pytest.mark.parametrize("typed", ["2GB", "0", "-5"])
def test_a_limit_that_is_no_number_is_named(typed, monkeypatch):
    monkeypatch.setenv("IMBENCH_CACHE_MB", typed)
    with pytest.raises(SetupError, match="IMBENCH_CACHE_MB"):
        CACHE.write({"a": b""})


HOLDER = """
from imbench.renderers.cache import one_process_at_a_time
with one_process_at_a_time("test"):
    print(flush=True)
    input()
"""


def take_a_turn():
    with one_process_at_a_time("test"):
        return "done"


def test_work_waits_for_another_process_until_that_dies_or_takes_too_long(monkeypatch):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as holder:
        holder.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(cache, "_LONGEST_WAIT_SECONDS", 0.05)
            assert take_a_turn() == "done"
        with ThreadPoolExecutor() as threads:
            turn = threads.submit(take_a_turn)
            assert wait([turn], timeout=0.2).not_done
            holder.kill()
            assert turn.result() == "done"


def test_work_goes_ahead_where_no_lock_can_be_made(cold_cache):
    (cold_cache / "test.lock").mkdir(parents=True)
    assert take_a_turn() == "done"
