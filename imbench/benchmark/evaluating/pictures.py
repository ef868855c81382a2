"""A run's pictures are gathered here: its inputs, its renders and its attention maps."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress

from imbench.adapters.prediction import Prediction
from imbench.benchmark.store.pictures_table import Pictures
from imbench.benchmark.store.samples_table import Columns
from imbench.benchmark.store.stored_run import StoredRun
from imbench.errors import InputError
from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import ImageError, load_image
from imbench.manifests.loading import first_rows, load_dataset
from imbench.scoring.pictures import RowPictures

THUMBNAIL = (800, 320)
INPUT_BYTES = 6_000_000
"""This is the budget for the input images of one run. Misses come first."""


def run_pictures(
    samples: Sequence[Sample],
    answers: Sequence[Prediction],
    missed: Sequence[bool],
    renders: RowPictures | None,
) -> Pictures:
    inputs: list[bytes | None] = [None] * len(samples)
    left_out, spent = [False] * len(samples), 0
    for i in sorted(range(len(samples)), key=lambda i: not missed[i]):
        if spent >= INPUT_BYTES:
            left_out[i] = samples[i].image is not None
        elif samples[i].image:
            with suppress(ImageError):
                inputs[i] = image = _thumbnail(samples[i])
                spent += len(image)
    columns: Columns = {
        "input": inputs,
        "input_left_out": left_out,
        "reference": [None] * len(samples),
        "prediction": [None] * len(samples),
        "attention": [row.attention and base64.b64decode(row.attention) for row in answers],
    }
    return Pictures(columns | renders.columns, renders.glyphs) if renders else Pictures(columns, [])


def inputs_again(run: StoredRun, places: Sequence[int]) -> dict[int, bytes]:
    """Read from the run's data the input images of these rows, which the budget left out."""
    if not places:
        return {}
    summary, data = run.summary, run.data()
    whole = load_dataset(
        data, summary.dataset.split, need_images=False, options=run.table_options()
    )
    dataset = first_rows(whole, summary.n)
    if dataset.digest != summary.dataset.digest:
        raise InputError(f"{data} has changed since the run in {run.folder}. Restore it.")
    if summary.perturbation:
        dataset = dataset.perturbed(summary.applied_perturbation())
    return {i: _thumbnail(dataset.samples[i]) for i in places if dataset.samples[i].image}


def _thumbnail(sample: Sample) -> bytes:
    image = load_image(sample)
    image.thumbnail(THUMBNAIL)
    file = io.BytesIO()
    image.save(file, "WEBP", quality=60, method=0)
    return file.getvalue()
