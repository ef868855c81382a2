"""Evidence is what several metrics read about a pair. The tools that gather it are here too."""

import threading
import weakref
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Generic, TypedDict, TypeVar, cast, get_args

from imbench.errors import InputError, require_count
from imbench.latex.formula import Formula, Notation
from imbench.latex.text_rules import Choice, TextRules
from imbench.metrics.pair import Pair
from imbench.renderers.picture import Render
from imbench.renderers.renderer import Pending, Renderer, Tested, open_renderer
from imbench.renderers.template import Template

T = TypeVar("T")


class SettingOptions(TypedDict, total=False):
    """The fields of `Settings`, as the keywords that a Scorer and a job take."""

    normalize: Choice
    rasterizer: str
    jobs: int | None


@dataclass(frozen=True)
class Settings:
    """These are a Scorer's plain options. They travel as this one value."""

    normalize: Choice = "auto"
    rasterizer: str = "ghostscript"
    jobs: int | None = None

    def __post_init__(self) -> None:
        if self.normalize not in get_args(Choice):
            raise InputError(f"normalize is {self.normalize!r}. Choose auto, always or never.")
        require_count("jobs", self.jobs, 1, 1024)


class Tools:
    """Each program is opened on first use, and then kept.

    One process's threads may share these. A forked process must make its own.
    """

    def __init__(
        self, template: Template, notation: Notation, reading: TextRules, settings: Settings
    ) -> None:
        self.template, self.notation, self.reading = template, notation, reading
        self.settings = settings
        self.tested: Tested = {}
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

    def renderer(self, template: Template | None = None) -> Renderer:
        """Return the renderer of a template, which by default is the protocol's."""
        chosen, settings = template or self.template, self.settings
        options = chosen, settings.rasterizer, settings.jobs
        return self.keep(chosen, lambda: open_renderer(*options, tested=self.tested))

    def versions(self) -> dict[str, str] | None:
        """Describe the programs that were used, or return None if there were none."""
        found: dict[str, str] = {}
        for tool in self._programs():
            found |= tool.describe()
        return found or None

    def typesets_alone(self) -> bool:
        """Say whether a TeX that was used has to give each formula a run of its own."""
        return any(tool.typesets_alone() for tool in self._programs())

    def warm_up(self) -> None:
        """Have TeX do, in the background, the second of work that its first use needs."""
        for tool in self._programs():
            tool.warm_up()

    def _programs(self) -> list[Any]:
        return [tool for tool in list(self._kept.values()) if hasattr(tool, "describe")]


class Workspace:
    """This remembers a shard's formulas, renders and comparisons, so that each is made once."""

    def __init__(self, tools: Tools) -> None:
        self.tools = tools
        self.formula: Callable[[str], Formula] = cache(partial(Formula, notation=tools.notation))
        self._renders: dict[str, Pending[Render]] = {}
        self._errors: dict[str, Pending[str]] = {}
        self.compared: dict[str, bytes] = {}
        """This is what `compare_columns` knows so far."""

    def start_rendering(self, sources: Iterable[str]) -> None:
        if new := [source for source in sources if source not in self._renders]:
            self._renders |= dict.fromkeys(new, self.tools.renderer().submit(new))

    def render(self, source: str) -> Render:
        """Wait for the render of a source that was given to `start_rendering`."""
        return self._renders[source][source]

    def start_compiling(self, sources: Iterable[str]) -> None:
        if new := [s for s in sources if s not in self._renders and s not in self._errors]:
            self._errors |= dict.fromkeys(new, self.tools.renderer().check(new))

    def error(self, source: str) -> str:
        """Wait for TeX's first error in a source. It is empty if the source compiles."""
        if source in self._renders and not (render := self.render(source)).undrawn:
            return render.error
        if source not in self._errors:
            self._errors[source] = self.tools.renderer().check([source])
        return self._errors[source][source]


@dataclass(frozen=True, eq=False)
class Evidence(Generic[T]):
    """Each kind owns its computation, its cache, its columns and its part of a signature."""

    name: str
    gather: Callable[[Sequence[Pair], Workspace], Callable[[Pair], T]]
    """This starts on a shard in the background, and gives a function that waits for one pair."""
    seconds: float
    """This is the rough cost of a typical row, which decides how rows are cut into shards."""
    needs: tuple[str, ...] = ()
    """These kinds are gathered for each pair first."""
    check: Callable[[Tools], dict[str, str]] = lambda _: {}
    """This opens and describes its programs, so that a broken set-up stops a job at its start."""
    check_texts: Callable[[Sequence[str], Tools], object] = lambda *_: None
    """This does the same for what only some formulas need, such as a font."""
    columns: Mapping[str, Callable[[T], Any]] = field(default_factory=dict)
    flags: Mapping[str, Callable[[Pair], bool]] = field(default_factory=dict)
    """Each says whether something that a summary counts holds for a row."""
    faults: Mapping[str, str] = field(default_factory=dict)
    """These flags mark a faulty reference. Each has the words that introduce its rows."""
    error_labels: Mapping[str, str] = field(default_factory=dict)
    """These columns hold an error message, which a report shows under the label."""
    signature: Callable[[Tools, Collection[str]], Mapping[str, str]] = lambda *_: {}
    """This gives its fields of a signature, from the tools and the flags that any row raised."""

    def of(self, pair: Pair) -> T:
        return cast(T, pair.evidence[self.name])
