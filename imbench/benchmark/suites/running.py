"""Do a suite's runs one after another. A failed run does not stop the others."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from imbench.adapters.host import KeptHost
from imbench.benchmark.job import reach_cluster
from imbench.benchmark.pipeline import run_model, score_path
from imbench.benchmark.predictions.predicting import Predicting
from imbench.benchmark.store import run_folder
from imbench.benchmark.store.stored_run import StoredRun, load_run
from imbench.benchmark.suites.planning import PlannedRun, plan_runs
from imbench.benchmark.suites.suite_file import Resolver, read_suite
from imbench.benchmark.suites.suite_folder import SetAside, folder_of, hold, set_aside_changed
from imbench.errors import ImbenchError
from imbench.plurals import counted
from imbench.progress import Progress
from imbench.scoring.scorer import Scorer

if TYPE_CHECKING:
    from imbench.benchmark.cluster.client import Cluster

_STAGE = "suite"


@dataclass(frozen=True)
class SuiteJob:
    """This is what `imbench suite` or `imbench.suite` was asked to do."""

    path: Path
    out: Path
    command: str
    device: str | None = None
    """This is for the models that name none."""
    jobs: int | None = None
    scheduler: str | None = None
    retry_failed: bool = False
    progress: Progress = lambda *_: None
    notify: Callable[["Event"], None] = lambda _: None


@dataclass(frozen=True)
class Outcome:
    run: PlannedRun
    folder: Path
    stored: StoredRun | None = None
    error: str = ""
    """A run has either this or `stored`."""


@dataclass(frozen=True)
class Started:
    runs: Sequence[PlannedRun]
    already_finished: int


@dataclass(frozen=True)
class KeptUnchecked:
    """A finished run was kept, though its model depends on things that cannot be checked."""

    run: PlannedRun
    stored: StoredRun
    causes: list[str]


@dataclass(frozen=True)
class Ended:
    outcome: Outcome
    number: int
    total: int


Event = Started | SetAside | KeptUnchecked | Ended


class OpenSuite:
    """This is a suite that has passed its checks. It has its tools until `stack` is closed."""

    def __init__(
        self, job: SuiteJob, write_report: Callable[[StoredRun], object], stack: ExitStack
    ) -> None:
        suite = read_suite(job.path)
        self._job, self._stack, self.file = job, stack, suite
        self._cluster: Cluster | None = stack.enter_context(reach_cluster(job.scheduler))
        resolver = Resolver(
            *(job.path.parent, job.command, job.progress, write_report),
            *(self._open_scorer, job.device, job.jobs),
        )
        self.runs = plan_runs(job.path, suite, resolver)

    def complete(self) -> list[Outcome]:
        """Do what is not finished, and return every run's outcome in the order of `runs`."""
        job = self._job
        self._stack.enter_context(hold(job.out))
        unseen = set_aside_changed(self.runs, job.out, job.notify, on_cluster=bool(self._cluster))
        outcomes = [self._earlier(run) for run in self.runs]
        waiting = [run for run, done in zip(self.runs, outcomes, strict=True) if not done]
        job.notify(Started(self.runs, len(self.runs) - len(waiting)))
        for kept in filter(None, outcomes):
            if kept.stored and (causes := unseen.get(kept.folder)):
                job.notify(KeptUnchecked(kept.run, kept.stored, causes))
        rows_done, rows, ended = 0, sum(map(_rows, waiting)), len(self.runs) - len(waiting)
        with KeptHost() as host:
            for index, run in enumerate(self.runs):
                if not outcomes[index]:
                    progress = _overall(job.progress, run, rows_done, rows)
                    outcomes[index] = outcome = self._do(run, host, progress)
                    rows_done, ended = rows_done + _rows(run), ended + 1
                    job.progress(_STAGE, rows_done, rows)
                    job.notify(Ended(outcome, ended, len(self.runs)))
        return list(filter(None, outcomes))

    def _open_scorer(self, scorer: Scorer) -> None:
        self._stack.enter_context(scorer)
        if self._cluster:
            self._cluster.check(scorer)

    def _earlier(self, run: PlannedRun) -> Outcome | None:
        """Return the outcome of a run that needs no more work."""
        folder = folder_of(run, self._job.out)
        if not (folder / run_folder.SUMMARY).exists():
            return None
        stored = load_run(folder)
        retry = self._job.retry_failed and not isinstance(run.source, Path)
        if retry and stored.summary.failed_rows:
            return None
        return Outcome(run, folder, stored)

    def _do(self, run: PlannedRun, host: KeptHost, progress: Progress) -> Outcome:
        folder = folder_of(run, self._job.out)
        job = replace(run.job, out=folder, progress=progress, cluster=self._cluster)
        try:
            if isinstance(run.source, Path):
                return Outcome(run, folder, cast(StoredRun, score_path(job, run.source)))
            how = Predicting(run.source, run.limit, self._job.retry_failed, host=host.lend)
            return Outcome(run, folder, run_model(job, how))
        except ImbenchError as error:
            return Outcome(run, folder, error=str(error))


def _rows(run: PlannedRun) -> int:
    return len(run.rows.samples)


def _overall(progress: Progress, run: PlannedRun, before: int, total: int) -> Progress:
    """Count a run's progress in the suite's rows. Predicting and scoring each count for half."""
    stages = ["score"] if isinstance(run.source, Path) else ["predict", "score"]
    rows = _rows(run)

    def advance(stage: str, done: int, count: int) -> None:
        if stage in stages and count:
            # A model that reads pages counts those, and not the rows.
            share = (stages.index(stage) + done / count) / len(stages)
            progress(_STAGE, before + int(share * rows), total)

    return advance


def describe_failures(outcomes: Sequence[Outcome]) -> str:
    """Give each cause once, with the runs that it stopped, or nothing if all are finished."""
    causes: dict[str, list[str]] = {}
    for outcome in outcomes:
        if not outcome.stored:
            causes.setdefault(outcome.error, []).append(outcome.run.label)
    if not causes:
        return ""
    head = (
        f"{sum(map(len, causes.values())):,} of {counted(len(outcomes), 'run')} failed. "
        "Mend the cause, and the same command continues them."
    )
    return "\n\n".join([head, *(f"{'; '.join(runs)}:\n{cause}" for cause, runs in causes.items())])
