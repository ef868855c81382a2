"""A broken set-up is an error, never a score."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from imbench.errors import SetupError
from imbench.protocols.protocol import load_protocol
from imbench.renderers import renderer
from imbench.renderers.drawing import drawer
from imbench.renderers.drawing import drawer as drawer_module
from imbench.renderers.renderer import open_renderer
from imbench.renderers.sandbox.launcher import Launcher

TEMPLATE = load_protocol("icml2017").template
FIFTY = [{"id": str(i), "reference": f"x_{{{i}}}", "prediction": f"x_{{{i}}}"} for i in range(50)]


@pytest.fixture
def command(write_rows, tmp_path):
    table = write_rows("rows.jsonl", FIFTY)
    files = ["--predictions", table, "--data", table, "--out", tmp_path / "out"]
    return ["score", "--protocol", "icml2017", *files]


@pytest.fixture
def only_programs(tmp_path, monkeypatch):
    def keep(*names):
        (tmp_path / "bin").mkdir()
        for name in names:
            (tmp_path / "bin" / name).symlink_to(shutil.which(name))
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        return tmp_path / "bin"

    return keep


def test_a_missing_package_is_named():
    template = replace(TEMPLATE, preamble=TEMPLATE.preamble + r"\usepackage{nosuchpackage}")
    with pytest.raises(SetupError, match=r"needs nosuchpackage\.sty"), open_renderer(template):
        pass


def test_a_pdflatex_that_always_fails_stops_the_run(cli, command, only_programs, tmp_path):
    stub = only_programs("gs", "kpsewhich") / "pdflatex"
    stub.write_text("#!/bin/sh\necho '! I am broken.'\nexit 1\n")
    stub.chmod(0o755)
    result = cli(*command)
    assert result.exit_code == 2
    assert "known-good formula: ! I am broken." in result.stderr
    assert not (tmp_path / "out").exists()
    assert cli("doctor").exit_code == 1


@pytest.mark.parametrize(("absent", "present"), [("gs", "pdflatex"), ("pdflatex", "gs")])
def test_text_metrics_outlive_a_missing_program(cli, command, only_programs, absent, present):
    only_programs(present, "kpsewhich")
    result = cli(*command)
    assert result.exit_code == 2
    assert result.stderr.startswith(f"Error: {absent} was not found")
    assert cli(*command, "--metrics", "exact_match,bleu").exit_code == 0


@pytest.mark.usefixtures("cold_cache")
@pytest.mark.parametrize("victim", ["-fmt=", "-sDEVICE="])
@pytest.mark.parametrize("deaths", [1, 2])
def test_a_killed_program_is_retried_or_stops_the_run(cli, command, monkeypatch, victim, deaths):
    start, left = Launcher._start, [deaths]

    def start_and_kill(self, job, errors):
        process = start(self, job, errors)
        if left[0] and victim in " ".join(job.arguments):
            left[0] -= 1
            os.killpg(process.pid, signal.SIGKILL)
        return process

    monkeypatch.setattr(Launcher, "_start", start_and_kill)
    if deaths == 2:
        stopped = cli(*command, "--jobs", "1")
        assert stopped.exit_code == 2 and "killed twice" in stopped.stderr
    result = cli(*command, "--jobs", "1", "--json")
    assert left == [0]
    assert json.loads(result.stdout)["metrics"]["render_exact"]["value"] == 100


def test_two_runs_fill_one_cache_and_a_third_renders_nothing(cold_cache, cli, command, monkeypatch):
    program = [sys.executable, "-m", "imbench", *command[:-1]]
    runs = [subprocess.Popen([*program, out], stdout=subprocess.DEVNULL) for out in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    monkeypatch.delattr(renderer.BatchRenderer, "render")
    assert json.loads(cli(*command, "--json").stdout)["metrics"]["render_exact"]["value"] == 100


def test_a_damaged_cache_is_named(cold_cache, cli, command):
    cold_cache.mkdir()
    (cold_cache / "renders.sqlite").write_text("not a database " * 99)
    result = cli(*command)
    assert result.exit_code == 2 and "renders.sqlite" in result.stderr


def test_poppler_has_its_own_pixels_and_signature(score_pairs):
    pairs = [("a+b", "a + b"), ("a+b", r"\def\c{-}a\c b")]
    ours, poppler = score_pairs(pairs), score_pairs(pairs, "--rasterizer", "poppler")
    assert poppler.samples.render_exact.tolist() == [True, False]
    assert "rasterizer:poppler" in poppler.summary["metrics"]["image_match"]["signature"]
    assert poppler.summary["metrics"]["bleu"] == ours.summary["metrics"]["bleu"]


def test_imagemagick_gives_the_same_pixels(renderer):
    formulas = [r"\int_0^1 \frac{dx}{\sqrt{x}}", r"\def\a{b}\a", r"\quad"]
    try:
        with open_renderer(TEMPLATE, "imagemagick") as literal:
            assert literal.render(formulas) == renderer.render(formulas)
    except SetupError:
        pytest.skip("needs an ImageMagick whose policy allows PDF")


def test_doctor_passes_here(cli):
    result = cli("doctor", "--json")
    assert result.exit_code == 0
    assert {check["name"]: check["works"] for check in json.loads(result.stdout)}["icml2017"]


def test_nothing_but_tex_and_ghostscript_is_needed(only_programs, score_pairs, cold_cache):
    only_programs("pdflatex", "kpsewhich", "gs")
    assert score_pairs([("x+1", "x+1")]).values["image_match"] == 100


def test_a_rasteriser_that_dies_on_the_20th_of_50_pages_loses_none(
    cold_cache, cli, command, monkeypatch
):
    start, page_to_render, processes, pages = Launcher._start, drawer.page_to_render, [], []

    def start_and_note(self, job, errors):
        processes.append(start(self, job, errors))
        return processes[-1]

    def convert_or_kill(page):
        pages.append(len(pages))
        if len(pages) == 20:
            os.killpg(processes[-1].pid, signal.SIGKILL)
        return page_to_render(page)

    monkeypatch.setattr(Launcher, "_start", start_and_note)
    monkeypatch.setattr(drawer_module, "page_to_render", convert_or_kill)
    monkeypatch.setattr(drawer_module, "compose", lambda *_, **__: None)
    summary = json.loads(cli(*command, "--jobs", "1", "--json").stdout)
    assert len(pages) >= 20 + 50
    assert (summary["n"], summary["metrics"]["render_exact"]["value"]) == (50, 100)
