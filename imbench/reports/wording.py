"""A summary's figures and findings in words, the same on a page and in a terminal."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from imbench.metrics.catalog import METRICS

_FINDINGS = {
    "missing": "Rows with no prediction, scored as misses",
    "repeated": "Repeated predictions, counted once",
    "unknown": "Predictions for ids not in the dataset, not scored",
    "empty": "Empty references, which earn nothing",
    "unrenderable": "Unrenderable references, kept in the denominator",
    "recovered": "References with a TeX error, rendered as TeX recovers them",
}


@dataclass(frozen=True)
class ScoreRow:
    name: str
    meaning: str
    value: str
    interval: str
    ceiling: str
    original: str


@dataclass(frozen=True)
class Finding:
    label: str
    count: int
    ids: list[str]


def score_rows(summary: Mapping[str, Any]) -> list[ScoreRow]:
    rows = []
    for name, score in summary["metrics"].items():
        original = f"{summary['original'][name]:.2f}" if name in summary["original"] else ""
        if original and (counted := summary["original_rows"][name]) != summary["n"]:
            original = f"(of {counted:,}) {original}"
        interval = f"{score['low']:.2f} to {score['high']:.2f}"
        ceiling = f"{score['ceiling']:.2f}" if "ceiling" in score else ""
        meaning = METRICS[name].meaning if name in METRICS else ""
        rows.append(ScoreRow(name, meaning, f"{score['value']:.2f}", interval, ceiling, original))
    return rows


def row_findings(summary: Mapping[str, Any]) -> list[Finding]:
    listings = {**summary["ids"], **summary["references"]}
    return [
        Finding(label, listings[kind]["count"], listings[kind]["ids"])
        for kind, label in _FINDINGS.items()
        if kind in listings and listings[kind]["count"]
    ]
