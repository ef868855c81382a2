"""Images are decoded ahead of the model, and handed out in batches of similar size."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from imbench.adapters.prediction import Prediction
from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import ImageError, load_image

SPREAD_ROWS = 20
_WINDOW_BATCHES = 16
_WINDOW_BYTES = 256 << 20


@dataclass(frozen=True, slots=True)
class DecodedImage:
    id: str
    size: tuple[int, int]
    pixels: bytes
    """These are RGB bytes."""


def decode(sample: Sample) -> DecodedImage:
    image = load_image(sample)
    return DecodedImage(sample.id, image.size, image.tobytes())


def unreadable(sample: Sample, error: ImageError) -> Prediction:
    return Prediction(sample.id, "", "error", error=f"The data's fault, not the model's: {error}")


class ImageQueue:
    """One thread calls `fill`, and each worker's thread calls `take` and then `settle`."""

    def __init__(self, samples: Sequence[Sample], batch_size: int) -> None:
        self._samples, self._batch_size = spread_first(samples), batch_size
        self._ready: deque[DecodedImage] = deque()
        self._out = 0
        self._filled = self._closed = False
        self._changed = threading.Condition()

    def fill(self, report: Callable[[Prediction], None]) -> None:
        """Rows are sorted a window at a time, largest first so that memory fails early."""
        window: list[DecodedImage] = []
        # The first windows are short, so that the model starts at once.
        held, wanted = 0, max(SPREAD_ROWS, self._batch_size)
        for sample in self._samples:
            if self._closed:
                return
            try:
                window.append(decode(sample))
            except ImageError as error:
                report(unreadable(sample, error))
                continue
            held += len(window[-1].pixels)
            if len(window) >= wanted or (held > _WINDOW_BYTES and len(window) >= self._batch_size):
                self._offer(window, last=False)
                window, held = [], 0
                wanted = max(wanted, min(2 * wanted, _WINDOW_BATCHES * self._batch_size))
        self._offer(window, last=True)

    def take(self, count: int) -> list[DecodedImage]:
        """Return a whole batch while more is to come, and nothing once all rows are settled."""

        def can_go_on() -> bool:
            if self._filled:
                return self._closed or bool(self._ready) or not self._out
            return self._closed or len(self._ready) >= count

        with self._changed:
            self._changed.wait_for(can_go_on)
            size = 0 if self._closed else min(count, len(self._ready))
            self._out += size
            self._changed.notify_all()
            return [self._ready.popleft() for _ in range(size)]

    def settle(self, taken: int, unanswered: Sequence[DecodedImage] = ()) -> None:
        """Rows that a lost worker had taken go back, for the others."""
        with self._changed:
            self._out -= taken
            self._ready.extendleft(unanswered)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _offer(self, window: list[DecodedImage], *, last: bool) -> None:
        window.sort(key=lambda row: (row.size[0] * row.size[1], row.size), reverse=True)
        with self._changed:
            # At most two windows are in memory.
            self._changed.wait_for(lambda: self._closed or len(self._ready) < 2 * self._batch_size)
            self._ready.extend(window)
            self._filled = last
            self._changed.notify_all()


def spread_first(samples: Sequence[Sample]) -> list[Sample]:
    """Put rows from the whole dataset first, to try them before deciding that a model is broken."""
    spread = {step * (len(samples) - 1) // (SPREAD_ROWS - 1) for step in range(SPREAD_ROWS)}
    return [samples[i] for i in sorted(range(len(samples)), key=lambda i: i not in spread)]
