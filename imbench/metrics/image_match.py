"""The image metrics of the 2017 paper read two pictures as columns of pixels."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from imbench.metrics.columns import ColumnComparison, compare_columns
from imbench.metrics.evidence import Evidence
from imbench.metrics.metric import Metric, verdict
from imbench.metrics.pair import Pair
from imbench.metrics.renders import RENDERS, has_reference_picture
from imbench.metrics.tools import Tools
from imbench.renderers.cache import Cache
from imbench.renderers.picture import Picture

_CACHE = Cache("columns 1")
"""Raise the number with any change to `compare_columns`."""


@contextmanager
def cached_comparisons() -> Iterator[Callable[[Picture | None, Picture | None], ColumnComparison]]:
    """Yield `compare_columns`, with its results kept on disk under the pictures' digests."""
    unsaved: dict[str, bytes] = {}

    def compare(reference: Picture | None, prediction: Picture | None) -> ColumnComparison:
        if reference is None or prediction is None or reference.digest == prediction.digest:
            return compare_columns(reference, prediction)
        key = (reference.digest + prediction.digest).hex()
        if not (stored := unsaved.get(key) or _CACHE.read([key]).get(key)):
            stored = unsaved[key] = json.dumps(compare_columns(reference, prediction)).encode()
        return ColumnComparison(*json.loads(stored))

    yield compare
    if unsaved:
        _CACHE.write(unsaved)


@contextmanager
def _gather(_: Sequence[Pair], __: Tools) -> Iterator[Callable[[Pair], ColumnComparison]]:
    with cached_comparisons() as compare:
        yield lambda pair: compare(*RENDERS.of(pair).pictures)


def _kept_columns(pair: Pair) -> tuple[int, int]:
    columns = COLUMNS.of(pair)
    return columns.length - columns.distance, columns.length


COLUMNS: Evidence[ColumnComparison] = Evidence(
    "columns",
    _gather,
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
