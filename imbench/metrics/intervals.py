"""95% intervals. They resample units: groups of rows that are not independent of each other."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imbench.formats.typed import Finite, Record
from imbench.manifests.dataset import Sample
from imbench.metrics.metric import Floats, Metric

RESAMPLES = 1000
TAILS = (0.025, 0.975)
_MOST_ERRORS = 5
"""Where one formula holds most of the variance, studentising has no bound of its own."""
_DRAWS_AT_ONCE = 200_000
_FEW_TERMS = 60


@dataclass(frozen=True)
class Bootstrap:
    value: float
    error: float
    """This is the standard error."""
    values: Floats
    """These are the resamples' values."""
    deviations: Floats
    """This says how far each resample is from the value, in its own standard errors."""

    def studentised(self) -> Floats:
        """Return the two ends of the 95% interval, in either order.

        Most edits are in a few formulas. A sample with too few of those looks both better and
        steadier than it is, and this interval allows for that.
        """
        return self.value - self.error * np.quantile(self.deviations, TAILS)


def formula_unit(row_id: str, reference: str) -> str:
    """Name the unit of a row that is in no larger group: its formula, which test sets repeat.

    An empty reference stands for a formula that was lost, so no two are the same one.
    """
    return reference if reference.strip() else f"\0{row_id}"


def units_of(samples: Iterable[Sample]) -> list[str]:
    """Name each row's unit. This alone decides which rows are resampled together."""
    return [sample.page or formula_unit(sample.id, sample.reference) for sample in samples]


def unit_numbers(units: Sequence[str]) -> NDArray[np.int64]:
    # Units are sorted, so that the order of the rows changes nothing.
    order = {unit: i for i, unit in enumerate(sorted(set(units)))}
    return np.array([order[unit] for unit in units])


def unit_sums(statistics: Mapping[Metric, Floats], units: Sequence[str]) -> dict[Metric, Floats]:
    """Return a row for each unit. Each column lies together in memory, as `bootstrap` reads it."""
    index = unit_numbers(units)
    return {
        metric: np.array([np.bincount(index, column) for column in rows.T], float).T
        for metric, rows in statistics.items()
    }


def jackknife(by_unit: Floats, value_of: Callable[[Floats], Floats]) -> Floats:
    """Say how far each unit pulls the value. The squares add up to the value's variance."""
    without = value_of(by_unit.sum(axis=0) - by_unit)
    return np.asarray((without.mean() - without) * math.sqrt(1 - 1 / len(by_unit)))


def bootstrap(
    sums: Mapping[Metric, Floats], value_of: Callable[[Metric, Floats], Floats]
) -> dict[Metric, Bootstrap]:
    """`sums` has a row a unit, and `value_of` takes their totals along the last axis."""
    if not sums:
        return {}
    count = len(next(iter(sums.values())))
    influences = {m: jackknife(by_unit, partial(value_of, m)) for m, by_unit in sums.items()}
    terms = np.array([row for m, pull in influences.items() for row in (pull, pull**2, *sums[m].T)])
    drawn = np.vstack([_weighted_sums(weights, terms) for weights in _resamples(count)])
    ends = np.cumsum([2 + by_unit.shape[1] for by_unit in sums.values()])
    found = {}
    for (metric, influence), own in zip(influences.items(), np.hsplit(drawn, ends), strict=False):
        values, variances = value_of(metric, own[:, 2:]), own[:, 1] - own[:, 0] ** 2 / count
        value = float(value_of(metric, sums[metric].sum(axis=0)))
        deviations = (values - value) / np.sqrt(np.maximum(variances, 1e-30))
        error = math.sqrt(np.square(influence).sum())
        found[metric] = Bootstrap(
            value, error, values, deviations.clip(-_MOST_ERRORS, _MOST_ERRORS)
        )
    return found


def _weighted_sums(weights: Floats, terms: Floats) -> Floats:
    # A product of matrices wakes a thread on every core, and each then spins for longer than a
    # few sums take. Products with one resample at a time do not.
    return weights @ terms.T if len(terms) > _FEW_TERMS else (weights[:, None] @ terms.T)[:, 0]


def _resamples(count: int) -> Iterator[Floats]:
    """Yield how often each unit is drawn, a row a resample, a few rows at a time."""
    random = np.random.default_rng(0)
    step = max(1, _DRAWS_AT_ONCE // count)
    for start in range(0, RESAMPLES, step):
        draws = random.integers(count, size=(min(step, RESAMPLES - start), count))
        draws += count * np.arange(len(draws))[:, None]
        yield np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)


_Z = NormalDist().inv_cdf(TAILS[1])


class Interval(Record, frozen=True):
    """This is a value in percent, with the ends of its 95% interval."""

    value: Finite
    low: Finite
    high: Finite

    @property
    def span(self) -> str:
        return f"{self.low:.2f} to {self.high:.2f}"


def estimate(statistics: Mapping[Metric, Floats], units: Sequence[str]) -> dict[Metric, Interval]:
    """`statistics` has a row a sample, and `units` names the unit of each row."""
    sums = unit_sums(statistics, units)
    graded = {metric: rows for metric, rows in sums.items() if metric.per_sample != "verdict"}
    drawn = bootstrap(graded, lambda metric, totals: metric.value(totals))
    estimates = {}
    for metric, by_unit in sums.items():
        value = float(metric.value(by_unit.sum(axis=0)))
        low, high = _widest(drawn[metric]) if metric in drawn else wilson(*by_unit.T)
        estimates[metric] = _in_percent(value, low, high)
    return estimates


def share(hits: ArrayLike, units: ArrayLike) -> Interval:
    """Estimate the share of rows that are hits. `units` numbers the unit of each row."""
    sums, sizes = _by_unit(hits, units)
    value, (low, high) = float(sums.sum() / sizes.sum()), wilson(sums, sizes)
    return _in_percent(value, low, high)


def effective_rows(hits: ArrayLike, units: ArrayLike) -> float:
    """Give the number of independent rows whose share of hits would vary as much as these do."""
    return _effective_rows(*_by_unit(hits, units))


def _in_percent(value: float, low: float, high: float) -> Interval:
    return Interval(100 * value, 100 * min(low, value), 100 * max(high, value))


def _by_unit(hits: ArrayLike, units: ArrayLike) -> tuple[Floats, Floats]:
    index = np.asarray(units, int)
    sums, sizes = np.bincount(index, np.asarray(hits, float)), np.bincount(index)
    return sums[sizes > 0].astype(float), sizes[sizes > 0].astype(float)


def _effective_rows(hits: Floats, sizes: Floats) -> float:
    rows = float(sizes.sum())
    mean = float(hits.sum()) / rows
    variance = float(((hits - mean * sizes) ** 2).sum()) / rows**2
    return min(rows, mean * (1 - mean) / variance) if variance else len(sizes)


def _widest(drawn: Bootstrap) -> tuple[float, float]:
    """Give the wider, at each end, of the percentile interval and the studentised one."""
    ends = np.append(drawn.studentised(), np.quantile(drawn.values, TAILS))
    ends = ends.clip(0, max(1, drawn.values.max()))
    return float(ends.min()), float(ends.max())


def wilson(hits: Floats, sizes: Floats) -> tuple[float, float]:
    """Give Wilson's interval, which unlike the bootstrap has a width at 0% and 100%."""
    mean, n = float(hits.sum()) / float(sizes.sum()), _effective_rows(hits, sizes)
    centre = mean + _Z**2 / (2 * n)
    spread = _Z * math.sqrt(mean * (1 - mean) / n + _Z**2 / (4 * n**2))
    scale = 1 + _Z**2 / n
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)
