"""Compare two runs and write the output files, including the HTML page."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from imbench.benchmark.store import run_folder as names
from imbench.comparing.checks import load_policy
from imbench.comparing.compared_runs import ComparedRun
from imbench.comparing.disagreements import LabelTable
from imbench.comparing.gate import Comparison, compare_runs
from imbench.errors import ImbenchError, InputError
from imbench.metrics.catalog import MetricChoice
from imbench.reports import comparison_formats, comparison_text
from imbench.reports.html_pages import write_page
from imbench.reports.row_cards import CARDS, card_data, read_rows
from imbench.storage import real_path

LISTED_ROWS = 5000
"""The page lists this many that got worse, and as many that got better."""


def write_comparison_page(comparison: Comparison, path: Path) -> Path:
    rows = _changed_rows(comparison)
    return write_page(
        path,
        "comparison.html",
        ("comparison.css", *((*CARDS, "comparison.js") if rows["cards"] else ())),
        comparison=comparison,
        wording=comparison_text,
        changes=list(_changes(comparison)),
        reports=[_report_link(run, path) for run in (comparison.baseline, comparison.candidate)],
        **rows,
    )


def write_refusal_page(cause: str, path: Path) -> Path:
    return write_page(path, "comparison_refused.html", cause=cause)


def _changes(comparison: Comparison) -> Iterator[dict[str, Any]]:
    """Yield each metric's row, with its change placed on one axis on which right is better."""
    spans = {}
    for metric in comparison.metrics:
        change = comparison.change(metric.name)
        found = comparison.pairing.differences[metric] if comparison.pairing else None
        points = (found.low, change, found.high) if found else (change,) * 3
        spans[metric] = sorted(-x if metric.lower_is_better else x for x in points), found
    tolerance = comparison.policy.tolerance
    reach = max(tolerance, *(abs(x) for points, _ in spans.values() for x in points)) or 1
    gated = {check.name for check in comparison.checks if check.kind == "regression"}
    for metric, (span, found) in spans.items():
        yield {
            "metric": metric,
            "row": comparison_text.change_row(comparison, metric),
            "places": [round(50 + 47 * x / reach, 2) for x in span],
            "tolerance": round(50 - 47 * tolerance / reach, 2) if metric.name in gated else None,
            "tone": ("good" if span[1] > 0 else "bad") if found and found.significant else "",
        }


def _changed_rows(comparison: Comparison) -> dict[str, Any]:
    if not (pairing := comparison.pairing):
        return {"cards": None}
    lists = {}
    if flips := pairing.flips.get(pairing.judge):
        words = comparison_text.change_words(pairing)
        lists = dict(zip(words, (flips.broke, flips.fixed), strict=True))
    elif comparison.disagreements:
        lists["differ"] = [row.places for row in comparison.disagreements.rows]
    listed = [(kind, places) for kind, rows in lists.items() for places in rows[:LISTED_ROWS]]
    if not listed:
        return {"cards": None}
    sides = [
        read_rows(run.stored, [places[side] for _, places in listed])
        for side, run in enumerate((comparison.baseline, comparison.candidate))
    ]
    if comparison.labelling:
        labels = [pairing.baseline["reference"][places[0]] for _, places in listed]
        sides = [replace(rows, columns=rows.columns | {"reference": labels}) for rows in sides]
    return {
        "cards": card_data(sides),
        "kinds": [kind for kind, _ in listed],
        "listed": LISTED_ROWS,
        "cut_lists": {kind: len(rows) for kind, rows in lists.items() if len(rows) > LISTED_ROWS},
    }


def _report_link(run: ComparedRun, page: Path) -> str | None:
    """Lead from the page to a run's report, with the way back in its address."""
    if not (report := run.beside(names.REPORT)):
        return None
    return f"{_link(page, report)}#{urlencode({'comparison': _link(report, page)})}"


def _link(source: Path, target: Path) -> str:
    relative = os.path.relpath(real_path(target), real_path(source.parent))
    return f"./{quote(os.fsencode(relative))}"


_MARKS_A_RUN = names.RECORD, names.SUMMARY, names.SAMPLES
_RUN_FILES = *_MARKS_A_RUN, names.PICTURES, names.PREDICTIONS, names.REPORT, names.WORKER


def run_gate(
    baseline: Path,
    candidate: Path,
    metrics: Sequence[MetricChoice],
    tolerance: float | None,
    config: Path | None = None,
    markdown: Path | None = None,
    junit: Path | None = None,
    html: Path | None = None,
    *,
    significant_only: bool | None = None,
    labels: LabelTable | None = None,
    protocol: str | None = None,
) -> Comparison:
    """Compare two runs, and write the files that are named, even where the runs are refused."""
    inputs = [
        baseline,
        candidate,
        *([Path(labels)] if isinstance(labels, str | os.PathLike) else []),
    ]
    _protect(inputs, config, [path for path in (markdown, junit, html) if path])
    try:
        policy = load_policy(config, metrics, tolerance, significant_only)
        comparison = compare_runs(baseline, candidate, policy, labels, protocol)
        if html:
            write_comparison_page(comparison, html)
    except ImbenchError as error:
        # So that no file still tells of an earlier pass.
        cause = str(error)
        _write(markdown, comparison_formats.refusal_markdown(cause))
        _write(junit, comparison_formats.refusal_junit(cause))
        if html:
            write_refusal_page(cause, html)
        raise
    _write(markdown, comparison_formats.comparison_markdown(comparison))
    _write(junit, comparison_formats.comparison_junit(comparison))
    return comparison


def _protect(inputs: Sequence[Path], config: Path | None, outputs: Sequence[Path]) -> None:
    """Refuse to write over an input, another output, or a file of any run."""
    taken = {real_path(path) for path in (*inputs, config or Path("pyproject.toml"))}
    for path in outputs:
        if (real := real_path(path)) in taken:
            raise InputError(f"{path} is an input or another output. Choose another name.")
        if real.name in _RUN_FILES and any(real.with_name(n).exists() for n in _MARKS_A_RUN):
            raise InputError(f"{path} belongs to the run in {real.parent}. Choose another name.")
        taken.add(real)


def _write(path: Path | None, content: str) -> None:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
