import json
from itertools import combinations
from pathlib import Path

import pytest

from imbench.metrics.trees.metrics import compare_trees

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
    disagreeing = [row["id"] for row, got in zip(rows, verdicts, strict=True) if got != row["same"]]
    # The file's labels count a final stop or comma as part of the formula.
    assert disagreeing == ["pub-punctuation-2", "pub-punctuation-3"]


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
        (r"\quad", "x", "bad reference", []),
        (r"\frac{a}{b", r"\frac{a}{c}", "bad reference", [["b", "c"]]),
        ("a}+{b", r"\nosuch a-b", "bad reference", None),
        (r"\{a+b", r"\{a-b", "symbol", [["+", "-"]]),
    ]
    samples = score_pairs([case[:2] for case in cases], *TREES, protocol=protocol).samples
    assert samples.error_class.tolist() == [case[2] for case in cases]
    assert samples.tree_match.tolist() == [not case[2] for case in cases]
    for case, listed in zip(cases, samples.differences, strict=True):
        assert case[3] in (None, [list(pair) for pair in listed]), json.dumps(case)


def test_differences_are_readable_and_their_costs_add_up():
    def entries(reference, prediction):
        found = compare_trees(reference, prediction)
        assert found.score == pytest.approx(1 / (1 + sum(d.cost for d in found.differences)))
        return [entry[:2] for entry in found.differences]

    assert entries(r"a+\frac{\bar b}{c_1}=d", "a=d") == [(r"+ \frac{ \bar{ b } }{ c _{ 1 } }", "")]
    assert entries("x^{ab}c", "x^{abc}") == [("end of superscript", ""), ("", "end of superscript")]
    unparsed = entries(r"\parbox{2cm}{x_1}", "x_1")
    assert ("the character _", "") in unparsed and "unread" not in str(unparsed)
    assert entries("x=1" * 30, "y=1" * 30)[-2:] == [("x", "y"), ("", "and 11 more")]


@pytest.mark.parametrize("protocol", ["icml2017", "standard"])
def test_a_loop_of_spaces_is_counted_whether_or_not_the_row_matches(score_pairs, protocol):
    answers = ["a+b" + r" \qquad" * 300, "a-b" + r"\," * 300, r"a+b\qquad\qquad"]
    run = score_pairs([("a+b", answer) for answer in answers], *TREES, protocol=protocol)
    assert run.samples.tree_match.tolist() == [True, False, True]
    assert run.summary["error_classes"] == {"loops": 2}
    assert "Predictions that loop: 2." in run.output


def test_graded_and_structure_scores(score_pairs):
    samples = score_pairs([("a+bc", "a-bc"), ("a^b", "a_b"), ("a", "a}")], *TREES).samples
    assert samples.tree_score.between(0.3, 0.8).all()
    assert samples.structure_match.tolist() == [True, False, False]


def test_a_reference_with_an_error_is_matched_by_its_tree(score_pairs):
    cases = [
        (r"a \myownmacro + b", "a + b", True),
        (r"a \myownmacro + b", r"a \quad + b", True),
        (r"a \myownmacro + b", r"a \myothermacro + b", False),
        (r"a \myownmacro + b", "a - b", False),
        (r"\myownmacro{ab} + x^2", r"\myownmacro {ab} + x^{2}.", True),
        (r"\myownmacro{ab} + x^2", r"\myownmacro{a}b + x^2", False),
        (r"\frac{a}{b", r"\frac{a}{b}", True),
        (r"x \in \mathbb{R}", r"x\in\mathbb R", True),
        (r"x \in \mathbb{R}", r"x \in R", False),
        (r"\begin{array}{c} a & b \end{array}", r"\begin{array}{cc} a & b \end{array}", True),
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


@pytest.mark.parametrize("protocol", ["icml2017", "standard"])
def test_every_reference_that_is_not_empty_matches_itself(score_pairs, protocol):
    texts = [r"\frac{a}{b", r"a+\nosuch b", r"\quad", "x^2^3", "{" * 200 + "x" + "}" * 200, "."]
    run = score_pairs([(text, text) for text in (*texts, "", " ")], *TREES, protocol=protocol)
    assert run.samples.tree_match.tolist() == [True] * 6 + [False] * 2
    assert run.samples.tree_score.tolist() == [1] * 6 + [0] * 2
    assert run.summary["metrics"]["tree_match"]["ceiling"] == run.values["tree_match"] == 75


def test_every_answer_as_models_write_them(expected, score_pairs):
    rows = expected("answers")
    pairs = [(row["reference"], row["prediction"]) for row in rows]
    samples = score_pairs(pairs, *TREES, protocol="standard").samples
    verdicts = zip(rows, samples.tree_match, strict=True)
    assert [row["id"] for row, got in verdicts if got != row["same"]] == []
    assert samples.prediction[samples.tree_match & ~samples.compile_rate].tolist() == []


def test_a_protocols_own_macros_count(score_pairs, tmp_path):
    (tmp_path / "own.toml").write_text(
        "format = 1\nname = 'own'\nversion = 1\nmetrics = ['tree_match', 'tree_score']\n[render]\n"
        r"preamble = '\documentclass{article}\usepackage{amssymb}\newcommand{\F}{\mathbb{F}}'"
    )
    pairs = [(r"x\in\mathbb{F}", r"x ∈ \F"), (r"x\in F", r"x\in\F")]
    samples = score_pairs(pairs, protocol="own.toml").samples
    assert samples.tree_match.tolist() == (samples.tree_score == 1).tolist() == [True, False]
