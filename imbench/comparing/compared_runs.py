"""Load and validate a baseline and a candidate, pair their rows, and find those that changed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from imbench.benchmark.store import run_folder
from imbench.benchmark.store.stored_run import StoredRun, load_run, read_summary
from imbench.benchmark.store.summary import Summary
from imbench.benchmark.store.tables import Columns, RowStatistics, read_table, row_statistics
from imbench.errors import InputError
from imbench.manifests.sources.archives import is_archive
from imbench.metrics.metric import Floats, Metric
from imbench.metrics.paired import Difference, paired_differences
from imbench.plurals import counted

ROUNDING = 1e-9
"""This many points are more than floating point loses, and less than one row of any test set."""
_TEXTS = ("id", "status", "reference", "prediction", "reference_tokens", "prediction_tokens")
_REFERENCES = ("reference", "render_reference")
_NAMED = 10


@dataclass(frozen=True)
class ComparedRun:
    path: Path
    """This is the path of the summary."""
    summary: Summary

    @property
    def model(self) -> str:
        return self.summary.model.name

    def name_beside(self, other: "ComparedRun") -> str:
        """Return the model's name, with what tells this run from another of that name."""
        ours, theirs = self._marks(), other._marks()
        mark = next((a for a, b in zip(ours, theirs, strict=True) if a != b), "")
        return f"{self.model} ({mark})" if mark and self.model == other.model else self.model

    def has_model_of(self, other: "ComparedRun") -> bool:
        a, b = self.summary.model, other.summary.model
        # A model that was called in memory, or a file's, has only its predictions' digest.
        if self.summary.inference and other.summary.inference:
            return (a.digest, a.options, a.files) == (b.digest, b.options, b.files)
        return a.name == b.name

    def _marks(self) -> tuple[str, ...]:
        place = self.path.parent if self.path.name == run_folder.SUMMARY else self.path
        seed = f"seed {self.summary.model.seed or 0}"
        return self.summary.perturbation or "clean", seed, place.name, str(place)

    @property
    def stored(self) -> StoredRun:
        """Only a run with its samples beside it can be read as one."""
        return StoredRun(self.path.parent, self.summary)

    def value(self, name: str) -> float:
        return self.summary.metrics[name].value

    def metrics(self, names: Iterable[str]) -> list[Metric]:
        """Return those of the named metrics that the run has."""
        return list(filter(None, map(self.summary.metric, names)))

    def beside(self, name: str) -> Path | None:
        """Find another file of the run. A summary under another name has none."""
        path = self.path.with_name(name)
        return path if self.path.name == run_folder.SUMMARY and path.exists() else None


def load_compared_run(path: Path) -> ComparedRun:
    """Load a run's folder, an archive of it, or a summary under any name."""
    if path.is_dir() or is_archive(path):
        stored = load_run(path)
        run = ComparedRun(stored.folder / run_folder.SUMMARY, stored.summary)
    else:
        run = ComparedRun(path, read_summary(path))
    summary = run.summary
    # A system that fails on a page often writes no file for it, so that is a failure like others.
    if not summary.pages and summary.rows_with("missing"):
        _require_predictions(run, path)
    for metric in filter(None, map(summary.metric, summary.metrics)):
        if fault := next(_score_faults(metric, summary), None):
            raise run_folder.damaged(run.path, fault)
    return run


def _require_predictions(run: ComparedRun, path: Path) -> None:
    """Refuse missing rows, except those with an empty reference, which no prediction could earn."""
    summary = run.summary
    if run.beside(run_folder.SAMPLES):
        table = run.stored.columns()
        rows = zip(*(table[key] for key in ("id", "status", *_REFERENCES)), strict=True)
        ids = [
            name
            for name, status, *references in rows
            if status == "missing" and (summary.unlabelled or any(map(str.strip, references)))
        ]
        count = len(ids)
    else:
        listed, empty = summary.ids["missing"].ids, summary.references.get("empty")
        ids = [name for name in listed if summary.unlabelled or not empty or name not in empty.ids]
        count = summary.rows_with("missing") - len(listed) + len(ids)
    if count:
        named = ", ".join(f"{name!r:.80}" for name in ids[:_NAMED]) or "see its samples"
        raise InputError(
            f"{path} is incomplete. Rows that are missing a prediction: {count:,} "
            f"({named}{', ...' if count > _NAMED else ''}). Predict them, or add them to the "
            "predictions with an empty text so that they count as misses, and score the run again."
        )


