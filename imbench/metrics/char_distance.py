"""This is the edit distance in characters that UniMERNet and OmniDocBench report."""

from rapidfuzz.distance import Levenshtein

from imbench.metrics.metric import Metric
from imbench.metrics.pair import Pair


def _distance(pair: Pair) -> tuple[float, int]:
    reference, prediction = pair.tokens.characters
    return Levenshtein.normalized_distance(reference, prediction) if reference else 1, 1


CHAR_DISTANCE = Metric(
    "char_distance",
    "Character edits / the longer length, mean of rows",
    _distance,
    lower_is_better=True,
    version=3,
)
