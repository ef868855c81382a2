"""The overview has a row for each model, and one or more columns for each dataset."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from statistics import fmean

from imbench.benchmark.evaluating.subsets import UNNAMED
from imbench.benchmark.store.stored_run import StoredRun
from imbench.benchmark.store.tables import Columns, RowStatistics, row_statistics
from imbench.comparing.comparability import paired_pages
from imbench.comparing.entries import ModelEntry, Spread, make_entries
from imbench.comparing.ranking import Drop, find_drop
from imbench.comparing.significance import apart_from_first
from imbench.metrics.metric import Metric
from imbench.protocols.protocol import published_facts
from imbench.reports.leaderboard.boards import Board, is_file_name, metric_title

_SUBSET_TITLES = {
    "": "Total",
    **{name: name.capitalize() for name in ("easy", "medium", "hard", "display", "inline")},
    **{name: name.upper() for name in ("spe", "cpe", "sce", "hwe")},
}
"""Papers print these subsets in this order, and with these headings."""


@dataclass(frozen=True)
class Series:
    metric: Metric
    subset: str
    """It is empty for the whole dataset."""
    by_page: bool
    cells: dict[str, Spread]
    """This has each model's figure, the best first."""
    tied: set[str] = field(default_factory=set)
    """The test cannot tell these other models from the best."""

    @property
    def title(self) -> str:
        title = metric_title(
            self.metric.name, self.metric.lower_is_better, own=bool(self.metric.digest)
        )
        return f"{title} by page" if self.by_page else title

    @property
    def best(self) -> set[str]:
        """Name the models with the best figure, if they have rivals."""
        top, *rest = self.cells.values()
        return {name for name, cell in self.cells.items() if rest and cell.mean == top.mean}


def subset_title(subset: str) -> str:
    return _SUBSET_TITLES.get(subset.lower(), subset)


def subset_names(entries: Sequence[ModelEntry]) -> list[str]:
    found = (run.summary.subsets for entry in entries for run in entry.runs)
    names = {name for subsets in found if subsets for name in subsets.scores}
    places = {name: n for n, name in enumerate(_SUBSET_TITLES)}
    return sorted(names, key=lambda s: (places.get(s.lower(), len(places)), s == UNNAMED, s))


def figure_of(entry: ModelEntry, metric: str, subset: str) -> Spread | None:
    """Give an entry's figure over its seeds, if each of its runs has one."""
    if not subset or metric not in entry.spreads:
        return entry.spreads.get(metric)
    found = (run.summary.subsets for run in entry.runs)
    parts = [subsets.scores[subset] for subsets in found if subsets and subset in subsets.scores]
    if len(parts) < len(entry.runs):
        return None
    return Spread.of([part.metrics[metric].value for part in parts])


def make_series(entries: Sequence[ModelEntry], metric: Metric, subset: str = "") -> Series:
    name, sign = metric.name, 1 if metric.lower_is_better else -1
    found = {e.name: cell for e in entries if (cell := figure_of(e, name, subset))}
    by_page = not subset and all(name in e.by_page for e in entries if e.name in found)
    if by_page:
        found = {e.name: e.by_page[name] for e in entries if e.name in found}
    cells = dict(sorted(found.items(), key=lambda cell: (sign * cell[1].mean, cell[0])))
    return Series(metric, subset, by_page, cells)


def with_ties(every: Sequence[Series], board: Board) -> list[Series]:
    """Test each series as a ranking is tested, on its own metric and rows."""
    metrics, subsets = {one.metric for one in every}, {one.subset for one in every}
    read: dict[StoredRun, _Rows] = {}

    def rows_of(run: StoredRun) -> _Rows:
        if run not in read:
            read[run] = _read_rows(run, metrics, subsets)
        return read[run]

    def tied(series: Series) -> set[str]:
        # The test is of the rows' mean, which may put models in another order than the pages' does.
        if series.by_page or len(series.cells) < 2:
            return set()
        if series.metric.name == board.metric.name and not series.subset:
            return set(board.standings[0].tied_with)
        entries = {entry.name: entry for entry in board.entries}
        return _tied_with_first(
            {name: list(map(rows_of, entries[name].runs)) for name in series.cells}, series
        )

    return [replace(series, tied=tied(series) - series.best) for series in every]


@dataclass(frozen=True)
class _Rows:
    all: RowStatistics
    members: dict[str, list[int]]
    """This has the places of each subset's rows."""


