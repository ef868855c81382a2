"""Training and reading on a real CUDA device."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from imbench.adapters.model import SMALL
from imbench.baselines import ARCHITECTURES, adapter
from imbench.baselines.checkpoint import CONFIG
from imbench.baselines.exporting import export
from imbench.baselines.onnx_backend import RECORD

pytestmark = pytest.mark.gpu


def readings(model, device, digits, **options):
    adapter.load(device, str(model), **options)
    return adapter.predict_batch([Image.open(p) for p in sorted(digits.parent.glob("test-*"))])


@pytest.mark.parametrize("precision", ["auto", "float16", "float32"])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_what_a_gpu_learnt_reads_alike_on_a_cpu(teach, digits, tmp_path, architecture, precision):
    tables = {"training": {"precision": precision, "teacher_forcing": 0.9}}
    assert teach(tmp_path, 300, architecture, tables, device="cuda")["best"]["token_edit"] > 60
    on_gpu, on_cpu = (
        readings(tmp_path / CONFIG, device, digits, attention="1") for device in ("cuda", "cpu")
    )
    for row, own in zip(on_gpu, on_cpu, strict=True):
        assert row["text"] == own["text"]
        assert row["confidence"] == pytest.approx(own["confidence"], abs=1e-3)
        np.testing.assert_allclose(row["attention"], own["attention"], atol=1e-3)


@pytest.mark.parametrize("precision", ["auto", "float16"])
def test_a_training_moves_between_devices_and_is_exported(teach, digits, tmp_path, precision):
    tables, out = {"training": {"precision": precision}}, tmp_path / "model"
    for steps, device in (20, "cuda"), (40, "cpu"), (60, "cuda"):
        assert teach(out, steps, tables=tables, device=device)["steps"] == steps
    export(out, tmp_path / "export")
    exported = readings(tmp_path / "export" / RECORD, "cpu", digits)
    on_gpu = readings(out / CONFIG, "cuda", digits)
    assert [row["text"] for row in exported] == [row["text"] for row in on_gpu]


def test_a_training_begun_on_a_cpu_goes_on_on_any_gpu(teach, tmp_path, monkeypatch):
    teach(tmp_path, 5)
    # Without bfloat16, the gradients are scaled, and the CPU left no record of a scale.
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda *_: (7, 5))
    assert teach(tmp_path, 10, device="cuda")["steps"] == 10


def test_a_teacher_is_consulted_on_the_gpu(teach, trained, tmp_path):
    done = teach(tmp_path, 200, teacher=str(trained), device="cuda")
    assert done["teacher"]["agreement"] > 90 and done["best"]["token_edit"] > 60


def test_a_run_records_the_gpu_and_its_memory(cli, trained, digits, tmp_path):
    result = cli("run", "--model", trained, "--data", digits, "--protocol", "crohme", "--out", "a")
    assert result.exit_code == 0, result.output
    summary = json.loads((tmp_path / "a" / "summary.json").read_text())
    assert summary["metrics"]["exact_match"]["value"] >= 75
    assert summary["model"]["device"] == "cuda"
    assert summary["inference"]["peak_device_bytes"] > 0


def test_small_reads_a_batch_of_unlike_sizes_as_a_cpu_does():
    images = [Image.new("L", (400, 80), "white") for _ in range(40)]
    for i, image in enumerate(images):
        text, font = f"x + {7 ** (i % 9)} = y", ImageFont.load_default(12 + i // 4)
        ImageDraw.Draw(image).text((8, 8), text, "black", font)
    texts = {}
    for device, runtime in ("cuda", "torch"), ("cpu", "onnxruntime"):
        adapter.load(device, str(SMALL / RECORD), max_tokens="30")
        assert adapter.run_details()["runtime"] == runtime
        texts[device] = [row["text"] for row in adapter.predict_batch(images)]
    assert texts["cuda"] == texts["cpu"]
