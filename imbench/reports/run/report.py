"""Write a run's `report.html`, with its methods paragraph and what the user added to it."""

import json
import random
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from imbench.benchmark.evaluating.pictures import inputs_again
from imbench.benchmark.store.run_folder import FORMAT, REPORT, read_json, write_json
from imbench.benchmark.store.stored_run import StoredRun
from imbench.benchmark.store.summary import Summary
from imbench.comparing.comparability import LABELS, Placement, place
from imbench.errors import InputError
from imbench.formats.typed import Record, to_plain
from imbench.latex.encoding import to_bytes
from imbench.manifests.manifest import builtin_manifests, read_manifest
from imbench.metrics.catalog import evidence_for
from imbench.plurals import counted
from imbench.protocols.protocol import published_facts
from imbench.protocols.published import PublishedRow, load_published, published_sets
from imbench.reports.published import published_context
from imbench.reports.row_cards import (
    CARDS,
    Rows,
    card_data,
    read_rows,
    verdict_columns,
)
from imbench.reports.run import findings, statistics
from imbench.reports.run.pages import page_data
from imbench.reports.writing import PLOTS, latex, write_page
from imbench.storage import real_path

_PICTURE_EVIDENCE = frozenset({"renders", "boxes"})


class _TestSet(NamedTuple):
    name: str
    split: str
    citation: str

    @property
    def key(self) -> str:
        """A paper may cite several test sets, so each has its own BibTeX key."""
        slug = re.sub(r"[^a-z0-9]+", "-", self.name.lower()).strip("-")
        if not self.name.isascii():
            slug += f"-{zlib.crc32(to_bytes(self.name)):08x}"
        return f"data-{slug}"


def methods_paragraph(summary: Summary, placed: Placement | None = None) -> str:
    """`placed` is the published test set that the run's data was recognised as."""
    data, protocol = _test_set(summary, placed), summary.protocol
    name, score = summary.headline, summary.metrics[summary.headline]
    rows = f"{'the first' if summary.partial else 'all'} {summary.n:,} rows"
    if summary.n == 1:
        rows = f"the {'first' if summary.partial else 'only'} row"
    elif summary.pages:
        which = "the first " if summary.partial else ""
        rows = f"the {summary.n:,} formulas on {which}{counted(summary.pages.n, 'page')}"
    unit = "each page" if summary.pages else "rows that share a formula"
    data_citation = rf"~\cite{{{data.key}}}" if data.citation else ""
    keys = ",".join(re.findall(r"^@\w+\{([^,]+),", _protocol_bibtex(summary), re.MULTILINE))
    protocol_citation = rf"~\cite{{{keys}}}" if keys else ""
    whose = "our own" if protocol.digest else "its"
    sentences = [
        f"We evaluated {latex(summary.model.name)} on {rows if summary.n > 1 else 'one row'} of "
        f"the {latex(data.split)} split of {latex(data.name)}{data_citation} "
        f"(digest {summary.dataset.digest[:12]}) with imbench {summary.imbench}"
        rf"~\cite{{imbench}}, under version {protocol.version} of {whose} "
        f"{latex(protocol.name)} protocol{protocol_citation}.",
        *map(latex, _departures(summary, placed)),
        *map(latex, _counting(summary)),
        rf"The model reaches {score.value:.2f}\% {latex(name)} (95\% interval "
        f"{score.low:.2f}--{score.high:.2f}, with {unit} as one unit).",
    ]
    if errata := summary.errata:
        sentences.append(
            f"With {errata.rows.count:,} of the labels corrected, it reaches "
            rf"{errata.metrics[name].value:.2f}\%."
        )
    return " ".join(sentences)


def _test_set(summary: Summary, placed: Placement | None) -> _TestSet:
    data = summary.dataset
    if data.builtin or not placed:
        return _TestSet(data.name, data.split, data.citation)
    # A set's versions, such as OmniDocBench's, are cited as their family is.
    manifests, family = builtin_manifests(), published_sets()[placed.dataset].family or ""
    path = manifests.get(placed.dataset) or manifests.get(family)
    return _TestSet(placed.dataset, placed.split, read_manifest(path).citation if path else "")


