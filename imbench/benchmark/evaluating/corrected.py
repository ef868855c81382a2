"""This scores a run against corrected labels, and leaves its official scores as they are."""

from dataclasses import dataclass

from msgspec.structs import asdict

from imbench.benchmark.store.summary import Corrected, Listing, Score
from imbench.manifests.errata import Errata
from imbench.metrics.bootstrap import units_of
from imbench.metrics.intervals import estimate
from imbench.metrics.metric import Metric
from imbench.scoring.scorer import Scorer
from imbench.scoring.scores import Scores
from imbench.scoring.signature import Signature


@dataclass(frozen=True)
class CorrectedScores:
    record: Corrected
    corrections: list[str | None]
    hits: list[bool]
    """Each row has an item in this and in `corrections`."""


def score_corrected(
    scorer: Scorer,
    errata: Errata,
    scores: Scores,
    signatures: dict[str, Signature],
    verdict: Metric,
    hits: list[bool],
) -> CorrectedScores:
    """Score again just the rows that have an erratum. `hits` are all rows' official verdicts."""
    samples, texts = scores.labelled, scores.predictions
    changed = errata.corrected(samples)
    rows, after = list(changed), hits.copy()
    statistics = {metric: values.copy() for metric, values in scores.statistics.items()}
    if changed:
        metrics = list(dict.fromkeys([*scores.metrics, verdict]))
        again = scorer.score_extra(
            [texts[i] for i in rows], [*changed.values()], metrics
        ).statistics
        for metric, values in statistics.items():
            values[rows] = again[metric.name]
        for i, (right, *_) in zip(rows, again[verdict.name], strict=True):
            after[i] = bool(right)
    units = units_of(changed.get(i, row) for i, row in enumerate(samples))
    record = Corrected(
        file=errata.path.name,
        rows=Listing.of([samples[i].id for i in rows]),
        outside=len(errata.usable) - len(rows),
        unused=tuple(errata.unused),
        gained=sum(after[i] and not hits[i] for i in rows),
        lost=sum(hits[i] and not after[i] for i in rows),
        metrics={
            metric.name: Score(
                **asdict(found),
                signature=f"{signatures[metric.name]}|errata:{errata.digest[:16]}",
                lower_is_better=bool(metric.lower_is_better),
            )
            for metric, found in estimate(statistics, units).items()
        },
    )
    corrections = [changed[i].reference if i in changed else None for i in range(len(samples))]
    return CorrectedScores(record, corrections, after)
