"""Recognise a run's test set, and decide which published figures compare with its scores."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from imbench.benchmark.store.stored_run import StoredRun
from imbench.benchmark.store.summary import Summary
from imbench.benchmark.store.tables import Columns
from imbench.formats.rows import IMAGE_SUFFIX
from imbench.manifests.digests import content_digest
from imbench.manifests.official_graphs import rows_by_source
from imbench.metrics.catalog import METRICS
from imbench.metrics.label_graphs import GRAPHS
from imbench.plurals import counted
from imbench.protocols.original.omnidocbench import page_of
from imbench.protocols.protocol import builtin_files, find_recipe, published_facts
from imbench.protocols.published import PublishedRow, PublishedSet, family_of, published_sets

UNKNOWN_LABELS = "other"
PAIRS_TOLERANCE = 0.05
"""The published set's number of rows comes from a third party's logs, so it may not be exact."""
MOST_LABEL_GRAPHS = 0.01
"""This share of rows may lack an official graph. One InkML file of CROHME 2014 has no MathML."""
_OWN_MATCHING = (
    "imbench matched these pages itself. On recorded pages, its Formula CDM was within 0.1 of the "
    "tool's on sets of over 50 pages, and about 3 at worst on sets of 10. The top three published "
    "systems differ by 0.56: for an exact claim, score the tool's pairs file."
)


@dataclass(frozen=True)
class Placement:
    dataset: str
    split: str
    labels: str
    """This names the version of the references. It is empty for the built-in dataset's."""
    renders_raw: bool
    """If this is set, the references were rendered as their authors wrote them."""


_PLACEMENTS: dict[tuple[str, str], Placement | None] = {}
"""This remembers `_place_on` by the published set's name and the digest of the run's data."""


def place(run: StoredRun, columns: Columns | None = None) -> Placement | None:
    """Recognise the published test set by a built-in name, or by the rows' ids or references.

    A caller that has all the run's `columns` gives them, since reading them again is slow.
    """
    builtin, split = run.summary.dataset.builtin, run.summary.dataset.split
    if run.summary.unlabelled:
        return None
    if builtin:
        for name, known in published_sets().items():
            if builtin == known.raw:
                return Placement(name, split, "raw", renders_raw=True)
        return Placement(builtin, split, "", renders_raw=True)
    for name, known in published_sets().items():
        if known.end_to_end:
            if _is_whole_run_of_pairs(known, run):
                return Placement(name, "test", "", renders_raw=True)
        elif known.rows == run.summary.n:
            if (key := (name, run.summary.dataset.digest)) not in _PLACEMENTS:
                _PLACEMENTS[key] = _place_on(name, columns or run.columns())
            if placed := _PLACEMENTS[key]:
                return placed
    return None


def paired_pages(run: StoredRun) -> frozenset[str]:
    """Name the pages with formulas, for a run on whole pages or on matched pairs. Others have none.

    Cropped formulas are named `PAGE[N]` too, but they have a size even where the page is absent.
    """
    columns = run.columns()
    pages = frozenset(map(page_of, columns["id"]))
    if run.summary.pages:
        return pages
    paired = pages.isdisjoint(columns["id"]) and not any(columns["image_width"])
    return pages if paired else frozenset()


def _is_whole_run_of_pairs(known: PublishedSet, run: StoredRun) -> bool:
    if not known.rows or abs(run.summary.n - known.rows) > PAIRS_TOLERANCE * known.rows:
        return False
    return not run.summary.partial and len(paired_pages(run)) == known.pages


def _place_on(dataset: str, columns: Columns) -> Placement | None:
    known = published_sets()[dataset]
    labels = known.labels.get(_digest(" ".join(text.split()) for text in columns["reference"]))
    if labels is None:
        if _digest(IMAGE_SUFFIX.sub("", name) for name in columns["id"]) != known.ids:
            return None
        labels = UNKNOWN_LABELS
    pairs = zip(columns["reference"], columns["render_reference"], strict=True)
    raw = not labels and sum(a != b for a, b in pairs) > len(columns["id"]) / 2
    return Placement(dataset, "test", labels, raw)


def _digest(texts: Iterable[str]) -> str:
    return content_digest((text,) for text in texts)[:16]


