"""A benchmark for models that turn a picture of a formula into LaTeX."""

from importlib import import_module
from typing import TYPE_CHECKING

from imbench.errors import ImbenchError

__version__ = "0.2.0"
__all__ = ["ImbenchError", "Run", "load", "run", "score"]

if TYPE_CHECKING:
    from imbench.api import Run, load, run, score
else:

    def __getattr__(name):
        # On first use, so that the command line starts without pandas.
        if name not in __all__:
            raise AttributeError(f"module 'imbench' has no attribute {name!r}")
        return getattr(import_module("imbench.api"), name)
