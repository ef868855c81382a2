import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

import imbench
from imbench.benchmark.store.provenance import RunRecord, WorkerRecord
from imbench.benchmark.store.run_folder import (
    read_journal,
    read_json,
    write_json,
    write_predictions,
)
from imbench.benchmark.store.stored_run import read_summary
from imbench.benchmark.store.summary import Summary
from imbench.errors import InputError

STORED = Path(__file__).parents[2] / "stored"
KINDS = {"summary.json": Summary, "run.json": RunRecord, "worker.json": WorkerRecord}


@pytest.mark.parametrize("name", KINDS)
def test_a_stored_file_is_written_back_key_for_key(tmp_path, name):
    paths = list(STORED.rglob(name))
    assert paths
    for path in paths:
        write_json(tmp_path / name, read_json(path, KINDS[name]))
        assert json.loads((tmp_path / name).read_text()) == json.loads(path.read_text())


def test_a_stored_journal_is_written_back_byte_for_byte(tmp_path):
    for folder in STORED / "0.1/run", STORED / "0.1/unfinished-run":
        whole = (folder / "predictions.jsonl").read_bytes()
        whole = whole[: whole.rfind(b"\n") + 1]
        (tmp_path / "predictions.jsonl").write_bytes(whole)
        write_predictions(tmp_path, read_journal(tmp_path))
        assert (tmp_path / "predictions.jsonl").read_bytes() == whole


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('"low": 22.246490824857556', '"low": "a"', "[metrics.bleu]: `low` must be a finite"),
        ('"low": 22.246490824857556', '"low": 1e999', "[metrics.bleu]: `low` must be a finite"),
        ('"licence"', '"license"', "[dataset]: `licence` is missing"),
        ('"bleu@1|', '"cer@1|', "bleu lacks its signature"),
        ('"licence"', r'"\udc80"', "not valid text"),
    ],
)
def test_a_fault_is_named_by_file_key_and_cause(tmp_path, old, new, fault):
    path = Path(shutil.copy(STORED / "0.1/run/summary.json", tmp_path))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError) as refusal:
        read_summary(path)
    assert str(path) in str(refusal.value) and fault in str(refusal.value)


def test_bytes_that_are_not_utf8_survive_in_ids_and_names(tmp_path, write_rows):
    data = write_rows("data.jsonl", [{"id": i, "reference": "x"} for i in ("a\udc80", "b\udcff")])
    options = {"metrics": "exact_match", "name": "m\udc81", "out": tmp_path / "run"}
    summary = imbench.score({"a\udc80": "x"}, data=data, **options).summary
    assert (summary["model"]["name"], summary["ids"]["missing"]["ids"]) == ("m\udc81", ["b\udcff"])
    assert [row.id for row in read_journal(tmp_path / "run")] == ["a\udc80", "b\udcff"]


def test_data_with_no_readable_image_is_refused_before_the_model_runs(tmp_path, write_rows):
    for name in "ab":
        (tmp_path / f"{name}.png").write_text("no picture")
    data = write_rows("d.jsonl", [{"id": i, "reference": "x", "image": f"{i}.png"} for i in "ab"])
    with pytest.raises(InputError, match=r"None of the dataset's images can be read.*a\.png"):
        imbench.run(lambda image: "x", data=data, metrics="exact_match")
    Image.new("RGB", (9, 9)).save(tmp_path / "b.png")
    run = imbench.run(lambda image: "x", data=data, metrics="exact_match")
    assert run.summary["statuses"] == {"ok": 1, "error": 1}
