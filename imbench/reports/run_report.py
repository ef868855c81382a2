"""`report.html`: one run's scores, provenance and missed rows."""

import base64
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rapidfuzz.distance import Levenshtein

from imbench.benchmark.run_folder import REPORT
from imbench.benchmark.stored_run import StoredRun
from imbench.latex.tokens import words
from imbench.reports.page import write_page
from imbench.reports.unseen import training_sentences, unseen_rows
from imbench.reports.wording import (
    inference_sentences,
    reading_sentence,
    row_findings,
    score_rows,
    subset_rows,
)

PICTURE_BYTES = 15_000_000
"""Rows past this budget are listed without their pictures."""
SHOWN_TOKENS = 2000
SHOWN_CHARACTERS = 10_000


def write_report(run: StoredRun) -> Path:
    summary = run.summary
    return write_page(
        run.folder / REPORT,
        "run.html",
        ("rows.js",),
        summary=summary,
        scores=score_rows(summary),
        subsets=subset_rows(summary),
        training=training_sentences(summary),
        unseen=unseen_rows(summary),
        reading=reading_sentence(summary),
        inference=inference_sentences(summary),
        findings=row_findings(summary),
        provenance=list(_provenance(summary)),
        rows=list(_missed_rows(run)),
    )


def token_diff(reference: str, prediction: str) -> list[tuple[str, ...]]:
    """Stretches of tokens: one text where the two agree, and each side's where they differ."""
    a, b = words(reference)[:SHOWN_TOKENS], words(prediction)[:SHOWN_TOKENS]
    stretches: list[tuple[str, ...]] = []
    for step in Levenshtein.opcodes(a, b):
        sides = (
            " ".join(a[step.src_start : step.src_end]),
            " ".join(b[step.dest_start : step.dest_end]),
        )
        stretches.append(sides[:1] if step.tag == "equal" else sides)
    return stretches


def _missed_rows(run: StoredRun) -> Iterator[dict[str, Any]]:
    columns, pictures = run.columns(), run.pictures()
    verdicts = [
        name for name in run.summary["metrics"] if isinstance(columns.get(name, [0])[0], bool)
    ]
    spent = 0
    for i, missed in enumerate(columns["missed"]):
        if not missed and columns["status"][i] == "ok":
            continue
        shown = {side: column[i] for side, column in pictures.items() if column[i]}
        spent += sum(map(len, shown.values()))
        errors = ("error", "reference_tex_error", "prediction_tex_error")
        written = columns["prediction"][i]
        changed = written.strip() != columns["prediction_tokens"][i]
        yield {
            "id": columns["id"][i],
            "status": columns["status"][i],
            "error_class": columns["error_class"][i] if "error_class" in columns else "",
            "differences": columns["differences"][i] if "differences" in columns else [],
            "verdicts": {name: columns[name][i] for name in verdicts},
            "errors": {
                name: columns[name][i] for name in errors if name in columns and columns[name][i]
            },
            "diff": token_diff(columns["reference_tokens"][i], columns["prediction_tokens"][i]),
            "written": written[:SHOWN_CHARACTERS] if changed else "",
            "pictures": {side: base64.b64encode(data).decode() for side, data in shown.items()}
            if spent <= PICTURE_BYTES
            else None,
        }


def _provenance(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield "command", summary["command"]
    if "predicted_by" in summary:
        yield "predicted by", summary["predicted_by"]
    for group in ("model", "dataset", "protocol", "toolchain"):
        for key, value in (summary[group] or {}).items():
            if isinstance(value, dict):
                value = ", ".join(f"{name} {item}" for name, item in value.items())
            if value:
                yield f"{group} {key}", str(value)
    for key in ("imbench", "python", "system", "finished"):
        yield key, summary[key]
