"""This puts suspect labels in words and records, the same on a page and in a terminal."""

from collections import Counter
from typing import Any

from imbench.comparing.suspects import Suspect, Suspects


def run_names(found: Suspects) -> list[str]:
    """Call each run by its model, or by its folder where two have one name."""
    counts = Counter(run.summary.model.name for run in found.runs)
    return [
        run.summary.model.name if counts[run.summary.model.name] == 1 else str(run.folder)
        for run in found.runs
    ]


def sentences(found: Suspects) -> list[str]:
    """Say what was found, and how much these runs can show."""
    rows, runs = f"{len(found.rows):,} of {len(found.labels):,}", len(found.runs)
    if found.models > 1:
        some = "both" if found.models == 2 else f"two or more of {found.models:,}"
        said = [
            f"Rows where {some} models agree against the label: {rows}.",
            "Models with the same base or training data share mistakes, so the image decides.",
        ]
    elif runs > 1:
        said = [
            f"Rows where two or more runs agree against the label: {rows}.",
            "These are runs of one model, which repeats its own mistakes. That is weak evidence "
            "against a label: add a run of another model, under a --name of its own.",
        ]
    else:
        rated = any(row.sureness is not None for row in found.rows)
        order = "The surest" if rated else "It has no confidence, so those nearest the label"
        said = [
            f"Rows that the run answered and missed: {rows}. {order} come first.",
            "One run cannot tell a wrong label from a wrong answer: add a run of another model.",
        ]
    if spellings := sum(row.same_formula for row in found.rows):
        said.append(f"Rivals that only spell the label another way, listed last: {spellings:,}.")
    return said


def record(row: Suspect, names: list[str]) -> dict[str, Any]:
    return {
        "id": row.id,
        "reference": row.label,
        "rival": row.rival[0].formula,
        "models": row.models,
        "for_rival": [names[reading.run] for reading in row.rival],
        "for_reference": [names[run] for run in row.for_label],
        "edits": row.rival[0].edits,
        "confidence_percentile": None if row.sureness is None else 100 * row.sureness,
        "same_formula": row.same_formula,
    }
