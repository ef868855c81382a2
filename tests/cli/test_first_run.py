"""A newcomer brings a spreadsheet and a folder of images, and follows what imbench says."""

import csv
import json
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import imbench
from imbench.manifests.describing import TableOptions
from imbench.manifests.loading import load_dataset
from imbench.manifests.manifest import builtin_manifests
from imbench.protocols import builtin_protocols, own_protocol

MODEL = """
import os

def predict(image):
    with open("calls", "a") as file:
        file.write("x")
    return os.environ.get("MY_ANSWER", "x")
"""
COLUMNS = {"image": "Picture", "reference": "Correct LaTeX"}
RUN = ["run", "--model", "model.py", "--data", "labels.csv", "--metrics", "exact_match"]
OPTIONS = ["--column=image=Picture", "--column=reference=Correct LaTeX", "--images=My scans"]


@pytest.fixture
def job(cli, tmp_path):
    (tmp_path / "My scans").mkdir()
    for name in "A.PNG", "b.jpg", "c.png":
        Image.new("L", (8, 8)).save(tmp_path / "My scans" / name)
    (tmp_path / "labels.csv").write_text("Picture,Correct LaTeX\na,x\nB.JPG,y\nc.png,\ngone,x\n")
    (tmp_path / "model.py").write_text(MODEL)


def follow(cli, monkeypatch, arguments):
    monkeypatch.setattr(sys, "argv", ["imbench", *arguments])
    refused = cli(*arguments)
    assert refused.exit_code == 2
    done = cli(*shlex.split(refused.stderr.splitlines()[-1])[1:], "--json")
    assert done.exit_code == 0, done.output
    return done


def test_the_suggested_command_works_and_the_run_remembers_it(cli, job, monkeypatch):
    done = follow(cli, monkeypatch, [*RUN, "--column", "image=Pictur"])
    summary = json.loads(done.stdout)
    assert (summary["protocol"]["name"], summary["n"]) == ("standard", 4)
    assert summary["metrics"]["exact_match"]["value"] == 25
    before_the_model = done.stderr.partition("predict:")[0]
    assert "No image file: 1 of 4 rows (gone)" in before_the_model
    assert "Blank label: 1 of 4 rows (c.png)" in before_the_model
    assert "at most 2 of 4 formulas can be right (50.0%)" in before_the_model

    [run] = Path("runs").iterdir()
    shown = cli("report", run).stdout
    assert "Rows whose image is missing or unreadable, counted as wrong: 1 (gone)" in shown
    assert "failed" not in shown and shown.count("gone") == 1
    again = cli("score", "--predictions", run, "--metrics", "bleu", "--json")
    assert json.loads(again.stdout)["dataset"]["digest"] == summary["dataset"]["digest"]


@pytest.mark.parametrize(
    "title", ["Pilot, March\n\n", "Pilot,,\n" + ",,\n" * 9, '"Pilot, March",,\nBy:,Ana,\n']
)
def test_the_suggestion_finds_unknown_names_below_a_title(cli, job, monkeypatch, title):
    rows = "Picture,Correct LaTeX,Checked\na,x,yes\nb,y,yes\nc,x,no\ngone,x,no\n"
    Path("labels.csv").write_text(title + rows)
    assert json.loads(follow(cli, monkeypatch, RUN).stdout)["metrics"]["exact_match"]["value"] == 50


def test_one_suggestion_covers_both_tables(cli, job, monkeypatch):
    Path("out.csv").write_text("Scan,ModelOutput\na,x\nB.JPG,y\nc.png,z\ngone,w\n")
    done = follow(cli, monkeypatch, ["score", "--predictions", "out.csv", *RUN[3:]])
    assert json.loads(done.stdout)["metrics"]["exact_match"]["value"] == 50


def chat(answer):
    return [{"role": "user", "content": "Write it."}, {"role": "assistant", "content": answer}]


@pytest.mark.parametrize(
    "row",
    [
        {"Correct LaTeX": "x", "Model answer": "y"},
        {"Bild": "a.png", "Formel": "x^2", "Ausgabe": "y^2"},
        {"Correct?": "yes", "My LaTeX": "x", "Model": "gpt", "Model output": "y", "file": "a"},
        {"uid": "a", "gold": {"tex": "x"}, "out": {"type": "success", "best": [{"tex": "y"}]}},
        {"images": ["a.png"], "messages": chat("x^2"), "response": "y^2"},
        {"images": ["a.png"], "messages": chat("y^2"), "label": "x^2", "model": "gpt"},
    ],
)
def test_the_suggestion_looks_at_the_cells_too(cli, monkeypatch, row):
    with Path("t.csv").open("w") as file:
        cells = (cell if isinstance(cell, str) else json.dumps(cell) for cell in row.values())
        csv.writer(file).writerows([row, cells])
    arguments = ["score", "--data", "t.csv", "--predictions", "t.csv", *RUN[-2:], "--out", "out"]
    follow(cli, monkeypatch, arguments)
    samples = pd.read_parquet("out/samples.parquet")
    assert (samples["reference"][0][0], samples["prediction"][0][0]) == ("x", "y")


