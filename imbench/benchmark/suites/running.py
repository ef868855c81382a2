"""Do a suite's runs in its folder, and set aside those that its file no longer describes."""

import itertools
import json
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

from msgspec import structs

from imbench.adapters.host import KeptHost
from imbench.adapters.model import Model
from imbench.adapters.reads import Reads, hub_commits
from imbench.benchmark.job import reach_cluster
from imbench.benchmark.pipeline import run_identity, run_model, score_path
from imbench.benchmark.predictions import model_changes
from imbench.benchmark.predictions.model_changes import ModelCheck
from imbench.benchmark.predictions.predicting import Predicting
from imbench.benchmark.store import run_folder
from imbench.benchmark.store.provenance import RunRecord
from imbench.benchmark.store.stored_run import StoredRun, load_run
from imbench.benchmark.suites.planning import PlannedRun, plan_runs
from imbench.benchmark.suites.suite_file import Resolver, read_suite
from imbench.errors import ImbenchError
from imbench.formats.typed import Record
from imbench.manifests.digests import content_digest, file_checksum
from imbench.plurals import counted
from imbench.progress import Progress
from imbench.scoring.pages import matching_signature
from imbench.scoring.scorer import Scorer

if TYPE_CHECKING:
    from imbench.benchmark.cluster.client import Cluster


RUNS = "runs"
SITE = "site"
REPLACED = "replaced"
RECORD = "suite-runs.json"
_LOCK = ".suite.lock"


_STAGE = "suite"

Facts = dict[str, str]
Checksum = Callable[[Path], str | None]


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
class RunOutcome:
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
class SetAside:
    """A run's folder was saved at `place`, because the things in `changed` are now different."""

    run: PlannedRun
    changed: list[str]
    place: Path
    keeps_predictions: bool


@dataclass(frozen=True)
class KeptUnchecked:
    """A finished run was kept, though its model depends on things that cannot be checked."""

    run: PlannedRun
    stored: StoredRun
    causes: list[str]


@dataclass(frozen=True)
class Ended:
    outcome: RunOutcome
    number: int
    total: int


Event = Started | SetAside | KeptUnchecked | Ended


class OpenSuite:
    """A suite that has passed its checks. Its Scorers stay open until `stack` is closed."""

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

    def complete(self) -> list[RunOutcome]:
        """Do the unfinished runs, even after one fails. Return the outcome of each of `runs`."""
        job = self._job
        (job.out / RUNS).mkdir(parents=True, exist_ok=True)
        self._stack.enter_context(run_folder.only_writer(job.out / _LOCK, "suite"))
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
            self._cluster.start_trials(scorer)
            self._cluster.require_trials_passed()

    def _earlier(self, run: PlannedRun) -> RunOutcome | None:
        """Return the outcome of a run that needs no more work."""
        folder = folder_of(run, self._job.out)
        if not (folder / run_folder.SUMMARY).exists():
            return None
        stored = load_run(folder)
        retry = self._job.retry_failed and not isinstance(run.source, Path)
        if retry and stored.summary.failed_rows:
            return None
        return RunOutcome(run, folder, stored)

    def _do(self, run: PlannedRun, host: KeptHost, progress: Progress) -> RunOutcome:
        folder = folder_of(run, self._job.out)
        job = replace(run.job, out=folder, progress=progress, cluster=self._cluster)
        try:
            if isinstance(run.source, Path):
                return RunOutcome(run, folder, cast(StoredRun, score_path(job, run.source)))
            how = Predicting(run.source, run.limit, self._job.retry_failed, host=host.lend)
            return RunOutcome(run, folder, run_model(job, how))
        except ImbenchError as error:
            return RunOutcome(run, folder, error=str(error))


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


def describe_failures(outcomes: Sequence[RunOutcome]) -> str:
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


class SuiteRecord(Record, frozen=True):
    format: int
    runs: dict[str, Facts]
    """This says what each run's scores depend on, by the name of its folder."""


def folder_of(run: PlannedRun, out: Path) -> Path:
    return out / RUNS / run.folder_name


