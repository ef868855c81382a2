import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from imbench.adapters.model import SMALL
from imbench.baselines import adapter
from imbench.baselines.checkpoint import CONFIG, Checkpoint, load_checkpoint, save_checkpoint
from imbench.baselines.description import SPECIAL, describe
from imbench.baselines.exporting import export, largest_difference
from imbench.baselines.networks import build_network
from imbench.baselines.networks.network import TorchBackend
from imbench.baselines.networks.recurrent import Recurrent
from imbench.baselines.onnx_backend import RECORD, OnnxBackend, read_record
from imbench.baselines.search import read
from imbench.baselines.settings import Decoding, choose_settings

RELEASED = Path(__file__).parents[1] / "stored" / "0.1" / "checkpoint"


def save_untrained(folder, architecture, **shape):
    """Every weight is disturbed, so that one that starts at 0 or 1 counts too."""
    torch.manual_seed(0)
    settings = choose_settings(architecture, "cpu", ({"network": shape}, "the test"))
    network = build_network(settings, vocabulary := (*SPECIAL, *"01234567")).eval()
    for weight in network.parameters():
        weight.data += 0.02 * torch.randn_like(weight)
    save_checkpoint(Checkpoint(settings, vocabulary, 1.0, {}, network), folder)
    return network


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    export(trained, out := tmp_path_factory.mktemp("exports") / "octal")
    return out


@pytest.mark.parametrize(
    ("architecture", "shape"),
    [
        ("im2markup", {"coarse": 3}),
        ("resnet-lstm", {"trail": True, "pool": True}),
        ("resnet-transformer", {"trail": True}),
        ("can", {}),
    ],
)
def test_every_architecture_finds_torchs_hypotheses(architecture, shape, inks, tmp_path):
    network = save_untrained(tmp_path / "model", architecture, **shape)
    export(tmp_path / "model", tmp_path / "out")
    backends = TorchBackend(network), OnnxBackend(tmp_path / "out", network.stride, 1)
    inks.append(np.full((9, 700), 200, np.uint8))
    theirs, ours = (read(backend, inks, Decoding(beams=2, max_tokens=5)) for backend in backends)
    for expected, found in zip(theirs, ours, strict=True):
        assert [h.tokens for h in found] == [h.tokens for h in expected]
        assert [h.score for h in found] == pytest.approx([h.score for h in expected], abs=1e-4)


@pytest.mark.parametrize("architecture", ["im2markup", "can"])
def test_int8_takes_under_a_third_of_the_weights_space(architecture, tmp_path):
    network = save_untrained(tmp_path / "model", architecture)
    done = export(tmp_path / "model", tmp_path / "out", int8=True)
    assert done.bytes < 4 * done.parameters / 3
    rounded = OnnxBackend(tmp_path / "out", network.stride, 1)
    model = read_record(tmp_path / "out").model
    assert 1e-5 < largest_difference(TorchBackend(network), rounded, model) < 0.02


def test_an_export_gives_all_that_its_checkpoint_does(trained, exported, digits):
    images = [Image.open(digits.parent / f"test-{i}.png").convert("RGB") for i in range(4)]
    results = []
    for model in trained / CONFIG, exported / RECORD:
        adapter.load("cpu", str(model), attention="1", n_best="3")
        results.append(adapter.predict_batch(images))
    assert adapter.run_details()["runtime"] == "onnxruntime"
    for theirs, ours in zip(*results, strict=True):
        assert [c["text"] for c in ours["candidates"]] == [c["text"] for c in theirs["candidates"]]
        assert ours["confidence"] == pytest.approx(theirs["confidence"], abs=1e-4)
        np.testing.assert_allclose(ours["attention"], theirs["attention"], atol=1e-4)


def test_an_export_runs_as_a_model_and_loads_no_torch(cli, exported, digits, tmp_path):
    result = cli("run", "--model", exported, "--data", digits, "--protocol", "crohme", "--out", "r")
    assert result.exit_code == 0, result.output
    summary = (tmp_path / "r" / "summary.json").read_text()
    assert json.loads(summary)["metrics"]["exact_match"]["value"] >= 75
    assert '"onnxruntime":' in summary and '"torch":' not in summary


def test_a_checkpoint_of_the_first_release_exports(cli, tmp_path):
    result = cli("export", RELEASED, "--out", "out", "--int8", "--json")
    assert json.loads(result.stdout)["largest_difference"] < 1e-4
    assert read_record(tmp_path / "out").weights == "int8"


def test_an_export_that_strays_from_torch_leaves_nothing(cli, tmp_path, monkeypatch):
    save_untrained(tmp_path / "model", "resnet-lstm")
    step = Recurrent.step

    def untraceable(self, tokens, source, state):
        logits, attention, state = step(self, tokens, source, state)
        return logits * len(tokens), attention, state

    monkeypatch.setattr(Recurrent, "step", untraceable)
    before = set(tmp_path.iterdir())
    result = cli("export", "model", "--out", "out")
    assert result.exit_code == 1 and "Nothing was written" in result.stderr
    assert set(tmp_path.iterdir()) == before


def test_what_cannot_be_done_is_refused(cli, trained, exported):
    for arguments, message in (
        (("export", exported, "--out", "again"), "is an export already"),
        (("export", "hf:a/b", "--out", "out"), "is no checkpoint"),
        (("export", trained, "--out", exported), "exists already"),
    ):
        result = cli(*arguments)
        assert result.exit_code == 2 and message in result.stderr


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("step.onnx", lambda content: content[:-9], "Export the model again"),
        (RECORD, lambda content: content[:-9], "is damaged"),
        (RECORD, lambda content: content.replace(b'"format": 1', b'"format": 2'), "Upgrade"),
    ],
)
def test_a_damaged_export_is_named(exported, tmp_path, name, damage, message):
    path = shutil.copytree(exported, tmp_path / "copy") / name
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(adapter.UnusableError, match=f"{name} .*{message}"):
        adapter.load("cpu", str(path.with_name(RECORD)))


def test_the_bundled_export_is_the_bundled_checkpoints():
    """If this fails, run scripts/bundle_small.py."""
    checkpoint, record = load_checkpoint(SMALL), read_record(SMALL)
    assert record.model == describe(checkpoint)
    backends = TorchBackend(checkpoint.network), OnnxBackend(SMALL, record.stride, 1)
    assert largest_difference(*backends, record.model) < 1e-4
    assert sum(path.stat().st_size for path in SMALL.glob("*.onnx")) < 100_000