LABELS = {
    "": "the usual references",
    "tokenised": "references that are tokenised but not normalised",
    "raw": "raw references",
    "wap": "WAP's labels, 85 of which differ",
    "spaced": "labels cut into spaced tokens",
    UNKNOWN_LABELS: "references that imbench does not recognise",
}


@dataclass(frozen=True)
class Comparability:
    row: PublishedRow
    reasons: Mapping[str, tuple[str, ...]]
    """These say why each of the row's metrics is not comparable. One that is has none."""


def own_figures(summary: Summary) -> dict[str, float]:
    """Return what the original scripts would print, or imbench's scores if there are none."""
    builtin = builtin_files().get(summary.protocol.name)
    # A user's own metric is no published one, even if a built-in metric now has its name.
    scores = {name: s.value for name, s in summary.metrics.items() if s.per_sample is None}
    if summary.original or (builtin and builtin.original):
        # The graph metrics are already counted as their tool counts them.
        return summary.original | {name: scores[name] for name in scores if on_graphs(name)}
    return scores


def on_graphs(metric: str) -> bool:
    return metric in METRICS and METRICS[metric].evidence == GRAPHS.name


def page_means(summary: Summary) -> dict[str, float]:
    """Return the original tool's figures if they are means by page, as end-to-end ones are."""
    family = family_of(published_facts(summary.protocol.name).dataset)
    return dict(summary.original) if any(known.end_to_end for known in family.values()) else {}


def matching_caveat(summary: Summary) -> str:
    """Say how close a run on whole pages is to OmniDocBench's tool, if it followed that tool."""
    return _OWN_MATCHING if summary.pages and summary.pages.rules == "omnidocbench" else ""


def judge(run: StoredRun, rows: Sequence[PublishedRow]) -> list[Comparability]:
    """Judge all of a user's rows, and the shipped ones that the run may be taken for."""
    summary, placed = run.summary, place(run)
    shipped = {row.dataset for row in rows if row.shipped}
    own = placed.dataset if placed else published_facts(summary.protocol.name).dataset
    sets = published_sets()
    related = family_of(own).keys() or {own}
    other_pages = cache(lambda name: list(_other_pages(name, sets[name], run, placed)))
    verdicts = []
    for row in rows:
        if not row.shipped or row.dataset in related:
            if row.dataset in sets and sets[row.dataset].end_to_end:
                other_rows = other_pages(row.dataset)
            else:
                other_rows = list(
                    _other_rows(row, summary, placed, official=row.dataset in shipped)
                )
            reasons = {
                metric: (
                    *(other_rows or _other_truth(row, metric, summary, placed)),
                    *_other_recipe(row, metric, summary),
                    *_other_conditions(row, summary),
                )
                for metric in row.figures
            }
            verdicts.append(Comparability(row, reasons))
    return verdicts


def comparable_metrics(verdicts: Iterable[Comparability]) -> set[str]:
    """Name the metrics on which any of the published rows compares."""
    return {metric for verdict in verdicts for metric, why in verdict.reasons.items() if not why}


def _other_pages(
    name: str, known: PublishedSet, run: StoredRun, placed: Placement | None
) -> Iterator[str]:
    """Say why a run is not the whole run of matched pairs that an end-to-end figure needs."""
    summary = run.summary
    if placed and placed.dataset == name:
        if missing := summary.statuses.get("missing"):
            yield f"The run has no prediction for {missing:,} of the {summary.n:,} rows."
    elif not (pages := len(paired_pages(run))):
        yield (
            "It is an end-to-end figure: the system read whole pages, and the tool matched the "
            "formulas. The run is on crops or other single formulas, not on pages or pairs."
        )
    elif not known.difference:
        yield (
            f"It is an end-to-end figure on all of {name}: {known.pages} pages with formulas, and "
            f"about {known.rows:,} matched pairs. The run is on a part, or on another version "
            f"(pages: {pages:,}; pairs: {summary.n:,})."
        )
    if known.difference:
        yield known.difference


