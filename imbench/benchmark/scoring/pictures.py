"""`pictures.parquet`: what a report shows, so that it needs neither TeX nor the dataset."""

import base64
import io
from collections.abc import Sequence

from imbench.adapters.prediction import Prediction
from imbench.benchmark.store.samples_table import Columns
from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import ImageError, load_image
from imbench.metrics.pair import Pair

THUMBNAIL = (800, 320)
INPUT_BYTES = 6_000_000
"""For the input images of one run. Misses come first."""


def picture_columns(
    samples: Sequence[Sample],
    answers: Sequence[Prediction],
    pairs: Sequence[Pair],
    missed: Sequence[bool],
) -> Columns:
    inputs: list[bytes | None] = [None] * len(samples)
    spent = 0
    for i in sorted(range(len(samples)), key=lambda i: not missed[i]):
        if spent < INPUT_BYTES and samples[i].image:
            inputs[i] = _thumbnail(samples[i])
            spent += len(inputs[i] or b"")
    references = (pair.reference_render.visible for pair in pairs)
    predictions = (pair.prediction_render.visible for pair in pairs)
    return {
        "input": inputs,
        "reference": [picture and picture.png for picture in references],
        "prediction": [picture and picture.png for picture in predictions],
        "attention": [row.attention and base64.b64decode(row.attention) for row in answers],
    }


def _thumbnail(sample: Sample) -> bytes | None:
    try:
        image = load_image(sample)
    except ImageError:
        return None
    image.thumbnail(THUMBNAIL)
    file = io.BytesIO()
    image.save(file, "WEBP", quality=60, method=0)
    return file.getvalue()
