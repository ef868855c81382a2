"""`imbench.compare` and `imbench.leaderboard` do the jobs of the commands of those names."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from numbers import Real
from pathlib import Path
from typing import Any

from imbench.api.runs import Run, folder_of
from imbench.benchmark.job import PathLike
from imbench.comparing import gate
from imbench.comparing.disagreements import LabelTable
from imbench.errors import InputError
from imbench.metrics.catalog import MetricChoice
from imbench.reports import comparison_text
from imbench.reports.comparison_files import comparison_record, run_gate
from imbench.reports.leaderboard.boards import Board, rank_boards
from imbench.reports.leaderboard.overview import make_overview
from imbench.reports.leaderboard.site import (
    EarlierRecord,
    figures_record,
    name_reports,
    write_leaderboard,
)
from imbench.reports.leaderboard.tables import standing_rows
from imbench.scoring.display import Displayed, Table


class Comparison(Displayed):
    """The result of `imbench.compare`. It is true if the candidate passes.

    Attributes:
        passed: Whether every check passed.
        changes: The candidate's score minus the baseline's, in points, by metric.
        summary: What `imbench compare --json` prints.
    """

    def __init__(self, found: gate.GateResult) -> None:
        self.passed = found.passed
        self.summary = comparison_record(found)
        self._verdict = comparison_text.verdict(found)
        said = comparison_text.significance(found), *comparison_text.label_sentences(found)
        caption = f"{self._verdict}. {' '.join(filter(None, said))}"
        rows = [astuple(comparison_text.change_row(found, metric)) for metric in found.metrics]
        self._table = Table(caption, comparison_text.HEADER, rows)

    @property
    def changes(self) -> dict[str, float]:
        """Return the candidate's score less the baseline's, in points, by metric."""
        return {name: figures["change"] for name, figures in self.summary["metrics"].items()}

    def _numbers(self) -> dict[str, float]:
        numbers = {"passed": int(self.passed), "n": self.summary["n"]}
        for name, figures in self.summary["metrics"].items():
            for key in "baseline", "candidate", "change", "low", "high", "p":
                if figures[key] is not None:
                    numbers[f"{name}/{key}"] = figures[key]
        return numbers

    def _tables(self) -> list[Table]:
        return [self._table]

    def __bool__(self) -> bool:
        """Be false on a regression, or `assert imbench.compare(a, b)` would pass every run."""
        return self.passed

    def __repr__(self) -> str:
        return f"Comparison({self._verdict!r}, changes={self.changes})"


class Leaderboard(Displayed):
    """The result of `imbench.leaderboard`: a ranked table for each group of comparable runs.

    Attributes:
        tables: The `tables` that `imbench leaderboard --json` prints.
        overview: The rows of `overview.csv`.
        folder: Where the site was written, or None.
    """

    def __init__(
        self, boards: Sequence[Board], record: dict[str, Any], folder: Path | None
    ) -> None:
        self.folder = folder
        self.tables: list[dict[str, Any]] = record["tables"]
        self.overview: list[dict[str, Any]] = record["overview"]
        self._boards = boards

    def _numbers(self) -> dict[str, float]:
        numbers = {}
        for board, table in zip(self._boards, self.tables, strict=True):
            where = f"{board.slug}/" if len(self.tables) > 1 else ""
            for run in table["runs"]:
                values = {name: score["value"] for name, score in run["scores"].items()}
                for name, value in {"rank": run["rank"], **values}.items():
                    numbers[f"{where}{run['name']}/{name}"] = value
        return numbers

    def _tables(self) -> Iterator[Table]:
        for board in self._boards:
            header, *rows = standing_rows(board)
            yield Table(f"{board.title}. {board.scope}", header, rows)

    def __repr__(self) -> str:
        places = [[(s.place, s.entry.name) for s in board.standings] for board in self._boards]
        return f"Leaderboard({places}, folder={self.folder!r})"


def compare(
    baseline: Run | PathLike,
    candidate: Run | PathLike,
    *,
    metric: MetricChoice | None = None,
    metrics: MetricChoice | Iterable[MetricChoice] = (),
    tolerance: float | None = None,
    significant_only: bool | None = None,
    labels: LabelTable | None = None,
    protocol: PathLike | None = None,
    config: PathLike | None = None,
    markdown: PathLike | None = None,
    junit: PathLike | None = None,
    html: PathLike | None = None,
) -> Comparison:
    """Check whether a candidate run is worse than a baseline.

    Args:
        baseline: A `Run`, a run's folder or a `summary.json`.
        candidate: The same, on the same data.
        metric: A metric that may not get worse. By default, the protocol's headline.
        metrics: Several such metrics.
        tolerance: How many points a metric may lose. By default, 0.25.
        significant_only: Fail only if a drop past the tolerance is also significant.
        labels: For unlabelled runs, a file or a table in memory with `id` and `reference`.
        protocol: For unlabelled runs, the file of their protocol, if it is your own.
        config: A file with `[tool.imbench]`. By default, the nearest `pyproject.toml`.
        markdown: A file to write for a pull request.
        junit: A JUnit XML file to write.
        html: A page to write, with the rows that changed.

    Returns:
        The comparison. After a regression, its `passed` is False.

    Raises:
        ImbenchError: The runs cannot be compared, for example because their data differs.

    Example:
        >>> labels, metrics = ["x", "y"], ["exact_match"]
        >>> old = imbench.score(["x", "y"], labels, metrics=metrics, name="old")
        >>> new = imbench.score(["x", "z"], labels, metrics=metrics, name="new")
        >>> result = imbench.compare(old, new, metric="exact_match")
        >>> result.passed, result.changes
        (False, {'exact_match': -50.0})
    """
    gated = [*_listed(metric), *_listed(metrics)]
    files = [None if path is None else Path(path) for path in (config, markdown, junit, html)]
    runs = {"baseline": baseline, "candidate": candidate}
    if isinstance(tolerance, Real):  # NumPy has numbers of its own.
        tolerance = float(tolerance)
    with _on_disk() as place:
        before, after = (place(run, role) for role, run in runs.items())
        found = run_gate(
            before,
            after,
            gated,
            tolerance,
            *files,
            significant_only=significant_only,
            labels=labels,
            protocol=None if protocol is None else os.fspath(protocol),
        )
        result = Comparison(found)
    for role, run in runs.items():
        if isinstance(run, Run) and not run.folder:
            result.summary[role]["path"] = None
    return result


def leaderboard(
    runs: Iterable[Run | PathLike],
    *,
    out: PathLike | None = None,
    metric: MetricChoice | None = None,
    columns: MetricChoice | Iterable[MetricChoice] | None = None,
    subsets: bool = False,
    title: str = "Leaderboard",
    published: PathLike | Iterable[PathLike] = (),
) -> Leaderboard:
    """Rank runs.

    Args:
        runs: `Run` objects, or the folders of runs.
        out: A folder for the static site. Without it, nothing is written.
        metric: The metric to rank by. By default, the protocol's headline.
        columns: The metrics under each dataset, by name or as papers head them ("ExpRate").
        subsets: Show each dataset's subsets beside its total.
        title: The site's title.
        published: CSV files with more published figures to show.

    Returns:
        The leaderboard, with a table for each group of runs whose scores compare.

    Example:
        >>> labels, metrics = ["x", "y"], ["exact_match"]
        >>> old = imbench.score(["x", "y"], labels, metrics=metrics, name="old")
        >>> new = imbench.score(["x", "z"], labels, metrics=metrics, name="new")
        >>> [run["name"] for run in imbench.leaderboard([new, old]).tables[0]["runs"]]
        ['old', 'new']
    """
    folder = None if out is None else Path(out)
    with _on_disk() as place:
        folders = [place(run, f"run-{n}") for n, run in enumerate(_listed(runs), 1)]
        if not folders:
            raise InputError("There are no runs to rank.")
        files = list(map(Path, _listed(published)))
        boards = rank_boards(folders, metric, _listed(columns), files, subsets=subsets)
        if folder:
            return Leaderboard(boards, write_leaderboard(boards, folder, title), folder)
        reports = name_reports(boards, EarlierRecord())
        return Leaderboard(boards, figures_record(boards, make_overview(boards), reports), None)


def _listed(given: object) -> list[Any]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


@contextmanager
def _on_disk() -> Iterator[Callable[[object, str], Path]]:
    """Yield a function from a run to its path, so that a Run in memory meets the same checks."""
    with tempfile.TemporaryDirectory(prefix="imbench-") as scratch:

        def place(run: object, name: str) -> Path:
            if isinstance(run, Run):
                return folder_of(run, Path(scratch, name))
            if not isinstance(run, str | os.PathLike):
                raise InputError(
                    f"{name} is {type(run).__name__}. Give a run's path, or the Run that "
                    "imbench.score, imbench.run or imbench.load returns."
                )
            return Path(run)

        try:
            yield place
        except InputError as error:
            raise InputError(str(error).replace(scratch + os.sep, "")) from error
