"""One function scores a shard of rows: in the caller's process, in a worker, or on Dask."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, product, repeat
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from imbench.errors import InputError
from imbench.metrics.catalog import evidence_for
from imbench.metrics.evidence import Evidence, Settings, Tools, Workspace
from imbench.metrics.metric import Floats, Metric
from imbench.metrics.pair import Pair
from imbench.protocols.original.figures import ShareOf, Shares, ToolRow, original_tools
from imbench.protocols.protocol import Protocol
from imbench.renderers.renderer import Tested
from imbench.scoring.pairing import Extractor, Row, Statistics, choose_best, make_pairs
from imbench.scoring.pictures import RowPictures, shown_pictures
from imbench.scoring.row_cache import RowCache, RowResult

_ROWS_A_STEP = 100
"""One kind of evidence is found for this many rows in turn, which suits the processor's caches."""


@dataclass(frozen=True)
class Recipe:
    """This is all that decides what scoring a row gives."""

    protocol: Protocol
    metrics: tuple[Metric, ...]
    extractor: Extractor
    settings: Settings
    also: frozenset[str] = frozenset()
    """These kinds of evidence are gathered although no metric reads them."""
    pictures: bool = False
    """If this is set, the result has the pictures that a report shows."""
    original: bool = False
    """If this is set, the result has each row's share of the original tool's figures."""

    @cached_property
    def evidence(self) -> list[Evidence[Any]]:
        return evidence_for(self.metrics, self.also)

    @cached_property
    def label(self) -> str:
        """Two recipes with the same label give the same scores."""
        own = self.protocol.reading.own_normalizer
        parts = [
            *(f"{metric.name}@{metric.full_version}" for metric in self.metrics),
            *(self.protocol.signature, self.extractor.signature, own.label if own else ""),
            *(self.settings.normalize, self.settings.rasterizer),
        ]
        return " ".join(filter(None, parts))

    def open_tools(self, tested: Tested | None = None) -> Tools:
        """Open the programs that this recipe needs, or raise SetupError if one does not work."""
        protocol = self.protocol
        tools = Tools(protocol.template, protocol.notation, protocol.reading, self.settings)
        tools.tested.update(tested or {})
        try:
            self.toolchains(tools)
        except BaseException:
            tools.close()
            raise
        return tools

    def toolchains(self, tools: Tools) -> list[dict[str, str]]:
        """Describe the programs exactly. Another machine must have the same to score for this."""
        return [kind.check(tools) for kind in self.evidence]


@dataclass(frozen=True)
class ScoredRows:
    """Each array and list has an item for each row, in their order."""

    statistics: dict[str, Floats]
    reachable: dict[str, NDArray[np.bool_]]
    """For each verdict on the reference, this says whether any prediction could earn the row."""
    flags: dict[str, NDArray[np.bool_]]
    columns: dict[str, list[Any]]
    """These are the answer, how it was found, and the evidence's own, such as TeX's errors."""
    shares: Shares
    pictures: RowPictures | None


def score_shard(recipe: Recipe, rows: Sequence[Row], tools: Tools) -> ScoredRows:
    """Score the rows that are not in the cache, and put all results in columns."""
    work = Workspace(tools)
    if cache := row_cache(recipe, tools):
        results = cache.results(rows, partial(_score_each, recipe, work))
    else:
        results = _score_each(recipe, work, rows)
    metrics, kinds = recipe.metrics, recipe.evidence

    def by_name(names: Iterable[str], cells: Iterable[Sequence[Any]]) -> dict[str, list[Any]]:
        columns = chain(zip(*cells, strict=True), repeat(()))
        return dict(zip(names, map(list, columns), strict=False))

    statistics = by_name((m.name for m in metrics), (r.statistics for r in results))
    reachable = by_name((m.name for m in metrics if m.reachable), (r.reachable for r in results))
    flags = by_name(["text_left", *(n for k in kinds for n in k.flags)], (r.flags for r in results))
    names = ["answer", "answer_found", *(name for kind in kinds for name in kind.columns)]
    shares = defaultdict(list)
    for row, result in zip(rows, results, strict=True):
        for name, share in result.shares.items():
            shares[name].append((row.place, *share))
    return ScoredRows(
        {metric.name: _table(metric, [statistics[metric.name]]) for metric in metrics},
        {name: np.array(column, bool) for name, column in reachable.items()},
        {name: np.array(column, bool) for name, column in flags.items()},
        by_name(names, (result.cells for result in results)),
        {name: np.array(table, np.float64) for name, table in shares.items()},
        shown_pictures([result.shown for result in results], work) if recipe.pictures else None,
    )


