"""Scores are what one call of a Scorer gives: the totals, and all that is known of each row."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from imbench.manifests.dataset import Sample
from imbench.metrics.bootstrap import units_of
from imbench.metrics.intervals import Interval, estimate
from imbench.metrics.metric import Floats, Metric
from imbench.plurals import counted
from imbench.scoring.display import Table, interval_table
from imbench.scoring.shard import Recipe, ScoredRows
from imbench.scoring.signature import Signature
from imbench.scoring.totals import Totals, exact_sums

if TYPE_CHECKING:
    import pandas as pd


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
        return pd.DataFrame({**texts, **self.rows, **details.columns}, dtype=object).infer_objects()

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
