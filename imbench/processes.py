"""A pool of worker processes that is safe to start from any program, and how large it may be.

Each worker is a new Python, not a fork, so the caller's CUDA state and threads do not reach it.
It never imports the caller's main script, so that script needs no `__main__` guard.
"""

import gc
import math
import mmap
import os
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import closing, suppress
from functools import partial
from multiprocessing import current_process
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

_WORKER_BYTES = 400_000_000
"""A worker and its TeX are expected to need at most this much memory."""
_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Count the cores that this process may use, within its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [
        *_cgroup_numbers("", "cpu.max"),
        *_cgroup_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def most_workers(jobs: int | None) -> int:
    """Say how many workers the cores and the free memory allow, and `jobs` if it is given."""
    if current_process().daemon:
        return 1  # This is already one worker of a pool, such as a DataLoader's.
    limits = [
        *_cgroup_numbers("", "memory.max", "memory.stat:anon"),
        *_cgroup_numbers("memory", "memory.limit_in_bytes", "memory.stat:total_rss"),
    ]
    free = [limit - used for limit, used in limits]
    with suppress(OSError, ValueError):
        free.append(1024 * _number_after("MemAvailable:", Path("/proc/meminfo")))
    # Under torchrun, each rank on this machine starts a pool of its own.
    ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
    pools = max(1, int(ranks)) if ranks.isdecimal() else 1
    by_memory = (size // _WORKER_BYTES // pools for size in free)
    cores = usable_cores()
    return max(1, min([min(jobs, cores) if jobs else cores // pools, *by_memory]))


def _cgroup_numbers(controller: str, *files: str) -> Iterator[list[int]]:
    """Read the files of this process's control group, and of each above it that sets a limit.

    Version 2 of control groups has the controller "". `FILE:KEY` is one line of a file.
    """
    root = _ALL_GROUPS / controller
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                for folder in Path(group.lstrip("/"), "-").parents:
                    # No limit is written as "max" or -1.
                    with suppress(OSError, ValueError):
                        numbers = [n for name in files for n in _numbers(root / folder, name)]
                        if numbers[0] > 0:
                            yield numbers


def _numbers(folder: Path, name: str) -> list[int]:
    file, _, key = name.partition(":")
    if key:
        return [_number_after(key, folder / file)]
    return list(map(int, (folder / file).read_text().split()))


def _number_after(key: str, path: Path) -> int:
    words = path.read_text().split()
    return int(words[words.index(key) + 1])


T = TypeVar("T")

STARTING = threading.RLock()
"""Hold this while starting a program. A fork at that moment would keep the program's pipes open."""
os.register_at_fork(
    before=STARTING.acquire, after_in_parent=STARTING.release, after_in_child=STARTING.release
)

_IDLE_SECONDS = 60
"""A worker with no task for this long ends, and gives its memory back."""
_PATIENCE_SECONDS = 5
WAKE_SECONDS = 0.25
"""A long wait wakes this often. Otherwise Python misses a Ctrl-C that comes just before it."""
_START = "import sys; sys.path.append({!r}); from imbench.processes import serve; serve({}, {})"
_ONE_HEAP = ":".join(
    f"glibc.malloc.{one}" for one in ("hugetlb=1", "mmap_max=0", "top_pad=4000000", "arena_max=1")
)
HUGE_PAGES = {"GLIBC_TUNABLES": _ONE_HEAP} if mmap.PAGESIZE == 4096 else {}
"""This makes a program's memory one heap of huge pages, which saves most page faults.

Where pages are larger, as on some Arm servers, a huge page can take 512 MB.
"""
_WORKER_VARIABLES = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **HUGE_PAGES}


def result_of(future: Future[T]) -> T:
    """Wait for a result, in a way that Ctrl-C always ends."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(WAKE_SECONDS)
    return future.result()


class ThreadPool:
    """These threads do not keep a process from ending, as those of a ThreadPoolExecutor do."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._closed = False

    def submit(self, task: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._tasks.put((future, task))
        if self._closed:
            future.cancel()
        elif len(self._threads) < self.count:
            thread = threading.Thread(target=self._serve, daemon=True)
            thread.start()
            self._threads.append(thread)
        return future

    def close(self) -> None:
        """Cancel the tasks that have not begun, and wait for the others."""
        self._closed = True
        for _ in self._threads:
            self._tasks.put(None)
        # The garbage collector can call this in any thread, and with any lock held.
        for thread in set(self._threads) - {threading.current_thread()}:
            thread.join(_PATIENCE_SECONDS)

    def _serve(self) -> None:
        while self._do_next():
            pass

    def _do_next(self) -> bool:
        if not (item := self._tasks.get()):
            return False
        future, task = item
        if self._closed:
            future.cancel()
        elif future.set_running_or_notify_cancel():
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)
        return True


class _Worker:
    def __init__(self) -> None:
        with STARTING:
            ours, theirs = socket.socketpair()
            with ours, theirs:
                code = _START.format(str(Path(__file__).parents[1]), theirs.fileno(), os.getpid())
                # In a session of its own it gets no Ctrl-C, and so prints no traceback.
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-c", code],
                    stdin=subprocess.DEVNULL,
                    env=os.environ | _WORKER_VARIABLES,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
                ours.setblocking(True)
                self.connection = Connection(ours.detach())

    def ask_to_end(self) -> None:
        with self.connection, suppress(OSError):
            self.connection.send(None)

    def wait_for_end(self) -> None:
        try:
            self.process.wait(_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class ProcessPool:
    """Workers start when they are first needed, and are kept. Threads may share a pool."""

    def __init__(self, count: int) -> None:
        self.count, self._threads, self._owner = count, ThreadPool(count), os.getpid()
        self._idle: list[_Worker] = []

    @property
    def is_warm(self) -> bool:
        return any(worker.process.poll() is None for worker in list(self._idle))

    def map(
        self, function: Callable[[Any], T], items: Iterable[Any]
    ) -> Generator[T | None, None, None]:
        """Start on all items, and yield the results in order. The function must be importable.

        The result is None where the function raised an error, or killed two workers. The caller
        then does that item itself, and so gets the result or the error in its own process.
        """
        busy: set[_Worker] = set()
        stopped = threading.Event()
        tasks = (partial(self._call, (function, item), busy, stopped) for item in items)
        return self._results(deque(map(self._threads.submit, tasks)), busy, stopped)

    def close(self) -> None:
        if os.getpid() == self._owner:
            self._threads.close()
            for worker in self._idle:
                worker.ask_to_end()
            while self._idle:
                self._idle.pop().wait_for_end()

    def _results(
        self, futures: "deque[Future[Any]]", busy: set[_Worker], stopped: threading.Event
    ) -> Generator[Any, None, None]:
        try:
            while futures:
                yield result_of(futures.popleft())
        finally:
            with STARTING:
                stopped.set()
            for worker in list(busy):
                worker.kill()

    def _call(self, task: object, busy: set[_Worker], stopped: threading.Event) -> Any:
        deaths = 0
        while deaths < 2:
            with STARTING:
                if stopped.is_set():
                    raise CancelledError
                was_idle = bool(self._idle)
                try:
                    busy.add(worker := self._idle.pop() if was_idle else _Worker())
                except OSError:
                    return None
            try:
                worker.connection.send(task)
                result = worker.connection.recv()
            except (OSError, EOFError):
                # A worker that was idle may just have ended by itself.
                deaths += not was_idle
                worker.ask_to_end()
                worker.wait_for_end()
            else:
                self._idle.append(worker)
                return result
            finally:
                busy.discard(worker)
        return None


def map_on_cores(
    function: Callable[[Any], T], items: list[Any], jobs: int | None = None
) -> Iterator[T]:
    """Yield `function(item)` for each item, in order. Each should be a second or so of work."""
    if (count := min(len(items), most_workers(jobs))) < 2:
        yield from map(function, items)
        return
    with closing(ProcessPool(count)) as pool, closing(pool.map(function, items)) as results:
        for item, result in zip(items, results, strict=True):
            yield function(item) if result is None else result


def serve(descriptor: int, parent: int) -> None:
    """Be a worker: do each task that comes through the socket."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    # Scoring makes millions of small lists and few cycles, so it pays to look for those less often.
    gc.set_threshold(200_000)
    connection = Connection(descriptor)
    with suppress(OSError, EOFError):
        while connection.poll(_IDLE_SECONDS) and (task := connection.recv()):
            try:
                result = task[0](task[1])
            except Exception:
                result = None
            connection.send(result)
    gc.freeze()
