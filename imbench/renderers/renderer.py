"""The renderer typesets and draws each distinct formula once, on all cores, through the cache."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Generic, TypeVar

import msgspec

from imbench.processes import ThreadPool, result_of, usable_cores
from imbench.renderers.cache import Cache, one_process_at_a_time
from imbench.renderers.drawing.drawer import Drawer
from imbench.renderers.drawing.layouts import Glyph, lay_out
from imbench.renderers.picture import Picture, Render
from imbench.renderers.sandbox.confinement import find_sandbox
from imbench.renderers.sandbox.launcher import Launcher
from imbench.renderers.template import Template
from imbench.renderers.tex.proof import known_verdict, prove_sharing
from imbench.renderers.tex.toolchain import KNOWN_GOOD, Toolchain, find_toolchain, with_format
from imbench.renderers.tex.typesetting import Typeset, Typesetter

T = TypeVar("T")

_LONE_PDFS_AT_ONCE = 50
_BATCH, _BATCH_HELD_IN_MEMORY = 4000, 8
_SMALLEST_BATCH, _SMALLEST_LONE_BATCH = 400, 40
"""To start a shared run costs as much as to typeset a few hundred formulas in it."""
_BATCH_CHARACTERS = 1_200_000
"""This keeps a shared document well inside the time limit of one formula."""
_pack, _unpack = msgspec.msgpack.encode, msgspec.msgpack.Decoder(Render).decode
_RenderFunction = Callable[[list[str]], dict[str, Render]]
_Result = Render | Future[dict[str, Render]]


@dataclass(frozen=True)
class BatchRenderer:
    """This typesets and draws one batch of formulas, without the cache."""

    typesetter: Typesetter
    drawer: Drawer

    def render(self, formulas: Sequence[str], earlier: Iterable[Render] = ()) -> dict[str, Render]:
        """`earlier` are renders of other formulas. One with the same page is used again."""
        renders = self.together(formulas, earlier)
        renders |= (lone := self.apart([formula for formula in formulas if formula not in renders]))
        # A shared run ends with the known-good formula, so its errors need no further check.
        lone_errors = any(render.error for render in lone.values())
        if self.typesetter.tools.was_replaced() or self.drawer.was_replaced():
            self.check()
        elif lone_errors or any(r.is_blank and not r.error for r in renders.values()):
            self.typesetter.check()
        return renders

    def check(self) -> None:
        """Raise SetupError unless the known-good formula still renders as it did."""
        self.drawer.check(self.typesetter.check())

    def together(
        self, formulas: Sequence[str], earlier: Iterable[Render] = ()
    ) -> dict[str, Render]:
        """Render those formulas that can share a document."""
        with self.typesetter.together(formulas) as typeset:
            return _without_a_page(typeset) | self.drawer.draw_shared(typeset, earlier)

    def apart(self, formulas: Sequence[str]) -> dict[str, Render]:
        """Render each formula in a TeX run of its own."""
        renders: dict[str, Render] = {}
        step = _LONE_PDFS_AT_ONCE if self.drawer.rasterizer.streams else 1
        for start in range(0, len(formulas), step):
            with self.typesetter.apart(formulas[start : start + step]) as typeset:
                renders |= _without_a_page(typeset) | self.drawer.draw_lone(typeset)
        return renders


def _without_a_page(typeset: Typeset) -> dict[str, Render]:
    on_a_page = {formula for document in typeset.documents for formula in document.formulas}
    return {f: Render(None, error) for f, error in typeset.errors.items() if f not in on_a_page}


@dataclass(frozen=True)
class Pending(Generic[T]):
    """Indexing this by one of the formulas that were submitted waits for its result."""

    wait: Callable[[str], T]

    def __getitem__(self, formula: str) -> T:
        return self.wait(formula)


@dataclass(frozen=True)
class _Stage:
    """A stage is one kind of work: finding errors, or rendering."""

    cache: Cache
    largest_batch: int
    under_way: dict[str, Future[dict[str, Render]]] = field(default_factory=dict)


Tested = dict[Template, tuple[Toolchain, Render | None]]
"""This has each toolchain that passed its test, with the known-good render once that is drawn.

