"""The toolchain is the TeX that sets a template. A known-good formula tests it."""

import gzip
import hashlib
import re
from bisect import bisect_left
from dataclasses import dataclass, replace
from pathlib import Path

from imbench.errors import SetupError
from imbench.renderers.cache import one_process_at_a_time, read_format, write_format
from imbench.renderers.sandbox.confinement import Sandbox
from imbench.renderers.sandbox.launcher import Launcher
from imbench.renderers.sandbox.programs import INSTALL_TEX, Build, build_of, no_version
from imbench.renderers.template import OwnPreamble, Template
from imbench.renderers.tex.engine import Tex, TexRun, dump_format, find_tex, typeset

_TYPESETTING_VERSION = 8
"""Raise this when a change to imbench changes any error or page: it empties the cache."""
KNOWN_GOOD = (
    r"\left(\sum_{i=1}^{n_k}\frac{\alpha_i}{\sqrt{x}}\right)\leq\mathbf{A}\mathcal{B}\mbox{c}"
)
CHANGED = (
    "A known-good formula no longer gives the picture that it gave at the start, so TeX, "
    "its fonts or the rasteriser changed during the run. Run the same command again."
)
_KERNEL = re.compile(r"^(?:LaTeX2e|L3 programming layer) <.*", re.MULTILINE)
_PLAINEST = Template(r"\documentclass{article}")
_NOT_FOUND = re.compile(r"File `(.+?)' not found")
_PLACED_TEXT = re.compile(rb"\nBT\n/F.*?\nET\n", re.DOTALL)
_BRACE_OR_LINE_END = re.compile(r"\\[^\n]|%.*|[{}\n]")
_STOP = "\n\\csname @@end\\endcsname\n"


@dataclass(frozen=True)
class Toolchain:
    tex: Tex
    sandbox: Sandbox
    latex: str
    fingerprint: str
    """This covers TeX, LaTeX, the template, its packages and the known-good formula's page."""
    known_good: str
    known_pdf: bytes
    build: Build

    def was_replaced(self) -> bool:
        return build_of(self.tex.program) != self.build

    @property
    def signature(self) -> dict[str, str]:
        engine = re.search(r"\d+\.\d+\.\d+", self.tex.version.rpartition("-2.6-")[2])
        return {"tex": f"pdfTeX {engine[0] if engine else self.tex.version}, LaTeX {self.latex}"}


def find_toolchain(launcher: Launcher, template: Template, known_good: str) -> Toolchain:
    """Find TeX, and raise SetupError unless it typesets the known-good formula."""
    tex = find_tex()
    build = build_of(tex.program)
    source = "\\listfiles\n" + template.head() + template.lone_body(known_good)
    with launcher.folder() as folder:
        run = _typeset_known_good(launcher, tex, source, folder, template.own)
        pdf = run.product.read_bytes()
    if "pdfTeX" not in tex.version:
        raise no_version(tex.program)
    packages = run.log.partition("*File List*")[2].partition("*****")[0]
    latex = re.search(r"LaTeX2e <([\d/-]+)>", run.log)
    page = _PLACED_TEXT.findall(pdf)
    kernel = _KERNEL.findall(run.log)
    facts = tex.version, kernel, template, packages, page
    fingerprint = fingerprint_of(_TYPESETTING_VERSION, *facts)
    release = latex[1] if latex else "unknown"
    return Toolchain(tex, launcher.sandbox, release, fingerprint, known_good, pdf, build)