def _score_each(recipe: Recipe, work: Workspace, rows: Sequence[Row]) -> list[RowResult]:
    """Take the answer out of each text, gather the evidence on it, and apply the metrics."""
    metrics, kinds = recipe.metrics, recipe.evidence
    paired = [make_pairs(row, recipe.extractor) for row in rows]
    # TeX starts on all the formulas here, and works while the first rows are compared.
    all_pairs = [pair for _, pairs in paired for pair in pairs]
    finders = [(kind.name, kind.gather(all_pairs, work)) for kind in kinds]
    tool_rows = [
        ToolRow(row.reference, row.render_reference, row.submitted, pairs[0])
        for row, (_, pairs) in zip(rows, paired, strict=True)
    ]
    share_of = _original_shares(recipe, tool_rows, work)
    readers = [(kind.name, read) for kind in kinds for read in kind.columns.values()]
    flags = [holds for kind in kinds for holds in kind.flags.values()]
    reachable = [metric.reachable for metric in metrics if metric.reachable]
    results = []
    found = _measured(rows, [pairs for _, pairs in paired], finders, metrics)
    for tool_row, (answer, pairs), each in zip(tool_rows, paired, found, strict=True):
        best, statistics = choose_best(pairs, each, metrics)
        results.append(
            RowResult(
                statistics,
                [any(map(holds, pairs)) for holds in reachable],
                [answer.text_left, *[holds(best) for holds in flags]],
                [answer.formula, answer.way, *[read(best.evidence[k]) for k, read in readers]],
                share_of(tool_row),
                (best.printed_formula, best.prediction_formula),
            )
        )
        for pair in pairs:
            pair.evidence = {}
    return results


def row_cache(recipe: Recipe, tools: Tools) -> RowCache | None:
    """Only rows that need TeX are worth storing. A user's code may read more than the row."""
    own_code = (
        any(metric.digest for metric in recipe.metrics)
        or recipe.extractor.signature not in ("", "none")
        or recipe.protocol.reading.own_normalizer
    )
    if own_code or not any(toolchains := recipe.toolchains(tools)):
        return None
    tool = recipe.protocol.original if recipe.original else ""
    extraction = recipe.extractor.find.__name__
    return RowCache(f"{recipe.label} {extraction} {sorted(recipe.also)} {tool} {toolchains}")


def join_shards(shards: Sequence[ScoredRows], metrics: Sequence[Metric]) -> ScoredRows:
    """Put the results of consecutive shards together, as if they were one shard."""
    if len(shards) == 1:
        return shards[0]

    def joined(tables: list[dict[str, Any]]) -> dict[str, Any]:
        names = dict.fromkeys(name for table in tables for name in table)
        return {name: np.concatenate([t[name] for t in tables if name in t]) for name in names}

    pictures = [shard.pictures for shard in shards if shard.pictures]
    return ScoredRows(
        {m.name: _table(m, [shard.statistics[m.name] for shard in shards]) for m in metrics},
        joined([shard.reachable for shard in shards]),
        joined([shard.flags for shard in shards]),
        {name: [cell for s in shards for cell in s.columns[name]] for name in shards[0].columns},
        joined([shard.shares for shard in shards]),
        RowPictures.join(pictures) if pictures else None,
    )


def _original_shares(recipe: Recipe, rows: Sequence[ToolRow], work: Workspace) -> ShareOf:
    if not (recipe.original and recipe.protocol.original):
        return lambda _: {}
    names = {metric.name for metric in recipe.metrics}
    return cast(ShareOf, original_tools()[recipe.protocol.original].shares(rows, names, work))


def _measured(
    rows: Sequence[Row],
    pairs: Sequence[Sequence[Pair]],
    finders: Sequence[tuple[str, Callable[[Pair], Any]]],
    metrics: Sequence[Metric],
) -> Iterator[list[Statistics]]:
    """Put the evidence into each row's pairs, and yield their statistics."""
    for start in range(0, len(rows), _ROWS_A_STEP):
        step = range(start, min(start + _ROWS_A_STEP, len(rows)))
        try:
            for (name, find), i in product(finders, step):
                for pair in pairs[i]:
                    pair.evidence[name] = find(pair)
            for i in step:
                yield [_statistics(pair, metrics) for pair in pairs[i]]
        except InputError as error:
            raise InputError(f"Row {rows[i].id}: {error}") from error


def _statistics(pair: Pair, metrics: Sequence[Metric]) -> Statistics:
    return [_own_statistics(m, pair) if m.digest else m.statistics(pair) for m in metrics]


def _own_statistics(metric: Metric, pair: Pair) -> Sequence[float]:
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


def _table(metric: Metric, parts: list[Any]) -> Floats:
    """Make one array of a metric's statistics, which come in one or more lists of rows."""
    if not any(map(len, parts)):
        return np.zeros((0, 0))
    try:
        rows: Floats = np.concatenate(parts, dtype=np.float64)
        if metric.digest and np.shape(metric.value(rows[:1])) != (1,):
            raise ValueError("its `value` does not work along the last axis")
    except (ValueError, IndexError, TypeError) as error:
        raise InputError(
            f"The metric {metric.name} must give as many numbers for each row as its `value` "
            f"takes, which is two by default: {error}."
        ) from error
    return rows
