"""An entry is one model in a table: a run, or the runs of one name that differ by seed."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import asdict, replace

from imbench.adapters.prediction import ANSWERED
from imbench.benchmark.store.stored_run import StoredRun
from imbench.benchmark.store.summary import Score, Summary
from imbench.comparing.comparability import page_means
from imbench.metrics.intervals import TAILS, Interval
from imbench.storage import real_path


@dataclass(frozen=True)
class Spread:
    """This is one figure over a model's seeds."""

    mean: float
    sd: float | None
    """This is the sample standard deviation. One run has none."""
    runs: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        sd = statistics.stdev(values) if len(values) > 1 else None
        return cls(statistics.fmean(values), sd, len(values))

    def __str__(self) -> str:
        return f"{self.mean:.2f}" + ("" if self.sd is None else f" ± {self.sd:.2f}")


def interval_over_seeds(
    runs: Sequence[Interval], least: float = -math.inf, most: float = math.inf
) -> Interval:
    """Give the mean of runs, with their rows' interval widened by Student's t over their seeds."""
    spread = Spread.of([run.value for run in runs])
    if spread.sd is None:
        return Interval(runs[0].value, runs[0].low, runs[0].high)
    from scipy.special import stdtrit  # Slow to import, and one run's report needs none.

    reach = float(stdtrit(spread.runs - 1, TAILS[1])) * spread.sd / math.sqrt(spread.runs)
    below = math.hypot(reach, statistics.fmean(run.value - run.low for run in runs))
    above = math.hypot(reach, statistics.fmean(run.high - run.value for run in runs))
    return Interval(spread.mean, max(least, spread.mean - below), min(most, spread.mean + above))


@dataclass(frozen=True)
class ModelEntry:
    name: str
    runs: tuple[StoredRun, ...]
    """They are in the order of their seeds."""

    @property
    def summary(self) -> Summary:
        """Return the first run's summary, for what all the runs have in common."""
        return self.runs[0].summary

    @property
    def seeds(self) -> list[int | None]:
        return [run.summary.model.seed for run in self.runs]

    @property
    def extra_data(self) -> str:
        declared = dict.fromkeys(run.summary.model.extra_data for run in self.runs)
        return "; ".join(filter(None, declared))

    @cached_property
    def scores(self) -> dict[str, Score]:
        """Give the mean of each metric that all the runs have, with an interval over both."""
        found = {}
        for name in shared_metrics(self.runs):
            scores = [run.summary.metrics[name] for run in self.runs]
            # A user's own metric, like an error rate, need not be a share of anything.
            most = 100 if all(score.high <= 100 for score in scores) else float("inf")
            least = 0 if all(score.low >= 0 for score in scores) else -float("inf")
            found[name] = replace(scores[0], **asdict(interval_over_seeds(scores, least, most)))
        return found

    @cached_property
    def spreads(self) -> dict[str, Spread]:
        metrics = [run.summary.metrics for run in self.runs]
        return {name: Spread.of([one[name].value for one in metrics]) for name in self.scores}

    @cached_property
    def by_page(self) -> dict[str, Spread]:
        """Give the means by page that OmniDocBench's own leaderboard prints."""
        means = [page_means(run.summary) for run in self.runs]
        names = [name for name in means[0] if all(name in one for one in means)]
        return {name: Spread.of([one[name] for one in means]) for name in names}

    @property
    def unanswered(self) -> dict[str, int]:
        """Count, by status and over all the runs, the rows that were misses for want of a text."""
        counts = sum((Counter(run.summary.statuses) for run in self.runs), Counter[str]())
        return {status: n for status, n in counts.items() if status not in ANSWERED}

    @property
    def milliseconds(self) -> float | None:
        """Return the median time that an image waits, as the mean over the timed runs."""
        times = [1000 * run.summary.latency.p50 for run in self.runs if run.summary.latency]
        return statistics.fmean(times) if times else None

    @property
    def times_shares(self) -> bool:
        records = (run.summary.inference for run in self.runs)
        return any(one and one.times_shares for one in records)

    @property
    def device(self) -> str:
        devices = dict.fromkeys(run.summary.model.hardware for run in self.runs)
        return ", ".join(filter(None, devices))

    @property
    def parameters(self) -> int | None:
        """Return the model's size, if its adapter reported one and the runs agree on it."""
        details = (run.summary.model.details for run in self.runs)
        given = (one.get("parameters") for one in details if isinstance(one, dict))
        sizes = {size for size in given if type(size) is int and 0 < size < 10**15}
        return sizes.pop() if len(sizes) == 1 else None

    @property
    def rows_per_second(self) -> float | None:
        """Return all the timed runs' rows over all their time."""
        timed = [
            (run.summary.n, run.summary.n / inference.rows_per_second)
            for run in self.runs
            if (inference := run.summary.inference) and inference.rows_per_second
        ]
        return sum(n for n, _ in timed) / sum(seconds for _, seconds in timed) if timed else None


def shared_metrics(runs: Sequence[StoredRun]) -> list[str]:
    names = runs[0].summary.metrics
    return [name for name in names if all(name in run.summary.metrics for run in runs)]


def make_entries(runs: Iterable[StoredRun]) -> list[ModelEntry]:
    """Pool runs by seed. Entries of one name get as much of a path as tells them apart."""
    groups = [
        tuple(sorted(group, key=lambda run: run.summary.model.seed or 0))
        for named in _split(
            runs, lambda run: (run.summary.model.name, run.summary.model.extra_data)
        )
        for group in _seed_groups(named)
    ]
    names = [group[0].summary.model.name for group in groups]
    paths = [real_path(group[0].folder).parts for group in groups]
    labels, depth = names, 0
    while len(counts := Counter(labels)) < len(groups):
        depth += 1
        labels = [
            f"{name} ({'/'.join(path[-depth:])})" if counts[label] > 1 else label
            for name, label, path in zip(names, labels, paths, strict=True)
        ]
    return list(map(ModelEntry, labels, groups))


def _options(run: StoredRun) -> Hashable:
    return frozenset((run.summary.model.options or {}).items())


def _parent(run: StoredRun) -> Path:
    return real_path(run.folder).parent


def _seed_groups(
    runs: Sequence[StoredRun],
    clues: Sequence[Callable[[StoredRun], Hashable]] = (_options, _parent),
) -> Iterator[Sequence[StoredRun]]:
    """Group runs of one name. A repeated seed means two models, which `clues` may part."""
    seeded = [run for run in runs if run.summary.model.seed is not None]
    yield from ([run] for run in runs if run.summary.model.seed is None)
    if seeded and len({run.summary.model.seed for run in seeded}) == len(seeded):
        yield seeded
    elif clues:
        for part in _split(seeded, clues[0]):
            yield from _seed_groups(part, clues[1:])
    else:
        yield from ([run] for run in seeded)


def _split(
    runs: Iterable[StoredRun], key: Callable[[StoredRun], Hashable]
) -> list[list[StoredRun]]:
    parts: dict[Hashable, list[StoredRun]] = {}
    for run in runs:
        parts.setdefault(key(run), []).append(run)
    return list(parts.values())
