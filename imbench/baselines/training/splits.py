"""Which rows train and which validate, with none that gives away a test row."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from imbench import __version__
from imbench.baselines.settings import Selection
from imbench.errors import InputError
from imbench.manifests.dataset import Sample
from imbench.manifests.digests import content_digest
from imbench.manifests.loading import load_splits
from imbench.manifests.overlap.groups import find_overlap
from imbench.manifests.overlap.parts import DatasetSplit, choose_parts, has_remote_images
from imbench.progress import Progress
from imbench.storage import cache_dir, replacing

_VALIDATION_SHARE = 0.05


@dataclass(frozen=True)
class Splits:
    train: DatasetSplit
    validation: DatasetSplit
    notes: list[str]


def choose_splits(data: str, split: str | None, rows: Selection, progress: Progress) -> Splits:
    loaded = load_splits(data, need_images=has_remote_images(data), progress=progress)
    parts = [
        DatasetSplit(data, name, found.samples, found.digest) for name, found in loaded.items()
    ]
    alone = split is None and len(parts) == 1
    train, *more = parts if alone else choose_parts(parts, split or "train", "--split")
    if more:
        raise InputError(f"--split {split}: name one split to train on.")
    others = [part for part in parts if part is not train]
    # CROHME's test sets are known by their years.
    tests = [part for part in others if "test" in part.split or part.split.isdigit()]
    notes = [] if tests else ["The data has no test split beside these rows, so none was checked."]
    validation = next((part for part in others if part.split.startswith(("val", "dev"))), None)
    if validation is None:
        train, validation = _cut(train, rows.validation_rows)
        notes.append(
            f"No validation split: {len(validation.samples):,} rows were set aside for it."
        )
    kept = []
    leaks = _leaks([train, validation, *tests], progress)
    for part, ids, later in zip(
        (train, validation), leaks, ("a validation or test row", "a test row"), strict=False
    ):
        dropped = set(ids) if rows.overlap == "drop" else set()
        if ids:
            fate = "left out" if dropped else "kept"
            count = f"{len(ids):,} of {len(part.samples):,}, first {ids[0]}"
            notes.append(f"Rows of {part.split} that overlap {later}, {fate}: {count}.")
        kept.append(replace(part, samples=tuple(s for s in part.samples if s.id not in dropped)))
    if tests and not any(leaks):
        notes.append("No row overlaps a validation or test row.")
    return Splits(kept[0], kept[1], notes)


def some_rows(samples: Sequence[Sample], most: int) -> list[Sample]:
    """The same ones each time."""
    return random.Random(0).sample(samples, most) if len(samples) > most else list(samples)


def _cut(part: DatasetSplit, most: int) -> tuple[DatasetSplit, DatasetSplit]:
    """All rows of one formula go to one side."""
    formulas = sorted({row.reference for row in part.samples})
    share = min(_VALIDATION_SHARE, most / len(part.samples))
    held = set(random.Random(0).sample(formulas, max(1, round(share * len(formulas)))))
    validation = tuple(row for row in part.samples if row.reference in held)
    digest = content_digest((part.digest, row.id) for row in validation)
    train = replace(part, samples=tuple(row for row in part.samples if row.reference not in held))
    return train, DatasetSplit(part.data, "validation", validation, digest)


def _leaks(parts: Sequence[DatasetSplit], progress: Progress) -> list[list[str]]:
    """For each of the first two parts, its rows that overlap a later part. They are cached."""
    key = content_digest((__version__, str(i), part.digest) for i, part in enumerate(parts))
    path = cache_dir() / "training" / f"overlap-{key}.json"
    if not path.is_file():
        found: dict[DatasetSplit, set[str]] = {part: set() for part in parts}
        for group in find_overlap(parts, progress).groups:
            if group.is_leak:
                last = max((row.part for row in group.rows), key=parts.index)
                for row in group.rows:
                    if row.part is not last:
                        found[row.part].add(row.sample.id)
        with replacing(path) as scratch:
            scratch.write_text(json.dumps([sorted(found[part]) for part in parts[:2]]))
    leaks: list[list[str]] = json.loads(path.read_text())
    return leaks