A job gives it to its workers on this machine, so that they need not repeat the tests.
"""


class Renderer:
    """Get one from `open_renderer`. Threads may share it, and it keeps no finished result."""

    def __init__(
        self,
        launcher: Launcher,
        workers: ThreadPool,
        template: Template,
        rasterizer: str,
        known_good: str,
        tested: Tested,
    ) -> None:
        self._launcher, self._workers, self._template = launcher, workers, template
        self._rasterizer, self._tested, self._lock = rasterizer, tested, threading.RLock()
        if template not in tested:
            tested[template] = find_toolchain(launcher, template, known_good), None
        tools = self.toolchain = tested[template][0]
        self._checking = _Stage(Cache(f"errors {tools.fingerprint}"), _BATCH)
        self._drawing: tuple[Drawer, _Stage] | None = None
        self._typesetter: Typesetter | None = None

    def submit(self, formulas: Iterable[str]) -> Pending[Render]:
        """Start rendering, and return at once. Raise SetupError if nothing can be drawn."""
        results = self._start(self._open_drawing()[1], formulas)
        return Pending(partial(_wait, results))

    def check(self, formulas: Iterable[str]) -> Pending[str]:
        """Start finding TeX's first error in each formula, which is empty if it compiles."""
        results = self._start(self._checking, formulas)

        def error_in(formula: str) -> str:
            if (render := _wait(results, formula)).undrawn:
                return self.check([formula])[formula]
            return render.error

        return Pending(error_in)

    def render(self, formulas: Iterable[str]) -> list[Render]:
        formulas = list(formulas)
        renders = self.submit(formulas)
        return [renders[formula] for formula in formulas]

    def lay_out(self, pictures: Iterable[Picture]) -> tuple[dict[Picture, bytes], list[Glyph]]:
        """Give this renderer's pictures as numbered glyphs with places, and those glyphs."""
        return lay_out(pictures, self._open_drawing()[0].glyphs)

    def tex_signature(self) -> dict[str, str]:
        """Return the fields of a signature that say what decides TeX's errors."""
        return self.toolchain.signature

    def picture_signature(self) -> dict[str, str]:
        """Return those that decide the pixels, or raise SetupError if none can be drawn."""
        return self.toolchain.signature | {"rasterizer": self._open_drawing()[0].rasterizer.version}

    def identity(self, *, pictures: bool) -> dict[str, str]:
        """Return a signature that also covers the packages and the fonts."""
        if pictures:
            return self.picture_signature() | {"fingerprint": self._open_drawing()[0].fingerprint}
        return self.tex_signature() | {"fingerprint": self.toolchain.fingerprint}

    def describe(self) -> dict[str, str]:
        """Name the programs for a run's provenance: the rasteriser only if it was used."""
        tools = self.toolchain
        found = {"tex": tools.tex.version, "latex": tools.latex}
        if self._drawing:
            found |= self._drawing[0].describe()
        return found | {"sandbox": tools.sandbox}

    def typesets_alone(self) -> bool:
        """Say whether shared runs are known to be of no use with this toolchain."""
        shares = self._typesetter.shares if self._typesetter else known_verdict(self.toolchain)
        return shares is False

    def warm_up(self) -> None:
        """Start on a new toolchain's format and proof. After a failure, a batch tries again."""

        def prepare() -> None:
            with self._lock:
                if not self._typesetter:
                    # Workers may do all the typesetting, so the proof's TeX is not kept waiting.
                    self.typesetter.close()

        if known_verdict(self.toolchain) is None:
            self._workers.submit(prepare)

    @property
    def typesetter(self) -> Typesetter:
        """Return what typesets on this machine, without the cache."""
        with self._lock:
            if not self._typesetter:
                self._typesetter = self._launcher.despite_cleaning(self._open_typesetter)
            return self._typesetter

    @property
    def batch_renderer(self) -> BatchRenderer:
        """Return what renders on this machine, without the cache."""
        return BatchRenderer(self.typesetter, self._open_drawing()[0])

    def close(self) -> None:
        if self._typesetter:
            self._typesetter.close()

    def _open_typesetter(self) -> Typesetter:
        tools = with_format(self._launcher, self.toolchain, self._template)
        typesetter = Typesetter(self._launcher, tools, self._template)
        try:
            with one_process_at_a_time("proof"):
                typesetter.shares = prove_sharing(typesetter)
        except BaseException:
            typesetter.close()
            raise
        return typesetter

    def _open_drawing(self) -> tuple[Drawer, _Stage]:
        with self._lock:
            if not self._drawing:
                template = self._template
                tools, known = self._tested[template]
                drawer = Drawer(self._launcher, tools, template, self._rasterizer, known)
                self._tested[template] = tools, drawer.known_render
                largest = _BATCH if drawer.rasterizer.streams else _BATCH_HELD_IN_MEMORY
                self._drawing = drawer, _Stage(Cache(f"renders {drawer.fingerprint}"), largest)
            return self._drawing

    def _start(self, stage: _Stage, formulas: Iterable[str]) -> dict[str, _Result]:
        distinct, longest = dict.fromkeys(formulas), self._template.max_characters
        results: dict[str, _Result] = {f: too_long(longest) for f in distinct if len(f) > longest}
        with self._lock:
            # A render that is under way gives TeX's error too.
            rendering = self._drawing[1].under_way if self._drawing else {}
            for formula in distinct:
                if future := stage.under_way.get(formula) or rendering.get(formula):
                    results[formula] = future
            stored = stage.cache.read(formula for formula in distinct if formula not in results)
            earlier = list(map(_unpack, stored.values()))
            results.update(zip(stored, earlier, strict=True))
            wanted = [formula for formula in distinct if formula not in results]
            smallest = _SMALLEST_LONE_BATCH if wanted and self.typesets_alone() else _SMALLEST_BATCH
            for batch in _batches(wanted, smallest, stage.largest_batch, self._workers.count):
                work = partial(self._work, stage, self._function(stage, earlier), batch)
                futures = dict.fromkeys(batch, self._workers.submit(work))
                stage.under_way.update(futures)
                results |= futures
        return results

    def _function(self, stage: _Stage, earlier: list[Render]) -> _RenderFunction:
        """Return what does one batch of a stage's work, without the cache."""
        render: _RenderFunction
        if stage is self._checking:
            render = partial(_only_errors, self.typesetter)
        else:
            render = partial(self.batch_renderer.render, earlier=earlier)
        return lambda batch: self._launcher.despite_cleaning(partial(render, batch))

    def _work(self, stage: _Stage, render: _RenderFunction, batch: list[str]) -> dict[str, Render]:
        try:
            renders = render(batch)
            stage.cache.write({formula: _pack(found) for formula, found in renders.items()})
            if stage is not self._checking:
                errors = {f: Render(None, r.error) for f, r in renders.items() if not r.undrawn}
                self._checking.cache.write({f: _pack(error) for f, error in errors.items()})
            return renders
        finally:
            # A batch that failed is forgotten too, since the set-up may be repaired.
            with self._lock:
                for formula in batch:
                    stage.under_way.pop(formula, None)


