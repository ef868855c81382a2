"""The image metrics of the 2017 paper read two pictures as columns of pixels."""

from imbench.metrics.columns import ColumnComparison
from imbench.metrics.evidence import Evidence
from imbench.metrics.metric import Metric, verdict
from imbench.metrics.pair import Pair
from imbench.metrics.renders import RENDERS, has_reference_picture


def _kept_columns(pair: Pair) -> tuple[int, int]:
    columns = COLUMNS.of(pair)
    return columns.length - columns.distance, columns.length


COLUMNS: Evidence[ColumnComparison] = Evidence(
    "columns",
    lambda _, work: lambda pair: work.compare(*RENDERS.of(pair).pictures),
    seconds=0.0002,
    needs=(RENDERS.name,),
    columns={
        "image_distance": lambda columns: columns.distance,
        "image_length": lambda columns: columns.length,
    },
    signature=RENDERS.signature,
)
IMAGE_MATCH = verdict(
    "image_match",
    "The renders agree by the 2017 column rule",
    lambda pair: COLUMNS.of(pair).match,
    has_reference_picture,
    COLUMNS.name,
    version=3,
)
IMAGE_MATCH_NO_SPACE = verdict(
    "image_match_no_space",
    "The 2017 column rule, without blank columns",
    lambda pair: COLUMNS.of(pair).match_no_space,
    has_reference_picture,
    COLUMNS.name,
    version=3,
)
IMAGE_EDIT = Metric(
    "image_edit",
    "1 - column edits / the wider render, pooled",
    _kept_columns,
    evidence=COLUMNS.name,
    version=3,
)
