"""This calls a model that is already in this process, as a training loop's is."""

from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from PIL import Image

from imbench.adapters import worker
from imbench.adapters.feeding import SPREAD_ROWS, spread_first, unreadable
from imbench.adapters.messages import PredictReply, read_reply
from imbench.adapters.prediction import Prediction
from imbench.errors import SetupError
from imbench.latex.tokens import MAX_CHARACTERS
from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import ImageError, load_image


def call_model(
    model: Callable[[Any], Any], samples: Sequence[Sample], batch_size: int | None
) -> Iterator[Prediction]:
    """Call the model on the caller's thread, where its `no_grad` and its choice of device hold.

    With a `batch_size` the model takes and returns lists.
    """
    adapter, step = SimpleNamespace(predict=model, predict_batch=model), batch_size or 1
    failures: list[Prediction] = []
    works, order = False, spread_first(samples)
    for start in range(0, len(order), step):
        images = {}
        for sample in order[start : start + step]:
            try:
                images[sample.id] = load_image(sample)
            except ImageError as error:
                yield unreadable(sample, error)
        for prediction in _answer(adapter, images, batch_size is not None) if images else ():
            works |= prediction.answered
            if not works:
                failures.append(prediction)
            yield prediction
        if failures and not works and (len(failures) >= SPREAD_ROWS or start + step >= len(order)):
            raise SetupError(
                f"The model failed on every image that it was given ({len(failures)}). "
                f"On {failures[-1].id}:\n{failures[-1].error}"
            )


def _answer(adapter: Any, images: dict[str, Image.Image], batched: bool) -> list[Prediction]:
    try:
        content = worker.predict(
            adapter, [image.copy() for image in images.values()], batched, MAX_CHARACTERS
        )
    except Exception as error:
        if worker.failure(error)["kind"] in ("fatal", "disk", "crash"):
            raise
        if len(images) == 1:
            return [Prediction(name, "", "error", error=worker.describe(error)) for name in images]
    else:
        reply = read_reply(content, PredictReply)
        if stops := [result.stop for result in reply.rows if result.stop is not None]:
            raise SetupError(f"The model stopped the run:\n{stops[0]}")
        rows = zip(images, reply.rows, strict=True)
        return [row.prediction(name, reply.seconds) for name, row in rows]
    return [
        row for name, image in images.items() for row in _answer(adapter, {name: image}, batched)
    ]
