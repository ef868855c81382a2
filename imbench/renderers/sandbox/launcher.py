"""The launcher runs TeX and the rasterisers under limits, and leaves none of them behind."""

import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Generic, TypeVar

from imbench.errors import SetupError
from imbench.processes import STARTING
from imbench.renderers.sandbox.confinement import Process, Sandbox, start_confined

T = TypeVar("T")

MEMORY_BYTES = 2 << 30
FILE_BYTES = 32 << 20
# The limit that decides a score is on CPU time, so that a busy machine changes nothing.
# This one only catches a program that hangs.
_WALL_SECONDS_PER_CPU_SECOND = 20
_TRIES = 3
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_LIMITS: dict[int, str] = {
    signal.SIGXCPU: "ran out of time",
    signal.SIGXFSZ: "wrote too much output",
}
_PASSED_ON = ("PATH", "HOME", "LD_LIBRARY_PATH", "TEX", "GS_LIB", "MAGICK_")
# Each line lists the process groups that are running. The pipe closes however its owner ends.
_JANITOR = (
    'while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups; '
    '/bin/rm -rf -- "$0"'
)
_PIPES: set[IO[bytes]] = set()
"""Programs wait for these to close, so a forked child closes its copies."""


def _after_fork_in_child() -> None:
    while _PIPES:
        _PIPES.pop().close()


os.register_at_fork(after_in_child=_after_fork_in_child)


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    folder: Path
    cpu_seconds: int
    readable: Sequence[Path]
    writable: Sequence[Path] = ()
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome(Generic[T]):
    output: T
    status: int
    stopped: str
    """This says why the program did not reach its own end, and is empty if it did."""
    complaint: str
    """This is the start of its standard error."""

    @property
    def hit_limit(self) -> bool:
        return -self.status in _LIMITS


def environment() -> dict[str, str]:
    """Return only the variables that the programs need.

    TeX expands variables in file names, and would leak the rest.
    """
    return {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}


def stays_silent(output: IO[bytes], seconds: float) -> bool:
    """Wait until a program prints more or ends, and say whether the time ran out first."""
    poll = select.poll()
    poll.register(output, select.POLLIN)
    return not poll.poll(seconds * 1000)


class Scratch:
    """This is a job's temporary folder. It is made again if another program removes it."""

    def __init__(self) -> None:
        # Python remembers the folder of temporary files, which may have been removed too.
        Path(tempfile.gettempdir()).mkdir(parents=True, exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix="imbench-")).resolve()
        self._owner, self.repairs = self.path.lstat().st_uid, 0
        self._kept: dict[Path, IO[bytes]] = {}

    def keep(self, name: str, content: bytes) -> Path:
        """Write a file that is needed for as long as the job lasts."""
        path = self.path / name
        # A file that is open can still be read after it is removed, and takes no memory.
        file = path.open("w+b")
        file.write(content)
        file.flush()
        if earlier := self._kept.get(path):
            earlier.close()
        self._kept[path] = file
        return path

    def repair(self) -> None:
        """Put back what is missing. Only one thread may call this at a time."""
        if not os.path.lexists(self.path):
            self.repairs += 1
            self.path.mkdir(0o700, parents=True, exist_ok=True)
        # While the name was free, another user could have taken it.
        if self.path.lstat().st_uid != self._owner:
            raise SetupError(f"{self.path} was replaced. Run the same command again.")
        for path, file in list(self._kept.items()):
            if not path.exists():
                self.repairs += 1
                file.seek(0)
                self.keep(path.name, file.read())

    def close(self) -> None:
        for file in self._kept.values():
            file.close()
        shutil.rmtree(self.path, ignore_errors=True)


