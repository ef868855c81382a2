"""Test which entries of a table differ, allowing for chance in both rows and seeds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy.special import stdtr

from imbench.benchmark.store import run_folder
from imbench.benchmark.store.samples_table import RowStatistics, row_statistics
from imbench.benchmark.store.stored_run import StoredRun
from imbench.comparing.standings.entries import Spread
from imbench.errors import InputError
from imbench.metrics.intervals import jackknife, unit_sums
from imbench.metrics.metric import Floats, Metric
from imbench.metrics.paired import paired_differences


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


T = TypeVar("T")

LEVEL = 0.05


def aligned_rows(runs: Sequence[StoredRun], metric: Metric) -> tuple[list[Floats], list[str]]:
    """Read each run's statistics in one order of the rows, and the formula of each row."""
    first = _rows(runs[0], metric)
    found = [first.statistics[metric]]
    for run in runs[1:]:
        rows = _rows(run, metric)
        if rows.ids != first.ids:
            raise InputError(f"{run.folder} has other rows than its summary says. Score it again.")
        found.append(rows.statistics[metric])
    return found, first.units


def _rows(run: StoredRun, metric: Metric) -> RowStatistics:
    try:
        return row_statistics(run.columns(), [metric])
    except KeyError as error:
        table = run.folder / run_folder.SAMPLES
        raise InputError(f"{table} has no column {error}. Score the run again.") from None


def p_values(
    entries: Sequence[Sequence[Floats]], units: Sequence[str], metric: Metric
) -> dict[tuple[int, int], float]:
    """Test each pair of entries, by their places. An entry has the statistics of each run."""
    means = [np.mean(runs, axis=0) for runs in entries]
    spreads = [Spread.of(list(map(metric.percent, runs))) for runs in entries]
    pulls = [
        100 * jackknife(unit_sums({metric: rows}, units)[metric], metric.value) for rows in means
    ]
    found = {}
    for j in range(1, len(entries)):
        # A copy of the metric for each pair, so that the pairs share one set of resamples.
        first = {replace(metric, name=str(i)): means[i] for i in range(j)}
        by_rows = paired_differences(first, dict.fromkeys(first, means[j]), units)
        for i, pair in enumerate(first):
            p = by_rows[pair].p
            if spreads[i].runs > 1 or spreads[j].runs > 1:
                rows = Variance(float(np.sum((pulls[i] - pulls[j]) ** 2)), len(pulls[i]) - 1 or 1)
                others = [spread for k, spread in enumerate(spreads) if k not in (i, j)]
                p = max(p, p_over_seeds(spreads[i], spreads[j], rows, others))
            found[i, j] = p
    return found


def holm(p: Mapping[T, float]) -> set[T]:
    """Choose the significant tests, so that the chance of any false one is at most `LEVEL`."""
    significant: set[T] = set()
    for key in sorted(p, key=p.__getitem__):
        if p[key] * (len(p) - len(significant)) >= LEVEL:
            break
        significant.add(key)
    return significant
