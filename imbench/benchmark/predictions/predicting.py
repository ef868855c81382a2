"""Get a prediction for every row into a run's journal, and record how they were made."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path

import numpy as np
from msgspec.structs import asdict, replace

from imbench.adapters.host import Host, this_machine
from imbench.adapters.model import Model
from imbench.adapters.prediction import Prediction
from imbench.adapters.reads import Reads
from imbench.adapters.redaction import redact_data, secrets_of
from imbench.adapters.replica import WorkerStarter
from imbench.benchmark.predictions import model_changes
from imbench.benchmark.store import run_folder
from imbench.benchmark.store.provenance import (
    Inference,
    Launch,
    ModelRecord,
    RepeatCheck,
    Retry,
    RetryCount,
    WorkerRecord,
)
from imbench.benchmark.store.summary import Latency
from imbench.errors import InputError
from imbench.manifests.dataset import Dataset, Sample
from imbench.manifests.images.loading import ImageError, has_image_file, load_image
from imbench.plurals import counted
from imbench.progress import Progress


def model_record(model: Model, record: WorkerRecord) -> ModelRecord:
    last = record.launches[-1]
    return ModelRecord(
        name=model.name,
        digest=model.digest_with_files(record.reads),
        options=model.public_options(),
        seed=model.seed,
        files=record.files,
        device=last.device,
        device_name=last.device_name,
        python=last.python,
        libraries=last.libraries,
        details=redact_data(last.details, secrets_of(model.options)),
    )


def inference_record(record: WorkerRecord) -> Inference:
    launches = record.launches
    rows = sum(launch.rows or 0 for launch in launches)
    seconds = sum(launch.seconds or 0 for launch in launches if launch.rows)
    return Inference(
        rows_per_second=rows / seconds if seconds else None,
        peak_device_bytes=max(launch.peak_device_bytes or 0 for launch in launches) or None,
        batch_size=min(launch.batch_size for launch in launches),
        workers=launches[-1].workers,
        workers_lost=sum(launch.workers_lost for launch in launches),
        launches=len(launches),
        retries=[RetryCount(retry.started, len(retry.rows)) for retry in record.retries],
        repeat_check=record.repeat_check,
        times_calls=True,
    )


def latency_record(predictions: Sequence[Prediction]) -> Latency | None:
    """Describe the rows' times, if any was timed. A row's time is that of its whole batch."""
    seconds = [row.seconds for row in predictions if row.seconds is not None]
    if not seconds:
        return None
    p50, p90, p95, p99 = np.percentile(seconds, [50, 90, 95, 99]).tolist()
    return Latency(p50, p90, p95, p99, float(np.mean(seconds)))


def total_usage(predictions: Sequence[Prediction]) -> dict[str, float]:
    usage: Counter[str] = Counter()
    for prediction in predictions:
        usage.update(prediction.usage)
    return dict(usage)


RenderAhead = Callable[[Sequence[Prediction]], None]

_RENDER_AHEAD_ROWS = 500


@dataclass(frozen=True)
class Predicting:
    """This says how to run a model."""

    model: Model
    limit: int | None = None
    retry_failed: bool = False
    repeat_check: int = 0
    """This many rows are predicted again, to see whether the model is deterministic."""
    places: Sequence[WorkerStarter] = (this_machine,)
    host: Callable[[Model, Path, Sequence[WorkerStarter]], AbstractContextManager[Host]] = Host
    """This loads the model, or lends one that is loaded."""


def predict_all(
    folder: Path,
    samples: Sequence[Sample],
    how: Predicting,
    progress: Progress,
    render_ahead: RenderAhead,
) -> WorkerRecord:
    """Complete the journal, and return the record of how it was made."""
    path = folder / run_folder.WORKER
    fresh = WorkerRecord(run_folder.FORMAT, files={}, launches=[], retries=[])
    record = model_changes.read_worker_record(folder) or fresh
    before = run_folder.reopen_journal(folder)
    reads = model_changes.stored_reads(record) if before else Reads()
    on_cluster = this_machine not in how.places
    _require_unchanged(folder, model_changes.changed_files(reads, how.model, on_cluster=on_cluster))
    kept = [row for row in before if row.answered or not how.retry_failed]
    done = {row.id: row for row in kept}
    waiting = [sample for sample in samples if sample.id not in done]
    if not waiting and not how.repeat_check:
        return record

    with how.host(how.model, folder / run_folder.MODEL_LOG, how.places) as host:
        if before:
            changed = model_changes.changed_on_loading(record, host.reads[0], host.commit)
            _require_unchanged(folder, changed)
        record = _with_reads(replace(record, reads=reads), host)
        started = run_folder.timestamp()
        if len(kept) < len(before):
            failed: dict[str, str] = {row.id: row.status for row in before if not row.answered}
            record.retries.append(Retry(started, failed))
        launch = Launch(started=started, rows_before=len(kept), **asdict(host.info))
        record.launches.append(launch)
        run_folder.write_json(path, record)
        run_folder.reopen(folder)
        if len(kept) < len(before):
            run_folder.write_predictions(folder, kept)

        good = next((s for s in samples if s.id in done and done[s.id].answered), None)
        # On the CPU, TeX would take the model's cores.
        ahead = render_ahead if launch.device not in ("cpu", None) else None
        start = time.perf_counter()

        def record_reads(answers: Iterator[Prediction]) -> Iterator[Prediction]:
            """Put a file on record before any row that depends on it, in case of a kill."""
            nonlocal record
            saved: list[Reads] = []
            for answer in answers:
                if (latest := host.reads) != saved:
                    saved, record = latest, _with_reads(record, host)
                    run_folder.write_json(path, record)
                yield answer

        with closing(host.predict(waiting, good)) as answers:
            watched = _watch(record_reads(answers), len(kept), len(samples), progress, ahead)
            run_folder.append_predictions(folder, watched)
        launch = replace(launch, rows=len(waiting), seconds=time.perf_counter() - start)
        if how.repeat_check:
            check = _repeat(host, samples, run_folder.read_journal(folder), how)
            record = replace(record, repeat_check=check)
        record = _with_reads(record, host)
        record.launches[-1] = replace(launch, **asdict(host.info))
        run_folder.write_json(path, record)
    return record


def require_an_image(samples: Sequence[Sample]) -> None:
    """Refuse data with no readable image, on which any model would get a score of nothing."""
    first_error = None
    for sample in samples:
        try:
            load_image(sample)
        except ImageError as error:
            first_error = first_error or error
        else:
            return
    raise InputError(f"None of the dataset's images can be read. {first_error}")


def warn_of_gaps(dataset: Dataset) -> None:
    """Say which rows no model can get right, while the user can still stop and mend them."""
    rows, inputs = dataset.samples, dataset.pages or dataset.samples
    absent = [one.id for one in inputs if not has_image_file(one)]
    blank = [] if dataset.names_only else [row.id for row in rows if not row.reference.strip()]
    lines = []
    if absent:
        total = counted(len(inputs), "page" if dataset.pages else "row")
        lines.append(f"No image file: {len(absent):,} of {total} ({_some(absent)}).")
    if blank:
        lines.append(
            f"Blank label: {len(blank):,} of {counted(len(rows), 'row')} ({_some(blank)})."
        )
    if not lines:
        return
    if dataset.names_only:
        lines.append("They count as failed.")
    else:
        unusable = {*absent, *blank}
        lost = sum((row.page or row.id) in unusable for row in rows)
        lines.append(
            f"They count as wrong, so at most {len(rows) - lost:,} of "
            f"{counted(len(rows), 'formula')} can be right ({1 - lost / len(rows):.1%})."
        )
    logging.getLogger(__name__).warning("\n".join(lines))


def _some(ids: Sequence[str]) -> str:
    return ", ".join([*ids[:3], "..."] if ids[3:] else ids)


def _watch(
    answers: Iterator[Prediction],
    done: int,
    total: int,
    progress: Progress,
    render_ahead: RenderAhead | None,
) -> Iterator[Prediction]:
    progress("predict", done, total)
    recent = []
    for count, prediction in enumerate(answers, done + 1):
        yield prediction
        progress("predict", count, total)
        recent.append(prediction)
        if len(recent) == _RENDER_AHEAD_ROWS:
            if render_ahead:
                render_ahead(recent)
            recent = []


def _repeat(
    host: Host, samples: Sequence[Sample], predictions: Sequence[Prediction], how: Predicting
) -> RepeatCheck:
    """Predict each row twice running, alone, which tells chance from the effect of a batch."""
    texts = {row.id: row.text for row in predictions if row.answered}
    answered = [sample for sample in samples if sample.id in texts]
    chosen = answered[:: max(1, len(answered) // how.repeat_check)][: how.repeat_check]
    unstable, batch_dependent = [], []
    for sample in chosen:
        first, second = (host.answer_alone(sample).text for _ in range(2))
        if first != second:
            unstable.append(sample.id)
        elif first != texts[sample.id]:
            batch_dependent.append(sample.id)
    return RepeatCheck(len(chosen), unstable, batch_dependent)


def _with_reads(record: WorkerRecord, host: Host) -> WorkerRecord:
    reads = reduce(or_, host.reads, record.reads or Reads())
    commit = {"commit": host.commit} if host.commit else {}
    return replace(record, files={**reads.checksums(), **commit}, reads=reads)


def _require_unchanged(folder: Path, changed: Sequence[str]) -> None:
    if changed:
        raise InputError(
            f"The run in {folder} cannot continue, because the model changed: "
            f"{', '.join(changed[:5])}. Restore it, or choose another --out."
        )
