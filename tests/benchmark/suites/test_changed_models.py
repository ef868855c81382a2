"""A stored run stands only while the model reads what it read then."""

import hashlib
import json
import shutil
import textwrap
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from PIL import Image

from imbench.adapters.model import resolve_model
from imbench.adapters.reads import Reads
from imbench.benchmark.predictions.model_changes import ModelCheck, check_model
from imbench.benchmark.store.provenance import WorkerRecord

HEAD = """
import ctypes, glob, json, os, pathlib, sqlite3, sys, time
HERE = pathlib.Path(__file__).parent

def native(path):
    '''Read a file as a loader in C does, unseen by Python.'''
    libc, content = ctypes.CDLL(None), ctypes.create_string_buffer(99)
    libc.read(libc.open(os.fsencode(path), 0), content, 98)
    return content.value.decode()

def predict(image):
    if image.width == 12 and os.path.exists("outage"):
        raise type("Down", (Exception,), {"stops_run": True})("down")
    return answer()
"""
DATASET = '[[datasets]]\nname = "{}"\ndata = "a.jsonl"\nprotocol = "crohme"\nmetrics = "bleu"\n'


def write(name, text):
    if text is None:
        return Path(name).unlink()
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if text.startswith("->"):
        Path(name).unlink(missing_ok=True)
        return Path(name).symlink_to(text[2:])
    return Path(name).write_text(text)


class Project:
    def __init__(self, cli, load, files, options=(), answer="return value"):
        self.cli, self.options = cli, dict(options)
        body = textwrap.indent(load, "    ")
        source = f"def load(device, **o):\n    global value\n{body}\ndef answer(): {answer}\n"
        write("model/adapter.py", HEAD + source)
        for width in range(10, 14):
            Image.new("L", (width, 9), "white").save(f"{width}.png")
        rows = ({"id": str(w), "image": f"{w}.png", "reference": "x"} for w in range(10, 14))
        write("a.jsonl", "\n".join(map(json.dumps, rows)))
        self.change(files)

    def change(self, files):
        for name, text in files.items():
            time.sleep(0.02)  # So that each file is newer than the one before.
            write(name, text)

    def suite(self, datasets="a", code=0):
        options = ", ".join(f"{key} = {json.dumps(text)}" for key, text in self.options.items())
        model = f'name = "m"\nmodel = "model/adapter.py"\ndevice = "cpu"\noptions = {{{options}}}\n'
        write("s.toml", f"format = 1\n[[models]]\n{model}" + "".join(map(DATASET.format, datasets)))
        result = self.cli("suite", "s.toml", "--out", "done")
        assert result.exit_code == code, result.output
        return result.stderr

    def run(self):
        options = [f"-o{key}={text}" for key, text in self.options.items()]
        scoring = "--data", "a.jsonl", "--protocol", "crohme", "--metrics", "bleu"
        model = "--model", "model/adapter.py", "--device", "cpu"
        return self.cli("run", *model, *scoring, *options, "--out", "out")

    def interrupt(self):
        write("outage", "1")
        assert self.run().exit_code == 2 and Path("out/predictions.jsonl").read_text()
        write("outage", None)


def answers():
    lines = Path("done/runs/m--a--seed-0/predictions.jsonl").read_text().splitlines()
    return {json.loads(line)["prediction"] for line in lines}


def case(load, before, after=None, **more):
    return load, before, after or {list(before)[-1]: "new"}, more


