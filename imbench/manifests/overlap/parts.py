"""Load the splits that an overlap check compares, and work through their rows in batches."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from imbench.errors import InputError
from imbench.formats.reading import TABLE_SUFFIXES, read_rows
from imbench.formats.rows import is_ours, table_suffix
from imbench.manifests.dataset import Sample
from imbench.manifests.describing import NO_OPTIONS, TableOptions
from imbench.manifests.layouts.folders import SPLIT_WORDS
from imbench.manifests.loading import load_splits
from imbench.manifests.manifest import builtin_manifests, read_manifest
from imbench.processes import map_on_cores
from imbench.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEWEST_BATCHES = 4
"""With fewer batches, starting the workers takes longer than it saves."""


@dataclass(frozen=True, eq=False)
class DatasetSplit:
    """One split of one dataset."""

    data: str
    """The dataset, as the user named it."""
    split: str
    samples: tuple[Sample, ...]
    digest: str
    named: bool = True
    """If this is not set, the data is a table that names no split, and `split` is made up."""
    unread: Mapping[str, bool] = field(default_factory=dict)
    """These are such a table's unused columns, each with whether it seems to hold splits."""


def load_parts(
    data: str, progress: Progress, *, fetch_images: bool = True, options: TableOptions = NO_OPTIONS
) -> list[DatasetSplit]:
    """Load every split, with its images if the dataset has any."""
    fetch = fetch_images and has_remote_images(data)
    splits = load_splits(data, need_images=fetch, progress=progress, options=options)
    parts = [
        DatasetSplit(data, name, split.samples, split.digest) for name, split in splits.items()
    ]
    if len(parts) == 1 and (path := Path(data)).is_file() and table_suffix(path) in TABLE_SUFFIXES:
        return [_as_one_table(parts[0], path, options)]
    return parts


def _as_one_table(part: DatasetSplit, path: Path, options: TableOptions) -> DatasetSplit:
    """Mark a table with no `split` column, and note which other columns seem to hold splits."""
    words: dict[str, set[str]] = {}
    for row in read_rows(path, options.columns, encoding=options.encoding):
        if row.has("split"):
            return part
        for name, cell in row.cells:
            if not is_ours(name) and len(seen := words.setdefault(name, set())) < 10:
                seen.add(cell.strip().lower() if isinstance(cell, str) else "")
    unread = {
        name: 1 < len(seen) < 10 and any(word.startswith(SPLIT_WORDS) for word in seen)
        for name, seen in words.items()
    }
    return replace(part, named=False, unread=unread)


def choose_parts(parts: Sequence[DatasetSplit], splits: str, option: str) -> list[DatasetSplit]:
    """`splits` is the option's value: names between commas."""
    by_name = {part.split: part for part in parts}
    wanted = dict.fromkeys(name.strip().lower() for name in splits.split(","))
    if unknown := [name for name in wanted if name not in by_name]:
        names = ", ".join(map(repr, list(by_name)[:20]))
        raise InputError(
            f"{parts[0].data} has no split {unknown[0]!r}. Choose with {option} from: {names}."
        )
    return [by_name[name] for name in wanted]


def require_splits(parts: Sequence[DatasetSplit]) -> None:
    """Refuse a lone table whose splits are in a column that was not read."""
    for name, holds_splits in parts[0].unread.items() if len(parts) == 1 else ():
        if holds_splits:
            option = shlex.quote(f"split={name}")
            raise InputError(
                f"{parts[0].data} has no `split` column, so no leak could be found in it. Its "
                f"column {name!r} was ignored, and seems to hold splits. Try: --column {option}"
            )


def without_images(parts: Sequence[DatasetSplit]) -> list[DatasetSplit]:
    return [
        replace(part, samples=tuple(replace(row, image=None) for row in part.samples))
        for part in parts
    ]


def has_remote_images(data: str) -> bool:
    """Whether rows get their images only when they are loaded with `need_images`."""
    path = builtin_manifests().get(data) or Path(data)
    if path.suffix.lower() != ".toml" or not path.is_file():
        return False
    manifest = read_manifest(path)
    folders = (split.images or manifest.images for split in manifest.splits.values())
    return any(folder in manifest.sources for folder in folders)


@dataclass(frozen=True)
class BatchRunner:
    """This runs the slow steps in batches, on all cores if there are many."""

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
