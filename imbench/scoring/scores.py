"""Scores are what one call of a Scorer gives: the totals, and all that is known of each row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from imbench.latex.answers import Answer
from imbench.manifests.dataset import Sample
from imbench.metrics.bootstrap import units_of
from imbench.metrics.intervals import Interval, estimate
from imbench.metrics.metric import Floats, Metric
from imbench.metrics.pair import Pair
from imbench.plurals import counted
from imbench.scoring.display import Table, interval_table
from imbench.scoring.signature import Signature
from imbench.scoring.totals import Totals, exact_sums

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class ScoredRows:
    """Each of these has an item for each row, in their order."""

    predictions: Sequence[str]
    samples: Sequence[Sample]
    answers: list[Answer]
    pairs: list[Pair]
    """Where a row has several references, this has the best of them."""
    statistics: dict[str, Floats]
    reachable: dict[str, NDArray[np.bool_]]
    """For each verdict on the reference, this says whether any prediction could earn the row."""
    flags: dict[str, NDArray[np.bool_]]
    columns: dict[str, list[Any]]
    """These are the evidence's own, such as the tokens and TeX's errors."""


class Scores(Totals):
    """The intervals, the signatures and the DataFrame are computed when they are asked for."""

    def __init__(
        self,
        metrics: Sequence[Metric],
        recipe: str,
        details: ScoredRows,
        fields: Mapping[str, Mapping[str, str]],
    ) -> None:
        super().__init__(metrics, recipe, len(details.samples), exact_sums(details.statistics))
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
        units = units_of(self.details.samples)
        return {metric.name: found for metric, found in estimate(self.statistics, units).items()}

    @cached_property
    def samples(self) -> "pd.DataFrame":
        """Return a row for each pair, with its texts, its scores and the evidence for them."""
        import pandas as pd

        details = self.details
        texts = {
            "reference": [sample.reference for sample in details.samples],
            "prediction": list(details.predictions),
            "answer": [answer.formula for answer in details.answers],
        }
        return pd.DataFrame({**texts, **self.rows, **details.columns}, dtype=object).infer_objects()

    def signatures(self, **data: str) -> dict[str, Signature]:
        """Return each metric's signature. A run gives its `data` and `split`, which come first."""
        return {
            metric.name: Signature(
                metric.name, version_of(metric), (*data.items(), *self._fields[metric.name].items())
            )
            for metric in self.metrics
        }

    def _tables(self) -> Iterator[Table]:
        yield interval_table(counted(self.n, "row"), self.intervals)


def version_of(metric: Metric) -> str:
    return f"{metric.version}+{metric.digest}" if metric.digest else str(metric.version)
