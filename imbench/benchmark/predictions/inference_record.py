"""These functions give what a summary says about how its predictions were made, and how fast."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from imbench.adapters.model import Model
from imbench.adapters.prediction import Prediction
from imbench.adapters.redaction import redact_data, secrets_of
from imbench.benchmark.store.provenance import Inference, ModelRecord, RetryCount, WorkerRecord
from imbench.benchmark.store.summary import Latency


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
