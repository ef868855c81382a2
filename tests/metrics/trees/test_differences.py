"""Each listed difference must be true, and be said in words that a reader knows."""

import pytest

from imbench.metrics.trees.metrics import compare_trees

UPPER, LOWER = "staggered indices, upper first", "staggered indices, lower first"


@pytest.mark.parametrize(
    ("reference", "prediction", "expected"),
    [
        ("T^a{}_b", "T^a_b", [(UPPER, "", "arrangement")]),
        ("T^a_b", "{T_b}^a", [("", LOWER, "arrangement")]),
        ("T^a{}_b", "T_b{}^a", [(UPPER, LOWER, "arrangement")]),
        ("R^a{}_{bc}{}^d", "R^{ad}_{bc}", [(UPPER, "", "arrangement")]),
        ("e^{T^a{}_b}", "e^{T^a_b}", [(UPPER, "", "arrangement")]),
        ("T^a{}_b", "T^a_c", [("b", "c", "index"), (UPPER, "", "arrangement")]),
        ("T^a{}_b", "T_a{}^b", [("^", "_", "arrangement"), ("_", "^", "arrangement")]),
        ("R^a{}_b{}^{cd}", "R^{ac}{}_b{}^d", [("", "c", "letter"), ("c", "", "letter")]),
        ("3.14", "314", [(".", "", "digit")]),
        ("x=5", "x=.5", [("", ".", "digit")]),
        ("3.14", "31.4", [("", "1", "digit"), ("1", "", "digit")]),
        (r"1\quad 0", "10", [("gap between two numbers", "", "digit")]),
        ("1..5", "1...5", [("..", r"\ldots", "look-alike")]),
        ("a.b", "ab", [(".", "", "punctuation")]),
        (r"\binom{n}{k}", "(nk)", [("matrix or stack", "", "arrangement")]),
        (r"a=b\\c=d", "a=b c=d", [("separate lines", "", "line break")]),
        (r"f\begin{cases}a\\b\end{cases}", r"f\{ab", [("separate lines", "", "line break")]),
        (r"x\substack{a\\b}", "x", [(r"\begin{matrix} a \\ b \end{matrix}", "", "stretch")]),
        (r"a=b\\c=d\\\dot z=e", r"a=b\\c=d", [(r"\\ \dot{ z } = e", "", "stretch")]),
        (r"a+\sqrt{x}", "a", [(r"+ \sqrt{ x }", "", "stretch")]),
        ("x_Y^a", "x_b", [("Y", "b", "index"), ("^", "", "arrangement"), ("a", "", "letter")]),
        (r"\log x", "log x", [("upright l o g", "l o g", "font")]),
        (r"\frac12", "1/2", [(r"\frac", "", "arrangement"), ("fraction bar", "/", "operator")]),
        (r"a \myownmacro + b", "a+b", [(r"\myownmacro", "", "operator")]),
    ],
)
def test_the_differences_of_a_pair(reference, prediction, expected):
    assert [entry[:3] for entry in compare_trees(reference, prediction).differences] == expected


def test_a_stretch_that_ends_inside_a_group_closes_it():
    found = compare_trees("a^{k}+b_{ij}", "a^{kj}").differences
    assert all(side.count("{") == side.count("}") for entry in found for side in entry[:2])


def test_a_symbol_is_not_confused_with_a_script():
    found = compare_trees("f_{ab}", "f,ab").differences
    assert sorted(entry[:2] for entry in found) == [("", ","), ("_", "")]


def test_what_changes_the_meaning_costs_more():
    def score(reference, prediction):
        return compare_trees(reference, prediction).score

    assert score("T^a{}_b", "T^a_b") > score("T^a{}_b", "T^b{}_a")
    assert score("x=3.14", "x=314") == score("x=3.14", "x=3.1")
    assert score(r"\binom{n}{k}", "(nk)") < score(r"(n\\k)", "(nk)")
