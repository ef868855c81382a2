"""Write a run's `report.html`, with the rows and published figures that the user added."""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from imbench.benchmark.evaluating.pictures import inputs_again
from imbench.benchmark.store.run_folder import FORMAT, REPORT, read_json, write_json
from imbench.benchmark.store.stored_run import StoredRun
from imbench.benchmark.store.summary import Summary
from imbench.comparing.comparability import place
from imbench.errors import InputError
from imbench.formats.typed import Record, to_plain
from imbench.protocols.published import PublishedRow, load_published
from imbench.reports.html_pages import PLOTS, write_page
from imbench.reports.published import published_context
from imbench.reports.row_cards import (
    CARDS,
    Rows,
    card_data,
    read_rows,
    verdict_columns,
)
from imbench.reports.run import confidence, findings, methods
from imbench.reports.run.pages import page_data
from imbench.reports.run.plots import latency_plot, plotted_slicings
from imbench.storage import real_path

ADDITIONS = "report-additions.json"


class Additions(Record, frozen=True):
    """Images and figures are copied, so the report does not need the files that they came from."""

    format: int
    data: str
    """This is the digest of the data that `inputs` are from."""
    inputs: dict[str, bytes | None]
    """This has the input image of each added row, by its id."""
    published: dict[str, list[PublishedRow]]
    """This has the user's own figures, by the file that they were read from."""

    @property
    def published_rows(self) -> list[PublishedRow]:
        """List each row once, even if its file was moved and given again."""
        return list({repr(row): row for rows in self.published.values() for row in rows}.values())


def add_to_report(run: StoredRun, files: Sequence[Path], ids: Sequence[str]) -> Additions:
    """Keep these files' figures and these rows, and return them with all earlier additions."""
    path, data = run.folder / ADDITIONS, run.summary.dataset.digest
    earlier = read_json(path, Additions) if path.exists() else Additions(FORMAT, data, {}, {})
    inputs = earlier.inputs if earlier.data == data else {}
    published = {
        str(real_path(file)): [row for row in load_published([file]) if not row.shipped]
        for file in files
    }
    new = _inputs(run, [name for name in ids if name not in inputs])
    additions = Additions(FORMAT, data, inputs | new, earlier.published | published)
    if files or new:
        write_json(path, additions)
    return additions


def _inputs(run: StoredRun, ids: Sequence[str]) -> dict[str, bytes | None]:
    """Read these rows' images from the run, or from its data where the run left them out."""
    if not ids:
        return {}
    place_of = {name: i for i, name in enumerate(run.columns()["id"])}
    if unknown := [name for name in ids if name not in place_of]:
        raise InputError(f"The run in {run.folder} has no row {unknown[0]!r}.")
    places = [place_of[name] for name in ids]
    pictures = read_rows(run, places).pictures
    images = {place: pictures.cell("input", i) for i, place in enumerate(places)}
    images |= inputs_again(run, [place for place, image in images.items() if not image])
    return {name: images[place_of[name]] for name in ids}


MOST_ROWS = 30_000
"""A larger run's page holds a random sample of this many, so that its size has a bound."""


def listed_rows(run: StoredRun, added: Mapping[str, bytes | None]) -> Rows:
    """`added` has input images by id. Those rows are there, whatever else is left out."""
    n, places = run.summary.n, None
    if n > MOST_ROWS:
        asked = [i for i, name in enumerate(run.columns()["id"]) if name in added] if added else []
        places = sorted({*random.Random(0).sample(range(n), MOST_ROWS), *asked})
    rows = read_rows(run, places)
    images = {i: image for i, name in enumerate(rows.columns["id"]) if (image := added.get(name))}
    return replace(rows, chosen_inputs=images)


_PARTS = (
    *PLOTS,
    *CARDS,
    *("run_rows.js", "run_misses.js", "run_plots.js", "run_links.js", "run.css"),
)


def write_report(run: StoredRun, published: Sequence[Path] = (), ids: Sequence[str] = ()) -> Path:
    """Write a run's page. `published` are files of the user's own published figures.

    The rows with these `ids` are on it whole, whatever else is left out. Both stay on
    every later page of this run.
    """
    summary = run.summary
    additions = add_to_report(run, published, ids)
    rows = listed_rows(run, additions.inputs)
    listed = len(rows.columns["id"])
    placed = place(run, rows.columns if listed == summary.n else None)
    verdict, verdicts = findings.headline_verdict(summary), verdict_columns(rows)
    if verdict is None or verdict not in verdicts:
        verdict = summary.missed_by
    pages = None
    if summary.pages:
        # The pages mark the same misses as the first sentence counts.
        missed = [not hit for hit in verdicts[verdict]]
        pages = page_data(run, rows.columns | {"missed": missed}, additions.inputs)
    return write_page(
        run.folder / REPORT,
        "run.html",
        (*_PARTS, "run_pages.js", "run_pages.css") if pages else _PARTS,
        pages=pages,
        summary=summary,
        sentence=findings.headline_sentence(summary),
        verdict=verdict,
        scores=findings.score_rows(summary),
        published=published_context(run, additions.published_rows),
        subsets=findings.subset_rows(summary),
        training=findings.training_sentences(summary),
        unseen=findings.unseen_rows(summary),
        corrected=findings.corrected_rows(summary),
        errata=findings.errata_sentences(summary),
        confidence=confidence.confidence_context(summary),
        reading=findings.reading_sentences(summary),
        inference=findings.inference_sentences(summary),
        findings=findings.row_findings(summary),
        provenance=list(_provenance(summary)),
        methods=methods.methods_paragraph(summary, placed),
        bibtex=methods.bibtex(summary, placed),
        listed=listed,
        slicings=plotted_slicings(rows.columns, verdicts),
        latency=latency_plot(rows.columns["seconds"]),
        cards=card_data([rows]),
    )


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
