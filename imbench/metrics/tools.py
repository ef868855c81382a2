"""The tools that evidence is gathered with are opened on first use, and then kept."""

import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Protocol, TypeVar, cast

from imbench.latex.macros import Macros
from imbench.latex.reading import Choice, Reading
from imbench.renderers.renderer import RemoteRenderer, Renderer, open_renderer
from imbench.renderers.template import Template

T = TypeVar("T")


class Typesetting(Protocol):
    """A protocol says through these how a formula reaches TeX and the parser."""

    @property
    def template(self) -> Template: ...
    @property
    def macros(self) -> Macros: ...
    def tex(self, text: str) -> str: ...
    def parsed(self, text: str) -> str: ...
    def spelt_out(self, text: str) -> str: ...


class Tools:
    """One process's threads may share these. A forked process must make its own."""

    def __init__(
        self,
        typesetting: Typesetting,
        reading: Reading,
        normalize: Choice = "auto",
        rasterizer: str = "ghostscript",
        jobs: int | None = None,
        remote: RemoteRenderer | None = None,
    ) -> None:
        self.typesetting, self.reading, self.normalize = typesetting, reading, normalize
        self.rasterizer, self.jobs, self.remote = rasterizer, jobs, remote
        self._kept: dict[Hashable, Any] = {}
        self._lock, self._stack = threading.RLock(), ExitStack()
        self._close_now = weakref.finalize(self, self._stack.close)
        self._users, self._closing, self._counting = 0, False, threading.Lock()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the tools open until the block ends, even if another thread closes them."""
        with self._counting:
            self._users += 1
        try:
            yield
        finally:
            with self._counting:
                self._users -= 1
            self._close_if_unused()

    def close(self) -> None:
        self._closing = True
        self._close_if_unused()

    def _close_if_unused(self) -> None:
        if self._closing and not self._users:
            self._close_now()

    def keep(self, key: Hashable, opener: Callable[[], AbstractContextManager[T]]) -> T:
        """Return the tool of that key, which is opened the first time and closed with the rest."""
        with self._lock:
            if key not in self._kept:
                self._kept[key] = self._stack.enter_context(opener())
            return cast(T, self._kept[key])

    def renderer(self) -> Renderer:
        """Return the renderer of the protocol's own preamble."""
        template = self.typesetting.template
        return self.keep(
            "renderer", lambda: open_renderer(template, self.rasterizer, self.jobs, self.remote)
        )

    def versions(self) -> dict[str, str] | None:
        """Describe the programs that were used, or return None if there were none."""
        found: dict[str, str] = {}
        for tool in list(self._kept.values()):
            found |= tool.describe()
        return found or None

    def typesets_alone(self) -> bool:
        """Say whether a TeX that was used has to give each formula a run of its own."""
        return any(tool.typesets_alone() for tool in list(self._kept.values()))
