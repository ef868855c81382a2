"""A host runs a model: one replica on each device, all fed from one queue of images."""

import queue
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from msgspec.structs import asdict

from imbench.adapters.feeding import SPREAD_ROWS, DecodedImage, ImageQueue, decode
from imbench.adapters.messages import Environment
from imbench.adapters.model import Model
from imbench.adapters.prediction import Prediction
from imbench.adapters.process import WorkerProcess
from imbench.adapters.reads import Reads
from imbench.adapters.redaction import redact_data, secrets_of
from imbench.adapters.replica import Replica, Worker, WorkerLostError, WorkerStarter
from imbench.errors import SetupError
from imbench.formats.typed import Count
from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import ImageError
from imbench.processes import WAKE_SECONDS, result_of

SUSPECT_STREAK = SPREAD_ROWS
"""After this many failures in a row, the model has to show that it still works."""


class HostInfo(Environment, frozen=True, kw_only=True):
    """This is the first worker's environment, with figures for all the workers together."""

    details: Any
    workers: list[str | None]
    workers_lost: Count
    batch_size: Count
    peak_device_bytes: Count | None


def this_machine(model: Model, log: Path) -> Worker:
    return WorkerProcess(model.python, log, secrets_of(model.options))


class Host:
    """The model is loaded for the length of a `with` block. What it prints goes to `log`."""

    def __init__(
        self, model: Model, log: Path, places: Sequence[WorkerStarter] = (this_machine,)
    ) -> None:
        self._model, self._log, self._places = model, log, places
        self._replicas: list[Replica] = []
        self._known_good: DecodedImage | None = None
        self._lost = 0

    def __enter__(self) -> Self:
        devices = self._model.device.split(",") if self._model.device else [None]
        try:
            first = self._start([(place, device) for place in self._places for device in devices])
            if self._model.device is None and self._places[0] is this_machine:
                others = range(1, first.ready.gpus)
                self._start([(this_machine, f"cuda:{index}") for index in others])
        except BaseException:
            self._close(gently=False)
            raise
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._close(gently=error_type is None)

    @property
    def info(self) -> HostInfo:
        replicas = self._replicas
        return HostInfo(
            **asdict(replicas[0].ready.info),
            details=redact_data(replicas[0].details, secrets_of(self._model.options)),
            workers=[replica.ready.info.device for replica in replicas],
            workers_lost=self._lost,
            batch_size=min(replica.batch_size for replica in replicas),
            peak_device_bytes=max(replica.peak_device_bytes for replica in replicas) or None,
        )

    @property
    def reads(self) -> list[Reads]:
        """Return what each copy of the model has read so far."""
        return [replica.reads for replica in self._replicas]

    @property
    def commit(self) -> Any:
        """Return the `commit` among the adapter's details, or None."""
        return self._replicas[0].ready.commit

    def take_over(self, model: Model, log: Path) -> bool:
        """Begin a run of `model` without loading it again, unless that could change its answers."""
        loaded = self._model
        # The built-in adapters overwrite every weight that they draw.
        drew = not loaded.is_builtin and any(
            replica.ready.drew_random for replica in self._replicas
        )
        if self._lost or model != (loaded if drew else replace(loaded, seed=model.seed)):
            return False
        self._model, self._log, self._known_good = model, log, None
        log.touch()
        try:
            for replica in self._replicas:
                replica.begin_run(model, log)
        except WorkerLostError:
            return False
        return True

    def predict(
        self, samples: Sequence[Sample], answered: Sample | None = None
    ) -> Generator[Prediction, None, None]:
        """Yield one prediction for each sample, in no set order.

        Raises SetupError if the model answers no image, or has stopped answering. Failures are
        held back until that is ruled out, so those of a broken model are never recorded.
        `answered` is a sample that the model is known to have answered before.
        """
        with suppress(ImageError):
            self._known_good = self._known_good or (decode(answered) if answered else None)
        feed = ImageQueue(samples, max(replica.batch_size for replica in self._replicas))
        results: queue.SimpleQueue[Prediction | BaseException | None] = queue.SimpleQueue()
        held: list[list[Prediction]] = [[] for _ in self._replicas]

        def run(task: Callable[[], None]) -> None:
            try:
                task()
            except BaseException as error:
                results.put(error)
            results.put(None)

        tasks = [partial(feed.fill, results.put)]
        for replica, failures in zip(self._replicas, held, strict=True):
            tasks.append(partial(self._drive, replica, feed, failures, results.put))
        threads = [threading.Thread(target=run, args=[task], daemon=True) for task in tasks]
        running = len(threads)
        try:
            for thread in threads:
                thread.start()
            while running:
                try:
                    result = results.get(timeout=WAKE_SECONDS)
                except queue.Empty:
                    continue
                if isinstance(result, Prediction):
                    yield result
                elif result is None:
                    running -= 1
                else:
                    if isinstance(result, WorkerLostError):
                        self._lost += 1
                    if not isinstance(result, WorkerLostError) or self._lost == len(self._replicas):
                        raise result
        finally:
            feed.close()
            for replica in self._replicas if running else ():
                replica.abort()
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()
        left = [prediction for failures in held for prediction in failures]
        if left and self._known_good is None:
            self._require_working(self._replicas[0], left)
        yield from left

    def answer_alone(self, sample: Sample) -> Prediction:
        """Predict one sample in a batch of its own."""
        [prediction] = self._replicas[0].answer([decode(sample)])
        return prediction

    def _drive(
        self,
        replica: Replica,
        feed: ImageQueue,
        held: list[Prediction],
        emit: Callable[[Prediction], None],
    ) -> None:
        while rows := feed.take(replica.batch_size):
            waiting = {row.id: row for row in rows}
            try:
                for prediction in replica.answer(rows):
                    row = waiting.pop(prediction.id)
                    held.append(replace(prediction, image_size=row.size))
                    if prediction.answered:
                        self._known_good = row
                    elif len(held) < SUSPECT_STREAK:
                        continue
                    else:
                        self._require_working(replica, held)
                    while held:
                        emit(held.pop(0))
            except WorkerLostError:
                feed.settle(len(rows), list(waiting.values()))
                raise
            feed.settle(len(rows))

    def _require_working(self, replica: Replica, held: list[Prediction]) -> None:
        if self._known_good is None:
            what = f"failed on every image that it was given ({len(held)})"
        elif all(again.answered for again in list(replica.answer([self._known_good]))):
            return
        else:
            what = f"failed on {len(held)} images in a row, then on one that it had answered"
        raise replica.broken(f"{what}. On {held[-1].id}", held[-1].error)

    def _start(self, wanted: Sequence[tuple[WorkerStarter, str | None]]) -> Replica:
        """Load a replica for each, side by side, and return the host's first replica."""
        model, log = self._model, self._log
        log.parent.mkdir(parents=True, exist_ok=True)
        replicas = [Replica(model, device, place, log) for place, device in wanted]
        self._replicas += replicas
        with ThreadPoolExecutor(max(1, len(replicas))) as pool:
            try:
                for loading in [pool.submit(replica.start) for replica in replicas]:
                    result_of(loading)
            except BaseException:
                for replica in replicas:
                    replica.abort()
                raise
        first = self._replicas[0]
        for replica in replicas:
            if other := Reads(files=first.reads.checksums()).differences(
                Reads(files=replica.reads.checksums(), written=replica.reads.written)
            ):
                raise SetupError(
                    f"The workers of {model.name} have different copies of {other[0]}."
                )
        return first

    def _close(self, *, gently: bool) -> None:
        for replica in self._replicas:
            replica.stop(gently=gently)


class KeptHost(ExitStack):
    """This keeps a model loaded between runs, until it is closed or asked for another model."""

    def __init__(self) -> None:
        super().__init__()
        self._host: Host | None = None
        self._unloadable: list[tuple[Model, SetupError]] = []

    @contextmanager
    def lend(self, model: Model, log: Path, places: Sequence[WorkerStarter]) -> Iterator[Host]:
        """Use this in place of `Host(...)`. A model that has failed to load is not tried again."""
        for failed, error in self._unloadable:
            if replace(failed, seed=model.seed) == model:
                raise error
        host, self._host = self._host, None
        if not (host and host.take_over(model, log)):
            self.close()
            try:
                host = self.enter_context(Host(model, log, places))
            except SetupError as error:
                self._unloadable.append((model, error))
                raise
        yield host
        # After an error its replicas may be aborted, so only a run that ended well hands it on.
        self._host = host
