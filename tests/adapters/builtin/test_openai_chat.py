import base64
import io
import json
import math
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from PIL import Image

from imbench.adapters.builtin import openai_chat, openai_request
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
    """`reply(width)` gives a status and a body, or None for the right answer to that image.

    `check(request)` comes before it, and may give one too.
    """
    state = SimpleNamespace(reply=lambda width: None, calls=Counter(), requests=[])
    state.images, state.headers = [], {"Retry-After-Ms": "1"}
    state.check = lambda request: None

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            url = request["messages"][0]["content"][0]["image_url"]["url"]
            png = base64.b64decode(url.removeprefix("data:image/png;base64,"))
            state.images.append(image := Image.open(io.BytesIO(png)))
            width = image.width
            state.calls[width] += 1
            state.requests.append((self.headers, request))
            reply = state.check(request) or state.reply(width)
            status, body = reply or completion(f"x _ {{ {width} }}")
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            for header in state.headers.items():
                self.send_header(*header)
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
        options = {"retries": "1", "min_side": "0", **options}
        return Host(resolve("openai:tiny", options=options, timeout=timeout), log)

    return connect


@pytest.fixture
def here(server, resolve):
    """Calls the adapter in this process, which saves starting a worker."""

    def here(images=None, **options):
        openai_chat.load("remote", **resolve("openai:tiny", options=options).options)
        return openai_chat.predict_batch(images or [Image.new("RGB", (40, 40), "white")] * 3)

    return here


