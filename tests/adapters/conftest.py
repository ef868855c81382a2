import textwrap

import pytest
from PIL import Image

from imbench.adapters.host import Host
from imbench.adapters.model import resolve_model
from imbench.manifests.dataset import Sample


@pytest.fixture
def resolve():
    def resolve(model, **settings):
        defaults = dict.fromkeys(["device", "batch_size", "timeout", "python"]) | {"options": {}}
        return resolve_model(str(model), **(defaults | settings))

    return resolve


@pytest.fixture
def adapter(tmp_path):
    def write(source):
        path = tmp_path / "my model" / "adapter.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return path

    return write


@pytest.fixture
def samples(tmp_path):
    """Rows "1" to "n". An image is as wide as its id says, so an adapter can tell them apart."""

    def make(n):
        rows = []
        for width in range(1, n + 1):
            path = tmp_path / f"{width}.png"
            Image.new("RGB", (width, 5), "white").save(path)
            rows.append(Sample(str(width), str(width), "x", "x", path))
        return rows

    return make


@pytest.fixture
def log(tmp_path):
    return tmp_path / "run" / "model.log"


@pytest.fixture
def host(adapter, resolve, log):
    return lambda source, **settings: Host(resolve(adapter(source), **settings), log)


@pytest.fixture
def run(host, samples):
    """The predictions of an adapter's source on n rows, by width."""

    def run(source, n=8, **settings):
        with host(source, **settings) as loaded:
            predictions = list(loaded.predict(samples(n)))
        assert sorted(int(p.id) for p in predictions) == list(range(1, n + 1))
        return {int(p.id): p for p in predictions}

    return run