def test_ids_do_not_name_the_images_if_another_column_does(cli, job, monkeypatch):
    Path("labels.csv").write_text("ID,Picture,LaTeX\na,b.jpg,x\n")
    done = follow(cli, monkeypatch, [*RUN, "--images=My scans"])
    assert json.loads(done.stdout)["n"] == 1


def test_a_first_row_of_data_is_not_offered_as_a_header(cli, job):
    Path("labels.csv").write_text("a.png,x\nb.jpg,y\n")
    said = cli(*RUN).stderr
    assert "Name the columns in a first line" in said and "--column" not in said


def test_a_repeated_run_calls_the_model_only_if_something_changed(cli, job, monkeypatch):
    def calls(*more):
        Path("calls").write_text("")
        done = cli(*RUN, *OPTIONS, *more)
        assert done.exit_code == 0, done.output
        return len(Path("calls").read_text()), done.stderr

    assert calls()[0] == 3
    [first] = Path("runs").iterdir()
    count, said = calls()
    assert (count, list(Path("runs").iterdir())) == (0, [first])
    assert f"That run is in {first}" in said
    assert calls("--metrics", "bleu")[0] == 0
    assert list(json.loads(Path(f"{first}-2/summary.json").read_text())["metrics"]) == ["bleu"]
    assert calls("--out", "forced")[0] == 3
    monkeypatch.setenv("MY_ANSWER", "y")
    assert calls()[0] == 3


def test_corrected_labels_can_be_scored_without_the_model(cli, job):
    cli(*RUN, *OPTIONS, "--limit", "1")
    assert "imbench score" not in cli(*RUN, *OPTIONS).stderr
    Path("labels.csv").write_text(Path("labels.csv").read_text().replace("c.png,", "c.png,x"))
    said = cli(*RUN, *OPTIONS).stderr.partition("predict:")[0]
    [command] = [line for line in said.splitlines() if "imbench score" in line]
    assert cli(*shlex.split(command)[1:], *RUN[-2:]).stdout.startswith("2 of 4 formulas right")


def test_python_and_suites_take_images(cli, job):
    given = {"data": "labels.csv", "columns": COLUMNS, "metrics": ["exact_match"]}
    assert imbench.run(lambda _: "x", images="My scans", **given).scores == {"exact_match": 25}
    Path("suite.toml").write_text(
        'format = 1\n[[models]]\nname = "m"\nmodel = "model.py"\n[[datasets]]\nname = "d"\n'
        'protocol = "standard"\ndata = "labels.csv"\nimages = "My scans"\nmetrics = "exact_match"\n'
        'columns = { image = "Picture", reference = "Correct LaTeX" }\n'
    )
    assert "at most 2 of 4" in cli("suite", "suite.toml", "--out", "out").stderr
    assert Path("calls").read_text() == "xxx"


@pytest.mark.parametrize(
    ("names", "files", "found"),
    [
        (["a", "B.PNG"], ["a.jpg", "b.png"], ["a.jpg", "b.png"]),
        (["a"], ["a.png", "a.jpg"], [None]),
        (["a.png", "b.png"], ["a.jpg", "b.jpg", "b.bmp"], ["a.jpg", None]),
        (["a.png", "a.jpg"], ["a.jpg"], [None, "a.jpg"]),
        (["a"], ["a.png", "A.png", "a.txt"], ["a.png"]),
        (["a.png", "A.png"], ["A.png"], [None, "A.png"]),
        (["C:\\old\\a.png", "/old/b"], ["a.png", "b.png"], ["a.png", "b.png"]),
        (["7", "a.png", "1"], ["007.png", "0a1b2c3d-a.png"], ["007.png", "0a1b2c3d-a.png", None]),
        (["1", "01"], ["01.png"], [None, "01.png"]),
        (["one/a.png", "two/a.png"], ["a.png"], [None, None]),
    ],
)
def test_a_name_finds_its_file_only_where_one_fits(tmp_path, write_rows, names, files, found):
    (tmp_path / "scans").mkdir()
    for name in files:
        (tmp_path / "scans" / name).write_text(name)
    table = write_rows("t.jsonl", [{"image": name, "reference": "x"} for name in names])
    options = TableOptions(images=tmp_path / "scans")
    rows = load_dataset(str(table), need_images=False, options=options).samples
    assert [row.image.name if row.image.exists() else None for row in rows] == found


def test_names_are_loose_beside_the_table_except_for_older_runs(tmp_path, write_rows):
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "A.png").touch()
    table = str(write_rows("t.jsonl", [{"image": "a", "reference": "x"}]))
    for exact in False, True:
        dataset = load_dataset(table, need_images=False, options=TableOptions(exact_names=exact))
        assert dataset.samples[0].image.exists() != exact


def test_built_in_data_has_its_own_protocol_and_an_error_lists_the_choices(cli):
    assert {own_protocol(name) for name in builtin_manifests()} <= builtin_protocols().keys() - {
        "standard"
    }
    assert own_protocol("crohme-2019") == "crohme"
    refused = cli("run", "--model", "small")
    assert refused.exit_code == 2
    assert all(name in refused.stderr for name in (*builtin_protocols(), *builtin_manifests()))
