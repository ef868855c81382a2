import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from imbench.formats.pages import Page, formulas_in
from imbench.latex.pages.rules import MAX_PAGE_CHARACTERS, NEXT_REPEAT
from imbench.latex.tokens import tokens_of
from imbench.manifests.dataset import Sample
from imbench.manifests.layouts.pages import page_rows
from imbench.scoring.page_matching import (
    MAX_REFERENCES,
    RULES,
    PageTooLargeError,
    match_page,
)

made = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("made_pages.py"))))
ALIGNED = r"\begin{aligned} f(x) &= (x+1)^2 \\ &= x^2+2x+1 \end{aligned}"
A, B = "E=mc^2", r"p=\frac{h}{\lambda}"


def match(references, markdown, *hints):
    samples = [Sample("", "", text, text, tool_hints=hints) for text in references]
    return match_page(samples, markdown, RULES["standard"])


def verdicts(references, markdown, *hints):
    return list(map(made.same, references, match(references, markdown, *hints).answers))


@pytest.mark.parametrize(
    "markdown",
    [
        f"$${B}$$ and then $${A}$$",
        f"so ${A}$ and ${B}$",
        rf"$${A} \\ {B}$$",
        rf"$${A}, \qquad {B}$$",
        rf"$${A}; \; {B}$$",
        rf"$${A}, {B}$$",
        *(f"$${A}{space}{B}$$" for space in (" ", ". ", "\\ ", "~", ",", r"\,")),
        r"$$p = \frac { h } { \lambda } { E } = m c ^ { 2 }$$",
        f"$$\n{A}\n{B}\n$$",
        rf"$${A} \text{{ and }} {B}$$",
        rf"$${A} \; . \quad \text{{and}} \quad {B}$$",
        rf"$${A} \quad \text{{and}} \quad {B}$$",
        rf"$$\begin{{array}}{{ll}} {A} & {B} \end{{array}}$$",
        rf"$$\begin{{array}}{{l}} {{{A}}} \\ {{{B}}} \end{{array}}$$",
        rf"$$\displaylines{{{A} \\ {B}}}$$",
        rf"$$\eqalign{{&{A} \cr &{B} \cr}}$$",
        rf"$${{\displaystyle {{\begin{{array}}[]{{@{{}}l}} {A} \\ {B} \end{{array}}}}.}}$$",
        rf"$$\begin{{aligned}}[t] &{A} \\ &{B} \end{{aligned}} \quad (1)$$",
        r"\begin{align} E&=mc^2 \tag{1} \\[2pt] p&=\frac h\lambda \tag{2} \end{align}",
        rf"\begin{{equation}}\label{{a}}\begin{{split}}{A} \\ {B}\end{{split}}\end{{equation}}",
        rf"$$\tag{{1}} \begin{{gathered}} {A} \\ {B} \end{{gathered}} \nonumber$$",
        rf"$$\begin{{gathered}} {A} \\ {B} \end{{gathered}} \, . \eqno(1)$$",
        rf"$$\begin{{array}}{{r}}{{\begin{{array}}{{l}} {A} \\ {B} \end{{array}}}}\end{{array}}$$",
        rf"$${A}$$ $$\tag{{1}}$$ $${B}$$ $$(2)$$",
    ],
)
def test_order_joining_and_writing_inline_cost_nothing(markdown):
    assert verdicts([A, B], markdown) == [True, True]
    assert not match([A, B], markdown).surplus


@pytest.mark.parametrize(
    ("reference", "markdown"),
    [
        (ALIGNED, "$$f(x)=(x+1)^2$$\n\n$$=x^2+2x+1$$"),
        (ALIGNED, "$$f(x)$$ $$=(x+1)^2$$\n(3)\n$$=x^2+2x+1$$"),
        ("f(x)=(x+1)^2", "$$f(x)$$ $$=(x+1)^2$$"),
        (r"a=1,\qquad b=2", "$$a=1,$$ $$b=2$$"),
        ("a=1, b=2", "$a=1$, $b=2$"),
        (ALIGNED, "$$f(x)=(x+1)^2$$\n\n$$(3)$$\n\n$$=x^2+2x+1$$"),
        (ALIGNED, "$$f(x)=(x+1)^2 \\qquad (3)$$\n\n**(A.4)** and so\n\n$$=x^2+2x+1$$"),
        (r"a=1 \quad\mathrm{and}\quad b=2", "$$a=1$$\n\nand\n\n$$b=2$$"),
        (r"f>0, \text{ for all } x", "$f>0$, for all $x$"),
        (ALIGNED, "$$f(x)=(x+1)^2$$ $(3)$\n\n$$=x^2+2x+1$$"),
        ("a=1, b=2", "$a=1$ \N{FULLWIDTH COMMA} $b=2$"),
        (ALIGNED, "$$f(x)=(x+1)^2$$ (II.3)\n\n$$=x^2+2x+1$$"),
        ("x = y", "So $x$ = $y$."),
        ("a+b<-c", "$a$ + $b$ &lt; -$c$"),
    ],
)
def test_a_split_formula_is_put_together_as_the_reference_is_laid_out(reference, markdown):
    found = match([reference], markdown)
    assert tokens_of(found.answers[0]) == tokens_of(reference)
    assert len(found.spans[0]) > 1
    assert not found.surplus


