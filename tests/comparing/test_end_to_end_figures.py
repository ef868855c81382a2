"""OmniDocBench's figures compare with a whole run on pages or pairs, and with nothing else."""

import csv
import json
from pathlib import Path

import pytest

OPTIONS = "--metrics", "char_distance"
SYSTEM = "OvisOCR2"
"""It alone has a published edit distance, which needs no TeX."""


@pytest.fixture
def score_file(score, tmp_path):
    def run(content, *options):
        (file := tmp_path / "result.json").write_text(json.dumps(content))
        return score(file, file, *OPTIONS, *options, protocol="omnidocbench")

    return run


@pytest.fixture
def verdicts(cli):
    def run(scored, system=SYSTEM):
        rows = json.loads(cli("published", scored.folder, "--system", system, "--json").stdout)
        return [row["verdicts"] for row in rows]

    return run


def pairs(pages, count):
    return [
        {"img_id": f"{i % pages}.jpg", "gt_idx": [i], "gt": "$$ab$$", "pred": "ab" if i else ""}
        for i in range(count)
    ]


def test_a_whole_run_of_pairs_compares_with_its_version_alone(score_file, verdicts):
    whole = score_file(pairs(313, 2352))
    assert "compare with published figures: char_distance." in whole.output
    [found] = verdicts(whole)
    by_page = pytest.approx(100 * (1 / 8) / 313)
    assert found["char_distance"] == {"comparable": True, "reasons": [], "run": by_page}
    [earlier] = verdicts(whole, "Mathpix")
    assert "v1.5" in earlier["cdm"]["reasons"][0]


@pytest.mark.parametrize(("pages", "count"), [(2, 23), (313, 313), (312, 2352)])
def test_a_part_does_not_compare(score_file, verdicts, pages, count):
    [found] = verdicts(score_file(pairs(pages, count)))
    [reason] = found["char_distance"]["reasons"]
    assert "end-to-end" in reason and f"(pages: {pages}; pairs: {count:,})" in reason


def test_crops_never_compare_though_they_are_as_many(score_file, verdicts):
    block = {"category_type": "equation_isolated", "poly": [0, 0, 9, 0, 9, 9, 0, 9]}
    blocks = [block | {"latex": "$$ab$$", "pred": "ab"}] * 8
    pages = [
        {"layout_dets": blocks[: 7 + i % 2], "page_info": {"image_path": f"{i}.jpg"}}
        for i in range(313)
    ]
    [found] = verdicts(score_file(pages))
    [reason] = found["char_distance"]["reasons"]
    assert "end-to-end" in reason and "on crops" in reason


def test_a_leaderboard_prints_the_means_by_page(score_file, cli, open_page):
    rows = [
        {"img_id": page, "gt_idx": [i], "gt": "ab", "pred": text}
        for i, (page, text) in enumerate([("a", "ab"), ("a", "ab"), ("a", "ab"), ("b", "ax")])
    ]
    runs = score_file(rows).folder, score_file(rows[1:]).folder
    output = cli("leaderboard", *runs, "--out", "site").stdout
    assert "char_distance by page" in output and output.count("25.00") == 2
    assert "Matching gave these systems other pairs" in output
    first = "table-result-json-test-protocol-omnidocbench"
    [row] = csv.DictReader(Path(f"site/{first}.csv").read_text().splitlines())
    assert (float(row["char_distance"]), float(row["char_distance_by_page"])) == (12.5, 25)
    assert "25.00" in Path(f"site/{first}.md").read_text()
    page = open_page(Path("site/index.html"))
    assert page.locator(".ranking").first.locator("td.number").last.inner_text() == "25.00"


def test_a_whole_run_on_pages_compares_and_says_how_close_it_is(cli, tmp_path):
    block = {"category_type": "equation_isolated", "poly": [0, 0, 9, 0, 9, 9, 0, 9]}
    (tmp_path / "out").mkdir()
    pages = []
    for i in range(313):
        formulas = [f"$$x={n}$$" for n in range(7 + i % 2)]
        blocks = [block | {"latex": text, "order": n} for n, text in enumerate(formulas)]
        pages.append({"layout_dets": blocks, "page_info": {"image_path": f"{i}.jpg"}})
        (tmp_path / f"out/{i}.md").write_text("\n\n".join(formulas))
    (truth := tmp_path / "truth.json").write_text(json.dumps(pages))
    options = "--pages", "--protocol", "omnidocbench", *OPTIONS, "--out", tmp_path / "run"
    result = cli("score", "--data", truth, "--predictions", tmp_path / "out", *options)
    assert result.exit_code == 0, result.output
    [row] = json.loads(cli("published", tmp_path / "run", "--system", SYSTEM, "--json").stdout)
    assert row["verdicts"]["char_distance"] == {"comparable": True, "reasons": [], "run": 0}
    assert "matched these pages itself" in row["caveat"]
    assert row["caveat"] in cli("published", tmp_path / "run").stdout
