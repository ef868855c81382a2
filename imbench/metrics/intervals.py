"""95% intervals. Rows that share a reference are one unit, since test sets repeat formulas."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from imbench.metrics.metric import Floats, Metric

RESAMPLES = 1000
_Z = NormalDist().inv_cdf(0.975)
_DRAWS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Estimate:
    """In percent."""

    value: float
    low: float
    high: float


def estimate(statistics: Mapping[Metric, Floats], units: Sequence[str]) -> dict[Metric, Estimate]:
    """`statistics` has a row a sample, and `units` names the unit of each row."""
    sums = unit_sums(statistics, units)
    resampled: dict[Metric, list[Floats]] = {m: [] for m in sums if m.per_sample != "verdict"}
    for weights in resamples(len(set(units))) if resampled else ():
        for metric, values in resampled.items():
            values.append(metric.value(weights @ sums[metric]))

    estimates = {}
    for metric, by_unit in sums.items():
        value = float(metric.value(by_unit.sum(axis=0)))
        if metric in resampled:
            low, high = np.quantile(np.concatenate(resampled[metric]), [0.025, 0.975]).tolist()
        else:
            low, high = _wilson(by_unit[:, 0], by_unit[:, 1])
        estimates[metric] = Estimate(100 * value, 100 * min(low, value), 100 * max(high, value))
    return estimates


def unit_sums(statistics: Mapping[Metric, Floats], units: Sequence[str]) -> dict[Metric, Floats]:
    # Units are sorted, so that the order of the rows changes nothing.
    order = {unit: i for i, unit in enumerate(sorted(set(units)))}
    index = np.array([order[unit] for unit in units])
    return {
        metric: np.column_stack([np.bincount(index, column) for column in rows.T])
        for metric, rows in statistics.items()
    }


def resamples(count: int) -> Iterator[Floats]:
    """How often each unit is drawn, a row a resample, a few rows at a time."""
    random = np.random.default_rng(0)
    step = max(1, _DRAWS_AT_ONCE // count)
    for start in range(0, RESAMPLES, step):
        draws = random.integers(count, size=(min(step, RESAMPLES - start), count))
        yield np.array([np.bincount(row, minlength=count) for row in draws], dtype=np.float64)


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
