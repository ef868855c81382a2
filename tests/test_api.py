import inspect
import random
import subprocess
import sys
import threading

import click
import pandas as pd
import pytest
from PIL import Image

import imbench
from imbench.benchmark.job import JobOptions
from imbench.cli.main import imbench as commands

TEXT = ["exact_match"]


@pytest.fixture
def data(tmp_path, write_rows, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in range(1, 6):
        Image.new("L", (n, 2)).save(tmp_path / f"{n}.png")
    rows = [{"id": f"r{n}", "image": f"{n}.png", "reference": str(n)} for n in range(1, 6)]
    return write_rows("d.jsonl", rows)


def test_lists_of_strings_leave_nothing_on_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = imbench.score(["$x^2$", "a-b"], ["x^{2}", "a+b"])
    assert result.scores["tree_match"] == 50 and result.folder is None
    assert isinstance(result.samples, pd.DataFrame)
    assert result.samples.error_class.tolist() == ["", "symbol"]
    assert not list(tmp_path.iterdir())


def test_a_dict_a_list_and_a_stored_run_against_a_dataset(data):
    assert imbench.score({"r1": "1"}, data=data, metrics=TEXT).scores == {"exact_match": 20}
    kept = imbench.score(list("12340"), data=data, metrics=TEXT, out="out")
    assert (kept.folder / "report.html").exists()
    assert imbench.load("out").samples.equals(kept.samples)
    assert imbench.score("out", protocol="crohme").scores["within_1"] == 100


@pytest.mark.parametrize("batch_size", [None, 2])
def test_a_callable_runs_on_the_callers_thread_and_fails_by_the_row(data, batch_size):
    def read(image):
        assert threading.current_thread() is threading.main_thread()
        return str(image.width + 0 // (image.width - 3))

    model = (lambda images: list(map(read, images))) if batch_size else read
    result = imbench.run(model, data=data, metrics=TEXT, batch_size=batch_size)
    assert result.samples.status.tolist() == ["ok", "ok", "error", "ok", "ok"]
    assert "ZeroDivisionError" in result.samples.error[2] and result.scores["exact_match"] == 80


def test_an_adapter_file_gets_a_folder(data, tmp_path):
    (tmp_path / "m.py").write_text("def predict(image): return str(image.width)")
    result = imbench.run("m.py", data=data, metrics=TEXT, limit=2)
    assert result.scores["exact_match"] == 100 and result.folder.parent.name == "runs"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: imbench.score(["a"], ["a", "b"], metrics=TEXT), "1 prediction for 2"),
        (lambda data: imbench.score([["a"]], ["a"], metrics=TEXT), "Item 0 of the predictions"),
        (lambda data: imbench.score("x^2", "x^2"), "as a list"),
        (lambda data: imbench.score([], [], metrics=TEXT), "no references"),
        (lambda data: imbench.run(lambda: "", data=data, metrics=TEXT), "failed on every image"),
        (lambda data: imbench.run(str, data=data, device="cuda"), "unused"),
        (lambda data: imbench.run("m.py", data=data, limit=0), "limit must be a whole number"),
        (lambda data: imbench.run(str, data=data, seed=-1), "seed must be"),
        (lambda data: imbench.score({"a", "b"}, ["a", "b"], metrics=TEXT), "not as set"),
        (lambda data: imbench.score(["a"], pd.DataFrame({"a": ["x"]})), "not as DataFrame"),
        (lambda data: imbench.load("nowhere"), "not a run"),
    ],
)
def test_mistakes_are_named(data, call, message):
    with pytest.raises(imbench.ImbenchError, match=message):
        call(data)


@pytest.mark.parametrize("name", ["run", "score", "compare", "leaderboard"])
def test_a_function_takes_every_option_of_its_command(name):
    parameters = inspect.signature(getattr(imbench, name)).parameters
    taken = {*parameters, *(JobOptions.__annotations__ if "given" in parameters else ())}
    command = commands.get_command(click.Context(commands), name)
    # A function returns what --json and --verbose print.
    options = {option.name.removesuffix("_files") for option in command.params}
    assert options - taken <= {"as_json", "verbose"}


def test_the_options_of_run_reach_an_adapter(data, tmp_path):
    (tmp_path / "m.py").write_text(
        "import os, random\n"
        "def predict(image):\n"
        "    assert image.width != 2 or os.path.exists('mended')\n"
        "    return str(random.random())"
    )
    given = {"data": data, "metrics": TEXT, "out": "out", "seed": 3, "name": "mine", "jobs": 1}
    first = imbench.run("m.py", **given)
    assert str(random.Random(3).random()) in first.samples.prediction.tolist()
    assert first.summary["statuses"] == {"ok": 4, "error": 1}
    (tmp_path / "mended").touch()
    again = imbench.run("m.py", retry_failed=True, repeat_check=1, **given).summary
    assert again["statuses"] == {"ok": 5} and again["model"]["name"] == "mine"
    assert again["inference"]["repeat_check"]["unstable"]


def test_a_seed_holds_for_a_callable_and_leaves_the_callers_generator_alone(data):
    before = random.getstate()
    runs = [
        imbench.run(lambda _: str(random.random()), data=data, metrics=TEXT, seed=seed)
        for seed in (1, 1, 2)
    ]
    one, same, other = (run.samples.prediction.tolist() for run in runs)
    assert one == same != other and random.getstate() == before
    assert runs[0].summary["model"]["seed"] == 1


def test_a_result_is_a_table_in_a_notebook_and_a_flat_dict():
    result = imbench.score(["a", "b"], ["a", "c"], metrics=TEXT, name="<b>")
    assert result.flat("val/") == {"val/exact_match": 50, "val/n": 2}
    assert "&lt;b&gt;" in result._repr_html_() and "<td>50.00</td>" in result._repr_html_()


def test_scoring_a_pair_loads_no_library_that_it_does_not_use():
    code = "import imbench, sys; imbench.score(['x'], ['x']).scores; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = "click datasets huggingface_hub jinja2 pandas pyarrow scipy skimage torch"
    assert set(heavy.split()).intersection(loaded) == set()
