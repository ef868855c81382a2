"""A report ends with a methods paragraph and its BibTeX, to paste into a paper."""

import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from imbench.benchmark.store.summary import Summary
from imbench.comparing.comparability import LABELS, Placement
from imbench.latex.text import to_bytes
from imbench.manifests.manifest import builtin_manifests, read_manifest
from imbench.metrics.catalog import evidence_for
from imbench.plurals import counted
from imbench.protocols.protocol import published_facts
from imbench.protocols.published import published_sets
from imbench.reports.escaping import latex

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
