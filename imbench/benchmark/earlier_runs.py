"""A repeated `run` finds the run that it made before, so that no answer is paid for twice."""

import json
import logging
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from imbench import __version__
from imbench.adapters.read_tracker import SERVER
from imbench.adapters.reads import Reads, hub_commits
from imbench.benchmark.job import Job
from imbench.benchmark.predictions import model_changes
from imbench.benchmark.predictions.predicting import Predicting
from imbench.benchmark.store import run_folder
from imbench.benchmark.store.provenance import Inputs, RunRecord, WorkerRecord
from imbench.benchmark.store.stored_run import load_run
from imbench.errors import InputError
from imbench.manifests.dataset import Dataset
from imbench.manifests.digests import content_digest
from imbench.storage import replacing

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EarlierRun:
    folder: Path
    inputs: Inputs
    worker: WorkerRecord
    data_digest: str

    @property
    def started(self) -> str:
        return self.worker.launches[-1].started

    def copy_predictions(self, folder: Path) -> None:
        """The predictions come last, so that none is there without its record."""
        for name in run_folder.WORKER, run_folder.PREDICTIONS:
            with replacing(folder / name) as scratch:
                shutil.copyfile(self.folder / name, scratch)


def running_digest(job: Job, how: Predicting) -> str:
    """Sum up the settings that can change a run's answers or times, apart from its identity."""
    model = how.model
    facts: list[object] = [model.attention, how.repeat_check]
    if model.device != "remote":
        facts += [model.device, model.batch_size, model.timeout, model.python, bool(job.cluster)]
    if not model.is_builtin:
        # An adapter may take its weights or its settings from the environment.
        words = set(re.findall(r"\w\w+", model.adapter.read_text(errors="replace")))
        facts += sorted(pair for pair in os.environ.items() if pair[0] in words)
    # Six digits show a change, and are too few to tell which key a variable held.
    return content_digest([[json.dumps(facts)]])[:6] if any(facts) else ""


def scoring_digest(job: Job, dataset: Dataset) -> str:
    """Sum up what a run's summary depends on, apart from its predictions and its rows."""
    facts = [
        *(__version__, job.scorer.protocol.name, job.scorer.recipe.label, job.declared),
        *(job.errata and job.errata.digest, job.train_data is None, dataset.name, dataset.split),
        [row.attributes for row in dataset.samples],
    ]
    return content_digest([[json.dumps(facts)]])


def run_to_reuse(
    job: Job, how: Predicting, identity: Mapping[str, str], inputs: Inputs, new: Path
) -> EarlierRun | None:
    """Return the latest finished run of this model on this data, unless the model has changed.

    Either way, tell the user of that run. `new` is the folder that a new run would get.
    """
    finished = list(_finished_runs(identity, inputs, how))
    runs = sorted(
        (run for run in finished if run.data_digest == identity["data"]),
        key=lambda run: (
            run.inputs.running == inputs.running,
            run.started,
            run.inputs.scoring == inputs.scoring,
            (run.folder / run_folder.SUMMARY).stat().st_mtime,
        ),
    )
    if not runs:
        if not how.limit:
            _tell_of_changed_data(job, finished)
        return None
    run = runs[-1]
    exists = f"This model ran on this data on {run.started[:10]}. That run is in {run.folder}."
    check = model_changes.check_model(
        run.worker, how.model, Reads(), hub_commits(), on_cluster=bool(job.cluster)
    )
    if check.changed or run.inputs.running != inputs.running:
        changed = ", ".join(check.changed[:5]) or "its settings or its environment"
        _log.warning(f"{exists} It runs again, because this changed: {changed}.")
        return None
    same = is_scored_alike(job, run, inputs) and not how.retry_failed
    lines = [exists, "Its scores are shown again." if same else "Its answers are used again."]
    if check.unseen:
        what = "the model behind the server" if SERVER in check.unseen else check.unseen[0]
        lines.append(f"imbench cannot tell whether {what} has changed since then.")
    free = shlex.quote(str(new)) if same else "NEW_FOLDER"
    _log.warning(f"{lines[0]}\n{' '.join(lines[1:])}\nTo call the model again, add --out {free}")
    return run


def _tell_of_changed_data(job: Job, finished: Sequence[EarlierRun]) -> None:
    """Someone who has only corrected labels does not need to call the model again."""
    protocol = job.scorer.protocol
    options = "--data", job.source, "--protocol", "FILE" if protocol.digest else protocol.name
    for run in sorted(finished, key=lambda run: run.started, reverse=True):
        with suppress(InputError):
            if not load_run(run.folder).summary.partial:
                words = "imbench", "score", "--predictions", str(run.folder), *options
                _log.warning(
                    f"This model ran on {job.source} before that changed, and now runs again. "
                    "If only labels changed, press Ctrl-C and score the earlier answers:\n"
                    f"  {shlex.join(words)}"
                )
                return


def is_scored_alike(job: Job, run: EarlierRun, inputs: Inputs) -> bool:
    """Training data may have changed under the same name, so it is always read again."""
    return run.inputs.scoring == inputs.scoring and job.train_data is None


def _finished_runs(
    identity: Mapping[str, str], inputs: Inputs, how: Predicting
) -> Iterator[EarlierRun]:
    """Yield the runs of this model on these rows, or on an earlier state of the same file."""
    for summary in Path("runs").glob(f"*/{run_folder.SUMMARY}"):
        folder = summary.parent
        with suppress(InputError):  # A damaged run must not stop a new one.
            record = run_folder.read_json(folder / run_folder.RECORD, RunRecord)
            digest = record.identity.get("data", "")
            same_file = (record.inputs.data, record.inputs.split) == (inputs.data, inputs.split)
            if digest != identity["data"] and not same_file:
                continue
            worker = model_changes.read_worker_record(folder)
            changed = model_changes.changed_identity(
                record.identity, {**identity, "data": digest}, how.model
            )
            if worker and worker.launches and not changed:
                yield EarlierRun(folder, record.inputs, worker, digest)
