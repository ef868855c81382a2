"""`imbench.Run` and `imbench.load`: a finished run, in memory or in a folder."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imbench.benchmark.evaluating.evaluation import Evaluation
from imbench.benchmark.job import PathLike
from imbench.benchmark.store import run_folder
from imbench.benchmark.store.samples_table import as_lists
from imbench.benchmark.store.stored_run import StoredRun, load_run
from imbench.formats.typed import to_plain
from imbench.plurals import counted
from imbench.scoring.display import Displayed, Table, interval_table

if TYPE_CHECKING:
    import pandas as pd


class Run(Displayed):
    """A model's scores on a dataset. `imbench.run`, `score` and `load` return one.

    Attributes:
        scores: Each metric's value, in percent.
        corrected: The same against the corrected labels, or None without errata.
        samples: A pandas DataFrame with a row for each row of the dataset.
        summary: The content of `summary.json`.
        folder: Where the run is stored, or None.

    Example:
        >>> run = imbench.score(["x", "y"], ["x", "z"], metrics=["exact_match"])
        >>> run.summary["n"], run.samples["exact_match"].tolist()
        (2, [True, False])
    """

    def __init__(self, source: StoredRun | Evaluation) -> None:
        self._source = source
        self.folder = source.folder if isinstance(source, StoredRun) else None

    @cached_property
    def scores(self) -> dict[str, float]:
        """Return each metric's value, in percent."""
        if isinstance(self._source, Evaluation):
            return self._source.scores.scores
        return {name: metric.value for name, metric in self._source.summary.metrics.items()}

    @cached_property
    def corrected(self) -> dict[str, float] | None:
        """Return each metric's value against the corrected labels, if there were errata."""
        errata = self._source.summary.errata
        return {name: metric.value for name, metric in errata.metrics.items()} if errata else None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Return all of `summary.json`."""
        return dict(to_plain(self._source.summary))

    @cached_property
    def samples(self) -> "pd.DataFrame":
        """Return a row for each row of the dataset."""
        import pandas as pd

        source = self._source
        return pd.DataFrame(
            as_lists(source.columns) if isinstance(source, Evaluation) else source.columns()
        )

    def _numbers(self) -> dict[str, float]:
        source = self._source
        n = source.scores.n if isinstance(source, Evaluation) else source.summary.n
        return {**self.scores, "n": n}

    def _tables(self) -> Iterator[Table]:
        summary = self._source.summary
        title = f"{summary.model.name} on {summary.dataset.name}, {counted(summary.n, 'row')}"
        yield interval_table(title, summary.metrics)
        if errata := summary.errata:
            yield interval_table(
                f"With {counted(errata.rows.count, 'label')} corrected", errata.metrics
            )

    def __repr__(self) -> str:
        return f"Run(scores={self.scores}, folder={self.folder!r})"


def load(folder: PathLike) -> Run:
    """Open a finished run.

    Args:
        folder: The run's folder, which has its `summary.json`.

    Returns:
        The run, with its `scores`, `samples` and `summary`.

    Example:
        >>> _ = imbench.score(["x"], ["x"], metrics=["exact_match"], out="runs/first")
        >>> imbench.load("runs/first").scores
        {'exact_match': 100.0}
    """
    return Run(load_run(Path(folder)))


def folder_of(run: Run, spare: Path) -> Path:
    """Return the run's own folder. If it has none, write its summary and tables to `spare`."""
    source = run._source
    if isinstance(source, StoredRun):
        return source.folder
    spare.mkdir()
    source.write_tables(spare)
    run_folder.write_json(spare / run_folder.SUMMARY, source.summary)
    return spare
