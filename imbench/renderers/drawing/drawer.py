"""The drawer turns the pages that TeX made into renders.

It puts a page together from glyphs where it is sure of Ghostscript's pixels. Any other page takes
the slow route, through the rasteriser.

A failure leaves this module only once it is shown to be the page's own. Any other raises
SetupError, so that it is neither scored nor cached.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from imbench.errors import SetupError
from imbench.renderers.cache import Cache
from imbench.renderers.drawing.composing import compose
from imbench.renderers.drawing.glyphs import Glyphs, GlyphStore
from imbench.renderers.drawing.marks import Face, Marks, read_marks
from imbench.renderers.drawing.overflow import (
    digest_of_text,
    may_overflow,
    paper_for,
    reach_of,
    short_paper,
    uncropped_digest,
)
from imbench.renderers.drawing.pdf import Pdf, PdfPage, UnreadableError, write_pdf
from imbench.renderers.drawing.probe import probe_page
from imbench.renderers.drawing.rasterizers import (
    MAX_PAGE_PIXELS,
    UNKNOWN_VERSION,
    RasterError,
    Rasterizer,
    RasterLimitError,
    find_rasterizer,
    rasterize,
)
from imbench.renderers.picture import Page, Render, page_to_render
from imbench.renderers.sandbox.launcher import Launcher
from imbench.renderers.sandbox.programs import build_of, no_version, unreliable
from imbench.renderers.template import Template
from imbench.renderers.tex.allow_list import is_allowed
from imbench.renderers.tex.toolchain import CHANGED, Toolchain, fingerprint_of
from imbench.renderers.tex.typesetting import Document, Typeset

T = TypeVar("T")

SLOW_ROUTE = "slow route"

_DRAWING_VERSION = 3
"""Raise this when a change to imbench changes any page's render or glyph: it empties that cache."""
_PROBE_VERSION = 2
"""Raise this when more fonts can be drawn from glyphs, so that cached verdicts are made anew."""


@dataclass(frozen=True, slots=True)
class FormulaPage:
    """This is the page of a document that holds one formula."""

    formula: str
    pdf: Path
    number: int
    marks: Marks | None
    """This is None if the PDF cannot be read. Equal pages of a document share one object."""
    digest: bytes


