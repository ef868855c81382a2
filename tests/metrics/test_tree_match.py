import json
from itertools import combinations
from pathlib import Path

import pytest

TREES = ("--metrics", "tree_match,tree_score,structure_match,compile_rate")


def own_pairs():
    for line in Path(__file__).with_name("tree_pairs.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            same = " == " in line
            for pair in combinations(line.split(" == " if same else " != "), 2):
                yield *pair, same


def test_the_hard_pairs(expected, score_pairs):
    rows = expected("same-or-different")
    pairs = [(row["reference"], row["prediction"]) for row in rows]
    verdicts = score_pairs(pairs, *TREES, protocol="standard").samples.tree_match
    assert [row["id"] for row, got in zip(rows, verdicts, strict=True) if got != row["same"]] == []


def test_our_own_pairs(score_pairs):
    cases = list(own_pairs())
    samples = score_pairs([case[:2] for case in cases], *TREES, protocol="standard").samples
    assert samples.prediction[~samples.compile_rate].tolist() == []
    assert [c for c, got in zip(cases, samples.tree_match, strict=True) if got != c[2]] == []
    assert ((samples.tree_score == 1) == samples.tree_match).all()
    assert (samples.structure_match >= samples.tree_match).all()


@pytest.mark.parametrize("protocol", ["icml2017", "standard"])
def test_each_miss_has_a_class_and_its_symbols(score_pairs, protocol):
    cases = [
        ("y^{3}", "y^3", "", []),
        (r"\tan x", r"\operatorname{t a n} x", "", []),
        ("a+b", "$$a+b$$", "", []),
        ("a+b", "a-b", "symbol", [["+", "-"]]),
        ("x=1234", "x=1324", "symbol", None),
        (r"a \ne b", "a = b", "symbol", [[r"\not =", "="]]),
        (r"\mathbf{v}", "v", "alphabet", [["bold upright v", "v"]]),
        ("3^{5}", "3_{5}", "structure", [["^", "_"]]),
        ("3^{5}", "35", "structure", [["^", ""]]),
        ("x=1", "x=12", "extra", [["", "2"]]),
        (r"\hat{x}", "x", "missing", [[r"\hat", ""]]),
        (r"5\%", "5", "missing", [[r"\%", ""]]),
        ("x", "", "missing", [["x", ""]]),
        ("a+b", r"\begin{matrix}a+b", "does not compile", None),
        ("a+b", r"\frac{a+b" + "+c_1" * 40, "loops", None),
        (r"\quad", r"\quad", "bad reference", []),
    ]
    samples = score_pairs([case[:2] for case in cases], *TREES, protocol=protocol).samples
    assert samples.error_class.tolist() == [case[2] for case in cases]
    assert samples.tree_match.tolist() == [not case[2] for case in cases]
    for case, listed in zip(cases, samples.differences, strict=True):
        assert case[3] in (None, [list(pair) for pair in listed]), json.dumps(case)


def test_graded_and_structure_scores(score_pairs):
    samples = score_pairs([("a+bc", "a-bc"), ("a^b", "a_b"), ("a", "a}")], *TREES).samples
    assert samples.tree_score.tolist() == [0.75, 0.75, 0]
    assert samples.structure_match.tolist() == [True, False, False]


def test_a_reference_with_an_error_needs_equal_pixels_too(score_pairs):
    cases = [
        (r"a \myownmacro + b", "a + b", True),
        (r"a \myownmacro + b", r"a \quad + b", False),
        (r"x \in \mathbb{R}", r"x \in R", False),
        (r"\begin{array}{c} a & b \end{array}", r"\begin{array}{cc} a & b \end{array}", False),
    ]
    samples = score_pairs([case[:2] for case in cases], *TREES).samples
    assert samples.tree_match.tolist() == [case[2] for case in cases]


def test_a_difference_past_the_edge_of_the_page_is_seen(score_pairs):
    run = score_pairs([("abc+" * 30 + "1", "abc+" * 30 + "2")])
    assert (run.values["image_match"], run.values["tree_match"]) == (100, 0)


def test_a_cdm_of_1_on_a_wrong_formula_is_flagged(score_pairs):
    pairs = [("x=1234", "x=1324"), ("x", "$x$"), (r"\quad", "x")]
    run = score_pairs(pairs, "--metrics", "cdm,cdm_exact,tree_match")
    assert run.samples.cdm.tolist() == [1, 1, 0]
    assert "CDM scores 1 and tree_match misses: 1." in run.output
    assert run.summary["references"]["no_boxes"]["ids"] == ["2"]


def test_a_reference_that_nothing_can_match_lowers_the_ceiling_and_blames_no_model(score_pairs):
    fatal, recovered = r"\frac{a}{b", r"a+\nosuch b"
    pairs = [(fatal, fatal), (fatal, "x"), (recovered, recovered), (recovered, "a-b"), ("x", "x")]
    run = score_pairs(pairs, "--metrics", "tree_match,structure_match")
    assert list(run.samples.error_class) == [*["bad reference"] * 3, "symbol", ""]
    assert [score["ceiling"] for score in run.summary["metrics"].values()] == [60, 60]
