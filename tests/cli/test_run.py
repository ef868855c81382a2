import json
import subprocess
import sys

import pytest
from PIL import Image

ADAPTER = """
import pathlib

def predict(image):
    with (pathlib.Path(__file__).parent / "calls").open("a") as calls:
        print(image.width, file=calls)
    if image.width == 13:
        raise ValueError("unlucky \\x1b[2J")
    return f"x _ {{ {image.width} }}"
"""


@pytest.fixture
def command(tmp_path, write_rows):
    rows = [
        {"id": f"w{n}", "image": f"{n}.png", "reference": f"x _ {{ {n} }}"} for n in range(10, 15)
    ]
    for n in range(10, 15):
        Image.new("L", (n, 8)).save(tmp_path / f"{n}.png")
    (tmp_path / "model.py").write_text(ADAPTER)
    data = write_rows("data.jsonl", rows)
    options = ["--protocol", "icml2017", "--metrics", "exact_match"]
    return ["run", "--model", tmp_path / "model.py", "--data", data, *options]


@pytest.mark.usefixtures("recorded_toolchain")
def test_the_sample_model_gets_its_published_figures(cli, shared):
    model, data = shared / "sample-model/adapter.py", shared / "data/im2latex-sample"
    result = cli("run", "--model", model, "--protocol", "icml2017", "--data", data, "--json")
    summary = json.loads(result.stdout)
    published = {"bleu": 82.61, "token_edit": 83.06, "image_edit": 80.82}
    published |= {"image_match": 66, "image_match_no_space": 70}
    assert summary["original"] == pytest.approx(published, abs=0.005)
    values = {name: summary["metrics"][name]["value"] for name in [*published, "exact_match"]}
    assert values == pytest.approx({**published, "exact_match": 32}, abs=0.005)


def test_the_demo_needs_no_download(cli, tmp_path):
    result = cli(
        "run", "--model", "small", "--protocol", "icml2017", "--data", "demo", "--limit", 20
    )
    report = tmp_path / result.stdout.rpartition("Report: ")[2].strip()
    summary = json.loads(report.with_name("summary.json").read_text())
    assert report.is_file() and summary["partial"]
    assert summary["metrics"]["token_edit"]["value"] > 60


def test_an_exception_is_one_rows_status(cli, command):
    summary = json.loads(cli(*command, "--json").stdout)
    assert summary["statuses"] == {"ok": 4, "error": 1}
    assert summary["metrics"]["exact_match"]["value"] == 80


def test_an_unfinished_run_continues_past_a_torn_line(cli, command, tmp_path):
    first = json.loads(cli(*command, "--json").stdout)
    [folder] = (tmp_path / "runs").iterdir()
    lines = (folder / "predictions.jsonl").read_text().splitlines(keepends=True)
    (folder / "predictions.jsonl").write_text("".join(lines[:2]) + lines[2][:9])
    (folder / "summary.json").unlink()
    (tmp_path / "calls").unlink()
    assert "not finished" in cli("report", folder).stderr
    changed = cli(*command, "--out", folder, "--limit", 3)
    assert changed.exit_code == 2 and "these changed: data" in changed.stderr
    assert json.loads(cli(*command, "--json").stdout)["metrics"] == first["metrics"]
    again = {f"w{width}" for width in (tmp_path / "calls").read_text().split()}
    assert again == {json.loads(line)["id"] for line in lines[2:]}


def test_nothing_is_overwritten(cli, command, tmp_path):
    assert cli(*command, "--out", "mine").exit_code == 0
    assert "holds a finished run" in cli(*command, "--out", "mine").stderr
    assert "is not a run" in cli(*command, "--out", tmp_path).stderr
    assert "is not a run" in cli(*command, "--out", "model.py").stderr
    assert [cli(*command).exit_code for _ in range(2)] == [0, 0]
    assert len(list((tmp_path / "runs").iterdir())) == 1


def test_a_report_needs_only_the_folder(cli, command, tmp_path):
    cli(*command, "--out", "mine")
    before = (tmp_path / "mine/report.html").read_bytes()
    for path in tmp_path / "mine/report.html", tmp_path / "data.jsonl", *tmp_path.glob("*.png"):
        path.unlink()
    assert "80.00" in cli("report", "mine").stdout
    assert (tmp_path / "mine/report.html").read_bytes() == before


def test_a_stored_run_is_scored_again_from_anywhere(cli, command, tmp_path, monkeypatch):
    first = json.loads(
        cli(*command, "--data", "data.jsonl", "--limit", 4, "--out", "a", "--json").stdout
    )
    (tmp_path / "model.py").unlink()
    monkeypatch.chdir(tmp_path / "a")
    again = ["score", "--predictions", ".", "--protocol", "crohme", "--json"]
    second = json.loads(cli(*again, "--out", "../b").stdout)
    for key in "model", "partial", "statuses", "dataset":
        assert second[key] == first[key]
    assert second["partial"] and second["metrics"]["exact_match"]["value"] == 75
    data = tmp_path / "data.jsonl"
    data.write_text(data.read_text().replace("x _", "y _"))
    assert "has changed since" in cli(*again).stderr
    data.unlink()
    assert "Give --data" in cli(*again).stderr


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--metrics", "blue", "Unknown metric 'blue'"),
        ("--protocol", "nope", "Unknown protocol 'nope'"),
        ("--split", "valid", "no split 'valid'"),
        ("-o", "beam", "key=value"),
    ],
)
def test_wrong_options(cli, command, option, value, message):
    result = cli(*command, option, value)
    assert result.exit_code == 2 and message in result.stderr


def test_ids_cannot_drive_the_terminal(score, write_rows):
    table = write_rows("t.jsonl", [{"id": "\x1b]0;x\x07", "reference": "", "prediction": ""}])
    assert r"(\x1b]0;x\x07)" in score(table, table, "--metrics", "bleu").output


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "imbench", "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "PIL", "jinja2", "torch", "sacrebleu"}


def test_a_run_that_moved_with_its_data_is_scored_again(cli, write_rows, tmp_path):
    (tmp_path / "repo").mkdir()
    rows = write_rows("repo/rows.jsonl", [{"id": "1", "reference": "x", "prediction": "x"}])
    text = ["--protocol", "standard", "--metrics", "exact_match"]
    cli("score", "--predictions", rows, "--data", rows, *text, "--out", "repo/baseline")
    (tmp_path / "repo").rename("clone")
    assert "100.00" in cli("score", "--predictions", "clone/baseline", *text).stdout


@pytest.mark.parametrize("command", ["fetch", "verify", "import", "overlap", "split --out new"])
def test_the_demo_is_data_to_every_command(cli, command):
    result = cli("data", *command.split(), "demo")
    assert (result.exit_code, "150" in result.stdout) == (0, True), result.output


def test_a_declared_seed_is_recorded_and_has_its_own_folder(cli, write_rows, tmp_path):
    table = write_rows("pairs.jsonl", [{"id": "a", "reference": "x", "prediction": "x"}])

    def seed_of(predictions, *seed):
        options = "--data", table, "--protocol", "crohme", "--metrics", "exact_match", "--json"
        result = cli("score", "--predictions", predictions, *options, *seed)
        return json.loads(result.stdout)["model"].get("seed")

    assert seed_of(table, "--seed", 7) == 7
    [first] = (tmp_path / "runs").iterdir()
    assert [seed_of(table, "--seed", 0), seed_of(table)] == [0, None]
    assert not list((tmp_path / "runs").glob(f"{first.name}-*"))
    assert [seed_of(first), seed_of(first, "--seed", 8)] == [7, 8]
