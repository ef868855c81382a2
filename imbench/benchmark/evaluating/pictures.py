"""A run's pictures are gathered here: its inputs, its renders and its attention maps."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from imbench.adapters.prediction import Prediction
from imbench.benchmark.job import limited
from imbench.benchmark.store.stored_run import StoredRun
from imbench.benchmark.store.summary import Summary
from imbench.benchmark.store.tables import Columns, Pictures
from imbench.errors import InputError
from imbench.manifests.dataset import Dataset, Sample
from imbench.manifests.describing import TableOptions
from imbench.manifests.images.loading import ImageError, load_image
from imbench.manifests.layouts.pages import load_pages
from imbench.manifests.unlabelled import load_with_or_without_labels
from imbench.scoring.pictures import RowPictures

THUMBNAIL = (800, 320)
PAGE_THUMBNAIL = (700, 1000)
INPUT_BYTES = 6_000_000
"""This is the budget for the input images of one run, and again for its pages."""


def run_pictures(
    samples: Sequence[Sample],
    answers: Sequence[Prediction],
    missed: Sequence[int],
    renders: RowPictures | None,
) -> Pictures:
    inputs, left_out = _thumbnails(samples, missed, THUMBNAIL)
    columns: Columns = {
        "input": inputs,
        "input_left_out": left_out,
        "reference": [None] * len(samples),
        "prediction": [None] * len(samples),
        "attention": [row.attention and base64.b64decode(row.attention) for row in answers],
    }
    return Pictures(columns | renders.columns, renders.glyphs) if renders else Pictures(columns, [])


def page_pictures(
    pages: Sequence[Sample], misses: Sequence[int]
) -> tuple[list[bytes | None], list[bool]]:
    return _thumbnails(pages, misses, PAGE_THUMBNAIL)


def _thumbnails(
    samples: Sequence[Sample], misses: Sequence[int], size: tuple[int, int]
) -> tuple[list[bytes | None], list[bool]]:
    """Give each image within the budget, and say which were left out. Misses come first."""
    inputs: list[bytes | None] = [None] * len(samples)
    left_out, spent = [False] * len(samples), 0
    for i in sorted(range(len(samples)), key=lambda i: -misses[i]):
        if spent >= INPUT_BYTES:
            left_out[i] = samples[i].image is not None
        elif samples[i].image:
            with suppress(ImageError):
                inputs[i] = image = _thumbnail(samples[i], size)
                spent += len(image)
    return inputs, left_out


def load_as_stored(data: str, summary: Summary, options: TableOptions) -> Dataset:
    """Load a stored run's data as that run did, so that its digest can be checked."""
    load = (
        partial(load_pages, rules=summary.pages.rules)
        if summary.pages
        else load_with_or_without_labels
    )
    return load(data, summary.dataset.split, need_images=False, options=options)


def inputs_again(run: StoredRun, places: Sequence[int]) -> dict[int, bytes]:
    """Read from the run's data the input images of these rows, which the budget left out."""
    if not places:
        return {}
    summary, data = run.summary, run.data()
    dataset = limited(load_as_stored(data, summary, run.table_options()), summary.inputs)
    if dataset.digest != summary.dataset.digest:
        raise InputError(f"{data} has changed since the run in {run.folder}. Restore it.")
    if summary.perturbation:
        dataset = dataset.perturbed(summary.applied_perturbation())
    return {i: _thumbnail(dataset.samples[i]) for i in places if dataset.samples[i].image}


def _thumbnail(sample: Sample, size: tuple[int, int] = THUMBNAIL) -> bytes:
    image = load_image(sample)
    image.thumbnail(size)
    file = io.BytesIO()
    image.save(file, "WEBP", quality=60, method=0)
    return file.getvalue()
