"""Jobs whose model, predictions or references are Python objects."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from imbench.adapters.in_process import call_model
from imbench.adapters.prediction import Prediction
from imbench.benchmark.jobs import Job, score_entries
from imbench.benchmark.predictions.files import Entry
from imbench.benchmark.predictions.predicting import require_an_image
from imbench.benchmark.scoring.instruments import Instruments, open_instruments
from imbench.benchmark.store.run_folder import require_usable
from imbench.errors import InputError
from imbench.manifests.dataset import DEFAULT_SPLIT, Dataset, Sample
from imbench.manifests.digests import content_digest
from imbench.manifests.loading import first_rows


def run_callable(
    job: Job, model: Callable[[Any], Any], limit: int | None, batch_size: int | None
) -> Path:
    if job.out:
        require_usable(job.out, {})
    with open_instruments(job.scoring) as instruments:
        whole = job.load(need_images=True)
        dataset = whole if limit is None else first_rows(whole, limit)
        predictions = list(call_model(model, dataset.samples, batch_size))
        require_an_image(predictions)
        name = getattr(model, "__name__", type(model).__name__)
        return _score(job, instruments, dataset, predictions, name, partial=dataset is not whole)


def score_texts(
    job: Job, texts: Sequence[str] | Mapping[str, str], references: Sequence[str] | None
) -> Path:
    if references is not None:
        job = replace(job, data="(a list of references)")
    with open_instruments(job.scoring) as instruments:
        dataset = job.load(need_images=False) if references is None else _of(references)
        if isinstance(texts, Mapping):
            ids, given = list(map(str, texts)), _texts(texts.values(), "predictions")
        else:
            ids, given = [sample.id for sample in dataset.samples], _texts(texts, "predictions")
        if len(given) != len(ids):
            raise InputError(f"There are {len(given):,} predictions for {len(ids):,} references.")
        predictions = list(map(Prediction, ids, given))
        return _score(job, instruments, dataset, predictions, "predictions", partial=False)


def _of(references: Sequence[str]) -> Dataset:
    texts = _texts(references, "references")
    samples = tuple(Sample(str(i), str(i), text, text) for i, text in enumerate(texts))
    digest = content_digest((sample.id, sample.reference) for sample in samples)
    return Dataset("references", DEFAULT_SPLIT, samples, digest)


def _texts(items: Iterable[object], what: str) -> list[str]:
    texts = []
    for i, item in enumerate(items):
        if not isinstance(item, str):
            raise InputError(f"Item {i} of the {what} is {type(item).__name__}, not a string.")
        texts.append(item)
    if not texts:
        raise InputError(f"There are no {what}.")
    return texts


def _score(
    job: Job,
    instruments: Instruments,
    dataset: Dataset,
    predictions: Sequence[Prediction],
    name: str,
    *,
    partial: bool,
) -> Path:
    entries = [Entry(prediction, i) for i, prediction in enumerate(predictions, 1)]
    digest = content_digest((row.id, row.text) for row in predictions)
    provenance = {"model": {"name": name, "digest": digest}, "partial": partial}
    return score_entries(job, instruments, dataset, Path("the predictions"), entries, provenance)
