"""The optional parts of an installation, and the command that adds one."""

import importlib.util
import shlex
import sys
from typing import Literal

from imbench.errors import SetupError

Extra = Literal["torch", "export", "hf", "openai", "hub", "dask", "poppler"]

MODULES: dict[Extra, tuple[str, ...]] = {
    "torch": ("torch", "safetensors"),
    "export": ("torch", "safetensors", "onnx"),
    "hf": ("torch", "transformers"),
    "openai": ("openai",),
    "hub": ("datasets",),
    "dask": ("distributed",),
    "poppler": ("pdf2image",),
}


def require_extra(extra: Extra, needed_by: str) -> None:
    if all(map(importlib.util.find_spec, MODULES[extra])):
        return
    from importlib import metadata  # Slow to import, and only the error needs it.

    steps = [f"pip install '.[{extra}]'    (in a checkout)"]
    # The extra's own requirements, since a wheel or a git address may no longer be at hand.
    if installed := next(iter(metadata.distributions(name="imbench")), None):
        marked = (requirement.partition(";") for requirement in installed.requires or ())
        wanted = [name.strip() for name, _, marker in marked if f"'{extra}'" in marker]
        pip = [sys.executable, "-m", "pip", "install"]
        if (installed.read_text("INSTALLER") or "").strip() == "uv":
            pip = ["uv", "pip", "install", "--python", sys.executable]
        steps.insert(0, shlex.join([*pip, *wanted]))
    raise SetupError(
        f"{needed_by} needs the {extra} extra. Add it with:\n  " + "\nor:\n  ".join(steps)
    )
