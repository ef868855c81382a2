"""What a summary says about how its predictions were made, and how fast."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from imbench.adapters.model import Model
from imbench.adapters.prediction import Prediction

_ENVIRONMENT = ("device", "device_name", "python", "libraries", "details")


def model_record(model: Model, record: Mapping[str, Any]) -> dict[str, Any]:
    last = record["sittings"][-1]
    environment = {key: last[key] for key in _ENVIRONMENT if key in last}
    return {**model.describe(), "files": record["files"], **environment}


def inference_record(record: Mapping[str, Any]) -> dict[str, Any]:
    sittings = record["sittings"]
    # A sitting that was killed never wrote down its time.
    timed = [sitting for sitting in sittings if sitting.get("rows")]
    seconds = sum(sitting["seconds"] for sitting in timed)
    return {
        "rows_per_second": sum(sitting["rows"] for sitting in timed) / seconds if timed else None,
        "peak_device_bytes": max(s["peak_device_bytes"] or 0 for s in sittings) or None,
        "batch_size": min(sitting["batch_size"] for sitting in sittings),
        "workers": sittings[-1]["workers"],
        "workers_lost": sum(sitting["workers_lost"] for sitting in sittings),
        "sittings": len(sittings),
        "retries": [{"started": r["started"], "rows": len(r["rows"])} for r in record["retries"]],
        "repeat_check": record.get("repeat_check"),
    }


def cost_record(predictions: Sequence[Prediction]) -> dict[str, Any]:
    """A row's time is its share of its batch's."""
    usage: Counter[str] = Counter()
    for prediction in predictions:
        usage.update(prediction.usage)
    latency = None
    if seconds := [row.seconds for row in predictions if row.seconds is not None]:
        percentiles = np.percentile(seconds, [50, 90, 95, 99]).tolist()
        latency = dict(zip(("p50", "p90", "p95", "p99"), percentiles, strict=True))
        latency["mean"] = float(np.mean(seconds))
    return {"latency": latency, "usage": dict(usage)}
