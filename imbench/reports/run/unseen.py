"""A run's overlap with the model's training data, in words and figures."""

from collections.abc import Mapping
from typing import Any

from imbench.manifests.overlap.groups import KINDS


def training_sentences(summary: Mapping[str, Any]) -> list[str]:
    """Nothing if the run was given no training data."""
    training = summary["training"]
    if not training:
        return []
    seen = training["seen"]
    ids = ", ".join(seen["ids"][:3]) + ", ..." * (seen["count"] > 3)
    return [
        f"Rows seen in the training data, {training['data']}: "
        f"{seen['count']:,} of {summary['n']:,}{f' ({ids})' if ids else ''}.",
        *(f"{KINDS[kind]}: {count:,}." for kind, count in training["kinds"].items()),
        *training["notes"],
    ]


def unseen_rows(summary: Mapping[str, Any]) -> list[list[str]]:
    """A header and a row for each metric. Nothing without training data or unseen rows."""
    unseen = summary["training"] and summary["training"]["unseen"]
    if not (unseen and unseen["n"]):
        return []
    rows = [["metric", f"all {summary['n']:,} rows", f"{unseen['n']:,} unseen", "95% interval"]]
    for name, score in unseen["metrics"].items():
        values = summary["metrics"][name]["value"], score["value"]
        interval = f"{score['low']:.2f} to {score['high']:.2f}"
        rows.append([name, *(f"{value:.2f}" for value in values), interval])
    return rows
