"""`report.html` is where someone finds out why a model fails."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from imbench.benchmark.store.run_folder import REPORT
from imbench.benchmark.store.stored_run import StoredRun
from imbench.benchmark.store.summary import Summary
from imbench.comparing.standings.placement import place
from imbench.formats.json_records import to_plain
from imbench.reports.cards.data import CARDS, card_data
from imbench.reports.cards.texts import verdict_columns
from imbench.reports.page import PLOTS, write_page
from imbench.reports.published import published_context
from imbench.reports.run import confidence, corrected, methods, unseen, wording
from imbench.reports.run.additions import add_to_report
from imbench.reports.run.latency import latency_plot
from imbench.reports.run.listed_rows import listed_rows
from imbench.reports.run.slices import plotted_slicings

_PARTS = (*PLOTS, *CARDS, "run_rows.js", "run_plots.js", "run_links.js", "run.css")
_TILES = 4


def write_report(run: StoredRun, published: Sequence[Path] = (), ids: Sequence[str] = ()) -> Path:
    """Write a run's page. `published` are files of the user's own published figures.

    The rows with these `ids` are on it whole, whatever else is left out. Both stay on
    every later page of this run.
    """
    summary = run.summary
    scores = wording.score_rows(summary)
    additions = add_to_report(run, published, ids)
    rows, placed = listed_rows(run, additions.inputs), place(run)
    return write_page(
        run.folder / REPORT,
        "run.html",
        _PARTS,
        summary=summary,
        scores=scores,
        tiles=_tiles(scores),
        published=published_context(run, additions.published_rows),
        subsets=wording.subset_rows(summary),
        training=unseen.training_sentences(summary),
        unseen=unseen.unseen_rows(summary),
        corrected=corrected.corrected_rows(summary),
        errata=corrected.errata_sentences(summary),
        confidence=confidence.confidence_context(summary),
        reading=wording.reading_sentences(summary),
        inference=wording.inference_sentences(summary),
        findings=wording.row_findings(summary),
        provenance=list(_provenance(summary)),
        methods=methods.methods_paragraph(summary, placed),
        bibtex=methods.bibtex(summary, placed),
        listed=len(rows.columns["id"]),
        slicings=plotted_slicings(rows.columns, verdict_columns(rows)),
        latency=latency_plot(rows.columns["seconds"]),
        cards=card_data([rows]),
    )


def _tiles(scores: list[wording.ScoreRow]) -> list[wording.ScoreRow]:
    """Choose the headline, then the figures that papers lead with."""
    usual = ("image_match", "cdm", "exact_match", "bleu")
    return [scores[0], *sorted(scores[1:], key=lambda row: row.name not in usual)][:_TILES]


def _provenance(summary: Summary) -> Iterator[tuple[str, str]]:
    if summary.predicted_by:
        yield "predicted by", summary.predicted_by
    groups = {
        "model": summary.model,
        "inference": summary.inference,
        "dataset": summary.dataset,
        "protocol": summary.protocol,
        "toolchain": summary.toolchain,
    }
    for group, record in groups.items():
        for key, value in to_plain(record or {}).items():
            if value or key == "seed":
                text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                yield f"{group} {key.replace('_', ' ')}", text
    yield "imbench", summary.imbench
    yield "python", summary.python
    yield "system", summary.system
    yield "finished", summary.finished
