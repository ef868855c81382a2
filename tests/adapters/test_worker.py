"""The adapter contract, as a user's file meets it."""

import ast
import os
import platform
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import PIL
import pytest
from PIL import Image

from imbench.adapters import worker
from imbench.errors import SetupError

ECHO_LOAD = """
def load(device, **options):
    global seen
    seen = f"{device} {options}"
def predict(image):
    return seen
"""


def test_the_model_gets_rgb_pixels_on_white_and_nothing_else(host, samples, tmp_path):
    path = tmp_path / "the-answer.png"
    image = Image.new("RGBA", (2, 1), (0, 0, 0, 0))
    image.putpixel((0, 0), (10, 20, 30, 255))
    image.save(path)
    source = """
    def predict(image):
        name = getattr(image, "filename", None)
        return f"{image.mode} {list(image.tobytes())} {image.info} {name}"
    """
    with host(source) as loaded:
        [prediction] = loaded.predict([replace(samples(1)[0], image=path)])
    assert prediction.text == "RGB [10, 20, 30, 255, 255, 255] {} None"
    assert prediction.seconds > 0


def test_load_gets_the_device_and_options(host, samples):
    with host(ECHO_LOAD, device="cuda:1", options={"beams": "4"}) as loaded:
        assert [p.text for p in loaded.predict(samples(1))] == ["cuda:1 {'beams': '4'}"]
    assert {key: getattr(loaded.info, key) for key in ("device", "python", "libraries")} == {
        "device": "cuda:1",
        "python": platform.python_version(),
        "libraries": {"Pillow": PIL.__version__},
    }


@pytest.mark.parametrize(
    ("cuda", "mps", "device"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_default_device_is_the_best_that_torch_reports(run, adapter, cuda, mps, device):
    adapter("").with_name("torch.py").write_text(
        "from types import SimpleNamespace as N\n"
        "manual_seed = int\n"
        f"cuda = N(is_available=lambda: {cuda})\n"
        f"backends = N(mps=N(is_available=lambda: {mps}))\n"
    )
    assert run(ECHO_LOAD, n=1)[1].text == f"{device} {{}}"


@pytest.mark.parametrize("settings", [{"options": {"beams": "4"}}, {"device": "cuda"}])
def test_settings_that_nothing_would_read_are_refused(run, settings):
    with pytest.raises(SetupError, match="has no load"):
        run("def predict(image): return 'x'", **settings)


def test_the_users_modules_win_over_imbenchs(run, adapter):
    for name in ("model", "worker"):
        adapter("").with_name(f"{name}.py").write_text("owner = 'user'")
    source = """
    import argparse, importlib.util, sys, model, worker
    argparse.ArgumentParser().parse_args()
    def predict(image):
        leaked = importlib.util.find_spec("prediction") or "imbench" in sys.modules
        return f"{model.owner} {worker.owner} {leaked}"
    if __name__ == "__main__":
        raise RuntimeError
    """
    assert run(source, n=1)[1].text == "user user False"


def test_an_adapter_can_use_multiprocessing(run):
    source = """
    import multiprocessing
    def double(n):
        return str(2 * n)
    def predict_batch(images):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.map(double, [image.width for image in images])
    """
    assert run(source, n=3)[3].text == "6"


def test_prints_go_to_the_log_and_input_is_empty(run, log, capfd):
    source = """
    import os, sys
    print("loading α")
    def predict(image):
        os.write(1, b'{"rows": []}\\n' * 20_000)
        print("warning", file=sys.stderr)
        return "read:" + sys.stdin.read()
    """
    assert {p.text for p in run(source, n=2).values()} == {"read:"}
    assert log.read_text().startswith("loading α\n")
    assert log.read_text().count("warning") == 2
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("result", "status", "text", "error"),
    [
        (r"' a\r\n\0 α\udce9 '", "ok", " a\r\n\0 α\udce9 ", ""),
        ("''", "ok", "", ""),
        ("{'text': 'a', 'attention': object()}", "ok", "a", ""),
        ("{'text': 'a', 'truncated': True}", "truncated", "a", ""),
        ("'a' * 20_000", "ok", "a" * 20_000, ""),
        ("'a' * 10**7", "truncated", "a" * 20_000, "Cut from 10,000,000 to 20,000"),
        ("None", "error", "", "returned NoneType"),
        ("b'a'", "error", "", "returned bytes"),
        ("['a']", "error", "", "returned list"),
        ("{'text': 1}", "error", "", "returned int"),
        ("{'text': 'a', 'truncate': True}", "error", "", "'truncate'"),
        (r"'\ud800'", "error", "", "surrogates not allowed"),
    ],
    ids=lambda value: value[:20],
)
def test_each_result_is_checked_alone(run, result, status, text, error):
    rows = run(
        f"def predict_batch(images): return [['x', {result}][i.width - 1] for i in images]", n=2
    )
    assert (rows[1].status, rows[1].text) == ("ok", "x")
    assert (rows[2].status, rows[2].text) == (status, text)
    assert error in rows[2].error


def test_another_environment_is_used_and_must_have_pillow(run, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    with pytest.raises(SetupError, match="env/bin/python lacks Pillow"):
        run(ECHO_LOAD, python=str(tmp_path / "env/bin/python"))


def test_the_worker_is_written_in_python_3_8():
    tree = ast.parse(Path(worker.__file__).read_text(), feature_version=(3, 8))
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert not any(name.startswith("imbench") for name in imported)


@pytest.mark.skipif(
    not os.environ.get("IMBENCH_OLD_PYTHON"), reason="IMBENCH_OLD_PYTHON: a Python 3.8 with Pillow"
)
def test_the_worker_runs_on_python_3_8(host, samples):
    source = """
    import pathlib
    def load(device): pathlib.Path(__file__).with_name('absent').exists()
    def predict_batch(images): return [str(6 // (image.width - 1)) for image in images]
    """
    with host(source, python=os.environ["IMBENCH_OLD_PYTHON"]) as loaded:
        rows = {p.id: p for p in loaded.predict(samples(3))}
    assert (loaded.info.python[:4], loaded.info.device) == ("3.8.", "cpu")
    assert [rows[i].text for i in "123"] == ["", "6", "3"]
    assert "ZeroDivisionError" in rows["1"].error
    assert set(loaded.reads[0].files) == {"adapter.py", "absent"}


def test_each_gpu_gets_a_worker(host, adapter, samples):
    """With a stand-in for torch."""
    adapter("").with_name("torch.py").write_text(
        "import sys, types\n"
        "manual_seed = int\n"
        "cuda = sys.modules['torch.cuda'] = types.SimpleNamespace(\n"
        "    is_available=lambda: True, is_initialized=lambda: True, device_count=lambda: 3,\n"
        "    set_device=print, get_device_name=lambda: 'G', max_memory_allocated=lambda: 5)\n"
    )
    with host("import torch\ndef load(device): pass\ndef predict(image): return 'x'") as loaded:
        assert len(list(loaded.predict(samples(9)))) == 9
    assert loaded.info.workers == ["cuda", "cuda:1", "cuda:2"]
    assert loaded.info.peak_device_bytes == 5
