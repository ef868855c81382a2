"""Start a worker's process, talk to it, log what it prints, and make sure that it ends."""

import json
import math
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from imbench.adapters import worker
from imbench.adapters.feeding import DecodedImage
from imbench.adapters.messages import (
    BeginReply,
    CallError,
    LoadReply,
    LoadRequest,
    PredictReply,
    Reply,
    read_reply,
)
from imbench.adapters.read_tracker import ReadTracker
from imbench.adapters.redaction import redact_text
from imbench.adapters.worker import MAX_ERROR_CHARACTERS
from imbench.errors import InputError
from imbench.formats.typed import to_plain

_LONGEST_LINE = 1 << 20

_POLL_SECONDS = 0.1
_EXIT_SECONDS = 3.0
_BEGIN_SECONDS = 60.0


class OutputLogger:
    """This copies what a model prints to its log, with secrets removed.

    The model's process writes to `descriptor`. The caller closes it once that has started.
    """

    def __init__(self, log: Path, secrets: Sequence[str]) -> None:
        self.tail = b""
        """The end of what was printed since this was last emptied."""
        self.log = log
        self._secrets = secrets
        log.touch()
        self._source, self.descriptor = os.pipe()
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def drain(self) -> None:
        """Wait for the last output, but briefly: a child of the model may keep the pipe open."""
        self._thread.join(0.5)

    def _copy(self) -> None:
        # Whole lines only, so that no secret is cut in two and missed.
        pending = b""
        while chunk := os.read(self._source, 1 << 16):
            pending += chunk
            end = max(pending.rfind(b"\n"), pending.rfind(b"\r")) + 1
            end = len(pending) if len(pending) > _LONGEST_LINE else end
            self._write(pending[:end])
            pending = pending[end:]
        self._write(pending)
        os.close(self._source)

    def _write(self, text: bytes) -> None:
        text = os.fsencode(redact_text(os.fsdecode(text), self._secrets))
        self.tail = (self.tail + text)[-MAX_ERROR_CHARACTERS:]
        # A full disk stops the run at its journal. Here it must not block the model.
        with suppress(OSError), self.log.open("ab") as log:
            log.write(text)


class WorkerProcess:
    """Only JSON is read from the worker, so nothing that it sends can run in this process."""

    def __init__(self, python: str, log: Path, secrets: Sequence[str]) -> None:
        with ExitStack() as stack:
            # The guard leads the worker's process group and kills it when its own input closes.
            # The kernel closes that when we die, even by SIGKILL, and the guard needs no help
            # from a worker that is stuck in native code. Ctrl-C reaches only us.
            guard = stack.enter_context(
                subprocess.Popen(
                    ["/bin/sh", "-c", "read line; kill -s KILL 0"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    process_group=0,
                )
            )
            self._channel, theirs = socket.socketpair()
            stack.enter_context(self._channel)
            self._channel.settimeout(_POLL_SECONDS)
            self._output = OutputLogger(log, secrets)
            stack.callback(self._output.drain)
            with theirs, os.fdopen(self._output.descriptor, "wb") as output:
                self._process = subprocess.Popen(
                    [python, "-u", worker.__file__, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[theirs.fileno()],
                    process_group=guard.pid,
                    env={**os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace"},
                )
            self._group = guard.pid
            stack.callback(self._process.wait)
            stack.callback(self.kill)
            self._resources = stack.pop_all()

    def load(self, request: LoadRequest) -> LoadReply:
        self._tracker = ReadTracker(request)
        self._send(json.dumps(to_plain(request)).encode() + b"\n", math.inf)
        reply = self._receive(LoadReply, math.inf)
        return replace(reply, touched=[], reads=self._tracker.after_load(reply.touched))

    def begin_run(self, seed: int, log: Path | None = None) -> None:
        self._send(json.dumps({"seed": seed}).encode() + b"\n", _BEGIN_SECONDS)
        self._receive(BeginReply, _BEGIN_SECONDS)
        self._output.log = log or self._output.log

    def predict(self, rows: Sequence[DecodedImage], timeout: float) -> PredictReply:
        self._output.tail = b""
        self._send(json.dumps([row.size for row in rows]).encode() + b"\n", timeout)
        for row in rows:
            self._send(row.pixels, timeout)
        reply = self._receive(PredictReply, timeout)
        return replace(reply, touched=[], reads=self._tracker.after_predict(reply.touched))

    def close(self, *, gently: bool = False) -> None:
        """End the worker and all that it started. `gently` lets its exit handlers run first."""
        with self._resources:
            if gently:
                self._channel.close()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_EXIT_SECONDS)

    def kill(self) -> None:
        # macOS answers EPERM for a group whose members are all dead.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._group, signal.SIGKILL)
        self._process.kill()  # It may have left the group.

    def _send(self, data: bytes, timeout: float) -> None:
        start = time.monotonic()
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self._channel.send(rest) :]
            except TimeoutError:
                self._check(start, timeout)
            except ConnectionError:
                raise self._crash() from None

    def _receive(self, kind: type[Reply], timeout: float) -> Reply:
        start = time.monotonic()
        line = bytearray()
        while not line.endswith(b"\n"):
            try:
                chunk = self._channel.recv(1 << 16)
            except TimeoutError:
                self._check(start, timeout)
                continue
            except ConnectionError:
                chunk = b""
            if not chunk:
                raise self._crash()
            line += chunk
        try:
            return read_reply(json.loads(line), kind)
        except (ValueError, InputError):
            raise CallError("crash", "The model wrote into its worker's connection.") from None

    def _check(self, start: float, timeout: float) -> None:
        # A dead worker's socket stays open for as long as a process that it forked lives.
        if self._process.poll() is not None:
            raise self._crash() from None
        if time.monotonic() - start > timeout:
            raise CallError("timeout", f"No answer in {timeout:g} s (--timeout).") from None

    def _crash(self) -> CallError:
        try:
            code = self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            how = "closed its connection"
        else:
            how = f"exited with status {code}"
            if code < 0:
                how = f"died of signal {-code} ({signal.strsignal(-code)})"
        self._output.drain()
        printed = self._output.tail.decode(errors="replace").rstrip()
        return CallError("crash", f"{printed}\nThe model's process {how}.".lstrip())