def set_aside_changed(
    runs: Sequence[PlannedRun], out: Path, notify: Callable[[SetAside], None], *, on_cluster: bool
) -> dict[Path, list[str]]:
    """Leave in `runs` only what these runs can keep or continue. No prediction is deleted.

    Return, by folder, what each kept run depends on that imbench cannot check.
    """
    path = out / RECORD
    known = run_folder.read_json(path, SuiteRecord).runs if path.exists() else {}
    checksum, checker = cache(file_checksum), _ModelChecker(runs, out, on_cluster=on_cluster)
    unseen = {}
    for run in runs:
        folder, facts = folder_of(run, out), _scoring_facts(run, checksum)
        before, known[folder.name] = known.get(folder.name, {}), facts
        if not (folder / run_folder.RECORD).exists():
            continue
        changed, rescored = run_folder.changed_keys(before, facts), []
        if isinstance(run.source, Model):
            check = checker.check(run, run.source, folder)
            rescored, changed = changed, check.changed[:5]
            unseen[folder] = [] if changed else check.unseen
        if changed and _is_blank(folder):
            shutil.rmtree(folder)
        elif changed:
            place = folder.rename(_free_place(out, folder.name))
            notify(SetAside(run, changed, place, keeps_predictions=False))
        elif rescored and (folder / run_folder.SUMMARY).exists():
            place = shutil.copytree(folder, _free_place(out, folder.name))
            (folder / run_folder.SUMMARY).unlink()
            notify(SetAside(run, rescored, place, keeps_predictions=True))
    # Written last, so that the record never lists new facts for a run made with the old ones.
    run_folder.write_json(path, SuiteRecord(run_folder.FORMAT, known))
    return unseen


def _scoring_facts(run: PlannedRun, checksum: Checksum) -> Facts:
    job, dataset = run.job, run.rows
    attributed = (row for row in dataset.samples if row.attributes)
    facts = {
        "scoring": job.scorer.recipe.label,
        "data": json.dumps([dataset.name, dataset.split, dataset.digest]),
        "subsets": content_digest((row.id, json.dumps(row.attributes)) for row in attributed),
        "errata": job.errata.digest if job.errata else "",
        **(job.declared or {}),
    }
    if job.pages:
        facts["pages"] = matching_signature(job.scorer.protocol.page_rules)
    if isinstance(run.source, Path):
        files = [run.source, *sorted(run.source.rglob("*"))]
        named = ((str(file.relative_to(run.source)), checksum(file)) for file in files)
        facts["predictions"] = content_digest(named)
        facts["columns or encoding"] = json.dumps([job.tables.columns, job.tables.encoding])
    return facts


class _ModelChecker:
    """Finds what has changed in a model since its stored predictions, without loading it."""

    def __init__(self, runs: Sequence[PlannedRun], out: Path, *, on_cluster: bool) -> None:
        self._on_cluster, self._hub_commit = on_cluster, hub_commits()
        # One run may write a cache that the next one only reads.
        self._outputs: dict[Path, dict[str, str]] = {}
        for run in runs:
            record = model_changes.read_worker_record(folder_of(run, out))
            if isinstance(run.source, Model) and record and record.reads:
                home = run.source.adapter.parent
                self._outputs.setdefault(home, {}).update(record.reads.written)

    def check(self, run: PlannedRun, model: Model, folder: Path) -> ModelCheck:
        now = run_identity(model, run.rows.perturbed(run.perturbation))
        stored = run_folder.read_json(folder / run_folder.RECORD, RunRecord)
        if changed := model_changes.changed_identity(stored.identity, now, model):
            return ModelCheck(changed, [])
        before = model_changes.upgraded_identity(stored.identity, now, model)
        if before != stored.identity:  # From now on, a change to any option is noticed.
            run_folder.write_json(
                folder / run_folder.RECORD, structs.replace(stored, identity=before)
            )
        if not (record := model_changes.read_worker_record(folder)):
            return ModelCheck([], [])
        outputs = Reads(written=self._outputs.get(model.adapter.parent, {}))
        return model_changes.check_model(
            record, model, outputs, self._hub_commit, on_cluster=self._on_cluster
        )


def _is_blank(folder: Path) -> bool:
    """Tell whether a run stopped before its first row, as one does whose model cannot load."""
    records = run_folder.RECORD, run_folder.WORKER, run_folder.MODEL_LOG
    return all(path.name in records or not path.stat().st_size for path in folder.iterdir())


def _free_place(out: Path, name: str) -> Path:
    (out / REPLACED).mkdir(exist_ok=True)
    places = (out / REPLACED / f"{name}--{number}" for number in itertools.count(1))
    return next(place for place in places if not place.exists())
