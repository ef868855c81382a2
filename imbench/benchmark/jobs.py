"""The jobs: run a model and score it, or score a file of predictions or a stored run."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from imbench.adapters.host import Host
from imbench.adapters.model import Model
from imbench.adapters.prediction import Prediction
from imbench.benchmark import run_folder
from imbench.benchmark.demo import DEMO, load_data
from imbench.benchmark.evaluation import evaluate
from imbench.benchmark.instruments import Instruments, Scoring, open_instruments
from imbench.benchmark.matching import match
from imbench.benchmark.prediction_files import Entry, read_predictions
from imbench.benchmark.stored_run import load_run
from imbench.errors import InputError
from imbench.manifests.dataset import Dataset, Sample
from imbench.manifests.digests import file_checksum
from imbench.manifests.loading import first_rows
from imbench.manifests.manifest import builtin_manifests
from imbench.progress import Progress


@dataclass(frozen=True)
class Job:
    scoring: Scoring
    progress: Progress
    data: str | None = None
    """None for the protocol's own dataset."""
    split: str | None = None
    out: Path | None = None
    command: str = ""


def run_model(job: Job, model: Model, limit: int | None = None) -> Path:
    """Returns the run's folder. The same job continues where an earlier one stopped."""
    with open_instruments(job.scoring) as instruments:
        whole = _load(job, need_images=True)
        dataset = first_rows(whole, limit) if limit else whole
        identity = {"model": model.digest, "options": json.dumps(model.describe()["options"])}
        identity |= {"data": dataset.digest}
        folder = _folder(job, model.name, identity)
        with run_folder.claim(folder, identity, _inputs(job, dataset)):
            done = {entry.prediction.id for entry in run_folder.read_journal(folder)}
            if waiting := [sample for sample in dataset.samples if sample.id not in done]:
                with Host(model, folder / run_folder.MODEL_LOG) as host:
                    run_folder.write_json(folder / run_folder.WORKER, {"format": 1, **host.info})
                    run_folder.append_predictions(folder, _predict(job, host, waiting, len(done)))
            entries = run_folder.read_journal(folder)
            matched = match(dataset, entries, folder / run_folder.PREDICTIONS)
            worker = run_folder.read_json(folder / run_folder.WORKER)
            del worker["format"]
            provenance = {
                "model": {**model.describe(), **worker},
                "partial": dataset is not whole,
                "command": job.command,
            }
            evaluate(folder, dataset, matched, job.scoring, instruments, provenance, job.progress)
    return folder


def score_file(job: Job, path: Path) -> Path:
    """Returns the run's folder."""
    entries = read_predictions(path)
    with open_instruments(job.scoring) as instruments:
        dataset = _load(job, need_images=False)
        model = {"name": path.stem, "digest": file_checksum(path)}
        return _score(job, instruments, dataset, path, entries, {"model": model, "partial": False})


def score_run(job: Job, folder: Path) -> Path:
    """Scores a finished run's predictions again, into a new folder, which it returns."""
    stored = load_run(folder)
    before, path = stored.summary, folder / run_folder.PREDICTIONS
    entries = read_predictions(path)
    data = job.data or stored.data()
    if not job.data and not _is_builtin(data) and not Path(data).exists():
        raise InputError(f"The data of {folder} was {data}, which is not there. Give --data.")
    placed = replace(job, data=data, split=job.split or before["dataset"]["split"])
    with open_instruments(job.scoring) as instruments:
        dataset = _load(placed, need_images=False)
        first = first_rows(dataset, before["n"])
        if first.digest == before["dataset"]["digest"]:
            dataset = first
        elif not job.data and dataset.split == before["dataset"]["split"]:
            raise InputError(
                f"{data} has changed since the run in {folder}. "
                "Restore it, or name it with --data to score against it as it is now."
            )
        provenance = {key: before[key] for key in ("model", "partial")}
        provenance["predicted_by"] = before.get("predicted_by", before["command"])
        return _score(placed, instruments, dataset, path, entries, provenance)


def _score(
    job: Job,
    instruments: Instruments,
    dataset: Dataset,
    path: Path,
    entries: Sequence[Entry],
    provenance: dict[str, Any],
) -> Path:
    matched = match(dataset, entries, path)
    identity = {"predictions": file_checksum(path) or "", "data": dataset.digest}
    folder = _folder(job, provenance["model"]["name"], identity)
    with run_folder.claim(folder, identity, _inputs(job, dataset)):
        run_folder.write_predictions(folder, matched.predictions)
        provenance = {**provenance, "command": job.command}
        evaluate(folder, dataset, matched, job.scoring, instruments, provenance, job.progress)
    return folder


def _predict(job: Job, host: Host, samples: Sequence[Sample], done: int) -> Iterator[Prediction]:
    total = done + len(samples)
    job.progress("predict", done, total)
    for count, prediction in enumerate(host.predict(samples), done + 1):
        yield prediction
        job.progress("predict", count, total)


def _load(job: Job, *, need_images: bool) -> Dataset:
    protocol = job.scoring.protocol
    data = protocol.dataset if job.data is None else job.data
    if not data:
        raise InputError(f"The protocol {protocol.name} has no dataset of its own. Give --data.")
    return load_data(data, job.split, need_images=need_images, progress=job.progress)


def _inputs(job: Job, dataset: Dataset) -> dict[str, str]:
    data = job.data or job.scoring.protocol.dataset
    place = data if _is_builtin(data) else str(Path(data).absolute())
    return {"data": place, "split": dataset.split}


def _is_builtin(data: str) -> bool:
    return data == DEMO or data in builtin_manifests()


def _folder(job: Job, name: str, identity: dict[str, str]) -> Path:
    return job.out or run_folder.default_folder(f"{name}-{job.scoring.protocol.name}", identity)
