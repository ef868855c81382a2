"""A drop is how much worse a model scores on perturbed images than on the clean ones."""

from collections.abc import Sequence
from dataclasses import dataclass

from imbench.benchmark.store.stored_run import StoredRun
from imbench.comparing.standings.entries import Entry
from imbench.comparing.standings.seeds import Spread, interval_over_seeds
from imbench.comparing.standings.significance import aligned_rows
from imbench.metrics.intervals import Interval
from imbench.metrics.metric import Metric
from imbench.metrics.paired import largest_change, paired_differences


@dataclass(frozen=True)
class Drop:
    """It is in points, and a positive one is a loss whichever way the metric runs."""

    model: str
    """This is the name of the clean entry."""
    spread: Spread
    interval: Interval


def find_drop(perturbed: Entry, clean: Sequence[Entry], metric: Metric) -> Drop | None:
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


def _clean_run(run: StoredRun, clean: Sequence[Entry]) -> tuple[str, StoredRun] | None:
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