@pytest.mark.parametrize(
    "between",
    [
        '</p>\n<p block-type="Equation">',
        '\n\n<span id="page-1-0"></span>',
        "\n>\n> ",
        "\n- ",
        " {#eq:one}\n\n",
        "\\\n&nbsp;",
        "\n\n<|ref|>equation<|/ref|><|det|>[[1, 2, 3, 4]]<|/det|>\n",
    ],
)
def test_markup_may_stand_between_pieces_and_is_no_punctuation(between):
    assert verdicts([ALIGNED], f"$$f(x)=(x+1)^2$${between}$$=x^2+2x+1$$") == [True]
    assert verdicts(["a=1, b=2"], f"$$a=1$${between}$$b=2$$") == [False]


@pytest.mark.parametrize(
    ("reference", "markdown"),
    [
        (r"\displaylines{a=1 \cr b=2}", "$$a=1$$ $$b=2$$"),
        (r"{\displaystyle {\begin{aligned}a&=1 \\ b&=2\end{aligned}}}", "$$a=1$$ $$b=2$$"),
        (r"\alpha \in A", "$\\alpha$ \N{ELEMENT OF} $A$"),
        (r"\begin{split} a&=1 \\ b&=2 \end{split} \label{one}", "$$a=1$$ $$b=2$$"),
        (r"x=1 \leqno(2.13)", "$$x=1$$"),
        (ALIGNED, "| $f(x)=(x+1)^2$ | |\n|---|---|\n| $=x^2+2x+1$ | (2) |"),
        (ALIGNED, "<tr><td>$f(x)$</td><td>$=(x+1)^2$</td></tr><tr><td>$=x^2+2x+1$</td></tr>"),
    ],
)
def test_a_formula_is_found_in_another_layout(reference, markdown):
    assert verdicts([reference], markdown) == [True]


@pytest.mark.parametrize("hints", [(), ("stretch",)])
def test_an_escaped_pipe_in_a_table_is_read_as_the_reference_needs(hints):
    bars, norm = "|x|", r"\|x\|"
    assert verdicts([bars], f"| ${norm}$ |", *hints) == [True]
    assert verdicts([norm], f"| ${norm}$ |", *hints) == [True]
    assert verdicts([bars, norm], f"| ${norm}$ |\n\nSo ${bars}$", *hints) == [True, True]
    assert verdicts([bars, norm], rf"| ${norm}$ | $\\|x\\|$ |", *hints) == [True, True]
    assert verdicts([bars], f"So ${norm}$", *hints) == [False]
    assert verdicts([norm], f"| ${bars}$ |", *hints) == [False]


@pytest.mark.parametrize("number", ["(2.13)", "(A.1)", "(3-1)", "(1')", "(*)", r"\text{(iv)}"])
def test_an_equation_number_costs_nothing(number):
    for gap in r"\quad", r"\hfill", r"\ \ \ ", r"\hspace{2cm}":
        assert verdicts([f"x=1 {gap} {number}"], "$$x=1$$") == [True]
        assert verdicts(["x=1"], f"$$x=1 {gap} {number}$$") == [True]
    for markdown in (
        rf"$${number} \quad {A}$$ $${B}$$ $${number}$$",
        rf"\begin{{align}} {A} && {number} \\ {B} && {number} \end{{align}}",
    ):
        assert verdicts([A, B], markdown) == [True, True]
        assert not match([A, B], markdown).surplus
    assert verdicts([A], f"$${number} {A}$$") == verdicts([A], f"$${A} {number}$$") == [False]
    assert verdicts([rf"{A} \tag{{7}}"], f"$${A} && {number}$$") == [False]


