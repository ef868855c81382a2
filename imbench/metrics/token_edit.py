"""Metrics on the edit distance between token sequences."""

from imbench.metrics.metric import Metric, verdict
from imbench.metrics.pair import Pair


def _kept_tokens(pair: Pair) -> tuple[int, int]:
    longer = max(len(pair.reference), len(pair.prediction))
    return longer - pair.distance, longer


EXACT_MATCH = verdict(
    "exact_match",
    "The same tokens as the reference",
    lambda pair: bool(pair.reference) and pair.reference == pair.prediction,
    lambda pair: bool(pair.reference),
    version=3,
)
TOKEN_EDIT = Metric(
    "token_edit", "1 - token edits / the longer length, pooled", _kept_tokens, version=3
)
