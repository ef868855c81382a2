"""This module finds the programs that rendering needs, and asks them about themselves."""

import shutil
import subprocess
from pathlib import Path

from imbench.errors import SetupError
from imbench.renderers.sandbox.launcher import environment

INSTALL_TEX = (
    "On Debian or Ubuntu: apt install texlive-latex-base texlive-latex-recommended "
    "texlive-fonts-recommended texlive-latex-extra. On macOS: brew install texlive."
)
_TEXT_ONLY = "Text metrics need no renderer: --metrics exact_match,bleu,token_edit."
Build = tuple[int, int] | None
"""A build is a program's size and time of change, and None for a program that is gone."""


def find_program(*names: str, fix: str) -> Path:
    for name in names:
        if found := shutil.which(name):
            return Path(found).absolute()
    raise SetupError(f"{names[0]} was not found on PATH. {fix} {_TEXT_ONLY}")


def ask(program: Path, *arguments: str, folder: Path | None = None, **variables: str) -> str:
    """Return what a program prints. Never give it a formula: it has no sandbox."""
    try:
        answer = subprocess.run(
            [program, *arguments],
            cwd=folder,
            env=environment() | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SetupError(f"{program} does not run: {error}. Reinstall it.") from None
    return (answer.stdout or answer.stderr).decode(errors="replace").strip()


def own_files(program: Path) -> list[Path]:
    """List the program and its libraries, wherever it was installed."""
    real = program.resolve()
    return [program, real, real.parent.parent / "lib"]


def build_of(program: Path) -> Build:
    try:
        stat = program.stat()
    except OSError:
        return None
    return stat.st_size, stat.st_mtime_ns


def no_version(program: Path) -> SetupError:
    return SetupError(
        f"{program} did not give its version, which a score's signature needs. "
        "Run the same command again, or reinstall it."
    )


def unreliable(program: Path, cause: str) -> SetupError:
    return SetupError(
        f"{program} fails at times, through no fault of the formula: {cause}\n"
        "Check the machine's memory and disk, then run the same command again."
    )
