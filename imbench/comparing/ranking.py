"""Rank runs whose scores compare, and find how much each model loses on perturbed images."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from imbench.benchmark.store import run_folder
from imbench.benchmark.store.run_folder import is_unfinished
from imbench.benchmark.store.stored_run import StoredRun, load_run
from imbench.benchmark.store.tables import RowStatistics, row_statistics
from imbench.comparing import metric_names, require_known
from imbench.comparing.entries import (
    ModelEntry,
    Spread,
    interval_over_seeds,
    make_entries,
    shared_metrics,
)
from imbench.comparing.significance import holm, p_values
from imbench.errors import InputError
from imbench.metrics.catalog import METRICS, MetricChoice
from imbench.metrics.intervals import Interval
from imbench.metrics.metric import Floats, Metric
from imbench.metrics.paired import largest_change, paired_differences
from imbench.storage import real_path

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Standing:
    entry: ModelEntry
    rank: int
    """This is one more than the number of entries that are significantly better."""
    tied_with: list[str]
    """The test cannot tell these entries from this one."""

    @property
    def place(self) -> str:
        return f"{self.rank}=" if self.tied_with else str(self.rank)


@dataclass(frozen=True)
class Ranking:
    metric: Metric
    standings: list[Standing]
    """The best score comes first."""
    passed_over: str | None
    """This is the metric that was asked for, or else the protocol's headline, if another ranks."""

    @property
    def entries(self) -> list[ModelEntry]:
        return [standing.entry for standing in self.standings]

    @property
    def runs(self) -> list[StoredRun]:
        return [run for entry in self.entries for run in entry.runs]


def rank_runs(folders: Iterable[Path], choice: MetricChoice | None = None) -> list[Ranking]:
    """Rank each table by `choice`, or else by its headline, where all its runs have that."""
    runs = _finished_runs(folders)
    chosen = () if choice is None else metric_names(choice)
    require_scored(chosen, runs, "--metric")
    metric = chosen[0] if chosen else None
    tables: list[list[StoredRun]] = []
    # The order of the arguments must not decide who is ranked with whom.
    for run in sorted(runs, key=lambda run: (-len(run.summary.metrics), real_path(run.folder))):
        if table := next((table for table in tables if _fits_table(run, table, metric)), None):
            table.append(run)
        else:
            tables.append([run])
    given = {run.folder: i for i, run in enumerate(runs)}

    def prominence(table: list[StoredRun]) -> tuple[object, ...]:
        summary, lacking = table[0].summary, metric and metric not in shared_metrics(table)
        first = min(given[run.folder] for run in table)
        return bool(summary.perturbation), summary.partial, lacking, -len(table), first

    tables.sort(key=prominence)
    return [_rank(table, metric) for table in tables]


def require_scored(names: Sequence[str], runs: Sequence[StoredRun], option: str) -> None:
    """Refuse a metric, given to this option, that none of the runs has."""
    require_known(names, (run.summary for run in runs))
    scored = dict.fromkeys(name for run in runs for name in run.summary.metrics)
    if absent := [name for name in names if name not in scored]:
        raise InputError(
            f"No run was scored on {absent[0]}. Choose {option} from {', '.join(scored)}. Or "
            "score the runs again: with --protocol crohme for CROHME's figures, or with --metrics."
        )


def _finished_runs(folders: Iterable[Path]) -> list[StoredRun]:
    """Leave out runs that are still going or were stopped, unless there is nothing else."""
    distinct = list({real_path(folder): folder for folder in folders}.values())
    unfinished = list(filter(is_unfinished, distinct))
    finished = [folder for folder in distinct if folder not in unfinished]
    runs = list(map(load_run, finished or unfinished))
    for folder in unfinished:
        _log.warning("The run in %s is not finished, and is left out.", folder)
    return runs


def _fits_table(run: StoredRun, table: Sequence[StoredRun], metric: str | None) -> bool:
    def conditions(member: StoredRun) -> tuple[object, ...]:
        summary = member.summary
        scored = metric and metric in summary.metrics
        return summary.partial, summary.signed_perturbation, summary.model.reads, scored

    agree = all(
        other.summary.metrics.get(name, score).signature == score.signature
        for other in table
        for name, score in run.summary.metrics.items()
    )
    agree &= not any(_listed_apart(run, other) for other in table)
    return agree and conditions(run) == conditions(table[0]) and bool(shared_metrics([*table, run]))


