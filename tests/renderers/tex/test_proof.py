"""Each toolchain is tested once, and one whose shared runs differ typesets each formula alone."""

import json
import subprocess
import sys

import pytest

from imbench.metrics.cdm.documents import document
from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer
from imbench.renderers.tex import shared_run
from imbench.renderers.tex.proof import ALONE_NOTE
from imbench.renderers.tex.typesetting import Typesetter

STANDARD = load_protocol("standard").template
# Like a new LaTeX, this keeps state that shared runs know nothing of.
LEAKING = r"""
format = 1
name = "leaking"
version = 1
metrics = ["render_exact", "compile_rate"]
[render]
preamble = '''
\documentclass{article}\pagestyle{empty}
\def\next{a}
\def\phantom#1{\next\gdef\next{b}}
'''
"""


@pytest.mark.parametrize("name", ["standard", "icml2017", "latex-ocr", "cdm"])
def test_this_toolchain_passes(name):
    template = document() if name == "cdm" else load_protocol(name).template
    with open_renderer(template) as renderer:
        assert renderer.typesetter.shares and not renderer.typesets_alone()


@pytest.mark.parametrize(
    "restored",
    [
        r"\imbench@family\textfont",
        r"\imbench@family\scriptscriptfont",
        r"\imbench@keepall{\count10}{count}",
        r"\mv@normal\mv@normal@frozen",
        r"\let\glb@currsize\@empty",
        r"\Bbb\bold",
    ],
)
def test_state_that_is_not_restored_is_noticed(monkeypatch, restored):
    monkeypatch.setattr(shared_run, "MACROS", shared_run.MACROS.replace(restored, ""))
    with open_renderer(STANDARD) as renderer:
        assert not renderer.typesetter.shares


def test_a_run_on_a_toolchain_that_fails_is_right_and_says_so(score_pairs, tmp_path):
    (protocol := tmp_path / "leaking.toml").write_text(LEAKING)
    pairs = [("a", r"\phantom{1}"), ("a", r"\phantom{2}"), ("b", r"\phantom{3}")]
    for _ in "cold", "cached":
        run = score_pairs(pairs, protocol=protocol)
        assert run.samples.render_exact.tolist() == [True, True, False]
        assert ALONE_NOTE in run.summary["notes"]


def test_doctor_says_so(cli, monkeypatch):
    monkeypatch.setattr(shared_run, "MACROS", shared_run.MACROS.replace(r"\Bbb\bold", ""))
    result = cli("doctor", "--json")
    checks = {check["name"]: check for check in json.loads(result.stdout)}
    assert result.exit_code == 0
    assert not checks["shared runs"]["works"] and ALONE_NOTE in checks["shared runs"]["detail"]


def test_processes_may_prove_at_once_and_later_ones_do_not(cold_cache, monkeypatch):
    program = (
        "from imbench.protocols.protocol import load_protocol\n"
        "from imbench.renderers.renderer import open_renderer\n"
        "with open_renderer(load_protocol('standard').template) as r: assert r.typesetter.shares"
    )
    runs = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    monkeypatch.delattr(Typesetter, "apart")
    with open_renderer(STANDARD) as renderer:
        assert renderer.typesetter.shares
