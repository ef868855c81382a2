"""Describe a run for the terminal: one plain answer, the scores, and what needs attention."""

import shlex

from imbench.benchmark.store.run_folder import REPORT
from imbench.benchmark.store.stored_run import StoredRun
from imbench.benchmark.store.summary import IMAGE_FAULT, Summary
from imbench.cli.terminal import table
from imbench.comparing.comparability import (
    comparable_metrics,
    judge,
    matching_caveat,
    place,
)
from imbench.plurals import counted
from imbench.protocols.published import load_published
from imbench.reports.published import graph_table
from imbench.reports.run import findings, statistics

SUBSET_METRICS_A_TABLE = 5
SUBSETS_ON_A_LINE = 6
CLOSING_LINES = 7
"""So many lines may follow the tables. Under `standard`, the whole text then has 20."""
_BACKGROUND_FINDINGS = ("failure", "repeated", "corrupt", "recovered", "cropped", "cdm_cropped")
_LABEL_FAULTS = ("empty", "unrenderable", "no_boxes", "no_graph")
"""Users can correct these in their own data, but not in a built-in dataset."""
_SAID_OF_PAGES = ("missing", "no_image")


def describe_run(run: StoredRun, *, verbose: bool = False) -> str:
    """Give the whole text that `run`, `score` and `report` print."""
    summary = run.summary
    subsets = [] if verbose else _subset_line(summary)
    ending = [*_published_lines(run, verbose=verbose), f"Report: {run.folder / REPORT}"]
    notes = _notes(summary, verbose=verbose)
    if not verbose and len(notes) > (room := CLOSING_LINES - len(subsets) - len(ending)):
        more = len(notes) - room + 1
        notes[-more:] = [f"{more:,} more notes are in the report. --verbose prints them."]
    blocks = [
        [findings.headline_sentence(summary)],
        [_title(summary), _score_table(summary, verbose=verbose), *subsets],
        *(_subset_tables(summary) if verbose else []),
        findings.training_sentences(summary),
        _with_table(findings.unseen_rows(summary)),
        _with_table(findings.corrected_rows(summary), *findings.errata_sentences(summary)),
        _with_table(graph_table(run) if place(run) else []),
        *(_details(summary) if verbose else []),
        [*notes, *ending],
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
    rows = [("metric", "score", "95% interval", "usable labels", "original scripts")]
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
    if not (subsets := summary.subsets) or not 1 < subsets.count <= SUBSETS_ON_A_LINE:
        return []
    metric = summary.headline
    parts = (f"{name} {part.metrics[metric].value:.2f}%" for name, part in subsets.scores.items())
    return [f"{metric} by subset: {', '.join(parts)}."]


def _details(summary: Summary) -> list[list[str]]:
    """Give the blocks that only `--verbose` shows."""
    pages = summary.pages
    surplus = pages.surplus[:3] if pages else []
    return [
        _with_table(statistics.threshold_rows(summary), *statistics.confidence_sentences(summary)),
        _with_table(statistics.top_rows(summary), *statistics.candidate_sentences(summary)),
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
    """List what went wrong, the most important first.

    Without `verbose`, keep only what the user can act on.
    """
    found, notes = findings.row_findings(summary), summary.notes
    repeat_check = []
    if not verbose:
        quiet = (
            *_BACKGROUND_FINDINGS,
            *(_LABEL_FAULTS if summary.dataset.builtin else ()),
            *(_SAID_OF_PAGES if summary.pages else ()),
        )
        found = [one for one in found if one.kind not in quiet]
        notes = [note for note in notes if note not in summary.background_notes]
        repeat_check = findings.repeat_sentences(summary)
    by_size = sorted(found, key=lambda one: -one.count)
    lines = [
        *notes[:2],  # These say such things as that the run is partial. A manifest may add many.
        *_failure_line(summary, verbose=verbose),
        *repeat_check,
        *_page_lines(summary),
        *(_listed(one.label, one.count, one.ids) for one in by_size),
        *notes[2:],
    ]
    return [" ".join(line.splitlines()) for line in lines]


def _listed(label: str, count: int, names: list[str]) -> str:
    if not names:
        return f"{label}: {count:,}"
    return f"{label}: {count:,} ({', '.join(names[:3])}{', ...' if count > len(names[:3]) else ''})"


def _failure_line(summary: Summary, *, verbose: bool) -> list[str]:
    no_image = summary.ids.get("no_image")
    cause = next(iter(summary.failures), "")
    reason = f". Commonest cause: {cause}" if cause and not verbose else ""
    if summary.pages and (pages := summary.pages.failed).count:
        reason = reason or (". The image is missing or unreadable." if no_image else "")
        return [_listed("Failed pages", pages.count, pages.ids) + reason]
    if not (failed := summary.failed_rows - (no_image.count if no_image else 0)):
        return []
    # In a run of 0.3.0, these rows include those with no image.
    mixed = any(cause.startswith(IMAGE_FAULT) for cause in summary.failures)
    label = "Failed rows" if mixed else "Rows where the model failed"
    fate = "having no answer" if summary.unlabelled else "wrong"
    ids = [name for rows in summary.failures.values() for name in rows.ids]
    return [_listed(f"{label}, counted as {fate}", failed, ids) + reason]


def _page_lines(summary: Summary) -> list[str]:
    if not (pages := summary.pages):
        return []
    listings = {"Missing pages": pages.missing, "Formulas not found": pages.not_found}
    lines = [_listed(label, some.count, some.ids) for label, some in listings.items() if some.count]
    if summary.surplus:
        lines.append(f"Surplus displays, which match no label: {summary.surplus:,}")
    return lines


def _published_lines(run: StoredRun, *, verbose: bool) -> list[str]:
    """Say which scores compare with published figures, if the run's test set has any."""
    lines, placed = [], place(run)
    agreed = comparable_metrics(judge(run, load_published())) if placed else set()
    if agreed or (placed and verbose):
        names = ", ".join(name for name in run.summary.metrics if name in agreed) or "none"
        command = shlex.join(["imbench", "published", str(run.archive or run.folder)])
        lines.append(f"Metrics that compare with published figures: {names}. See: {command}")
    if (caveat := matching_caveat(run.summary)) and (verbose or agreed):
        lines.append(caveat)
    return lines
