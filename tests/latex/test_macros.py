import pickle
import random

import pytest

from imbench.latex.preamble import read_macros
from imbench.latex.tree import read_tree
from imbench.protocols.protocol import load_protocol

CASES = [
    (r"\newcommand{\Rn}{\mathbb{R}^n}", r"x\in\Rn", r"x\in\mathbb{R}^n"),
    (
        r"\newcommand*\pd[2]{\frac{\partial#1}{\partial#2}}",
        r"\pd f{x}",
        r"\frac{\partial f}{\partial x}",
    ),
    (r"\newcommand{\nm}[2][2]{\|#2\|_{#1}}", r"\nm{x}+\nm[p]y", r"\|x\|_2+\|y\|_p"),
    (r"\renewcommand{\vec}[1]{\mathbf{#1}}", r"\vec v", r"\mathbf v"),
    (r"\providecommand{\half}{1/2}\providecommand{\half}{2}", r"\half", "1/2"),
    (r"\providecommand{\mathbb}[1]{\mathbf{#1}}", r"\mathbb R", r"\mathbb R"),
    (r"\def\ip#1#2{\langle#1,#2\rangle}", r"\ip ab", r"\langle a,b\rangle"),
    (r"\let\old\phi \let\phi=\varphi \let\varphi\old", r"\phi\varphi", r"\varphi\phi"),
    (r"\let\old\hat \renewcommand{\hat}[1]{\old{\bm#1}}", r"\hat x", r"\hat{\bm x}"),
    (r"\DeclareMathOperator*{\amin}{arg\,min}", r"\amin_x f", r"\operatorname*{argmin}_x f"),
    (r"\DeclarePairedDelimiter\fl{\lfloor}{\rfloor}", r"\fl*{x}\fl[\big]y", "⌊x⌋⌊y⌋"),
    (r"\DeclareUnicodeCharacter{03B5}{\epsilon}", "εx", r"\epsilon x"),
    (r"\newunicodechar{、}{,}", "1、2", "1,2"),
    ("% \\def\\q{1}\n\\newcommand{\\q}% why\n  {a%\n b}%\\def\\q{2}", r"\q", "ab"),
    (r"\def\q{ab}", r"\frac\q\q+x^\q", r"\frac{ab}{ab}+x^ab"),
    (
        r"\def\bm{\begin{matrix}}\def\eM{\end{matrix}}",
        r"\bm a&b\eM",
        r"\begin{matrix}a&b\end{matrix}",
    ),
    (r"\newcommand\w[1]{\text{#1}}", r"\w{ô}", r"\text{\^o}"),
    (r"\AtBeginDocument{\renewcommand{\Re}{\operatorname{Re}}}", r"\Re z", r"\mathrm{Re}z"),
    (r"\newif\ifdraft \def\q{\iff}", r"\q", r"\iff"),
    (
        r"\newcommand\refl[1]{\ensuremath{\mathsf{refl}_{#1}}\xspace}",
        r"\refl{x}",
        r"\mathsf{refl}_x",
    ),
    (r"\def\q{\ifmmode a\else b\fi}", r"\q\text{\q}", r"a\text{b}"),
    (r"\def\q{\mathchoice{a}{b}{c}{d}}", r"\q^{\q_{\q}}", "a^{c_d}"),
    (r"\def\q(#1,#2){#2-#1}", r"\q(a,{b,c})", "b,c-a"),
    (r"\newif\ifa\atrue\ifa\def\q{1}\else\def\q{2}\fi", r"\q", "1"),
    (r"\newcommand\q[1][]{\ifthenelse{\equal{#1}{}}{a}{b_#1}}", r"\q+\q[c]", "a+b_c"),
    (r"\def\q#1{\if\relax\detokenize{#1}\relax a\else#1\fi}", r"\q{}\q{b}", "ab"),
    (r"\def\q{\@ifstar\q@a\q@b}\def\q@a{a}\def\q@b{b}", r"\q*\q", "ab"),
    (
        r"\NewDocumentCommand\q{som}{\IfBooleanT{#1}{-}#3\IfValueT{#2}{^#2}}",
        r"\q*[2]x\q y",
        "-x^2y",
    ),
    (r"\DeclarePairedDelimiterX\q[2]{(}{)}{#1\delimsize|#2}", r"\q ab\q*cd", "(a|b)(c|d)"),
]
UNREADABLE = [
    r"\makeatletter\renewcommand{\vec}[1]{\my@vec{#1}}",
    r"\renewcommand{\vec}[1]{\ifdim\wd0>1pt a\else b\fi}",
    r"\ifx\a\b\renewcommand{\vec}{a}\fi",
    r"\edef\vec{a}",
    r"\renewcommand{\vec}[1]{\fancyarrow{#1}}",
    r"\newenvironment{e}{\def\vec{a}}{}",
    r"\makeatletter\DeclareUnicodeCharacter{03B1}{\my@alpha}",
]


@pytest.mark.parametrize(("preamble", "formula", "meaning"), CASES)
def test_a_macro_is_what_it_stands_for(preamble, formula, meaning):
    assert read_tree(formula, read_macros(preamble)) == read_tree(meaning) != ()


@pytest.mark.parametrize("preamble", UNREADABLE)
def test_an_unreadable_definition_displaces_nothing(preamble):
    assert read_tree(r"\vec α;", read_macros(preamble)) == read_tree(r"\vec\alpha;")


@pytest.mark.parametrize("preamble", [r"\def\q{\q}", r"\def\q{x\q\q}", r"\def\q#1{\q{#1#1}}"])
def test_a_recursive_macro_is_refused(preamble):
    assert read_tree(r"\q x", read_macros(preamble)) == ()


def test_a_macro_that_cannot_be_expanded_is_named(tmp_path, caplog):
    path = tmp_path / "mine.toml"
    path.write_text(
        "format = 1\nname = 'mine'\nversion = 1\nmetrics = ['tree_match']\n[render]\n"
        r"preamble = '\documentclass{article}\def\hard{\my@own}\def\onhard{\hard}\def\easy{x}'"
    )
    assert load_protocol(str(path)).notation.macros.unexpanded == (r"\hard", r"\onhard")
    assert r"\hard, \onhard" in caplog.text


def test_any_preamble_can_be_read():
    chance = random.Random(0)
    pieces = [*"{}[]*=%1α\n", "#1", r"\q", r"\def", r"\let", r"\newcommand", r"\newunicodechar"]
    for _ in range(500):
        macros = read_macros(" ".join(chance.choices(pieces, k=12)))
        assert all(piece.text for piece in read_tree(r"\q α{x}", macros))


def test_a_protocol_reads_its_own_preamble(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        "format = 1\nname = 'mine'\nversion = 1\nmetrics = ['tree_match']\n[render]\n"
        "rewrite = 'unicode'\npreamble = '''\n\\documentclass{article}\\usepackage{amsmath}\n"
        "\\newcommand{\\w}[1]{\\text{#1}}\\DeclareUnicodeCharacter{2126}{\\mathrm{ohm}}'''\n"
    )
    protocol = load_protocol(str(path))
    assert protocol.tex("α\u2126\\w{β}") == "\\alpha \u2126\\w{{\\ensuremath{\\beta}}}"
    assert read_tree("\u2126", protocol.notation.macros) == read_tree(r"\mathrm{ohm}")
    assert {pickle.loads(pickle.dumps(protocol.notation))} == {protocol.notation}


def test_the_parser_knows_the_commands_of_standard_without_expanding_them():
    assert load_protocol("standard").notation.macros.definitions == ()
