import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imbench.latex.tree import _HANDLERS, Parse, read_formula, read_tree

LEAVES = [
    ["x", r"\mathit{x}", r"\text{$x$}"],
    ["y"],
    ["2", r"\mathrm{2}", r"\text{2}"],
    ["7"],
    [r"\alpha"],
    ["+", r"\mathbin{+}"],
    ["-"],
    [r"\leq", r"\le"],
    [r"\to", r"\rightarrow"],
    [r"\mathbf{x}", r"{\bf x}", r"\textbf{x}"],
    [r"\mathrm{x}", r"{\rm x}", r"\operatorname{x}"],
    [r"\mathcal{A}", r"{\cal A}"],
    ["A"],
]
FORMS = [
    ["%(a)s %(b)s", r"{%(a)s} \, {%(b)s}", r"%(a)s \quad \label{k} %(b)s"],
    [r"\frac{%(a)s}{%(b)s}", r"{%(a)s \over %(b)s}", r"\dfrac{%(a)s}{\textstyle %(b)s}"],
    ["z_{%(a)s}^{%(b)s}", "z^{%(b)s}_{%(a)s}", "{z}^{{%(b)s}}_{%(a)s}"],
    ["(%(a)s)^{%(b)s}", r"\left(%(a)s\right)^{%(b)s}", r"{\Big(%(a)s\Big)}^{%(b)s}"],
    [r"\sum_{%(a)s} %(b)s", r"\sum\nolimits_{%(a)s} %(b)s", r"\underset{%(a)s}{\sum} %(b)s"],
    [r"\sqrt[{%(a)s}]{%(b)s}", r"\root {%(a)s} \of {%(b)s}"],
    [r"\overline{%(a)s} %(b)s", r"{\overline{{%(a)s}}} %(b)s"],
    [
        r"\begin{bmatrix} %(a)s & 0 \\ 0 & %(b)s \end{bmatrix}",
        r"\left[ \begin{array}{lr} %(a)s & 0 \\[1ex] 0 & {%(b)s} \\ \end{array} \right]",
    ],
]
formulas = st.recursive(
    st.sampled_from(LEAVES),
    lambda part: st.tuples(st.sampled_from(FORMS), part, part),
    max_leaves=9,
)


def spell(formula, chance):
    if isinstance(formula, list):
        return chance.choice(formula) + " "
    spellings, a, b = formula
    return chance.choice(spellings) % {"a": spell(a, chance), "b": spell(b, chance)}


def with_a_symbol_changed(formula, chance):
    if isinstance(formula, list):
        return chance.choice([leaf for leaf in LEAVES if leaf != formula])
    parts, side = list(formula), chance.choice([1, 2])
    parts[side] = with_a_symbol_changed(parts[side], chance)
    return tuple(parts)


@settings(max_examples=300)
@given(formulas, st.randoms())
def test_a_rewrite_that_keeps_the_meaning_always_matches(formula, chance):
    assert read_tree(spell(formula, chance)) == read_tree(spell(formula, chance)) != ()


@settings(max_examples=300)
@given(formulas, st.randoms())
def test_a_changed_symbol_never_matches(formula, chance):
    changed = with_a_symbol_changed(formula, chance)
    assert read_tree(spell(formula, chance)) != read_tree(spell(changed, chance))


@settings(max_examples=1000)
@given(st.lists(st.sampled_from([*_HANDLERS, *["\\\\", r"\over", r"\end", *"{}[]^_&$'x\\%"] * 20])))
def test_any_soup_of_tokens_is_read_and_can_be_stored(tokens):
    for lenient in False, True:
        parse = read_formula(" ".join(tokens), lenient=lenient)
        assert all(piece.text for piece in parse.whole)
        assert Parse.from_bytes(parse.to_bytes()) == parse


@pytest.mark.parametrize(
    "opener",
    ["{", "x^{", r"\frac", r"\left(", r"\begin{matrix}", r"\sqrt[", r"\mbox{$", r"\mathop"],
)
def test_deep_nesting_is_refused(opener):
    assert read_tree(f"{opener} " * 1000 + "x") == ()
