import json
import random

import numpy as np
import pytest
import tomli_w
from PIL import Image, ImageDraw

torch = pytest.importorskip("torch")

from imbench.baselines.description import SPECIAL  # noqa: E402
from imbench.baselines.networks import build_network  # noqa: E402
from imbench.baselines.settings import choose_settings  # noqa: E402
from imbench.baselines.training.state import Limits  # noqa: E402
from imbench.baselines.training.trainer import Request, train  # noqa: E402

SIZES = {"width": 32, "embedding": 16, "hidden": 32, "layers": 2, "heads": 2, "coverage": 3}
CHANNELS = {"im2markup": [8, 8, 8, 16, 16, 16], "can": [8, 4, 8]}
FAMILIES = [
    ("im2markup", 0),
    ("im2markup", 2),
    ("resnet-lstm", 0),
    ("resnet-lstm", 3),
    ("resnet-transformer", 0),
    ("can", 0),
    ("can", 2),
]


def tiny_shape(architecture):
    return {**SIZES, "channels": CHANNELS.get(architecture, [8, 16, 16])}


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def tiny():
    """Builds an untrained network that writes the digits 0 to 7."""

    def build(architecture, coarse=0):
        changes = {"network": {**tiny_shape(architecture), "coarse": coarse}}
        torch.manual_seed(0)
        settings = choose_settings(architecture, "cpu", (changes, "the test"))
        return build_network(settings, (*SPECIAL, *"01234567")).eval()

    return build


@pytest.fixture(params=FAMILIES, ids=lambda pair: f"{pair[0]}-{pair[1]}")
def network(request, tiny):
    return tiny(*request.param)


@pytest.fixture
def inks():
    chance = np.random.default_rng(0)
    sizes = [(24, 56), (17, 40), (31, 33), (24, 64), (9, 9), (80, 20)]
    return [chance.integers(0, 256, size, np.uint8) for size in sizes]


@pytest.fixture(scope="session")
def draw_rows():
    """Writes a table of pictures of spaced symbols, from each split's formulas."""

    def write(folder, **splits):
        folder.mkdir(exist_ok=True)
        rows = []
        for split, formulas in splits.items():
            for number, formula in enumerate(formulas):
                name = f"{split}-{number}"
                image = Image.new("L", (16 + 8 * len(formula.split()), 24), "white")
                for at, symbol in enumerate(formula.split()):
                    ImageDraw.Draw(image).text((8 + 8 * at, 6), symbol, "black")
                image.save(folder / f"{name}.png")
                rows.append(
                    {"id": name, "reference": formula, "image": f"{name}.png", "split": split}
                )
        (folder / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return folder / "data.jsonl"

    return write


@pytest.fixture(scope="session")
def digits(draw_rows, tmp_path_factory):
    numbers = [" ".join(f"{n:o}") for n in random.Random(0).sample(range(8, 512), 160)]
    splits = {"train": numbers[:128], "validate": numbers[128:144], "test": numbers[144:]}
    return draw_rows(tmp_path_factory.mktemp("digits"), **splits)


@pytest.fixture(scope="session")
def tiny_config(tmp_path_factory):
    def write(architecture, **tables):
        usual = {
            "network": tiny_shape(architecture),
            "decoding": {"max_tokens": 6},
            "training": {"warmup_steps": 5, "learning_rate": 0.01, "batch_size": 8},
        }
        path = tmp_path_factory.mktemp("config") / "config.toml"
        merged = {name: usual.get(name, {}) | tables.get(name, {}) for name in usual | tables}
        path.write_text(tomli_w.dumps(merged))
        return path

    return write


@pytest.fixture(scope="session")
def teach(digits, tiny_config):
    """Trains a tiny network, and returns what `--json` prints."""

    def run(out, steps, architecture="resnet-transformer", tables=None, watch=None, **asked):
        config = tiny_config(architecture, **tables or {})
        asked = {"data": digits, "limits": Limits(steps), "device": "cpu", **asked}
        request = Request(str(asked.pop("data")), out, architecture, "cpu", config, **asked)
        return train(request, lambda *_: None, lambda _: None, watch or (lambda *_: None))

    return run


@pytest.fixture(scope="session")
def trained(teach, tmp_path_factory):
    """A checkpoint that reads octal numbers."""
    folder = tmp_path_factory.mktemp("models") / "octal"
    teach(folder, 250)
    return folder
