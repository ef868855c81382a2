import io

import numpy as np
from PIL import Image

from imbench.renderers.drawing.layouts import NUMBER, START, lay_out

FORMULAS = [
    r"\frac{j+f}{\sqrt{x^2}} \int_0^\infty \overline{ab}",
    r"\left( \begin{array}{c|c} a & b \\ \hline c & \not= \end{array} \right) j",
    "x+" * 120 + "y",
]


def redrawn(layout, glyphs):
    (start, width, height), *placed = np.frombuffer(layout, NUMBER).reshape(-1, 3).tolist()
    assert start == START
    page = Image.new("1", (width, height))
    for number, x, y in placed:
        ink = Image.fromarray(~np.array(Image.open(io.BytesIO(glyphs[number].png))))
        page.paste(1, (x, y), ink)
    return np.array(page)


def test_a_layout_gives_the_same_pixels_fresh_and_from_the_cache(renderer):
    for _ in range(2):
        pictures = [render.picture for render in renderer.render(FORMULAS)]
        layouts, glyphs = renderer.lay_out(pictures)
        for picture in pictures:
            assert np.array_equal(redrawn(layouts[picture], glyphs), picture.ink())
        assert [glyph.code for glyph in glyphs].count(ord("y")) == 1


def test_a_picture_has_no_layout_if_one_of_its_glyphs_is_unknown(renderer):
    letter, rule = (render.picture for render in renderer.render(["x", r"\rule{9pt}{4pt}"]))
    layouts, glyphs = lay_out([letter, rule], lambda faces: {})
    assert list(layouts) == [rule]
    assert np.array_equal(redrawn(layouts[rule], glyphs), rule.ink())
