"""A series is one column of the overview: each model's figure on a metric and a subset."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from imbench.benchmark.evaluating.subsets import UNNAMED
from imbench.benchmark.store.samples_table import Columns, RowStatistics, row_statistics
from imbench.benchmark.store.stored_run import StoredRun
from imbench.comparing.entries import Entry, Spread
from imbench.comparing.ranking import holm, p_values
from imbench.metrics.metric import Metric
from imbench.reports.leaderboard.boards import Board, metric_title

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


def subset_names(entries: Sequence[Entry]) -> list[str]:
    found = (run.summary.subsets for entry in entries for run in entry.runs)
    names = {name for subsets in found if subsets for name in subsets.scores}
    places = {name: n for n, name in enumerate(_SUBSET_TITLES)}
    return sorted(names, key=lambda s: (places.get(s.lower(), len(places)), s == UNNAMED, s))


def figure_of(entry: Entry, metric: str, subset: str) -> Spread | None:
    """Give an entry's figure over its seeds, if each of its runs has one."""
    if not subset or metric not in entry.spreads:
        return entry.spreads.get(metric)
    found = (run.summary.subsets for run in entry.runs)
    parts = [subsets.scores[subset] for subsets in found if subsets and subset in subsets.scores]
    if len(parts) < len(entry.runs):
        return None
    return Spread.of([part.metrics[metric].value for part in parts])


def make_series(entries: Sequence[Entry], metric: Metric, subset: str = "") -> Series:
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
    apart = holm(p_values(statistics, [first.all.units[i] for i in places], series.metric))
    return {name for n, name in enumerate(models) if n and (0, n) not in apart}