def _departures(summary: Summary, placed: Placement | None) -> Iterator[str]:
    """Say all that a reader who knows the dataset and the protocol would not assume."""
    model, text = summary.model, summary.text
    if placed and placed.labels:
        yield f"The data has {LABELS[placed.labels]}."
    if model.extra_data:
        yield f"The model was trained with extra data: {model.extra_data.rstrip('.')}."
    if model.reads != "images":
        yield f"The model read {model.reads}, not images."
    if summary.perturbation:
        yield f"The images were perturbed with {summary.signed_perturbation}."
    if summary.answers and (extract := summary.answers.extract) != "auto":
        way = "as written" if extract == "none" else f"by our own function, {extract}"
        yield f"Answers were taken from the predictions {way}."
    if own := _signature_field(summary, "normalizer"):
        yield f"Formulas were normalised by our own function, {own}."
    if text.override:
        texts = "Predictions" if text.override == "always" else "Formulas"
        yield f"{texts} were {text.override} normalised, though the protocol decides row by row."
    if summary.training and (seen := summary.training.seen.count):
        yield f"Of the rows, {seen:,} also appear in the training data."


def _signature_field(summary: Summary, key: str) -> str:
    fields = (dict(summary.signature(name).fields) for name in summary.metrics)
    return next((found[key] for found in fields if key in found), "")


def _counting(summary: Summary) -> Iterator[str]:
    """Say what counts as a miss, and which programs had a part in the scores."""
    if summary.pages:
        yield (
            "Formulas were found in each page's output and matched by imbench's "
            f"{summary.pages.rules} rules. A formula that is not found counts as a miss."
        )
    if summary.unlabelled:
        yield "The images have no labels, so accuracy was not measured."
    else:
        yield "Rows with a failed or missing prediction count as misses."
    if not (tools := summary.toolchain):
        return
    metrics = list(filter(None, map(summary.metric, summary.metrics)))
    if tools.rasterizer and _PICTURE_EVIDENCE & {kind.name for kind in evidence_for(metrics)}:
        yield (
            f"Formulas were rendered with {tools.tex} and {tools.rasterizer}, and a row that "
            "cannot be rendered is a miss wherever pictures are compared."
        )
    else:
        yield f"Whether a formula compiles was decided by {tools.tex}."


def bibtex(summary: Summary, placed: Placement | None = None) -> str:
    entries = [
        "@misc{imbench,\n  title = {imbench: a benchmark for image-to-{LaTeX} models},\n"
        f"  key   = {{imbench}},\n  note  = {{Version {summary.imbench}}}\n}}"
    ]
    if (data := _test_set(summary, placed)).citation:
        name = latex(data.name)
        entries.append(
            f"@misc{{{data.key},\n  title = {{{{{name}}}}},\n  key   = {{{name}}},\n"
            f"  note  = {{{latex(data.citation)}}}\n}}"
        )
    return "\n\n".join(filter(None, [*entries, _protocol_bibtex(summary)]))


def _protocol_bibtex(summary: Summary) -> str:
    """A user's file that has a built-in protocol's name is not the protocol of that paper."""
    protocol = summary.protocol
    return "" if protocol.digest else published_facts(protocol.name).bibtex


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
        confidence=statistics.confidence_context(summary),
        reading=findings.reading_sentences(summary),
        inference=findings.inference_sentences(summary),
        findings=findings.row_findings(summary),
        provenance=list(_provenance(summary)),
        methods=methods_paragraph(summary, placed),
        bibtex=bibtex(summary, placed),
        listed=listed,
        slicings=statistics.plotted_slicings(rows.columns, verdicts),
        latency=statistics.latency_plot(rows.columns["seconds"]),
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
