"""These error counts of handwriting benchmarks count tokens, not symbols and relations."""

import numpy as np

from imbench.metrics.metric import Floats, Metric, verdict
from imbench.metrics.pair import Pair
from imbench.plurals import counted

_TOKEN_LEVEL = (
    "Exact and within-k rates are token-level. They do not compare with rates from label graphs "
    "(LgEval)."
)


def _within(edits: int) -> Metric:
    return verdict(
        f"within_{edits}",
        f"Token-level: at most {counted(edits, 'token edit')} from the reference",
        lambda pair: bool(pair.reference and pair.prediction) and pair.distance <= edits,
        lambda pair: bool(pair.reference),
        version=3,
        note=lambda _: _TOKEN_LEVEL,
    )


def _error_rate(totals: Floats) -> Floats:
    """Errors against empty references are still errors."""
    return np.asarray(totals[..., 0] / np.maximum(totals[..., 1], 1))


def _in_place(pair: Pair) -> tuple[int, int]:
    same = sum(a == b for a, b in zip(pair.reference, pair.prediction, strict=False))
    return same, len(pair.reference)


WITHIN = tuple(map(_within, (1, 2, 3)))
CER = Metric(
    "cer",
    "Token-level: token edits / reference tokens, pooled",
    lambda pair: (pair.distance, len(pair.reference)),
    _error_rate,
    lower_is_better=True,
    version=3,
)
TOKEN_ACCURACY = Metric(
    "token_accuracy",
    "Token-level: tokens equal at the same position / reference tokens",
    _in_place,
    version=3,
)
