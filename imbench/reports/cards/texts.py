"""A card's texts and verdicts go to the page by columns, and `card_data.js` reads them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imbench.benchmark.store.samples_table import Columns
from imbench.latex.tree.scanner import tokens_of
from imbench.metrics.catalog import EVIDENCE
from imbench.reports.cards.error_classes import ERROR_CLASSES, class_label
from imbench.reports.cards.rows import Rows

ALL_CHARACTERS = 8_000_000
SHOWN_CHARACTERS = 6000
"""Where a run's texts pass ALL_CHARACTERS, each is cut to this many."""
_ERRORS = {"error": "Model error"} | {
    column: label for kind in EVIDENCE.values() for column, label in kind.error_labels.items()
}


def text_columns(rows: Rows) -> dict[str, Any]:
    """A text is left out where it equals the one that `card_data.js` takes in its place."""
    summary, columns = rows.summary, rows.columns
    references, predictions = columns["reference"], columns["prediction"]
    answers = columns.get("answer") or predictions
    whole = sum(map(len, references)) + sum(map(len, predictions)) <= ALL_CHARACTERS
    limit = ALL_CHARACTERS if whole else SHOWN_CHARACTERS
    tokens = columns["reference_tokens"], columns["prediction_tokens"]
    if summary.text.tokens != "words":
        # A tokeniser for prose cuts commands into fragments.
        tokens = _latex_tokens(references), _latex_tokens(answers)
    printed = [a or b for a, b in zip(columns["render_reference"], references, strict=True)]
    classes = zip(columns.get("error_class", ()), answers, strict=False)
    return {
        "id": columns["id"],
        "status": columns["status"],
        "seconds": [value and float(f"{value:.3g}") for value in columns["seconds"]],
        "confidence": columns.get("confidence"),
        **_metric_columns(rows),
        "cutAt": limit,
        "reference": [text[:limit] for text in references],
        "printed": _where_different(printed, references, limit),
        "prediction": _where_different(predictions, references, limit),
        "answer": _where_different(answers, predictions, limit),
        "referenceTokens": _where_different(tokens[0], references, SHOWN_CHARACTERS),
        "predictionTokens": _where_different(tokens[1], answers, SHOWN_CHARACTERS),
        "corrections": {
            i: {"text": text[:limit], "missed": columns["missed_if_corrected"][i]}
            for i, text in enumerate(columns.get("correction", ()))
            if text
        },
        "perturbation": summary.perturbation or "",
        "errors": {
            label: {i: text[:limit] for i, text in enumerate(columns.get(name, ())) if text}
            for name, label in _ERRORS.items()
        },
        "errorClass": {i: class_label(*row) for i, row in enumerate(classes) if row[0]},
        "classMeanings": ERROR_CLASSES,
        "differences": _differences(columns) if "differences" in columns else None,
    }


def verdict_columns(rows: Rows) -> dict[str, list[int]]:
    """Give each metric that is true or false for a row. The one that decides misses is first."""
    summary, columns = rows.summary, rows.columns
    names = [name for name in summary.metrics if bool in map(type, columns.get(name, ())[:1])]
    judged = {summary.missed_by: [int(not missed) for missed in columns["missed"]]}
    return judged | {name: list(map(int, columns[name])) for name in names}


def _metric_columns(rows: Rows) -> dict[str, Any]:
    summary, columns, verdicts = rows.summary, rows.columns, verdict_columns(rows)
    present = [name for name in summary.metrics if name in columns]
    return {
        "judge": summary.missed_by,
        "verdicts": verdicts,
        "scores": {
            name: (100 * np.array(columns[name], float)).round(1).tolist()
            for name in present
            if name not in verdicts
        },
        "lowerIsBetter": [name for name in present if summary.metrics[name].lower_is_better],
    }


def _latex_tokens(formulas: Sequence[str]) -> list[str]:
    return [" ".join(tokens_of(formula[:SHOWN_CHARACTERS])) for formula in formulas]


def _where_different(texts: Sequence[str], others: Sequence[str], limit: int) -> dict[int, str]:
    rows = enumerate(zip(texts, others, strict=True))
    return {i: text[:limit] for i, (text, other) in rows if text != other}


def _differences(columns: Columns) -> dict[int, list[list[Any]]]:
    """Give each its two sides, and its kind and cost if the run recorded them."""
    kinds, costs = columns.get("difference_kinds"), columns.get("difference_costs")
    found = {i: pairs for i, pairs in enumerate(columns["differences"]) if pairs}
    if not (kinds and costs):
        return found
    return {
        i: [
            [*pair, kind, round(cost, 3)]
            for pair, kind, cost in zip(pairs, kinds[i], costs[i], strict=True)
        ]
        for i, pairs in found.items()
    }
