"""One run of pdflatex, and what its log says."""

import gzip
import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from imbench.errors import SetupError
from imbench.latex.text import to_bytes
from imbench.renderers.launcher import Command, Launcher, made_fonts
from imbench.renderers.programs import INSTALL_TEX, ask, find_program, own_files
from imbench.storage import cache_dir, replacing

_VARIABLES = {
    "openin_any": "p",
    "openout_any": "p",
    "shell_escape": "f",
    "max_print_line": "1000",
    "MKTEXTFM": "0",
    "MKTEXPK": "0",
    "MKTEXFMT": "0",
    "MKTEXTEX": "0",
    # \today must not make a picture depend on the day.
    "SOURCE_DATE_EPOCH": "0",
    "FORCE_SOURCE_DATE": "1",
}
_ERROR = re.compile(r"^!(?: |pdfTeX error)(.*)(?:\n(.*))?", re.MULTILINE)
_WRITTEN = re.compile(r"^Output written on job\.pdf \((\d+) pages?, ", re.MULTILINE)
_MISSING_BITMAP = re.compile(r"Font ((?:tc|ec)[a-z]{2}\d{4}) at (\d{3,4}) not found")


@dataclass(frozen=True)
class Tex:
    program: Path
    kpsewhich: Path
    version: str
    files: tuple[Path, ...]
    """The installation: all that a formula may read."""
    format: Path | None = None
    """A preamble loaded ahead of time."""


@dataclass(frozen=True)
class TexRun:
    pdf: Path
    pages: int
    log: str
    error: str
    """The first error; empty if the run was clean."""


def find_tex() -> Tex:
    program = find_program("pdflatex", fix=INSTALL_TEX)
    kpsewhich = find_program(str(program.with_name("kpsewhich")), "kpsewhich", fix=INSTALL_TEX)
    trees = ask(kpsewhich, "-expand-braces=$TEXMF").split(os.pathsep)
    settings = ask(kpsewhich, "-all", "texmf.cnf").splitlines()
    paths = [Path(name.removeprefix("!!")) for name in (*trees, *settings)]
    # Distributions link fonts out of the TeX trees.
    files = [*own_files(program), *filter(Path.is_absolute, paths), Path("/usr/share/fonts")]
    files.append(made_fonts())
    return Tex(program, kpsewhich, ask(program, "--version").partition("\n")[0], tuple(files))


def has_files(tex: Tex, names: Sequence[str]) -> bool:
    found = ask(tex.kpsewhich, *names).splitlines()
    return {Path(line).name for line in found} >= set(names)


def typeset(launcher: Launcher, tex: Tex, source: str, folder: Path, cpu_seconds: int) -> TexRun:
    """Errors do not halt the run: what TeX recovers is part of the published protocols."""
    options = [f"-fmt={tex.format}"] if tex.format else []
    made: set[str] = set()
    while True:
        run = _run(launcher, tex, options, source, folder, cpu_seconds, "job.pdf")
        missing = _MISSING_BITMAP.search(run.log)
        if run.pages or not missing or missing[0] in made or len(made) > 8:
            return run
        # Text symbols such as \textdegree come from bitmap fonts that TeX makes on first use,
        # which it cannot do from inside the sandbox.
        made.add(missing[0])
        ask(tex.kpsewhich, "-mktex=pk", f"-dpi={missing[2]}", f"{missing[1]}.pk", folder=folder)


def preloaded(launcher: Launcher, tex: Tex, head: str, toolchain: str) -> Tex:
    """TeX with the preamble in an uncompressed format, which halves the time of a short run."""
    build = tex.program.stat()
    key = hashlib.sha256(f"{toolchain} {build.st_size} {build.st_mtime_ns}".encode()).hexdigest()
    path = cache_dir() / "formats" / f"{key[:24]}.fmt"
    if not path.exists():
        with launcher.folder() as folder:
            options = ["-ini", "-jobname=job", "&pdflatex"]
            run = _run(launcher, tex, options, head + "\\dump\n", folder, 60, "job.fmt")
            if run.error:
                raise SetupError(f"pdflatex could not preload the preamble: {run.error}")
            with replacing(path) as scratch:
                scratch.write_bytes(gzip.decompress((folder / "job.fmt").read_bytes()))
    return replace(tex, format=path, files=(*tex.files, path))


def first_error(log: str) -> str:
    if not (found := _ERROR.search(log)):
        return ""
    message = found[1].lstrip(": ")
    if message.startswith("Undefined control sequence"):
        # The line below breaks off just after the culprit.
        culprit = re.search(r"\\(?:[a-zA-Z@]+|.)\s*$", found[2] or "")
        message = f"Undefined control sequence {culprit[0].strip() if culprit else ''}"
    return message.strip()[:300]


def _run(
    launcher: Launcher,
    tex: Tex,
    options: list[str],
    source: str,
    folder: Path,
    cpu_seconds: int,
    product: str,
) -> TexRun:
    (folder / "job.tex").write_bytes(to_bytes(source))
    # With these three as its only writable files, the limit on a file's size limits the whole run.
    outputs = [folder / name for name in ("job.log", "job.aux", product)]
    for path in outputs:
        path.write_bytes(b"")
    arguments = [str(tex.program), "-interaction=batchmode", "-no-shell-escape"]
    arguments += ["-no-parse-first-line", *options, "job.tex"]
    command = Command(arguments, folder, cpu_seconds, tex.files, outputs, _VARIABLES)
    outcome = launcher.run(command, lambda output: output.read(1 << 16).decode(errors="replace"))
    log = outputs[0].read_bytes().decode(errors="replace")
    written = _WRITTEN.search(log[-2000:])
    if outcome.stopped:
        error = f"TeX {outcome.stopped}"
    elif outcome.status:
        said = outcome.complaint or outcome.output.strip()
        error = first_error(log) or said[-300:] or f"TeX ended with status {outcome.status}"
    else:
        error = ""
    return TexRun(outputs[2], int(written[1]) if written and not outcome.stopped else 0, log, error)
