"""The two jobs: run a model and score it, or score a file of predictions."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imbench.adapters.host import Host
from imbench.adapters.model import Model
from imbench.adapters.prediction import Prediction
from imbench.benchmark import run_folder
from imbench.benchmark.demo import DEMO, load_demo
from imbench.benchmark.evaluation import Scoring, evaluate
from imbench.benchmark.matching import match
from imbench.benchmark.prediction_files import read_predictions
from imbench.errors import InputError
from imbench.manifests.dataset import Dataset, Sample
from imbench.manifests.digests import file_checksum
from imbench.manifests.loading import first_rows, load_dataset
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
    with job.scoring.renderer() as renderer:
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
            evaluate(folder, dataset, matched, job.scoring, renderer, provenance, job.progress)
    return folder


def score_file(job: Job, path: Path) -> Path:
    """Returns the run's folder."""
    entries = read_predictions(path)
    with job.scoring.renderer() as renderer:
        dataset = _load(job, need_images=False)
        matched = match(dataset, entries, path)
        model: dict[str, Any] = {"name": path.stem, "digest": file_checksum(path)}
        identity = {"predictions": model["digest"], "data": dataset.digest}
        folder = _folder(job, path.stem, identity)
        with run_folder.claim(folder, identity, _inputs(job, dataset)):
            run_folder.write_predictions(folder, matched.predictions)
            provenance = {"model": model, "partial": False, "command": job.command}
            evaluate(folder, dataset, matched, job.scoring, renderer, provenance, job.progress)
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
    if data == DEMO:
        return load_demo(job.split, job.scoring.jobs)
    return load_dataset(data, job.split, need_images=need_images, progress=job.progress)


def _inputs(job: Job, dataset: Dataset) -> dict[str, str]:
    return {"data": job.data or job.scoring.protocol.dataset, "split": dataset.split}


def _folder(job: Job, name: str, identity: dict[str, str]) -> Path:
    return job.out or run_folder.default_folder(f"{name}-{job.scoring.protocol.name}", identity)
