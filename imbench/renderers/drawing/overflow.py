"""This module has the rasteriser see the ink that lies past the edge of a page."""

import hashlib
from math import ceil, floor
from typing import TypeGuard

import numpy as np

from imbench.latex.encoding import to_bytes
from imbench.renderers.drawing.marks import SCALE, SUBPIXELS, Marks, Rule
from imbench.renderers.drawing.pdf import Box, PdfPage
from imbench.renderers.picture import Page, crop

Reach = tuple[int, int, int, int]
"""A reach is left, top, right and bottom, in pixels from the page's top left corner."""

_EMS_BEFORE, _EMS_AFTER = 1.1, 3.1
"""A letter or symbol reaches no further up or left of its origin, and no further down or right."""
# 25 pixels are exactly 9 points, so paper that changes by such steps moves no mark in its pixel.
_STEP = 25


def may_overflow(marks: Marks | None) -> TypeGuard[Marks]:
    if not (marks and marks.shapes):
        return False
    left, top, right, bottom = _outer_bounds(marks)
    return min(left, top) < 0 or right > marks.columns or bottom > marks.rows


def reach_of(marks: Marks) -> Reach:
    """Return paper that holds all the ink of a page that has some."""
    bounds = _outer_bounds(marks)
    left, top = (floor(edge / _STEP) * _STEP for edge in bounds[:2])
    right, bottom = (ceil(edge / _STEP) * _STEP for edge in bounds[2:])
    # With the same left edge, Ghostscript rounds each place along a line as it does on the page.
    return min(left, 0), top, right, bottom


def _outer_bounds(marks: Marks) -> tuple[float, float, float, float]:
    rules = [shape for shape in marks.shapes if isinstance(shape, Rule)]
    xs = marks.x + [rule.right // SUBPIXELS for rule in rules]
    ys = marks.y + [rule.bottom // SUBPIXELS for rule in rules]
    em = SCALE * max((abs(face.size) for face in marks.faces), default=1)
    carried = min(marks.stretch, 1e6) * (max(xs) - min(xs) + max(ys) - min(ys) + _EMS_AFTER * em)
    before, after = carried + _EMS_BEFORE * em, carried + _EMS_AFTER * em
    return min(xs) - before, min(ys) - before, max(xs) + after, max(ys) + after


def paper_for(reach: Reach, marks: Marks) -> Box:
    left, top, right, bottom = reach
    # The page's pixels are counted from its bottom edge, so that is the one to keep in step.
    bottom = marks.rows - floor((marks.rows - bottom) / _STEP) * _STEP
    return left / SCALE, (marks.rows - bottom) / SCALE, right / SCALE, (marks.rows - top) / SCALE


def short_paper(page: PdfPage, marks: Marks) -> Box:
    """Return the paper of a page without the empty part below its ink."""
    bottom = paper_for(reach_of(marks), marks)[1]
    return 0, max(0, round(bottom)), page.width, page.height


def uncropped_digest(paper: Page, reach: Reach, marks: Marks) -> bytes:
    """Return the digest of a drawing on `paper_for(reach)`, if any of its ink is off the page."""
    left, top = reach[:2]
    rows, columns = (np.flatnonzero(paper.min(axis=axis) < 255) for axis in (1, 0))
    for inked, start, size in (rows, top, marks.rows), (columns, left, marks.columns):
        if len(inked) and not 0 <= start + inked[0] <= start + inked[-1] < size:
            return crop(paper).digest
    return b""


def digest_of_text(formula: str) -> bytes:
    """Stand in for the digest of ink that is too large to draw. Only the same text equals it."""
    return hashlib.blake2b(to_bytes(formula), digest_size=16, person=b"text").digest()
