import csv
import json
from pathlib import Path

import pytest

import imbench

SUBSETS = ["hard"] * 30 + ["easy"] * 30
SUITE = """
format = 1
columns = {columns}
subsets = true
models = [{{name = "a", predictions = "a.jsonl"}}, {{name = "b", predictions = "b.jsonl"}}]
[[datasets]]
name = "Photos"
data = "data.jsonl"
protocol = "crohme"
metrics = "exact_match,within_1"
"""


@pytest.fixture
def runs(score, write_rows):
    """`a` is far better on the hard rows, and `b` by one row on the easy ones."""
    rows = [{"id": str(i), "reference": f"x + {i}", "subset": s} for i, s in enumerate(SUBSETS)]
    data, folders = write_rows("data.jsonl", rows), []
    for name, wrong in ("a", {30}), ("b", range(20)):
        texts = [
            {"id": str(i), "prediction": f"{'y' if i in wrong else 'x'} + {i}"} for i in range(60)
        ]
        options = "--name", name, "--metrics", "exact_match,graph_match,graph_within_1"
        file = write_rows(f"{name}.jsonl", texts)
        folders.append(score(file, data, *options, protocol="crohme").folder)
    return folders


def test_each_subset_has_its_own_best_and_ties(runs, build, open_page, typeset):
    build(*runs, "--subsets")
    text = Path("site/overview.md").read_text()
    assert (
        "| `a` | *96.67* | **100.00** | **98.33** |\n| `b` | **100.00** | 33.33 | 66.67 |" in text
    )
    rows = list(csv.DictReader(Path("site/overview.csv").read_text().splitlines()))
    found = {
        r["subset"]: r["mean"] for r in rows if (r["model"], r["metric"]) == ("b", "exact_match")
    }
    assert {k: round(float(v)) for k, v in found.items()} == {"": 67, "easy": 100, "hard": 33}
    assert "ModelEasyHardTotal" in typeset(Path("site/overview.tex").read_text())[0]

    page = open_page(Path("site/index.html"))
    assert page.locator(".overview .upper th").all_inner_texts() == ["data.jsonl, Exact match"]
    page.locator(".overview").get_by_role("button", name="Easy").click()
    assert page.locator(".overview tbody bdi").all_inner_texts() == ["b", "a"]
    assert "subset" not in imbench.leaderboard(runs).overview[0]
    assert len(imbench.leaderboard(runs, subsets=True).overview) == len(rows)


@pytest.mark.parametrize("columns", ["ExpRate,≤1", "exprate, <= 1", "graph_match,graph_within_1"])
def test_columns_are_chosen_by_name_or_heading(runs, cli, columns):
    result = cli("leaderboard", *runs, "--columns", columns, "--out", "site")
    assert "ExpRate" in result.stdout
    text = Path("site/overview.md").read_text(encoding="utf-8")
    assert "| Model | `data.jsonl` ExpRate | `data.jsonl` ≤1 |\n" in text
    assert "| `b` | 66.67 | **100.00** |" in text
    assert r"\multicolumn{2}{c}{data.jsonl}" in Path("site/overview.tex").read_text()


def test_figures_with_other_signatures_share_no_column(runs, build, edit_summary):
    def other_truth(summary):
        score = summary["metrics"]["graph_match"]
        score["signature"] = score["signature"].replace("truth:label", "truth:symlg")

    edit_summary(runs[0], other_truth)
    build(*runs, "--columns", "ExpRate")
    assert "| `a` | 98.33 |  |\n| `b` |  | 66.67 |" in Path("site/overview.md").read_text()


def test_a_suite_asks_for_both_and_names_its_dataset_everywhere(runs, cli):
    Path("suite.toml").write_text(SUITE.format(columns='"StruRate"'))
    refused = cli("suite", "suite.toml", "--out", "out")
    assert refused.exit_code == 2 and "graph_structure" in refused.output
    assert not Path("out").exists()
    Path("suite.toml").write_text(SUITE.format(columns='["Exact match", "within_1"]'))
    assert cli("suite", "suite.toml", "--out", "out").exit_code == 0
    tex = Path("out/site/overview.tex").read_text()
    assert all(rf"\multicolumn{{2}}{{c}}{{Photos, {s}}}" in tex for s in ("Easy", "Hard", "Total"))
    [table] = json.loads(Path("out/site/leaderboard.json").read_text())["tables"]
    assert table["title"].startswith("Photos ")


def test_a_wide_ranking_uses_a_wide_screen(make_run, build, open_page):
    metrics = (
        "exact_match,bleu,token_edit,within_1,within_2,within_3,cer,token_accuracy,char_distance"
    )
    metrics += ",graph_match,graph_within_1,graph_within_2,graph_within_3,graph_structure"
    build(*(make_run("m", 20 + seed, "--seed", seed, metrics=metrics) for seed in (0, 1)))
    page = open_page(Path("site/index.html"))
    page.set_viewport_size({"width": 1920, "height": 1000})
    card = page.locator(".card:has(.ranking)")
    assert card.evaluate("card => card.scrollWidth <= card.clientWidth")
