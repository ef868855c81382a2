import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbench.metrics.cdm.colouring import MAX_TOKENS, colour, colour_of
from imbench.metrics.cdm.matching import canonical
from imbench.metrics.cdm.preparation import prepare
from imbench.metrics.cdm.words import NoBoxesError
from imbench.renderers.tex.allow_list import is_allowed

PIECES = r"""x { } { } ^ _ & \\ [ ] ( ) \left \frac \sqrt \hat \mathrm \phantom \big \overset \%
\multicolumn \cmidrule \begin{tabular} \begin{matrix} \end{matrix} \rule \string \lefteqn 面"""


@pytest.mark.parametrize(
    ("formula", "prepared"),
    [
        (r"\sqrt[3]x+5\%", r"\sqrt [ 3 ] x + 5 \%"),
        (r"\sin\tanh\lim", r"\sin \operatorname { t a n h } \operatorname* { l i m }"),
        (r"\rule{1cm}{.5pt}", r"\rule { 1 cm } { 0.5 pt }"),
        (
            r"\begin{align*}a&=b\\\end{align*}",
            r"\begin{array} { r l } { a } & { { } = b } \end{array}",
        ),
        (
            r"\begin{pmatrix}&b\\&\\\hline c\end{pmatrix}",
            r"\left( \begin{array} { l l } & { b } \\ { \hline c } \end{array} \right)",
        ),
        (r"\left(5\%", r"\left(5<PERCENTAGETOKEN>"),
        ("面积，x", r"\text { 面 积 } , x"),
    ],
)
def test_preparation(formula, prepared):
    assert prepare(formula) == prepared


@pytest.mark.parametrize(
    ("formula", "tokens"),
    [
        (r"\hat\mathbf x_i\ldots\log", r"\hat x i . . . l o g"),
        (r"\bigl(\phantom{a}\hspace{1cm}\bigr\}", r"\bigl( \hspace{1cm} \bigr\}"),
        (r"\sqrt{\frac{a}{b}+c}", r"\sqrt \frac a b +"),
        (r"\textcolor{red}{x}\overset ab", "x a b"),
    ],
)
def test_tokens(formula, tokens):
    assert colour(formula).tokens == tuple(tokens.split())


def test_colours_are_distinct_and_never_black_or_white():
    colours = set(map(colour_of, range(MAX_TOKENS)))
    assert len(colours - {(0, 0, 0), (255, 255, 255)}) == MAX_TOKENS


def test_aliases():
    tokens = r"\left( \Bigl\langle \bigcup \left< \leftarrow \varphi \widehat \right\Vert"
    forms = r"( \langle p \langle \leftarrow \phi \hat \|"
    assert list(map(canonical, tokens.split())) == forms.split()


def test_the_allow_list_sees_what_rewriting_has_built():
    assert is_allowed(colour(r"\frac{\upalpha}{\sin x}").source)
    assert not is_allowed(colour(r"\left x \in\lefteqn" + "put").source)
    assert not is_allowed(r"\mathcolor[RGB]{\relax}{x}")


@pytest.mark.parametrize("piece", [r"\hat ", r"\sqrt { ", r"\sqrt [ ", r"\mathrm { "])
def test_deep_nesting_is_refused(piece):
    with pytest.raises(NoBoxesError, match="Nested"):
        colour(piece * 1500 + "x" + " }" * 1500)


@given(st.lists(st.sampled_from(PIECES.split())).map(" ".join) | st.text())
def test_each_token_gets_one_colour(formula):
    with suppress(NoBoxesError):
        coloured = colour(formula)
        found = re.findall(r"\\mathcolor\[RGB\]\{(\d+),(\d+),(\d+)\}", coloured.source)
        assert sorted(tuple(map(int, rgb)) for rgb in found) == list(
            map(colour_of, range(len(coloured.tokens)))
        )
