"""A formula's picture never depends on its neighbours."""

import random
import subprocess

import numpy as np
import pytest
from PIL import Image

from imbench.protocols.protocol import load_protocol
from imbench.renderers.drawing.composing import compose
from imbench.renderers.picture import crop
from imbench.renderers.renderer import open_renderer
from imbench.renderers.tex.allow_list import COMMANDS, is_allowed

PLAIN = r"\frac{a_1}{\mathbf{b}^2}+\left(\sum x\right)\mbox{if $y$}"
TALL = r"\begin{array}{c}" + r"x\\" * 25 + r"\end{array}"
SHAPES = [
    r"\%s{x}{y} z",
    r"a {\%s b} \frac{c}{d}",
    r"\mbox{\%s a $b^2$} c",
    r"\begin{matrix} \%s a & b \\ c & d \end{matrix}",
    r"x^{\%s 2pt y} \hat{\hat{z}} \dots + \label{k}",
]


def test_random_formulas_come_out_the_same_shared_as_alone(renderer):
    chance = random.Random(0)
    # Most commands are single symbols. These are the ones with machinery behind them.
    busy = "tiny Large boldmath bf cal it sf tt sc em mathsf mathtt boldsymbol pmb nonumber left "
    busy += "right over cr hline smash raisebox lower kern substack boxed text emph dddot lefteqn"
    commands = [*busy.split(), *chance.sample(sorted(COMMANDS), 45)]
    formulas = [chance.choice(SHAPES) % command for command in commands for _ in range(2)]
    formulas = list(dict.fromkeys(formulas))
    chance.shuffle(formulas)
    shared = renderer.batch_renderer.together(formulas)
    assert len(shared) > len(formulas) / 3
    assert shared == renderer.batch_renderer.apart(list(shared))


@pytest.mark.usefixtures("cold_cache")
def test_a_respelling_of_a_stored_formula_is_not_drawn_again(renderer, monkeypatch):
    broken, others = r"x^2_a \nosuch", ["x_a^2", "x_{a}^{2}", "x_b^2"]
    [first], drawn = renderer.render([broken]), []

    def counted(marks, *arguments, **options):
        drawn.append(marks)
        return compose(marks, *arguments, **options)

    monkeypatch.setattr("imbench.renderers.drawing.drawer.compose", counted)
    _, *renders = renderer.render([broken, *others])
    assert len(drawn) == 1
    assert [render.picture == first.picture for render in renders] == [True, True, False]
    assert first.error and renders == list(renderer.batch_renderer.apart(others).values())


@pytest.mark.parametrize(
    "neighbour",
    [
        r"\gdef\frac#1#2{oops} x",
        r"\global\textfont1=\textfont0 x",
        r"^^5cgdef^^5csum{oops} x",
        r"\begin{gdef}\sum{oops}\end{gdef}",
        r"\frac{a}{b",
        r"}} \bf \tiny {{ x",
        r"x \end{displaymath}\end{document}",
        r"x $$ \Huge y $$ z",
        r"\begin{array}{c} a \end{matrix} \left(",
        r"x % }",
        r"\mathbf{x % }",
        r"\begin{array}{c}" + r"x\\" * 60 + r"\end{array}",
        "a\r\rb",
        r"\b",
        r"\def\arraystretch{1 . 3}\begin{array}{c}a\end{array}",
        "x\\",
    ],
)
def test_a_neighbour_changes_nothing(renderer, neighbour):
    formulas = [PLAIN, neighbour, PLAIN + r"\begin{array}{c}a\\b\end{array}"]
    assert renderer.batch_renderer.render(formulas) == renderer.batch_renderer.apart(formulas)


def test_pixels_are_those_of_a_plain_run_with_the_alpha_dropped(renderer, tmp_path):
    template = load_protocol("icml2017").template
    (tmp_path / "a.tex").write_text(
        template.preamble + r"\pdfpagewidth=210mm \pdfpageheight=297mm \begin{document}"
        f"\n\\begin{{displaymath}}\n{PLAIN}\n\\end{{displaymath}}\n\\end{{document}}\n"
    )
    flags = "-dAlignToPixels=0 -dGridFitTT=2 -dTextAlphaBits=4 -dGraphicsAlphaBits=4 -r200x200"
    for command in (
        "pdflatex -interaction=batchmode a",
        f"gs -sDEVICE=pngalpha {flags} -o a.png a.pdf",
    ):
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    plain = crop(np.asarray(Image.open(tmp_path / "a.png").convert("L")))
    assert renderer.render([PLAIN])[0].picture == plain


def test_text_symbols_from_bitmap_fonts_render_with_or_without_a_home(
    renderer, cold_cache, monkeypatch
):
    [render] = renderer.batch_renderer.apart([r"\mbox{\textdegree}"]).values()
    assert render.visible and not render.error
    monkeypatch.setenv("HOME", "/dev/null")
    with open_renderer(load_protocol("icml2017").template) as homeless:
        assert homeless.render([r"\mbox{\textdegree}"]) == [render]


@pytest.mark.parametrize(
    "formula",
    [
        r"\input x",
        r"\def\a{}",
        r"\begin{input}",
        r"\begin {a b}",
        r"\label{\a}",
        "^^5c",
        "é",
    ],
)
def test_the_allow_list_refuses(formula):
    assert not is_allowed(formula)


def test_an_array_that_an_older_latex_would_loop_on_fails_at_once(renderer, arrays_loop):
    rows = r"{a}&{b}&{c}\\ {\hline A_{23}}&{d}&{e}\\ {\hline f}&{g}&{h}"
    [render] = renderer.render([rf"\begin{{array}}{{ccc}}{rows}\end{{array}}"])
    assert render.error and "time" not in render.error
    assert (render.picture is None) == arrays_loop


@pytest.mark.parametrize("ending", [r"\Bigr", r"\mathrm ", r"\underbrace", r"\dfrac{a}"])
def test_a_cut_off_command_does_not_cost_the_shared_run(renderer, monkeypatch, ending):
    typesetter, runs = renderer.typesetter, []
    typeset = typesetter._typeset
    monkeypatch.setattr(typesetter, "_typeset", lambda *a, **k: runs.append(a) or typeset(*a, **k))
    others = [f"x_{{{number}}}" for number in range(60)]
    with typesetter.together([*others, f"x + {ending}", "y"]) as result:
        assert result.errors.keys() >= {*others, "y"}
    assert len(runs) == 1
