"""Feeding a model its images, so that whatever goes wrong costs only the row that caused it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from PIL import Image

from imbench.adapters.model import Model
from imbench.adapters.prediction import Prediction, Status
from imbench.adapters.process import CallError, WorkerProcess
from imbench.adapters.redaction import redact_text
from imbench.errors import SetupError
from imbench.manifests.dataset import Sample
from imbench.manifests.images import ImageError, load_image

DATA_FAULT = "The data's fault, not the model's: "
"""Starts the `error` of a row whose image could not be read."""

SUSPECT_STREAK = 20
"""After this many failures in a row, the model has to show that it still works."""


@dataclass(frozen=True, slots=True)
class _Row:
    id: str
    image: Image.Image


class Host:
    """A loaded model, for the length of a `with` block. What it prints is appended to `log`."""

    def __init__(self, model: Model, log: Path) -> None:
        self.info: dict[str, Any] = {}
        """`device` (`None` for an adapter without `load`), `python` and `libraries`."""
        self._model = model
        self._log = log
        self._batch_size = model.batch_size
        self._worker: WorkerProcess | None = None
        self._known_good: _Row | None = None

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._stop(gently=error_type is None)

    def predict(self, samples: Sequence[Sample]) -> Iterator[Prediction]:
        """One prediction for each sample, in no set order.

        Raises SetupError if the model answers no image, or has stopped answering. Failures are
        held back until that is ruled out, so those of a broken model are never recorded.
        """
        held: list[Prediction] = []
        rows: list[_Row] = []
        for left, sample in zip(range(len(samples), 0, -1), _spread_first(samples), strict=True):
            try:
                rows.append(_Row(sample.id, load_image(sample)))
            except ImageError as error:
                yield Prediction(sample.id, "", "error", error=f"{DATA_FAULT}{error}")
            if rows and (len(rows) >= self._batch_size or left == 1):
                for prediction in self._answer(rows):
                    held.append(prediction)
                    if _answered(prediction) or len(held) >= SUSPECT_STREAK:
                        self._require_working(held)
                        yield from held
                        held.clear()
                rows = []
        if held and self._known_good is None:
            self._require_working(held)
        yield from held

    def _require_working(self, held: list[Prediction]) -> None:
        last = held[-1]
        if _answered(last):
            return
        if self._known_good is None:
            what = f"failed on every image that it was given ({len(held)})"
        elif all(map(_answered, list(self._answer([self._known_good])))):
            return
        else:
            what = f"failed on {len(held)} images in a row, then on one that it had answered"
        raise self._broken(f"{what}. On {last.id}", last.error)

    def _answer(self, rows: list[_Row]) -> Iterator[Prediction]:
        worker = self._worker or self._start()
        try:
            reply = worker.predict([row.image for row in rows], self._model.timeout)
        except CallError as error:
            yield from self._recover(rows, error, fresh=worker.calls == 1)
            return
        seconds = reply["seconds"] / len(rows)
        predictions = []
        for row, result in zip(rows, reply["rows"], strict=True):
            note = redact_text(result["error"], self._model.options)
            predictions.append(Prediction(row.id, result["text"], result["status"], seconds, note))
            if _answered(predictions[-1]):
                self._known_good = row
        yield from predictions

    def _recover(self, rows: list[_Row], error: CallError, *, fresh: bool) -> Iterator[Prediction]:
        if error.kind == "disk":
            raise self._broken("found the disk full. Free some space", str(error))
        # Memory that leaked over earlier calls is not this image's doing.
        retry = len(rows) == 1 and error.kind in ("crash", "memory") and not fresh
        if retry or error.kind in ("crash", "timeout"):
            self._stop()
        if retry:
            yield from self._answer(rows)
        elif len(rows) == 1:
            status: Status = "timeout" if error.kind == "timeout" else "error"
            message = redact_text(str(error), self._model.options)
            yield Prediction(rows[0].id, "", status, error=message)
        else:
            yield from self._narrow(rows, halves=error.kind == "memory")

    def _narrow(self, rows: list[_Row], *, halves: bool) -> Iterator[Prediction]:
        """Answer a failed batch in parts.

        One image at a time finds a guilty one with the fewest restarts and waits.
        """
        half = math.ceil(len(rows) / 2)
        all_answered = True
        while rows:
            size = min(half, self._batch_size) if halves else 1
            part, rows = rows[:size], rows[size:]
            for prediction in self._answer(part):
                all_answered &= _answered(prediction)
                yield prediction
        if all_answered:  # No image was to blame, so the size of the batch was.
            self._batch_size = min(self._batch_size, half)

    def _start(self) -> WorkerProcess:
        model = self._model
        try:
            self._log.parent.mkdir(parents=True, exist_ok=True)
            self._worker = WorkerProcess(model.python, self._log)
        except OSError as error:
            raise SetupError(f"Cannot start {model.python} for {model.name}: {error}") from error
        # A restart must not move the model to another device.
        device = self.info.get("device", model.device)
        try:
            ready = self._worker.load(model.adapter, device, dict(model.options))
        except BaseException as error:
            self._stop()
            if isinstance(error, CallError):
                raise self._broken(f"failed to load from {model.adapter}", str(error)) from None
            raise
        self.info = ready["info"]
        if not ready["batched"]:
            self._batch_size = 1
        return self._worker

    def _stop(self, *, gently: bool = False) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            worker.close(gently=gently)

    def _broken(self, what: str, detail: str) -> SetupError:
        detail = redact_text(detail, self._model.options)
        return SetupError(
            f"The model {self._model.name} {what}:\n{detail}\nIts output is in {self._log}."
        )


def _answered(prediction: Prediction) -> bool:
    return prediction.status in ("ok", "truncated")


def _spread_first(samples: Sequence[Sample]) -> list[Sample]:
    """Begin with rows from all over the data, lest a hard first stretch pass for a broken model."""
    spread = {step * (len(samples) - 1) // (SUSPECT_STREAK - 1) for step in range(SUSPECT_STREAK)}
    return [samples[i] for i in sorted(range(len(samples)), key=lambda i: i not in spread)]
