import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbench.latex.katex2016 import normalize, tokenize
from imbench.latex.katex2016.commands import KEPT_WHOLE, SIGNATURES
from imbench.latex.tokens import MAX_CHARACTERS, MAX_DEPTH

PIECES = r"""x 1 { } { } ^ _ ' & \\ [ ] ( \left \right \frac \sqrt \over \rm \displaystyle \mbox
\mathrm \hat \rule {1pt} \color \begin{array} \end{array} \matrix \limits \sum \label % é"""


def lines(path):
    return path.read_bytes().decode("utf-8", "surrogateescape").removesuffix("\n").split("\n")


@pytest.mark.parametrize(("function", "name"), [(normalize, "norm"), (tokenize, "tok")])
def test_the_sample_comes_out_as_from_the_original(shared, function, name):
    folder = shared / "data" / "im2latex-sample"
    got = [function(line) for line in lines(folder / "formulas.lst")]
    assert len(got) == 1200
    assert got == lines(folder / f"formulas.{name}.lst")


def test_the_constructed_cases_come_out_as_from_the_original(expected):
    for case in expected("normalize-cases"):
        text = case["input_latin1"].encode("latin-1").decode("utf-8", "surrogateescape")
        assert (normalize(text), tokenize(text)) == (case["normalize"], case["tokenize"]), text


def test_the_tables_are_the_originals(shared):
    tables = json.loads((shared / "expected" / "katex-tables.json").read_text())
    assert set(tables["math_kept_whole"]) == KEPT_WHOLE
    strengths = {name: signature.strength for name, signature in SIGNATURES.items()}
    assert strengths == {name: entry["strength"] for name, entry in tables["commands"].items()}


def test_a_formula_becomes_spaced_words():
    assert normalize(r"x^2_i+{a\over\sin b}") == (
        r"x _ { i } ^ { 2 } + { \frac { a } { \operatorname { s i n } b } }"
    )
    assert tokenize("x^2_i \udce9\n+1") == "x ^ 2 _ i + 1"


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("{", "}"),
        ("x^{", "}"),
        (r"\bf ", ""),
        (r"\left(", r"\right)"),
        (r"\sqrt[", "]{x}"),
        (r"\mbox{", "}"),
        (r"\matrix{", "}"),
        (r"\begin{array}{", r"}\end{array}"),
    ],
)
def test_nesting_is_read_up_to_the_limit_and_no_further(opening, closing):
    for function in (normalize, tokenize):
        assert function(opening * (MAX_DEPTH - 1) + "x" + closing * (MAX_DEPTH - 1))
        assert not function(opening * MAX_DEPTH + "x" + closing * MAX_DEPTH)


def test_unbraced_arguments_count_as_nesting():
    assert not tokenize(r"x^\mathrm\red{" * 400 + "}" * 400)


def test_length_is_read_up_to_the_limit_and_no_further():
    assert len(normalize("x" * MAX_CHARACTERS).split()) == MAX_CHARACTERS
    assert not normalize("x" * (MAX_CHARACTERS + 1))
    assert not tokenize("hskip" * 200_000)


def test_repeated_arguments_cannot_blow_up():
    assert not normalize(r"\frac{" * 60 + "x" + r"}\sqrt " * 60)


@given(st.lists(st.sampled_from(PIECES.split())).map(" ".join) | st.text())
def test_any_text_gives_ascii_words(text):
    for result in (normalize(text), tokenize(text)):
        assert result.isascii()
        assert "  " not in result and result == result.strip(" ")