def _other_rows(
    row: PublishedRow, summary: Summary, placed: Placement | None, *, official: bool
) -> Iterator[str]:
    n, data = summary.n, summary.dataset
    dataset, split = (placed.dataset, placed.split) if placed else (data.name, data.split)
    known, size = published_sets().get(row.dataset), row.rows
    if known and size and size == known.miscounted_as:
        size = known.rows
    if not row.dataset or not row.split:
        yield f"Its {'split' if row.dataset else 'dataset'} is not stated."
    if not row.dataset:
        return
    if summary.partial:
        yield f"The run is partial: it has only the first {counted(n, 'row')} of its data."
    elif official and not placed:
        rows = "one row is" if n == 1 else f"{n:,} rows are"
        yield f"The run's {rows} not known to be the test set of {row.dataset}."
    elif row.dataset != dataset.lower():
        rows = counted(n, "row")
        yield f"Another test set: it is on {row.dataset}, and the run on {dataset} ({rows})."
    elif row.split and row.split != split.lower():
        if placed and row.split in (summary.subsets.scores if summary.subsets else ()):
            yield f"It is on one subset. Score the run with --split {row.split}."
        else:
            yield f"Another test set: its split is “{row.split}”, and the run's “{split}”."
    elif size and size != n:
        yield f"Another test set: it counts {size:,} rows, and the run {n:,}."
    elif not size and not placed:
        yield "Its number of rows is not stated, and a name alone does not identify a test set."


def _other_truth(
    row: PublishedRow, metric: str, summary: Summary, placed: Placement | None
) -> Iterator[str]:
    """Say how a run on the right test set still differs in what it counts."""
    if on_graphs(metric):
        # LgEval scores a missing row as an empty graph, as imbench does, and reads no label.
        if metric in own_figures(summary):
            sources = rows_by_source(summary.signature(metric).fields, summary.n)
            if (labels := sources.get("label", 0)) > MOST_LABEL_GRAPHS * summary.n:
                yield (
                    f"It is against the official label graphs, and {labels:,} of the run's come "
                    "from labels. Put the `symLg` folder beside the captions, or score on InkML."
                )
    elif missing := summary.statuses.get("missing"):
        yield f"The run has no prediction for {missing:,} of the {summary.n:,} rows."
    else:
        yield from _other_references(row, metric, placed)


def _other_references(row: PublishedRow, metric: str, placed: Placement | None) -> Iterator[str]:
    ours = placed.labels if placed else ""
    known = published_sets().get(row.dataset)
    if known and known.raw and placed and METRICS[metric].evidence != "tokens":
        if not placed.renders_raw:
            yield "It rendered the raw references, which the run's data does not have."
    elif row.labels != ours or ours == UNKNOWN_LABELS:
        theirs = LABELS.get(row.labels, f"{row.labels} labels")
        yield f"It is against {theirs}, and the run against {LABELS[ours]}."


def _other_recipe(row: PublishedRow, metric: str, summary: Summary) -> Iterator[str]:
    followed, recipe = find_recipe(row.recipe)
    protocol, scripts = summary.protocol, published_facts(followed)
    tokens = METRICS[metric].evidence == "tokens"
    if not row.recipe:
        yield "Its protocol is not stated."
    elif difference := recipe.difference or recipe.differences.get(metric):
        yield difference
    elif followed != protocol.name.lower():
        yield f"It follows the protocol {followed}, and the run {protocol.name}."
    elif protocol.digest and followed in builtin_files():
        yield f"The run's protocol is a file of its own, not the built-in {followed}."
    elif tokens and scripts.needs_spaced and summary.text.style == "ordinary":
        yield "The original scripts need spaced tokens, and the run's predictions are not."
    elif metric not in own_figures(summary):
        yield "The run was not scored on this metric as the source computes it."
    elif not summary.original:
        if summary.text.override and tokens:
            yield "The run changed the protocol with --normalize."
    elif summary.failed_rows and not (metric in scripts.counts_failed_rows or on_graphs(metric)):
        yield f"The original scripts leave out the run's failed rows ({summary.failed_rows:,})."


def _other_conditions(row: PublishedRow, summary: Summary) -> Iterator[str]:
    given, extra = summary.model.reads, summary.model.extra_data
    if summary.perturbation:
        yield f"It is on clean images, and the run on perturbed ones ({summary.perturbation})."
    if row.input != given:
        yield f"It reads {row.input}, and the run {given}."
    if row.extra_data.casefold() != extra.casefold():
        if row.extra_data:
            yield f"The published system had extra training data: {row.extra_data}."
        if extra:
            yield f"The run had extra training data: {extra}."
        else:
            yield "The run declared no extra training data (--extra-data)."