CHANGES = {
    "any suffix": case("value = open('w/best.pth.tar').read()", {"w/best.pth.tar": "old"}),
    "native": case(
        "value = native(HERE / 'net' / 'inference.pdiparams')",
        {"model/net/inference.pdiparams": "old"},
    ),
    "native, computed name": case("value = native(f'{HERE}/v{1 + 1}')", {"model/v2": "old\0"}),
    "native, in an option's folder": case(
        "value = native(o['f'] + chr(47) + 'DEEP/W'.lower())",
        {"w/deep/w": "old"},
        options={"f": "w"},
    ),
    "native, by an option's prefix": case(
        "value = native(o['f'] + '.PARAMS'.lower())",
        {"w/net.params": "old"},
        options={"f": "w/net"},
    ),
    "native, named in settings": case(
        "value = native(json.load(open('c.json'))['w'])",
        {"c.json": '{"w": "far/w.x"}', "far/w.x": "old"},
    ),
    "native, in a JSON option": case(
        "value = native(json.loads(o['c'])['w'])", {"w.x": "old"}, options={"c": '{"w": "w.x"}'}
    ),
    "lazy": case("pass", {"vocab": "old"}, answer="return open('VOCAB'.lower()).read()"),
    "module elsewhere": case(
        "sys.path.append('lib')\nfrom net import value",
        {"lib/net.py": "value = 'old'"},
        {"lib/net.py": "value =  'new'"},
    ),
    "newer name": case(
        "value = open(max(glob.glob('c/*.pt'))).read()", {"c/1.pt": "old"}, {"c/2.pt": "new"}
    ),
    "newer time": case(
        "value = open(max(os.scandir('c'), key=lambda e: e.stat().st_mtime)).read()",
        {"c/a.pt": "older", "c/b.pt": "old"},
        {"c/a.pt": "new"},
    ),
    "link": case(
        "value = (pathlib.Path('LATEST'.lower()).resolve() / 'w').read_text()",
        {"1/w": "old", "2/w": "new", "latest": "->1"},
        {"latest": "->2"},
    ),
    "appears": case(
        "value = open('tuned' if pathlib.Path('tuned').exists() else 'base').read()",
        {"base": "old"},
        {"tuned": "new"},
    ),
    "deleted": case(
        "value = open('w').read() if os.path.exists('w') else 'new'", {"w": "old"}, {"w": None}
    ),
    "the Hub's cache": case(
        "value = open('hub/models--a--b/refs/main').read()", {"hub/models--a--b/refs/main": "old"}
    ),
}


@pytest.mark.parametrize(("load", "before", "after", "more"), CHANGES.values(), ids=CHANGES)
def test_a_changed_model_is_run_again_and_never_mixed(cli, load, before, after, more):
    project = Project(cli, load, before, **more)
    project.suite()
    project.interrupt()
    said = project.suite()
    assert "Already finished: 1" in said and "cannot know" not in said and answers() == {"old"}
    project.change(after)
    assert "starts again" in project.suite() and answers() == {"new"}
    refused = project.run()
    assert refused.exit_code == 2 and "the model changed" in refused.stderr


@pytest.mark.parametrize("name", ["state_dict_key", "stop_token", "key", "head_key"])
def test_a_changed_option_is_noticed_whatever_its_name(cli, name):
    project = Project(cli, f"value = o['{name}']", {}, {name: "old"})
    project.suite()
    project.interrupt()
    project.options[name] = "new"
    assert "starts again" in project.suite() and answers() == {"new"}
    assert "cannot continue" in project.run().stderr


def test_logs_caches_keys_and_other_files_are_no_part_of_a_model(cli):
    load = """
os.listdir(HERE)
value = open(HERE / 'a.pt').read()
print(time.time(), file=open(o['log'], 'a'))
open(HERE / f'{time.time_ns()}.log', 'w').close()
if not os.path.exists(HERE / 'cache.bin'):
    (HERE / 'cache.tmp').write_text(value)
    os.replace(HERE / 'cache.tmp', HERE / 'cache.bin')
value = (HERE / 'cache.bin').read_text()
sqlite3.connect('calls.db').execute(f'create table t{time.time_ns()} (a)')
open('.env').read()
import random; random.random()"""
    files = {"model/a.pt": "x", "model/b.pt": "y", "model/notes.txt": "", "log": "", ".env": "A=1"}
    project = Project(cli, load, files, {"log": "log", "api_key": "first-key"})
    project.suite("ab")
    project.interrupt()
    project.options["api_key"] = "second-key"
    project.change({"model/notes.txt": "more", ".env": "A=2"})
    assert project.run().exit_code == 0
    project.change({"model/cache.bin": None, "log": None})
    assert "Already finished: 2" in project.suite("ab")


