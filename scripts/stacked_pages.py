"""Ghostscript draws many formulas to a sheet here, since most of a page's cost is in starting it.

Each page's content moves up or down by whole pixels, and keeps its document's own fonts. No place
along a line changes by a bit. A height may change in its last bit.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from imbench.renderers.drawing.drawer import FormulaPage
from imbench.renderers.drawing.overflow import may_overflow, reach_of
from imbench.renderers.drawing.pdf import Pdf
from imbench.renderers.drawing.rasterizers import MAX_PAGE_PIXELS, Rasterizer, rasterize
from imbench.renderers.picture import Boxes, Page, Render, page_to_render
from imbench.renderers.sandbox.launcher import Launcher
from imbench.renderers.template import DPI

ROWS = 4000
POINTS_A_PIXEL = 72 / DPI


class Band(NamedTuple):
    """A band is the rows of a page that hold its ink, and where on a sheet they start."""

    page: FormulaPage
    top: int
    height: int
    width: int
    start: int


def draw_stacked(
    launcher: Launcher, rasterizer: Rasterizer, documents: list[list[FormulaPage]], *, colour: bool
) -> dict[str, Render]:
    """Draw the pages whose ink is clear of the paper's edges, in few runs of Ghostscript."""
    by_length: dict[int, list[list[list[Band]]]] = {}
    for pages in documents:
        if sheets := _sheets(pages):
            by_length.setdefault(len(sheets), []).append(sheets)
    renders: dict[str, Render] = {}
    for length, files in by_length.items():
        with launcher.folder() as folder:
            paths = [folder / f"{number}.pdf" for number in range(len(files))]
            for path, sheets in zip(paths, files, strict=True):
                path.write_bytes(_with_sheets(sheets))

            def cut(pixels: Page, waiting: Iterator[list[Band]] = chain(*files)) -> None:  # noqa: B008
                renders.update({b.page.formula: _cut_out(pixels, b) for b in next(waiting, [])})

            rasterize(launcher, rasterizer, paths, range(length), cut, colour=colour)
    return renders


def _sheets(pages: Sequence[FormulaPage]) -> list[list[Band]]:
    sheets: list[list[Band]] = []
    used = ROWS
    for page in pages:
        if (marks := page.marks) and marks.shapes and not may_overflow(marks):
            _, top, right, bottom = reach_of(marks)
            if used + bottom - top > min(ROWS, MAX_PAGE_PIXELS // (marks.columns + 25)):
                sheets.append([])
                used = 0
            sheets[-1].append(Band(page, top, bottom - top, right, used))
            used += bottom - top
    return sheets


def _with_sheets(sheets: list[list[Band]]) -> bytes:
    """Return the pages' file, with an update that makes these sheets its only pages."""
    content = sheets[0][0].page.pdf.read_bytes()
    pdf, fonts = Pdf(content), b" ".join(sorted(set(re.findall(rb"/F\d+ \d+ 0 R", content))))
    size, earlier = map(int, re.findall(rb"(?:/Size |startxref\n)(\d+)", content)[-2:])
    kids = b" ".join(b"%d 0 R" % (size + 2 + 2 * i) for i in range(len(sheets)))
    objects = [
        b"<< /Type /Catalog /Pages %d 0 R >>" % (size + 1),
        b"<< /Type /Pages /Count %d /Kids [%b] >>" % (len(sheets), kids),
    ]
    for bands in sheets:
        rows, stream = bands[-1].start + bands[-1].height, b""
        for page, top, _, _, start in bands:
            assert page.marks
            lift = (rows - page.marks.rows + top - start) * POINTS_A_PIXEL
            stream += b"q 1 0 0 1 0 %.2f cm\n%b\nQ\n" % (lift, pdf.page(page.number).content)
        paper = max(band.width for band in bands) * POINTS_A_PIXEL, rows * POINTS_A_PIXEL
        objects += [
            b"<< /Type /Page /Parent %d 0 R /Contents %d 0 R /MediaBox [0 0 %.2f %.2f] "
            b"/Resources << /Font << %b >> >> >>"
            % (size + 1, size + len(objects) + 1, *paper, fonts),
            b"<< /Length %d >>\nstream\n%b\nendstream" % (len(stream), stream),
        ]
    table = b"xref\n0 1\n0000000000 65535 f \n%d %d\n" % (size, len(objects))
    for number, body in enumerate(objects, size):
        table += b"%010d 00000 n \n" % len(content)
        content += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    trailer = b"<< /Size %d /Root %d 0 R /Prev %d >>" % (size + len(objects), size, earlier)
    return content + table + b"trailer\n%b\nstartxref\n%d\n%%%%EOF\n" % (trailer, len(content))


def _cut_out(sheet: Page, band: Band) -> Render:
    render = page_to_render(sheet[band.start : band.start + band.height])
    if not render.boxes:
        return render
    table = render.boxes.table() + np.array([0, 0, band.top, 0, band.top], "<i4")
    return replace(render, boxes=Boxes(table.tobytes()))