class Drawer:
    def __init__(
        self,
        launcher: Launcher,
        tools: Toolchain,
        template: Template,
        rasterizer: str,
        known: Render | None,
    ) -> None:
        """Find the rasteriser, and raise SetupError unless it draws the known-good formula.

        `known` is that formula's render, if the job has drawn it already.
        """
        self._launcher, self._template, self._known_pdf = launcher, template, tools.known_pdf
        self.rasterizer = find_rasterizer(rasterizer)
        self._build = build_of(self.rasterizer.program)
        known = self.known_render = known or self._draw_known_good(self._known_pdf)
        if UNKNOWN_VERSION in self.rasterizer.version:
            raise no_version(self.rasterizer.program)
        ink = known.picture.digest if known.picture else known.boxes
        self.fingerprint = fingerprint_of(
            _DRAWING_VERSION, tools.fingerprint, self.rasterizer.version, ink
        )
        scope = fingerprint_of(_DRAWING_VERSION, self.rasterizer.version, self._build)
        self._store = GlyphStore(tools.tex.kpsewhich, self._draw_glyph_sheets, scope)
        self.uses_glyphs = self.rasterizer.name == "ghostscript" and self._glyphs_agree(scope)
        """If this is false, every page takes the slow route."""

    def describe(self) -> dict[str, str]:
        found = {"rasterizer": self.rasterizer.version}
        failed_check = self.rasterizer.name == "ghostscript" and not self.uses_glyphs
        return found | {"drawing": SLOW_ROUTE} if failed_check else found

    def was_replaced(self) -> bool:
        return build_of(self.rasterizer.program) != self._build

    def check(self, known_pdf: bytes) -> None:
        """Raise SetupError unless this PDF of the known-good formula is drawn as the first was."""
        if self._draw_known_good(known_pdf) != self.known_render:
            raise SetupError(CHANGED)

    def draw_shared(self, typeset: Typeset, earlier: Iterable[Render] = ()) -> dict[str, Render]:
        """Draw shared documents. A formula that is left out has to be typeset alone.

        Many predictions only respell their reference. So a page is not drawn again if one of the
        `earlier` renders came from an equal page.
        """
        known = {render.page: render for render in earlier if render.page}
        renders: dict[str, Render] = {}
        for document in typeset.documents:
            pages = pages_of(document, known)
            drawn = self.from_glyphs(pages) | {
                p.formula: known[p.digest] for p in pages if p.digest in known
            }
            drawn |= self._rasterize_shared([p for p in pages if p.formula not in drawn])
            for page in pages:
                if render := drawn.get(page.formula):
                    error = typeset.errors[page.formula]
                    renders[page.formula] = replace(render, error=error, page=page.digest)
        return renders

    def draw_lone(self, typeset: Typeset) -> dict[str, Render]:
        """Draw documents of one page each. Every formula on one gets a render."""
        pages = [page for document in typeset.documents for page in pages_of(document)]
        renders = self.from_glyphs(pages)
        if slow := [page for page in pages if page.formula not in renders]:
            drawn = None
            if len(slow) > 1:
                with suppress(RasterError):
                    drawn = self.rasterize([page.pdf for page in slow])
            drawn = drawn or [self._rasterize_alone(p, typeset.errors[p.formula]) for p in slow]
            self._check_if_blank(drawn)
            renders |= {p.formula: self._uncrop(p, r) for p, r in zip(slow, drawn, strict=True)}
        return {f: r if r.undrawn else r.with_error(typeset.errors[f]) for f, r in renders.items()}

    def glyphs(self, faces: Iterable[Face]) -> Glyphs:
        return self._store.glyphs(faces) if self.uses_glyphs else {}

    def from_glyphs(self, pages: Sequence[FormulaPage]) -> dict[str, Render]:
        """Put together those pages whose pixels are certain."""
        if not self.uses_glyphs:
            return {}
        distinct = {id(p.marks): p.marks for p in pages if p.marks and p.marks.certain}
        glyphs = self._store.glyphs({face for marks in distinct.values() for face in marks.faces})
        colour = self._template.colour
        composed = {key: compose(marks, glyphs, colour=colour) for key, marks in distinct.items()}
        return {p.formula: render for p in pages if (render := composed.get(id(p.marks)))}

    def _rasterize_shared(self, pages: Sequence[FormulaPage]) -> dict[str, Render]:
        """Draw these pages of one document, but for those that may need larger paper."""
        wanted = {p.number: p.formula for p in pages if not may_overflow(p.marks)}
        if not wanted:
            return {}
        numbers = list(wanted if self.rasterizer.streams else range(max(wanted) + 1))
        try:
            with self._launcher.folder() as folder:
                pdf = _with_short_pages(pages, folder) if self.uses_glyphs else pages[0].pdf
                drawn = dict(zip(numbers, self.rasterize([pdf], numbers), strict=True))
        except RasterError:
            return {}
        self._check_if_blank(list(drawn.values()))
        return {formula: drawn[number] for number, formula in wanted.items()}

    def _rasterize_alone(self, page: FormulaPage, tex_error: str) -> Render:
        try:
            return self._persist(lambda: self.rasterize([page.pdf])[0])
        except RasterLimitError as error:
            return Render(None, str(error), undrawn=True)
        except RasterError as error:
            if is_allowed(page.formula) and not tex_error:
                # Such a formula has no way to spoil its PDF.
                raise unreliable(self.rasterizer.program, str(error)) from None
            return Render(None, str(error), undrawn=True)

    def _uncrop(self, page: FormulaPage, render: Render) -> Render:
        """Add the digest of all the ink, if a page of its own has some past its edge."""
        marks = page.marks
        if render.undrawn or not may_overflow(marks):
            return render
        reach, digest = reach_of(marks), digest_of_text(page.formula)
        if (reach[2] - reach[0]) * (reach[3] - reach[1]) <= MAX_PAGE_PIXELS:
            pdf = Pdf(page.pdf.read_bytes()).with_paper({0: paper_for(reach, marks)})
            with suppress(RasterError):
                [digest] = self._persist(
                    lambda: self._draw([pdf], lambda paper: uncropped_digest(paper, reach, marks))
                )
        return replace(render, uncropped=digest)

    def _persist(self, draw: Callable[[], T]) -> T:
        """Draw something. A failure that is not at one of our limits must happen three times."""
        for _ in range(2):
            try:
                return draw()
            except RasterLimitError:
                raise
            except RasterError:
                pass
        self.check(self._known_pdf)
        return draw()

    def _check_if_blank(self, renders: Sequence[Render]) -> None:
        if any(render.is_blank for render in renders):
            self.check(self._known_pdf)

    def _glyphs_agree(self, scope: str) -> bool:
        """Say whether the known-good page and a probe come out as Ghostscript draws them."""
        return _remembered(f"{scope} {self.fingerprint}", partial(self._compare_glyphs, scope))

    def _compare_glyphs(self, scope: str) -> bool:
        try:
            known = Pdf(self._known_pdf).page(0)
        except UnreadableError:
            return False
        [marks], colour = read_marks([known]), self._template.colour
        glyphs = self._store.glyphs(marks.faces)
        # A page with a Chinese or bitmap font cannot be put together, which is no fault of
        # Ghostscript's. Then the probe alone decides, with the page's other fonts.
        render = compose(marks, glyphs, colour=colour)
        if not glyphs or (render and replace(render, uncropped=b"") != self.known_render):
            return False
        # Documents with the same paper and fonts have the same probe.
        probe = colour, known.width, known.height, sorted({face for face, _ in glyphs})
        return _remembered(f"{scope} {probe}", partial(self.passes_probe, known))

    def passes_probe(self, known: PdfPage, seed: int = 0) -> bool:
        """Say whether a probe made from that page is put together as Ghostscript draws it."""
        faces, colour = read_marks([known])[0].faces, self._template.colour
        probe = probe_page(known, self._store.glyphs(faces), colour=colour, seed=seed)
        pdf = write_pdf(probe, self._store.programs(face.name for face in faces))
        [expected] = self._draw_own([pdf], page_to_render, colour=colour)
        [marks] = read_marks([probe])
        render = compose(marks, self._store.glyphs(marks.faces), colour=colour)
        return render is not None and replace(render, uncropped=b"") == expected

    def _draw_glyph_sheets(self, pdfs: Sequence[bytes]) -> list[Page]:
        pages = self._draw_own(pdfs, np.copy)
        if self.was_replaced() or any(page.min() == 255 for page in pages):
            self.check(self._known_pdf)
        return pages

    def _draw_own(
        self, pdfs: Sequence[bytes], keep: Callable[[Page], T], *, colour: bool = False
    ) -> list[T]:
        """Draw files that no formula had a part in, so that any failure is the set-up's."""
        try:
            return self._persist(lambda: self._draw(pdfs, keep, colour=colour))
        except RasterError as error:
            raise unreliable(self.rasterizer.program, str(error)) from None

    def _draw_known_good(self, pdf: bytes) -> Render:
        try:
            [render] = self._draw([pdf], page_to_render, colour=self._template.colour)
        except RasterError as error:
            raise SetupError(_raster_fault(self.rasterizer, str(error))) from None
        if render.is_blank:
            raise SetupError(_raster_fault(self.rasterizer, "the page came out blank"))
        return render

    def _draw(
        self, pdfs: Sequence[bytes], keep: Callable[[Page], T], *, colour: bool = False
    ) -> list[T]:
        with self._launcher.folder() as folder:
            paths = [folder / f"{number}.pdf" for number in range(len(pdfs))]
            for path, content in zip(paths, pdfs, strict=True):
                path.write_bytes(content)
            return rasterize(self._launcher, self.rasterizer, paths, [0], keep, colour=colour)

    def rasterize(self, pdfs: Sequence[Path], numbers: Sequence[int] = (0,)) -> list[Render]:
        """Have the rasteriser draw these pages of each file, or raise RasterError."""
        tools, colour = (self._launcher, self.rasterizer), self._template.colour
        return rasterize(*tools, pdfs, numbers, page_to_render, colour=colour)


