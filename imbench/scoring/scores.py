"""What a Scorer gives: the scores of one call, their signatures, and totals across batches."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np

from imbench.errors import InputError
from imbench.manifests.dataset import Sample
from imbench.metrics.intervals import Interval, estimate, units_of
from imbench.metrics.metric import Floats, Metric
from imbench.plurals import counted
from imbench.scoring.display import Displayed, Table, interval_table
from imbench.scoring.shard import Recipe, ScoredRows

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Signature:
    """This says all that a score depends on. Scores compare only where theirs are equal."""

    metric: str
    version: str
    """For a user's own metric, this ends in `+` and the digest of its source."""
    fields: tuple[tuple[str, str], ...] = ()
    """These name the data, the protocol, any options and the programs, in that order."""

    @classmethod
    def parse(cls, text: str) -> "Signature":
        """Read what `str` wrote, or raise ValueError."""
        head, *parts = text.split("|")
        metric, at, version = head.partition("@")
        if not (metric and at and version):
            raise ValueError(f"{text[:60]!r} is not a signature")
        return cls(metric, version, tuple(part.partition(":")[::2] for part in parts))

    def __str__(self) -> str:
        return "|".join(self.parts.values())

    @property
    def parts(self) -> Mapping[str, str]:
        """Return each part as it is printed, by its key."""
        printed = {key: f"{key}:{value}" if value else key for key, value in self.fields}
        return {"": f"{self.metric}@{self.version}", **printed}

    def without(self, key: str) -> "Signature":
        return replace(self, fields=tuple(field for field in self.fields if field[0] != key))

    def differences(self, other: "Signature") -> Iterator[tuple[str, str]]:
        """Yield each part in which the two differ. One that a side lacks is empty."""
        ours, theirs = self.parts, other.parts
        for key in {**ours, **theirs}:
            if ours.get(key) != theirs.get(key):
                yield ours.get(key, ""), theirs.get(key, "")


ExactSums = Mapping[str, Sequence[Fraction]]


class Totals(Mapping[str, float], Displayed):
    """The result of `Scorer.compute`. It maps each metric's name to its value in percent.

    It holds nothing for each row. Add Totals with `+` or `sum` to combine batches or processes.

    Example:
        >>> import imbench
        >>> scorer = imbench.Scorer(metrics=["exact_match"])
        >>> scorer.score(["x"], ["x"]) + scorer.score(["y"], ["z"])
        Totals(n=2, exact_match=50.00)
    """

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


class Scores(Totals):
    """The result of `Scorer.score`: each metric's value, and all that is known of each row.

    Attributes:
        scores: Each metric's value in percent.
        rows: Each metric's verdict, or score from 0 to 1, for each pair.
        intervals: Each metric's value with its 95% interval.
        samples: A pandas DataFrame with a row for each pair.
    """

    def __init__(
        self,
        recipe: Recipe,
        predictions: Sequence[str],
        labelled: Sequence[Sample],
        details: ScoredRows,
        fields: Mapping[str, Mapping[str, str]],
    ) -> None:
        sums = exact_sums(details.statistics)
        super().__init__(recipe.metrics, recipe.label, len(labelled), sums)
        self.predictions, self.labelled = predictions, labelled
        self.details, self._fields = details, fields

    @cached_property
    def rows(self) -> dict[str, list[Any]]:
        """Return a verdict, or a score from 0 to 1, for each pair, by metric. BLEU has none."""
        found = {}
        for metric, rows in self.statistics.items():
            if metric.per_sample == "verdict":
                found[metric.name] = (rows[:, 0] > 0).tolist() if self.n else []
            elif metric.per_sample == "score":
                found[metric.name] = metric.value(rows).tolist() if self.n else []
        return found

    @property
    def statistics(self) -> dict[Metric, Floats]:
        return {metric: self.details.statistics[metric.name] for metric in self.metrics}

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """Return each metric's value with its 95% interval. With no rows there is none."""
        if not self.n:
            return {}
        units = units_of(self.labelled)
        return {metric.name: found for metric, found in estimate(self.statistics, units).items()}

    @cached_property
    def samples(self) -> "pd.DataFrame":
        """Return a row for each pair, with its texts, its scores and the evidence for them."""
        import pandas as pd

        details = self.details
        texts = {
            "reference": [sample.reference for sample in self.labelled],
            "prediction": list(self.predictions),
            "answer": details.columns["answer"],
        }
        # A user's own metric keeps its column, even if some evidence now has one of that name.
        columns = {**texts, **self.rows, **details.columns} | self.rows
        return pd.DataFrame(columns, dtype=object).infer_objects()

    def signatures(self, **data: str) -> dict[str, Signature]:
        """Return each metric's signature. A run gives its `data` and `split`, which come first."""
        return {
            metric.name: Signature(
                metric.name,
                metric.full_version,
                (*data.items(), *self._fields[metric.name].items()),
            )
            for metric in self.metrics
        }

    def _tables(self) -> Iterator[Table]:
        yield interval_table(counted(self.n, "row"), self.intervals)
