"""Rendering many formulas for little more than the cost of one, each as it would come out alone."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import TypeVar

from imbench.renderers.allow_list import is_allowed, is_balanced
from imbench.renderers.launcher import Launcher
from imbench.renderers.paging import pages_by_size
from imbench.renderers.picture import Page, Render, develop, has_ink
from imbench.renderers.rasterizers import RasterError, Rasterizer, rasterize
from imbench.renderers.template import MARKER, Template
from imbench.renderers.tex import Tex, TexRun, first_error, typeset
from imbench.renderers.trimming import blank_margins, trim

T = TypeVar("T")

_MARK = re.compile(rf"^{MARKER} (\d+)$", re.MULTILINE)
_LONE_PDFS_AT_ONCE = 50
GROUPED_FROM = 100
"""Pages. On fewer, drawing them in groups saves less than checking it costs."""


@dataclass(frozen=True)
class Press:
    launcher: Launcher
    tex: Tex
    rasterizer: Rasterizer
    template: Template

    def render(self, formulas: Sequence[str]) -> dict[str, Render]:
        renders = self.together([f for f in formulas if is_allowed(f) and is_balanced(f)])
        return renders | self.apart([f for f in formulas if f not in renders])

    def together(self, formulas: Sequence[str]) -> dict[str, Render]:
        """The renders of those formulas that can share a document.

        TeX's recovery from an error can reach later pages, so pictures are only taken from a
        run with no error at all.
        """
        while formulas:
            body = self.template.shared_body(formulas, short_pages=self.rasterizer.streams)
            with self.launcher.folder() as folder:
                run = typeset(self.launcher, self.tex, body, folder, self.template.cpu_seconds)
                suspects = _suspects(run, len(formulas))
                if not suspects:
                    return self._shared_renders(formulas, run.pdf)
            formulas = [formula for i, formula in enumerate(formulas) if i not in suspects]
        return {}

    def apart(self, formulas: Sequence[str]) -> dict[str, Render]:
        """A TeX run for each formula."""
        renders = {}
        step = _LONE_PDFS_AT_ONCE if self.rasterizer.streams else 1
        for start in range(0, len(formulas), step):
            with ExitStack() as folders:
                runs = {}
                for formula in formulas[start : start + step]:
                    folder = folders.enter_context(self.launcher.folder())
                    body, seconds = self.template.lone_body(formula), self.template.cpu_seconds
                    run = typeset(self.launcher, self.tex, body, folder, seconds)
                    if run.pages == 1:
                        runs[formula] = (run.pdf, run.error)
                    else:
                        renders[formula] = Render(None, run.error)
                renders |= self._lone_renders(runs)
        return renders

    def _shared_renders(self, formulas: Sequence[str], pdf: Path) -> dict[str, Render]:
        def develop_whole(page: Page) -> Render | None:
            cut_short = len(page) < self.template.rows and has_ink(page[-1])
            cut_narrow = page.shape[1] < self.template.columns and has_ink(page[:, -1])
            return None if cut_short or cut_narrow else develop(page)

        try:
            renders = self._in_groups(pdf, len(formulas), develop_whole)
            renders = renders or self._rasterize([pdf], len(formulas), develop_whole)
        except RasterError:
            return {}
        return {f: render for f, render in zip(formulas, renders, strict=True) if render}

    def _in_groups(self, pdf: Path, count: int, keep: Callable[[Page], T]) -> list[T] | None:
        """None unless the page drawn last is as it is alone. Before version 10 it never is."""
        if count < GROUPED_FROM or not self.rasterizer.streams:
            return None
        groups = [pages[::-1] for pages in reversed(pages_by_size(pdf))]
        with suppress(RasterError):
            drawn = self._rasterize([pdf], count, keep, groups)
            if drawn[-1:] == self._rasterize([pdf], 1, keep):
                by_number = dict(zip(chain(*groups), drawn, strict=True))
                return [by_number[number] for number in sorted(by_number)]
        return None

    def _lone_renders(self, runs: dict[str, tuple[Path, str]]) -> dict[str, Render]:
        if not runs:
            return {}
        try:
            pdfs = [pdf for pdf, _ in runs.values()]
            if self.template.colour:
                # Ink may be anywhere after an error. A pass in grey finds it at little cost.
                margins = rasterize(self.launcher, self.rasterizer, pdfs, 1, blank_margins)
                for pdf, blank in zip(pdfs, margins, strict=True):
                    trim(pdf, blank)
            renders = self._rasterize(pdfs, 1, develop)
        except RasterError as error:
            if len(runs) == 1:
                return {formula: Render(None, str(error)) for formula in runs}
            return {f: self._lone_renders({f: run})[f] for f, run in runs.items()}
        return {
            formula: replace(render, error=error)
            for (formula, (_, error)), render in zip(runs.items(), renders, strict=True)
        }

    def _rasterize(
        self,
        pdfs: list[Path],
        pages_each: int,
        keep: Callable[[Page], T],
        groups: list[list[int]] | None = None,
    ) -> list[T]:
        tools, colour = (self.launcher, self.rasterizer), self.template.colour
        return rasterize(*tools, pdfs, pages_each, keep, colour=colour, groups=groups)


def _suspects(run: TexRun, count: int) -> set[int]:
    """The formulas that raised an error, made other than one page, or stopped the run."""
    marks = list(_MARK.finditer(run.log))
    suspects = {
        i
        for i, (mark, following) in enumerate(pairwise(marks))
        if int(following[1]) != int(mark[1]) + 1
        or first_error(run.log[mark.end() : following.start()])
    }
    if 0 < len(marks) <= count:
        suspects.add(len(marks) - 1)
    if not suspects & set(range(count)) and (suspects or run.error or run.pages != count):
        return set(range(count))
    return suspects
