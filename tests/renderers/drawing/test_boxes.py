"""Pages in colour, kept as a box for each colour."""

import numpy as np
import pytest

from imbench.metrics.cdm.documents import document
from imbench.renderers.picture import find_boxes
from imbench.renderers.renderer import open_renderer
from imbench.renderers.tex import vocabulary

RED = r"\mathcolor[RGB]{255,0,0}"


@pytest.fixture(scope="module")
def batch_renderer(session_cache):
    with open_renderer(document()) as renderer:
        yield renderer.batch_renderer


def test_each_colour_gets_its_extremes_whatever_its_alpha():
    page = np.full((5, 7, 4), (255, 255, 255, 0), np.uint8)
    assert not len(find_boxes(page).table())
    page[1, 5], page[3, 2], page[4, 6] = (1, 2, 3, 255), (1, 2, 3, 17), (0, 0, 0, 255)
    assert find_boxes(page).table().tolist() == [[0, 6, 4, 6, 4], [0x010203, 2, 1, 5, 3]]


def test_a_colour_left_open_does_not_reach_the_next_page(batch_renderer, monkeypatch):
    monkeypatch.setattr(vocabulary, "is_allowed", lambda _: True)
    leak = r"\pdfcolorstack\csname main@pdfcolorstack\endcsname push{1 0 0 rg 1 0 0 RG}x"
    formulas = [leak, rf"\frac{{{RED}{{a}}}}{{b}}"]
    assert batch_renderer.together(formulas) == batch_renderer.apart(formulas)
