"""The training rows in memory, and batches of images of similar size, which need little padding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from imbench.baselines.ink import Pixels, measure_scale, take_ink
from imbench.baselines.settings import Selection, Settings
from imbench.baselines.training.splits import Splits, some_rows
from imbench.errors import InputError
from imbench.latex import lossless
from imbench.latex.reading import prevailing_style, style_of
from imbench.latex.tokens import words
from imbench.latex.unwrap import unwrap
from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import ImageError, load_image
from imbench.progress import Progress

_MEASURED_IMAGES = 200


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


def load_corpus(splits: Splits, settings: Settings, progress: Progress) -> Corpus:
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


_NARROWEST_SHARE = 0.15
_FEWEST_BATCHES = 50
_HEIGHT_STEP = 8


def plan_epoch(
    examples: Sequence[Example], batch_size: int, openness: float, random: np.random.Generator
) -> list[list[int]]:
    """As `openness` goes from 0 to 1, the epoch grows from the narrowest rows to all of them."""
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
