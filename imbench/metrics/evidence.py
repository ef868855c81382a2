"""Evidence is what several metrics read about a pair, such as its tokens or its renders."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

from imbench.metrics.pair import Pair
from imbench.metrics.tools import Tools, Workspace

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Evidence(Generic[T]):
    """Each kind owns its computation, its cache, its columns and its part of a signature."""

    name: str
    gather: Callable[[Sequence[Pair], Workspace], Callable[[Pair], T]]
    """This starts on a shard in the background, and gives a function that waits for one pair."""
    seconds: float
    """This is the rough cost of a typical row, which decides how rows are cut into shards."""
    needs: tuple[str, ...] = ()
    """These kinds are gathered for each pair first."""
    check: Callable[[Tools], dict[str, str]] = lambda _: {}
    """This opens and describes its programs, so that a broken set-up stops a job at its start."""
    check_texts: Callable[[Sequence[str], Tools], object] = lambda *_: None
    """This does the same for what only some formulas need, such as a font."""
    columns: Mapping[str, Callable[[T], Any]] = field(default_factory=dict)
    flags: Mapping[str, Callable[[Pair], bool]] = field(default_factory=dict)
    """Each says whether something that a summary counts holds for a row."""
    faults: Mapping[str, str] = field(default_factory=dict)
    """These flags mark a faulty reference. Each has the words that introduce its rows."""
    error_labels: Mapping[str, str] = field(default_factory=dict)
    """These columns hold an error message, which a report shows under the label."""
    signature: Callable[[Tools, Collection[str]], Mapping[str, str]] = lambda *_: {}
    """This gives its fields of a signature, from the tools and the flags that any row raised."""

    def of(self, pair: Pair) -> T:
        return cast(T, pair.evidence[self.name])
