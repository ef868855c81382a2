import random
import re
from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbench import Scorer
from imbench.latex.lossless import lex, normalize
from imbench.latex.text_rules import prevailing_style, style_of
from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer

PIECES = [*"ab1^_{}[]' %é", r"\frac", r"\sqrt", r"\alpha ", r"\text{a b}", r"\ ", r"\\", r"\left("]
formulas = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("x^2_i", "x _ { i } ^ { 2 }"),
        ("f'^2_i", "f ' ^ { 2 } _ { i }"),
        (r"\alpha x^\frac12", r"\alpha x ^ { \frac { 1 } { 2 } }"),
        (r"\sqrt[3]8", r"\sqrt [ 3 ] { 8 }"),
        (r"x^\unknown{a}", r"x ^ \unknown { a }"),
        (r"x_\text{a  b}=50\%", r"x _ { \text {a b} } = 5 0 \%"),
        (r"\left (\begin {matrix}面\end{matrix}", r"\left( \begin{matrix} 面 \end{matrix}"),
        (r"x^\rightarrow", r"x ^ { \rightarrow }"),
        ("{x^2", "{ x ^ 2"),
    ],
)
def test_the_normal_form(text, normal):
    assert normalize(text) == normal


@given(formulas)
def test_it_only_adds_braces_and_is_stable(text):
    normal = normalize(text)
    before, after = Counter(lex(text)), Counter(lex(normal))
    assert not before - after and set(after - before) <= {"{", "}"}
    assert normalize(normal) == normal


def test_deep_nesting_is_only_cut_into_tokens():
    assert normalize("{" * 5000 + "x^2" + "}" * 5000) == "{ " * 5000 + "x ^ 2" + " }" * 5000


@pytest.mark.parametrize(
    ("texts", "style"),
    [
        ([r"\left( \begin{array} { c } 1 2pt -- <unk>", "x ^ 2", "x^2"], "spaced"),
        (["a + b", r"\sin x", "x^2"], "ordinary"),
        (["a + b", "x", ""], None),
    ],
)
def test_styles(texts, style):
    assert prevailing_style(map(style_of, texts)) == style


SPELLINGS = [
    *(rf"\{name}{{a b}}" for name in ["text", "textsl", "textsc", "textmd", "makebox", "rlap"]),
    *(r"\makebox[2cm][l]{a b}", r"\framebox{a b}", r"\raisebox{1pt}{a b}", r"\parbox{2cm}{a b}"),
    *(r"\colorbox{red}{a b}", r"\hbox to 2cm{a b}", r"\textsuperscript{a b}", r"\verb|a b|"),
    *(r"\begin{tabular}{c}a b\end{tabular}", r"\char 6 5", r"\text{ a }", r"\text a", "a%b\nc"),
    *(r"\frac{a}{b}", r"\hat{a}", r"\frac{\hat{a}}{b}", r"\sqrt[3]{a}", r"\mathrm{a b}", "f'"),
    *("x^{a}_{b}", r"x^{\mathrm{a}}", r"x_{\textsc{a b}}", r"a\ b", r"\left( a \right)"),
]


def respelt(formula, draw):
    """Add and drop spaces and braces at random, which may or may not change the picture."""
    for _ in range(draw.randrange(3)):
        formula = draw.choice(
            [
                re.sub(r"\s", lambda m: draw.choice([m[0], "", " "]), formula),
                re.sub(r"\{(\w|\\hat\{a\})\}", lambda m: draw.choice([m[0], f" {m[1]}"]), formula),
                re.sub(r"[{}]", lambda m: draw.choice([m[0], f" {m[0]} "]), formula),
            ]
        )
    return formula


def test_formulas_with_equal_tokens_have_equal_pixels():
    draw, groups = random.Random(0), defaultdict(set)
    for formula in SPELLINGS:
        for text in {respelt(f"{formula} z", draw) for _ in range(30)}:
            groups[tuple(normalize(text).split())].add(text)
    with open_renderer(load_protocol("standard").template) as renderer:
        renders = renderer.submit(text for texts in groups.values() for text in texts)
        for texts in groups.values():
            assert len({renders[t].picture for t in texts if not renders[t].error}) <= 1, texts
    assert sum(len(texts) > 1 for texts in groups.values()) > len(SPELLINGS)


def test_spaces_count_in_a_preambles_own_text_command(tmp_path):
    preamble = r"\documentclass{article}\newcommand{\word}[1]{\mbox{#1}}"
    path = tmp_path / "own.toml"
    keys = "format = 1\nname = 'own'\nversion = 1\nmetrics = ['bleu']"
    path.write_text(f"{keys}\n[render]\npreamble = '{preamble}'")
    scores = Scorer(path, ["exact_match"]).score(
        [r"\word{ab}", r"\word {a b}"], [r"\word{a b}"] * 2
    )
    assert scores.rows["exact_match"] == [False, True]
