import hashlib
import random
import subprocess
import sys
import time
from dataclasses import replace
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from imbench.errors import SetupError
from imbench.manifests.manifest import Source
from imbench.manifests.sources import fetching
from imbench.manifests.sources.fetching import FileDiffersError, cached_path, fetch

CONTENT = random.Random(0).randbytes(5000)


@pytest.fixture
def source(host):
    return host.publish("a.lst", CONTENT)


@pytest.fixture
def mirrored(source, other_host):
    """A source whose second address has the file with a final newline."""
    second = other_host.publish("a.lst", CONTENT + b"\n")
    return Source("a.lst", source.addresses + second.addresses)


@pytest.fixture
def pauses(host, monkeypatch):
    asked = []
    monkeypatch.setattr(fetching, "FIRST_PAUSE_SECONDS", 0.5)
    monkeypatch.setattr(fetching, "time", SimpleNamespace(sleep=asked.append, time=time.time))
    return asked


def home(source):
    return cached_path(source, source.addresses[0])


def leave_part(source, content):
    path = home(source)
    path.parent.mkdir(parents=True)
    path.with_name("a.lst.part").write_bytes(content)


def test_a_file_is_downloaded_once_with_progress(host, source):
    calls = []
    assert fetch(source, lambda *call: calls.append(call)).read_bytes() == CONTENT
    assert calls[-1] == ("fetch a.lst", 5000, 5000)
    assert fetch(source).read_bytes() == CONTENT
    assert len(host.requests) == 1


def test_an_md5_pins_a_file_too(source):
    md5 = replace(source.addresses[0], algorithm="md5", checksum=hashlib.md5(CONTENT).hexdigest())
    assert fetch(Source("a.lst", (md5,))).read_bytes() == CONTENT


def test_a_cut_off_download_resumes_for_as_long_as_it_gains(host, source):
    host.cuts = [1000] * 4
    assert fetch(source).read_bytes() == CONTENT
    starts = [wanted for _, wanted in host.requests]
    assert starts == [None, "bytes=1000-", "bytes=2000-", "bytes=3000-", "bytes=4000-"]


def test_a_download_that_gave_up_is_resumed_by_the_next_run(host, source):
    host.cuts = [1200] + [0] * fetching.ATTEMPTS
    with pytest.raises(SetupError, match=r"closed after 1,200 of 5,000 bytes.*\n.*again to resume"):
        fetch(source)
    assert not home(source).exists()
    assert fetch(source).read_bytes() == CONTENT
    assert host.requests[-1] == ("a.lst", "bytes=1200-")


def test_a_server_that_ignores_ranges_starts_the_file_again(host, source):
    host.ranges, host.cuts = False, [3000]
    assert fetch(source).read_bytes() == CONTENT


@pytest.mark.parametrize("part", [CONTENT, b"damaged", CONTENT + b"long"], ids=len)
def test_whatever_an_earlier_run_left_the_file_comes_out_right(source, part):
    leave_part(source, part)
    assert fetch(source).read_bytes() == CONTENT


def test_a_complete_file_that_differs_is_kept_apart_and_not_asked_for_again(host, source):
    host.files["a.lst"] = b"revised"
    with pytest.raises(FileDiffersError, match="publisher's file differs") as caught:
        fetch(source)
    kept = home(caught.value.served)
    assert (kept.read_bytes(), len(host.requests)) == (b"revised", 1)
    assert str(kept) in str(caught.value)
    assert "again" not in str(caught.value).replace(str(kept), "")
    assert not home(source).exists()


def test_a_cut_that_no_length_reveals_is_not_blamed_on_the_publisher(host, source):
    host.lengths, host.cuts = False, [1000]
    assert fetch(source).read_bytes() == CONTENT


def test_the_first_address_comes_first(mirrored, other_host):
    assert (fetch(mirrored).read_bytes(), other_host.requests) == (CONTENT, [])


@pytest.mark.parametrize(
    ("refusals", "content", "requests"),
    [
        ([(403, {})], CONTENT, 1),
        ([(503, {})] * 9, CONTENT, fetching.ATTEMPTS),
        ([(429, {"Retry-After": "86400"})], CONTENT, 1),
        ([], b"revised", 1),
    ],
    ids=["refused", "down", "busy for a day", "differs"],
)
def test_the_next_address_is_held_to_its_own_checksum(
    host, other_host, mirrored, refusals, content, requests
):
    host.refusals, host.files["a.lst"] = refusals, content
    for _ in range(2):
        assert fetch(mirrored).read_bytes() == CONTENT + b"\n"
    assert (len(host.requests), len(other_host.requests)) == (requests, 1)


def test_an_address_may_give_the_file_that_another_pins(host, other_host, mirrored):
    host.refusals, other_host.files["a.lst"] = [(404, {})], CONTENT
    assert fetch(mirrored).read_bytes() == CONTENT


def test_the_error_has_each_address_and_its_cause(host, other_host, mirrored):
    host.refusals, other_host.refusals = [(404, {})], [(403, {})]
    with pytest.raises(SetupError, match=f"{host.url}.*404.*\n.*{other_host.url}.*403"):
        fetch(mirrored)


def test_pauses_grow(host, source, pauses):
    host.refusals = [(500, {}), (429, {}), (503, {"Retry-After": "soon"})]
    assert (fetch(source).read_bytes(), pauses) == (CONTENT, [1, 2, 4])


def test_retry_after_is_honoured_in_seconds_and_as_a_date(host, source, pauses):
    date = formatdate(time.time() + 200, usegmt=True)
    host.refusals = [(429, {"Retry-After": "17"}), (503, {"Retry-After": date})]
    assert (fetch(source).read_bytes(), pauses) == (CONTENT, [17, pytest.approx(200, abs=60)])


def test_a_cached_file_that_changed_is_fetched_again(source):
    fetch(source).write_bytes(b"changed")
    assert fetch(source).read_bytes() == CONTENT


def test_a_file_that_is_gone_can_be_brought_by_hand(host, source):
    host.files.clear()
    with pytest.raises(SetupError, match="HTTP 404") as caught:
        fetch(source)
    assert str(home(source)) in str(caught.value)
    home(source).write_bytes(CONTENT)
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
        "from imbench.manifests.sources.fetching import Address, Source, fetch\n"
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
