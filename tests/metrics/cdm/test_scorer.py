import subprocess
import sys
from dataclasses import replace

import pytest

from imbench.errors import SetupError
from imbench.metrics.cdm import documents
from imbench.metrics.cdm.colouring import colour
from imbench.metrics.cdm.documents import PAPERS, document
from imbench.metrics.cdm.metrics import CDM, CDM_EXACT, open_cdm
from imbench.metrics.pair import Pair
from imbench.renderers import renderer
from imbench.renderers.renderer import open_renderer


@pytest.fixture(scope="module")
def cdm(session_cache):
    with open_cdm() as opened:
        yield opened


def score(cdm, *pairs):
    return cdm.score(pairs)


def test_scores_are_the_official_tools(cdm, expected):
    rows = expected("cdm")
    scores = score(cdm, *((row["reference"], row["prediction"]) for row in rows))
    got = [(None,) * 3 if s.reference_fault else (s.f1, s.recall, s.precision) for s in scores]
    recorded = [(row["f1"], row["recall"], row["precision"]) for row in rows]
    assert sum(a == b for a, b in zip(got, recorded, strict=True)) >= 0.99 * len(rows)


@pytest.mark.filterwarnings("error")
def test_what_it_forgives_and_what_it_does_not(cdm):
    cases = {
        (r"\left(a+b\right)", "(a+b)"): 1,
        ("3^{5}", "3_{5}"): 1,
        ("a+b", r"a+\nosuchmacro b"): 1,
        ("a+b+c", "a+b\r\n+c\r\n"): 1,
        ("E=mc^{2}", "E=mc^{3}"): 0.8,
        (r"\frac{a}{b}", r"\frac{b}{a}"): 0.333,
        (r"\frac{a}{b}", r"\frac{a}{b"): 0,
        ("a", ""): 0,
    }
    assert [s.f1 for s in score(cdm, *cases)] == list(cases.values())


def test_a_reference_without_boxes_scores_nothing_and_says_why(cdm):
    tall = r"\begin{array}{c}" + r"x\\" * 60 + r"\end{array}"
    references = ["", r"\frac{a}{b", r"\;", tall, "x" * 20_001, "x" * 5801]
    for result in score(cdm, *((text, text) for text in references)):
        pair = Pair("", "", "", {"boxes": result})
        assert result.reference_fault
        assert (CDM.statistics(pair), CDM_EXACT.statistics(pair)) == ((0, 1), (False, 1))
        assert not CDM_EXACT.reachable(pair)


def test_long_formulas_and_tables_get_their_own_documents(cdm):
    def grid(rows, last):
        return r"\begin{matrix}" + ("x" * 50 + r"\\") * rows + last + r"\end{matrix}"

    table = r"\begin{tabular}{cc}\multirow{2}{*}{$a$} & $b$ \\ \cline{2-2} & $%s$ \end{tabular}"
    long, longer, tabular = score(
        cdm,
        (grid(13, "y" * 50), grid(13, "z" * 50)),
        (grid(27, "y" * 50), grid(27, "z" * 50)),
        (table % "c", table % "d"),
    )
    assert (long.f1, longer.f1) == (round(13 / 14, 3), round(27 / 28, 3))
    assert tabular.f1 == 0.667


def test_chinese_is_scored(cdm):
    same, other = score(cdm, (r"\text{面积}=ab", "面积=ab"), ("面积=ab", "体积=ab"))
    assert (same.f1, other.f1) == (1, 0.8)


@pytest.mark.parametrize("pair", [("面=a", "a"), ("a", "面a")])
def test_without_the_cjk_package_a_chinese_formula_stops_the_run(monkeypatch, cdm, pair):
    monkeypatch.setattr(
        "imbench.metrics.cdm.metrics.CHINESE_FILES", ("amsmath.sty", "nosuchpackage.sty")
    )
    with open_cdm() as lacking:
        assert score(lacking, ("a", "a"))[0].f1 == 1
        with pytest.raises(SetupError, match="apt install latex-cjk-chinese"):
            score(lacking, pair)


def test_an_array_that_an_older_latex_would_loop_on_fails_at_once(cdm, arrays_loop):
    ruled = r"\begin{array}{ccc}a&b&c\\ \hline A_{23}&d&e\\ \hline f&g&h\end{array}"
    [result] = score(cdm, (ruled, "a"))
    assert result.reference_fault == (r"Misplaced \noalign." if arrays_loop else "")


def test_larger_paper_puts_the_ink_where_geometry_would(cdm):
    source, paper = colour("x^2+" * 30 + r"\frac{a}{b}").source, PAPERS[1]
    template = document()
    own = replace(
        template,
        preamble=template.preamble.replace("a5paper", "a4paper"),
        paper_mm=(paper.width_mm, paper.height_mm),
        reset=r"\imbenchreset",
    )
    with open_renderer(own) as renderer:
        [expected] = renderer.render([source])
    large, after = cdm.renderer("plain").render([paper.holding(source), source + "{}"])
    assert large.boxes == expected.boxes != after.boxes
    assert after.boxes == cdm.renderer("plain").render([source])[0].boxes


def test_a_missing_package_stops_the_run_with_the_fix(monkeypatch):
    monkeypatch.setattr(documents, "_PACKAGES", documents._PACKAGES.replace("upgreek", "nogreek"))
    with pytest.raises(SetupError, match=r"nogreek\.sty.*texlive-latex-extra"), open_cdm():
        pass


def test_boxes_come_back_from_the_cache(cdm, monkeypatch):
    pairs = [("p+q+r", "p+q-r"), ("p", r"\nosuchmacro")]
    first = score(cdm, *pairs)
    monkeypatch.delattr(renderer.BatchRenderer, "render")
    with open_cdm() as again:
        assert score(again, *pairs) == first


def test_scipy_is_not_imported_until_cdm_is_scored():
    code = "import sys, imbench.metrics.catalog, imbench.metrics.cdm.metrics\n"
    code += "sys.exit('scipy' in sys.modules or 'skimage' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_chinese_comes_out_the_same_shared_as_alone(cdm):
    formulas = (
        "面积=ab",
        r"v_{最大值}=\frac{路程}{时间}",
        r"速度\nosuch、。",
        r"\text{当}x",
        "x_{面}&积",
    )
    sources = [colour(formula).source for formula in formulas]
    batch_renderer = cdm.renderer("chinese").batch_renderer
    together = batch_renderer.together(sources)
    assert len(together) >= 4
    assert together == batch_renderer.apart(list(together))


def test_chinese_on_short_paper_has_the_boxes_of_a_whole_page(cdm, monkeypatch):
    formulas = "面积=ab", r"v_{最大值}=\frac{路程}{时间}", r"\frac{1}{\frac{2}{\frac{分子}{分母}}}"
    sources = [colour(formula).source for formula in formulas]
    batch_renderer = cdm.renderer("chinese").batch_renderer
    assert batch_renderer.drawer.uses_glyphs
    short = batch_renderer.together(sources)
    monkeypatch.setattr(batch_renderer.drawer, "uses_glyphs", False)
    assert len(short) == 3 and short == batch_renderer.together(sources)
