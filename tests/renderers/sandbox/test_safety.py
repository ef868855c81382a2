"""Predictions are untrusted text to TeX."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from imbench.errors import SetupError
from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer, too_long
from imbench.renderers.sandbox.confinement import find_sandbox
from imbench.renderers.tex import engine

TEMPLATE = load_protocol("icml2017").template
LOOP = r"\def\q{\q}\q"


@pytest.fixture(params=["landlock", "bubblewrap"])
def sandboxed(request, monkeypatch):
    """With TeX's own guards off, as they are in effect from TeX Live 2026 on."""
    monkeypatch.setenv("IMBENCH_SANDBOX", request.param)
    monkeypatch.setitem(engine._VARIABLES, "openin_any", "a")
    monkeypatch.setitem(engine._VARIABLES, "openout_any", "a")
    try:
        find_sandbox()
    except SetupError:
        pytest.skip(f"{request.param} does not work on this machine")
    with open_renderer(replace(TEMPLATE, cpu_seconds=1)) as opened:
        yield lambda *formulas: list(map(opened.batch_renderer.render(formulas).get, formulas))


def test_nothing_outside_the_job_is_read_written_or_run(sandboxed, tmp_path, monkeypatch):
    monkeypatch.setenv("API_KEY", "hunter2")
    (tmp_path / "secret.tex").write_text(r"\errmessage{hunter2}")
    renders = sandboxed(
        rf"\input{{{tmp_path}/secret.tex}}",
        r"\input{$API_KEY}",
        rf"\immediate\openout3={tmp_path}/made.tex \immediate\write3{{x}} x",
        rf"\immediate\write18{{touch {tmp_path}/ran}} x",
        "x",
    )
    assert "hunter2" not in repr(renders)
    assert [bool(render.picture) for render in renders] == [False, False, False, True, True]
    assert [path.name for path in tmp_path.iterdir()] == ["secret.tex"]


def test_limits_cost_only_the_guilty_formula(sandboxed):
    loop, flood, memory, page, long_page, fine = sandboxed(
        LOOP,
        r"\def\w{" + "w" * 900 + r"}\def\q{\message{\w\w\w\w\w\w\w\w}\q}\q",
        r"\def\q#1{\q{#1#1}}\q x",
        r"\global\pdfpagewidth=500cm \global\pdfpageheight=500cm x",
        r"\global\pdfpageattr{/MediaBox[0 0 0 0]/UserUnit 75000} x",
        r"\gdef\a{} x",
    )
    assert loop.error == "TeX ran out of time"
    assert flood.error in ("TeX wrote too much output", "TeX ran out of time")
    assert "capacity exceeded" in memory.error
    assert "past the limit" in page.error
    assert not any(render.visible for render in (loop, flood, memory, page, long_page))
    assert fine.visible and not fine.error


def test_a_huge_formula_is_refused(renderer):
    assert renderer.render(["x" * 20_001]) == [too_long(20_000)]


def working_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink().is_relative_to(folder):
                found.append(process)
        except OSError:
            continue
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_process_file_or_score(number, write_rows, tmp_path):
    rows = [{"id": str(i), "reference": "x", "prediction": f"{LOOP} {i}"} for i in range(9)]
    table, scratch = write_rows("rows.jsonl", rows), tmp_path / "scratch"
    scratch.mkdir()
    command = [sys.executable, "-m", "imbench", "score", "--protocol", "icml2017"]
    command += ["--predictions", table, "--data", table, "--out", tmp_path / "out"]
    process = subprocess.Popen(
        command,
        env={**os.environ, "TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def looping():
        try:
            return any(LOOP in path.read_text() for path in scratch.glob("*/*/job.tex"))
        except OSError:
            return False

    while not (looping() and working_in(scratch)):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(number)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert (working_in(scratch), list(scratch.iterdir())) == ([], [])
    assert not (tmp_path / "out" / "summary.json").exists()
