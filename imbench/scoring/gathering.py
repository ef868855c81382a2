"""Rows are scored a batch at a time, and each row's evidence is dropped once it has been read."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from imbench.errors import InputError
from imbench.latex.answers import Answer
from imbench.manifests.dataset import Sample
from imbench.metrics.evidence import Evidence
from imbench.metrics.metric import Metric
from imbench.metrics.pair import Pair
from imbench.metrics.tools import Tools
from imbench.scoring.extraction import Extractor
from imbench.scoring.pairing import Statistics, choose_best, make_pairs
from imbench.scoring.scores import ScoredRows

BATCH_ROWS = 20_000
"""TeX works ahead on this many rows, while the earlier ones are compared."""
_NO_EVIDENCE: dict[str, Any] = {}


def pair_rows(
    predictions: Sequence[str], samples: Sequence[Sample], extractor: Extractor
) -> list[tuple[Answer, list[Pair]]]:
    rows = []
    for text, sample in zip(predictions, samples, strict=True):
        try:
            rows.append(make_pairs(text, sample, extractor))
        except InputError as error:
            raise InputError(f"Row {sample.id}: {error}") from error
    return rows


@contextmanager
def gathering(
    kinds: Sequence[Evidence[Any]], pairs: Sequence[Pair], tools: Tools
) -> Iterator[Callable[[Pair], None]]:
    """Start on these pairs, and yield a function that waits for one and fills in its evidence."""
    with ExitStack() as stack:
        getters = [(kind.name, stack.enter_context(kind.gather(pairs, tools))) for kind in kinds]

        def fill(pair: Pair) -> None:
            for name, get in getters:
                pair.evidence[name] = get(pair)

        yield fill


def score_rows(
    predictions: Sequence[str],
    samples: Sequence[Sample],
    metrics: Sequence[Metric],
    kinds: Sequence[Evidence[Any]],
    extractor: Extractor,
    tools: Tools,
    advance: Callable[[int], None],
) -> ScoredRows:
    """Score every row. `advance` is told how many are done."""
    answers, shown = [], []
    columns: dict[str, list[Any]] = {name: [] for kind in kinds for name in kind.columns}
    readers = [(columns[n].append, k.name, f) for k in kinds for n, f in k.columns.items()]
    flags = {name: (holds, bytearray()) for kind in kinds for name, holds in kind.flags.items()}
    reachable = {m.name: (m.reachable, bytearray()) for m in metrics if m.reachable}
    tables: defaultdict[str, list[Any]] = defaultdict(list)
    for start in range(0, len(samples), BATCH_ROWS):
        batch = slice(start, start + BATCH_ROWS)
        rows, found = pair_rows(predictions[batch], samples[batch], extractor), []
        with gathering(kinds, [pair for _, pairs in rows for pair in pairs], tools) as fill:
            for sample, (answer, pairs) in zip(samples[batch], rows, strict=True):
                try:
                    each = [_statistics(pair, fill, metrics) for pair in pairs]
                except InputError as error:
                    raise InputError(f"Row {sample.id}: {error}") from error
                best, statistics = choose_best(pairs, each, metrics)
                found.append(statistics)
                answers.append(answer)
                shown.append(best)
                for append, kind, read in readers:
                    append(read(best.evidence[kind]))
                for holds, column in flags.values():
                    column.append(holds(best))
                for holds, column in reachable.values():
                    column.append(any(map(holds, pairs)))
                for pair in pairs:
                    pair.evidence = _NO_EVIDENCE
                advance(len(shown))
        for metric, table in zip(metrics, zip(*found, strict=True), strict=True):
            tables[metric.name] += [table] if metric.digest else [np.array(table, np.float64)]
    return ScoredRows(
        predictions,
        samples,
        answers,
        shown,
        {metric.name: _joined(metric, tables[metric.name]) for metric in metrics},
        {name: np.array(column, bool) for name, (_, column) in reachable.items()},
        {name: np.array(column, bool) for name, (_, column) in flags.items()},
        columns,
    )


def _statistics(pair: Pair, fill: Callable[[Pair], None], metrics: Sequence[Metric]) -> Statistics:
    fill(pair)
    return [_checked(m, pair) if m.digest else m.statistics(pair) for m in metrics]


def _checked(metric: Metric, pair: Pair) -> Sequence[float]:
    """Call a user's own metric."""
    try:
        numbers = list(map(float, metric.statistics(pair)))
    except Exception as error:
        raise InputError(
            f"the metric {metric.name} must give a sequence of numbers, and raised "
            f"{type(error).__name__}: {error}"
        ) from error
    if not all(map(math.isfinite, numbers)):
        raise InputError(f"the metric {metric.name} gave {numbers}, which is not finite.")
    return numbers


def _joined(metric: Metric, tables: list[Any]) -> Any:
    if not tables:
        return np.zeros((0, 0))
    try:
        rows = np.concatenate(tables, dtype=np.float64)
        if metric.digest and np.shape(metric.value(rows[:1])) != (1,):
            raise ValueError("its `value` does not work along the last axis")
    except (ValueError, IndexError, TypeError) as error:
        raise InputError(
            f"The metric {metric.name} must give as many numbers for each row as its `value` "
            f"takes, which is two by default: {error}."
        ) from error
    return rows
