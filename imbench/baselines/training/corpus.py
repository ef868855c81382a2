"""The training data: choosing the rows without overlap, loading them, and making batches."""

import json
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from imbench import __version__
from imbench.baselines.ink import Pixels, measure_scale, take_ink
from imbench.baselines.settings import ModelSettings, Selection
from imbench.errors import InputError
from imbench.latex import lossless
from imbench.latex.text_rules import prevailing_style, style_of
from imbench.latex.tokens import words
from imbench.latex.unwrap import unwrap
from imbench.manifests.dataset import Sample
from imbench.manifests.digests import content_digest
from imbench.manifests.images.loading import ImageError, load_image
from imbench.manifests.loading import load_splits
from imbench.manifests.overlap.groups import find_overlap
from imbench.manifests.overlap.parts import DatasetSplit, choose_parts, has_remote_images
from imbench.progress import Progress
from imbench.storage import cache_dir, replacing

_VALIDATION_SHARE = 0.05


_MEASURED_IMAGES = 200


_NARROWEST_SHARE = 0.15
_FEWEST_BATCHES = 50
_HEIGHT_STEP = 8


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
        train, validation = _split_off_validation(train, rows.validation_rows)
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
    """Return at most this many rows, and the same ones each time."""
    return random.Random(0).sample(samples, most) if len(samples) > most else list(samples)


def _split_off_validation(part: DatasetSplit, most: int) -> tuple[DatasetSplit, DatasetSplit]:
    """Split off rows for validation. All rows of one formula go to the same side."""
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


@dataclass(frozen=True, slots=True)
class Example:
    pixels: Pixels
    tokens: list[str]


@dataclass(frozen=True)
class Corpus:
    train: list[Example]
    samples: list[Sample]
    """These are the rows that `train` was made from, in its order."""
    validation: list[Example]
    scale: float
    record: dict[str, Any]
    """For the checkpoint: the splits' digests, and the notes."""


def load_corpus(splits: Splits, settings: ModelSettings, progress: Progress) -> Corpus:
    """Only the training rows are filtered by length and size."""
    validation = some_rows(splits.validation.samples, settings.rows.validation_rows)
    measured = _readable(some_rows(splits.train.samples, _MEASURED_IMAGES))
    scale = measure_scale(measured, settings.image)
    styles = (style_of(unwrap(row.reference)) for row in splits.train.samples)
    spaced = prevailing_style(styles) != "ordinary"
    notes, record, kept = list(splits.notes), {}, {}
    for role, part, samples in (
        ("train", splits.train, splits.train.samples),
        ("validation", splits.validation, validation),
    ):
        examples, faults = [], defaultdict(list)
        for done, row in enumerate(samples, 1):
            progress(f"load {role}", done, len(samples))
            try:
                pixels = take_ink(load_image(row), settings.image, scale).pixels
            except ImageError:
                faults["a missing or unreadable image"].append(row.id)
                continue
            formula = unwrap(row.reference)
            example = Example(pixels, words(formula if spaced else lossless.normalize(formula)))
            if role == "train" and (fault := _fault(example, settings.rows)):
                faults[fault].append(row.id)
            else:
                examples.append((example, row))
        notes += [
            f"Rows of {part.split} with {fault}, left out: {len(ids):,}, first {ids[0]}."
            for fault, ids in faults.items()
        ]
        if not examples:
            raise InputError(f"{part.data} leaves no {role} row to use. {' '.join(notes)}")
        kept[role] = examples
        record[role] = {"split": part.split, "digest": part.digest, "rows": len(examples)}
    train, held = ([example for example, _ in examples] for examples in kept.values())
    return Corpus(train, [row for _, row in kept["train"]], held, scale, {**record, "notes": notes})


def _fault(example: Example, rows: Selection) -> str:
    height, width = example.pixels.shape
    if not example.tokens:
        return "an empty reference"
    if len(example.tokens) > rows.max_tokens:
        return f"over {rows.max_tokens} tokens"
    if width > rows.max_width or height > rows.max_height:
        return f"an image over {rows.max_width} by {rows.max_height} once cropped and scaled"
    return ""


def _readable(samples: Sequence[Sample]) -> Iterator[Image.Image]:
    for row in samples:
        with suppress(ImageError):
            yield load_image(row)


def plan_epoch(
    examples: Sequence[Example], batch_size: int, openness: float, random: np.random.Generator
) -> list[list[int]]:
    """Make batches of similar images. `openness` 0 takes only the narrowest rows, and 1 all."""
    heights, widths = np.array([example.pixels.shape for example in examples]).T
    lengths = np.array([len(example.tokens) for example in examples])
    share = _NARROWEST_SHARE + (1 - _NARROWEST_SHARE) * openness
    count = max(round(share * len(examples)), _FEWEST_BATCHES * batch_size)
    rows = np.argsort(widths, kind="stable")[:count]
    # The noise gives a row other batch mates in each epoch.
    sizes = np.sqrt(widths[rows] * lengths[rows]) * random.uniform(0.9, 1.1, len(rows))
    rows = rows[np.lexsort((sizes, -(-heights[rows] // _HEIGHT_STEP)))]
    batches = np.array_split(rows, -(-len(rows) // batch_size))
    return [batches[i].tolist() for i in random.permutation(len(batches))]
