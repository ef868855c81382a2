"""Each maths font shows what the label says, and is drawn from glyphs."""

from dataclasses import replace

import pytest

from imbench.benchmark.data import fonts
from imbench.benchmark.data.fonts import FONTS, choose_fonts, in_font
from imbench.errors import InputError, SetupError
from imbench.renderers.renderer import open_renderer
from imbench.renderers.template import Template

PREAMBLE = r"\documentclass{article}\pagestyle{empty}\usepackage{amsmath,amssymb,upgreek,bm}"
TEMPLATE = Template(PREAMBLE, paper_mm=(150, 80))
ALPHABETS = ["A", *(rf"\{name}{{A}}" for name in ("mathrm", "mathbf", "mathcal", "bm", "mathbb"))]
GREEK = [r"\rho", r"\varrho", r"\uprho", r"\bm{\rho}", r"\Gamma", r"\mathbf{\Gamma}"]
MANY = r"\mathbf{a}\mathcal{B}\mathit{c}\mathsf{d}\mathtt{e}\mathfrak{f}"
FORMULAS = [
    *ALPHABETS,
    *GREEK,
    MANY,
    "123",
    r"\left(\sum_{i=1}^n\frac{\hat a_i}{\sqrt{\jmath}}\right)",
]


@pytest.fixture(scope="module")
def pictures(session_cache):
    """By font and formula, the picture from glyphs and Ghostscript's own."""
    found = {}
    for font in FONTS:
        with open_renderer(in_font(TEMPLATE, font), jobs=1) as renderer:
            batch = renderer.batch_renderer
            composed = batch.render(FORMULAS)
            batch.drawer.uses_glyphs = False
            found[font.name] = composed, batch.render(FORMULAS)
    return found


def test_every_font_is_drawn_from_glyphs_as_ghostscript_draws_it(pictures):
    for composed, whole in pictures.values():
        assert all(render.picture.marks and not render.error for render in composed.values())
        assert composed == whole


def test_different_labels_look_different_in_every_font(pictures):
    for composed, _ in pictures.values():
        assert len({render.picture.digest for render in composed.values()}) == len(FORMULAS)


@pytest.mark.parametrize(
    ("formula", "looks"), [("A", 5), (r"\bm{A}", 5), ("123", 5), (r"\Gamma", 5), (r"\rho", 4)]
)
def test_letters_digits_and_greek_change_with_the_font(pictures, formula, looks):
    # Sans has the small Greek of Times.
    assert len({composed[formula].picture.digest for composed, _ in pictures.values()}) == looks


def test_computer_modern_is_the_usual_font_and_overrules_a_preambles_own(pictures):
    usual, _ = pictures["computer-modern"]
    own = replace(TEMPLATE, preamble=PREAMBLE + r"\usepackage{mathptmx}")
    for template, formulas in (TEMPLATE, FORMULAS), (in_font(own, FONTS[0]), ["A", "123"]):
        with open_renderer(template, jobs=1) as renderer:
            assert renderer.render(formulas) == [usual[formula] for formula in formulas]


def test_fonts_are_chosen_by_name():
    assert choose_fonts("all") == FONTS
    assert [font.name for font in choose_fonts("Euler, times,euler")] == ["euler", "times"]
    for wrong in "times,comic", "", ",":
        with pytest.raises(InputError, match="Choose from computer-modern, times"):
            choose_fonts(wrong)


def test_a_missing_font_names_its_package(monkeypatch):
    monkeypatch.setitem(fonts.FILES_OF_PACKAGE, "pxfonts", ("not-installed.pfb",))
    assert choose_fonts("times")
    with pytest.raises(SetupError, match=r"palatino needs TeX's package pxfonts.*fonts-recomm"):
        choose_fonts("all")


def test_an_alphabet_keeps_its_font_when_families_run_short(session_cache):
    others = r"\mathbf{a}\mathit{b}\mathsf{c}"
    formulas = [rf"{others}\{name}{{A}}\bm{{x}}\mathfrak{{g}}" for name in ("mathcal", "mathfrak")]
    template = replace(TEMPLATE, preamble=PREAMBLE + r"\usepackage{mathrsfs}")
    with open_renderer(in_font(template, FONTS[-1]), jobs=1) as renderer:
        calligraphic, fraktur = renderer.render(formulas)
    assert not calligraphic.error and calligraphic.picture.digest != fraktur.picture.digest
