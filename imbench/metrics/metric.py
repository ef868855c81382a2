"""A metric is two functions: one sample to additive statistics, and their sums to a value."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from imbench.metrics.pair import Pair

Floats = NDArray[np.float64]
PerSample = Literal["verdict", "score", "none"]


def ratio(totals: Floats) -> Floats:
    """Divide the first statistic by the second. Nothing over nothing earns nothing."""
    earned, possible = totals[..., 0], totals[..., 1]
    return np.asarray(np.divide(earned, possible, out=np.zeros_like(earned), where=possible > 0))


@dataclass(frozen=True)
class Metric:
    """A metric of your own, for `metrics=`.

    Args:
        name: Small letters, digits and underscores.
        meaning: One line for the report.
        statistics: A function from a pair to numbers that add up over the rows.
        value: A function from the sums to a fraction. By default, the first sum over the second.
        per_sample: What a row's own value is: "score", "verdict" or "none".
        lower_is_better: True for an error rate.

    Example:
        >>> import imbench
        >>> short = imbench.Metric("short", "Under 3 tokens", lambda p: (len(p.prediction) < 3, 1))
        >>> imbench.Scorer(metrics=[short]).score(["x", "a+b"], ["x", "a+b"]).scores
        {'short': 50.0}
    """

    name: str
    meaning: str
    statistics: Callable[[Pair], Sequence[float]]
    value: Callable[[Floats], Floats] = ratio
    """This turns sums along the last axis into a fraction, so that all resamples take one call."""
    per_sample: PerSample = "score"
    evidence: str = "tokens"
    """This names the kind of evidence that `statistics` reads, and so decides whether TeX runs."""
    reachable: Callable[[Pair], bool] | None = None
    """For a verdict on the reference, this tells whether any prediction could earn the row."""
    lower_is_better: bool = False
    version: int = 1
    """Raise this whenever a value changes."""
    note: Callable[[Mapping[str, Floats]], str] | None = None
    """This gives a sentence for the summary, or none, from every metric's rows by name."""
    digest: str = ""
    """This is taken from the source of a user's own metric."""
    title: str = ""
    """Papers call the metric this, if they have a word of their own for it."""

    @property
    def full_version(self) -> str:
        return f"{self.version}+{self.digest}" if self.digest else str(self.version)

    def percent(self, rows: Floats) -> float:
        """Return the value of these rows, whatever their order."""
        return 100 * float(self.value(np.array([math.fsum(column) for column in rows.T])))


def verdict(
    name: str,
    meaning: str,
    holds: Callable[[Pair], bool],
    reachable: Callable[[Pair], bool] | None = None,
    evidence: str = "tokens",
    **fields: Any,
) -> Metric:
    """Make a metric that is the share of rows for which something holds."""
    return Metric(
        name, meaning, lambda p: (holds(p), 1), ratio, "verdict", evidence, reachable, **fields
    )
