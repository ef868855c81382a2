"""This module runs pdflatex once, and reads its log."""

import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from imbench.latex.encoding import to_bytes
from imbench.processes import HUGE_PAGES
from imbench.renderers.sandbox.launcher import Command, Launcher, stays_silent
from imbench.renderers.sandbox.programs import INSTALL_TEX, ask, find_program, own_files
from imbench.renderers.template import READY

LOG_LINE = 1000
"""TeX breaks the lines of its log at this length."""
_VARIABLES = {
    "openin_any": "p",
    "openout_any": "p",
    "shell_escape": "f",
    "max_print_line": str(LOG_LINE),
    "MKTEXTFM": "0",
    "MKTEXPK": "0",
    "MKTEXFMT": "0",
    "MKTEXTEX": "0",
    **HUGE_PAGES,
    # \today must not make a picture depend on the day.
    "SOURCE_DATE_EPOCH": "0",
    "FORCE_SOURCE_DATE": "1",
}
_HUGE_PAGE_SETTINGS = Path("/sys/kernel/mm/transparent_hugepage")
"""glibc uses no huge pages unless it can read these."""
_ERROR = re.compile(r"^!(?: |pdfTeX error)(.*)(?:\n(.*))?", re.MULTILINE)
_WRITTEN = re.compile(r"^Output written on job\.pdf \((\d+) pages?, ", re.MULTILINE)
_MISSING_BITMAP = re.compile(r"Font ((?:tc|ec)[a-z]{2}\d{4}) at (\d{3,4}) not found")
_MOST_FONTS_MADE = 9
_MOST_OUTPUT = 1 << 16
_FORMULAS_BEFORE_PAUSING, _PAUSE_SECONDS = 100, 0.01
_FINISHED = re.compile(
    r"^(?:Output written on|No pages of output|! +==> Fatal error)", re.MULTILINE
)
_MISSING_FILE = re.compile(
    r"^(?:! (?:LaTeX Error: File `.*' not found.*|I can't find file `.*"
    r"|Font .* not loadable: (?:Metric \(TFM\) file not found|Bad metric \(TFM\) file)\.)"
    r"|!pdfTeX error: \S+ \(file .*"
    r"|.*pdfTeX warning: \S+ \(file \S+\): cannot open font map file.*"
    # Here LaTeX raises no error, and uses another font. A whole TeX has all of these families.
    r"|No file (?:U|OT1|TS1)\w+\.fd\."
    r"|LaTeX Font Warning: Font shape `(?:U|OT1|TS1)/\w+/m/n' undefined)$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Tex:
    program: Path
    kpsewhich: Path
    version: str
    files: tuple[Path, ...]
    """These files are the installation, and all that a formula may read."""
    format: Path | None = None
    """This file, in the launcher's scratch folder, holds a preamble loaded ahead of time."""


@dataclass(frozen=True)
class TexRun:
    product: Path
    pages: int
    log: str
    error: str
    """This is the first error, and is empty if the run was clean."""
    reached_formula: bool
    missing_file: str
    stopped: bool
    """True means that TeX was killed, so that the end of its log is lost."""
    conclusive: bool
    """True means that TeX reached the formula, and ended in good order or at one of our limits."""


class SlowFormulaError(Exception):
    """A shared run was ended because one of its formulas took too long."""

    def __init__(self, index: int) -> None:
        self.index = index


def find_tex() -> Tex:
    program = find_program("pdflatex", fix=INSTALL_TEX)
    kpsewhich = find_program(str(program.with_name("kpsewhich")), "kpsewhich", fix=INSTALL_TEX)
    trees = ask(kpsewhich, "-expand-braces=$TEXMF").split(os.pathsep)
    settings = ask(kpsewhich, "-all", "texmf.cnf").splitlines()
    paths = [Path(name.removeprefix("!!")) for name in (*trees, *settings)]
    # Distributions link fonts out of the TeX trees.
    files = [*own_files(program), *filter(Path.is_absolute, paths), Path("/usr/share/fonts")]
    return Tex(program, kpsewhich, ask(program, "--version").partition("\n")[0], tuple(files))


def has_files(tex: Tex, names: Sequence[str]) -> bool:
    found = ask(tex.kpsewhich, *names).splitlines()
    return {Path(line).name for line in found} >= set(names)


def typeset(
    launcher: Launcher,
    tex: Tex,
    source: str,
    folder: Path,
    cpu_seconds: int,
    *,
    trusted: bool = False,
    patience: float | None = None,
) -> TexRun:
    """Make a PDF. Errors do not halt TeX: what it recovers is part of the published protocols.

    A `trusted` source names no font itself, so it gets as many bitmap fonts made as it needs.
    A shared run raises SlowFormulaError if a formula takes more than `patience` seconds.
    """
    made: set[str] = set()
    while True:
        run = _run(launcher, prepare(launcher, tex, source, folder, cpu_seconds), patience)
        missing = _MISSING_BITMAP.search(run.log)
        at_limit = not trusted and len(made) >= _MOST_FONTS_MADE
        if run.pages or not missing or missing[0] in made or at_limit:
            return run
        # Text symbols such as \textdegree come from bitmap fonts that TeX makes on first use,
        # which it cannot do from inside the sandbox.
        made.add(missing[0])
        arguments = "-mktex=pk", f"-dpi={missing[2]}", f"{missing[1]}.pk"
        ask(tex.kpsewhich, *arguments, folder=folder, VARTEXFONTS=str(_made_fonts(launcher)))


def dump_format(launcher: Launcher, tex: Tex, head: str, folder: Path) -> TexRun:
    """Load a preamble into a format file, which is the run's product."""
    return _run(launcher, prepare(launcher, tex, head + "\\dump\n", folder, 60, dumps=True))


def unable_to_mimic_log(formula: str) -> str:
    """Replace the punctuation that each message about a missing file has.

    TeX quotes a formula in its log, where the formula's words could pass for such a message.
    """
    return re.sub("[.:`]", ",", formula)


def first_error(log: str) -> str:
    if not (found := _ERROR.search(log)):
        return ""
    message = found[1].lstrip(": ")
    if message.startswith("Undefined control sequence"):
        # The line below breaks off just after the culprit.
        culprit = re.search(r"\\(?:[a-zA-Z@]+|.)\s*$", found[2] or "")
        message = f"Undefined control sequence {culprit[0].strip() if culprit else ''}"
    return message.strip()[:300]


def missing_file(log: str) -> str:
    """Return the log's line about a package or font that is absent or damaged, if it has one."""
    missing = _MISSING_FILE.search(log)
    return missing[0].lstrip("! ")[:300] if missing else ""


def prepare(
    launcher: Launcher,
    tex: Tex,
    source: str,
    folder: Path,
    cpu_seconds: int,
    *,
    dumps: bool = False,
) -> Command:
    """Write a run's files, and return its command."""
    # TeX expands $, ~ and braces in a path, so it is given none that a user chose.
    options = [f"-fmt={os.path.relpath(tex.format, folder)}"] if tex.format else []
    if dumps:
        options = ["-ini", "-jobname=job", "&pdflatex"]
    product = "job.fmt" if dumps else "job.pdf"
    (folder / "job.tex").write_bytes(to_bytes(source))
    # With these three as its only writable files, the limit on a file's size limits the whole run.
    outputs = [folder / name for name in ("job.log", "job.aux", product)]
    for path in outputs:
        path.write_bytes(b"")
    arguments = [str(tex.program), "-interaction=batchmode", "-no-shell-escape"]
    arguments += ["-no-parse-first-line", *options, "job.tex"]
    fonts = _made_fonts(launcher)
    variables = _VARIABLES | {"VARTEXFONTS": str(fonts)}
    readable = [*tex.files, fonts, _HUGE_PAGE_SETTINGS]
    return Command(arguments, folder, cpu_seconds, readable, outputs, variables)


def _listen(output: IO[bytes], patience: float | None) -> str:
    said = b""
    while len(said) < _MOST_OUTPUT:
        # A shared run prints a + as it begins each formula.
        begun = said.partition(READY.encode())[2].count(b"+")
        if patience and begun and stays_silent(output, patience):
            raise SlowFormulaError(begun - 1)
        if begun > _FORMULAS_BEFORE_PAUSING:
            # To wake for every formula of a long run would cost both processes time.
            time.sleep(_PAUSE_SECONDS)
        if not (more := os.read(output.fileno(), _MOST_OUTPUT)):
            break
        said += more
    return said.decode(errors="replace")


def _run(launcher: Launcher, command: Command, patience: float | None = None) -> TexRun:
    log_file, _, product = command.writable
    outcome = launcher.run(command, partial(_listen, patience=patience))
    log = log_file.read_bytes().decode(errors="replace")
    written = _WRITTEN.search(log[-2000:])
    if outcome.stopped:
        error = f"TeX {outcome.stopped}"
    elif outcome.status:
        said = outcome.complaint or outcome.output.strip()
        error = first_error(log) or said[-300:] or f"TeX ended with status {outcome.status}"
    else:
        error = ""
    pages = int(written[1]) if written and not outcome.stopped else 0
    reached = READY in outcome.output
    missing = missing_file(log)
    if outcome.stopped:
        orderly = outcome.hit_limit
    else:
        # A "pdfTeX error" is about files or memory, where TeX's own errors are about the text.
        explained = not outcome.status or ("\n! " in log and "\n!pdfTeX error" not in log)
        orderly = explained and not missing and bool(_FINISHED.search(log[-2000:]))
    stopped = bool(outcome.stopped)
    return TexRun(product, pages, log, error, reached, missing, stopped, reached and orderly)


def _made_fonts(launcher: Launcher) -> Path:
    """Return where TeX puts the fonts that it makes for a user with no home to write to."""
    return launcher.scratch.path / "fonts"
