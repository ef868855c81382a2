"""Some rows are scored again: against corrected labels, and on a model's other candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

import numpy as np
from msgspec.structs import asdict
from rapidfuzz.distance import Levenshtein

from imbench.adapters.prediction import Prediction
from imbench.benchmark.store.summary import Candidates, Corrected, Listing, Score
from imbench.manifests.dataset import Sample
from imbench.manifests.errata import Errata
from imbench.metrics.intervals import estimate, share, unit_numbers, units_of
from imbench.metrics.metric import Metric
from imbench.metrics.text import TOKENS
from imbench.progress import Progress
from imbench.scoring.scorer import Scorer
from imbench.scoring.scores import Scores, Signature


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
    rematched: dict[int, tuple[str, Sample]],
) -> CorrectedScores:
    """Score again just the rows that have an erratum. `hits` are all rows' official verdicts.

    On whole pages, `rematched` has every row of a page with errata, and its new answer.
    """
    samples, texts = scores.labelled, scores.predictions
    changed = errata.corrected(samples)
    pairs = rematched or {i: (texts[i], row) for i, row in changed.items()}
    rows, after = list(pairs), hits.copy()
    statistics = {metric: values.copy() for metric, values in scores.statistics.items()}
    if changed:
        metrics = list(dict.fromkeys([*scores.metrics, verdict]))
        # A corrected label replaces the row's official label graph too.
        corrected = [replace(row, graph_file=None) for _, row in pairs.values()]
        again = scorer.score_extra([pairs[i][0] for i in rows], corrected, metrics).statistics
        for metric, values in statistics.items():
            values[rows] = again[metric.name]
        for i, (right, *_) in zip(rows, again[verdict.name], strict=True):
            after[i] = bool(right)
    units = units_of(changed.get(i, row) for i, row in enumerate(samples))
    record = Corrected(
        file=errata.path.name,
        rows=Listing.of([samples[i].id for i in changed]),
        outside=len(errata.usable) - len(changed),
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


_KS = (1, 2, 3, 5, 10, 20, 50)
_BATCH_ROWS = 2000


@dataclass(frozen=True)
class ScoredCandidates:
    record: Candidates
    first_right: list[int | None]
    """For each row, this is the place of its first right candidate. Its answer is 1."""


def score_candidates(
    scorer: Scorer,
    verdict: Metric,
    samples: Sequence[Sample],
    predictions: Sequence[Prediction],
    hits: Sequence[bool],
    progress: Progress,
) -> ScoredCandidates | None:
    """Give None if no row has more than its answer. `hits` are the answers' own verdicts."""
    lists = {i: texts for i, row in enumerate(predictions) if len(texts := _texts(row)) > 1}
    if not lists:
        return None
    first_right = [1 if hit else None for hit in hits]
    distinct, distances, rows = [], [], list(lists)
    for start in range(0, len(rows), _BATCH_ROWS):
        progress("candidates", start, len(rows))
        batch = rows[start : start + _BATCH_ROWS]
        # A verdict may need TeX, so it is asked only where the answer was wrong.
        asked = [(i, k) for i in batch if not hits[i] for k in range(1, len(lists[i]))]
        texts, theirs = [lists[i][k] for i, k in asked], [samples[i] for i, _ in asked]
        verdicts = scorer.score_extra(texts, theirs, [verdict]).statistics if asked else {}
        for (i, k), (right, *_) in zip(asked, verdicts.get(verdict.name, ()), strict=True):
            if right and not first_right[i]:
                first_right[i] = k + 1
        for tokens in _tokens(scorer, [(lists[i], samples[i]) for i in batch]):
            distinct.append(len(set(tokens)))
            pairs = combinations(tokens, 2)
            distances.append(fmean(Levenshtein.normalized_distance(a, b) for a, b in pairs))
    progress("candidates", len(rows), len(rows))
    places = np.array([place or np.inf for place in first_right])
    units = unit_numbers(units_of(samples))
    most = max(map(len, lists.values()))
    ks = [*(k for k in _KS if k < most), most]
    record = Candidates(
        verdict=verdict.name,
        rows=len(lists),
        top={str(k): share(places <= k, units) for k in ks},
        listed=fmean(map(len, lists.values())),
        distinct=fmean(distinct),
        distance=100 * fmean(distances),
    )
    return ScoredCandidates(record, first_right)


def _texts(row: Prediction) -> list[str]:
    """List a row's answer first, whether or not its candidates include it."""
    if not (row.candidates and row.answered):
        return []
    others = [candidate["text"] for candidate in row.candidates]
    same = next((text for text in others if text.strip() == row.text.strip()), None)
    if same is not None:
        others.remove(same)
    return [row.text, *others]


def _tokens(
    scorer: Scorer, rows: Sequence[tuple[list[str], Sample]]
) -> list[list[tuple[str, ...]]]:
    """Give each candidate of each row as the protocol's text metrics read it."""
    texts = [text for own, _ in rows for text in own]
    samples = [sample for own, sample in rows for _ in own]
    found = iter(scorer.score_extra(texts, samples, [], [TOKENS.name]).columns["prediction_tokens"])
    return [[tuple(next(found).split()) for _ in own] for own, _ in rows]
