"""A real Dask scheduler, with worker processes on loopback."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time

import pytest
from PIL import Image

ROWS = 120
MODEL = """
import os, pathlib, time
def predict(image):
    with (pathlib.Path(__file__).parent / "calls").open("a") as calls:
        print(os.getppid(), file=calls)
    print("reading", image.width)
    time.sleep(0.02)
    if image.width == 50:
        os._exit(3)
    return f"x _ {{ {image.width - image.width % 2} }}"
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def cluster(tmp_path):
    processes, note = [], tmp_path / "scheduler.json"

    def dask(*arguments, **variables):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        command += ["--dashboard-address", "127.0.0.1:0"]
        log = tmp_path / f"dask-{len(processes)}.log"
        with log.open("w") as errors:
            processes.append(subprocess.Popen(command, stderr=errors, env=os.environ | variables))
        return log

    def start(*environments):
        dask("scheduler", "--port", "0", "--scheduler-file", note)
        until(lambda: note.exists() and note.read_text().endswith("}"))
        address = json.loads(note.read_text())["address"]
        logs = [dask("worker", address, "--nthreads=1", "--no-nanny", **e) for e in environments]
        until(lambda: all("Registered to" in log.read_text() for log in logs))
        return address, processes[1:]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def command(tmp_path, write_rows):
    rows = [
        {"id": str(n), "image": f"{n}.png", "reference": f"x _ {{ {n} }}"}
        for n in range(1, ROWS + 1)
    ]
    for n in range(1, ROWS + 1):
        Image.new("L", (n, 2)).save(tmp_path / f"{n}.png")
    (tmp_path / "model.py").write_text(MODEL)
    data = write_rows("d.jsonl", rows)
    return [
        "run",
        "--model",
        tmp_path / "model.py",
        "--data",
        data,
        "--protocol",
        "icml2017",
        "--json",
    ]


def kill_when(condition, *workers):
    thread = threading.Thread(target=lambda: (until(condition), [w.kill() for w in workers]))
    thread.start()
    return thread


def calls_by(tmp_path, worker):
    calls = tmp_path / "calls"
    return calls.read_text().split().count(str(worker.pid)) if calls.exists() else 0


@pytest.mark.usefixtures("cold_cache")
def test_a_worker_killed_while_predicting_changes_no_score(
    cli, cluster, command, tmp_path, monkeypatch
):
    address, workers = cluster({}, {})
    killer = kill_when(lambda: calls_by(tmp_path, workers[0]) > 10, workers[0])
    with monkeypatch.context() as patch:
        patch.delattr("imbench.renderers.renderer.BatchRenderer.render")
        result = cli(*command, "--scheduler", address, "--out", "spread")
    killer.join()
    assert result.exit_code == 0, result.output
    monkeypatch.setenv("IMBENCH_CACHE", str(tmp_path / "local"))
    spread, local = json.loads(result.stdout), json.loads(cli(*command).stdout)
    assert spread["metrics"] == local["metrics"] and spread["metrics"]["tree_match"]["value"] > 40
    assert spread["statuses"] == {"ok": ROWS - 1, "error": 1}
    assert spread["inference"]["workers_lost"] == 1
    assert "reading" in (tmp_path / "spread/model.log").read_text()


