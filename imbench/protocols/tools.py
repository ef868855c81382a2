"""The original tools are found here, by listing the modules of `original`."""

import pkgutil
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from types import ModuleType

from imbench.latex import text_rules
from imbench.protocols import original
from imbench.protocols.original import figures
from imbench.protocols.original.figures import Original, Shares, Submission


@cache
def original_tools() -> dict[str, ModuleType]:
    """Return each tool's module by the tool's name, which has hyphens for underscores."""
    names = (found.name for found in pkgutil.iter_modules(original.__path__))
    modules = {name: import_module(f"{original.__name__}.{name}") for name in names}
    return {name.replace("_", "-"): m for name, m in modules.items() if hasattr(m, "shares")}


def submitted_texts(tool: str, submission: Submission) -> Sequence[object]:
    """Give what the tool's scripts would read as each row's prediction."""
    return getattr(original_tools().get(tool), "submitted", figures.submitted)(submission)


def original_figures(tool: str, submission: Submission, shares: Shares) -> Original:
    """Return what the tool would print, but for figures that mean nothing for these texts."""
    module = original_tools().get(tool)
    found: Original = getattr(module, "figures", figures.figures)(submission, shares)
    fits, texts = getattr(module, "fits", figures.fits), submission.texts() if found.values else []
    return found.only([name for name in found.values if fits(name, texts)])


def normalizers() -> dict[str, Callable[[str], str]]:
    found = dict(text_rules.NORMALIZERS)
    for tool in original_tools().values():
        found |= getattr(tool, "NORMALIZERS", {})
    return found


def tokenizers() -> dict[str, Callable[[str], list[str]]]:
    found = dict(text_rules.TOKENIZERS)
    for tool in original_tools().values():
        found |= getattr(tool, "TOKENIZERS", {})
    return found
