import hashlib
import random
import subprocess
import sys
from dataclasses import replace

import pytest

from imbench.errors import SetupError
from imbench.manifests.sources import fetching
from imbench.manifests.sources.fetching import cached_path, fetch

CONTENT = random.Random(0).randbytes(5000)


@pytest.fixture
def source(host):
    return host.publish("a.lst", CONTENT)


def leave_part(source, content):
    path = cached_path(source)
    path.parent.mkdir(parents=True)
    path.with_name("a.lst.part").write_bytes(content)


def test_a_file_is_downloaded_once_with_progress(host, source):
    calls = []
    assert fetch(source, lambda *call: calls.append(call)).read_bytes() == CONTENT
    assert calls[-1] == ("fetch a.lst", 5000, 5000)
    assert fetch(source).read_bytes() == CONTENT
    assert len(host.requests) == 1


def test_an_md5_pins_a_file_too(source):
    pinned = replace(source, algorithm="md5", checksum=hashlib.md5(CONTENT).hexdigest())
    assert fetch(pinned).read_bytes() == CONTENT


def test_a_cut_off_download_resumes_for_as_long_as_it_gains(host, source):
    host.cuts = [1000] * 4
    assert fetch(source).read_bytes() == CONTENT
    starts = [wanted for _, wanted in host.requests]
    assert starts == [None, "bytes=1000-", "bytes=2000-", "bytes=3000-", "bytes=4000-"]


def test_a_download_that_gave_up_is_resumed_by_the_next_run(host, source):
    host.cuts = [1200, 0, 0, 0]
    with pytest.raises(SetupError, match=r"closed after 1,200 of 5,000 bytes.*again to resume"):
        fetch(source)
    assert not cached_path(source).exists()
    assert fetch(source).read_bytes() == CONTENT
    assert host.requests[-1] == ("a.lst", "bytes=1200-")


def test_a_server_that_ignores_ranges_starts_the_file_again(host, source):
    host.ranges, host.cuts = False, [3000]
    assert fetch(source).read_bytes() == CONTENT


@pytest.mark.parametrize("part", [CONTENT, b"damaged", CONTENT + b"long"], ids=len)
def test_whatever_an_earlier_run_left_the_file_comes_out_right(source, part):
    leave_part(source, part)
    assert fetch(source).read_bytes() == CONTENT


def test_a_wrong_checksum_leaves_nothing_to_use(host, source):
    host.files["a.lst"] = b"<html>This domain is for sale</html>"
    with pytest.raises(SetupError, match=f"a.lst is not the file.*not {source.checksum}"):
        fetch(source)
    assert {path.name for path in cached_path(source).parent.iterdir()} <= {"a.lst.lock"}


def test_a_cached_file_that_changed_is_fetched_again(source):
    fetch(source).write_bytes(b"changed")
    assert fetch(source).read_bytes() == CONTENT


def test_a_file_that_is_gone_can_be_brought_by_hand(host, source):
    host.files.clear()
    with pytest.raises(SetupError, match="HTTP 404") as caught:
        fetch(source)
    assert str(cached_path(source)) in str(caught.value)
    cached_path(source).write_bytes(CONTENT)
    assert fetch(source).read_bytes() == CONTENT


def test_a_download_past_the_limit_is_refused(source, monkeypatch):
    monkeypatch.setattr(fetching, "MAX_DOWNLOAD_BYTES", 4000)
    with pytest.raises(SetupError, match="larger than the limit"):
        fetch(source)


def test_a_cache_that_cannot_be_written_names_the_fix(source, cold_cache):
    cold_cache.write_text("a file, not a folder")
    with pytest.raises(SetupError, match="IMBENCH_CACHE"):
        fetch(source)


def test_two_processes_share_one_download(host, source):
    host.delay = 0.3
    script = (
        "from imbench.manifests.sources.fetching import Source, fetch\n"
        "print(flush=True); input()\n"
        f"print(fetch({source!r}).stat().st_size)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    runs = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(2)]
    for run in runs:
        run.stdout.readline()
    for run in runs:
        print(file=run.stdin, flush=True)
    assert [run.communicate(timeout=60)[0] for run in runs] == ["5000\n", "5000\n"]
    assert len(host.requests) == 1
