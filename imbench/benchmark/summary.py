"""`summary.json`: the scores, what they count, and where they came from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from imbench.benchmark.matching import Matched
from imbench.manifests.dataset import Dataset, Sample
from imbench.metrics.intervals import estimate
from imbench.metrics.metric import Floats, Metric
from imbench.metrics.pair import Pair
from imbench.protocols.protocol import Protocol
from imbench.renderers.renderer import NOT_SAFE
from imbench.renderers.toolchain import Toolchain

LISTED_IDS = 200
"""Of each kind, so that the file stays small enough to commit."""


def metric_entries(
    statistics: Mapping[Metric, Floats],
    dataset: Dataset,
    pairs: Sequence[Pair],
    protocol: Protocol,
    toolchain: Toolchain | None,
) -> dict[str, dict[str, Any]]:
    entries = {}
    estimates = estimate(statistics, [sample.reference for sample in dataset.samples])
    for metric, interval in estimates.items():
        signature = [
            f"{metric.name}@{metric.version}",
            f"data:{dataset.digest[:16]}",
            f"split:{dataset.split}",
            f"protocol:{protocol.signature}",
        ]
        if toolchain and metric.evidence != "tokens":
            signature.append(toolchain.signature)
        entries[metric.name] = {**asdict(interval), "signature": "|".join(signature)}
        if metric.reachable:
            ceiling = 100 * sum(map(metric.reachable, pairs)) / len(pairs)
            entries[metric.name]["ceiling"] = ceiling
    return entries


def accounting(matched: Matched) -> dict[str, Any]:
    missing = [row.id for row in matched.predictions if row.status == "missing"]
    return {
        "statuses": dict(Counter(row.status for row in matched.predictions).most_common()),
        "ids": {
            "missing": _listing(missing),
            "repeated": _listing(matched.repeated),
            "unknown": _listing(matched.unknown),
        },
    }


def reference_faults(
    samples: Sequence[Sample], pairs: Sequence[Pair], *, rendered: bool
) -> dict[str, Any]:
    rows = [(sample.id, pair) for sample, pair in zip(samples, pairs, strict=True)]
    faults = {"empty": [name for name, pair in rows if not pair.reference]}
    if rendered:
        faults["unrenderable"] = [name for name, pair in rows if not pair.pictures[0]]
        faults["recovered"] = [
            name for name, pair in rows if pair.pictures[0] and pair.reference_render.error
        ]
    return {kind: _listing(names) for kind, names in faults.items()}


def notes(
    statistics: Mapping[Metric, Floats], pairs: Sequence[Pair], toolchain: Toolchain | None
) -> list[str]:
    found = []
    if toolchain and toolchain.sandbox == "none":
        held = sum(NOT_SAFE in (pair.reference_render, pair.prediction_render) for pair in pairs)
        found.append(
            "This machine has no sandbox, so formulas outside the allow-list were not rendered. "
            f"Rows that count as misses for that reason: {held:,}."
        )
    for metric, rows in statistics.items():
        if metric.name == "bleu" and not metric.value(rows.sum(axis=0)):
            found.append("BLEU is 0 because no four tokens in a row match, and it is not smoothed.")
    return found


def _listing(ids: Sequence[str]) -> dict[str, Any]:
    return {"count": len(ids), "ids": list(ids[:LISTED_IDS])}
