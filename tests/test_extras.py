import importlib.util
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from imbench.errors import SetupError
from imbench.extras import MODULES, require_extra

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("extra", sorted(set(PROJECT["optional-dependencies"]) - {"dev"}))
def test_a_missing_extra_is_named_with_the_command_that_adds_it(extra, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name != MODULES[extra][-1])
    with pytest.raises(SetupError, match=f"This needs the {extra} extra") as refusal:
        require_extra(extra, "This")
    command = str(refusal.value).splitlines()[1]
    assert sys.executable in command
    assert sorted(command.split("'")[1::2]) == sorted(PROJECT["optional-dependencies"][extra])


@pytest.mark.parametrize(
    ("python", "system", "machine", "release", "has_wheel"),
    [
        ("3.11", "linux", "x86_64", "5.19.0-21.el9.x86_64", True),
        ("3.14", "linux", "aarch64", "6.22.0-generic", True),
        ("3.14", "win32", "AMD64", "11", True),
        ("3.14", "darwin", "arm64", "23.0.0", True),
        ("3.13", "darwin", "x86_64", "22.6.0", True),
        ("3.15", "linux", "x86_64", "6.8.0", False),
        ("3.12", "linux", "ppc64le", "6.8.0", False),
        ("3.14", "darwin", "x86_64", "24.1.0", False),
        ("3.14", "darwin", "arm64", "22.6.0", False),
        ("3.13", "darwin", "arm64", "21.6.0", False),
    ],
)
def test_onnxruntime_is_required_just_where_it_has_a_wheel(
    python, system, machine, release, has_wheel
):
    [wanted] = [Requirement(one) for one in PROJECT["dependencies"] if "onnxruntime" in one]
    names = ("python_version", "sys_platform", "platform_machine", "platform_release")
    environment = dict(zip(names, (python, system, machine, release), strict=True))
    assert wanted.marker.evaluate(environment) == has_wheel


@pytest.mark.parametrize(
    "command", ["run --model small --data demo --protocol icml2017 --metrics cer", "export small"]
)
def test_a_missing_onnxruntime_is_named(tmp_path, command):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['onnxruntime'] = None")
    result = subprocess.run(
        [Path(sys.executable).with_name("imbench"), *command.split(), "--out", tmp_path / "out"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2
    assert "need onnxruntime" in result.stderr and "Traceback" not in result.stderr
