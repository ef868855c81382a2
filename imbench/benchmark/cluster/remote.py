"""A Dask worker runs the same scoring and the same model process as a local job."""

import pickle
import sys
import tempfile
import weakref
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from imbench.adapters.messages import CallError, Failure
from imbench.adapters.process import WorkerProcess
from imbench.adapters.redaction import secrets_of
from imbench.errors import SetupError
from imbench.manifests.digests import file_checksum
from imbench.processes import ProcessPool, usable_cores
from imbench.scoring.spreading import Task, score_task, unpack


@cache
def _pool() -> ProcessPool:
    """A Dask worker's threads would share one core, so each hands its shard to a process."""
    return ProcessPool(usable_cores())


def score(shard: bytes) -> bytes:
    """Score a `Shard`. It and its result are pickled, so that Dask need not unpack them."""
    with closing(_pool().map(_score_if_alike, [shard])) as results:
        return next(results) or _score_if_alike(shard)


@dataclass(frozen=True)
class Shard:
    task: Task
    toolchains: list[dict[str, str]]
    """These are the client's. Each shard checks them, since a worker can join at any time."""


def _score_if_alike(packed: bytes) -> bytes:
    """The result is a pickled None if a user's code in the recipe does not load here."""
    shard: Shard = pickle.loads(packed)
    try:
        recipe, tools = unpack(shard.task[0])
    except (ImportError, AttributeError):
        return pickle.dumps(None)
    for own, wanted in zip(recipe.toolchains(tools), shard.toolchains, strict=True):
        if own != wanted:
            unpack.cache_clear()
            ours, theirs = (
                ", ".join(value for key, value in side.items() if key != "fingerprint")
                for side in (own, wanted)
            )
            raise SetupError(
                f"Its toolchain is not the client's, so its pictures would differ. It has {ours}, "
                f"and the client has {theirs}. The packages and fonts must agree too."
            )
    scored = score_task(shard.task)
    tools.warm_up()  # The first shard is an empty trial, sent before the data is loaded.
    return pickle.dumps(scored)


def own_python() -> str:
    return sys.executable


@dataclass(frozen=True)
class Call:
    """This is a call of a model's process."""

    method: str
    arguments: tuple[Any, ...]


class Process:
    """This stays in its Dask worker's memory, as a task's result, until the client lets it go."""

    def __init__(
        self, python: str | None, adapter: Path, checksum: str | None, options: dict[str, str]
    ) -> None:
        if file_checksum(adapter) != checksum:
            raise SetupError(f"A Dask worker lacks {adapter}, or has another file at that path.")
        self._folder = tempfile.TemporaryDirectory(prefix="imbench-")
        self._log = Path(self._folder.name, "model.log")
        self._sent = 0
        try:
            self._worker = WorkerProcess(python or own_python(), self._log, secrets_of(options))
        except OSError as error:
            raise SetupError(f"A Dask worker cannot start {python}: {error}") from None
        weakref.finalize(self, self._worker.close)

    def run(self, call: Call) -> tuple[object, bytes]:
        """Return the reply, and what the model has printed since the last one."""
        try:
            reply = getattr(self._worker, call.method)(*call.arguments)
        except CallError as error:
            reply = Failure(error.kind, str(error))
        with self._log.open("rb") as log:
            log.seek(self._sent)
            printed = log.read()
        self._sent += len(printed)
        return reply, printed
