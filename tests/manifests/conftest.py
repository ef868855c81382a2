import hashlib
import io
import tarfile
import threading
import time
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from imbench.manifests.manifest import Address, Source
from imbench.manifests.sources import fetching


@dataclass
class Host:
    """A file server on loopback, with switches for the ways in which real ones misbehave."""

    url: str = ""
    files: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)
    cuts: list = field(default_factory=list)
    """For each coming response, the number of bytes after which the connection drops."""
    refusals: list = field(default_factory=list)
    """For each coming response, its status and headers."""
    tokens: list = field(default_factory=list)
    """Each request's Authorization header."""
    lengths: bool = True
    ranges: bool = True
    delay: float = 0

    def publish(self, name, content):
        self.files[name] = content
        checksum = hashlib.sha256(content).hexdigest()
        return Source(name, (Address(f"{self.url}/{name}", "sha256", checksum),))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host, name, wanted = self.server.host, self.path[1:], self.headers["Range"]
        host.requests.append((name, wanted))
        host.tokens.append(self.headers["Authorization"])
        time.sleep(host.delay)
        if host.refusals:
            status, headers = host.refusals.pop(0)
            self.send_response(status)
            for header in ({"Content-Length": "0"} | headers).items():
                self.send_header(*header)
            return self.end_headers()
        if name not in host.files:
            return self.send_error(404)
        content = host.files[name]
        start = int(wanted.removeprefix("bytes=")[:-1]) if wanted and host.ranges else 0
        if start and start >= len(content):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        if host.lengths:
            self.send_header("Content-Length", str(len(content) - start))
        # The Hub's library asks for these two.
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        if self.command == "HEAD":
            return None
        return self.wfile.write(content[start:][: host.cuts.pop(0) if host.cuts else None])

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.host = Host(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.host
        server.shutdown()


@pytest.fixture
def host(cold_cache, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    monkeypatch.setattr(fetching, "FIRST_PAUSE_SECONDS", 0.001)
    with serving() as served:
        yield served


@pytest.fixture
def other_host(host):
    with serving() as served:
        yield served


@pytest.fixture
def tarball():
    """Makes a .tar.gz of names to content. Text as the content makes a symbolic link."""

    def pack(members):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
            for name, content in members.items():
                info = tarfile.TarInfo(name)
                if isinstance(content, str):
                    info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
        return buffer.getvalue()

    return pack


@pytest.fixture
def zipped():
    """Makes a .zip of names to content."""

    def pack(members):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return buffer.getvalue()

    return pack


@pytest.fixture
def write_folder(tmp_path):
    """Writes names to content into a folder, and gives its path as `--data` takes it."""

    def write(files, name="data"):
        for file, content in files.items():
            (tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / file).write_bytes(content)
        return str(tmp_path / name)

    return write
