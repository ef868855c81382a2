"""Any cut into shards gives the same rows, and the pool is safe wherever a Scorer is used."""

import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from itertools import pairwise

import numpy as np
import psutil
import pytest

from imbench import ImbenchError, Metric, Scorer
from imbench.adapters.prediction import Prediction
from imbench.metrics.catalog import METRICS
from imbench.protocols.original.figures import Submission, submitted_texts
from imbench.scoring import spreading
from imbench.scoring.pairing import rows_of
from imbench.scoring.scorer import as_samples
from imbench.scoring.shard import join_shards, score_shard

PIECES = ["x ^ { 2 }", r"\frac { a } { b }", "+ 1", r"\mathbf { v }", r"\sqrt { y }", "é", "{"]
WITH_WORKERS = """
import imbench
from imbench.scoring import spreading
spreading._WORTH_A_NEW_WORKER = spreading._WORTH_A_WARM_WORKER = 0.001
spreading.most_workers = lambda jobs: 2
"""


def formulas(count, seed):
    draw = random.Random(seed)
    return [" ".join(draw.choices(PIECES, [9, 9, 9, 9, 9, 1, 1], k=2)) for _ in range(count)]


@pytest.fixture
def with_workers(monkeypatch):
    """Makes even a small call use two workers."""
    monkeypatch.setattr(spreading, "_WORTH_A_NEW_WORKER", 0.001)
    monkeypatch.setattr(spreading, "_WORTH_A_WARM_WORKER", 0.001)
    monkeypatch.setattr(spreading, "most_workers", lambda jobs: 2)


def as_plain(scored):
    """Glyph numbers depend on the order in which they were met, so each is looked up."""
    tables = scored.statistics, scored.reachable, scored.flags, scored.shares
    pictures, glyphs = dict(scored.pictures.columns), scored.pictures.glyphs
    for name in "reference_layout", "prediction_layout":
        triples = (np.frombuffer(cell or b"", "<i4").reshape(-1, 3)[1:] for cell in pictures[name])
        pictures[name] = [[(glyphs[n], x, y) for n, x, y in rows.tolist()] for rows in triples]
    return [{k: v.tolist() for k, v in table.items()} for table in tables], scored.columns, pictures


@pytest.mark.parametrize("protocol", ["icml2017", "standard"])
def test_any_cut_gives_the_same_rows(protocol, tmp_path, monkeypatch):
    texts, samples = formulas(30, 0), as_samples(formulas(10, 0) + formulas(20, 1))
    predictions = [Prediction(sample.id, text) for sample, text in zip(samples, texts, strict=True)]
    submitted = submitted_texts("latex-ocr", Submission(samples, predictions, []))
    rows, results = rows_of(texts, samples, submitted), []
    with Scorer(protocol, list(METRICS)) as scorer:
        protocol = replace(scorer.protocol, original="latex-ocr")
        recipe = replace(scorer.recipe, protocol=protocol, pictures=True, original=True)
        for cuts in [0, 30], [0, 1, 13, 30]:
            monkeypatch.setenv("IMBENCH_CACHE", str(tmp_path / str(len(cuts))))
            shards = [score_shard(recipe, rows[a:b], scorer.tools) for a, b in pairwise(cuts)]
            results.append(as_plain(join_shards(shards, recipe.metrics)))
        monkeypatch.setattr("imbench.scoring.shard._score_each", pytest.fail)
        from_the_cache = as_plain(score_shard(recipe, rows, scorer.tools))
    assert results[0] == results[1] == from_the_cache
    assert 0 < sum(hit for hit, _ in results[0][0][0]["render_exact"]) < 30


@pytest.mark.parametrize(
    ("rows", "workers", "shards"),
    [(0, 1, 1), (2000, 1, 1), (2001, 1, 2), (10_000, 2, 6), (10_000, 16, 16), (300, 16, 2)],
)
def test_shards_are_few_and_equal(rows, workers, shards):
    cut = spreading._cut(range(rows), 0.002, workers)
    assert [row for shard in cut for row in shard] == list(range(rows))
    assert len(cut) == shards
    assert max(map(len, cut)) - min(map(len, cut)) <= 1


def test_a_run_in_workers_has_the_files_of_a_run_in_one_process(score_pairs, request, tmp_path):
    pairs = list(zip(formulas(40, 2), formulas(20, 2) + formulas(20, 3), strict=True))
    alone = score_pairs(pairs, "--jobs", 1)
    request.getfixturevalue("with_workers")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IMBENCH_CACHE", str(tmp_path / "another cache"))
        patch.setattr(spreading, "_WORTH_A_NEW_WORKER", 0.02)
        patch.delattr(spreading, "score_shard")
        spread = score_pairs(pairs)
    assert spread.samples.map(repr).equals(alone.samples.map(repr))
    assert spread.summary["original"] == alone.summary["original"] != {}