def _remembered(subject: str, passes: Callable[[], bool]) -> bool:
    """Run a test of the glyphs once, and keep its verdict in the cache."""
    cache = Cache(f"probe {_PROBE_VERSION} {subject}")
    if (verdict := cache.read_verdict()) is None:
        cache.write_verdict(verdict := passes())
    return verdict


def pages_of(document: Document, known: Container[bytes] = ()) -> list[FormulaPage]:
    """Read a document's pages. Those whose digests are `known` get no marks."""
    pdf, readable = Pdf(document.pdf.read_bytes()), {}
    used = {number: f for number, f in enumerate(document.formulas) if f is not None}
    for number in used:
        with suppress(UnreadableError):
            readable[number] = pdf.page(number)
    digests = {number: page.digest() for number, page in readable.items()}
    new = {number: page for number, page in readable.items() if digests[number] not in known}
    marks = dict(zip(new, read_marks(new.values()), strict=True))
    return [
        FormulaPage(f, document.pdf, n, marks.get(n), digests.get(n, b"")) for n, f in used.items()
    ]


def _with_short_pages(pages: Sequence[FormulaPage], folder: Path) -> Path:
    """Copy a document with less paper below these pages' ink."""
    pdf, copy = Pdf(pages[0].pdf.read_bytes()), folder / "short.pdf"
    known = ((page.number, page.marks) for page in pages if page.marks and page.marks.shapes)
    if not (boxes := {number: short_paper(pdf.page(number), marks) for number, marks in known}):
        return pages[0].pdf
    copy.write_bytes(pdf.with_paper(boxes))
    return copy


def _raster_fault(rasterizer: Rasterizer, cause: str) -> str:
    if "security policy" in cause or "not authorized" in cause:
        return (
            "This ImageMagick's security policy refuses PDF. Leave the policy as it is and drop "
            "--rasterizer: Ghostscript gives the same pixels."
        )
    return f"{rasterizer.program} fails on a known-good formula: {cause}\nReinstall it."
