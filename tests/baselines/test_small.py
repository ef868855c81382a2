import json

import pytest
from PIL import Image

from imbench import Scorer
from imbench.adapters.host import Host
from imbench.adapters.model import SMALL, resolve_model
from imbench.baselines import adapter
from imbench.baselines.onnx_backend import RECORD
from imbench.manifests.dataset import Sample


def predict(model, images, batch_size, log, options=None, **asked):
    samples = [Sample(image.name, image.name, "", "", image) for image in images]
    model = resolve_model(
        str(model),
        options=options or {},
        device="cpu",
        batch_size=batch_size,
        timeout=None,
        python=None,
    )
    with Host(model.asked_for(**asked), log) as host:
        return {prediction.id: prediction for prediction in host.predict(samples)}


def test_it_writes_what_the_original_adapter_does_in_any_batch_or_order(shared, tmp_path):
    data = shared / "data" / "im2latex-sample"
    names = (data / "test_filter.lst").read_text().split()[::2]
    images = [data / "images_processed" / name for name in names]
    original = predict(shared / "sample-model" / "adapter.py", images, 16, tmp_path / "log")
    small = predict("small", images[::-1], 25, tmp_path / "log", {"repair": "off"})
    assert len(small) == 100
    assert {id: p.text for id, p in small.items()} == {id: p.text for id, p in original.items()}
    for prediction in small.values():
        at_limit = len(prediction.text.split()) == 300
        assert prediction.status == ("truncated" if at_limit else "ok")
    references = (data / "formulas.norm.lst").read_text().split("\n")
    lines = dict(map(str.split, (data / "test_filter.lst").read_text().splitlines()))
    surest = sorted(small.values(), key=lambda row: -row.confidence)
    right = [row.text == references[int(lines[row.id])].strip() for row in surest]
    assert sum(right[:50]) > 2 * sum(right[50:])


def test_its_confidence_is_calibrated_on_the_demo(cli, tmp_path):
    words = "run --model small --data demo --protocol icml2017 --metrics tree_match --out run"
    assert cli(*words.split()).exit_code == 0
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert summary["confidence"]["calibration"]["ece"] < 10


def test_it_gives_maps_candidates_and_confidence_as_any_checkpoint(shared, tmp_path):
    image = min((shared / "data" / "im2latex-sample" / "images_processed").iterdir())
    (row,) = predict("small", [image], 1, tmp_path / "log", attention=True, n_best=3).values()
    # Repair makes two of this image's three the same.
    assert len({candidate["text"] for candidate in row.candidates}) == len(row.candidates) == 2
    assert 0 < row.confidence < 1
    assert row.attention is not None


@pytest.mark.parametrize(("repair", "most"), [("1", "12"), ("1", "31"), ("0", "12")])
def test_cut_formulas_compile_if_they_are_repaired(shared, repair, most):
    paths = sorted((shared / "data" / "im2latex-sample" / "images_processed").iterdir())[:12]
    adapter.load("cpu", str(SMALL / RECORD), repair=repair, max_tokens=most, attention="1")
    rows = adapter.predict_batch([Image.open(path) for path in paths])
    assert all(len(row["attention"]) == len(row["text"].split()) <= int(most) for row in rows)
    assert sum(row["truncated"] for row in rows) > 6
    texts = [row["text"] for row in rows]
    with Scorer("icml2017", ["compile_rate"]) as scorer:
        assert (scorer.score(texts, texts).scores["compile_rate"] == 100) == (repair == "1")


def test_blank_and_tiny_images_get_an_answer(tmp_path):
    images = [tmp_path / "blank.png", tmp_path / "dot.png"]
    Image.new("RGB", (120, 50), "white").save(images[0])
    Image.new("RGB", (1, 1), "black").save(images[1])
    predictions = predict("small", images, 2, tmp_path / "log")
    assert [p.error for p in predictions.values()] == ["", ""]