@pytest.fixture
def clock(monkeypatch):
    """Makes the adapter's waits, but not the SDK's, pass at once."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(openai_request, "time", clock)
    return clock


def parameters(request):
    return {name: value for name, value in request.items() if name not in ("model", "messages")}


def refuse(*names):
    return lambda request: failure(400, "Bad request.") if request.keys() & names else None


def test_each_minutes_quota_is_waited_out(server, here, clock):
    """Two requests a minute, of which the refused ones count too."""
    server.headers, times = {}, []

    def check(_):
        times.append(clock.now)
        return failure(429) if sum(time > clock.now - 60 for time in times) > 2 else None

    server.check = check
    rows = here([Image.new("RGB", (40, 40))] * 7, concurrency="1", retries="0", quota_wait="130")
    assert [row["text"] for row in rows] == ["x _ { 40 }"] * 7


def test_the_default_wait_outlasts_a_minute_of_silence(server, here, clock):
    times = [0]

    def check(_):
        times.append(clock.now)
        return failure(429) if times[-1] - times[-2] <= 60 and clock.now < 1000 else None

    server.check = check
    [row] = here([Image.new("RGB", (40, 40))])
    assert row["text"] == "x _ { 40 }" and clock.now < 180


def test_a_wait_is_not_held_against_the_timeout(server, connect, samples):
    server.headers = {}
    server.reply = lambda width: failure(429) if server.calls[width] == 1 else None
    with connect(timeout=1, retries="0", quota_wait="2") as host:
        assert [row.status for row in host.predict(samples(2))] == ["ok"] * 2


@pytest.mark.parametrize(
    ("reply", "headers", "waits"),
    [
        ((429, {"error": {"message": "No credit.", "code": "insufficient_quota"}}), {}, False),
        ((429, [{"error": {"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}}]), {}, False),
        (failure(429), {"Retry-After-Ms": "3600000", "Retry-After": "3600"}, False),
        (failure(401), {}, False),
        (failure(429), {}, True),
    ],
)
def test_a_quota_that_does_not_come_back_stops_the_run(server, here, clock, reply, headers, waits):
    server.reply = lambda _: reply
    server.headers |= headers
    assert all(row.stops_run for row in here(concurrency="1"))
    assert (120 <= clock.now < 180) if waits else clock.now == 0


@pytest.mark.parametrize(
    ("refused", "options", "sent"),
    [
        (["temperature"], {}, {"max_tokens": 2048}),
        (["temperature", "max_tokens"], {}, {"max_completion_tokens": 16384}),
        (["max_tokens", "max_completion_tokens"], {}, {"temperature": 0}),
        (["max_tokens"], {"max_tokens": "9"}, {"temperature": 0, "max_completion_tokens": 9}),
        (["max_completion_tokens"], {"max_completion_tokens": "9"}, {"max_tokens": 9}),
        ([], {"temperature": "None", "max_tokens": ""}, {}),
        ([], {"max_tokens": "none", "max_completion_tokens": "9"}, {"max_completion_tokens": 9}),
        (
            [],
            {"max_tokens": "none", "reasoning_effort": "none"},
            {"temperature": 0, "reasoning_effort": "none"},
        ),
    ],
)
def test_the_parameters_suit_the_server_and_are_recorded(server, here, refused, options, sent):
    server.check = refuse(*refused)
    assert [row["text"] for row in here(**options)] == ["x _ { 40 }"] * 3
    assert parameters(server.requests[-1][1]) == sent | {"logprobs": True}
    names = {"temperature", "reasoning_effort", *openai_chat.LIMITS}
    assert {k: v for k, v in openai_chat.run_details().items() if k in names} == sent


def test_log_probabilities_give_a_confidence_and_several_choices_candidates(server, here):
    def choice(text, *each):
        logprobs = {"content": [{"token": "t", "logprob": one} for one in each]}
        return {"message": {"content": text}, "logprobs": logprobs}

    choices = [choice("x", -0.25, -0.5), choice("y", -2), choice("z")]
    server.reply = lambda _: (200, {"choices": choices})
    row = here(extra_body='{"n": 3}')[0]
    assert row["confidence"] == math.exp(-0.75)
    assert [tuple(one.values()) for one in row["candidates"]] == [
        ("x", -0.75),
        ("y", -2),
        ("z", None),
    ]
    server.reply = lambda _: None
    assert here(logprobs="false")[0].keys() == {"text", "truncated", "usage"}
    assert "logprobs" not in server.requests[-1][1]


SURE, UNSURE = -0.125, -2


@pytest.mark.parametrize(
    ("message", "reasoning", "answer"),
    [
        ({"content": "x+1", "reasoning": "x+1?"}, ["x+1", "?", "</think>"], ["x", "+1"]),
        ({"content": "e"}, ["e", "<|message|>"], ["e", "<|return|>"]),
        ({"content": "<think>a</think>\nx"}, ["<think>", "a", "</", "think>", "\n"], ["x"]),
        ({"content": "α", "reasoning_content": "a"}, ["a", "</think>"], ["\ufffd", "\ufffd"]),
        ({"content": "α"}, ["a", "[/THINK]"], [b"\xce", b"\xb1", "\n", "</s>"]),
        ({"content": " x"}, [], [" ", "x", ""]),
        ({"content": "x", "reasoning": "a"}, ["token_id:1"] * 9, []),
    ],
)
def test_the_confidence_leaves_out_the_reasoning(server, here, message, reasoning, answer):
    def token(text, logprob):
        if isinstance(text, bytes):
            return {"token": "\ufffd", "bytes": list(text), "logprob": logprob}
        return {"token": text, "logprob": logprob}

    tokens = [token(one, UNSURE) for one in reasoning] + [token(one, SURE) for one in answer]
    choice = {"message": message, "logprobs": {"content": tokens}}
    server.reply = lambda _: (200, {"choices": [choice]})
    assert here()[0].get("confidence") == (math.exp(SURE * len(answer)) if answer else None)


@pytest.mark.parametrize(
    ("usage", "completion_tokens", "reasoning_tokens"),
    [
        ({"total_tokens": 10}, 3, None),
        ({"total_tokens": 110}, 103, 100),
        ({"total_tokens": 10, "completion_tokens_details": {"reasoning_tokens": 2}}, 3, 2),
        ({"total_tokens": 110, "completion_tokens_details": {"reasoning_tokens": 100}}, 103, 100),
    ],
)
def test_tokens_that_only_the_total_has_are_counted(
    server, here, usage, completion_tokens, reasoning_tokens
):
    status, body = completion("x")
    server.reply = lambda _: (status, body | {"usage": body["usage"] | usage})
    counted = here()[0]["usage"]
    assert (counted["prompt_tokens"], counted["completion_tokens"]) == (7, completion_tokens)
    assert counted.get("reasoning_tokens") == reasoning_tokens


def test_alibabas_limit_of_tokens_a_minute_is_waited_out(server, here, clock):
    error = {"code": "insufficient_quota", "message": "You exceeded your current quota."}
    server.reply = lambda _: (429, {"error": error}) if clock.now < 60 else None
    assert "is spent" in str(here(concurrency="1")[0])
    error["message"] += " For details, see: error-code#token-limit"
    assert [row["text"] for row in here(concurrency="1")] == ["x _ { 40 }"] * 3


@pytest.mark.parametrize("status", [400, 403, 500])
@pytest.mark.parametrize("also", [[], ["temperature", "max_tokens"]])
def test_a_server_that_refuses_log_probabilities_is_asked_without(server, here, status, also):
    server.check = lambda sent: refuse(*also)(sent) or ("logprobs" in sent and failure(status))
    assert [row["text"] for row in here(retries="0")] == ["x _ { 40 }"] * 3
    sent = {"max_completion_tokens": 16384} if also else {"temperature": 0, "max_tokens": 2048}
    assert (
        parameters(server.requests[-1][1]) == sent and "logprobs" not in openai_chat.run_details()
    )
    assert all(row.stops_run for row in here(retries="0", logprobs="true"))


def test_a_parameter_that_the_user_chose_is_never_dropped(server, here):
    server.check = lambda request: "temperature" in request and failure(400, "No temperature.")
    assert all("-o NAME=none" in str(row) and row.stops_run for row in here(temperature="0.2"))


def test_the_parameters_do_not_change_once_they_have_been_accepted(server, here):
    server.check = lambda request: len(server.requests) > 1 and refuse("temperature")(request)
    first, *rest = here(concurrency="1")
    assert first["text"] and all(row.stops_run for row in rest)


def test_a_limit_holds_on_a_server_that_ignores_its_new_name(server, here):
    def check(request):
        count = request.get("max_tokens", 50)
        status, body = completion("x" * count, "length" if count < 50 else "stop")
        return status, body | {"usage": {"completion_tokens": count}}

    server.check = check
    rows = here(max_completion_tokens="4", concurrency="1")
    assert [(row["text"], row["truncated"]) for row in rows] == [("xxxx", True)] * 3
    assert len(server.requests) == 4


def test_a_request_may_have_more_fields_or_no_prompt(server, here):
    here(prompt="none", extra_body='{"chat_template_kwargs": {"enable_thinking": false}}')
    request = server.requests[0][1]
    assert request["chat_template_kwargs"] == {"enable_thinking": False}
    assert [part["type"] for part in request["messages"][0]["content"]] == ["image_url"]


def test_a_small_image_is_padded_with_its_background_and_not_scaled(server, here):
    grey = Image.new("RGB", (10, 20), (180, 170, 160))
    grey.putpixel((0, 0), (0, 0, 0))
    others = [Image.new("RGB", size) for size in [(90, 31), (32, 32), (8000, 35)]]
    here([grey, *others], concurrency="1")
    assert [image.size for image in server.images] == [(32, 32), (90, 32), (32, 32), (8000, 40)]
    assert sorted(server.images[0].getcolors()) == [(1, (0, 0, 0)), (1023, (180, 170, 160))]


def test_reasoning_and_fences_are_returned_as_written(server, here):
    text = "It may be $a$.\n</think>\n\n```latex\nb\n```"
    server.reply = lambda _: completion(text)
    assert here()[0]["text"] == text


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
    assert info.device == "remote" and "torch" not in info.libraries
    assert info.details["returned_models"] == ["tiny-2026"]
    assert info.details["prompt"] == "Read it."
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
    assert request.keys() == {"model", "messages", "max_completion_tokens", "logprobs"}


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
        options += ("min_side=0",)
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
