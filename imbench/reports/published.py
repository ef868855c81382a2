"""Published figures are set beside those of runs, for `published.html`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean

from imbench.benchmark.store.stored_run import StoredRun
from imbench.comparing.comparability import (
    Comparability,
    comparable_metrics,
    judge,
    matching_caveat,
    on_graphs,
    own_figures,
)
from imbench.comparing.entries import ModelEntry
from imbench.metrics.catalog import METRICS
from imbench.plurals import counted
from imbench.protocols.published import PublishedRow, load_published

Reasons = tuple[str, ...]


@dataclass(frozen=True)
class Line:
    name: str
    figures: Mapping[str, float]
    extra_data: str
    row: PublishedRow | None = None
    """It is None for a run."""

    @property
    def origin(self) -> str:
        if not (row := self.row):
            return ""
        labels = row.labels and f"{row.labels} labels"
        size = counted(row.rows, "row") if row.rows else ""
        facts = (row.dataset, row.split, labels, size, row.recipe and f"recipe {row.recipe}")
        parts = (row.source, ", ".join(filter(None, facts)), row.note)
        extra = row.extra_data and f"Extra data: {row.extra_data}"
        return " · ".join(filter(None, (*parts, extra))) or "No source is given."


@dataclass(frozen=True)
class Figures:
    metrics: list[str]
    lines: list[Line]
    """The runs come first, then the published rows."""
    origins: dict[str, int]
    """This has the number of each footnote."""

    @property
    def headings(self) -> list[str]:
        """Papers know the label-graph metrics by other names, such as ExpRate."""
        return [METRICS[name].title if on_graphs(name) else name for name in self.metrics]


@dataclass(frozen=True)
class Published:
    comparable: Figures | None
    left_out: dict[str, str]
    """This has the runs that are not among the comparable lines, and why."""
    others: dict[Reasons, Figures]
    shared_reasons: list[str]
    """These hold for all the others."""
    original: bool
    """This says whether the runs' figures are those of the original scripts."""
    caveat: str
    """If imbench matched a run's pages in the tool's place, this says how close the two are."""


def published_context(run: StoredRun, own_rows: Iterable[PublishedRow] = ()) -> Published | None:
    """Set a run beside published figures, or return None if its data has none."""
    return set_beside([ModelEntry(run.summary.model.name, (run,))], [*own_rows, *load_published()])


def graph_table(run: StoredRun) -> list[list[str]]:
    """Return a header, the run's label-graph figures, and the papers' that compare, if any do."""
    rows = [row for row in load_published() if any(map(on_graphs, row.figures))]
    context = set_beside([ModelEntry(run.summary.model.name, (run,))], rows)
    if not (figures := context and context.comparable):
        return []
    table = [["label graphs", *figures.headings]]
    for line in figures.lines:
        values = (line.figures.get(name) for name in figures.metrics)
        cells = ("" if value is None else f"{value:.2f}%" for value in values)
        table.append([f"{line.name} ({'published' if line.row else 'this run'})", *cells])
    return table


def set_beside(entries: Sequence[ModelEntry], rows: Sequence[PublishedRow]) -> Published | None:
    """Set entries of one test set beside the rows. A figure compares if it does with any entry."""
    verdicts = {entry.name: _judge_seeds(entry, rows) for entry in entries}
    groups: dict[Reasons, list[Line]] = {}
    by_row: dict[int, list[Comparability]] = {}
    for verdict in chain(*verdicts.values()):
        by_row.setdefault(id(verdict.row), []).append(verdict)
    agreed: set[tuple[int, str]] = set()
    for key, on_row in by_row.items():
        row = on_row[0].row
        parts: dict[Reasons, dict[str, float]] = {}
        for metric, value in row.figures.items():
            reasons = min((verdict.reasons[metric] for verdict in on_row), key=len)
            parts.setdefault(reasons, {})[metric] = value
        for reasons, figures in parts.items():
            groups.setdefault(reasons, []).append(Line(row.system, figures, row.extra_data, row))
        agreed.update((key, metric) for metric in parts.get((), ()))
    if not groups:
        return None

    comparable, left_out = None, {}
    if lines := groups.pop((), None):
        own = {
            entry.name: _line(entry, comparable_metrics(verdicts[entry.name])) for entry in entries
        }
        comparable = _figures(lines, own.values())
        for name in (name for name, line in own.items() if not line.figures):
            whys = (
                why
                for verdict in verdicts[name]
                for metric, why in verdict.reasons.items()
                if (id(verdict.row), metric) in agreed
            )
            nearest: Reasons = min(whys, key=len, default=("Its data is a copy.",))
            left_out[name] = " ".join(nearest)
    # One run is set beside what it does not compare with. Several would read as a ranking.
    ours = [_line(entry, METRICS) for entry in entries if len(entries) == 1]
    others = {reasons: _figures(groups[reasons], ours) for reasons in sorted(groups, key=len)}
    shared = [reason for reason in next(iter(others), ()) if all(reason in r for r in others)]
    original = any(entry.summary.original for entry in entries)
    caveat = max(matching_caveat(run.summary) for entry in entries for run in entry.runs)
    return Published(comparable, left_out, others, shared, original, caveat)


def _judge_seeds(entry: ModelEntry, rows: Sequence[PublishedRow]) -> list[Comparability]:
    """Judge an entry, whose mean compares only if each of its runs does."""
    merged: dict[int, Comparability] = {}
    for verdict in chain(*(judge(run, rows) for run in entry.runs)):
        before = merged.get(id(verdict.row), verdict).reasons
        reasons = {metric: before[metric] or why for metric, why in verdict.reasons.items()}
        merged[id(verdict.row)] = Comparability(verdict.row, reasons)
    return list(merged.values())


def _line(entry: ModelEntry, metrics: Collection[str]) -> Line:
    runs = [own_figures(run.summary) for run in entry.runs]
    shared = [metric for metric in metrics if all(metric in figures for figures in runs)]
    means = {metric: fmean(figures[metric] for figures in runs) for metric in shared}
    name = f"{entry.name} (mean of {len(runs)} seeds)" if runs[1:] else entry.name
    return Line(name, means, entry.extra_data)


def _figures(lines: list[Line], ours: Iterable[Line]) -> Figures:
    metrics = [metric for metric in METRICS if any(metric in line.figures for line in lines)]
    first = metrics[0]
    sign = 1 if METRICS[first].lower_is_better else -1
    lines.sort(key=lambda line: (first not in line.figures, sign * line.figures.get(first, 0)))
    origins = {origin: i for i, origin in enumerate(dict.fromkeys(x.origin for x in lines), 1)}
    shown = [line for line in ours if not set(line.figures).isdisjoint(metrics)]
    return Figures(metrics, shown + lines, origins)