def test_a_project_can_move(cli, tmp_path, monkeypatch):
    Path("here").mkdir()
    monkeypatch.chdir("here")
    project = Project(cli, "value = open('w/latest').read()", {"w/1": "x", "w/latest": "->1"})
    project.suite()
    monkeypatch.chdir(shutil.move(tmp_path / "here", tmp_path / "there"))
    assert "Already finished: 1" in project.suite()


def test_a_run_does_not_continue_with_weights_that_the_environment_chose(cli, monkeypatch):
    project = Project(cli, "value = open(os.environ['W']).read()", {"w/1": "old", "w/2": "new"})
    monkeypatch.setenv("W", "w/1")
    project.interrupt()
    monkeypatch.setenv("W", "w/2")
    assert "the model changed: ../w/2" in project.run().stderr


def test_runs_of_0_3_continue_and_say_what_is_unknown(cli):
    options = {"w": "w", "stop_token": "END", "api_key_2": "first-key"}
    project = Project(cli, "value = open(o['w']).read()", {"w": "x"}, options)
    project.suite()
    project.interrupt()
    parts = (hashlib.sha256(Path(name).read_bytes()).digest() for name in ("model/adapter.py", "w"))
    identity = {
        "model": hashlib.sha256(b"".join(parts)).hexdigest(),
        "options": json.dumps(options | {"stop_token": "[redacted]"}, sort_keys=True),
    }
    for folder in "out", "done/runs/m--a--seed-0":
        run, worker = (json.loads(Path(folder, f"{n}.json").read_text()) for n in ("run", "worker"))
        run["identity"] |= identity
        del worker["reads"]
        write(f"{folder}/run.json", json.dumps(run))
        write(f"{folder}/worker.json", json.dumps(worker))
    assert project.run().exit_code == 0
    said = project.suite()
    assert "Already finished: 1" in said and "an earlier imbench did not record" in said
    project.options["stop_token"] = "STOP"
    assert "Changed: options." in project.suite()


def test_no_outdated_score_stays_on_the_site(cli):
    project = Project(cli, "value = open('w').read()", {"w": "x"})
    project.suite()
    project.change({"w": None, "done/site/CNAME": "mine"})
    project.suite(code=2)
    assert {path.name for path in Path("done/site").iterdir()} == {"CNAME", "leaderboard.json"}
    assert "bleu" not in Path("done/site/leaderboard.json").read_text()
    project.change({"w": "y"})
    project.suite()
    assert Path("done/site/index.html").exists()


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            for header in ("X-Repo-Commit", "ETag"):
                self.send_header(header, self.server.commit)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def connect(server):
    return f"import socket; socket.create_connection({server.server_address}).close()\n"


def test_a_skipped_run_behind_a_server_says_so_with_its_date(cli, server):
    project = Project(cli, connect(server) + "value = 'x'", {})
    assert "cannot know" not in project.suite()
    date = json.loads(Path("done/runs/m--a--seed-0/summary.json").read_text())["finished"][:10]
    [line] = [line for line in project.suite().splitlines() if "cannot know" in line]
    assert date in line and "a server" in line


def test_a_new_commit_on_the_hub_is_noticed(cli, server, monkeypatch):
    constants = pytest.importorskip("huggingface_hub.constants")
    url = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    ref, server.commit = "hub/models--a--b/refs/main", "a" * 40
    project = Project(cli, connect(server) + f"value = open('{ref}').read()", {ref: "a" * 40})
    project.suite()
    assert "Already finished: 1" in project.suite()
    server.commit = "b" * 40
    assert "Changed: a/b@main" in project.suite()


def test_a_builtin_model_follows_the_hub_or_else_its_cache(monkeypatch, tmp_path):
    pytest.importorskip("transformers")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    settings = dict.fromkeys(["device", "batch_size", "timeout", "python"])
    model = resolve_model("hf:a/b", options={}, **settings)
    record = WorkerRecord(1, {"commit": "old"}, [], [], reads=Reads())

    def check(answer):
        return check_model(record, model, Reads(), lambda *_: answer, on_cluster=False)

    assert check("old") == ModelCheck([], []) and check("new").changed == ["a/b@main"]
    assert not check("").changed and "could not be asked" in check("").unseen[0]
    write(tmp_path / "models--a--b/refs/main", "new")
    assert check("").changed == ["a/b@main"]
