"""Run and score jobs whose model, predictions or references are Python objects."""

import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from PIL import Image

from imbench.adapters import worker
from imbench.adapters.feeding import SPREAD_ROWS, spread_first, unreadable
from imbench.adapters.messages import PredictReply, read_reply
from imbench.adapters.model import LONGEST_PAGE
from imbench.adapters.prediction import Prediction
from imbench.benchmark.job import Job, limited, model_inputs
from imbench.benchmark.pipeline import Result, score_entries
from imbench.benchmark.predictions.files import Entry, entries_digest, numbered, table_entries
from imbench.benchmark.predictions.page_files import read_pages
from imbench.benchmark.predictions.predicting import require_an_image, warn_of_gaps
from imbench.benchmark.store.provenance import ModelRecord, Provenance
from imbench.benchmark.store.run_folder import require_usable
from imbench.errors import InputError, SetupError
from imbench.formats.memory_tables import Records, memory_table
from imbench.latex.tokens import MAX_CHARACTERS
from imbench.manifests.dataset import DEFAULT_SPLIT, Dataset, Sample
from imbench.manifests.describing import NO_OPTIONS
from imbench.manifests.digests import content_digest
from imbench.manifests.images.loading import ImageError, load_image
from imbench.plurals import counted
from imbench.scoring.scorer import References, as_samples, as_texts


def run_callable(
    job: Job, model: Callable[[Any], Any], limit: int | None, batch_size: int | None
) -> Result:
    if job.out:
        require_usable(job.out, {})
    with job.started() as job:
        whole = job.load(need_images=True)
        dataset = limited(whole, limit)
        images = model_inputs(dataset).samples
        require_an_image(images)
        warn_of_gaps(dataset)
        longest = LONGEST_PAGE if job.pages else MAX_CHARACTERS
        with _seeded(job.seed):
            predictions = list(_call_model(model, images, batch_size, longest))
        name = getattr(model, "__name__", type(model).__name__)
        return _score(job, dataset, numbered(predictions), name, partial=dataset is not whole)


def _call_model(
    model: Callable[[Any], Any], samples: Sequence[Sample], batch_size: int | None, longest: int
) -> Iterator[Prediction]:
    """Call the model on the caller's thread, where its `no_grad` and its choice of device hold.

    With a `batch_size` the model takes and returns lists.
    """
    adapter, step = SimpleNamespace(predict=model, predict_batch=model), batch_size or 1
    failures: list[Prediction] = []
    works, order = False, spread_first(samples)
    for start in range(0, len(order), step):
        images = {}
        for sample in order[start : start + step]:
            try:
                images[sample.id] = load_image(sample)
            except ImageError as error:
                yield unreadable(sample, error)
        for prediction in (
            _answer(adapter, images, batch_size is not None, longest) if images else ()
        ):
            works |= prediction.answered
            if not works:
                failures.append(prediction)
            yield prediction
        if failures and not works and (len(failures) >= SPREAD_ROWS or start + step >= len(order)):
            raise SetupError(
                f"The model failed on every image that it was given ({len(failures)}). "
                f"On {failures[-1].id}:\n{failures[-1].error}"
            )


def _answer(
    adapter: Any, images: dict[str, Image.Image], batched: bool, longest: int
) -> list[Prediction]:
    try:
        content = worker.predict(
            adapter, [image.copy() for image in images.values()], batched, longest
        )
    except Exception as error:
        if worker.failure(error)["kind"] in ("fatal", "disk", "crash"):
            raise
        if len(images) == 1:
            return [Prediction(name, "", "error", error=worker.describe(error)) for name in images]
    else:
        reply = read_reply(content, PredictReply)
        if stops := [result.stop for result in reply.rows if result.stop is not None]:
            raise SetupError(f"The model stopped the run:\n{stops[0]}")
        rows = zip(images, reply.rows, strict=True)
        return [row.prediction(name, reply.seconds) for name, row in rows]
    return [
        row
        for name, image in images.items()
        for row in _answer(adapter, {name: image}, batched, longest)
    ]


@contextmanager
def _seeded(seed: int | None) -> Iterator[None]:
    """Seed the generators for a while. Left seeded, a training loop would repeat its shuffles."""
    with ExitStack() as stack:
        if seed is not None:
            stack.callback(random.setstate, random.getstate())
            stack.callback(np.random.set_state, np.random.get_state())
            if torch := sys.modules.get("torch"):
                gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
                stack.enter_context(torch.random.fork_rng(gpus))
            worker.seed_libraries(seed)
        yield


def score_table(job: Job, records: Records, references: References | None) -> Result:
    table = memory_table("predictions", records, job.tables.columns)
    with job.started() as job:
        dataset = (
            job.load_with(job.tables, need_images=False)
            if references is None
            else _dataset_of(job, references)
        )
        if job.pages:
            entries = read_pages(table, dataset, job.tables)
        else:
            entries = table_entries(table.rows(), table.path, dataset, job.tables)
        return _score(job, dataset, entries, "predictions", partial=False)


def score_texts(
    job: Job, texts: Iterable[str] | Mapping[str, str], references: References | None
) -> Result:
    with job.started() as job:
        dataset = (
            job.load(need_images=False) if references is None else _dataset_of(job, references)
        )
        if isinstance(texts, Mapping):
            ids, given = list(map(str, texts)), as_texts(texts.values(), "predictions")
        else:
            ids = [sample.id for sample in dataset.pages or dataset.samples]
            given = as_texts(texts, "predictions")
        if len(given) != len(ids):
            kind = "page" if dataset.pages else "reference"
            raise InputError(
                f"Got {counted(len(given), 'prediction')} for {counted(len(ids), kind)}."
            )
        entries = numbered(map(Prediction, ids, given))
        return _score(job, dataset, entries, "predictions", partial=False)


def _dataset_of(job: Job, references: References) -> Dataset:
    if job.pages:
        texts = as_texts(references, "references")
        rows = [{"id": str(i), "reference": text} for i, text in enumerate(texts)]
        table = memory_table("references", rows, ())
        return replace(job, records=table).load_with(NO_OPTIONS, need_images=False)
    if not (samples := tuple(as_samples(references))):
        raise InputError("There are no references.")
    digest = content_digest((row.id, row.reference, *row.other_references) for row in samples)
    return job.checked(Dataset("references", DEFAULT_SPLIT, samples, digest))


def _score(
    job: Job, dataset: Dataset, entries: Sequence[Entry], name: str, *, partial: bool
) -> Result:
    provenance = Provenance(ModelRecord(name, entries_digest(entries)), partial)
    return score_entries(job, dataset, Path("<predictions in memory>"), entries, provenance)
