"""95% intervals. Rows that share a reference are one unit, since test sets repeat formulas."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from imbench.metrics.bootstrap import TAILS, Bootstrap, bootstrap, unit_sums
from imbench.metrics.metric import Floats, Metric

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """In percent."""

    value: float
    low: float
    high: float


def estimate(statistics: Mapping[Metric, Floats], units: Sequence[str]) -> dict[Metric, Estimate]:
    """`statistics` has a row a sample, and `units` names the unit of each row."""
    sums = unit_sums(statistics, units)
    graded = {metric: rows for metric, rows in sums.items() if metric.per_sample != "verdict"}
    drawn = bootstrap(graded, lambda metric, totals: metric.value(totals))
    estimates = {}
    for metric, by_unit in sums.items():
        value = float(metric.value(by_unit.sum(axis=0)))
        low, high = _widest(drawn[metric]) if metric in drawn else _wilson(*by_unit.T)
        estimates[metric] = Estimate(100 * value, 100 * min(low, value), 100 * max(high, value))
    return estimates


def _widest(drawn: Bootstrap) -> tuple[float, float]:
    """The wider, at each end, of the percentile interval and the studentised one."""
    ends = np.append(drawn.studentised(), np.quantile(drawn.values, TAILS))
    ends = ends.clip(0, max(1, drawn.values.max()))
    return float(ends.min()), float(ends.max())


def _wilson(hits: Floats, sizes: Floats) -> tuple[float, float]:
    """Wilson's interval, which unlike the bootstrap has a width at 0% and 100%.

    It takes the number of independent rows that would vary as much as these units do.
    """
    rows = float(sizes.sum())
    share = float(hits.sum()) / rows
    variance = float(((hits - share * sizes) ** 2).sum()) / rows**2
    n = min(rows, share * (1 - share) / variance) if variance else len(sizes)
    centre = share + _Z**2 / (2 * n)
    spread = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2))
    scale = 1 + _Z**2 / n
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)
