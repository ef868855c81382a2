"""A replica is one loaded copy of a model.

It restarts its worker after a failure, so that only the row which caused the failure is lost.
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, Protocol

from msgspec.structs import replace

from imbench.adapters.feeding import DecodedImage
from imbench.adapters.messages import CallError, LoadReply, LoadRequest, PredictReply
from imbench.adapters.model import Model
from imbench.adapters.prediction import Prediction, Status
from imbench.adapters.reads import Reads
from imbench.adapters.redaction import redact_text, secrets_of
from imbench.errors import SetupError


class Worker(Protocol):
    """A worker is a process that has the model loaded. A call that fails raises CallError."""

    def load(self, request: LoadRequest) -> LoadReply: ...
    def begin_run(self, seed: int, log: Path) -> None: ...
    def predict(self, rows: Sequence[DecodedImage], timeout: float) -> PredictReply: ...
    def close(self, *, gently: bool = False) -> None: ...
    def kill(self) -> None:
        """Make a call that is under way fail. Any thread may do this."""


WorkerStarter = Callable[[Model, Path], Worker]
"""This starts a worker for a model, here or on a cluster, with its output going to a log."""


class WorkerLostError(SetupError):
    """A worker's machine is gone. No row is at fault, and other replicas can continue."""


class Replica:
    def __init__(
        self, model: Model, device: str | None, start_worker: WorkerStarter, log: Path
    ) -> None:
        self._ready: LoadReply | None = None
        self.batch_size = model.batch_size
        self.peak_device_bytes = 0
        self.details: Any = {}
        """This is the latest from the adapter's `run_details`."""
        self._model, self._device, self._log = model, device, log
        self.reads = Reads()
        """This is replaced each time that the model reads something new."""
        self._secrets = secrets_of(model.options)
        self._start_worker = start_worker
        self._worker: Worker | None = None
        self._calls = 0
        self._lock = threading.Lock()
        self._aborted = False

    @property
    def ready(self) -> LoadReply:
        """Return the first worker's reply to `load`."""
        assert self._ready, "The replica has not started."
        return self._ready

    def start(self) -> Worker:
        model = self._model
        with self._lock:
            if self._aborted:
                raise CancelledError
            try:
                worker = self._worker = self._start_worker(model, self._log)
            except OSError as error:
                raise SetupError(f"Cannot start {model.python} for {model.name}: {error}") from None
        self._calls = 0
        request = LoadRequest(
            adapter=str(model.adapter),
            device=self._device,
            seed=model.seed,
            longest=model.longest,
            attention=model.attention,
            options=dict(model.options),
            watch=not model.is_builtin,
            folder=str(model.folder) if model.folder else None,
        )
        try:
            ready = worker.load(request)
        except BaseException as error:
            self.stop()
            if isinstance(error, CallError):
                raise self.broken(f"failed to load from {model.adapter}", str(error)) from None
            raise
        if not self._ready:
            self._ready, self.details = ready, ready.details
        if ready.commit != self.ready.commit:
            raise self.broken("changed during the run", f"Its commit was {self.ready.commit}.")
        self._add_reads(ready.reads)
        # A restart must not move the model to another device.
        self._device = ready.info.device
        if not ready.batched:
            self.batch_size = 1
        return worker

    def begin_run(self, model: Model, log: Path) -> None:
        """Start another run of the loaded model, whose seed may be another."""
        self._model, self._log, self.peak_device_bytes = model, log, 0
        self.batch_size = model.batch_size if self.ready.batched else 1
        try:
            if self._worker:
                self._worker.begin_run(model.seed, log)
        except CallError:  # It died between the runs, and the next call starts another.
            self.stop()

    def answer(self, rows: list[DecodedImage]) -> Iterator[Prediction]:
        worker = self._worker or self.start()
        self._calls += 1
        try:
            reply = worker.predict(rows, self._model.timeout)
        except CallError as error:
            yield from self._recover(rows, error, fresh=self._calls == 1)
            return
        self.peak_device_bytes = max(self.peak_device_bytes, reply.device_bytes)
        self.details = reply.details
        self._add_reads(reply.reads)
        for row, result in zip(rows, reply.rows, strict=True):
            if result.stop is None:
                error_text = redact_text(result.error, self._secrets)
                yield replace(result, error=error_text).prediction(row.id, reply.seconds)
        if stops := [result.stop for result in reply.rows if result.stop is not None]:
            yield from self._recover(rows, CallError("fatal", stops[0]), fresh=False)

    def stop(self, *, gently: bool = False) -> None:
        with self._lock:
            worker, self._worker = self._worker, None
        if worker is not None:
            worker.close(gently=gently)

    def abort(self) -> None:
        """End the call that is under way, and allow no restart. Any thread may do this."""
        with self._lock:
            self._aborted = True
            if self._worker is not None:
                self._worker.kill()

    def broken(self, what: str, detail: str) -> SetupError:
        detail = redact_text(detail, self._secrets)
        return SetupError(
            f"The model {self._model.name} {what}:\n{detail}\nIts output is in {self._log}."
        )

    def _add_reads(self, reads: Reads | None) -> None:
        """A worker that was restarted may have found other files."""
        if reads:
            if changed := self.reads.differences(reads):
                raise self.broken("changed during the run", f"Changed: {', '.join(changed[:5])}.")
            self.reads |= reads

    def _recover(
        self, rows: list[DecodedImage], error: CallError, *, fresh: bool
    ) -> Iterator[Prediction]:
        if self._aborted:
            raise CancelledError
        if error.kind == "disk":
            raise self.broken("found the disk full. Free some space", str(error))
        if error.kind == "fatal":
            raise self.broken("stopped the run, which the same command continues", str(error))
        # Memory that leaked over earlier calls is not this image's fault.
        retry = len(rows) == 1 and error.kind in ("crash", "memory") and not fresh
        if retry or error.kind in ("crash", "timeout"):
            self.stop()
        if retry:
            yield from self.answer(rows)
        elif len(rows) == 1:
            status: Status = "timeout" if error.kind == "timeout" else "error"
            message = redact_text(str(error), self._secrets)
            yield Prediction(rows[0].id, "", status, error=message)
        else:
            yield from self._narrow(rows, halves=error.kind == "memory")

    def _narrow(self, rows: list[DecodedImage], *, halves: bool) -> Iterator[Prediction]:
        """Answer a failed batch in parts.

        Sending one image at a time finds the one that fails with the fewest restarts.
        """
        half = math.ceil(len(rows) / 2)
        all_answered = True
        while rows:
            size = min(half, self.batch_size) if halves else 1
            part, rows = rows[:size], rows[size:]
            for prediction in self.answer(part):
                all_answered &= prediction.answered
                yield prediction
        if all_answered:  # No image was to blame, so the size of the batch was.
            self.batch_size = min(self.batch_size, half)
