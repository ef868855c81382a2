"""This is the client's half of a job on Dask workers. What they run is in `remote`."""

import pickle
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from imbench import __version__
from imbench.adapters.feeding import DecodedImage
from imbench.adapters.messages import CallError, Failure, LoadReply, LoadRequest, PredictReply
from imbench.adapters.model import Model
from imbench.adapters.replica import WorkerLostError, WorkerStarter
from imbench.benchmark.cluster import remote
from imbench.benchmark.evaluating.evaluation import run_recipe
from imbench.errors import ImbenchError, SetupError
from imbench.extras import require_extra
from imbench.manifests.digests import file_checksum
from imbench.scoring.scorer import Scorer
from imbench.scoring.shard import ScoredRows
from imbench.scoring.spreading import Task, pack

PATIENCE_SECONDS = 60
"""A job waits this long for a first worker to join, and for one to come back once all are gone."""


class Cluster:
    """Get one from `connect`."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self.address = client, address
        self.slots = sum(self.workers().values())
        self._trials: dict[str, Any] = {}

    def workers(self) -> dict[str, int]:
        """Return the threads of each worker that is there now."""
        try:
            return dict(self._client.nthreads())
        except (OSError, RuntimeError, AttributeError) as error:
            raise self._stopped(f"cannot be reached ({error})") from None

    def places(self) -> list[WorkerStarter]:
        self.require_trials_passed()
        return [partial(RemoteWorker, self, worker) for worker in sorted(self.workers())]

    def start_trials(self, scorer: Scorer) -> None:
        """Have every worker compare its programs with this machine's, while the data loads."""
        recipe = run_recipe(scorer, pictures=True)
        if packed := pack(recipe):
            empty = pickle.dumps(remote.Shard((packed, []), recipe.toolchains(scorer.tools)))
            self._trials = {w: self.submit(remote.score, empty, worker=w) for w in self.workers()}

    def require_trials_passed(self) -> None:
        while self._trials:
            worker, trial = self._trials.popitem()
            try:
                self.wait(trial, worker, lambda: False)
            except WorkerLostError:
                continue
            except SetupError as error:
                raise SetupError(f"The Dask worker {worker} is refused. {error}") from None

    def score(
        self, tasks: Sequence[Task], toolchains: list[dict[str, str]]
    ) -> Generator[ScoredRows | None, None, None]:
        """Score each shard on any worker. If that one dies, Dask gives the shard to another."""
        self.require_trials_passed()
        shards = (pickle.dumps(remote.Shard(task, toolchains)) for task in tasks)
        futures = deque(self.submit(remote.score, shard) for shard in shards)
        while futures:
            yield pickle.loads(self.wait(futures.popleft(), None, lambda: False))

    def submit(
        self, function: Callable[..., Any], *arguments: Any, worker: str | None = None
    ) -> Any:
        # A model's calls go before scoring, so that its device does not wait.
        where = {"workers": [worker], "priority": 1} if worker else {}
        return self._client.submit(function, *arguments, pure=False, **where)

    def wait(self, future: Any, worker: str | None, stopped: Callable[[], bool]) -> Any:
        """Wait for a result, unless the task's worker is dead or there is no worker left."""
        last_seen = time.monotonic()
        while not stopped():
            try:
                return future.result(timeout=0.5)
            except ImbenchError:
                raise
            # Dask raises the second if the time runs out just as it fetches the result.
            except (TimeoutError, UnboundLocalError):
                failure = None
            except Exception as error:  # Dask has many ways to say that a task was lost.
                failure = error
            workers = self.workers()
            if worker and worker not in workers:
                raise WorkerLostError(str(self._stopped("lost its workers")))
            last_seen = time.monotonic() if workers else last_seen
            if failure or time.monotonic() - last_seen > PATIENCE_SECONDS:
                raise self._stopped(f"failed ({failure!r})" if failure else "lost its workers")
        raise CancelledError

    def _stopped(self, what: str) -> SetupError:
        return SetupError(
            f"The cluster at {self.address} {what}. The same command continues the run."
        )


class RemoteWorker:
    """This is a model's process on one Dask worker. It ends with this object or the client."""

    def __init__(self, cluster: Cluster, worker: str, model: Model, log: Path) -> None:
        self._cluster, self._worker, self._log = cluster, worker, log
        self._killed = False
        python = None if model.python == remote.own_python() else model.python
        arguments = python, model.adapter, file_checksum(model.adapter), dict(model.options)
        self._process = cluster.submit(remote.Process, *arguments, worker=worker)

    def load(self, request: LoadRequest) -> LoadReply:
        return cast(LoadReply, self._call("load", request))

    def begin_run(self, seed: int, log: Path) -> None:
        self._call("begin_run", seed)
        self._log = log

    def predict(self, rows: Sequence[DecodedImage], timeout: float) -> PredictReply:
        return cast(PredictReply, self._call("predict", rows, timeout))

    def close(self, *, gently: bool = False) -> None:
        with suppress(SetupError, CancelledError):
            self._call("close")
        self._process.release()

    def kill(self) -> None:
        self._killed = True

    def _call(self, method: str, *arguments: Any) -> object:
        cluster, call = self._cluster, remote.Call(method, arguments)
        future = cluster.submit(remote.Process.run, self._process, call, worker=self._worker)
        reply, printed = cluster.wait(future, self._worker, lambda: self._killed)
        with self._log.open("ab") as log:
            log.write(printed)
        if isinstance(reply, Failure):
            raise CallError(reply.kind, reply.error)
        return reply


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    require_extra("dask", "--scheduler")
    from distributed import Client

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SetupError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except TimeoutError:
            raise SetupError(f"The scheduler at {address} has no workers. Start some.") from None
        # A lambda travels by value, so it runs where imbench is missing or another version.
        versions = client.run(lambda: __import__("imbench").__version__, on_error="return")
        for worker, version in versions.items():
            if version != __version__:
                has = f"imbench {version}" if isinstance(version, str) else "no imbench"
                raise SetupError(
                    f"The Dask worker {worker} has {has}. Install {__version__} there."
                )
        yield Cluster(client, address)