def with_format(launcher: Launcher, tools: Toolchain, template: Template) -> Toolchain:
    """Return the toolchain with the template's preamble preloaded.

    TeX reads the job's own copy of the format, so nothing that happens to the cache can reach it.
    A cached format that is damaged is made again, and a new one is stored only once it has worked.
    """
    key = hashlib.sha256(f"{tools.fingerprint} {tools.build}".encode()).digest()

    def preload(content: bytes) -> Toolchain:
        copy = launcher.scratch.keep("preamble.fmt", content)
        return replace(tools, tex=replace(tools.tex, format=copy, files=(*tools.tex.files, copy)))

    if content := read_format(key):
        return preload(content)
    with one_process_at_a_time("format"):
        if content := read_format(key):
            return preload(content)
        with launcher.folder() as folder:
            run = dump_format(launcher, tools.tex, template.head(), folder)
            if run.error:
                raise SetupError(tex_fault(tools.tex, run.error))
            # Uncompressed, it loads faster.
            content = gzip.decompress(run.product.read_bytes())
        preloaded = preload(content)
        check_toolchain(launcher, preloaded, template)
        write_format(key, content)
    return preloaded


def check_toolchain(launcher: Launcher, tools: Toolchain, template: Template) -> bytes:
    """Return the known-good formula's PDF from a preloaded toolchain, if it is set as at first."""
    with launcher.folder() as folder:
        source = template.lone_body(tools.known_good)
        pdf = _typeset_known_good(launcher, tools.tex, source, folder).product.read_bytes()
    if _PLACED_TEXT.findall(pdf) != _PLACED_TEXT.findall(tools.known_pdf):
        raise SetupError(CHANGED)
    return pdf


def fingerprint_of(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _typeset_known_good(
    launcher: Launcher, tex: Tex, source: str, folder: Path, own: OwnPreamble | None = None
) -> TexRun:
    run = typeset(launcher, tex, source, folder, 60, trusted=True)
    if not run.error and run.pages == 1:
        return run
    cause = run.error or f"it made {run.pages} pages, not 1"
    if not own:
        raise SetupError(tex_fault(tex, cause))
    # The user's preamble is blamed only if TeX works without it.
    _typeset_known_good(launcher, tex, _PLAINEST.head() + _PLAINEST.lone_body(KNOWN_GOOD), folder)
    where = locate_error(launcher, tex, own, cause)
    advice = tex_fault(tex, cause) if _NOT_FOUND.search(cause) else "Correct the preamble."
    raise SetupError(f"{where} fails in TeX: {cause}\n{advice}")


def tex_fault(tex: Tex, cause: str) -> str:
    if missing := _NOT_FOUND.search(cause):
        return (
            f"Rendering needs {missing[1]}, which TeX does not have. "
            f"Install the package that holds it. {INSTALL_TEX}"
        )
    return f"{tex.program} fails on a known-good formula: {cause}\nRepair TeX. {INSTALL_TEX}"


def locate_error(launcher: Launcher, tex: Tex, preamble: OwnPreamble, error: str) -> str:
    """Name the preamble, and the first of its lines after which TeX gives this error.

    TeX's own line numbers do not serve: they may be those of a package, and an unclosed brace has
    none. So TeX is given shorter and longer parts of the preamble.
    """
    lines = preamble.text.split("\n")

    def fails_by(number: int) -> bool:
        source = "\n".join(lines[:number]) + _STOP
        with launcher.folder() as folder:
            return typeset(launcher, tex, source, folder, 60, trusted=True).error == error

    numbers = _complete_lines(preamble.text)
    place = bisect_left(numbers, True, key=fails_by)
    if place == len(numbers):
        return f"The preamble in {preamble.file}"
    first, last = numbers[place - 1] + 1 if place else 1, numbers[place]
    where = f"line {last}" if first == last else f"lines {first} to {last}"
    return f"The preamble in {preamble.file}, at its {where} ({lines[first - 1].strip()[:100]}),"


def _complete_lines(text: str) -> list[int]:
    """Number the lines that do not end between two braces that belong together."""
    numbers: list[int] = []
    opened: list[int] = []
    line = 0
    for mark in _BRACE_OR_LINE_END.findall(text + "\n"):
        if mark == "\n":
            numbers.append(line := line + 1)
        elif mark == "{":
            opened.append(len(numbers))
        elif mark == "}" and opened:
            del numbers[opened.pop() :]
    return numbers
