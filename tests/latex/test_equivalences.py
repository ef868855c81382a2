"""Model-labelled spellings that the parser reads as one, with near ones that it keeps apart."""

from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imbench.latex.tokens import tokens_of
from imbench.latex.tree import parse, read_as_written
from imbench.latex.tree.atoms import MOVED_SLASH
from imbench.latex.web import close_up_primes
from imbench.metrics.trees.metrics import compare_trees

# "==" joins spellings of one formula; "!=" joins formulas that all differ.
PAIRS = r"""
40000 == 40\,000 == 40\;000 == 40~000 == 40\ 000 == 40\hspace{1pt}000 == 40\mkern3mu000
1\quad 2 == 1\qquad 2 == {1}&{2} == 1\hspace{1cm}2 == 1\kern 2em 2 == 1\ \ \ 2 == \text{1\quad 2}
1\quad 2 == \begin{aligned}1&&2\end{aligned} == 1\text{\quad}2 == 1\quad\mathrm{2}
1\quad 2 == 1\hspace{\fill}2 == 1\quad\phantom{x}2 == \left.1\right.\quad\large 2
123 != 1\quad 23 != 12\quad 3 != 1\quad 2\quad 3
1.5 != 1\quad .5 != 1.\quad 5
x^2\quad 3,\quad 4 == x^{2}3,4 == x^{2\quad}3,4
\begin{cases}1&0<x\\2&x\end{cases} != \begin{cases}10<x\\2&x\end{cases}
y ' ' == y'' == y^{\prime\prime}
x=1 == x=1\cdots\cdots(7) == x=1......(7) == x=1\dots\ldots\quad(7) == x=1……⑦ == x=1\tag{7}
x=1\tag{7} == x=1\cdots\cdots\tag{7} == x=1\quad\cdots\,\cdots\cdot(7) == x=1,\ldots\ldots(7).
x=1\cdots\cdots(7) != x=1\cdots\cdots(8) != x=1\cdots(7) != x=1\cdots\cdots(n) != x=1(7)
a\\b == \begin{aligned}&a\cdots\cdots(1)\\&b&\cdots\cdots(2)\end{aligned}
a != a\cdots\cdots != a\cdots\cdots(2)b != a\cdots(2)
1+\tag{2} != 1+\cdots\cdots\tag{2}
y^* == y^{^*} == y^{{}^{*}} == y^{^{^{*}}}
x_{a_1}^2 == x_{_{a_1}}^{^2}
y^{a*} != y^{a^*} != y^{^a*} != y^{^{a^*}b} != y_{a*} != y^{_{a*}}
\iint_D == \int\!\!\int_D == \int\int_D
\iiint == \int\!\!\int\!\!\int == \iint\!\int
\int != \iint != \iiint != \int_a\int != \iint_a
a\ll b == a<<b == a<\!\!<b
a\parallel b == a//b == a/\!/b == a/\!\!\!/b == a\mathrel{/\mkern-5mu/}b
\overparen{PQ} == \overset{\frown}{PQ} == \stackrel{\frown}{PQ} == \mathop{PQ}\limits^{\frown}
\overparen{PQ} != \hat{PQ} != \underset{\frown}{PQ} != PQ^\frown != \overset{\frown}{P}Q
\vec{a}_1 == \stackrel{\rightarrow}{a}_1 == \overset{\to}{a_1}
a\lesssim b == a\stackrel{<}{\sim}b == a\underset{\sim}{<}b
\mathbb{R}^n == I\!\!R^n == {\rm I\!R}^n
11 != 1\!\!1 != 1\quad 1
\not{k}_1 == k\!\!\!/_1 == \slashed{k}_1 == \slashed{k_1} == {k\!\!\!\slash}_1 == /\!\!\!k_1
\not k == k\hspace{-0.2cm}/ == k\kern-.5em/ == \rlap{/}k == k\llap/ == \not\!k == k\!\!\!{/}
\not{\hat p} == \hat{p}\!\!\!/ == \slashed{\hat p}
k/p != k\!\!\!/p != k\not p != kp != \slashed{kp}
a/b == a\!/\!b
x^2/2 == x^2\!\!/2
R_0^2 == {R_0}^2 == R_0{}^2
R_a^{-1/2} == {R_a}^{-1/2}
x_i' == {x_i}' == {x'}_i == x_i{}^\prime
x_1'^2 == {x_1'}^2 == {x_1}^{\prime 2} == {{x_1}'}^2
T_a^b != {T_a}^b != {T^b}_a
L_1{}^0 != L^0{}_1
R_0{}^1{}_2 != R_0^1{}_2
{x_1^2}^3 != x_1^{23}
\hat{a_i} == \hat{a}_i
\dot{\vec{r_{i_1}}}^2 == \dot{\vec r}_{i_1}^2
\hat{a^2} != \hat{a}^2 != \hat{a_i^2} != \hat{a}_i^2
\overline{a_i} != \overline{a}_i
\vec{AB_1} != \vec{AB}_1
\hat{a_i}_j != \hat{a}_{ij}
"""


@pytest.mark.parametrize("line", PAIRS.strip().splitlines())
def test_pairs(line):
    same = " == " in line
    for pair in combinations(line.split(" == " if same else " != "), 2):
        assert compare_trees(*pair).equal == same, pair


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("l n x", r"\ln x", True),
        ("5cm", r"5\,\mathrm{cm}", True),
        (r"\underset{k}{lim}", r"\lim_k", True),
        (r"\upmu\text{a-b}", r"\mu a-b", True),
        (r"\mathbf{x}", r"\boldsymbol{x}", True),
        (r"\mathbb{R}", "R", False),
        (r"\mathcal{L}", "L", False),
        (r"\uparrow\upsilon", r"\uparrow v", False),
    ],
)
def test_handwriting_has_no_upright_font(a, b, same):
    assert parse(tokens_of(a)) != parse(tokens_of(b))
    assert (parse(tokens_of(a), upright=False) == parse(tokens_of(b), upright=False)) == same


def test_spaced_primes_are_closed_up_for_tex():
    assert close_up_primes("y ' ' ' ^ { 2 } + z ' _ 1") == "y '''^ { 2 } + z ' _ 1"


def test_a_formula_can_be_read_before_the_equivalences():
    tree, faults = read_as_written(tokens_of("a<<b"))
    assert ([piece.text for piece in tree], faults) == (["a", "<", "<", "b"], 0)


PARTS = r"""1 . k { } _ ^ ' / & \\ \quad \!\!\! \, \hspace{-1em} \kern \hat \slashed \overset \frown
\cdots\cdots (1) \tag \not \int < {} \text \unknown \llap \begin{cases} \end{cases} \bra"""


@settings(max_examples=500, derandomize=True)
@given(st.lists(st.sampled_from(PARTS.split()), max_size=14), st.booleans())
def test_any_mix_of_these_parts_is_read(parts, lenient):
    tree = parse(tokens_of(" ".join(parts)), lenient=lenient).whole
    assert MOVED_SLASH not in [piece.text for piece in tree]
