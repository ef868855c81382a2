"""A page that is put together from glyphs is the page that Ghostscript draws."""

import json
import random
from dataclasses import replace

import pytest

from imbench.metrics.cdm.colouring import colour
from imbench.metrics.cdm.documents import document
from imbench.protocols.protocol import load_protocol
from imbench.renderers.drawing import composing, drawer, glyphs, marks
from imbench.renderers.drawing import drawer as drawer_module
from imbench.renderers.drawing.pdf import Pdf
from imbench.renderers.renderer import open_renderer

TEMPLATES = {name: load_protocol(name).template for name in ("icml2017", "standard")}
TEMPLATES["cdm"] = document()
LONG = "+".join(f"x_{{{n}}}" for n in range(40))
ATOMS = r"x y f 2 10 \alpha \infty \partial + = , ( ] | \sum \int \neq \! \, \sin \mathbf{v}"
SHAPES = [
    r"\frac{A}{B}",
    r"{A}_{B}^{A}",
    r"\sqrt{A}B",
    r"\left(\overline{A}\right\}\hat{B}",
    r"\underbrace{A}_{B}",
    r"\boxed{A}\pmb{B}",
    r"\begin{array}{c|c}A&B\\\hline B&A\end{array}",
    r"\mbox{\Large fit $A$}\rule{2pt}{3pt}B",
    r"A B",
]


def random_formula(chance, depth=3):
    if not depth:
        return " ".join(chance.choices(ATOMS.split(), k=3))
    parts = {letter: random_formula(chance, chance.randrange(depth)) for letter in "AB"}
    return "".join(parts.get(letter, letter) for letter in chance.choice(SHAPES))


@pytest.fixture(scope="module")
def renderers(session_cache):
    with (
        open_renderer(TEMPLATES["icml2017"]) as icml2017,
        open_renderer(TEMPLATES["standard"]) as standard,
        open_renderer(TEMPLATES["cdm"]) as cdm,
    ):
        yield {"icml2017": icml2017, "standard": standard, "cdm": cdm}


@pytest.fixture
def rasterized(monkeypatch):
    """Lists how many pages each run of the rasteriser draws."""
    counts, rasterize = [], drawer.rasterize

    def counting(launcher, rasterizer, pdfs, numbers, *rest, **options):
        counts.append(len(pdfs) * len(numbers))
        return rasterize(launcher, rasterizer, pdfs, numbers, *rest, **options)

    monkeypatch.setattr(drawer_module, "rasterize", counting)
    return counts


def slow_route(renderer, formulas):
    batch = renderer.batch_renderer
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch.drawer, "uses_glyphs", False)
        return batch.render(formulas)


@pytest.mark.parametrize("name", TEMPLATES)
def test_random_formulas_are_drawn_as_ghostscript_draws_them(renderers, name, rasterized):
    chance, batch = random.Random(name), renderers[name].batch_renderer
    formulas = [random_formula(chance) for _ in range(16)]
    if name == "cdm":
        formulas = [colour(formula).source for formula in formulas]
    composed = batch.together(formulas)
    assert len(composed) > 10
    rasterized.clear()
    assert batch.together(formulas) == composed
    assert sum(rasterized) <= 1
    assert slow_route(renderers[name], list(composed)) == composed


@pytest.mark.parametrize("name", TEMPLATES)
def test_marks_aimed_at_rounding_boundaries_land_where_ghostscript_puts_them(renderers, name):
    renderer = renderers[name]
    known = Pdf(renderer.toolchain.known_pdf).page(0)
    assert renderer.batch_renderer.drawer.passes_probe(known, seed=1)
    assert "drawing" not in renderer.describe()


@pytest.mark.parametrize(
    ("name", "module", "constant", "wrong"),
    [
        ("icml2017", marks, "TO_NEAREST", marks.TO_NEAREST + 1e-4),
        ("icml2017", marks, "SCALE", 200 / 72),
        ("cdm", composing, "_OPACITY_OF_SUBPIXELS", composing._OPACITY_OF_SUBPIXELS | 1),
    ],
)
def test_the_probe_notices_slightly_different_arithmetic(
    renderers, monkeypatch, name, module, constant, wrong
):
    drawer = renderers[name].batch_renderer.drawer
    monkeypatch.setattr(module, constant, wrong)
    assert not drawer.passes_probe(Pdf(renderers[name].toolchain.known_pdf).page(0))


def test_pages_that_are_not_plain_glyphs_and_rules_are_ghostscripts(renderers):
    formulas = [
        r"x\pdfliteral{0 0 m 9 9 l S}y",
        r"x\pdfsave\pdfsetmatrix{0 1 -1 0}\rlap{yz}\pdfrestore",
        r"\rule{9pt}{0.01pt}x",
        r"\rlap{\rule{9pt}{9pt}}\textcolor{white}{x}\textcolor{yellow}{y}",
        r"\textcolor{red}{x}\textcolor{green}{\frac12}\cancel{y}",
        r"\font\big=cmr10 at 200pt \mbox{\big x}",
        r"\pdfmapline{=cmr17 CMR17 \string"
        '" .3 SlantFont'
        r'\string" <cmr17.pfb}\mbox{\LARGE x}',
        r"\global\pdfpageattr{/Rotate 90}x",
        r"\global\pdfcompresslevel=9 x",
        r"\smash{\raisebox{15mm}{$\displaystyle\sum$}}x",
        r"\phantom{x}",
    ]
    renders = renderers["standard"].batch_renderer.render(formulas)
    assert all(render.picture for render in renders.values())
    assert renders == slow_route(renderers["standard"], formulas)


