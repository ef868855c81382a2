"""A paired bootstrap over distinct formulas says whether two models differ on the same rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

from imbench.metrics.intervals import TAILS, Bootstrap, bootstrap, unit_sums, wilson
from imbench.metrics.metric import Floats, Metric
from imbench.metrics.text import CER


@dataclass(frozen=True)
class Difference:
    """This is the second score less the first, in points, with its 95% interval and two-sided p."""

    value: float
    low: float
    high: float
    p: float
    noise: float = 0
    """A change of up to this many points, either way, is usual between models of equal quality."""

    @property
    def significant(self) -> bool:
        return self.p < 0.05


def paired_differences(
    first: Mapping[Metric, Floats], second: Mapping[Metric, Floats], units: Sequence[str]
) -> dict[Metric, Difference]:
    """Both sides have the same metrics and a row a sample, and `units` names each row's formula."""
    a, b = unit_sums(first, units), unit_sums(second, units)
    freedom = max(1, len(set(units)) - 1)
    found = {}
    for m, drawn in bootstrap({m: np.hstack([a[m], b[m]]) for m in a}, _points_gained).items():
        found[m] = _difference(drawn, freedom, changed=int((a[m] != b[m]).any(axis=1).sum()))
        if m.per_sample == "verdict" and not m.digest:
            found[m] = _with_wilson(found[m], b[m][:, 0] - a[m][:, 0], a[m][:, 1])
        most = largest_change(m)
        found[m] = replace(found[m], low=max(found[m].low, -most), high=min(found[m].high, most))
    return found


def largest_change(metric: Metric) -> float:
    """Return how many points two true scores can differ by.

    The first run's observed score is no limit, because it is an estimate too.
    """
    return math.inf if metric.digest or metric.name == CER.name else 100


def _with_wilson(found: Difference, gained: Floats, sizes: Floats) -> Difference:
    """Use Wilson's interval where most rows changed, and all of them in the same direction.

    The bootstrap has no width when every row changed, and is too wide when nearly all did.
    """
    if (gained > 0).any() == (gained < 0).any() or abs(found.value) <= 50:
        return found
    low, high = sorted(math.copysign(100 * end, found.value) for end in wilson(abs(gained), sizes))
    return replace(found, low=min(low, found.value), high=max(high, found.value))


def _points_gained(metric: Metric, totals: Floats) -> Floats:
    first, second = np.split(totals, 2, axis=-1)
    return 100 * (metric.value(second) - metric.value(first))


def _difference(drawn: Bootstrap, freedom: int, changed: int) -> Difference:
    """Take the more cautious of Student's t and the studentised bootstrap."""
    value, error = drawn.value, drawn.error
    reach = float(stdtrit(freedom, TAILS[1])) * error
    ends = np.append(drawn.studentised(), [value - reach, value + reach])
    t = abs(value) / error if error else math.inf
    tails = (
        float(stdtr(freedom, -t)),
        float(np.mean(np.sign(value) * drawn.deviations >= t)),
        # Even if every changed formula went the same way, chance alone does that this often.
        0.5**changed,
    )
    p = min(1.0, 2 * max(tails)) if value else 1.0
    return Difference(value, float(ends.min()), float(ends.max()), p, reach)
