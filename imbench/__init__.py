"""A benchmark for models that turn a picture of a formula into LaTeX."""

from importlib import import_module
from typing import TYPE_CHECKING

from imbench.errors import ImbenchError

__version__ = "0.4.0"
__all__ = [
    "Comparison",
    "ImbenchError",
    "Leaderboard",
    "Metric",
    "Run",
    "Scorer",
    "Scores",
    "Suite",
    "Totals",
    "compare",
    "leaderboard",
    "load",
    "run",
    "score",
    "suite",
]

_MODULES = {
    "Comparison": "api.comparing",
    "Leaderboard": "api.comparing",
    "Metric": "metrics.metric",
    "Run": "api.runs",
    "Scorer": "scoring.scorer",
    "Scores": "scoring.scores",
    "Suite": "api.suites",
    "Totals": "scoring.scores",
    "compare": "api.comparing",
    "leaderboard": "api.comparing",
    "load": "api.runs",
    "run": "api.runs",
    "score": "api.runs",
    "suite": "api.suites",
}

if TYPE_CHECKING:
    from imbench.api.comparing import Comparison, Leaderboard, compare, leaderboard
    from imbench.api.runs import Run, load, run, score
    from imbench.api.suites import Suite, suite
    from imbench.metrics.metric import Metric
    from imbench.scoring.scorer import Scorer
    from imbench.scoring.scores import Scores, Totals
else:

    def __getattr__(name):
        # Each is imported on first use, so that the command line starts quickly.
        if name not in __all__:
            raise AttributeError(f"module 'imbench' has no attribute {name!r}")
        return getattr(import_module(f"imbench.{_MODULES[name]}"), name)

    def __dir__():
        return [*__all__, "__version__"]
