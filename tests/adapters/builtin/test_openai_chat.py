import base64
import io
import json
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from PIL import Image

from imbench.adapters.host import Host
from imbench.errors import SetupError

KEY = "made-up-for-this-test-0123456789"


def completion(content, reason="stop"):
    usage = {"prompt_tokens": 7, "completion_tokens": 3}
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": reason}
    return 200, {"model": "tiny-2026", "choices": [choice], "usage": usage}


def failure(status, message="no"):
    return status, {"error": {"message": message}}


@pytest.fixture
def server(monkeypatch):
    """`reply(width)` gives a status and a body, or None for the right answer to that image."""
    state = SimpleNamespace(reply=lambda width: None, calls=Counter(), requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            url = request["messages"][0]["content"][0]["image_url"]["url"]
            png = base64.b64decode(url.removeprefix("data:image/png;base64,"))
            width = Image.open(io.BytesIO(png)).width
            state.calls[width] += 1
            state.requests.append((self.headers, request))
            status, body = state.reply(width) or completion(f"x _ {{ {width} }}")
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(body.encode() if isinstance(body, str) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        state.url, state.http = f"http://127.0.0.1:{http.server_port}/v1", http
        monkeypatch.setenv("OPENAI_BASE_URL", state.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield state
        http.shutdown()


@pytest.fixture
def connect(server, resolve, log):
    def connect(timeout=None, **options):
        options = {"retries": "1", **options}
        return Host(resolve("openai:tiny", options=options, timeout=timeout), log)

    return connect


def test_each_kind_of_answer_gets_its_status(server, connect, samples):
    server.reply = lambda width: {
        2: completion(None),
        3: completion(r"\frac {", "length"),
        4: completion(None, "length"),
        5: failure(500, f"cannot decode, for {KEY}"),
        6: failure(429) if server.calls[6] == 1 else None,
        7: failure(500) if server.calls[7] <= 2 else None,
        8: failure(400, "image too small"),
        9: completion(f"you sent {KEY}"),
        10: completion("x", "content_filter"),
        11: completion([{"type": "thinking"}, {"type": "text", "text": "y"}]),
    }.get(width)
    with connect(prompt="Read it.") as host:
        rows = {int(row.id): row for row in host.predict(samples(11))}
        info = host.info
    assert {width: (row.status, row.text) for width, row in rows.items()} == {
        1: ("ok", "x _ { 1 }"),
        2: ("error", ""),
        3: ("truncated", r"\frac {"),
        4: ("truncated", ""),
        5: ("error", ""),
        6: ("ok", "x _ { 6 }"),
        7: ("ok", "x _ { 7 }"),
        8: ("error", ""),
        9: ("ok", "you sent [redacted]"),
        10: ("error", ""),
        11: ("ok", "y"),
    }
    assert "HTTP 500" in rows[5].error and "for [redacted]" in rows[5].error
    assert [server.calls[width] for width in (1, 2, 3, 4)] == [1] * 4
    assert rows[1].usage == rows[2].usage == {"prompt_tokens": 7, "completion_tokens": 3}
    assert info["device"] == "remote" and "torch" not in info["libraries"]
    assert info["details"]["returned_models"] == ["tiny-2026"]
    assert info["details"]["prompt"] == "Read it."
    headers, request = server.requests[0]
    assert headers["Authorization"] == f"Bearer {KEY}"
    assert request["messages"][0]["content"][1]["text"] == "Read it."
    assert (request["model"], request["max_tokens"], request["temperature"]) == ("tiny", 2048, 0)


def test_a_failing_service_is_never_a_rows_miss(server, connect, samples):
    cases = [
        (failure(401, f"Wrong key {KEY[:20]}***"), "refused the credentials"),
        (failure(403), "HTTP 403"),
        (failure(404, "no such model"), "no such model"),
        (failure(429), "rate limit"),
        (failure(500), "HTTP 500"),
        (failure(400, "Use 'max_completion_tokens' instead."), "-o max_completion_tokens=N"),
        ((200, "<html>Sign in</html>"), "not a chat completion"),
        (completion("x", "abort"), "not a chat completion"),
    ]
    with connect(retries="0", timeout=2) as host:
        assert len(list(host.predict(samples(1)))) == 1
        for reply, message in cases:
            server.reply = lambda _, reply=reply: reply
            with pytest.raises(SetupError, match=message) as stopped:
                host.answer_alone(samples(1)[0])
            assert KEY[:20] not in str(stopped.value)
        released = threading.Event()
        server.reply = lambda _: completion(str(released.wait(30)))
        with pytest.raises(SetupError, match="timed out"):
            host.answer_alone(samples(1)[0])
        released.set()
        server.http.shutdown()
        server.http.server_close()
        with pytest.raises(SetupError, match=r"No answer from http://127\.0\.0\.1"):
            host.answer_alone(samples(1)[0])


def test_another_server_gets_nothing_of_the_environment(server, connect, samples, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private")
    together = threading.Barrier(3, timeout=30)
    server.reply = lambda _: completion(str(together.wait()))
    options = {"base_url": f"{server.url}/other", "max_completion_tokens": "9", "concurrency": "3"}
    with connect(**options) as host:
        assert [row.status for row in host.predict(samples(3))] == ["ok"] * 3
    headers, request = server.requests[0]
    assert KEY not in str(headers) and "private" not in str(headers)
    assert request.keys() == {"model", "messages", "max_completion_tokens"}


def test_a_stopped_run_continues_without_paying_twice_or_keeping_a_key(
    server, samples, write_rows, tmp_path, monkeypatch
):
    rows = [
        {"id": s.id, "image": f"{s.id}.png", "reference": f"x _ {{ {s.id} }}"} for s in samples(6)
    ]
    command = [sys.executable, "-m", "imbench", "run", "--model", "openai:tiny", "--json"]
    command += ["--protocol", "icml2017", "--metrics", "exact_match"]
    command += ["--data", write_rows("data.jsonl", rows), "-o", f"base_url={server.url}/other"]

    def run(*options):
        words = [*command, *(word for option in options for word in ("-o", option))]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)

    monkeypatch.setenv("ODDLY_NAMED", "another-made-up-key\r\n")
    server.reply = lambda width: failure(429, "another-made-up-key is spent") if width < 4 else None
    first = run("api_key_env=ODDLY_NAMED", "concurrency=1", "retries=0")
    assert first.returncode == 2 and "Traceback" not in first.stderr
    assert server.requests[0][0]["Authorization"] == "Bearer another-made-up-key"
    assert server.calls == {6: 1, 5: 1, 4: 1, 3: 1}
    [folder] = (tmp_path / "runs").iterdir()
    assert not (folder / "summary.json").exists()

    server.reply = lambda _: None
    second = run("api_key=q7!z")
    summary = json.loads(second.stdout)
    assert server.calls == {6: 1, 5: 1, 4: 1, 3: 2, 2: 1, 1: 1}
    assert summary["statuses"] == {"ok": 6} and summary["metrics"]["exact_match"]["value"] == 100
    assert summary["usage"] == {"prompt_tokens": 42, "completion_tokens": 18}
    kept = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    kept += (first.stderr + second.stderr + second.stdout).encode()
    assert not any(key.encode() in kept for key in (KEY, "another-made-up-key", "q7!z"))