def test_a_number_after_one_ampersand_must_follow_a_whole_statement():
    lines = r"x=1 & (1.10) \\ y=2 & (1.11)"
    assert verdicts(["x=1", "y=2"], rf"\begin{{array}}{{lr}}{lines}\end{{array}}") == [True, True]
    cases = r"\begin{cases} x=1 \\ y=2 \end{cases}"
    assert verdicts([cases], rf"\begin{{cases}}{lines}\end{{cases}}") == [True]
    column = r"A=\begin{pmatrix} x \\ y \end{pmatrix}"
    assert verdicts([column], r"$$A=\begin{pmatrix} x & (1) \\ y & (2) \end{pmatrix}$$") == [False]
    assert verdicts(["a+b="], "$$a+b = & (1)$$") == [False]


def test_a_formula_cut_from_a_display_keeps_a_comma_only_if_it_is_its_own():
    assert match(["a=1,", "b=2", "c=3"], r"$$a=1,\quad b=2,\quad c=3$$").answers == [
        "a=1,",
        "b=2",
        "c=3",
    ]


@pytest.mark.parametrize(
    ("reference", "markdown"),
    [
        (A, rf"$${A} \quad z$$"),
        (A, rf"$${A}, \quad c=1$$"),
        (A, f"$${A} z$$"),
        (A, f"$${A} c=1$$"),
        (A, rf"$${A} \\ =1$$"),
        ("x", "$x, y$"),
        ("xy", "$x$ and $y$"),
        ("xy", "$x$ = $y$"),
        ("xy", "| $x$ | $y$ |"),
        ("x=y", "$x$ < $y$"),
        ("x-y", "- $x$\n- $y$"),
        (ALIGNED, "$$=x^2+2x+1$$ $$f(x)=(x+1)^2$$"),
        (r"\begin{matrix} 1&2 \\ 3&4 \end{matrix}", "$$12$$ $$34$$"),
        (A, rf"$${A} \text{{ or }} 0$$"),
        (r"a=1 \text{ and } b=2", "$$a=1$$ or $$b=2$$"),
        ("a=1, b=2", "$a=1$ $b=2$"),
        (ALIGNED, "$$f(x)=(x+1)^2$$"),
        (r"\begin{matrix} 1&2 \\ 3&4 \end{matrix}", r"$$\begin{matrix} 1&2&3&4 \end{matrix}$$"),
    ],
)
def test_cutting_and_joining_mend_no_error(reference, markdown):
    assert verdicts([reference], markdown) == [False]


def test_a_space_is_cut_only_where_a_reference_starts_or_ends():
    assert verdicts([A, "a+b=c", B], f"$${A} a + b = d {B}$$") == [True, False, True]
    assert verdicts([A, "-x=1"], f"$${A} -x=1$$") == [True, True]
    assert verdicts([A, "x+y=1"], rf"$${A} \bar x+y=1$$") == [True, False]
    assert match(["f(x)"], "$$f(x) = a + b + c + d$$").answers == [""]
    assert match(["a+b"], "$$g ( a + b ) = c + d + e$$").answers == [""]


def test_many_similar_fragments_are_shared_out_with_no_search():
    """A search among whole offers did not finish on this page."""
    references = [r" \\ ".join(["a=b"] * (1 + i * i % 7 % 4)) for i in range(250)]
    spans = [span for one in match(references, "$$a=b$$\n" * 250).spans for span in one]
    assert len(spans) == len(set(spans)) > 200


def test_no_part_serves_twice():
    assert sorted(verdicts([A, A], f"$${A}$$")) == [False, True]
    assert verdicts(["f(x)=(x+1)^2", ALIGNED], f"$${ALIGNED}$$") == [False, True]
    assert verdicts(["f(x)", ALIGNED], "$$f(x)$$ $$=(x+1)^2$$ $$=x^2+2x+1$$") == [False, True]


def test_an_unrelated_formula_is_surplus_and_no_answer():
    found = match([A], f"$${B}$$ and $y$")
    assert (found.answers, found.spans) == ([""], [[]])
    assert [formula.text for formula in found.surplus] == [B]


