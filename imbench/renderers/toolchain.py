"""The toolchain is the TeX that sets a template. A known-good formula tests it."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from imbench.errors import SetupError
from imbench.renderers.launcher import Launcher
from imbench.renderers.preamble_errors import locate_error
from imbench.renderers.programs import INSTALL_TEX, Build, build_of, no_version
from imbench.renderers.sandbox import Sandbox
from imbench.renderers.template import OwnPreamble, Template
from imbench.renderers.tex import Tex, TexRun, find_tex, typeset

_TYPESETTING_VERSION = 7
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