@pytest.mark.usefixtures("cold_cache")
def test_a_worker_killed_while_rendering_changes_no_score(cluster, score_pairs, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    address, workers = cluster({"TMPDIR": str(scratch)}, {})

    def rendering():
        try:
            return any("imbenchbegin" in tex.read_text() for tex in scratch.glob("*/*/job.tex"))
        except OSError:
            return False

    killer = kill_when(rendering, workers[0])
    pairs = [(f"x_{{{n}}}", f"x_{{{n - n % 2}}}") for n in range(600)]
    run = score_pairs(pairs, "--metrics", "render_exact", "--scheduler", address)
    killer.join()
    assert run.samples.render_exact.tolist() == [True, False] * 300


def test_losing_every_worker_leaves_the_run_to_continue(cli, cluster, command, tmp_path):
    address, workers = cluster({})
    options = ["--metrics", "exact_match", "--out", "out"]
    killer = kill_when(lambda: calls_by(tmp_path, workers[0]) > 10, *workers)
    result = cli(*command, *options, "--scheduler", address)
    killer.join()
    assert result.exit_code == 2 and "lost its workers" in result.stderr
    assert json.loads(cli(*command, *options).stdout)["statuses"] == {"ok": ROWS - 1, "error": 1}


@pytest.mark.usefixtures("cold_cache", "command")
def test_a_suite_keeps_its_model_on_the_workers(cli, cluster, tmp_path, monkeypatch):
    address, [worker] = cluster({})
    (tmp_path / "model.py").write_text(f"print('loading')\n{MODEL}")
    (tmp_path / "suite.toml").write_text(
        'format = 1\nseeds = [0, 1]\nmodels = [{ name = "m", model = "model.py" }]\n'
        'datasets = [{ name = "d", data = "d.jsonl", protocol = "icml2017", limit = 4 }]'
    )
    monkeypatch.delattr("imbench.renderers.renderer.BatchRenderer.render")
    result = cli("suite", "suite.toml", "--out", "out", "--scheduler", address, "--json")
    runs = json.loads(result.stdout)["runs"]
    assert [run["scores"]["image_match"] for run in runs] == [50, 50]
    assert calls_by(tmp_path, worker) == 8
    logs = [(tmp_path / run["folder"] / "model.log").read_text() for run in runs]
    assert ["loading" in log for log in logs] == [True, False] and "reading" in logs[1]


def test_a_worker_with_another_toolchain_is_refused(cli, cluster, command, tmp_path):
    (stub := tmp_path / "bin" / "pdflatex").parent.mkdir()
    real = shutil.which("pdflatex")
    stub.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo pdfTeX 9.9.9 || exec {real} "$@"\n')
    stub.chmod(0o755)
    address, _ = cluster({}, {"PATH": f"{stub.parent}:{os.environ['PATH']}"})
    result = cli(*command, "--scheduler", address)
    assert result.exit_code == 2 and "is refused. Its toolchain" in result.stderr
    assert not (tmp_path / "calls").exists()


@pytest.mark.parametrize("metric", ["render_exact", "cdm"])
def test_a_workers_broken_set_up_heals_or_stops_the_run(
    cli, cluster, write_rows, tmp_path, monkeypatch, metric
):
    cache, stub = tmp_path / "$NOT_SET {a,b} é", tmp_path / "bin" / "pdflatex"
    stub.parent.mkdir()
    working = f'#!/bin/sh\nexec {shutil.which("pdflatex")} "$@"\n'
    # It passes the worker's first tests, and fails once there is real work.
    stub.write_text(working.replace("exec", "grep -qE '^x$|mathcolor.RGB' job.tex && exit 1\nexec"))
    stub.chmod(0o755)
    path = f"{stub.parent}{os.pathsep}{os.environ['PATH']}"
    address, _ = cluster({"IMBENCH_CACHE": str(cache), "PATH": path})
    monkeypatch.setenv("IMBENCH_CACHE", str(tmp_path / "client"))
    pair = "x"
    table = write_rows("rows.jsonl", [{"id": "0", "reference": pair, "prediction": pair}])
    command = ["score", "--protocol", "standard", "--predictions", table, "--data", table]
    command += ["--metrics", metric, "--scheduler", address, "--json"]
    stopped = cli(*command)
    assert stopped.exit_code == 2 and "no fault of the formula" in stopped.stderr
    [format_file] = cache.glob("formats/*.fmt")
    format_file.write_bytes(format_file.read_bytes()[:1000])
    # The same size and time keep the format's name the same.
    before = stub.stat()
    stub.write_text(working.ljust(before.st_size))
    os.utime(stub, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert json.loads(cli(*command).stdout)["metrics"][metric]["value"] == 100
    assert format_file.stat().st_size > 1000
