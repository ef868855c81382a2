"""`summary.json`: the scores, what they count, and where they came from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from imbench.adapters.prediction import Prediction
from imbench.benchmark.predictions.matching import Matched
from imbench.benchmark.scoring.formulas import Formulas
from imbench.benchmark.scoring.instruments import Instruments, Scoring
from imbench.latex.spacing import prevailing_style
from imbench.manifests.dataset import Dataset, Sample
from imbench.metrics.bootstrap import unit_of
from imbench.metrics.intervals import estimate
from imbench.metrics.metric import Floats, Metric
from imbench.metrics.pair import Pair
from imbench.metrics.token_errors import WITHIN
from imbench.protocols.reading import READING_VERSION, Decision, Reading
from imbench.renderers.renderer import NOT_SAFE
from imbench.renderers.toolchain import Toolchain

LISTED_IDS = 200
"""Of each kind, so that the file stays small enough to commit."""


def signatures(
    dataset: Dataset, scoring: Scoring, decision: Decision, instruments: Instruments
) -> dict[Metric, str]:
    found = {}
    for metric in scoring.metrics:
        parts = [
            f"{metric.name}@{metric.version}",
            f"data:{dataset.digest[:16]}",
            f"split:{dataset.split}",
            f"protocol:{scoring.protocol.signature}",
        ]
        if metric.evidence == "tokens":
            # The usual decision is part of the protocol, so models of either style compare.
            parts += [f"normalize:{decision.override}"] * (decision.override != "auto")
        elif metric.evidence == "boxes" and instruments.cdm:
            references = (sample.render_reference for sample in dataset.samples)
            parts.append(instruments.cdm.signature(references))
        elif instruments.renderer:
            parts.append(instruments.renderer.toolchain.signature)
        found[metric] = "|".join(parts)
    return found


def metric_entries(
    statistics: Mapping[Metric, Floats],
    samples: Sequence[Sample],
    pairs: Sequence[Pair],
    signed: Mapping[Metric, str],
) -> dict[str, dict[str, Any]]:
    entries = {}
    units = [unit_of(sample.id, sample.reference) for sample in samples]
    for metric, interval in estimate(statistics, units).items():
        entries[metric.name] = {**asdict(interval), "signature": signed[metric]}
        if metric.lower_is_better:
            entries[metric.name]["lower_is_better"] = True
        if metric.reachable:
            ceiling = 100 * sum(map(metric.reachable, pairs)) / len(pairs)
            entries[metric.name]["ceiling"] = ceiling
    return entries


def error_classes(pairs: Sequence[Pair]) -> dict[str, int]:
    kinds = (pair.trees.error_class for pair in pairs if pair.trees and not pair.trees.match)
    return dict(Counter(kinds).most_common())


def text_record(
    reading: Reading,
    decision: Decision,
    rows: Sequence[Formulas],
    predictions: Sequence[Prediction],
) -> dict[str, Any]:
    """How the formulas were read for the text metrics."""
    texts = zip(rows, predictions, strict=True)
    return {
        "normalizer": f"{reading.normalizer}@{READING_VERSION}",
        "tokens": reading.tokens,
        "style": decision.style,
        "references_normalized": decision.references,
        "predictions_normalized": decision.predictions,
        "override": None if decision.override == "auto" else decision.override,
        "unwrapped": sum(row.prediction.strip() != raw.answer.strip() for row, raw in texts),
    }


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
    faults["corrupt"] = [sample.id for sample in samples if sample.corrupt]
    if rendered:
        faults["unrenderable"] = [name for name, pair in rows if not pair.pictures[0]]
        faults["recovered"] = [
            name for name, pair in rows if pair.pictures[0] and pair.reference_render.error
        ]
    if pairs[0].cdm:
        faults["no_boxes"] = [name for name, pair in rows if pair.cdm and pair.cdm.reference_fault]
    return {kind: _listing(names) for kind, names in faults.items()}


def notes(
    statistics: Mapping[Metric, Floats], pairs: Sequence[Pair], toolchain: Toolchain | None
) -> list[str]:
    found = []
    if toolchain and toolchain.sandbox == "none":
        held = sum(map(_was_held_back, pairs))
        found.append(
            "This machine has no sandbox, so formulas outside the allow-list were not rendered. "
            f"Rows that count as misses for that reason: {held:,}."
        )
    if flagged := sum(
        bool(pair.cdm and pair.cdm.f1 == 1 and pair.trees and not pair.trees.match)
        for pair in pairs
    ):
        found.append(f"Rows that CDM scores 1 and tree_match misses: {flagged:,}.")
    for metric, rows in statistics.items():
        if metric.name == "bleu" and not metric.value(rows.sum(axis=0)):
            found.append("BLEU is 0 because no four tokens in a row match, and it is not smoothed.")
    if any(metric in WITHIN for metric in statistics):
        found.append(
            "Exact and within-k rates are token-level. They do not compare with rates from "
            "label graphs (LgEval)."
        )
    return found


def data_notes(dataset: Dataset, reading: Reading, rows: Sequence[Formulas]) -> list[str]:
    # `references` lists the empty ones.
    found = [note for note in dataset.notes if not note.startswith("Rows with an empty reference")]
    if reading.tokens == "mathwriting" and prevailing_style(r.prediction for r in rows) == "spaced":
        found.append(
            "The predictions are spaced tokens, and this protocol counts each space as a token. "
            "Figures on spaced labels, such as Uni-MuMER's, are those of --protocol crohme."
        )
    return found


def _was_held_back(pair: Pair) -> bool:
    faults = [pair.reference_render.error, pair.prediction_render.error]
    if pair.cdm:
        faults += [pair.cdm.reference_fault, pair.cdm.prediction_fault]
    return any(NOT_SAFE.error in fault for fault in faults)


def _listing(ids: Sequence[str]) -> dict[str, Any]:
    return {"count": len(ids), "ids": list(ids[:LISTED_IDS])}
