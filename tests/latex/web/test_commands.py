import json
import re

import pytest

from imbench.latex import commands as known
from imbench.latex.tree import read_tree
from imbench.latex.unwrap import unwrap
from imbench.latex.web import DRAWN, RENAMED, SYNONYMS, argument_count
from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer
from imbench.renderers.tex.allow_list import is_allowed

STANDARD = load_protocol("standard")
SAME = [
    (r"\mathbbm{1}", r"\mathds{1}", r"\mathbb{1}", r"\mathbb 1"),
    (r"x_\R^\N", r"x_{\mathbb{R}}^{\Bbb N}", r"x_\reals^\mathbb{N}"),
    (
        r"\bra{a}H\ket{b}",
        r"\langle a|H|b\rangle",
        r"\Braket{a|H|b}",
        r"\left\lang a|H|b\right\rang",
    ),
    (r"\set{x|x\gt0}^2", r"\{x\mid x>0\}^2"),
    (r"\argmax_x f", r"\arg\max_x f", r"\underset{x}{\argmax}f"),
    (r"\varlimsup_n a", r"\overline{\lim}_n a"),
    (r"\underbar{\alpha}_k", r"\underline\alpha_k"),
    ("f''(x)", r"f^{{}^{\prime\prime}}(x)", "f^{''}(x)", r"f^{^{\prime\prime}}(x)"),
    ("f'^2", "f^{'2}"),
    (r"\empty\real\th x", r"\emptyset\Re\mathrm{th}x"),
    (r"\H_V", r"\mathbb H_V"),
    (r"90\degree", r"90^\circ"),
    (r"\left\llbracket x\right\rrbracket", r"\llbracket x\rrbracket"),
    (r"a\xhookrightarrow{f}b", r"a\overset{f}{\hookrightarrow}b"),
    (r"\prescript{14}{6}{C}", "{}^{14}_6C"),
    (r"\mathbfit{x}\symbf{y}", r"\bm{x}\mathbf{y}"),
    (r"\href{a#b}{x}\require{cancel}\enclose{box}{y}", r"x\boxed{y}"),
    (r"\unicode{x3B1}", r"\alpha"),
    (r"\displaylines{a\\b}", r"\begin{gathered}a\\b\end{gathered}"),
    (r"\begin{psmallmatrix}a&b\end{psmallmatrix}", r"\left(\array{a&b}\right)"),
    (r"\text{\ce{H2O}}", r"\mathrm{H_2O}", r"\ce{\color{red}{H2}O}"),
    (r"\ce{SO4^2-}", r"\mathrm{SO_4^{2-}}", r"\mathrm{SO}_{4}{ }^{2-}"),
    (r"\begin{aligned}\ce{A &-> B \\ C &-> D}\end{aligned}", r"\ce{A -> B} \\ \ce{C -> D}"),
]
DIFFERENT = [
    (r"\oiint_S", r"\iint_S", r"\oiiint_S", r"\oint_S", r"\intbar_S", r"\int_S"),
    (r"\mathbbm{1}", "1", r"\mathbf{1}", r"\mathbbm{2}", r"\nVdash", r"\mathbb{k}"),
    (r"\overparen{AB}", r"\underparen{AB}", r"\widecheck{AB}", r"\widehat{AB}", r"\sout{AB}"),
    (r"\bra{a}", r"\ket{a}", r"\braket{a}", r"\llbracket a\rrbracket", "[a]"),
    (r"a\mapsfrom b", r"a\mapsto b", r"a\gets b"),
    (r"\ce{A <=> B}", r"\ce{A <=>> B}", r"\ce{A <<=> B}", r"\ce{A <--> B}", r"\ce{A <-> B}"),
    (r"\ce{N2O}", r"\ce{NO2}", r"\ce{2NO}", r"\ce{N^2O}", "N_2O"),
    ("T_1{}^+", "T_1^+"),
    (r"\colorbox{red}{a}", r"\colorbox{red}{b}"),
]


@pytest.fixture(scope="module")
def render(session_cache):
    with open_renderer(STANDARD.template) as renderer:
        yield lambda formulas: renderer.render(map(STANDARD.tex, formulas))


