"""scripts/setup.sh, on a make-believe machine whose installers only note their arguments."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from imbench.benchmark.data.fonts import FILES_OF_PACKAGE
from imbench.metrics.cdm.documents import CHINESE_FILES

ROOT = Path(__file__).parents[1]


@pytest.fixture
def machine(tmp_path):
    (tmp_path / "scripts").mkdir()
    shutil.copy(ROOT / "scripts" / "setup.sh", tmp_path / "scripts")
    (tmp_path / "pyproject.toml").write_text("one")
    program(tmp_path, ".venv/bin/python", "echo torch,dev")
    program(tmp_path, ".venv/bin/pip", 'echo "pip $*" >>calls')
    program(tmp_path, "bin/uname", "echo Linux")
    program(tmp_path, "bin/id", "echo 1000")
    program(tmp_path, "bin/sudo", 'echo sudo >>calls; exec "$@"')
    for name in ("bash", "cat", "cmp", "dirname", "env", "ln"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    return tmp_path


def program(machine, name, body):
    path = machine / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def set_up(machine, job):
    (machine / "calls").write_text("")
    result = subprocess.run(
        ["bash", machine / "scripts" / "setup.sh", job],
        env={"PATH": str(machine / "bin")},
        capture_output=True,
        text=True,
    )
    return result, (machine / "calls").read_text()


@pytest.mark.parametrize("manager", ["apt-get", "dnf", "pacman", "brew"])
def test_missing_programs_are_announced_and_installed_once(machine, manager):
    program(
        machine,
        f"bin/{manager}",
        f'echo "{manager} $*" >>calls; echo working >&2\n'
        "for name in pdflatex kpsewhich gs bwrap; do ln -sf id bin/$name; done",
    )
    result, calls = set_up(machine, "demo")
    assert result.returncode == 0
    assert result.stderr.startswith("setup: missing: tex ghostscript bubblewrap. ")
    assert "texlive" in calls
    assert "chromium" not in calls
    assert ("sudo" in calls) == (manager != "brew")
    assert calls.endswith(" -e .\n") and "torch" not in calls
    assert "working" not in result.stderr
    result, calls = set_up(machine, "demo")
    assert (result.returncode, result.stderr, calls) == (0, "", "")


def test_without_tex_or_an_installer_it_stops_with_the_fix(machine):
    result, calls = set_up(machine, "demo")
    assert (result.returncode, calls) == (2, "")
    assert "Install TeX Live" in result.stderr


def test_a_tex_that_lacks_one_package_is_completed(machine):
    for name in ("pdflatex", "gs", "bwrap"):
        program(machine, f"bin/{name}", "")
    program(machine, "bin/kpsewhich", '[ "$1" != upgreek.sty ] || [ -e installed ]')
    program(machine, "bin/apt-get", 'echo "apt-get $*" >>calls; : >installed')
    result, calls = set_up(machine, "demo")
    assert result.returncode == 0
    assert "texlive-latex-extra" in calls


@pytest.mark.parametrize("package", FILES_OF_PACKAGE)
def test_a_missing_maths_font_is_installed_or_else_named(machine, package):
    for name in ("pdflatex", "gs", "bwrap"):
        program(machine, f"bin/{name}", "")
    missing = "|".join(FILES_OF_PACKAGE[package])
    program(machine, "bin/kpsewhich", f'case "$1" in {missing}) exit 1 ;; esac')
    program(machine, "bin/apt-get", 'echo "apt-get $*" >>calls')
    result, calls = set_up(machine, "demo")
    assert result.returncode == 0
    assert "texlive-fonts-recommended" in calls
    assert "TeX lacks fonts that data synth --fonts needs" in result.stderr


@pytest.mark.parametrize(
    ("manager", "packages"),
    [
        ("apt-get", "latex-cjk-chinese latex-cjk-chinese-arphic-gkai00mp"),
        ("dnf", "texlive-cjk texlive-arphic"),
        ("pacman", "texlive-langcjk texlive-langchinese"),
        ("brew", "texlive"),
    ],
)
def test_chinese_fonts_are_added_and_the_set_up_goes_on_without_them(machine, manager, packages):
    for name in ("pdflatex", "gs", "bwrap", "pdftoppm", "chromium"):
        program(machine, f"bin/{name}", "")
    program(machine, "bin/kpsewhich", '[ "$1" != gkaiu4e.tfm ]')
    program(machine, f"bin/{manager}", 'echo "$*" >>calls; echo no such package; exit 1')
    result, calls = set_up(machine, "test")
    assert result.returncode == 0
    assert f" {packages}\n" in calls and "extra" not in calls
    assert "no such package\nsetup: TeX lacks its Chinese fonts" in result.stderr
    assert f" {packages}`" in (ROOT / "docs/install.md").read_text()


def test_the_set_up_looks_for_the_chinese_files_that_cdm_does():
    assert f'"{" ".join(CHINESE_FILES)}"' in (ROOT / "scripts/setup.sh").read_text()


def test_the_tests_add_the_extras_that_the_demo_left_out(machine):
    for name in ("pdflatex", "kpsewhich", "gs", "bwrap", "pdftoppm", "chromium"):
        program(machine, f"bin/{name}", "")
    set_up(machine, "demo")
    assert "torch==2.13.0 -e .[torch,dev]" in set_up(machine, "test")[1]
    (machine / ".venv/imbench-setup-base").unlink()
    assert set_up(machine, "demo")[1] == set_up(machine, "test")[1] == ""


def test_the_environment_is_redone_after_a_change_or_a_failure(machine):
    set_up(machine, "python")
    (machine / "pyproject.toml").write_text("two")
    program(machine, ".venv/bin/pip", 'echo "pip $*" >>calls; [ "$1" = --version ]')
    for _ in range(2):
        result, calls = set_up(machine, "python")
        assert result.returncode != 0
        assert "-e ." in calls
        assert "several GB with CUDA" in result.stderr


@pytest.mark.parametrize(
    ("system", "newest", "older", "chosen"),
    [
        ("linux x86_64 6.8.0", 14, True, "python3"),
        ("linux x86_64 6.8.0", 15, True, "python3.12"),
        ("linux x86_64 6.8.0", 15, False, "python3"),
        ("darwin arm64 23.1.0", 14, True, "python3"),
        ("darwin arm64 22.6.0", 14, True, "python3.12"),
        ("darwin x86_64 24.1.0", 14, True, "python3.12"),
    ],
)
def test_a_python_with_a_wheel_of_onnxruntime_is_preferred(machine, system, newest, older, chosen):
    (machine / "pretend.py").write_text(
        "import platform, sys\n"
        "minor, sys.platform, cpu, release, option, code, *_ = sys.argv[1:]\n"
        "sys.version_info = (3, int(minor))\n"
        "platform.machine, platform.release = lambda: cpu, lambda: release\n"
        "if 'version_info' in code: exec(code)\n"
    )
    for name, minor in [("python3", newest), ("python3.12", 12)][: 1 + older]:
        program(machine, f"bin/{name}", f'{sys.executable} -S pretend.py {minor} {system} "$@"')
    program(machine, ".venv/bin/pip", '[ "$1" != --version ]')
    assert f"making .venv with {chosen}.\n" in set_up(machine, "python")[0].stderr
