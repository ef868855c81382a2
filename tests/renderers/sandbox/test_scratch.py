"""A cleaner of temporary files may remove a renderer's files at any time."""

import shutil
import tempfile

import pytest

from imbench import Scorer
from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer
from imbench.renderers.sandbox.launcher import Launcher


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def remove_files(folder):
    for path in list(folder.rglob("*")):
        if path.is_file():
            path.unlink()


@pytest.mark.parametrize("clean", [shutil.rmtree, remove_files])
@pytest.mark.parametrize("metric", ["tree_match", "render_exact", "cdm"])
def test_a_scorer_goes_on_after_a_cleaning(temporary, clean, metric):
    unique = rf"\mbox{{{metric[0]}{clean.__name__[1]}}}"
    with Scorer(metrics=[metric]) as scorer:
        for n in range(2):
            formulas = [f"{unique}{n}", rf"\gdef\a{{}}{unique}{n}"][: 1 if metric == "cdm" else 2]
            scores = scorer.score([f"{{{f}}}" for f in formulas], formulas)
            assert scores[metric] == 100
            clean(temporary)
    assert not list(temporary.glob("imbench-*"))


@pytest.mark.parametrize("at_start", [1, 2, 3])
def test_a_cleaning_in_mid_batch_changes_no_render(temporary, monkeypatch, at_start):
    formulas = [f"x_{at_start}", rf"\gdef\a{{}}\rule{{{at_start}pt}}{{.01pt}}"]
    start, count = Launcher._start, [0]

    def start_and_clean(self, command, errors):
        process = start(self, command, errors)
        count[0] += 1
        if count[0] == at_start:
            shutil.rmtree(temporary)
        return process

    with open_renderer(load_protocol("icml2017").template) as renderer:
        right = renderer.batch_renderer.render(formulas)
        monkeypatch.setattr(Launcher, "_start", start_and_clean)
        assert renderer.render(formulas) == [right[formula] for formula in formulas]
    assert count[0] > at_start