def _listed_apart(run: StoredRun, other: StoredRun) -> bool:
    """Tell whether one suite has these runs' data under two names, which then stay two datasets."""
    first, second = run.summary.dataset, other.summary.dataset
    named = first.named_by_suite and second.named_by_suite
    return named and first.name != second.name and run.folder.parent == other.folder.parent


def _ranking_metric(runs: Sequence[StoredRun], choice: str | None) -> str:
    """Choose a metric that all the runs have. No one run's order of `--metrics` decides."""
    shared, firsts = shared_metrics(runs), {run.summary.headline for run in runs}
    agreed = firsts if len(firsts) == 1 else ()
    choices = choice, *agreed, runs[0].summary.protocol.headline, *METRICS, *sorted(shared)
    return next(name for name in choices if name in shared)


def _rank(runs: Sequence[StoredRun], choice: str | None) -> Ranking:
    chosen, wanted = _ranking_metric(runs, choice), choice or runs[0].summary.protocol.headline
    if not (metric := runs[0].summary.metric(chosen)):
        raise InputError(f"{runs[0].folder} has the unknown metric {chosen}. Upgrade imbench.")
    sign = 1 if metric.lower_is_better else -1
    entries = sorted(make_entries(runs), key=lambda e: (sign * e.scores[chosen].value, e.name))
    significant = _significant_pairs(entries, metric)
    standings = [
        Standing(
            entry,
            1 + sum((i, j) in significant for i in range(j)),
            [
                e.name
                for i, e in enumerate(entries)
                if i != j and significant.isdisjoint({(i, j), (j, i)})
            ],
        )
        for j, entry in enumerate(entries)
    ]
    return Ranking(metric, standings, None if wanted == chosen else wanted)


def _significant_pairs(entries: Sequence[ModelEntry], metric: Metric) -> set[tuple[int, int]]:
    if len(entries) == 1:
        return set()
    rows, units = aligned_rows([run for entry in entries for run in entry.runs], metric)
    each = iter(rows)
    return holm(p_values([list(islice(each, len(e.runs))) for e in entries], units, metric))


def aligned_rows(runs: Sequence[StoredRun], metric: Metric) -> tuple[list[Floats], list[str]]:
    """Read each run's statistics in one order of the rows, and the formula of each row."""
    first = _rows(runs[0], metric)
    found = [first.statistics[metric]]
    for run in runs[1:]:
        rows = _rows(run, metric)
        if rows.ids != first.ids:
            raise InputError(f"{run.folder} has other rows than its summary says. Score it again.")
        found.append(rows.statistics[metric])
    return found, first.units


def _rows(run: StoredRun, metric: Metric) -> RowStatistics:
    try:
        return row_statistics(run.columns(), [metric])
    except KeyError as error:
        table = run.folder / run_folder.SAMPLES
        raise InputError(f"{table} has no column {error}. Score the run again.") from None


@dataclass(frozen=True)
class Drop:
    """How many points a model loses on perturbed images. A positive value is always worse."""

    model: str
    """This is the name of the clean entry."""
    spread: Spread
    interval: Interval


def find_drop(perturbed: ModelEntry, clean: Sequence[ModelEntry], metric: Metric) -> Drop | None:
    """Pair each run with the clean run of its model and seed. Give None if there is no pair."""
    pairs = [(match, run) for run in perturbed.runs if (match := _clean_run(run, clean))]
    if not pairs:
        return None
    losses = [_loss(before, after, metric) for (_, before), after in pairs]
    (model, _), _ = pairs[0]
    interval = interval_over_seeds(losses, -largest_change(metric), largest_change(metric))
    return Drop(model, Spread.of([loss.value for loss in losses]), interval)


def _loss(clean: StoredRun, perturbed: StoredRun, metric: Metric) -> Interval:
    (first, second), units = aligned_rows([clean, perturbed], metric)
    change = paired_differences({metric: first}, {metric: second}, units)[metric]
    if metric.lower_is_better:
        return Interval(change.value, change.low, change.high)
    # Negating a zero would print as -0.00.
    return Interval(0 - change.value, 0 - change.high, 0 - change.low)


def _clean_run(run: StoredRun, clean: Sequence[ModelEntry]) -> tuple[str, StoredRun] | None:
    model = run.summary.model
    found = [
        (entry.name, other)
        for entry in clean
        for other in entry.runs
        if (other.summary.model.name, other.summary.model.seed) == (model.name, model.seed)
    ]
    if len(found) > 1:
        found = [
            (name, other)
            for name, other in found
            if (other.summary.model.digest, other.summary.model.options)
            == (model.digest, model.options)
        ]
    return found[0] if found else None