def test_slanted_extended_and_reencoded_fonts_are_drawn_from_glyphs(renderers):
    def shown(font, text):
        return rf"\font\chosen={font} at 11pt \mbox{{\chosen {text}}}"

    known = [shown(font, "Wafer 1/2") for font in ("ptmro8r", "pplr8rn", "psyro")]
    # The encoding 8a has its letters where 8r has them, and a ligature where 8r has ®.
    reencoded = r"\pdfmapline{=ptmr8r NimbusRomNo9L-Regu <8a.enc <utmr8a.pfb}"
    known.append(reencoded + shown("ptmr8r", "Wafer"))
    other = reencoded + shown("ptmr8r", r"a\char174 b")
    renders = renderers["icml2017"].batch_renderer.render([*known, other])
    assert [bool(render.picture.marks) for render in map(renders.get, known)] == [True] * 4
    assert not renders[other].picture.marks
    assert renders == slow_route(renderers["icml2017"], list(renders))


def test_a_font_that_has_no_glyphs_is_not_blamed_on_ghostscript(session_cache):
    template = TEMPLATES["icml2017"]
    with open_renderer(template, known_good=r"x\font\big=cmr10 at 40pt \mbox{\big y}") as renderer:
        assert renderer.batch_renderer.drawer.uses_glyphs


def test_new_glyphs_of_a_known_face_start_no_ghostscript(renderers, rasterized):
    renders = renderers["icml2017"].batch_renderer.render([r"\Omega\zeta\otimes Q", r"\nosuch x"])
    assert all(render.visible for render in renders.values())
    assert not rasterized


def test_glyphs_outlast_a_small_memory_and_the_renderer(renderers, rasterized, monkeypatch):
    formulas = [r"\mathsf{x}", r"\mathtt{y}", r"\mathit{z}"]
    first = renderers["icml2017"].batch_renderer.render(formulas)
    monkeypatch.setattr(glyphs, "_FACES_IN_MEMORY", 1)
    with open_renderer(TEMPLATES["icml2017"]) as renderer:
        batch = renderer.batch_renderer
        rasterized.clear()
        assert [batch.render([formula])[formula] for formula in formulas] == list(first.values())
        assert len(batch.drawer._store._faces) == 1
    assert not rasterized


@pytest.mark.parametrize(
    "shape",
    [
        LONG + "%s",
        r"\llap{$%s\hspace{30cm}$}x",
        r"x\rlap{$\hspace{30cm}%s$}",
        r"x\smash{\raisebox{-40cm}{$%s$}}",
        r"x\smash{\raisebox{20cm}{$%s$}}",
    ],
    ids=["long", "left", "right", "below", "above"],
)
def test_ink_past_the_edge_is_seen_on_both_routes(renderers, shape):
    formulas = [shape % ending for ending in ("=1", r"\neq\frac79", "=1{}")]
    renders = renderers["icml2017"].batch_renderer.render(formulas)
    first, other, same = (renders[formula] for formula in formulas)
    assert first.visible == other.visible
    assert first.uncropped and first.uncropped == same.uncropped != other.uncropped
    assert slow_route(renderers["icml2017"], formulas[:1]) == {formulas[0]: first}


def test_ink_too_far_off_to_draw_is_told_apart_by_its_text(renderers):
    far = r"x\smash{\rlap{\hspace{300cm}\raisebox{-300cm}{%s}}}"
    first, other = renderers["icml2017"].render([far % "a", far % "b"])
    assert first.uncropped != other.uncropped
    assert replace(first, uncropped=b"") == replace(other, uncropped=b"")


@pytest.fixture
def summary_of(cli, write_rows):
    def score(pairs, metrics):
        rows = [{"id": str(i), "reference": a, "prediction": b} for i, (a, b) in enumerate(pairs)]
        table = write_rows("rows.jsonl", rows)
        files = ["--predictions", table, "--data", table, "--metrics", metrics]
        return json.loads(cli("score", "--protocol", "icml2017", *files, "--json").stdout)

    return score


def test_only_render_exact_sees_past_the_edge_and_the_run_names_the_rows(summary_of):
    pairs = [("x", "x"), (LONG + "=1", LONG + r"\neq\frac{7}{9}"), (LONG + "=1", LONG + "=1{}")]
    summary = summary_of(pairs, "render_exact,image_match,cdm")
    values = {name: round(entry["value"]) for name, entry in summary["metrics"].items()}
    assert values == {"render_exact": 67, "image_match": 100, "cdm": 100}
    for kind in "cropped", "cdm_cropped":
        assert summary["references"][kind] == {"count": 2, "ids": ["1", "2"]}


def test_a_run_says_when_it_takes_the_slow_route(summary_of, cold_cache, monkeypatch):
    monkeypatch.setattr(marks, "TO_NEAREST", 0.25)
    summary = summary_of([(r"\frac{a}{b}", r"{a\over b}"), ("x", "y")], "render_exact")
    assert summary["metrics"]["render_exact"]["value"] == 50
    assert any("slow route" in note for note in summary["notes"])


def test_most_pages_of_a_whole_batch_can_be_named_to_ghostscript(renderers):
    batch, numbers = renderers["icml2017"].batch_renderer, [0, *range(2, 600)]
    with batch.typesetter.together([str(number) for number in range(600)]) as typeset:
        [pdf] = [document.pdf for document in typeset.documents]
        pdf.write_bytes(Pdf(pdf.read_bytes()).with_paper(dict.fromkeys(numbers, (0, 0, 9, 9))))
        assert len(batch.drawer.rasterize([pdf], numbers)) == len(numbers)
