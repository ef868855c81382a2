"""A sandbox lets a program touch only the files that it is given.

TeX's own `openin_any` does nothing from TeX Live 2026 on, so the operating system has to do this.
"""

import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal

from imbench.errors import SetupError
from imbench.processes import ThreadPool
from imbench.renderers import landlock

Sandbox = Literal["landlock", "bubblewrap", "none"]
SANDBOXES: tuple[Sandbox, ...] = ("landlock", "bubblewrap", "none")
Process = subprocess.Popen[bytes]

# Programs and libraries. Not all of /usr: containers keep applications and their keys there.
_SYSTEM = (
    "/bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/local/lib /nix/store "
    "/etc/alternatives /etc/ld.so.cache"
)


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
        return landlock.version() > 0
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
        landlock.confine_thread(readable, [*writable, Path(os.devnull)])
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
