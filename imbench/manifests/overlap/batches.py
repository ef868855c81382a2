"""The slow steps of an overlap check run in batches, on all cores if there are many."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from imbench.processes import map_on_cores
from imbench.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEWEST_BATCHES = 4
"""With fewer batches, starting the workers takes longer than it saves."""


@dataclass(frozen=True)
class BatchRunner:
    progress: Progress
    jobs: int | None = None

    def map(
        self,
        function: Callable[[Sequence[Item]], list[Result]],
        items: Sequence[Item],
        size: int,
        stage: str,
    ) -> Iterator[Result]:
        """Yield a result for each item, in order. `size` items should take about half a second."""
        batches = [items[start : start + size] for start in range(0, len(items), size)]
        jobs, done = 1 if len(batches) < _FEWEST_BATCHES else self.jobs, 0
        for results in map_on_cores(function, batches, jobs):
            done += len(results)
            self.progress(stage, done, len(items))
            yield from results