def _read_rows(run: StoredRun, metrics: Collection[Metric], subsets: Collection[str]) -> _Rows:
    columns = run.columns()
    rows = row_statistics(columns, [m for m in metrics if m.name in run.summary.metrics])
    members = {
        subset: [place for place, row in enumerate(rows.order) if _is_in(subset, columns, row)]
        for subset in subsets
    }
    return _Rows(rows, members)


def _is_in(subset: str, columns: Columns, row: int) -> bool:
    if subset in ("", columns["subset"][row] or UNNAMED):
        return True
    attributes = columns["attributes"][row] if "attributes" in columns else ()
    if subset.endswith(f": {UNNAMED}"):
        return not any(one.startswith(subset.removesuffix(UNNAMED)) for one in attributes)
    return subset in attributes


def _tied_with_first(models: Mapping[str, Sequence[_Rows]], series: Series) -> set[str]:
    first, *others = (run for runs in models.values() for run in runs)
    places = first.members[series.subset]
    # Copies of one dataset may cut it in different ways, and then the rows do not pair.
    if not places or any(run.members[series.subset] != places for run in others):
        return set()
    statistics = [
        [run.all.statistics[series.metric][places] for run in runs] for runs in models.values()
    ]
    apart = apart_from_first(statistics, [first.all.units[i] for i in places], series.metric)
    return {name for n, name in enumerate(models) if n and n not in apart}


BY_PAGE = "_by_page"
DROP = "_drop"


@dataclass(frozen=True)
class Column:
    """This is one dataset, with its clean tables and those of each perturbation."""

    label: str
    boards: list[Board]
    """There is one for each perturbation, but for matched pairs, where each system has its own."""

    @property
    def metric(self) -> Metric:
        return self.boards[0].metric

    @cached_property
    def entries(self) -> dict[str, list[ModelEntry]]:
        """Give the entries of each perturbation. The clean ones are under the empty name."""
        return {
            perturbation: make_entries(run for board in boards for run in board.runs)
            for perturbation, boards in self._by_perturbation.items()
        }

    @cached_property
    def _by_perturbation(self) -> dict[str, list[Board]]:
        names = sorted({board.perturbation for board in self.boards})
        return {name: [b for b in self.boards if b.perturbation == name] for name in names}

    @property
    def ranked(self) -> Board | None:
        """Return the table that ranks the clean runs, if one table holds them all."""
        clean = self._by_perturbation.get("", [])
        return clean[0] if len(clean) == 1 else None

    def board_of(self, model: ModelEntry) -> Board:
        folders = {run.folder for run in model.runs}
        return next(b for b in self.boards if any(run.folder in folders for run in b.runs))

    @cached_property
    def subsets(self) -> list[str]:
        """List the subsets, if they were asked for."""
        entries = [entry for board in self.boards for entry in board.entries]
        return subset_names(entries) if self.boards[0].subsets else []

    @cached_property
    def series(self) -> list[Series]:
        """Give the clean figures: each chosen metric on each subset, and then on the total."""
        entries = self.entries.get("", [])
        names = dict.fromkeys(n for b in self._by_perturbation.get("", ()) for n in b.chosen)
        metrics = {
            n: m for e in entries for n in names if n in e.scores and (m := e.summary.metric(n))
        }
        # Attributes, named "language: english", can be a hundred. The CSV has them all.
        subsets = [name for name in self.subsets if ": " not in name] or self.subsets
        every = [
            series
            for subset in (*subsets, "")
            for name in names
            if name in metrics and (series := make_series(entries, metrics[name], subset)).cells
        ]
        return with_ties(every, self.ranked) if self.ranked else every

    @cached_property
    def cells(self) -> dict[str, Spread]:
        """Give each model's clean figure on the ranking metric, the best first."""
        return make_series(self.entries.get("", []), self.metric).cells

    @cached_property
    def drops(self) -> dict[str, dict[str, tuple[ModelEntry, Drop]]]:
        """Give each perturbation's entries with their drops, by the clean entry that each pairs."""
        clean, found = self.entries.get("", []), {}
        for perturbation in filter(None, self.entries):
            pairs = ((e, find_drop(e, clean, self.metric)) for e in self.entries[perturbation])
            if by_model := {drop.model: (entry, drop) for entry, drop in pairs if drop}:
                found[perturbation] = by_model
        return found

    def figures(
        self, perturbation: str, entry: ModelEntry
    ) -> Iterator[tuple[str, str, Spread | None]]:
        """Give the metric, subset and value of each figure that an entry may have."""
        shown = dict.fromkeys(name for board in self.boards for name in board.best)
        yield from ((name, "", entry.spreads.get(name)) for name in shown)
        yield from ((name + BY_PAGE, "", entry.by_page.get(name)) for name in shown)
        for perturbed, drop in self.drops.get(perturbation, {}).values():
            if perturbed is entry:
                yield self.metric.name + DROP, "", drop.spread
        for subset in self.subsets:
            yield from ((name, subset, figure_of(entry, name, subset)) for name in shown)


