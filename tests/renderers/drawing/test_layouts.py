import io

import numpy as np
from PIL import Image

from imbench.renderers.drawing.layouts import NUMBER, START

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
    table = renderer.glyph_table()
    for render in (*renderer.render(FORMULAS), *renderer.render(FORMULAS)):
        layout = table.layout(render.picture)
        assert np.array_equal(redrawn(layout, table.glyphs), render.picture.ink())
    assert [glyph.code for glyph in table.glyphs].count(ord("y")) == 1
