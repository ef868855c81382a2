import csv
import json
from pathlib import Path

import pytest
from PIL import Image

import imbench


def long_form():
    header, *rows = csv.reader(Path("site/overview.csv").read_text().splitlines())
    assert header == ["model", "dataset", "perturbation", "metric", "mean", "sd", "runs"]
    return {tuple(row[:4]): (float(row[4]), row[5] and float(row[5]), int(row[6])) for row in rows}


def test_seeds_are_one_entry_in_every_format(make_run, build, open_page):
    runs = [make_run("big", right, "--seed", i) for i, right in enumerate([36, 38, 40])]
    runs += [make_run("tiny", right, "--seed", i) for i, right in enumerate([8, 10, 12])]
    runs += [make_run("tiny", 20, "--seed", 0, data="scans.jsonl")]
    assert build(*runs) == [[(1, "big"), (2, "tiny")], [(1, "tiny")]]
    figures = long_form()
    assert figures["big", "data.jsonl", "", "exact_match"] == (95, 5, 3)
    assert figures["tiny", "scans.jsonl", "", "exact_match"] == (50, "", 1)
    assert len(figures) == 6
    assert "| `big` | **95.00 ± 5.00** |  |\n" in Path("site/overview.md").read_text()
    assert r"\textbf{95.00 $\pm$ 5.00}" in Path("site/overview.tex").read_text()
    assert imbench.leaderboard(runs).overview[0]["sd"] == 5

    page = open_page(Path("site/index.html"))
    assert page.locator("h2").first.inner_text() == "Overview"
    assert page.locator(".overview .best").all_inner_texts() == ["95.00"]
    assert "25.00 ± 5.00" in page.locator(".overview tbody tr").first.inner_text()
    page.locator(".overview [data-key] button").last.click()
    sorted_view = page.url
    page.get_by_role("link", name="big, seed 1").click()
    assert page.inner_text("#answer").startswith("38 of 40 formulas right")
    page.locator("#first-misses a").first.click()
    page.locator("nav[aria-label=Leaderboard] a").click()
    page.wait_for_selector(".overview")
    assert "#sort." in sorted_view and page.url == sorted_view


def test_a_gap_that_seeds_explain_is_a_tie(make_run, build):
    lucky = [make_run("a", right, "--seed", i) for i, right in enumerate([40, 20, 30])]
    unlucky = [make_run("b", right, "--seed", i) for i, right in enumerate([5, 25, 15])]
    assert build(lucky[2], unlucky[2]) == [[(1, "a"), (2, "b")]]
    assert build(*lucky, *unlucky) == [[(1, "a"), (1, "b")]]
    assert "| `b` | *37.50 ± 25.00* |" in Path("site/overview.md").read_text()
    assert build(*lucky, unlucky[2]) == [[(1, "a"), (1, "b")]]


def test_ranks_are_corrected_for_the_number_of_pairs(make_run, build):
    pair = make_run("top", 40), make_run("next", 34)
    assert build(*pair) == [[(1, "top"), (2, "next")]]
    [table] = build(*pair, make_run("between", 37))
    assert table == [(1, "top"), (1, "between"), (1, "next")]


def test_only_distinct_declared_seeds_are_pooled(make_run, build):
    runs = [make_run("m", 9, "--seed", seed) for seed in (0, 1)]
    assert build(*runs, make_run("m", 9)) == [[(1, "m (run-0)"), (1, "m (run-2)")]]
    assert len(build(*runs, make_run("m", 9, "--seed", 1))[0]) == 3
    assert "Seed 1 of m is here more than once" in Path("site/index.html").read_text()
    assert len(build(*runs, make_run("m", 9, "--seed", 2, "--extra-data", "arXiv"))[0]) == 2


def test_columns_of_one_dataset_say_how_they_differ(make_run, build):
    build(
        make_run("a", 9), make_run("a", 9, protocol="crohme"), make_run("a", 9, "--input=strokes")
    )
    assert {dataset for _, dataset, *_ in long_form()} == {
        "data.jsonl (standard)",
        "data.jsonl (crohme)",
        "data.jsonl (standard, from strokes)",
    }


ADAPTER = """
def predict(image):
    return "x" if image.getpixel((0, 0)) == (255, 255, 255) or image.width % 4 else "y"

def run_details():
    return {"parameters": 1_250_000}
"""