@contextmanager
def open_renderer(
    template: Template,
    rasterizer: str = "ghostscript",
    jobs: int | None = None,
    *,
    known_good: str = KNOWN_GOOD,
    tested: Tested | None = None,
) -> Iterator[Renderer]:
    """Open a renderer, or raise SetupError if TeX fails on `known_good`.

    The rasteriser is tested when it is first needed.
    """
    workers = ThreadPool(jobs or usable_cores())
    launcher = Launcher(find_sandbox())
    tested = {} if tested is None else tested
    renderer = None
    try:
        yield (renderer := Renderer(launcher, workers, template, rasterizer, known_good, tested))
    finally:
        if not launcher.inherited:
            launcher.stop()
            workers.close()
            if renderer:
                renderer.close()
            launcher.close()


def too_long(limit: int) -> Render:
    return Render(None, f"Not rendered: longer than {limit:,} characters")


def _only_errors(typesetter: Typesetter, formulas: list[str]) -> dict[str, Render]:
    return {f: Render(None, error) for f, error in typesetter.find_errors(formulas).items()}


def _wait(results: Mapping[str, _Result], formula: str) -> Render:
    result = results[formula]
    return result if isinstance(result, Render) else result_of(result)[formula]


def _batches(formulas: list[str], smallest: int, largest: int, jobs: int) -> Iterator[list[str]]:
    # Batches shrink towards the end, so that the cores finish together. Each starts programs of
    # its own, so none is a tiny share of a core's work.
    start, smallest = 0, max(smallest, len(formulas) // (8 * jobs))
    while start < len(formulas):
        size = min(largest, max(smallest, (len(formulas) - start) // jobs))
        lengths = accumulate(map(len, formulas[start : start + size]))
        size = max(1, sum(length <= _BATCH_CHARACTERS for length in lengths))
        yield formulas[start : start + size]
        start += size