def _score_faults(metric: Metric, summary: Summary) -> Iterator[str]:
    name, score, n = metric.name, summary.metrics[metric.name], summary.n
    if not score.low <= score.value <= score.high:
        yield f"the value of {name} is outside its own interval"
    if metric.digest:  # A user's own may have any range, and may weigh its rows.
        return
    if score.low < 0:
        yield f"{name} is under 0"
    if score.value > 100 + ROUNDING and not metric.lower_is_better:
        yield f"{name} is over 100"
    rows = score.value * n / 100
    if metric.per_sample == "verdict" and abs(rows - round(rows)) > ROUNDING * n:
        yield f"{name} is {score.value}, which no number of its {counted(n, 'row')} gives"


def load_samples(
    run: ComparedRun, metrics: Iterable[Metric]
) -> tuple[Columns, RowStatistics] | None:
    """Load the run's rows if they are there. They must add up to its summary."""
    path = run.beside(run_folder.SAMPLES)
    if path is None:
        return None
    columns = read_table(path)
    try:
        rows = row_statistics(columns, metrics)
        fault = next(_disagreements(run, columns, rows), None)
    except KeyError as error:
        fault = f"it has no column {error}"
    except (TypeError, ValueError, IndexError):
        fault = "its columns are not a run's"
    if fault:
        raise InputError(
            f"{path} does not belong to {run.path}: {fault}. Restore the summary if it was "
            "edited. If the samples are left from another run, remove them."
        )
    return columns, rows


def _disagreements(run: ComparedRun, columns: Columns, rows: RowStatistics) -> Iterator[str]:
    for name in _TEXTS:
        if not all(isinstance(text, str) for text in columns[name]):
            yield f"its column {name!r} is not all text"
    if len(rows.ids) != run.summary.n:
        yield f"it has {counted(len(rows.ids), 'row')}, and the summary {run.summary.n:,}"
    if Counter(columns["status"]) != Counter(run.summary.statuses):
        yield "their statuses differ"
    for metric, statistics in rows.statistics.items():
        value, stated = metric.percent(statistics), run.value(metric.name)
        # A user's metric may be stored as pseudo-values, which round once for each row.
        allowed = ROUNDING + (1e-14 * run.summary.n * abs(stated) if metric.digest else 0)
        if not abs(value - stated) <= allowed:
            yield f"it gives {metric.name} {value:.4f}, and the summary {stated:.4f}"


@dataclass(frozen=True)
class Flips:
    """These rows got worse or better. Each has its place in the baseline and in the candidate.

    By a metric that is no verdict, those that move it most come first.
    """

    broke: list[tuple[int, int]]
    fixed: list[tuple[int, int]]


@dataclass(frozen=True)
class Pairing:
    """This is what the two sample files add."""

    baseline: Columns
    candidate: Columns
    formulas: int
    differences: dict[Metric, Difference]
    flips: dict[str, Flips]
    """This has an item for each metric."""
    judge: str
    """This is the metric whose rows are listed. It is empty if no metric is checked."""

    def difference(self, name: str) -> Difference:
        return next(found for metric, found in self.differences.items() if metric.name == name)

    @property
    def by_verdict(self) -> bool:
        return any(m.name == self.judge and m.per_sample == "verdict" for m in self.differences)


def pair_runs(
    before: tuple[Columns, RowStatistics], after: tuple[Columns, RowStatistics], judge: str
) -> Pairing:
    (baseline, a), (candidate, b) = before, after
    places = list(zip(a.order, b.order, strict=True))
    flips = {m.name: _flips(m, rows, b.statistics[m], places) for m, rows in a.statistics.items()}
    differences = paired_differences(a.statistics, b.statistics, a.units)
    return Pairing(baseline, candidate, len(set(a.units)), differences, flips, judge)


def _flips(metric: Metric, old: Floats, new: Floats, places: Sequence[tuple[int, int]]) -> Flips:
    """Judge each row by how far the whole score would move if it alone had changed."""
    totals = old.sum(axis=0)
    gains = 100 * (metric.value(totals - old + new) - metric.value(totals))
    if metric.per_sample == "verdict":
        gains = np.sign(new[:, 0] - old[:, 0])
    if metric.lower_is_better:
        gains = -gains

    def largest(amounts: Floats) -> list[tuple[int, int]]:
        return [places[i] for i in np.argsort(-amounts, kind="stable") if amounts[i] > ROUNDING]

    return Flips(largest(-gains), largest(gains))
