"""Describe a run for the terminal: one plain answer, the scores, and what needs attention."""

import shlex

from imbench.adapters.prediction import FAILED
from imbench.benchmark.store.run_folder import REPORT
from imbench.benchmark.store.stored_run import StoredRun
from imbench.benchmark.store.summary import Summary
from imbench.cli.terminal import table
from imbench.comparing.comparability import (
    comparable_metrics,
    judge,
    matching_caveat,
    place,
)
from imbench.manifests.manifest import builtin_manifests, read_manifest
from imbench.plurals import counted
from imbench.protocols.published import load_published
from imbench.reports.published import graph_table
from imbench.reports.run import confidence, findings

SUBSET_METRICS_A_TABLE = 5
SUBSETS_ON_A_LINE = 6
_BACKGROUND_NOTES = (
    "Exact and within-k rates are token-level",
    "Rows that CDM scores 1",
    "With this TeX and preamble",
    "Pages put together from glyphs",
    "The data has no labels",
    "Mean confidence,",
    "Mean latency",
)
"""Notes that start like this ask nothing of the user. Any other note is always shown."""
_BACKGROUND_FINDINGS = ("repeated", "corrupt", "recovered", "cropped", "cdm_cropped")
_LABEL_FAULTS = ("empty", "unrenderable", "no_boxes", "no_graph")
"""Users can correct these in their own data, but not in a built-in dataset."""


def describe_run(run: StoredRun, *, verbose: bool = False) -> str:
    """Give the whole text that `run`, `score` and `report` print."""
    ending = [*_published_lines(run, verbose=verbose), f"Report: {run.folder / REPORT}"]
    return "\n\n".join([describe_scores(run.summary, verbose=verbose), "\n".join(ending)])


def describe_scores(summary: Summary, *, verbose: bool = False) -> str:
    blocks = [
        [findings.headline_sentence(summary)],
        [_title(summary), _score_table(summary, verbose=verbose)],
        *(_subset_tables(summary) if verbose else [_subset_line(summary)]),
        findings.training_sentences(summary),
        _with_table(findings.unseen_rows(summary)),
        _with_table(findings.corrected_rows(summary), *findings.errata_sentences(summary)),
        *(_details(summary) if verbose else []),
        _notes(summary, verbose=verbose),
    ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def _title(summary: Summary) -> str:
    dataset, size = summary.dataset, counted(summary.n, "row")
    if summary.pages:
        size = f"{counted(summary.n, 'formula')} on {counted(summary.pages.n, 'page')}"
    return (
        f"{summary.model.name} on {dataset.name} ({dataset.split}, {size}), "
        f"protocol {summary.protocol.name}"
    )


def _score_table(summary: Summary, *, verbose: bool) -> str:
    rows = [("metric", "score", "95% interval", "best possible", "original scripts")]
    capped = any(s.ceiling is not None and s.ceiling < 100 for s in summary.metrics.values())
    for row in findings.score_rows(summary):
        ceiling = row.ceiling if verbose or capped else ""
        rows.append((row.label, row.value, row.interval, ceiling, row.original))
    return table(rows)


def _with_table(cells: list[list[str]], *sentences: str) -> list[str]:
    return [table(cells), *sentences] if cells else []


def _subset_tables(summary: Summary) -> list[list[str]]:
    if not (rows := findings.subset_rows(summary)):
        return []
    return [
        [table([row[:2] + row[start : start + SUBSET_METRICS_A_TABLE] for row in rows])]
        for start in range(2, len(rows[0]), SUBSET_METRICS_A_TABLE)
    ]


def _subset_line(summary: Summary) -> list[str]:
    if not (subsets := summary.subsets) or subsets.count > SUBSETS_ON_A_LINE:
        return []
    metric = summary.headline
    parts = (f"{name} {part.metrics[metric].value:.2f}%" for name, part in subsets.scores.items())
    return [f"{metric} by subset: {', '.join(parts)}."]


def _details(summary: Summary) -> list[list[str]]:
    """Give the blocks that only `--verbose` shows."""
    pages = summary.pages
    surplus = pages.surplus[:3] if pages else []
    return [
        _with_table(confidence.threshold_rows(summary), *confidence.confidence_sentences(summary)),
        _with_table(confidence.top_rows(summary), *confidence.candidate_sentences(summary)),
        [
            *findings.reading_sentences(summary),
            *findings.inference_sentences(summary),
            *(
                f"Extra formula on {one.page}: {' '.join(one.formula.split()):.70}"
                for one in surplus
            ),
        ],
    ]


def _notes(summary: Summary, *, verbose: bool) -> list[str]:
    """List what went wrong. Without `verbose`, keep only what the user can act on."""
    found, notes = findings.row_findings(summary), summary.notes
    repeat_check = []
    if not verbose:
        builtin = builtin_manifests().get(summary.dataset.builtin)
        quiet = (*_BACKGROUND_FINDINGS, *(_LABEL_FAULTS if builtin else ()))
        found = [one for one in found if one.kind not in quiet]
        background = (*_BACKGROUND_NOTES, *(read_manifest(builtin).notes if builtin else ()))
        notes = [note for note in notes if not note.startswith(background)]
        repeat_check = findings.repeat_sentences(summary)
    return [
        *_page_lines(summary),
        *_status_lines(summary),
        *(_listed(one.label, one.count, one.ids) for one in found),
        *repeat_check,
        *notes,
    ]


def _listed(label: str, count: int, names: list[str]) -> str:
    return f"{label}: {count:,} ({', '.join(names[:3])}{', ...' if count > 3 else ''})"


def _status_lines(summary: Summary) -> list[str]:
    lines = []
    if failed := summary.failed_rows:
        parts = [f"{n:,} {status}" for status, n in summary.statuses.items() if status in FAILED]
        fate = "having no answer" if summary.unlabelled else "wrong"
        lines.append(
            f"Rows where the model failed, counted as {fate}: {failed:,} ({', '.join(parts)})"
        )
    if cut_off := summary.rows_with("truncated"):
        lines.append(f"Answers that were cut off (allow more tokens): {cut_off:,}")
    return lines


def _page_lines(summary: Summary) -> list[str]:
    if not (pages := summary.pages):
        return []
    listings = {
        "Missing pages": pages.missing,
        "Failed pages": pages.failed,
        "Formulas not found": pages.not_found,
    }
    lines = [_listed(label, some.count, some.ids) for label, some in listings.items() if some.count]
    if summary.surplus:
        lines.append(f"Extra formulas that match no label: {summary.surplus:,}")
    return lines


def _published_lines(run: StoredRun, *, verbose: bool) -> list[str]:
    """Say which scores compare with published figures, if the run's test set has any."""
    lines, placed = [], place(run)
    if placed and (rows := graph_table(run)):
        lines += [table(rows), ""]
    agreed = comparable_metrics(judge(run, load_published())) if placed else set()
    if agreed or (placed and verbose):
        names = ", ".join(name for name in run.summary.metrics if name in agreed) or "none"
        command = shlex.join(["imbench", "published", str(run.archive or run.folder)])
        lines.append(f"Metrics that compare with published figures: {names}. See: {command}")
    if (caveat := matching_caveat(run.summary)) and (verbose or agreed):
        lines.append(caveat)
    return lines
