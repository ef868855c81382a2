"""Totals are the sums of a metric's statistics. They add up across batches and processes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from imbench.errors import InputError
from imbench.metrics.metric import Floats, Metric
from imbench.plurals import counted
from imbench.scoring.display import Displayed, Table

ExactSums = Mapping[str, Sequence[Fraction]]


class Totals(Mapping[str, float], Displayed):
    """This maps each metric's name to its value in percent, and holds nothing for each row."""

    def __init__(self, metrics: Sequence[Metric], recipe: str, n: int, sums: ExactSums) -> None:
        self.metrics, self.n = tuple(metrics), n
        self._recipe, self._sums = recipe, sums

    @cached_property
    def sums(self) -> dict[str, Floats]:
        """Return each metric's summed statistics, from which its `value` follows."""
        return {name: np.array(sums, float) for name, sums in self._sums.items()}

    @cached_property
    def scores(self) -> dict[str, float]:
        """Return each metric's value in percent. With no rows, that is 0."""
        return {
            metric.name: 100 * float(metric.value(self.sums[metric.name])) if self.n else 0.0
            for metric in self.metrics
        }

    def _numbers(self) -> dict[str, float]:
        return {**self.scores, "n": self.n}

    def _tables(self) -> Iterator[Table]:
        rows = [(name, f"{value:.2f}") for name, value in self.scores.items()]
        yield Table(counted(self.n, "row"), ("metric", "score, %"), rows)

    def __add__(self, other: "Totals") -> "Totals":
        if not isinstance(other, Totals):
            return NotImplemented
        if self._recipe != other._recipe:
            raise InputError(
                f"Sums do not merge unless scored alike: {self._recipe}; {other._recipe}."
            )
        sums = dict(self._sums) if self.n else {}
        for name, more in other._sums.items() if other.n else ():
            sums[name] = [
                a + b for a, b in zip(sums.get(name, [Fraction()] * len(more)), more, strict=True)
            ]
        return Totals(self.metrics, self._recipe, self.n + other.n, sums)

    def __radd__(self, other: int) -> "Totals":
        """Let the built-in `sum` start from 0."""
        return self if other == 0 else NotImplemented

    def __getitem__(self, name: str) -> float:
        return self.scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.scores)

    def __len__(self) -> int:
        return len(self.metrics)

    def __repr__(self) -> str:
        scores = ", ".join(f"{name}={value:.2f}" for name, value in self.scores.items())
        return f"{type(self).__name__}(n={self.n}, {scores})"

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return pickled_by_value(self)


def exact_sums(statistics: Mapping[str, Floats]) -> ExactSums:
    """Sum each column without rounding, so that no split into batches changes a last digit."""
    return {name: list(map(_exact_sum, rows.T)) for name, rows in statistics.items()}


def _exact_sum(column: Floats) -> Fraction:
    total, values = Fraction(), column.tolist()
    while part := math.fsum(values):
        total += Fraction(part)
        values.append(-part)
    return total


def pickled_by_value(value: object) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """Serve as `__reduce__` for an object that holds metrics, whose lambdas `pickle` refuses."""
    return _unpickle, (type(value), cloudpickle.dumps(value.__getstate__()))


def _unpickle(kind: type[Any], state: bytes) -> Any:
    value = object.__new__(kind)
    vars(value).update(cloudpickle.loads(state))
    return value
