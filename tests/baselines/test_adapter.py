import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

from imbench.baselines import adapter
from imbench.baselines.checkpoint import CONFIG


@pytest.fixture
def predict(trained, digits):
    def run(border=0, model=trained, **options):
        adapter.load("cpu", str(model / CONFIG), **options)
        image = Image.open(digits.parent / "test-0.png").convert("RGB")
        return adapter.predict_batch([ImageOps.expand(image, border, "white")])[0]

    return run


def test_a_checkpoint_is_a_model_like_any_other(cli, trained, digits, tmp_path):
    arguments = ["--data", digits, "--protocol", "crohme", "--out", "run", "-o", "beams=2"]
    result = cli("run", "--model", trained, *arguments)
    assert result.exit_code == 0, result.output
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert summary["metrics"]["exact_match"]["value"] >= 75
    assert (summary["model"]["name"], summary["model"]["details"]["beams"]) == ("octal", 2)
    assert summary["model"]["details"]["parameters"] > 1000


def test_candidates_come_best_first(predict):
    result = predict(n_best="7")
    scores = [candidate["score"] for candidate in result["candidates"]]
    assert len(scores) == 7 and scores == sorted(scores, reverse=True)
    assert result["candidates"][0]["text"] == result["text"]
    assert len(predict(beams="3")["candidates"]) == 3
    assert predict(beams="1").keys() == {"text", "truncated", "confidence"}


def test_without_a_calibration_the_confidence_is_the_texts_probability(predict, trained, tmp_path):
    config = json.loads((trained / CONFIG).read_text())
    del config["calibration"]
    (shutil.copytree(trained, tmp_path / "old") / CONFIG).write_text(json.dumps(config))
    calibrated = predict(n_best="3")
    assert adapter.run_details()["calibrated"]
    result = predict(model=tmp_path / "old", n_best="3")
    assert not adapter.run_details()["calibrated"]
    assert result["candidates"] == calibrated["candidates"]
    assert result["confidence"] != calibrated["confidence"]
    tokens = len(result["text"].split()) + 1
    assert np.log(result["confidence"]) == pytest.approx(tokens * result["candidates"][0]["score"])


def test_attention_lies_on_the_formula_wherever_that_is(predict):
    result = predict(border=(200, 0, 0, 100), attention="1")
    maps = result["attention"]
    assert len(maps) == len(result["text"].split())
    rows, columns = np.nonzero(maps.sum(0))
    assert rows.max() / maps.shape[1] < 0.25 and columns.min() / maps.shape[2] > 0.75


def test_truncation_is_reported(predict):
    assert predict(max_tokens="1", beams="1")["truncated"]


@pytest.mark.parametrize("options", [{"beams": "0"}, {"beams": "two"}, {"beam": "2"}])
def test_a_wrong_option_is_named(predict, options):
    with pytest.raises(adapter.UnusableError, match="-o beam"):
        predict(**options)
