import random
from contextlib import suppress
from dataclasses import replace

import pytest

from imbench.metrics.cdm.colouring import colour
from imbench.metrics.cdm.documents import SHORT_CUTS, document
from imbench.metrics.cdm.words import NoBoxesError
from imbench.renderers.renderer import open_renderer

PIECES = (
    r"x 1 + ^2 _i _{ab} ^{c}_d ' '' \sum\limits_a \int\nolimits^b \frac{a}{b} \sqrt[n]{y} \hat{z} "
    r"\left(u\right) {} {v} \, ~ \mathrm{d} \mbox{t} \begin{array}{cc}a&b^2\\c_1&\end{array}"
)
BROKEN = r"& ^ \left( \right) \nosuch \frac \par \mathcolor \hspace \relax $ \\ \over"


def random_sources(count):
    chance, sources = random.Random(0), []
    for number in range(count):
        pieces = chance.choices(PIECES.split(), k=6) + chance.choices(BROKEN.split(), k=number % 2)
        chance.shuffle(pieces)
        with suppress(NoBoxesError):
            sources.append(colour(" ".join(pieces)).source)
    return sources


def boxes_under(template, sources):
    with open_renderer(template) as renderer:
        return [(render.boxes, bool(render.error)) for render in renderer.render(sources)]


def test_the_short_cuts_change_no_box_and_no_recovery(session_cache):
    quick, sources = document(), random_sources(24)
    plain = replace(quick, preamble=quick.preamble.replace(SHORT_CUTS, ""))
    found = boxes_under(quick, sources)
    assert plain != quick and {error for boxes, error in found if boxes} == {False, True}
    assert found == boxes_under(plain, sources)


@pytest.mark.parametrize(
    "formula",
    [
        r"\renewcommand{\arraystretch}{1.3}x",
        r"\sqrt{\overrightarrow{G}}_{p}.",
    ],
)
def test_a_formula_that_loops_ends_before_the_time_limit(session_cache, formula):
    with open_renderer(document()) as renderer:
        [render] = renderer.render([colour(formula).source])
    assert not render.boxes and render.error and "time" not in render.error
