"""Every built-in metric and kind of evidence by name, and the checks on a user's own metric."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from imbench.errors import InputError
from imbench.metrics import renders, text
from imbench.metrics.cdm.metrics import BOXES, CDM, CDM_EXACT
from imbench.metrics.evidence import Evidence
from imbench.metrics.label_free import LABEL_FREE
from imbench.metrics.label_graphs import GRAPH_METRICS, GRAPHS
from imbench.metrics.metric import Metric
from imbench.metrics.pair import Pair
from imbench.metrics.renders import ERRORS, RENDERS
from imbench.metrics.reward import REWARD
from imbench.metrics.text import TOKENS
from imbench.metrics.trees.metrics import STRUCTURE_MATCH, TREE_MATCH, TREE_SCORE, TREES, VERDICTS
from imbench.user_code import UserCode, is_address, load_user_code, source_digest

RowFunction = Callable[[str, str], float | bool]
"""A plain function takes a prediction and its reference, and gives a score from 0 to 1."""

_NAME = re.compile(r"[a-z][a-z0-9_]{0,59}")


def own_metric(code: UserCode) -> Metric:
    """Take a `Metric`, or a plain function, whose mean over the rows is then the metric."""
    metric = code.value
    if isinstance(metric, Metric):
        digest = code.digest or source_digest(metric.statistics, metric.value, metric.reachable)
    elif callable(metric):
        digest, metric = code.digest or source_digest(metric), _mean_of(code.name, metric)
    else:
        raise InputError(f"{code.name} is neither an imbench.Metric nor a function.")
    if not _NAME.fullmatch(metric.name):
        raise InputError(
            f"A metric cannot be called {metric.name!r}. Use small letters, digits and underscores."
        )
    return replace(metric, digest=digest)


def _mean_of(name: str, function: RowFunction) -> Metric:
    def statistics(pair: Pair) -> tuple[float, int]:
        if not pair.prediction_formula:
            return 0, 1
        return function(pair.prediction_formula, pair.reference_formula), 1

    return Metric(name.lower(), (function.__doc__ or "").strip().partition("\n")[0], statistics)


MetricChoice = str | Metric | RowFunction
"""A text holds names, or `FILE.py:NAME`, between commas."""

_KINDS: list[Evidence[Any]] = [
    TOKENS,
    RENDERS,
    ERRORS,
    renders.COLUMNS,
    TREES,
    VERDICTS,
    BOXES,
    GRAPHS,
]
EVIDENCE = {kind.name: kind for kind in _KINDS}
"""They are gathered in this order, so that one TeX run gives both renders and errors."""

METRICS = {
    metric.name: metric
    for metric in (
        TREE_MATCH,
        TREE_SCORE,
        STRUCTURE_MATCH,
        REWARD,
        text.EXACT_MATCH,
        text.BLEU,
        text.TOKEN_EDIT,
        *text.WITHIN,
        *GRAPH_METRICS,
        text.CER,
        text.TOKEN_ACCURACY,
        text.CHAR_DISTANCE,
        renders.IMAGE_MATCH,
        renders.IMAGE_MATCH_NO_SPACE,
        renders.IMAGE_EDIT,
        renders.RENDER_EXACT,
        renders.COMPILE_RATE,
        CDM,
        CDM_EXACT,
    )
}


# A metric's rows are stored in a column of its name, and a gate's policy sets limits by name.
# Never add the name of a new built-in metric: users may already have their own of that name.
_TAKEN = {
    *("tree_match", "tree_score", "structure_match", "exact_match", "bleu", "token_edit"),
    *("within_1", "within_2", "within_3", "cer", "token_accuracy", "char_distance"),
    *("image_match", "image_match_no_space", "image_edit", "render_exact", "compile_rate"),
    *("cdm", "cdm_exact"),
    *(name for kind in _KINDS if kind is not GRAPHS for name in kind.columns),
    *("id", "subset", "status", "error", "reference", "render_reference", "prediction", "answer"),
    *("answer_found", "seconds", "image_width", "image_height", "missed", "seen", "n"),
    *("confidence", "candidates", "right_candidate", "correction", "missed_if_corrected"),
    "attributes",
    *("failed_rows", "failed_percent", "truncated_rows", "rows_per_second"),
}


def find_metrics(
    choices: MetricChoice | Iterable[MetricChoice], folder: Path = Path()
) -> tuple[Metric, ...]:
    """Return imbench's metrics by their names, and a user's own from files in `folder`."""
    found: dict[str, Metric] = {}
    for choice in split_choices(choices):
        metric = _find_metric(choice, folder)
        if found.setdefault(metric.name, metric).digest != metric.digest:
            raise InputError(f"Two different metrics are called {metric.name}.")
    return tuple(found.values())


def split_choices(choices: MetricChoice | Iterable[MetricChoice]) -> list[MetricChoice]:
    """List one choice for each metric, by cutting texts at their commas. There must be one."""
    if isinstance(choices, str) or not isinstance(choices, Iterable):
        choices = [choices]
    found: list[MetricChoice] = []
    for choice in choices:
        if isinstance(choice, str):
            found += filter(None, map(str.strip, choice.split(",")))
        else:
            found.append(choice)
    if not found:
        raise InputError(f"No metric was named. Choose from {', '.join(METRICS)}.")
    return found


def evidence_for(metrics: Iterable[Metric], also: Iterable[str] = ()) -> list[Evidence[Any]]:
    """Return the kinds that these metrics read, and no others, in the order of gathering."""
    wanted = set(also)
    for metric in metrics:
        wanted |= {metric.evidence, TOKENS.name} if metric.digest else {metric.evidence}
    for kind in reversed(_KINDS):
        if kind.name in wanted:
            wanted.update(kind.needs)
    return [kind for kind in _KINDS if kind.name in wanted]


def _is_built_in(metric: Metric) -> bool:
    """Recognise a built-in metric, also after pickling has made copies of its functions."""

    def plain(metric: Metric) -> list[object]:
        return [getattr(value, "__code__", value) for value in vars(metric).values()]

    return metric.name in METRICS and plain(metric) == plain(METRICS[metric.name])


def _find_metric(choice: object, folder: Path) -> Metric:
    if isinstance(choice, str) and not is_address(choice):
        if choice.lower() in LABEL_FREE:
            return LABEL_FREE[choice.lower()]
        if choice.lower() not in METRICS:
            raise InputError(
                f"Unknown metric {choice.lower()!r}. Choose from {', '.join(METRICS)}, "
                "or give one of your own as FILE.py:NAME."
            )
        return METRICS[choice.lower()]
    if isinstance(choice, Metric) and choice.digest:
        return choice
    if isinstance(choice, Metric) and _is_built_in(choice):
        return METRICS[choice.name]
    metric = own_metric(load_user_code(str(folder / choice) if isinstance(choice, str) else choice))
    if metric.name in _TAKEN or metric.name.endswith(("_statistics", "_seconds")):
        raise InputError(f"imbench uses the name {metric.name} itself. Give your metric another.")
    if metric.evidence not in EVIDENCE:
        raise InputError(
            f"The metric {metric.name} asks for the evidence {metric.evidence!r}. "
            f"Choose from {', '.join(EVIDENCE)}."
        )
    return metric
