import json
import zipfile

import pandas as pd
import pytest
from PIL import Image

import imbench
from imbench.errors import InputError
from imbench.metrics.label_free import loops

ANSWERS = {
    "a.png": {"text": "x^2", "confidence": 0.9},
    "b.png": {"text": r"=\frac{a}{b}", "confidence": 0.3},
    "c.png": {"text": r"\frac{a}{", "truncated": True, "confidence": 0.6},
    "more/d.png": {"text": "x + " * 60, "confidence": 0.7},
    "more/e.png": {"text": ""},
}
SCORES = {
    "compile_rate": 60,
    "no_answer_rate": 20,
    "loop_rate": 20,
    "truncated_rate": 20,
    "mean_confidence": 62.5,
}
STANDARD = ("--protocol", "standard")


def model(image):
    return list(ANSWERS.values())[image.width - 10]


@pytest.fixture
def crops(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "crops/more").mkdir(parents=True)
    for width, name in enumerate(ANSWERS, 10):
        Image.new("L", (width, 8)).save(tmp_path / "crops" / name)
    source = f"def predict(image):\n    return {list(ANSWERS.values())}[image.width - 10]\n"
    (tmp_path / "model.py").write_text(source)
    return tmp_path / "crops"


def test_a_folder_is_run_gated_and_later_scored_against_labels(cli, crops, write_rows):
    done = cli("run", "--model", "model.py", "--data", "crops", *STANDARD, "--out", "run")
    run = imbench.load("run")
    assert run.scores == pytest.approx(SCORES)
    assert "no labels" in done.stdout
    assert "tree_match" not in done.stdout + json.dumps(run.summary) + str(list(run.samples))
    assert run.samples["id"].tolist() == list(ANSWERS)
    assert run.samples["error_class"].tolist() == ["", "", "cut off", "loops", "no answer"]

    for bounds, code in [
        ("limits = {loop_rate = 20, no_answer_rate = 20}\nfloors = {mean_confidence = 60}", 0),
        ("limits = {truncated_rate = 10}", 1),
        ("floors = {compile_rate = 90}", 1),
        ("floors = {tree_match = 90}", 2),
    ]:
        (crops.parent / "gate.toml").write_text(f"[tool.imbench]\n{bounds}")
        assert cli("compare", "run", "run", "--config", "gate.toml").exit_code == code, bounds

    assert imbench.score("run").scores == run.scores
    labels = write_rows("labels.jsonl", [{"id": name, "reference": "x^2"} for name in ANSWERS])
    again = imbench.score("run", data=labels, metrics="exact_match")
    assert again.scores == {"exact_match": 20}
    assert run.summary["unlabelled"]
    assert "unlabelled" not in again.summary


@pytest.mark.parametrize("name", ["p.csv", "out/p.jsonl", "crops/p.parquet", "printed.tsv"])
def test_score_reads_the_table_that_predict_writes(cli, crops, name):
    if name == "printed.tsv":
        (crops.parent / name).write_text(cli("predict", "crops", "--model", "model.py").stdout)
    else:
        assert cli("predict", "crops", "--model", "model.py", "--out", name).exit_code == 0
    for data in "crops", name:
        assert imbench.score(name, data=data).scores == pytest.approx(SCORES)
    assert "is kept" in cli("predict", "crops", "--model", "model.py", "--out", name).stderr


@pytest.mark.parametrize(
    "extra",
    [
        {},
        {"reference": ""},
        {"reference": None},
        {"seen": "2026-01-02T10:00+01:00", "formula_id": 7},
    ],
)
def test_a_table_with_no_references_is_unlabelled(crops, write_rows, extra):
    rows = [{"image": f"crops/{name}", **extra} for name in ANSWERS]
    for data in rows, write_rows("rows.jsonl", rows):
        assert imbench.run(model, data=data).scores == pytest.approx(SCORES)


def test_an_archive_of_images_is_unlabelled(crops):
    with zipfile.ZipFile("crops.zip", "w") as archive:
        for name in ANSWERS:
            archive.write(crops / name, name)
    assert imbench.run(model, data="crops.zip").scores == pytest.approx(SCORES)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(("column", "label"), [("mine", "x^2"), ("mine", "a"), ("my_gt", "12")])
def test_labels_under_an_unknown_name_are_not_passed_over(cli, crops, name, column, label):
    table = pd.DataFrame({"id": ["a"], "image": ["crops/a.png"], column: [label]})
    table.to_csv(name, index=False) if name == "t.csv" else table.to_parquet(name)
    done = cli("run", "--model", "model.py", "--data", name, *STANDARD)
    assert done.exit_code == 2
    assert "--column reference=" in done.stderr


@pytest.mark.parametrize("name", ["a.txt", "more/d.png.tex", "truth.txt"])
def test_a_folder_that_may_have_labels_is_refused(crops, name):
    (crops / name).write_text("x^2\n")
    with pytest.raises(InputError, match="move"):
        imbench.run(model, data=crops)


def test_a_metric_that_needs_labels_is_refused(crops):
    with pytest.raises(InputError, match="no labels, which bleu needs"):
        imbench.run(model, data=crops, metrics="compile_rate,bleu")


def test_loops_are_told_from_formulas_that_repeat():
    assert loops(r"x+\alpha+" * 10 + r"\alp")
    assert loops(r"\frac{" + "1+" * 80 + "}{2}=y")
    assert not loops(r"\begin{matrix}" + r"0&0&0&0&0\\" * 5 + r"\end{matrix}")
    assert not loops("1+" * 15 + "1=16")


def test_the_report_shows_the_doubtful_rows_first(crops, open_page):
    page = open_page(imbench.run(model, data=crops, out="run").folder / "report.html")
    page.wait_for_selector("#rows .row-card:last-child canvas")
    shown = page.locator("#rows .row-card strong").all_inner_texts()
    assert shown == ["c.png", "more/d.png", "more/e.png", "b.png", "a.png"]
    assert page.locator("#rows .row-card:last-child .pictures dt").all_inner_texts() == [
        "Input",
        "Answer",
    ]
    assert "Reference" not in page.inner_text("#browser") + page.inner_text("#misses")
    assert page.locator("#first-misses a").all_inner_texts()[0] == "c.png"


def test_a_label_inside_an_unknown_object_is_not_taken_for_no_label(cli, crops, write_rows):
    data = write_rows("nested.jsonl", [{"image": "crops/a.png", "out": {"tex": "x^2"}}])
    refused = cli("run", "--model", "model.py", "--data", data)
    assert refused.exit_code == 2 and "--column" in refused.stderr