@pytest.mark.usefixtures("with_workers", "cold_cache")
def test_workers_do_not_test_the_toolchain_again(tmp_path, monkeypatch):
    stub, tests = tmp_path / "bin" / "pdflatex", tmp_path / "tests"
    stub.parent.mkdir()
    real = shutil.which("pdflatex")
    stub.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo >> {tests}\nexec {real} "$@"\n')
    stub.chmod(0o755)
    monkeypatch.setenv("PATH", f"{stub.parent}:{os.environ['PATH']}")
    monkeypatch.delattr(spreading, "score_shard")
    with Scorer(metrics="render_exact") as scorer:
        assert scorer.score(["x", "y"] * 10, ["x"] * 20)["render_exact"] == 50
    assert tests.read_text() == "\n"


@pytest.mark.usefixtures("with_workers")
def test_a_lambda_runs_in_the_workers_and_code_that_cannot_travel_runs_here():
    here, lock = os.getpid(), threading.Lock()
    elsewhere = Metric("elsewhere", "", lambda pair: (os.getpid() != here, 1))
    locked = Metric("locked", "", lambda pair: (lock.locked() or os.getpid() != here, 1))
    for metric, share in (elsewhere, 100), (locked, 0):
        with Scorer(metrics=[metric]) as scorer:
            assert scorer.score(["x"] * 50, ["y"] * 50)[metric.name] == share


@pytest.mark.usefixtures("with_workers")
def test_an_error_in_a_worker_is_raised_here_and_names_its_row():
    metric = Metric("broken", "", lambda pair: (1 / len(pair.prediction), 1))
    with Scorer(metrics=[metric]) as scorer, pytest.raises(ImbenchError, match="Row 49: the"):
        scorer.score(["x"] * 49 + [""], ["y"] * 50)


@pytest.mark.usefixtures("with_workers")
def test_a_dead_worker_costs_no_row():
    here = os.getpid()

    def fatal(prediction, reference):
        if prediction == "die" and os.getpid() != here:
            os.kill(os.getpid(), signal.SIGKILL)
        return 1

    with Scorer(metrics=[fatal]) as scorer:
        assert scorer.score(["x"] * 49 + ["die"], ["y"] * 50).rows["fatal"] == [1] * 50


@pytest.mark.parametrize(
    "script",
    [
        "print(score())",
        "import multiprocessing as m\nif __name__ == '__main__':\n"
        "    with m.get_context('spawn').Pool(1) as pool: print(pool.apply(score))",
        "import multiprocessing as m\nscore()\n"
        "with m.get_context('fork').Pool(1) as pool: pool.apply(score)\nprint(score())",
    ],
    ids=["no guard", "spawn", "fork beside a warm pool"],
)
def test_the_pool_works_however_the_program_was_started(tmp_path, script):
    (tmp_path / "numpy.py").write_text("raise SystemExit('a file of the user was imported')")
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/train.py").write_text(
        f"{WITH_WORKERS}scorer = imbench.Scorer(metrics='exact_match')\n"
        f"def score(): return scorer.score(['x', 'y'] * 50, ['x'] * 100)['exact_match']\n{script}"
    )
    command = [sys.executable, "scripts/train.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("50.0\n", "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_or_a_kill_leaves_no_process(number, request):
    slow = r"[rf'\def\q{{\q}}\q {n}' for n in range(200)]"
    # A shell starts a background job with Ctrl-C ignored.
    code = f"import signal; signal.signal(2, signal.default_int_handler){WITH_WORKERS}"
    code += f"imbench.Scorer(metrics='compile_rate').score({slow}, ['x'] * 200)"
    process = subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True)
    request.addfinalizer(process.kill)
    children, deadline = [], time.monotonic() + 120
    while not any(_is_a_workers_tex(child, process.pid) for child in children):
        assert time.monotonic() < deadline
        children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    assert process.communicate(timeout=60)[1].count("Traceback") <= 1
    _, alive = psutil.wait_procs(children, timeout=5)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def _is_a_workers_tex(child, main):
    try:
        parents = [parent for parent in child.parents() if "python" in parent.name()]
        return "pdf" in child.name() and parents[0].pid != main
    except psutil.Error:
        return False


@pytest.mark.gpu
@pytest.mark.usefixtures("with_workers")
def test_the_pool_works_beside_cuda():
    torch = pytest.importorskip("torch")
    ones = torch.ones(4, device="cuda")
    with Scorer(metrics="exact_match") as scorer:
        assert scorer.score(["x", "y"] * 50, ["x"] * 100)["exact_match"] == 50
    assert ones.sum().item() == 4


def test_progress_starts_before_the_first_shard_is_scored():
    calls = []
    with Scorer(metrics=["exact_match"]) as scorer:
        samples = as_samples(["x", "y"])
        scorer.score_samples(["x", "z"], samples, progress=lambda *call: calls.append(call))
    assert calls == [("score", 0, 2), ("score", 2, 2)]
