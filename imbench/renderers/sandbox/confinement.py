"""A sandbox lets a program touch only the files that it is given.

TeX's own `openin_any` does nothing from TeX Live 2026 on, so the operating system has to do this.
"""

import ctypes
import os
import shutil
import struct
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Literal

from imbench.errors import SetupError
from imbench.processes import ThreadPool

Sandbox = Literal["landlock", "bubblewrap", "none"]
SANDBOXES: tuple[Sandbox, ...] = ("landlock", "bubblewrap", "none")
Process = subprocess.Popen[bytes]

# Programs and libraries. Not all of /usr: containers keep applications and their keys there.
_SYSTEM = (
    "/bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/local/lib /nix/store "
    "/etc/alternatives /etc/ld.so.cache"
)


# From linux/landlock.h. The system calls have these numbers on every architecture but Alpha.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_RIGHTS_IN_VERSION = {1: 13, 2: 14, 3: 15}
_SET_NO_NEW_PRIVS = 38


def find_sandbox() -> Sandbox:
    """Return the first sandbox that works here, or the one that `IMBENCH_SANDBOX` asks for."""
    asked = os.environ.get("IMBENCH_SANDBOX")
    for sandbox in SANDBOXES:
        if (not asked or asked == sandbox) and _works(sandbox):
            return sandbox
    raise SetupError(
        f"IMBENCH_SANDBOX is {asked!r}, which does not work here. "
        f"Unset it, or choose another of {', '.join(SANDBOXES)}."
    )


def _works(sandbox: Sandbox) -> bool:
    if sandbox == "landlock":
        return _landlock_version() > 0
    if sandbox == "bubblewrap":
        # Installed is not enough: containers often deny the user namespaces that it needs.
        if not shutil.which("bwrap"):
            return False
        trial = [*_bubblewrap(_existing([]), []), "/bin/sh", "-c", ":"]
        return subprocess.run(trial, capture_output=True).returncode == 0
    return True


def start_confined(
    sandbox: Sandbox,
    start: Callable[[list[str]], Process],
    readable: Sequence[Path],
    writable: Sequence[Path],
) -> Process:
    """Call `start` with the words to put before its command line, under the sandbox."""
    if sandbox == "none":
        return start([])
    readable = _existing(readable)
    if sandbox == "bubblewrap":
        return start(_bubblewrap(readable, writable))

    def confine_and_start() -> Process:
        _confine_thread(readable, [*writable, Path(os.devnull)])
        return start([])

    # Landlock binds one thread and its children. A throwaway thread avoids `preexec_fn`,
    # which can deadlock beside other threads.
    with closing(ThreadPool(1)) as throwaway:
        return throwaway.submit(confine_and_start).result()


def _existing(paths: Sequence[Path]) -> list[Path]:
    return [path for path in (*map(Path, _SYSTEM.split()), *paths) if os.access(path, os.R_OK)]


def _bubblewrap(readable: Sequence[Path], writable: Sequence[Path]) -> list[str]:
    command = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent"]
    command += ["--cap-drop", "ALL", "--dev", "/dev"]
    bound: list[Path] = []
    for path in sorted(readable):
        if not any(path.is_relative_to(folder) for folder in bound):
            bound.append(path)
            command += ["--ro-bind", str(path), str(path)]
    for path in writable:
        command += ["--bind", str(path), str(path)]
    return [*command, "--remount-ro", "/dev", "--remount-ro", "/", "--"]


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(_libc(), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _landlock_version() -> int:
    """Return the kernel's Landlock version, or 0 where it has none."""
    if sys.platform != "linux":
        return 0
    try:
        return _call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def _confine_thread(readable: Iterable[Path], writable: Iterable[Path]) -> None:
    """Limit the calling thread, and the programs that it starts, to these files for ever."""
    everything = (1 << _RIGHTS_IN_VERSION[min(_landlock_version(), 3)]) - 1
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", everything), 8, 0)
    try:
        for paths, rights in (readable, _EXECUTE | _READ_FILE | _READ_DIR), (writable, everything):
            for path in paths:
                allowed = rights if path.is_dir() else rights & _FILE_RIGHTS
                handle = os.open(path, os.O_PATH)
                try:
                    rule = struct.pack("=Qi", allowed, handle)
                    _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
                finally:
                    os.close(handle)
        _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call("syscall", _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)
