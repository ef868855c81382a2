"""What this machine can do is found here, by trying it."""

import importlib.metadata
import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from imbench import __version__
from imbench.errors import SetupError
from imbench.extras import require_extra
from imbench.metrics.cdm.documents import document
from imbench.metrics.cdm.metrics import KNOWN_GOOD_CHINESE, NO_CHINESE, open_cdm
from imbench.protocols.protocol import load_protocol
from imbench.renderers.cache import Cache
from imbench.renderers.drawing.rasterizers import find_rasterizer
from imbench.renderers.renderer import open_renderer
from imbench.renderers.sandbox.confinement import find_sandbox
from imbench.renderers.template import Template
from imbench.renderers.tex.engine import find_tex
from imbench.renderers.tex.proof import ALONE_NOTE
from imbench.renderers.tex.toolchain import KNOWN_GOOD
from imbench.storage import cache_dir

# A preamble may lack some of these commands. That is the formula's error, where a lost font is not.
_ALPHABETS = r"\mathsf{a}\mathtt{a}\mathit{a}\mathbb{A}\mathfrak{A}\mathscr{A}\square\upalpha"


@dataclass(frozen=True)
class Check:
    name: str
    works: bool
    required: bool
    detail: str


def check_machine() -> Iterator[Check]:
    yield Check("imbench", True, True, f"{__version__}, Python {platform.python_version()}")
    yield _attempt("cache", _cache)
    yield _attempt("sandbox", _sandbox, required=False)
    programs = [
        _attempt("pdflatex", lambda: find_tex().version),
        _attempt("ghostscript", lambda: find_rasterizer("ghostscript").version),
    ]
    yield from programs
    if all(check.works for check in programs):
        templates = {name: load_protocol(name).template for name in ("icml2017", "standard")}
        # This document has every package that CDM needs, but for Chinese.
        templates["cdm"] = document("table")
        working = {}
        for name, template in templates.items():
            yield (check := _attempt(name, partial(_render, template, "ghostscript")))
            if check.works:
                working[name] = template
        if "cdm" in working:
            yield _attempt("cdm, Chinese", _chinese, required=False)
        if working:
            yield _attempt("shared runs", partial(_sharing, working), required=False)
        for name in ("imagemagick", "poppler"):
            yield _attempt(name, partial(_render, templates["icml2017"], name), required=False)
    yield _attempt("onnxruntime", _onnxruntime, required=False)
    yield _attempt("torch", _torch, required=False)


def _attempt(name: str, trial: Callable[[], str], *, required: bool = True) -> Check:
    try:
        return Check(name, True, required, trial())
    except (SetupError, OSError) as error:
        return Check(name, False, required, str(error))


def _cache() -> str:
    Cache("doctor").write({"probe": b""})
    return str(cache_dir())


def _sandbox() -> str:
    if (sandbox := find_sandbox()) == "none":
        raise SetupError(
            "None, so a run stops at any formula that might touch a file. "
            "Use Linux 5.13 or later, or install bubblewrap."
        )
    return sandbox


def _render(template: Template, rasterizer: str, known_good: str = KNOWN_GOOD) -> str:
    """Render as a run does, from the format file, but take no picture from the cache."""
    with open_renderer(template, rasterizer, jobs=1, known_good=known_good) as renderer:
        renderer.batch_renderer.render([known_good, _ALPHABETS])
        renderer.batch_renderer.check()
        return f"The probe formula renders with {renderer.describe()['rasterizer']}"


def _sharing(templates: dict[str, Template]) -> str:
    alone = []
    for name, template in templates.items():
        with open_renderer(template, jobs=1) as renderer:
            if not renderer.typesetter.shares:
                alone.append(name)
    if alone:
        raise SetupError(f"Not for {', '.join(alone)}. {ALONE_NOTE}")
    return "Test formulas come out of shared and warm TeX runs as they do alone"


def _chinese() -> str:
    with open_cdm(jobs=1) as cdm:
        if not cdm.has_chinese:
            raise SetupError(NO_CHINESE)
    return _render(document("chinese"), "ghostscript", KNOWN_GOOD_CHINESE)


def _onnxruntime() -> str:
    try:
        import onnxruntime
    except ImportError as error:
        raise SetupError(f"--model small and exports need onnxruntime: {error}.") from error
    return str(onnxruntime.__version__)


def _torch() -> str:
    require_extra("torch", "Training")
    return importlib.metadata.version("torch")
