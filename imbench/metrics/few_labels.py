"""Estimate the difference between two models when only some of the rows that differ have a label.

`gains` has an item for each such row, in a random order: 1 if the second model fixed the row, -1
if it broke it, 0 if neither did, and NaN if the row has no label. Results count rows.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from imbench.metrics.intervals import TAILS
from imbench.metrics.metric import Floats
from imbench.metrics.paired import Difference

_DRAWS = 10_000
_SKIP_COST = 4
"""A skipped row widens the interval by about as much as this many labels narrow it."""
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True)
class Total:
    """This estimates the sum of the gains, with a 95% interval. With every label it is exact."""

    value: float
    low: float
    high: float

    def settles(self, least: float) -> bool:
        """Tell whether the whole interval is on one side of the least sum that passes."""
        return self.low >= least or self.high < least


def sampled_rows(gains: Floats) -> int:
    """Count the rows at the start of the order that were worked through, apart from a few skips.

    Only these are a random sample. A later row may have been labelled for what it shows.
    """
    worth = np.cumsum(np.where(np.isnan(gains), -_SKIP_COST, 1))
    return int(np.argmax(np.append(0, worth)))


def estimate_total(gains: Floats) -> Total:
    """At least one row must have a label, unless there are no rows."""
    known, unlabelled = float(np.nansum(gains)), int(np.isnan(gains).sum())
    if not unlabelled:
        return Total(known, known, known)
    sample = gains[: sampled_rows(gains)]
    low, high = (
        float(np.clip(end, known - unlabelled, known + unlabelled))
        for end in (_lowest_total(sample, len(gains)), -_lowest_total(-sample, len(gains)))
    )
    value = known + unlabelled * float(_typical(gains).mean())
    return Total(value, min(low, value), max(high, value))


def _typical(gains: Floats) -> Floats:
    """Give the labelled rows that stand for the others: the random sample, if it has most."""
    labelled, sample = (part[~np.isnan(part)] for part in (gains, gains[: sampled_rows(gains)]))
    return sample if 2 * len(sample) >= len(labelled) else labelled


def _lowest_total(sample: Floats, rows: int) -> float:
    """Give the lower end of the interval. Each skipped row of the sample counts as broken.

    The other rows are drawn from Polya's urn, which holds the sample and one more broken row. With
    only two outcomes, that gives the exact hypergeometric bound.
    """
    worst = np.nan_to_num(sample, nan=-1)
    urn = np.bincount(worst.astype(int) + 1, minlength=3) + np.array([1, 0, 0])
    draw = np.random.default_rng(0)
    weights = draw.standard_gamma(urn, (_DRAWS, 3))
    others = draw.multinomial(rows - len(sample), weights / weights.sum(axis=1, keepdims=True))
    return float(worst.sum() + np.quantile(others[:, 2] - others[:, 0], TAILS[0], method="lower"))


def filled_in(gains: Floats) -> Floats:
    """Give the unlabelled rows the same mix of gains as the labelled ones, evenly spread."""
    filled, unlabelled = gains.copy(), np.flatnonzero(np.isnan(gains))
    typical = np.sort(_typical(gains))
    shares = (0.5 + np.arange(len(unlabelled)) * _GOLDEN_RATIO) % 1
    filled[unlabelled] = typical[(shares * len(typical)).astype(int)]
    return filled


def labels_to_settle(gains: Floats, least: float) -> int:
    """Count the further labels, in order, that settle it if they go like those so far."""
    filled, unlabelled = filled_in(gains), np.flatnonzero(np.isnan(gains))

    def settles(more: int) -> bool:
        later = gains.copy()
        later[unlabelled[:more]] = filled[unlabelled[:more]]
        return estimate_total(later).settles(least)

    return 0 if settles(0) else bisect_left(range(len(unlabelled)), True, lo=1, key=settles)


def widened(paired: Difference, total: Total, rows: int) -> Difference:
    """Add the error of the estimate to the paired interval of rows that were `filled_in`."""
    if total.low == total.high:
        return paired
    value, low, high = (100 * x / rows for x in (total.value, total.low, total.high))
    below = math.hypot(value - low, paired.value - paired.low)
    above = math.hypot(high - value, paired.high - paired.value)
    reach = below if value > 0 else above
    p = 2 * float(ndtr(-ndtri(TAILS[1]) * abs(value) / reach)) if reach else 0
    ends = max(-100, value - below), min(100, value + above)
    return Difference(value, *ends, max(p, paired.p), max(paired.noise, (below + above) / 2))
