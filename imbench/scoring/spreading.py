"""Rows are cut into shards here, and the shards are spread over the cores or over a cluster."""

import math
import pickle
import typing
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import lru_cache
from itertools import repeat

import cloudpickle

from imbench.metrics.evidence import Tools
from imbench.processes import ProcessPool, most_workers
from imbench.renderers.renderer import Tested
from imbench.scoring.pairing import Row
from imbench.scoring.shard import Recipe, ScoredRows, join_shards, row_cache, score_shard

Task = tuple[bytes, Sequence[Row]]
"""This is a pickled recipe, and a shard."""

# These are seconds of one core, by the rough cost that each kind of evidence gives for a row.
_WORTH_A_NEW_WORKER, _WORTH_A_WARM_WORKER = 1.5, 0.25
_LONGEST_SHARD = 4.0
_LARGEST_RECIPE_BYTES = 1_000_000
"""A user's metric that holds more than this, such as a model, is not copied to each worker."""


class Cluster(typing.Protocol):
    """A cluster scores shards on other machines."""

    @property
    def slots(self) -> int: ...
    def score(
        self, tasks: Sequence[Task], toolchains: list[dict[str, str]]
    ) -> Generator[ScoredRows | None, None, None]: ...


def score_rows(
    recipe: Recipe,
    rows: Sequence[Row],
    tools: Tools,
    cluster: Cluster | None,
    advance: Callable[[int], None],
) -> ScoredRows:
    """Score all rows, in this process if they are few. `advance` is told how many are done."""
    advance(0)
    cost = _seconds_a_row(recipe, rows, tools)
    pool = None if cluster else _pool_for(len(rows) * cost, tools)
    # A cluster's workers are other machines, which test their own toolchains.
    tested = None if cluster else dict(tools.tested)
    packed = pack(recipe, tested) if cluster or pool else None
    workers = cluster.slots if cluster else pool.count if pool and packed else 1
    shards = _cut(rows, cost, workers)
    elsewhere = None
    if packed and cluster:
        elsewhere = cluster.score([(packed, shard) for shard in shards], recipe.toolchains(tools))
    elif packed and pool:
        elsewhere = pool.map(score_task, [(packed, shard) for shard in shards])
    results, done = [], 0
    with closing(elsewhere) if elsewhere else nullcontext(repeat(None)) as scored:
        for shard, result in zip(shards, scored, strict=False):
            # A shard that no worker could score is scored here, which also raises its error here.
            results.append(
                _without_copies(result, shard) if result else score_shard(recipe, shard, tools)
            )
            advance(done := done + len(shard))
    return join_shards(results, recipe.metrics)


def pack(recipe: Recipe, tested: Tested | None = None) -> bytes | None:
    """Pickle a recipe for the workers. Return None if a user's code in it cannot travel."""
    try:
        packed: bytes = cloudpickle.dumps(
            (replace(recipe, settings=replace(recipe.settings, jobs=1)), tested)
        )
    except Exception:
        return None
    return packed if len(packed) <= _LARGEST_RECIPE_BYTES else None


def score_task(task: Task) -> ScoredRows:
    """Score a shard in a worker."""
    recipe, tools = unpack(task[0])
    return score_shard(recipe, task[1], tools)


@lru_cache(maxsize=2)
def unpack(packed: bytes) -> tuple[Recipe, Tools]:
    """A worker keeps the programs of its latest recipes open."""
    recipe, tested = pickle.loads(packed)
    return recipe, recipe.open_tools(tested)


def _seconds_a_row(recipe: Recipe, rows: Sequence[Row], tools: Tools) -> float:
    """Estimate the cost of a row. One that is in the cache needs only its pictures."""
    evidence = sum(kind.seconds for kind in recipe.evidence)
    if len(rows) * evidence > _WORTH_A_WARM_WORKER and (cache := row_cache(recipe, tools)):
        evidence *= cache.share_missing(rows)
    return 0.00005 + 0.00005 * recipe.pictures + evidence


def _pool_for(seconds: float, tools: Tools) -> ProcessPool | None:
    """Return the pool, if there is work enough for two workers."""
    if seconds < 2 * _WORTH_A_WARM_WORKER or (count := most_workers(tools.settings.jobs)) < 2:
        return None
    pool = tools.keep("pool", lambda: closing(ProcessPool(count)))
    return pool if pool.is_warm or seconds >= 2 * _WORTH_A_NEW_WORKER else None


def _cut(rows: Sequence[Row], cost: float, workers: int) -> list[Sequence[Row]]:
    """Cut equal shards, as many for each worker, so that the workers finish together.

    They are few, and none is very short, because each starts programs of its own.
    """
    seconds = len(rows) * cost
    count = workers * math.ceil(seconds / _LONGEST_SHARD / workers)
    count = max(1, min(count, max(2, int(2 * seconds / _WORTH_A_NEW_WORKER)), len(rows)))
    return [rows[len(rows) * i // count : len(rows) * (i + 1) // count] for i in range(count)]


def _without_copies(scored: ScoredRows, rows: Sequence[Row]) -> ScoredRows:
    """Most answers and tokens equal the row's own texts. Keep those, not a worker's copies."""
    texts, references = [row.text for row in rows], [row.reference for row in rows]
    originals = {"answer": texts, "prediction_tokens": texts, "reference_tokens": references}
    for name in originals.keys() & scored.columns.keys():
        cells = zip(originals[name], scored.columns[name], strict=True)
        scored.columns[name] = [ours if ours == theirs else theirs for ours, theirs in cells]
    return scored
