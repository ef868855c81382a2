"""Whether two models differ on the same rows: a paired bootstrap over distinct formulas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from imbench.metrics.intervals import RESAMPLES, resamples, unit_sums
from imbench.metrics.metric import Floats, Metric


@dataclass(frozen=True)
class Difference:
    """The second score less the first, in points, with its 95% interval and two-sided p-value."""

    value: float
    low: float
    high: float
    p: float

    @property
    def significant(self) -> bool:
        return self.p < 0.05


def paired_differences(
    first: Mapping[Metric, Floats], second: Mapping[Metric, Floats], units: Sequence[str]
) -> dict[Metric, Difference]:
    """Both sides have the same metrics and a row a sample, and `units` names each row's formula."""
    a, b = unit_sums(first, units), unit_sums(second, units)
    drawn: dict[Metric, list[Floats]] = {metric: [] for metric in a}
    for weights in resamples(len(set(units))):
        for m, values in drawn.items():
            values.append(m.value(weights @ b[m]) - m.value(weights @ a[m]))
    found = {}
    for m, values in drawn.items():
        value = 100 * float(m.value(b[m].sum(axis=0)) - m.value(a[m].sum(axis=0)))
        points = 100 * np.concatenate(values)
        low, high = np.quantile(points, [0.025, 0.975]).tolist()
        beyond = int(min((points <= 0).sum(), (points >= 0).sum()))
        found[m] = Difference(value, low, high, min(1.0, 2 * (beyond + 1) / (RESAMPLES + 1)))
    return found
