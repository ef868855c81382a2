import json
import shutil

import pytest

from imbench.baselines.checkpoint import CONFIG, WEIGHTS, load_checkpoint
from imbench.errors import InputError
from imbench.manifests.loading import load_dataset


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


def test_the_config_has_the_vocabulary_the_image_treatment_and_the_digest(trained, digits):
    config = json.loads((trained / CONFIG).read_text())
    assert (config["format"], config["vocabulary"]) == (1, list("01234567"))
    assert (config["scale"], config["settings"]["image"]["symbol"]) == (1, 12)
    digest = load_dataset(str(digits), "train", need_images=True).digest
    assert config["provenance"]["data"]["train"]["digest"] == digest
    assert str(digits.parent) not in json.dumps(config)


@pytest.mark.parametrize("architecture", ["resnet-lstm", "resnet-transformer"])
def test_a_config_without_the_newer_keys_is_the_network_without_them(teach, tmp_path, architecture):
    teach(tmp_path, 1, architecture, {"network": {"trail": False}})
    whole, config = load_checkpoint(tmp_path), json.loads((tmp_path / CONFIG).read_text())
    for key in "trail", "encoder", "sines":
        del config["settings"]["network"][key]
    (tmp_path / CONFIG).write_text(json.dumps(config))
    assert load_checkpoint(tmp_path).settings == whole.settings


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2, "settings": {"new": {}}}, "has format 2.*Upgrade imbench"),
        ({"vocabulary": ["x"]}, "does not fit"),
        ({"settings": None}, "is damaged"),
        ({"calibration": {"intercept": float("nan")}}, "is damaged"),
        ({"architecture": "other"}, "is none of"),
    ],
)
def test_a_config_that_cannot_be_used_is_refused(copy, change, message):
    (copy / CONFIG).write_text(json.dumps(json.loads((copy / CONFIG).read_text()) | change))
    with pytest.raises(InputError, match=message):
        load_checkpoint(copy)


@pytest.mark.parametrize("name", [CONFIG, WEIGHTS])
def test_a_cut_or_missing_file_is_named(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:200])
    with pytest.raises(InputError, match=name):
        load_checkpoint(copy)
    (copy / name).unlink()
    with pytest.raises(InputError, match=name):
        load_checkpoint(copy)
