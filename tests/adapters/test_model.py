import importlib.util
import sys

import pytest

from imbench.errors import InputError, SetupError

SOURCE = "def predict(image): return 'x'"


def test_an_adapter_py_is_named_after_its_folder(resolve, adapter, monkeypatch):
    path = adapter(SOURCE)
    monkeypatch.chdir(path.parent)
    assert resolve("adapter.py").name == "my model"
    assert resolve(path.rename(path.with_name("texteller.py"))).name == "texteller"
    assert resolve("small").name == "small"


def test_the_digest_follows_content_and_files_named_by_options(resolve, adapter, tmp_path):
    path, weights = adapter(SOURCE), tmp_path / "weights.bin"
    options = {"weights": str(weights), "prompt": "long " * 2000}
    weights.write_text("1")
    first = resolve(path, options=options).digest_with_files()
    assert resolve(path.rename(tmp_path / "moved.py"), options=options).digest_with_files() == first
    weights.write_text("2")
    second = resolve(adapter(SOURCE), options=options).digest_with_files()
    third = resolve(adapter(SOURCE + "+'y'"), options=options).digest_with_files()
    assert len({first, second, third}) == 3


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("api_key", "hunter2", "[redacted]"),
        ("HF_TOKEN", "hunter2", "[redacted]"),
        ("clientSecret", "hunter2", "[redacted]"),
        ("account", "sk-hunter2hunter2hunter2", "[redacted]"),
        ("header", "Bearer hunter2", "Bearer [redacted]"),
        ("url", "http://me:hunter2@localhost/v1", "http://[redacted]@localhost/v1"),
        (
            "url",
            "http://localhost/?api-key=hunter2&v=1",
            "http://localhost/?api-key=[redacted]&v=1",
        ),
        ("max_tokens", "300", "300"),
        ("tokenizer", "task-specific-vocabulary-v2", "task-specific-vocabulary-v2"),
    ],
)
def test_provenance_holds_no_secret(resolve, adapter, name, value, shown):
    model = resolve(adapter(SOURCE), options={name: value})
    assert model.public_options() == {name: shown}
    assert "hunter2" not in repr(model)
    assert model.options == {name: value}


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("large", {}, "give `small` or the path"),
        ("absent.py", {}, "absent.py: no such file"),
        ("small", {"batch_size": 0}, "--batch-size"),
        ("small", {"timeout": 0}, "--timeout"),
        ("small", {"timeout": float("nan")}, "--timeout"),
        ("small", {"python": "no-such-python"}, "--python no-such-python"),
        ("small", {"options": {"device": "cpu"}}, "use --device"),
    ],
)
def test_bad_settings_are_refused(resolve, model, settings, message):
    with pytest.raises(InputError, match=message):
        resolve(model, **settings)


def test_a_folder_points_to_its_adapter(resolve, adapter):
    with pytest.raises(InputError, match=r"Did you mean .*adapter\.py"):
        resolve(adapter(SOURCE).parent)


def test_small_needs_torch_only_off_the_cpu(resolve, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert importlib.util.find_spec("torch") is None
    assert resolve("small").device == "cpu"
    with pytest.raises(SetupError, match=r"\[torch\]"):
        resolve("small", device="cuda")


def test_an_export_takes_no_gpu(resolve, tmp_path):
    (tmp_path / "imbench-export.json").touch()
    with pytest.raises(InputError, match="CPU only"):
        resolve(tmp_path, device="cuda")
