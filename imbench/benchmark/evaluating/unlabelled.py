"""Score predictions for images with no labels: what can be said of an answer by itself."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from imbench.adapters.prediction import Prediction
from imbench.metrics.intervals import estimate
from imbench.metrics.label_free import LOOP_RATE, MEAN_CONFIDENCE, NO_ANSWER_RATE, TRUNCATED_RATE
from imbench.metrics.metric import Metric
from imbench.metrics.renders import COMPILE_RATE
from imbench.scoring.scorer import Scorer
from imbench.scoring.scores import Scores
from imbench.scoring.shard import Recipe

NO_FAULT = "no_fault"
"""With no labels, a row counts as missed where it has one of `_FAULTS`."""
_FAULTS = {
    "no answer": NO_ANSWER_RATE,
    "loops": LOOP_RATE,
    "cut off": TRUNCATED_RATE,
    "does not compile": COMPILE_RATE,
}


def label_free_metrics(scorer: Scorer) -> tuple[Metric, ...]:
    """List those that read only the text. A user's own stay, unless they came with the protocol."""
    own = [m for m in scorer.metrics if m.digest and m not in scorer.protocol.metrics]
    with_tex = [COMPILE_RATE] if shutil.which("pdflatex") else []
    return tuple({m.name: m for m in (*with_tex, NO_ANSWER_RATE, LOOP_RATE, *own)}.values())


def with_model_figures(scores: Scores, recipe: Recipe, predictions: Sequence[Prediction]) -> Scores:
    """Add the metrics on what the model says of its answers, and each row's first fault."""
    added = {TRUNCATED_RATE: np.array([(p.status == "truncated", 1) for p in predictions], float)}
    confidences = _confidences(predictions)
    if (given := [c for c in confidences if c is not None]) and 0 <= min(given) <= max(given) <= 1:
        added[MEAN_CONFIDENCE] = np.array([(c or 0, c is not None) for c in confidences], float)
    added = {metric: rows for metric, rows in added.items() if metric.name not in scores}
    statistics = scores.details.statistics | {metric.name: rows for metric, rows in added.items()}
    faults = {
        fault: statistics[metric.name][:, 0] == metric.lower_is_better
        for fault, metric in _FAULTS.items()
        if metric.name in statistics
    }
    classes = [next((f for f, rows in faults.items() if rows[i]), "") for i in range(scores.n)]
    columns = scores.details.columns | {"error_class": classes}
    fields = {name: dict(signature.fields) for name, signature in scores.signatures().items()}
    fields |= {metric.name: {"protocol": recipe.protocol.signature} for metric in added}
    return Scores(
        replace(recipe, metrics=(*recipe.metrics, *added)),
        scores.predictions,
        scores.labelled,
        replace(scores.details, statistics=statistics, columns=columns),
        fields,
    )


def _confidences(predictions: Sequence[Prediction]) -> list[float | None]:
    return [row.confidence if row.answered else None for row in predictions]


def doubt_ranks(faulty: Sequence[bool], predictions: Sequence[Prediction]) -> list[int]:
    """Give each row a number that is higher for a fault, and then for a lower confidence."""
    confidences = [np.inf if value is None else value for value in _confidences(predictions)]
    order = np.lexsort((np.array(confidences), np.logical_not(faulty)))
    return [-rank for rank in np.argsort(order).tolist()]


def label_free_notes(scores: Scores, predictions: Sequence[Prediction]) -> Iterator[str]:
    confidences = [value for value in _confidences(predictions) if value is not None]
    if confidences and MEAN_CONFIDENCE.name not in scores:
        yield f"Mean confidence, on the model's own scale: {_mean(confidences, '.4g')}."
    if times := [1000 * row.seconds for row in predictions if row.seconds is not None]:
        yield f"Mean latency in ms: {_mean(times, ',.1f')}."


def _mean(values: Sequence[float], style: str) -> str:
    # `estimate` keeps an interval within 0 to 100%, so the values are scaled to fit.
    least, span = min(values), max(values) - min(values) or 1
    rows = np.array([((value - least) / span, 1) for value in values])
    # The rows of one batch have the same time, and are resampled together.
    [found] = estimate({MEAN_CONFIDENCE: rows}, list(map(repr, values))).values()
    mean, low, high = (least + span * end / 100 for end in (found.value, found.low, found.high))
    if len(set(values)) == 1:
        return format(mean, style)
    return f"{mean:{style}} (95% interval {low:{style}} to {high:{style}})"
