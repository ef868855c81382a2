"""One life of a worker: starting it, talking to it, and making sure that it ends."""

import json
import math
import os
import signal
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Literal

from imbench.adapters import worker
from imbench.adapters.feeding import Row
from imbench.adapters.output import Output

FailureKind = Literal["exception", "memory", "disk", "fatal", "crash", "timeout"]

_POLL_SECONDS = 0.1
_EXIT_SECONDS = 3.0


class CallError(Exception):
    """The worker gave no results for a request."""

    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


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
            self._output = Output(log, secrets)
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

    def load(self, request: dict[str, Any]) -> dict[str, Any]:
        self._send(json.dumps(request).encode() + b"\n", math.inf)
        return self._receive(math.inf)

    def predict(self, rows: Sequence[Row], timeout: float) -> dict[str, Any]:
        self._output.tail = b""
        self._send(json.dumps([row.size for row in rows]).encode() + b"\n", timeout)
        for row in rows:
            self._send(row.pixels, timeout)
        return self._receive(timeout)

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

    def _receive(self, timeout: float) -> dict[str, Any]:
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
            reply: dict[str, Any] = json.loads(line)
        except ValueError:
            raise CallError("crash", "The model wrote into its worker's connection.") from None
        if "error" in reply:
            raise CallError(reply["kind"], reply["error"])
        return reply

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
