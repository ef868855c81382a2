"""These metrics need no reference. A run on images with no labels has them in place of accuracy."""

from imbench.errors import InputError
from imbench.latex.tokens import tokens_of
from imbench.metrics.metric import Metric, verdict
from imbench.metrics.pair import Pair
from imbench.metrics.trees.metrics import longest_loop

_LOOP_TOKENS = 50
"""Real formulas repeat a phrase too, but none of IM2LATEX's test set for over 28 tokens."""
_FINAL_LOOP_TOKENS = 24
"""A shorter repeat is enough where the text ends inside it."""


def loops(text: str) -> bool:
    """Tell whether a text repeats a phrase far more than formulas do."""
    tokens = tokens_of(text)
    if len(tokens) <= _FINAL_LOOP_TOKENS or (longest := longest_loop(tokens)) < _FINAL_LOOP_TOKENS:
        return False
    # The last token may be half a command, so the test is whether the one before it is in the loop.
    ends_inside = longest_loop(tokens[:-2]) < longest and not tokens[-1].startswith("\\end")
    return longest >= _LOOP_TOKENS or ends_inside


def _not_in_a_pair(_: Pair) -> bool:
    raise InputError(
        "truncated_rate and mean_confidence are only for runs on images with no labels."
    )


LOOP_RATE = verdict(
    "loop_rate",
    "The answer repeats a phrase over and over",
    lambda pair: loops(pair.prediction_formula or pair.text),
    lower_is_better=True,
)
NO_ANSWER_RATE = verdict(
    "no_answer_rate",
    "The model failed, or wrote no formula",
    lambda pair: not pair.prediction_formula.strip(),
    lower_is_better=True,
)
TRUNCATED_RATE = verdict(
    "truncated_rate",
    "The model says that its answer was cut off",
    _not_in_a_pair,
    lower_is_better=True,
)
MEAN_CONFIDENCE = Metric(
    "mean_confidence",
    "The model's own confidence, in the rows that have one. It is not accuracy",
    lambda pair: (_not_in_a_pair(pair), 1),
    per_sample="none",
)
LABEL_FREE = {m.name: m for m in (LOOP_RATE, TRUNCATED_RATE, NO_ANSWER_RATE, MEAN_CONFIDENCE)}