@dataclass(frozen=True)
class Overview:
    datasets: list[Column]

    @property
    def columns(self) -> list[Column]:
        """List the datasets that have clean runs."""
        return [column for column in self.datasets if column.cells]

    @cached_property
    def models(self) -> list[ModelEntry]:
        """Give each model with all its clean runs, by its datasets and then by its mean place."""
        places: dict[str, dict[int, int]] = {}
        for number, column in enumerate(self.columns):
            first = next((one.cells for one in column.series if not one.subset), {})
            for place, name in enumerate(first | column.cells):
                places.setdefault(name, {})[number] = place

        def order(name: str) -> tuple[int, list[int], float]:
            return -len(places[name]), list(places[name]), fmean(places[name].values())

        clean = [entry for column in self.columns for entry in column.entries[""]]
        return [
            ModelEntry(
                name, tuple(run for entry in clean if entry.name == name for run in entry.runs)
            )
            for name in sorted(places, key=order)
        ]

    def figures(self) -> Iterator[dict[str, object]]:
        """Give the rows of `overview.csv`."""
        for column in self.datasets:
            for perturbation, entries in column.entries.items():
                for entry in sorted(entries, key=lambda entry: entry.name):
                    row = {
                        "model": entry.name,
                        "dataset": column.label,
                        "perturbation": perturbation,
                    }
                    for metric, subset, spread in column.figures(perturbation, entry):
                        if spread:
                            part = {"subset": subset} if column.boards[0].subsets else {}
                            yield {**row, "metric": metric, **asdict(spread), **part}


def make_overview(boards: Sequence[Board]) -> Overview:
    groups: dict[Hashable, list[Board]] = {}
    for board in boards:
        groups.setdefault(_column_key(board), []).append(board)
    return Overview(list(map(Column, _labels(list(groups.values())), groups.values())))


def _column_key(board: Board) -> Hashable:
    """Tables share a column if they differ only by perturbation, or by pairs on the same pages."""
    run = board.runs[0]
    pages = paired_pages(run) if board.entries[0].by_page else frozenset()
    ignored = ("perturb", "data") if pages else ("perturb",)
    # Every metric that the overview shows must compare, not only the ranking one.
    parts = frozenset(
        (metric, key, value)
        for one in board.runs
        for metric in {board.metric.name, *board.chosen}.intersection(one.summary.metrics)
        for key, value in dict(one.summary.signature(metric).parts).items()
        if key not in ignored
    )
    datasets = (one.summary.dataset for one in board.runs)
    name = next((dataset.name for dataset in datasets if dataset.named_by_suite), "")
    return parts, name, pages, run.summary.partial, run.summary.model.reads


def _labels(groups: Sequence[Sequence[Board]]) -> list[str]:
    """Call each column by its dataset, and add only what tells it from another of that name."""
    names = list(map(_dataset, groups))
    traits = [(b.split, b.runs[0].summary.protocol.name, b.metric.name) for b, *_ in groups]
    labels, seen = [], Counter[str]()
    for name, own, (board, *_) in zip(names, traits, groups, strict=True):
        rivals = [other for its, other in zip(names, traits, strict=True) if its == name]
        notes = [word for i, word in enumerate(own) if any(other[i] != word for other in rivals)]
        summary = board.runs[0].summary
        if summary.model.reads == "strokes":
            notes.append("from strokes")
        if summary.partial:
            notes.append(f"first {summary.n:,}")
        label = f"{name} ({', '.join(notes)})" if notes else name
        seen[label] += 1
        labels.append(f"{label}, table {seen[label]}" if seen[label] > 1 else label)
    return labels


def _dataset(boards: Sequence[Board]) -> str:
    if given := [board.dataset for board in boards if not is_file_name(board.dataset)]:
        return given[0]
    # Matched pairs are each in a file of their system's.
    if len({board.dataset for board in boards}) > 1 and boards[0].entries[0].by_page:
        return published_facts(boards[0].runs[0].summary.protocol.name).dataset
    return boards[0].dataset