def errors_in(render, formulas):
    """Each is a formula of its own, since one formula can hold only a few alphabets."""
    return {f: r.error for f, r in zip(formulas, render(formulas), strict=True) if r.error}


def in_use(command, body):
    if "imbench@arrow" in body or "imbench@labelled" in body:
        return f"{command}[a]{{b}}"
    return command + ("{1pt}" if "rule" in body else "{a}") * argument_count(body)


def test_every_added_command_compiles_and_is_read(render):
    formulas = [in_use(*item) for item in (SYNONYMS | DRAWN).items()]
    between_rows = (r"\hdashline", r"\newline")
    formulas += [f"{command}{{a}}" for command in RENAMED if command not in between_rows]
    assert errors_in(render, formulas) == {}
    assert [f for f in formulas if any(p.text == "unread{" for p in read_tree(f))] == []


def test_no_argument_is_used_twice():
    # Nested, such a command would take exponential time to read.
    for body in known.EXPANSIONS.values():
        used = re.findall(r"#\d", body)
        assert len(used) == len(set(used)), body


@pytest.mark.parametrize("spellings", SAME)
def test_synonyms_give_one_tree(spellings):
    assert read_tree(spellings[0]) != ()
    assert {read_tree(spelling) for spelling in spellings} == {read_tree(spellings[0])}


def test_the_synonyms_compile(render):
    formulas = [f for spellings in SAME for f in spellings if not f.startswith(r"\ce{A -> B}")]
    assert errors_in(render, formulas) == {}


@pytest.mark.parametrize("formulas", DIFFERENT)
def test_different_symbols_differ_in_tree_and_pixels(render, formulas):
    renders = render(formulas)
    assert [result.error for result in renders] == [""] * len(formulas)
    assert len({result.picture.digest for result in renders}) == len(formulas)
    assert len(set(map(read_tree, formulas))) == len(formulas)


def test_colour_leaves_the_pixels_and_white_leaves_none(render):
    plain, pale, white, after = render(
        ["x+y", r"\color{#fffff0}x+\textcolor{NoSuchColour}{y}", r"\color{white}x+y", "{x}+y"]
    )
    assert plain == pale == after
    assert (white.error, white.visible, read_tree(r"\color{white}x+y")) == ("", None, ())


def test_common_commands_share_a_document_and_white_ink_does_not():
    for formula in r"\ce{2H2 + O2 <=> 2H2O}", r"\R\ket{a}\mathbbm{1}\oiint", r"\color{red}x":
        assert is_allowed(STANDARD.tex(formula)), formula
    assert not is_allowed(STANDARD.tex(r"\color{white}x"))


def test_a_protocols_own_definition_comes_first(tmp_path, session_cache):
    (path := tmp_path / "own.toml").write_text(
        'format = 1\nname = "own"\nversion = 1\nmetrics = ["tree_match"]\n[render]\n'
        "web_commands = true\n"
        r"preamble = '\documentclass{article}\pagestyle{empty}\newcommand{\R}{\rho}'"
    )
    own = load_protocol(str(path))
    with open_renderer(own.template) as renderer:
        short, long = renderer.render([r"\R\Z", r"\rho\mathbb{Z}"])
    assert short == long
    assert read_tree(r"\R\Z", own.notation.macros) == read_tree(r"\rho\mathbb{Z}")


def test_the_2017_protocol_is_given_none_of_them():
    protocol = load_protocol("icml2017")
    assert "imbench@" not in protocol.template.preamble
    assert r"\ce" in protocol.tex(r"\ce{H2O}")


def test_the_modern_references_compile_and_are_read(render, shared):
    lines = (shared / "data/modern-references/wikipedia.jsonl").read_text("utf-8").splitlines()
    formulas = [unwrap(json.loads(line)["reference"]) for line in lines]
    assert [f for f in formulas if any(p.text == "unread{" for p in read_tree(f))] == []
    # Drawing them all takes long, and one formula for each command tries the same definitions.
    by_command = {name: f for f in formulas for name in re.findall(r"\\begin.\w+|\\[a-zA-Z]+", f)}
    chosen = sorted({*by_command.values(), *(f for f in formulas if r"\ce" in f)})
    assert [f for f, result in zip(chosen, render(chosen), strict=True) if result.error] == []
