import threading

import pandas as pd
import pytest
from PIL import Image

import imbench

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
        (lambda data: imbench.score(["a"], ["a", "b"], metrics=TEXT), "1 predictions for 2"),
        (lambda data: imbench.score([["a"]], ["a"], metrics=TEXT), "Item 0 of the predictions"),
        (lambda data: imbench.score("x^2", "x^2"), "as a list"),
        (lambda data: imbench.score([], [], metrics=TEXT), "no references"),
        (lambda data: imbench.run(lambda: "", data=data, metrics=TEXT), "failed on every image"),
        (lambda data: imbench.run(str, data=data, device="cuda"), "unused"),
        (lambda data: imbench.load("nowhere"), "not a run"),
    ],
)
def test_mistakes_are_named(data, call, message):
    with pytest.raises(imbench.ImbenchError, match=message):
        call(data)