class Launcher:
    """The threads of one job share a launcher. `close` ends whatever still runs.

    If the process ends without that, even by `kill -9`, a shell that waits beside it cleans up.
    """

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.scratch = Scratch()
        self._running: set[Process] = set()
        self._owner = os.getpid()
        self.stopped = False
        with STARTING:
            self._janitor = subprocess.Popen(
                ["/bin/sh", "-c", _JANITOR, self.scratch.path],
                bufsize=0,
                cwd="/",
                env={},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            assert self._janitor.stdin
            self._to_janitor = self._janitor.stdin
            _PIPES.add(self._to_janitor)

    @property
    def inherited(self) -> bool:
        """Say whether this is a forked child, which must leave the files and programs alone."""
        return os.getpid() != self._owner

    @contextmanager
    def folder(self) -> Iterator[Path]:
        self._repair_scratch()
        # A TemporaryDirectory would also be removed when a forked child exits.
        folder = Path(tempfile.mkdtemp(dir=self.scratch.path))
        try:
            yield folder
        finally:
            if not self.inherited:
                shutil.rmtree(folder, ignore_errors=True)

    def despite_cleaning(self, work: Callable[[], T]) -> T:
        """Do some work, and do it again if the scratch files were removed in the meantime."""
        for _ in range(_TRIES):
            before = self._repair_scratch()
            try:
                result = work()
            except FileNotFoundError:
                continue
            except SetupError:
                if self._repair_scratch() == before:
                    raise
            else:
                if self._repair_scratch() == before:
                    return result
        raise SetupError(
            f"Another program keeps removing imbench's files in {self.scratch.path}. "
            "Set TMPDIR to another folder, then run the same command again."
        )

    def _repair_scratch(self) -> int:
        """Return how many times the scratch files have been found missing so far."""
        with STARTING:
            if self.stopped:
                raise CancelledError
            self.scratch.repair()
            return self.scratch.repairs

    def run(self, command: Command, read: Callable[[IO[bytes]], T]) -> Outcome[T]:
        """Run the command, with `read` taking its standard output. Its death is retried once."""
        for _ in range(2):
            outcome = self._run_once(command, read)
            if self.stopped:
                raise CancelledError
            if outcome.status and shutil.disk_usage(command.folder).free < FILE_BYTES:
                raise SetupError(
                    f"The disk that holds {self.scratch.path.parent} is full. "
                    "Free some space or set TMPDIR, then run the same command again."
                )
            if -outcome.status not in _FROM_OUTSIDE:
                return outcome
        raise SetupError(
            f"{command.arguments[0]} hung or was killed twice running. "
            "Check the machine's free memory, then run the same command again."
        )

    def stop(self) -> None:
        with STARTING:
            self.stopped = True
            for process in self._running:
                _kill(process)

    def close(self) -> None:
        self.stop()
        with STARTING:
            self._running.clear()
            self._tell_janitor()
            _PIPES.discard(self._to_janitor)
            self._to_janitor.close()
        self._janitor.wait()
        self.scratch.close()

    def _tell_janitor(self) -> None:
        groups = " ".join(f"-{process.pid}" for process in self._running)
        # It is gone if it was killed from outside, or the launcher is closed.
        with suppress(BrokenPipeError, ValueError):
            self._to_janitor.write(f"{groups}\n".encode())

    @contextmanager
    def started(self, command: Command, errors: IO[bytes] | None = None) -> Iterator[Process]:
        """Run the command for the length of a block. With no file for errors, it has an input."""
        process = self._start(command, errors)
        try:
            yield process
        finally:
            if not self.inherited:
                _kill(process)
                with STARTING:
                    self._running.discard(process)
                    self._tell_janitor()
                    if process.stdin:
                        _PIPES.discard(process.stdin)
                # This closes its pipes, and waits for it.
                process.__exit__(None, None, None)

    @contextmanager
    def watching(self, process: Process, command: Command) -> Iterator[None]:
        """Kill the process if the block hangs."""
        seconds = command.cpu_seconds * _WALL_SECONDS_PER_CPU_SECOND
        watchdog = threading.Timer(seconds, _kill, [process])
        watchdog.daemon = True
        try:
            watchdog.start()
            yield
        finally:
            watchdog.cancel()

    def _run_once(self, command: Command, read: Callable[[IO[bytes]], T]) -> Outcome[T]:
        with tempfile.TemporaryFile(dir=self.scratch.path) as errors:
            with self.started(command, errors) as process, self.watching(process, command):
                assert process.stdout
                with process.stdout:
                    output = read(process.stdout)
                status = process.wait()
            errors.seek(0)
            complaint = errors.read(2000).decode(errors="replace").strip()
        if status > 128:  # How bubblewrap and shell wrappers pass on a signal.
            status = 128 - status
        stopped = _LIMITS.get(-status, "crashed") if status < 0 else ""
        return Outcome(output, status, stopped, complaint)

    def _start(self, command: Command, errors: IO[bytes] | None) -> Process:
        limits = f"ulimit -c 0; ulimit -S -t {command.cpu_seconds}; ulimit -f {FILE_BYTES // 512}"
        if sys.platform == "linux":  # macOS cannot limit address space.
            limits += f"; ulimit -v {MEMORY_BYTES // 1024}"

        def start(prefix: list[str]) -> Process:
            return subprocess.Popen(
                [*prefix, "/bin/sh", "-c", f'{limits}; exec "$@"', "sh", *command.arguments],
                cwd=command.folder,
                env={**environment(), "TMPDIR": str(command.folder), **command.variables},
                bufsize=-1 if errors else 0,
                stdin=subprocess.DEVNULL if errors else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors or subprocess.DEVNULL,
                start_new_session=True,
                pipesize=1 << 18,
            )

        readable = [*command.readable, command.folder]
        with STARTING:
            if self.stopped:
                raise CancelledError
            process = start_confined(self.sandbox, start, readable, command.writable)
            self._running.add(process)
            if process.stdin:
                _PIPES.add(process.stdin)
            self._tell_janitor()
        return process


def _kill(process: Process) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
