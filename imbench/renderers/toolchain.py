"""The programs that a render score depends on, proven to work before anything is scored."""

import hashlib
import re
from dataclasses import dataclass

from imbench.errors import SetupError
from imbench.renderers.launcher import Launcher
from imbench.renderers.picture import develop
from imbench.renderers.programs import INSTALL_TEX
from imbench.renderers.rasterizers import RasterError, Rasterizer, find_rasterizer, rasterize
from imbench.renderers.sandbox import Sandbox
from imbench.renderers.template import Template
from imbench.renderers.tex import Tex, find_tex, typeset

_RENDERING_VERSION = 2
"""Raise this when a change to imbench changes any render: it empties the cache."""
_PROBE = r"\left(\sum_{i=1}^{n_k}\frac{\alpha_i}{\sqrt{x}}\right)\leq\mathbf{A}\mathcal{B}\mbox{c}"


@dataclass(frozen=True)
class Toolchain:
    tex: Tex
    rasterizer: Rasterizer
    sandbox: Sandbox
    latex: str
    fingerprint: str
    """Covers the programs, the template, its packages' versions and the probe's pixels."""

    @property
    def signature(self) -> str:
        engine = re.search(r"\d+\.\d+\.\d+", self.tex.version.rpartition("-2.6-")[2])
        parts = [
            f"tex:pdfTeX {engine[0] if engine else self.tex.version}, LaTeX {self.latex}",
            f"rasterizer:{self.rasterizer.version}",
        ]
        # Without a sandbox some formulas are not rendered, so the scores are different ones.
        return "|".join([*parts, "sandbox:none"] if self.sandbox == "none" else parts)

    def describe(self) -> dict[str, str]:
        return {
            "tex": self.tex.version,
            "latex": self.latex,
            "rasterizer": self.rasterizer.version,
            "sandbox": self.sandbox,
        }


def probe(launcher: Launcher, template: Template, rasterizer_name: str) -> Toolchain:
    """Render a formula that cannot fail, so that a broken set-up never becomes a score."""
    tex, rasterizer = find_tex(), find_rasterizer(rasterizer_name)
    source = "\\listfiles\n" + template.head() + template.lone_body(_PROBE)
    with launcher.folder() as folder:
        run = typeset(launcher, tex, source, folder, 60)
        if run.error or run.pages != 1:
            raise SetupError(_tex_fault(tex, run.error or f"it made {run.pages} pages, not 1"))
        try:
            colour = template.colour
            [render] = rasterize(launcher, rasterizer, [run.pdf], 1, develop, colour=colour)
        except RasterError as error:
            raise SetupError(_raster_fault(rasterizer, str(error))) from None
    ink = render.boxes.packed if render.boxes else render.visible and render.visible.digest
    if not ink:
        raise SetupError(_raster_fault(rasterizer, "the page came out blank"))
    packages = run.log.partition("*File List*")[2].partition("*****")[0]
    latex = re.search(r"LaTeX2e <([\d/-]+)>", run.log)
    facts = [_RENDERING_VERSION, tex.version, rasterizer.version, template, packages, ink]
    fingerprint = hashlib.sha256(repr(facts).encode()).hexdigest()
    release = latex[1] if latex else "unknown"
    return Toolchain(tex, rasterizer, launcher.sandbox, release, fingerprint)


def _tex_fault(tex: Tex, cause: str) -> str:
    if missing := re.search(r"File `(.+?)' not found", cause):
        return (
            f"Rendering needs {missing[1]}, which TeX does not have. "
            f"Install the package that holds it. {INSTALL_TEX}"
        )
    return f"{tex.program} fails on a known-good formula: {cause}\nRepair TeX. {INSTALL_TEX}"


def _raster_fault(rasterizer: Rasterizer, cause: str) -> str:
    if "security policy" in cause or "not authorized" in cause:
        return (
            "This ImageMagick's security policy refuses PDF. Leave the policy as it is and drop "
            "--rasterizer: Ghostscript gives the same pixels."
        )
    return f"{rasterizer.program} fails on a known-good formula: {cause}\nReinstall it."
