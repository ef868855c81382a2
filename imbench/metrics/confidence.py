"""These statistics say how well a model's confidence tells its right answers from its wrong ones.

A threshold accepts the rows whose confidence is at least that, so rows that tie go together.
Coverage is the accepted share of all rows, and precision the right share of the accepted ones.
"""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context

import numpy as np
from numpy.typing import NDArray

from imbench.formats.typed import Count, Finite, Record
from imbench.metrics.intervals import TAILS, Interval, effective_rows, share, unit_numbers
from imbench.metrics.metric import Floats

TARGETS = (95.0, 99.0)
STEPS = 100
"""The curve has at most this many thresholds, evenly spread over the rows."""
BINS = 10


class Point(Record, frozen=True):
    threshold: Finite
    coverage: Finite
    risk: Finite
    """This is 100 less the precision."""


class Target(Record, frozen=True):
    """This says what can be accepted at a wanted precision."""

    wanted: Finite
    threshold: Finite | None
    """This is the lowest that reaches it on these rows, and so it flatters them."""
    precision: Interval | None
    coverage: Interval
    """Its interval is for the best threshold on all rows of this kind, whichever that is."""
    safe: Point | None
    """This is the lowest threshold whose precision is proved, allowing for the search."""


class Bin(Record, frozen=True):
    rows: Count
    confidence: Finite
    accuracy: Interval


class Calibration(Record, frozen=True):
    confidence: Finite
    accuracy: Finite
    ece: Finite
    brier: Finite
    bins: list[Bin]


class Confidence(Record, frozen=True):
    """All but the thresholds and the counts are percentages."""

    verdict: str
    rows: Count
    """This many answered rows have a confidence. No threshold accepts the others."""
    aurc: Finite
    targets: list[Target]
    curve: list[Point]
    calibration: Calibration | None
    short_thresholds: tuple[tuple[Finite, Finite], ...] = ()
    """This pairs each threshold with a number of fewer digits that accepts the same rows."""


class _Ranking:
    """A threshold is named here by how many rows it accepts. The surest row comes first."""

    def __init__(self, confidences: Floats, hits: Floats, units: Sequence[str]) -> None:
        # NaN sorts last.
        order = np.argsort(-confidences, kind="stable")
        self.n, self.rated = len(order), int(np.isfinite(confidences).sum())
        self.confidences, self.hits = confidences[order][: self.rated], hits[order]
        self.units = unit_numbers(units)[order]
        self.right = np.concatenate([[0], self.hits.cumsum()])
        changes = np.flatnonzero(self.confidences[1:] != self.confidences[:-1]) + 1
        self.counts = np.append(changes, self.rated)
        wanted = np.arange(1, STEPS + 1) * self.rated / STEPS
        self.steps = np.unique(self.counts[np.searchsorted(self.counts, wanted)])

    def point(self, count: int) -> Point:
        risk = 100 * (count - float(self.right[count])) / count
        return Point(float(self.confidences[count - 1]), 100 * count / self.n, risk)

    def shortest(self, threshold: float) -> float:
        """Give a number of few digits that accepts the same rows."""
        refused = self.confidences[self.confidences < threshold].max(initial=-np.inf)
        return shortest_above(threshold, above=float(refused))

    def coverage(self, count: int) -> Interval:
        return share(np.arange(self.n) < count, self.units)

    def precision_bounds(self, count: int) -> tuple[float, float]:
        """Give Clopper and Pearson's bounds. The lower one holds for all steps at once."""
        from scipy.special import betaincinv

        rows = effective_rows(self.hits[:count], self.units[:count])
        right = rows * (self.right[count] / count)
        wrong = rows - right
        low = betaincinv(right, wrong + 1, TAILS[0] / len(self.steps)) if right else 0
        high = betaincinv(right + 1, wrong, TAILS[1]) if wrong else 1
        return 100 * float(low), 100 * float(high)

    def area(self) -> float:
        """Give the mean risk over all coverages. A tie counts as the mean of its orders."""
        ends, counts = np.unique([0, *self.counts, self.n]), np.arange(1, self.n + 1)
        return 100 * float(np.mean(np.interp(counts, ends, ends - self.right[ends]) / counts))


def shortest_above(value: float, *, above: float) -> float:
    """Round a value down to three significant digits, or as many more as keep it `above`."""
    contexts = (Context(digits, ROUND_FLOOR) for digits in range(3, 17))
    rounded = (float(context.create_decimal(repr(value))) for context in contexts)
    return next((short for short in rounded if short > above), value)


def judge_confidence(
    verdict: str, confidences: Sequence[float | None], hits: Sequence[bool], units: Sequence[str]
) -> Confidence:
    """Each sequence has an item for every row of the dataset. At least one is rated."""
    ranking = _Ranking(np.array(confidences, float), np.array(hits, float), units)
    steps = ranking.steps.tolist()
    bounds = np.array([ranking.precision_bounds(count) for count in steps])
    targets = [_target(ranking, bounds, wanted) for wanted in TARGETS]
    curve = list(map(ranking.point, steps))
    thresholds = {point.threshold for point in curve}
    thresholds |= {target.threshold for target in targets if target.threshold is not None}
    return Confidence(
        verdict,
        ranking.rated,
        ranking.area(),
        targets,
        curve,
        _calibration(ranking),
        tuple((threshold, ranking.shortest(threshold)) for threshold in sorted(thresholds)),
    )


def _target(ranking: _Ranking, bounds: Floats, wanted: float) -> Target:
    def most(counts: NDArray[np.int64]) -> int:
        return int(counts.max(initial=0))

    counts, steps = ranking.counts, ranking.steps
    best = most(counts[100 * ranking.right[counts] >= wanted * counts])
    safe, possible = (most(steps[bounds[:, end] >= wanted]) for end in (0, 1))
    # The true threshold may lie anywhere short of the next step.
    limit = steps[steps > possible].min(initial=ranking.n + 1)
    possible = max(best, most(counts[counts < limit]))
    low, high = ranking.coverage(safe).low if safe else 0.0, ranking.coverage(possible).high
    return Target(
        wanted,
        ranking.point(best).threshold if best else None,
        share(ranking.hits[:best], ranking.units[:best]) if best else None,
        Interval(100 * best / ranking.n, low, high),
        ranking.point(safe) if safe else None,
    )


def _calibration(ranking: _Ranking) -> Calibration | None:
    """Compare confidence with accuracy, if every confidence could be a probability."""
    confidences, rated = ranking.confidences, ranking.rated
    if confidences[0] > 1 or confidences[-1] < 0:
        return None
    hits, units = ranking.hits[:rated], ranking.units[:rated]
    places = np.digitize(confidences, np.arange(1, BINS) / BINS)
    bins = [
        Bin(int(own.sum()), 100 * float(confidences[own].mean()), share(hits[own], units[own]))
        for own in (places == place for place in np.unique(places))
    ]
    return Calibration(
        confidence=100 * float(confidences.mean()),
        accuracy=100 * float(hits.mean()),
        ece=sum(one.rows * abs(one.confidence - one.accuracy.value) for one in bins) / rated,
        brier=100 * float(np.mean((confidences - hits) ** 2)),
        bins=bins,
    )