def test_perturbed_runs_are_drops_and_never_rivals(cli, write_rows, build, open_page):
    Path("adapter.py").write_text(ADAPTER)
    for i in range(8):
        Image.new("RGB", (20 + i, 20), "white").save(f"{i}.png")
    write_rows("d.jsonl", [{"id": str(i), "image": f"{i}.png", "reference": "x"} for i in range(8)])
    words = "run --model adapter.py --name m --protocol standard --data d.jsonl"
    for out, more in ("clean", ""), ("inverted", "--perturb invert"):
        result = cli(*f"{words} --metrics exact_match,cer --out {out} {more}".split())
        assert result.exit_code == 0, result.output
    assert build("inverted", "clean") == [[(1, "m")], [(1, "m")]]
    tables = json.loads(Path("site/leaderboard.json").read_text())["tables"]
    assert [table.get("perturbation") for table in tables] == [None, "invert"]
    figures = long_form()
    assert figures["m", "d.jsonl", "", "exact_match"][0] == 100
    assert figures["m", "d.jsonl", "invert", "exact_match"][0] == 75
    text = Path("site/overview.md").read_text()
    assert "| `m` | 100.00 | 1.25M | " in text and "| `m` | 100.00 | 75.00 | 25.00 |" in text
    assert figures["m", "d.jsonl", "invert", "exact_match_drop"][0] == 25

    page = open_page(Path("site/index.html"))
    assert page.locator(".overview th").all_inner_texts()[2:4] == ["Parameters", "Rows/s"]
    assert page.locator(".drops tbody td").all_inner_texts() == ["100.00", "75.00", "25.00"]
    assert page.get_attribute("#robustness .plot-bar", "aria-label").startswith("invert, m: 25.00")
    build("inverted", "clean", "--metric", "cer")
    assert "| `m` | 0.00 | 25.00 | 25.00 |" in Path("site/overview.md").read_text()
    build("inverted")
    assert open_page(Path("site/index.html")).locator("#overview, #robustness").count() == 0


def test_systems_with_their_own_matched_pairs_share_a_column(score, tmp_path, build):
    def system(name, pairs):
        rows = [
            {"img_id": page, "gt_idx": [i], "gt": "ab", "pred": text}
            for i, (page, text) in enumerate(pairs)
        ]
        (file := tmp_path / f"{name}.json").write_text(json.dumps(rows))
        return score(file, file, "--metrics", "char_distance", protocol="omnidocbench").folder

    first = system("first", [("a", "ab"), ("a", "ab"), ("a", "ab"), ("b", "ax")])
    second = system("second", [("a", "ax"), ("b", "ax")])
    assert len(build(first, second, system("part", [("a", "ab")]))) == 3
    figures = long_form()
    assert figures["first", "omnidocbench", "", "char_distance_by_page"][0] == pytest.approx(25)
    assert figures["second", "omnidocbench", "", "char_distance_by_page"][0] == pytest.approx(50)
    text = Path("site/overview.md").read_text()
    assert "| `first` | **25.00** |  |\n" in text and "| `part` |  | 0.00 |\n" in text


def test_plots_give_a_model_one_colour_and_drops_one_scale(
    make_run, edit_summary, build, open_page
):
    def perturb(summary):
        summary["perturbation"] = "invert"
        for score in summary["metrics"].values():
            score["signature"] += "|perturb:invert"

    runs = []
    rights = {"one": {"a": (40, 4), "b": (30, 26)}, "two": {"a": (20, 18), "b": (30, 26)}}
    for data, models in rights.items():
        for name, pair in models.items():
            runs += [make_run(name, n, "--seed=0", data=f"{data}.jsonl", seconds=1) for n in pair]
            edit_summary(runs[-1], perturb)
    build(*runs)
    page = open_page(Path("site/index.html"))
    looks = page.locator(".legend li").evaluate_all(
        "keys => keys.map(key => [key.textContent, getComputedStyle(key.firstChild).background])"
    )
    assert len(looks) == 8 and len(set(map(tuple, looks))) == len(dict(looks)) == 2
    assert len({colour for _, colour in looks}) == 2
    first, second = page.locator("#robustness .ticks").all_text_contents()
    assert first == second
