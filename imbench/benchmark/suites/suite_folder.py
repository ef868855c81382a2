"""A suite's folder holds its runs. One that the suite's file no longer describes is set aside."""

import itertools
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from imbench.adapters.model import Model
from imbench.adapters.reads import Reads, hub_commits
from imbench.benchmark.pipeline import run_identity
from imbench.benchmark.predictions import model_changes
from imbench.benchmark.predictions.model_changes import ModelCheck
from imbench.benchmark.store import run_folder
from imbench.benchmark.store.provenance import RunRecord
from imbench.benchmark.suites.planning import PlannedRun
from imbench.formats.typed import Record
from imbench.manifests.digests import content_digest, file_checksum
from imbench.scoring.pages import matching_signature

RUNS = "runs"
SITE = "site"
REPLACED = "replaced"
RECORD = "suite-runs.json"
_LOCK = ".suite.lock"

Facts = dict[str, str]
Checksum = Callable[[Path], str | None]


class SuiteRecord(Record, frozen=True):
    format: int
    runs: dict[str, Facts]
    """This says what each run's scores depend on, by the name of its folder."""


@dataclass(frozen=True)
class SetAside:
    """A run's folder was saved at `place`, because the things in `changed` are now different."""

    run: PlannedRun
    changed: list[str]
    place: Path
    keeps_predictions: bool


@contextmanager
def hold(out: Path) -> Iterator[None]:
    """Keep any other suite out of the folder."""
    (out / RUNS).mkdir(parents=True, exist_ok=True)
    with run_folder.only_writer(out / _LOCK, "suite"):
        yield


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
    # Last, so that no run is on record with facts that it was not made under.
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
    """This names what keeps a model's stored predictions from standing, without loading it."""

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
            run_folder.write_json(folder / run_folder.RECORD, replace(stored, identity=before))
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
