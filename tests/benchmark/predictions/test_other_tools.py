"""Other tools' files, and tables with columns of their own, scored from the command line."""

import base64
import io
import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import imbench
from imbench.errors import InputError

TEXT = "--metrics", "exact_match"
SCORE = "score", "--protocol", "standard", *TEXT
STUDY = "id=gt_id", "reference=gt_formula", "prediction=extracted_formula"


def columns(*pairs):
    return [word for pair in pairs for word in ("--column", pair)]


@pytest.fixture
def matches(score):
    def by_id(predictions, data, *options):
        samples = score(predictions, data, *TEXT, *options, protocol="standard").samples
        return dict(zip(samples["id"], samples["exact_match"], strict=True))

    return by_id


@pytest.fixture
def references(write_rows):
    return write_rows("refs.jsonl", [{"id": "a", "gt": "x"}, {"id": "b", "gt": "é"}])


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("lmms-eval-samples.jsonl", None, []),
        ("vlmevalkit-style.tsv", None, []),
        ("ocrbench-style.json", None, []),
        ("ocrbench-style.json", "refs.jsonl", columns("id=image_path")),
        ("paddle-results.jsonl", "refs.jsonl", []),
        ("one-file-per-image", "refs.jsonl", []),
        ("study-columns.json", None, columns(*STUDY)),
        ("study-columns.json", "refs.jsonl", columns(STUDY[0], STUDY[2])),
    ],
)
def test_the_sample_files_score(shared, matches, name, data, options):
    folder = shared / "expected/files"
    assert list(matches(folder / name, folder / (data or name), *options).values()) == [True, True]


def test_a_control_character_costs_its_row_and_is_named(shared, score):
    path = shared / "expected/files/json-one-control-char.json"
    run = score(path, path, *TEXT, protocol="standard")
    assert list(run.samples["prediction"]) == ["\\frac{p}{7}", "\bigl(q\\bigr)"]
    assert "control character" in run.output and "1 (e1)" in run.output


def test_vlmevalkit_data_runs_and_its_workbook_scores(matches, tmp_path):
    Image.new("RGB", (30, 20)).save(picture := io.BytesIO(), "JPEG")
    data = pd.DataFrame({"index": [0, 1], "question": "Write it.", "category": ["hand", "print"]})
    data["answer"] = [str(["=a+b\n", "=b+a"]), str(["\\beta"])]
    images = data.assign(image=base64.b64encode(picture.getvalue()).decode())
    images.to_csv(tmp_path / "d.tsv", sep="\t", index=False, quoting=1)
    data.assign(prediction=["=a+b", "x"]).to_excel(tmp_path / "p.xlsx", index=False)
    assert matches("p.xlsx", "d.tsv") == matches("p.xlsx", "p.xlsx") == {"0": True, "1": False}
    run = imbench.run(lambda image: str(image.width), data="d.tsv", metrics=["exact_match"])
    assert list(run.samples["prediction"]) == ["30", "30"]
    assert list(run.samples["subset"]) == ["hand", "print"]


def test_ocrbench_numbers_each_source_apart(matches, write_rows):
    row = {"id": 5, "question": "?", "answers": ["x\n", "y\n"], "type": "t"}
    rows = [row | {"dataset_name": "HME100k", "predict": "x"}]
    rows += [row | {"dataset_name": "IAM", "predict": "z"}]
    path = write_rows("p.json", [rows])
    assert matches(path, path) == {"HME100k/5": True, "IAM/5": False}


def test_paddlex_results_score_as_saved_and_as_printed(matches, references, write_rows):
    module = {"input_path": "/in/a.png", "page_index": None, "rec_formula": "x"}
    pipeline = {"input_path": "b.png", "model_settings": {}}
    pipeline["formula_res_list"] = [{"rec_formula": "é", "formula_region_id": 1}]
    Path("output").mkdir()
    write_rows("output/a_res.json", [module])
    write_rows("output/b_res.json", [pipeline])
    printed = write_rows("p.jsonl", [{"res": module}, {"res": pipeline}])
    assert matches("output", references) == matches(printed, references) == {"a": True, "b": True}


