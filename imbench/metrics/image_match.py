"""The image metrics of the 2017 paper."""

from imbench.metrics.columns import ColumnComparison
from imbench.metrics.metric import Metric, verdict
from imbench.metrics.pair import Pair


def _columns(pair: Pair) -> ColumnComparison:
    assert pair.columns is not None
    return pair.columns


IMAGE_MATCH = verdict(
    "image_match",
    "The renders agree by the 2017 column rule",
    lambda pair: _columns(pair).match,
    Pair.has_reference_picture,
    "columns",
)
IMAGE_MATCH_NO_SPACE = verdict(
    "image_match_no_space",
    "The 2017 column rule, without blank columns",
    lambda pair: _columns(pair).match_no_space,
    Pair.has_reference_picture,
    "columns",
)
IMAGE_EDIT = Metric(
    "image_edit",
    "1 - column edits / the wider render, pooled",
    lambda pair: (_columns(pair).length - _columns(pair).distance, _columns(pair).length),
    evidence="columns",
)
