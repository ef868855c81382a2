"""Published figures beside those of runs, for `published.html`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from imbench.benchmark.comparability import Verdict, judge, own_figures
from imbench.benchmark.stored_run import StoredRun
from imbench.metrics.catalog import METRICS
from imbench.protocols.published import PublishedRow, load_published


@dataclass(frozen=True)
class Line:
    name: str
    figures: Mapping[str, float]
    extra_data: str
    row: PublishedRow | None = None
    """None for a run."""


@dataclass(frozen=True)
class Published:
    metrics: list[str]
    """Those with a comparable figure."""
    comparable: list[Line]
    """The runs, then the published rows. Empty if no row compares."""
    shared_reasons: list[str]
    """What holds for all the other rows, where none compares."""
    others: list[tuple[list[str], list[Line]]]
    """The other rows, grouped by the rest of their reasons."""
    other_metrics: list[str]
    ours: list[Line]
    original: bool
    """Whether the runs' figures are those of the original scripts."""


def published_context(run: StoredRun, extra_files: Iterable[Path] = ()) -> Published | None:
    """None where nothing was published on the run's data."""
    return set_beside({run.summary["model"]["name"]: run}, load_published(extra_files))


def set_beside(runs: Mapping[str, StoredRun], rows: Sequence[PublishedRow]) -> Published | None:
    """For named runs on one test set. A figure is comparable if it is so with any of them."""
    verdicts = {name: judge(run, rows) for name, run in runs.items()}
    comparable: list[Line] = []
    groups: dict[tuple[str, ...], list[Line]] = {}
    for on_row in zip(*verdicts.values(), strict=True):
        row = on_row[0].row
        parts: dict[tuple[str, ...], dict[str, float]] = {}
        for metric, value in row.figures.items():
            reasons = min((verdict.reasons[metric] for verdict in on_row), key=len)
            parts.setdefault(reasons, {})[metric] = value
        for reasons, figures in parts.items():
            lines = groups.setdefault(reasons, []) if reasons else comparable
            lines.append(Line(row.system, figures, row.extra_data, row))
    if not comparable and not groups:
        return None

    metrics = _metrics(comparable)
    ours = [_line(name, run, METRICS) for name, run in runs.items()]
    if comparable:
        first = metrics[0]
        sign = 1 if METRICS[first].lower_is_better else -1
        comparable.sort(
            key=lambda line: (first not in line.figures, sign * line.figures.get(first, 0))
        )
        beside = (_line(name, run, _agreed(verdicts[name])) for name, run in runs.items())
        comparable[:0] = [line for line in beside if line.figures]
    shared = [] if comparable else _shared(groups)
    others = [
        ([reason for reason in reasons if reason not in shared], groups[reasons])
        for reasons in sorted(groups, key=len)
    ]
    other_metrics = _metrics([line for lines in groups.values() for line in lines])
    original = any(run.summary["original"] for run in runs.values())
    ours = [line for line in ours if set(line.figures).intersection(other_metrics)]
    return Published(metrics, comparable, shared, others, other_metrics, ours, original)


def _line(name: str, run: StoredRun, metrics: Iterable[str]) -> Line:
    own = own_figures(run.summary)
    figures = {metric: own[metric] for metric in metrics if metric in own}
    return Line(name, figures, run.summary["model"].get("extra_data", ""))


def _agreed(verdicts: Iterable[Verdict]) -> set[str]:
    return {metric for verdict in verdicts for metric, why in verdict.reasons.items() if not why}


def _metrics(lines: Sequence[Line]) -> list[str]:
    return [metric for metric in METRICS if any(metric in line.figures for line in lines)]


def _shared(groups: Mapping[tuple[str, ...], object]) -> list[str]:
    return [reason for reason in next(iter(groups)) if all(reason in group for group in groups)]
