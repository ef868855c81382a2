import json
import random
import unicodedata

import pytest

from imbench.latex.formula import Formula
from imbench.latex.tree import read_tree
from imbench.latex.unicode import spell_out
from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer
from imbench.renderers.tex.allow_list import is_allowed

SAME = [
    ("β ≤ 4π", r"\beta\leq 4\pi"),
    ("αx+Δy−εϵφϕ", r"\alpha x+\Delta y-\varepsilon\epsilon\varphi\phi"),
    ("Α+ο+µ+\u2126", r"\mathrm{A}+o+\mu+\Omega"),
    ("a≠b∉C≢d", r"a\neq b\notin C\not\equiv d"),
    (r"\frac αβ+x^π+\hat θ", r"\frac{\alpha}{\beta}+x^{\pi}+\hat{\theta}"),
    (r"\left⟨x\right⟩\big‖", r"\left\langle x\right\rangle\big\|"),
    ("x⁻¹²+aᵢⱼ+y₁ⁿ⁺¹+Aᵀ", "x^{-12}+a_{ij}+y_1^{n+1}+A^T"),
    ("x^2³+y²^3", "x^{23}+y^{23}"),
    ("f′(x)+g″+h^{′}+k^′+u′^2+v²′", r"f'(x)+g''+h'+k'+u'^2+v^{2\prime}"),
    ("40°+40^°+40^{°}+30°15′", r"40^\circ+40^\circ+40^\circ+30^\circ 15'"),
    ("25℃", r"25^\circ\mathrm{C}"),
    ("√2x+√12.5+√x+√π+√{ab}", r"\sqrt2x+\sqrt{12.5}+\sqrt x+\sqrt\pi+\sqrt{ab}"),
    ("√(1+√(x²))+∛8+√", r"\sqrt{1+\sqrt{x^2}}+\sqrt[3]{8}+\surd"),
    ("1½+x^¾", r"1\frac12+x^{\frac34}"),
    ("ℝⁿ𝐯𝑥𝒙𝔤ℒ𝖠𝚝𝟏ℎ", r"\mathbb R^n\mathbf vx\bm x\mathfrak g\mathcal L\mathsf A\mathtt t\mathbf1h"),
    ("𝛼𝜶𝜖𝛤", r"\alpha\boldsymbol\alpha\epsilon\varGamma"),
    ("（ａ＋１）＝｛５％｝，", r"(a+1)=\{5\%\},"),
    ("\\sin\u200bx\u00a0+\u3000\\cosｙ\u2009\ufeff", r"\sin x+\cos y"),
    ("①+⑫", r"\textcircled{1}+\textcircled{12}"),
    ("x\u0302+ẋ+v\u20d7+\\alpha\u0304+ŷ", r"\hat x+\dot x+\vec v+\bar\alpha+\hat y"),
    (r"G_{\text{RÜCK}}", r"G_{\text{R\"UCK}}"),
    (r"Ü+\text{çô ß}", r"\text{\"U}+\text{\c{c}\^o \ss}"),
    (r"\text{5 μm² ≤ ½, $α²$}", r"\text{5 $\mu$m$^2\leq\frac12$, $\alpha^2$}"),
    (r"\text{（a＜b）}", r"\text{(a$<$b)}"),
    (r"a–b\text{“c–d”}", r"a-b\text{``c--d''}"),
    (r"\begin{tabular}{c}α\end{tabular}²", r"\begin{tabular}{c}$\alpha$\end{tabular}^2"),
    (r"£5\text{©}", r"\pounds5\copyright"),
    ("Ⅱ", r"\mathrm{II}"),
    ("x % 速度 {\n+α", r"x+\alpha"),
    ("F_{合}+F_合+тр", r"F_{\text{合}}+F_{\mathrm{合}}+\text{тр}"),
    (r"\mathbf{Б}", r"\textbf{Б}"),
]
DIFFERENT = [
    ("x₂", "x^2"),
    ("x²", "x2"),
    ("ℝ", "R"),
    ("𝐯", "v"),
    ("①", "1"),
    ("√(a+b)", r"\sqrt a+b"),
    (r"\text{速度}", r"\text{速率}"),
    (r"\text{速度}=1", "=1"),
    ("1、2", "1,2"),
    ("й", "и"),
    (r"\text{ü}", r"\text{u}"),
    (r"\mathbf{Б}", "Б"),
    ("x\u0359", "x"),
]


@pytest.mark.parametrize(("written", "latex"), SAME)
def test_unicode_is_its_latex(written, latex):
    assert read_tree(written) == read_tree(latex) != ()
    assert read_tree(unicodedata.normalize("NFD", written)) == read_tree(latex)


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_other_characters_are_other_formulas(one, other):
    assert read_tree(one) != read_tree(other)


def test_a_character_without_a_command_is_named_by_itself():
    assert [piece.text for piece in read_tree(r"\text{速}、ж")] == ["速", "、", "ж"]


def test_the_shared_answers(shared):
    lines = (shared / "expected/answers.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [row for row in map(json.loads, lines) if row["kind"] == "unicode"]
    verdicts = [read_tree(row["reference"]) == read_tree(row["prediction"]) for row in rows]
    assert verdicts == [row["same"] for row in rows] != []


def test_any_text_becomes_ascii():
    chance = random.Random(0)
    pieces = [*"{}^_$\\%() x1√²₁′°α速\u0302\u0338\udc80\u200b", r"\text", r"\label", "\n"]
    for _ in range(2000):
        stray = chr(chance.randrange(0x80, chance.choice([0x3400, 0x1F200])))
        text = "".join(chance.choices([*pieces, stray, stray], k=8))
        assert spell_out(text).isascii()
        assert all(piece.text for piece in read_tree(text))


def test_what_is_spelt_out_compiles_under_standard():
    protocol = load_protocol("standard")
    sources = [protocol.tex(written) for written, _ in SAME]
    assert all(map(is_allowed, sources))
    with open_renderer(protocol.template) as renderer:
        assert [render.error for render in renderer.render(sources)] == [""] * len(sources)


def test_other_scripts_need_only_amsmath_and_differ_in_their_pixels():
    protocol = load_protocol("icml2017")
    formulas = [rf"x_{c}+\text{{{c}}}" for c in "速率、。жз한😀"]
    assert [protocol.tex(formula) for formula in formulas] == formulas
    with open_renderer(protocol.template) as renderer:
        renders = renderer.render(Formula(f, protocol.notation).ascii_tex for f in formulas)
    assert not any(render.error for render in renders)
    assert len({render.visible.digest for render in renders}) == len(formulas)
