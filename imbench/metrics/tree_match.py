"""The metrics on what two formulas show, however they are spelt."""

from imbench.metrics.metric import Metric, verdict
from imbench.metrics.pair import Pair
from imbench.metrics.tree_comparison import TreeComparison


def _trees(pair: Pair) -> TreeComparison:
    assert pair.trees is not None
    return pair.trees


TREE_MATCH = verdict(
    "tree_match",
    "The same symbols, in the same alphabets and arrangement",
    lambda pair: _trees(pair).match,
    lambda pair: _trees(pair).reachable,
    "trees",
)
TREE_SCORE = Metric(
    "tree_score",
    "1 - edits between the trees / the larger tree, mean",
    lambda pair: (_trees(pair).score, 1),
    evidence="trees",
)
STRUCTURE_MATCH = verdict(
    "structure_match",
    "The same arrangement, whatever the symbols",
    lambda pair: _trees(pair).structure,
    lambda pair: _trees(pair).reachable,
    "trees",
)
