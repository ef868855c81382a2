"""A warm TeX has its preamble loaded, and waits for text. It gives logs, and never a whole PDF."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from imbench.latex.encoding import to_bytes
from imbench.renderers.sandbox.launcher import Launcher, stays_silent
from imbench.renderers.template import Template
from imbench.renderers.tex import shared_run
from imbench.renderers.tex.engine import Tex, prepare

_WAITING = f"{shared_run.MARKER} waiting\n".encode()
_BEGAN = f"{shared_run.MARKER} began ".encode()
_CHARACTERS_A_LIFE = 500_000
"""A process is replaced after this much text, well before it could reach a limit by age alone."""


class WarmTex:
    def __init__(self, launcher: Launcher, tex: Tex, template: Template) -> None:
        self._launcher, self._stack, self._characters = launcher, ExitStack(), 0
        self._folder = self._stack.enter_context(launcher.folder())
        source = shared_run.opening(template) + "\\nonstopmode\\imbenchopen\\imbenchserve\n"
        self._command = prepare(launcher, tex, source, self._folder, template.cpu_seconds)
        self._process = self._stack.enter_context(launcher.started(self._command))
        self._patience, self.usable = template.patience, True
        self.plain_end = shared_run.ends_plainly(self._listen())

    def feed(self, text: str) -> str:
        """Have TeX read the text, and return what it said. That is cut short if TeX ended.

        TeX is also given up on at a slow formula.
        """
        (self._folder / "more.tex").write_bytes(to_bytes(text))
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"\n")
        self._characters += len(text)
        self.usable &= self._characters < _CHARACTERS_A_LIFE
        return self._listen()

    def has_folder(self) -> bool:
        """Say whether its folder is still there. A cleaner of temporary files may remove it."""
        return self._folder.is_dir()

    def close(self) -> None:
        self._stack.close()

    def _listen(self) -> str:
        output = self._process.stdout
        assert output
        said = bytearray()
        with self._launcher.watching(self._process, self._command):
            while _WAITING not in said[-2 * len(_WAITING) :]:
                slow = _BEGAN in said and stays_silent(output, self._patience)
                if slow or not (chunk := os.read(output.fileno(), 1 << 16)):
                    self.usable = False
                    break
                said += chunk
        return said.decode(errors="replace")


class WarmPool:
    """Each thread borrows a process of its own. They are started when needed, and then kept."""

    def __init__(self, launcher: Launcher, tex: Tex, template: Template) -> None:
        self._setup = launcher, tex, template
        self._idle: list[WarmTex] = []
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self) -> Iterator[WarmTex]:
        with self._lock:
            idle = self._idle.pop() if self._idle else None
        if idle and not idle.has_folder():
            idle.close()
            idle = None
        warm = idle or WarmTex(*self._setup)
        try:
            yield warm
        except BaseException:
            warm.close()
            raise
        if warm.usable:
            self._idle.append(warm)
        else:
            warm.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
