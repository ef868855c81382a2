"""This puts a run's scores under its errata in words and figures."""

from imbench.benchmark.store.summary import Summary


def corrected_rows(summary: Summary) -> list[list[str]]:
    """Return a header and a row for each metric, if the run was given errata."""
    if not summary.errata:
        return []
    rows = [["metric", "official", "corrected", "95% interval", "change"]]
    for name, score in summary.errata.metrics.items():
        official = summary.metrics[name].value
        change = f"{score.value - official:+.2f}"
        rows.append([name, f"{official:.2f}", f"{score.value:.2f}", score.span, change])
    return rows


def errata_sentences(summary: Summary) -> list[str]:
    if not (errata := summary.errata):
        return []
    outside = f" Errata for rows beyond --limit: {errata.outside:,}." if errata.outside else ""
    return [
        f"Labels corrected by {errata.file}: {errata.rows.count:,} of {summary.n:,}. "
        f"By {summary.missed_by}, misses that become matches: {errata.gained:,}; "
        f"matches that become misses: {errata.lost:,}.{outside}",
        *(f"A correction was not used. Edit {errata.file}, {fault}." for fault in errata.unused),
        "Only the official scores compare with papers. Errata favour the models that found them.",
    ]
