"""`imbench.suite` does the job of the command of that name."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from imbench.api.comparing import Leaderboard, leaderboard
from imbench.api.runs import Run
from imbench.benchmark.job import PathLike
from imbench.benchmark.store.run_folder import FORMAT, write_json
from imbench.benchmark.suites.running import (
    SITE,
    OpenSuite,
    RunOutcome,
    SuiteJob,
    describe_failures,
)
from imbench.errors import InputError, SetupError, require_count
from imbench.plurals import counted
from imbench.reports.leaderboard.boards import column_names
from imbench.reports.leaderboard.site import INDEX, RECORD, earlier_record
from imbench.reports.run.report import write_report
from imbench.scoring.display import Displayed, Table


class Suite(Displayed):
    """The result of `imbench.suite`: a run for each model, dataset, seed and perturbation.

    Attributes:
        runs: Each `Run`, by the name of its folder.
        leaderboard: The `Leaderboard` of all the runs.
        folder: The suite's folder.
    """

    def __init__(self, folder: Path, outcomes: Sequence[RunOutcome], board: Leaderboard) -> None:
        self.folder, self.leaderboard = folder, board
        self.runs = {one.folder.name: Run(one.stored) for one in outcomes if one.stored}

    def _numbers(self) -> Mapping[str, float]:
        return self.leaderboard.flat()

    def _tables(self) -> Iterable[Table]:
        return self.leaderboard._tables()

    def __repr__(self) -> str:
        return f"Suite({counted(len(self.runs), 'run')}, folder={self.folder!r})"


def suite(
    file: PathLike,
    out: PathLike,
    *,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    retry_failed: bool = False,
) -> Suite:
    r"""Do the runs of a suite's file that are not finished yet, and rank them all.

    Args:
        file: The suite's TOML file.
        out: The folder for the runs and their leaderboard.
        device: The device for the models that name none.
        jobs: The most cores to use for scoring. By default, all.
        scheduler: The address of a Dask scheduler.
        retry_failed: Predict each run's failed rows again.

    Returns:
        The suite, with its `runs` and `leaderboard`.

    Raises:
        ImbenchError: A run failed. The others are done and ranked first.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("labels.csv").write_text("id,reference\na,x^2\n")
        >>> _ = Path("mine.csv").write_text("id,prediction\na,x^{2}\n")
        >>> _ = Path("suite.toml").write_text(
        ...     "format = 1\n"
        ...     'models = [{name = "mine", predictions = "mine.csv"}]\n'
        ...     '[[datasets]]\nname = "labels"\nprotocol = "standard"\n'
        ...     'data = "labels.csv"\nmetrics = "exact_match"\n'
        ... )
        >>> [run.scores for run in imbench.suite("suite.toml", "results").runs.values()]
        [{'exact_match': 100.0}]
    """
    settings = device and str(device), require_count("jobs", jobs, 1, 1024), scheduler, retry_failed
    outcomes, board = complete(SuiteJob(Path(file), Path(out), "imbench.suite(...)", *settings))
    if (failures := describe_failures(outcomes)) or not board:
        raise SetupError(failures)
    return Suite(Path(out), outcomes, board)


def check(job: SuiteJob, stack: ExitStack) -> OpenSuite:
    """Check the file, the tools and the site's folder, and write nothing."""
    earlier_record(job.out / SITE)
    opened = OpenSuite(job, write_report, stack)
    scored = dict.fromkeys(m.name for run in opened.runs for m in run.job.scorer.metrics)
    if absent := [name for name in _columns(opened, scored) if name not in scored]:
        raise InputError(
            f"{job.path}: `columns` has {absent[0]}, on which no dataset is scored. "
            f"Add it to a dataset's `metrics`, or choose from {', '.join(scored)}."
        )
    return opened


def _columns(opened: OpenSuite, scored: Collection[str]) -> tuple[str, ...]:
    return column_names(opened.file.columns, scored) if opened.file.columns else ()


def complete(job: SuiteJob) -> tuple[list[RunOutcome], Leaderboard | None]:
    """Do the runs, and rank those that are finished. With none, there is no leaderboard."""
    with ExitStack() as stack:
        opened = check(job, stack)
        outcomes = opened.complete()
        if not (finished := [outcome.folder for outcome in outcomes if outcome.stored]):
            _remove_site(job.out / SITE)
            return outcomes, None
        # A metric is left out if all the runs that have it failed.
        scored = {name for one in outcomes if one.stored for name in one.stored.summary.metrics}
        columns = [name for name in _columns(opened, scored) if name in scored]
        file = opened.file
        return outcomes, leaderboard(
            finished, out=job.out / SITE, columns=columns, subsets=file.subsets, title=file.title
        )


def _remove_site(site: Path) -> None:
    """Remove the outdated leaderboard. Any other file stays, with the record that allows it."""
    for name in earlier_record(site).files:
        (site / name).unlink(missing_ok=True)
    if (record := site / RECORD).exists():
        write_json(record, {"format": FORMAT, "files": [INDEX]})
