"""One renderer serves a Scorer for its whole life."""

import gc
import os
import shutil
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import imbench
from imbench.errors import SetupError
from imbench.renderers.tex.typesetting import Typesetter

HUGE_PAGE = r"\global\pdfpagewidth=500cm \global\pdfpageheight=500cm x"


def test_errors_are_found_without_ghostscript(tmp_path, monkeypatch):
    for name in "pdflatex", "kpsewhich":
        (tmp_path / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path))
    with imbench.Scorer("icml2017", ["tree_match", "compile_rate"]) as scorer:
        rows = scorer.score(["x^{271}", "x^2^71"], ["x^{2 7 1}", "x"]).rows
        assert list(rows["compile_rate"]) == list(rows["tree_match"]) == [True, False]
        assert "rasterizer" not in scorer.tools.versions()
        with pytest.raises(SetupError, match="gs was not found"):
            scorer.tools.renderer().picture_signature()


def test_a_render_gives_its_error_to_a_check(renderer, cold_cache, monkeypatch):
    monkeypatch.delattr(Typesetter, "find_errors")
    renderer.render(["a^1^2"])
    renderer.submit(["b_1_2", "c"])
    errors = renderer.check(["a^1^2", "b_1_2", "c"])
    expected = ["Double superscript.", "Double subscript.", ""]
    assert [errors["a^1^2"], errors["b_1_2"], errors["c"]] == expected


def test_a_rasterisers_failure_is_no_error_of_tex(renderer, cold_cache):
    renders = renderer.submit([HUGE_PAGE])
    assert renderer.check([HUGE_PAGE])[HUGE_PAGE] == ""
    assert "past the limit" in renders[HUGE_PAGE].error
    assert renderer.render([HUGE_PAGE]) == [renders[HUGE_PAGE]]


def test_threads_share_a_renderer_and_it_keeps_no_result(renderer, cold_cache):
    def errors(start):
        formulas = [f"x^{n}" + "^2" * (n % 2) for n in range(start, start + 3)]
        pending = renderer.check(formulas)
        return [bool(pending[formula]) for formula in formulas]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(errors, [0, 2, 4])) == [[False, True, False]] * 3
    result = weakref.ref(renderer.submit(["y"]).wait.args[0]["y"])
    renderer.render(["y"])
    time.sleep(0.05)
    gc.collect()
    assert result() is None


PROGRAM = r"""
import os, pathlib, sys, time
import imbench
scorer = imbench.Scorer("icml2017", ["compile_rate"], jobs=1)
scorer.tools.renderer().check([rf"\def\q{{\q}}\q {n}" for n in range(99)])
scratch = pathlib.Path(os.environ["TMPDIR"])
def looping():
    return [p for p in scratch.glob("*/*/job.tex") if r"\q" in p.read_text()]
time.sleep(0.5)
while not looping():
    time.sleep(0.1)
before = looping()
if not os.fork():
    sys.exit(scorer.score([str(os.getpid())], ["x"]).scores["compile_rate"] != 100)
assert os.wait()[1] == 0 and before[0].exists()
print("fine", flush=True)
if sys.argv[1] == "killed":
    os.kill(os.getpid(), 9)
"""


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
@pytest.mark.parametrize("end", ["exits", "killed"])
def test_a_scorer_that_is_never_closed_leaves_nothing_and_its_child_takes_nothing(
    renderer, tmp_path, end
):
    renderer.typesetter  # noqa: B018
    ended = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", PROGRAM, end],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        timeout=120,
    )
    assert (ended.stdout, ended.stderr) == (b"fine\n", b"")
    for _ in range(100):
        if not (left := working_in(tmp_path) + list(tmp_path.iterdir())):
            break
        time.sleep(0.05)
    assert not left
