"""Files that a release wrote, in a folder named for it. They are never edited or made again."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import imbench

RELEASES = sorted(path for path in Path(__file__).parent.glob("[0-9]*") if path.is_dir())
ON_THEIR_DATA = ["--protocol", "protocol.toml", "--metrics", "exact_match,bleu,token_edit"]


@pytest.fixture(params=RELEASES, ids=lambda path: path.name, autouse=True)
def release(request, cli, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)


def read(path):
    return json.loads(Path(path).read_text())


def succeeds(result):
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_run_opens_whole(cli, open_page):
    run = imbench.load("run")
    assert run.scores["tree_match"] == 87.5
    [miss] = run.samples.query("not tree_match")["prediction"]
    assert miss in ("x _ { 2 }", "x b _ { b }")
    assert "87.50" in succeeds(cli("report", "run"))
    assert miss in open_page(Path("run/report.html")).inner_text("body")


def test_a_run_scored_again_has_its_scores(cli):
    succeeds(
        cli("score", "--predictions", "run", "--data", "manifest.toml", *ON_THEIR_DATA, "--out=new")
    )
    old, new = read("run/summary.json"), read("new/summary.json")
    assert new["model"] == old["model"]
    for name, score in new["metrics"].items():
        before = old["metrics"][name]
        assert score == pytest.approx({**before, "signature": score["signature"]})
        assert score["signature"].partition("|")[2] == before["signature"].partition("|")[2]


@pytest.mark.parametrize("baseline", ["run", "baseline.json"])
def test_a_baseline_compares_with_a_run_of_its_release(cli, baseline):
    shutil.copy("run/summary.json", "baseline.json")
    succeeds(cli("compare", baseline, "run"))


def test_a_baseline_gates_a_new_run_once_it_is_scored_again(cli):
    succeeds(cli("run", "--model", "adapter.py", *ON_THEIR_DATA, "--out", "worse"))
    refused = cli("compare", "run", "worse", "--metric", "exact_match")
    assert refused.exit_code == 2 and "imbench score --predictions RUN" in refused.stderr
    succeeds(
        cli("score", "--predictions", "run", "--data=manifest.toml", *ON_THEIR_DATA, "--out=b")
    )
    result = cli("compare", "b", "worse", "--metric", "exact_match")
    assert result.exit_code == 1
    assert "exact_match worsened by 75 points" in result.stdout


def test_an_unfinished_run_continues(cli):
    before = Path("unfinished-run/predictions.jsonl").read_text()
    succeeds(cli("run", "--model", "adapter.py", *ON_THEIR_DATA, "--out", "unfinished-run"))
    assert Path("unfinished-run/predictions.jsonl").read_text().startswith(before)
    summary = read("unfinished-run/summary.json")
    assert (summary["statuses"], summary["inference"]["sittings"]) == ({"ok": 8}, 2)


def test_a_manifest_verifies_and_names_a_change(cli):
    assert succeeds(cli("data", "verify", "manifest.toml")).startswith("test: ok, 8 rows")
    shutil.copy("formulas/images/000001.png", "formulas/images/000002.png")
    assert "row 000002 has another image" in cli("data", "verify", "manifest.toml").stdout


def test_a_leaderboard_is_written_again(cli):
    before = read("site/leaderboard.json")
    cli("report", "run")
    succeeds(cli("leaderboard", "run", "--out", "site"))
    assert read("site/leaderboard.json")["tables"] == before["tables"]


def test_a_checkpoint_reads_as_it_did(cli):
    pytest.importorskip("torch")
    succeeds(cli("run", "--model", "checkpoint", *ON_THEIR_DATA, "--out", "new"))
    old, new = (list(imbench.load(name).samples["prediction"]) for name in ("run", "new"))
    assert new == old


@pytest.mark.parametrize("release", RELEASES[2:], ids=lambda path: path.name, indirect=True)
def test_an_export_reads_as_its_checkpoint_did(cli, release):
    succeeds(cli("run", "--model", "export", *ON_THEIR_DATA, "--out", "new"))
    old, new = (list(imbench.load(name).samples["prediction"]) for name in ("run", "new"))
    assert new == old


@pytest.mark.parametrize("release", RELEASES[2:], ids=lambda path: path.name, indirect=True)
def test_a_suite_keeps_its_predictions_and_its_scores(cli, release):
    journals = {path: path.read_text() for path in Path("suite/runs").glob("*/predictions.jsonl")}
    overview = Path("suite/site/overview.csv")
    before = pd.read_csv(overview)
    succeeds(cli("suite", "suite.toml", "--out", "suite"))
    assert len(journals) == 5 and {path: path.read_text() for path in journals} == journals
    assert len(before.merge(pd.read_csv(overview))) == len(before)
    assert imbench.load("suite/runs/constant--formulas--seed-0").summary["errata"]["gained"] == 1


def test_a_training_goes_on(cli):
    pytest.importorskip("torch")
    words = "train --arch resnet-transformer --preset cpu --config training.toml --device cpu"
    words += " --data manifest.toml --out checkpoint --max-steps 252 --json"
    assert json.loads(succeeds(cli(*words.split())))["steps"] == 252
    assert read("checkpoint/curves.json")["validation"][-2]["step"] == 250


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("run/summary.json", "report run"),
        ("run/summary.json", "compare run/summary.json run"),
        ("run/run.json", "score --predictions run --protocol standard"),
        ("unfinished-run/run.json", "run --model adapter.py --out unfinished-run {}"),
        ("unfinished-run/worker.json", "run --model adapter.py --out unfinished-run {}"),
        ("site/leaderboard.json", "leaderboard run --out site"),
        ("manifest.toml", "data verify manifest.toml"),
        ("protocol.toml", "run --model adapter.py {}"),
        ("checkpoint/imbench-model.json", "run --model checkpoint {}"),
    ],
)
def test_a_newer_format_is_refused(cli, name, command):
    if "checkpoint" in command:
        pytest.importorskip("torch")
    text = Path(name).read_text().replace('"format": 1', '"format": 99')
    Path(name).write_text(text := text.replace("format = 1", "format = 99"))
    result = cli(*command.format(" ".join(ON_THEIR_DATA)).split())
    assert result.exit_code == 2
    assert f"{name} has format 99" in result.stderr
    assert "Upgrade imbench" in result.stderr
    assert Path(name).read_text() == text
