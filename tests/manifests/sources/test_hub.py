"""The real `datasets`, in a process of its own, against a stand-in for the Hub on loopback."""

import hashlib
import io
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from imbench.errors import InputError
from imbench.manifests.loading import load_dataset
from imbench.manifests.sources.hub import parse_address

OLD, NEW = "a" * 40, "b" * 40
ROWS = [
    {"image": {"bytes": content, "path": None}, "formula": text, "filename": name, "form": form}
    for name, text, form, content in [
        ("a.png", "x^2", "raw", b"A"),
        ("a.png", "x ^ { 2 }", "spaced", b"A"),
        ("a.png", "y", "raw", b"B"),
    ]
]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, files = unquote(urlsplit(self.path).path), self.server.files
        listed = {
            name: {"type": "file", "oid": "0" * 40, "size": len(files[name])} for name in files
        }
        if OLD not in path:
            return self.answer(503, b"")
        inner = path.partition(OLD)[2].strip("/")
        if "/resolve/" in path and inner in files:
            return self.answer(200, files[inner])
        if "/revision/" in path:
            return self.answer(200, json.dumps({"id": "us/set", "sha": OLD}).encode())
        if ("/tree/" in path and not inner) or "/paths-info/" in path:
            asked = unquote(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode())
            entries = [{"path": n, **listed[n]} for n in files if not asked or n in asked]
            return self.answer(200, json.dumps(entries).encode())
        return self.answer(404, b"")

    do_HEAD = do_POST = do_GET

    def answer(self, status, content):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        if status != 503:
            self.send_header("X-Repo-Commit", OLD)
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *args):
        pass


@pytest.fixture
def imbench(cold_cache, tmp_path):
    pytest.importorskip("datasets")
    table = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(ROWS), table)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {"README.md": b"A set.", "test.parquet": table.getvalue()}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        # As the proxy too, so that a request for any other host ends here.
        settings = {"HF_ENDPOINT": address, "https_proxy": address, "http_proxy": address}
        settings |= {"no_proxy": "127.0.0.1", "HF_HOME": str(tmp_path / "hf")}
        kept = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
        kept = {k: v for k, v in kept.items() if not k.lower().endswith("_proxy")}

        def run(*arguments, **more):
            command = [sys.executable, "-m", "imbench", "data", *arguments]
            env = kept | settings | more
            return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)

        yield run
        server.shutdown()


def test_a_revision_is_fetched_pinned_and_never_stands_in_for_another(imbench, tmp_path):
    columns = "?reference=formula&id=filename&where.form=raw"
    result = imbench("import", f"hf://us/set@{OLD}{columns}", "--out", "set.toml")
    assert result.returncode == 0, result.stderr
    samples = load_dataset(str(tmp_path / "set.toml"), need_images=True).samples
    assert [(row.id, row.reference, row.image.read_bytes()) for row in samples] == [
        ("a.png", "x^2", b"A"),
        ("a.png#2", "y", b"B"),
    ]

    other = imbench("fetch", f"hf://us/set@{NEW}{columns}", HF_HUB_OFFLINE="1")
    assert other.returncode == 2
    assert f"Cannot fetch us/set at {NEW}" in other.stderr

    samples[1].image.write_bytes(b"edited")
    for data in str(tmp_path / "set.toml"), f"hf://us/set@{OLD}{columns}":
        with pytest.raises(InputError, match=r"row a\.png#2 has another image"):
            load_dataset(data, need_images=False)


def test_a_wrong_column_lists_the_right_ones(imbench):
    result = imbench("fetch", f"hf://us/set@{OLD}?reference=latex")
    assert "no column 'latex'. It has: image, formula, filename, form." in result.stderr


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("us/set?reference=a", "needs a revision"),
        (f"us/set@{OLD}", "the column of formulas"),
        ("us/set@main?reference=a", "can move"),
        (f"../set@{OLD}?reference=a", "OWNER/NAME"),
        (f"us/set@{OLD}?reference=a&colour=b", "unknown key 'colour'"),
    ],
)
def test_a_bad_address_is_refused(address, cause):
    with pytest.raises(InputError, match=cause):
        parse_address(f"hf://{address}")
