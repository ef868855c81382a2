"""The overview has a row for each model, and a column for each dataset."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from statistics import fmean

from imbench.comparing.standings.comparability import paired_pages
from imbench.comparing.standings.entries import Entry, Spread, make_entries
from imbench.comparing.standings.ranking import Drop, find_drop
from imbench.metrics.metric import Metric
from imbench.protocols.protocol_file import published_facts
from imbench.reports.leaderboard.boards import Board

BY_PAGE = "_by_page"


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
    def entries(self) -> dict[str, list[Entry]]:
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

    def board_of(self, model: Entry) -> Board:
        folders = {run.folder for run in model.runs}
        return next(b for b in self.boards if any(run.folder in folders for run in b.runs))

    @property
    def by_page(self) -> bool:
        return all(self.metric.name in entry.by_page for entry in self.entries.get("", ()))

    @cached_property
    def cells(self) -> dict[str, Spread]:
        """Give each model's clean figure, the best first."""
        name, sign = self.metric.name, 1 if self.metric.lower_is_better else -1
        found = {
            entry.name: (entry.by_page if self.by_page else entry.spreads)[name]
            for entry in self.entries.get("", ())
        }
        return dict(sorted(found.items(), key=lambda cell: (sign * cell[1].mean, cell[0])))

    @cached_property
    def best(self) -> set[str]:
        """Name the models with the best figure, if they have rivals."""
        top, *rest = self.cells.values()
        return {name for name, cell in self.cells.items() if rest and cell.mean == top.mean}

    @cached_property
    def tied(self) -> set[str]:
        """Name the other models that the test cannot tell from the best."""
        # The test is of the rows' mean, which may put models in another order than the pages' does.
        if not self.ranked or self.by_page:
            return set()
        return set(self.ranked.standings[0].tied_with) - self.best

    @cached_property
    def drops(self) -> dict[str, dict[str, Drop]]:
        """Give the drop under each perturbation, by model, where there is a clean run to pair."""
        clean, found = self.entries.get("", []), {}
        for perturbation in filter(None, self.entries):
            drops = (find_drop(entry, clean, self.metric) for entry in self.entries[perturbation])
            if by_model := {drop.model: drop for drop in drops if drop}:
                found[perturbation] = by_model
        return found


@dataclass(frozen=True)
class Figure:
    """This is a row of `overview.csv`."""

    model: str
    dataset: str
    perturbation: str
    metric: str
    mean: float
    sd: float | None
    runs: int


@dataclass(frozen=True)
class Overview:
    datasets: list[Column]

    @property
    def columns(self) -> list[Column]:
        """List the datasets that have clean runs."""
        return [column for column in self.datasets if column.cells]

    @cached_property
    def models(self) -> list[Entry]:
        """Give each model with all its clean runs, by its datasets and then by its mean place."""
        places: dict[str, dict[int, int]] = {}
        for number, column in enumerate(self.columns):
            for place, name in enumerate(column.cells):
                places.setdefault(name, {})[number] = place

        def order(name: str) -> tuple[int, list[int], float]:
            return -len(places[name]), list(places[name]), fmean(places[name].values())

        clean = [entry for column in self.columns for entry in column.entries[""]]
        return [
            Entry(name, tuple(run for entry in clean if entry.name == name for run in entry.runs))
            for name in sorted(places, key=order)
        ]

    def figures(self) -> Iterator[Figure]:
        for column in self.datasets:
            shown = dict.fromkeys(name for board in column.boards for name in board.best)
            for perturbation, entries in column.entries.items():
                for entry in sorted(entries, key=lambda entry: entry.name):
                    spreads = {name: entry.spreads.get(name) for name in shown}
                    spreads |= {name + BY_PAGE: entry.by_page.get(name) for name in shown}
                    for name, spread in spreads.items():
                        if spread:
                            where = entry.name, column.label, perturbation, name
                            yield Figure(*where, spread.mean, spread.sd, spread.runs)


def make_overview(boards: Sequence[Board]) -> Overview:
    groups: dict[Hashable, list[Board]] = {}
    for board in boards:
        groups.setdefault(_column_key(board), []).append(board)
    return Overview(list(map(Column, _labels(list(groups.values())), groups.values())))


def _column_key(board: Board) -> Hashable:
    """Tables share a column if they differ only by perturbation, or by pairs on the same pages."""
    run = board.runs[0]
    parts = dict(run.summary.signature(board.metric.name).parts)
    parts.pop("perturb", None)
    pages = paired_pages(run) if board.entries[0].by_page else frozenset()
    if pages:
        parts.pop("data", None)
    datasets = (one.summary.dataset for one in board.runs)
    name = next((dataset.name for dataset in datasets if dataset.named_by_suite), "")
    return tuple(parts.values()), name, pages, run.summary.partial, run.summary.model.reads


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
    """Prefer a name that someone gave the data, in a suite or a manifest, to that of a file."""
    names = dict.fromkeys(run.summary.dataset.name for board in boards for run in board.runs)
    if given := [name for name in names if not PurePath(name).suffix[1:].isalpha()]:
        return given[0]
    # Matched pairs are each in a file of their system's.
    if len({board.dataset for board in boards}) > 1 and boards[0].entries[0].by_page:
        return published_facts(boards[0].runs[0].summary.protocol.name).dataset
    return boards[0].dataset
