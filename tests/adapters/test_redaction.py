import base64
import json
import shlex
from pathlib import Path

import pytest
from PIL import Image

from imbench.adapters.redaction import redact_argument, redact_options, redact_text, secrets_in

KEY = "hunter2hunter"
BASIC = base64.b64encode(f"me:{KEY}".encode()).decode()
SECRET = [
    *((name, KEY) for name in ("api_keys", "api_key_2", "apiKey2", "APIKEY", "key", "db_pass")),
    *((name, KEY) for name in ("secret_value", "mathpix_key", "api_key_backup", "tokens")),
    ("api_keys", f"{KEY},another-one"),
    ("api_keys", json.dumps([KEY, "another-one"])),
    ("extra_body", json.dumps({"a": [{"b": {"api_key": KEY}}]})),
    ("extra_body", json.dumps({"a": json.dumps({"b": json.dumps({"token": KEY})})})),
    ("extra_body", json.dumps({"credentials": {"mine": KEY}})),
    ("extra_body", f'{{"api_key": "{KEY}", broken'),
    ("headers", json.dumps({"x-api-key": KEY})),
    ("headers", repr({"Ocp-Apim-Subscription-Key": KEY})),
    ("headers", json.dumps([["x-api-key", KEY]])),
    ("headers", json.dumps([{"name": "x-api-key", "value": KEY}])),
    ("headers", json.dumps([f"X-Api-Key: {KEY}"])),
    ("headers", json.dumps({"Authorization": f"Basic {BASIC}"})),
    ("header", f"Authorization: Basic {BASIC}"),
    ("header", f"Authorization: Token {KEY}"),
    ("header", f"Cookie: theme=dark; sid={KEY}"),
    ("header", f"Basic {BASIC}"),
    ("arguments", f"--beams 2 --api-key {KEY}"),
    ("arguments", json.dumps(["--api-key", KEY, "--beams", "2"])),
    ("url", f"https://me:{KEY}@localhost/"),
    ("url", f"https://localhost/?v=1&key={KEY}"),
    ("database", f"Server=a;Password={KEY};Port=1"),
]


@pytest.mark.parametrize(("name", "value"), SECRET)
def test_a_secret_is_hidden_everywhere(name, value):
    options = {name: value}
    public, secrets = redact_options(options), secrets_in(options)
    log = redact_text(f"{options!r} {json.dumps(options)} refused {KEY}", secrets)
    shown = f"{public} {log} {redact_argument(f'{name}={value}', secrets)}"
    assert KEY not in shown and BASIC not in shown
    assert redact_options(public) == public


def test_harmless_options_stay_readable():
    options = {
        "max_tokens": "300",
        "stop_token": "END_OF_TEXT",
        "state_dict_key": "model_ema",
        "tokenizer": "gpt2",
        "eos_token_id": "2",
        "token": "</s>",
        "keyword": "maths",
        "author": "someone",
        "api_key_env": "MY_KEY",
        "use_auth_token": "true",
        "weights": "hf_checkpoint_of_the_last_epoch",
        "prompt": "Basic transcription. The key: give each token: no bearer bonds.",
        "extra_body": '{"top_k":1,  "stop_token_ids":[2], "max_new_tokens": 9}',
    }
    assert redact_options(options) == options


def test_the_rest_of_a_json_option_stays():
    [shown] = redact_options({"body": '{"seed": 1, "a": {"api_key": "1"}}'}).values()
    assert json.loads(shown) == {"seed": 1, "a": {"api_key": "[redacted]"}}


@pytest.mark.parametrize("line", ["{'api_key': '%s'}", "x-api-key: %s", r"{\"password\": \"%s\"}"])
def test_a_key_that_was_never_an_option_is_hidden_in_a_log(line):
    assert redact_text(line % KEY, []) == line % "[redacted]"


@pytest.mark.parametrize("value", ["[" * 100_000, "[" * 400 + "]" * 400, "{1, 2}", "{(1,): b''}"])
def test_odd_values_are_kept(value):
    assert redact_options({"a": value}) == {"a": value}


ADAPTER = """
def load(device, **given):
    global options
    options = given
    print(given)
def run_details():
    return options
def predict(image):
    if image.width == 11:
        raise ValueError(options)
    return "x"
"""
OPTION = "headers=" + json.dumps({"x-api-key": KEY})


@pytest.fixture
def stored(cli, write_rows, monkeypatch):
    for width in 10, 11:
        Image.new("L", (width, 9), "white").save(f"{width}.png")
    rows = [{"id": str(w), "image": f"{w}.png", "reference": "x"} for w in (10, 11)]
    Path("m.py").write_text(ADAPTER)
    words = ["run", "--model", "m.py", "--data", str(write_rows("d.jsonl", rows)), "-o", OPTION]
    words += shlex.split("--protocol crohme --metrics bleu --device cpu --out out")
    monkeypatch.setattr("sys.argv", ["imbench", *words])
    assert cli(*words).exit_code == 0
    return Path("out")


def leaks(folder):
    return [path.name for path in Path(folder).iterdir() if KEY.encode() in path.read_bytes()]


def test_no_file_of_a_run_holds_a_key(stored):
    assert "x-api-key" in (stored / "summary.json").read_text() and not leaks(stored)


def test_a_key_that_an_earlier_version_stored_is_not_passed_on(cli, stored):
    for name in "summary.json", "report.html", "predictions.jsonl":
        (stored / name).write_text((stored / name).read_text().replace("[redacted]", KEY))
    assert cli("leaderboard", "out", "--out", "site").exit_code == 0 and not leaks("site")
    assert KEY not in cli("report", "out", "--json").stdout and "report.html" not in leaks("out")
    again = cli(*shlex.split("score --predictions out --protocol crohme --metrics bleu --out new"))
    assert again.exit_code == 0 and not leaks("new")