def test_a_folder_has_a_file_for_each_image(cli, matches, write_rows):
    rows = [{"id": n + 1, "image": f"{n}.png", "gt": gt} for n, gt in enumerate("xyz")]
    data = write_rows("d.jsonl", rows)
    Path("out/deep").mkdir(parents=True)
    Path("out/0.TXT").write_bytes(b"\xef\xbb\xbfx\r\n")
    Path("out/1.tex").write_text("y\n", encoding="utf-16")
    Path("out/deep/2.md").write_text("$$\nz\n$$\n")
    Path("out/._1.tex").write_bytes(b"\0\xff")
    assert matches("out", data) == {"1": True, "2": True, "3": True}
    Path("out/1.md").write_text("w")
    assert "one file for each image" in cli(*SCORE, "--predictions", "out", "--data", data).stderr


def test_an_id_that_a_spreadsheet_made_a_number_finds_its_row(matches, write_rows):
    data = write_rows("d.jsonl", [{"id": "007", "gt": "x"}, {"id": "000", "gt": "y"}])
    pd.DataFrame({"id": [0, 7], "pred": ["y", "x"]}).to_excel("p.xlsx", index=False)
    assert matches("p.xlsx", data) == {"007": True, "000": True}


def test_each_file_may_have_its_own_names_and_encoding(score, matches):
    Path("d.csv").write_text("Nr;Lösung\na;x\nb;é\n", encoding="cp1252")
    Path("p.tsv").write_text("mine\tkey\né\tb\ny\ta\n", encoding="utf-8")
    options = columns("id=nr", "id=key", "reference=Lösung", "prediction=mine")
    run = score("p.tsv", "d.csv", *TEXT, *options, "--encoding", "cp1252")
    assert list(run.samples["exact_match"]) == [False, True]
    again = imbench.score(run.folder, protocol="icml2017", metrics=["exact_match"], out="again")
    assert imbench.score("again", metrics=["exact_match"]).scores == again.scores == run.values


def test_a_model_runs_on_a_table_with_its_own_columns(cli):
    Image.new("RGB", (30, 20)).save("a.png")
    Path("d.csv").write_text("Photo,Solution\na.png,x\n")
    Path("m.py").write_text("def predict(image):\n    return 'x'\n")
    options = columns("image=Photo", "id=Photo", "reference=Solution")
    result = cli("run", *SCORE[1:], "--model", "m.py", "--data", "d.csv", *options, "--json")
    assert json.loads(result.stdout)["metrics"]["exact_match"]["value"] == 100


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": {"prediction": "typo"}}, "no column 'typo' in refs.jsonl or in p.csv"),
        ({"columns": {"answer": "pred"}}, "no key 'answer'"),
        ({"encoding": "hex"}, "'hex' is not known"),
    ],
)
def test_an_option_that_fits_no_file_is_refused(cli, references, options, cause):
    Path("p.csv").write_text("id,pred\na,x\n")
    with pytest.raises(InputError, match=cause):
        imbench.score("p.csv", data=references, metrics=["exact_match"], **options)


@pytest.mark.parametrize("name", ["t.json", "t.csv", "t.tsv", "t.xlsx"])
def test_the_command_that_an_unknown_layout_suggests_works(cli, monkeypatch, name):
    table = pd.DataFrame({"gt_id": ["a"], "gt_formula": ["x"], "Extracted formula": ["x"]})
    table.to_json("t.json", orient="records")
    table.to_csv("t.csv", index=False)
    table.to_csv("t.tsv", index=False, sep="\t")
    table.to_excel("t.xlsx", index=False)
    command = ["imbench", *SCORE, "--predictions", name, "--data", name, "--json"]
    monkeypatch.setattr("sys.argv", command)
    refused = cli(*command[1:])
    assert refused.exit_code == 2
    result = cli(*shlex.split(refused.stderr.splitlines()[-1])[1:])
    assert json.loads(result.stdout)["metrics"]["exact_match"]["value"] == 100


def test_a_run_is_told_the_path_to_a_nested_label(cli, monkeypatch, write_rows):
    Image.new("RGB", (30, 20)).save("a.png")
    Path("m.py").write_text("def predict(image):\n    return 'x'\n")
    write_rows("d.jsonl", [{"image": "a.png", "out": {"best": [{"rank": 1, "tex": "x^2"}]}}])
    command = ["imbench", "run", *TEXT, "--model", "m.py", "--data", "d.jsonl"]
    monkeypatch.setattr("sys.argv", command)
    suggested = shlex.split(cli(*command[1:]).stderr.splitlines()[-1])
    assert suggested == [*command, "--column", "reference=out.best[0].tex"]
