"""These tests say which entries of a table differ, allowing for chance in both rows and seeds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy.special import stdtr

from imbench.comparing.entries import Spread
from imbench.metrics.intervals import jackknife, unit_sums
from imbench.metrics.metric import Floats, Metric
from imbench.metrics.paired import paired_differences

T = TypeVar("T")

LEVEL = 0.05


def p_values(
    entries: Sequence[Sequence[Floats]],
    units: Sequence[str],
    metric: Metric,
    *,
    first_only: bool = False,
) -> dict[tuple[int, int], float]:
    """Test each pair of entries, by their places. An entry has the statistics of each run."""
    means = [np.mean(runs, axis=0) for runs in entries]
    spreads = [Spread.of(list(map(metric.percent, runs))) for runs in entries]
    influences = [
        100 * jackknife(unit_sums({metric: rows}, units)[metric], metric.value) for rows in means
    ]
    found = {}
    for i in range(1 if first_only else len(entries) - 1):
        # A copy of the metric for each pair, so that the pairs share one set of resamples.
        later = {replace(metric, name=str(j)): means[j] for j in range(i + 1, len(entries))}
        by_rows = paired_differences(dict.fromkeys(later, means[i]), later, units)
        for j, pair in enumerate(later, i + 1):
            p = by_rows[pair].p
            if spreads[i].runs > 1 or spreads[j].runs > 1:
                rows = Variance(
                    float(np.sum((influences[i] - influences[j]) ** 2)), len(influences[i]) - 1 or 1
                )
                others = [spread for k, spread in enumerate(spreads) if k not in (i, j)]
                p = max(p, p_over_seeds(spreads[i], spreads[j], rows, others))
            found[i, j] = p
    return found


def apart_from_first(
    entries: Sequence[Sequence[Floats]], units: Sequence[str], metric: Metric
) -> set[int]:
    """Give the places of the entries that `holm` tells from the first, among all pairs."""
    p, pairs = p_values(entries, units, metric, first_only=True), math.comb(len(entries), 2)
    apart = {pair for pair in p if p[pair] * pairs < LEVEL}
    # The other pairs take most of the time, and matter only to a p-value between these bounds.
    if any(p[pair] < LEVEL for pair in p.keys() - apart):
        apart = holm(p_values(entries, units, metric))
    return {j for i, j in apart if not i}


def holm(p: Mapping[T, float]) -> set[T]:
    """Choose the significant tests, so that the chance of any false one is at most `LEVEL`."""
    significant: set[T] = set()
    for key in sorted(p, key=p.__getitem__):
        if p[key] * (len(p) - len(significant)) >= LEVEL:
            break
        significant.add(key)
    return significant


@dataclass(frozen=True)
class Variance:
    """This is one independent part of the variance of a difference, as it was estimated."""

    value: float
    freedom: float


def p_over_seeds(first: Spread, second: Spread, rows: Variance, others: Sequence[Spread]) -> float:
    """Test two means of which at least one has seeds. `rows` is the variance due to the rows.

    A few seeds say little about their own spread, so that of the table's `others` is tried too.
    It cannot be the only test, or one model that diverged once would tie all the rest.
    """
    sides, difference = (first, second), first.mean - second.mean
    # A single run is one draw too, and is taken to vary as its rival does.
    further_draws = 1 if 1 in (first.runs, second.runs) else 0
    own = [
        Variance(side.sd**2 * (1 / side.runs + further_draws), side.runs - 1)
        for side in sides
        if side.sd is not None
    ]
    p = _p_of_both(difference, own, rows)
    if not any(other.sd for other in others):
        return p
    pooled = _pooled([*sides, *others])
    least = pooled.value * (1 / first.runs + 1 / second.runs)
    shared = Variance(max(least, _total(own).value), pooled.freedom)
    return min(1.0, 2 * min(p, _p_of_both(difference, [shared], rows)))


def _p_of_both(difference: float, seeds: Sequence[Variance], rows: Variance) -> float:
    """Take Welch's test with the rows as a further part, which is Clark's min F'.

    Where the seeds agree by chance, that trusts them too much. So the seeds alone must pass too.
    """
    return max(_t_test(difference, _total([*seeds, rows])), _t_test(difference, _total(seeds)))


def _pooled(spreads: Sequence[Spread]) -> Variance:
    seeded = [(spread.sd, spread.runs - 1) for spread in spreads if spread.sd is not None]
    freedom = sum(own for _, own in seeded)
    return _total([Variance(sd**2 * own / freedom, own) for sd, own in seeded])


def _total(parts: Sequence[Variance]) -> Variance:
    """Add variances, with Satterthwaite's degrees of freedom."""
    if not (total := sum(part.value for part in parts)):
        return Variance(0, 1)
    return Variance(total, 1 / sum((part.value / total) ** 2 / part.freedom for part in parts))


def _t_test(difference: float, variance: Variance) -> float:
    if not variance.value:
        return 0.0 if difference else 1.0
    return 2 * float(stdtr(variance.freedom, -abs(difference) / math.sqrt(variance.value)))