@pytest.mark.parametrize("between", ["$$ $$", r" \\ "])
def test_guesses_are_surplus(between):
    found = match([A], "$$" + between.join(["E=mc^3", A, "F=mc^2"]) + "$$")
    assert found.answers == [A]
    assert len(found.surplus) == 2


def test_repeated_formulas_are_told_apart_by_their_neighbours():
    references = ["x", A, "x", B, "x"]
    assert verdicts(references, f"$x$ a ${A}$ b ${B}$ c $x$") == [True, True, False, True, True]
    assert verdicts(["x"] * 3, "$x$ a $z$ b $x$") == [True, False, True]


@pytest.mark.parametrize(
    ("markdown", "right"),
    [
        ("Let n be even. We then divide $n$ by two.", [False, True]),
        ("Let $n$ be even. We then divide n by two.", [True, False]),
        ("We then divide $n$ by two. Let $m$ be even.", [False, True]),
    ],
)
def test_repeated_formulas_are_told_apart_by_the_words_around_them(markdown, right):
    truth = Page("p", formulas_in("Let $n$ be even. We then divide $n$ by two."))
    found = match_page(list(page_rows(truth, "standard")), markdown, RULES["standard"])
    assert [answer == "n" for answer in found.answers] == right


@pytest.mark.parametrize(
    ("reference", "formula", "right"),
    [
        ("x=1", "x=12", False),
        ("x=1", "x=1.5", False),
        ("x=1", "x=1^2", False),
        ("2x", "12x", False),
        ("x=1", "x=12, x=1", True),
        ("x+y", r"\bar{x}+y", False),
        ("E=0", r"\mathbf E=0", False),
        ("x_i", "x^i", False),
        ("a+b=c", "a+b=c=d+e+f+g+h", True),
        ("a+b=c", r"\begin{aligned} x&=1 \\ a+b&=c \end{aligned}", True),
        ("x_i^2+1", r"y=\frac{x^{2}_{i}+1}{2}", True),
        (r"\frac{a}{b}=\sqrt{c}", r"z=\left(\frac a b=\sqrt{c}\right)", True),
        (r"\mathrm{d}x", r"\int f\,\mathrm{d}x", True),
        (r"\left(a+b\right)^2", r"1+\left(a+b\right)^2=c", True),
        ("x>0", r"f=\begin{cases} 1 & x>0 \\ 0 & x\le0 \end{cases}", True),
    ],
)
def test_a_stretch_is_any_whole_piece_of_a_formula(reference, formula, right):
    assert verdicts([reference, reference], f"$${formula}$$", "stretch") == [right, right]


def test_a_stretch_may_refuse_dollars():
    assert verdicts([A, B], rf"${A}$ \({B}\)", "stretch", "no-dollars") == [False, True]


@pytest.mark.parametrize(
    ("repeats", "right"),
    [("-++", True), ("+--", False), ("+-", False), ("+ +", True), ("+  ", False), ("++-+", True)],
)
def test_a_stretch_is_right_if_over_half_of_the_repeats_have_it(repeats, right):
    texts = {"+": f"So $${A}$$", "-": "$$E=mc^3$$", " ": "No formula"}
    markdown = NEXT_REPEAT.join(texts[repeat] for repeat in repeats)
    found = match([A], markdown, "stretch")
    assert (found.answers == [A]) == right
    assert all(markdown[start:end] == f"$${found.answers[0]}$$" for start, end in found.spans[0])


def test_a_loop_is_surplus_and_spoils_no_row():
    found = match([A, B], f"$${A}$$\n" * 5000 + f"$${B}$$")
    assert (found.answers, len(found.surplus)) == ([A, B], 4999)


def test_a_page_past_a_limit_is_refused():
    with pytest.raises(PageTooLargeError, match="characters"):
        match([A], "x" * (MAX_PAGE_CHARACTERS + 1))
    with pytest.raises(PageTooLargeError, match="reference formulas"):
        match([A] * (MAX_REFERENCES + 1), "")


def test_an_empty_page_and_a_page_without_references():
    assert match([A], "").answers == [""]
    assert len(match([], f"$${A}$$").surplus) == 1


def test_made_pages_get_the_right_verdicts(shared):
    sources = made.sources(shared / "data").values()
    pages = [made.make_page(page, seed) for s in sources for seed, page in enumerate(s[:15])]
    wrong = [row for page in pages for row in made.wrong_verdicts(page)]
    assert len(wrong) <= 0.01 * sum(len(page.right) for page in pages), wrong
