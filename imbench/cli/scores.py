"""These functions word a run's summary for the terminal."""

import shlex

from imbench.benchmark.store.run_folder import REPORT
from imbench.benchmark.store.stored_run import StoredRun
from imbench.benchmark.store.summary import Summary
from imbench.cli.terminal import table
from imbench.comparing.standings.comparability import (
    comparable_metrics,
    judge,
    matching_caveat,
    place,
)
from imbench.plurals import counted
from imbench.protocols.published import load_published
from imbench.reports.published import graph_table
from imbench.reports.run import confidence, findings
from imbench.reports.run.findings import (
    inference_sentences,
    reading_sentences,
    row_findings,
    score_rows,
    subset_rows,
    training_sentences,
    unseen_rows,
)

SUBSET_METRICS_A_TABLE = 5


def describe_run(run: StoredRun, *, verbose: bool = False) -> str:
    return (
        f"{describe_scores(run.summary)}{describe_standing(run)}\n\nReport: {run.folder / REPORT}"
    )


def describe_scores(summary: Summary) -> str:
    dataset, protocol = summary.dataset, summary.protocol
    size = counted(summary.n, "row")
    if summary.pages:
        size = f"{counted(summary.n, 'formula')} on {counted(summary.pages.n, 'page')}"
    title = (
        f"{summary.model.name} on {dataset.name} ({dataset.split}, {size}), "
        f"protocol {protocol.name}"
    )
    rows = [("metric", "score", "95% interval", "ceiling", "original scripts")]
    rows += [(r.label, r.value, r.interval, r.ceiling, r.original) for r in score_rows(summary)]
    lines = [title, "", table(rows), ""]
    if subsets := subset_rows(summary):
        for start in range(2, len(subsets[0]), SUBSET_METRICS_A_TABLE):
            part = [row[:2] + row[start : start + SUBSET_METRICS_A_TABLE] for row in subsets]
            lines += [table(part), ""]
    if training := training_sentences(summary):
        lines += [*training, ""]
    if unseen := unseen_rows(summary):
        lines += [table(unseen), ""]
    for cells, sentences in (
        (findings.corrected_rows(summary), findings.errata_sentences(summary)),
        (confidence.threshold_rows(summary), confidence.confidence_sentences(summary)),
        (confidence.top_rows(summary), confidence.candidate_sentences(summary)),
    ):
        if cells:
            lines += [table(cells), *sentences, ""]
    lines += [*_page_lines(summary), _statuses("Rows", summary.statuses)]
    lines += reading_sentences(summary)
    lines += [_listed(found.label, found.count, found.ids) for found in row_findings(summary)]
    return "\n".join([*lines, *inference_sentences(summary), *summary.notes])


def _statuses(label: str, counts: dict[str, int]) -> str:
    return f"{label}: {', '.join(f'{count:,} {status}' for status, count in counts.items())}."


def _listed(label: str, count: int, names: list[str]) -> str:
    return f"{label}: {count:,} ({', '.join(names[:3])}{', ...' if count > 3 else ''})"


def _page_lines(summary: Summary) -> list[str]:
    if not (pages := summary.pages):
        return []
    listings = {
        "Missing pages": pages.missing,
        "Failed pages": pages.failed,
        "Formulas not found": pages.not_found,
    }
    return [
        _statuses("Pages", pages.statuses),
        *(_listed(label, some.count, some.ids) for label, some in listings.items() if some.count),
        f"Surplus displays, which no reference took: {summary.surplus:,}",
        *(f"  {one.page}: {' '.join(one.formula.split()):.70}" for one in pages.surplus[:3]),
    ]


def describe_standing(run: StoredRun) -> str:
    """Say which scores compare with published figures, if the run's test set has any."""
    caveat = f"\n{text}" if (text := matching_caveat(run.summary)) else ""
    if not place(run):
        return caveat
    agreed = comparable_metrics(judge(run, load_published()))
    names = ", ".join(name for name in run.summary.metrics if name in agreed) or "none"
    command = shlex.join(["imbench", "published", str(run.archive or run.folder)])
    beside = f"\n\n{table(rows)}\n" if (rows := graph_table(run)) else ""
    return (
        f"{beside}"
        f"\nMetrics that compare with published figures: {names}. For those, and why: {command}"
        f"{caveat}"
    )
