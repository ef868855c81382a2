import pytest

import imbench
from imbench.protocols.original.mathwriting import mathwriting_tokens
from imbench.protocols.original.unimernet import squeeze

WITHIN = ["exact_match", "within_1", "within_2", "within_3"]


@pytest.mark.parametrize(
    ("name", "logged"),
    [
        ("uni-mumer/crohme2014-3b", [82.6572, 90.3651, 93.7120, 96.4503]),
        ("uni-mumer/crohme2014-7b", [83.8742, 89.8580, 93.6105, 96.5517]),
        ("uni-mumer/mathwriting", [51.4129, 67.5170, 76.7661, 83.9744]),
        ("tamer/hme100k", [69.50, 85.48, 90.80]),
    ],
)
def test_logged_rates(shared, score, name, logged):
    path = shared / f"data/predictions/{name}.json"
    run = score(path, path, "--metrics", ",".join(WITHIN), protocol="crohme")
    half_a_digit = 0.005 if "tamer" in name else 0.00005
    for values in run.values, run.summary["original"]:
        found = [values[name] for name in WITHIN[: len(logged)]]
        assert found == pytest.approx(logged, abs=half_a_digit)


def test_waps_figures_leave_a_row_out(shared, score):
    data = shared / "data/crohme/test_caption.txt"
    run = score(
        shared / "data/predictions/wap/crohme2014.txt",
        data,
        "--metrics=exact_match,cer",
        protocol="crohme",
    )
    assert run.summary["original"]["exact_match"] == pytest.approx(100 * 401 / 985)
    assert f"{run.summary['original']['cer']:.2f}" == "24.06"
    assert run.values["exact_match"] == pytest.approx(100 * 401 / 986)


@pytest.mark.parametrize(("protocol", "bleu"), [("unimer", "95.18"), ("latex-ocr", "89.12")])
def test_bleu_depends_on_the_recipe(shared, score, protocol, bleu):
    path = shared / "data/predictions/uni-mumer/crohme2014-3b.json"
    run = score(path, path, "--metrics", "bleu", protocol=protocol)
    assert f"{run.summary['original']['bleu']:.2f}" == bleu


def test_token_distances_are_labelled(score_pairs):
    pairs = [("x ^ { 2 }", "x _ { 2 }"), ("x ^ { 2 }", "x 2"), ("x", ""), ("", "x")]
    run = score_pairs(pairs, protocol="crohme")
    assert run.samples.within_1.tolist() == run.samples.within_2.tolist() == [1, 0, 0, 0]
    assert run.samples.within_3.tolist() == [1, 1, 0, 0]
    assert run.values["cer"] == pytest.approx(100 * 6 / 11)
    assert "token-level" in run.output and "cer (lower is better)" in run.output


def test_a_shift_loses_all_token_accuracy(score_pairs):
    run = score_pairs([("a b c d", "z a b c d"), ("a b", "a c b")], protocol="crohme")
    assert run.samples.token_accuracy.tolist() == [0, 0.5]


def test_the_two_denominators_of_an_edit_distance(score_pairs):
    pairs = [("ab", "abcdefgh")]
    assert score_pairs(pairs, protocol="unimer").values["char_distance"] == 75
    assert score_pairs(pairs, protocol="mathwriting").values["cer"] == 300


def test_peers_tokens():
    assert squeeze(r"\frac { a b } { 1 2 } \ \mathrm { a b }") == r"\frac{a b}{12}\ \mathrm{ab}"
    tokens = [r"\mathbb{R}", r"\alpha", "␣", "x", r"\begin{matrix}", r"\\", r"\operatorname*"]
    assert mathwriting_tokens("".join(tokens).replace("␣", " ")) == tokens


def test_latex_ocrs_image_scores_forgive_nothing(score_pairs):
    pairs = [("x ^ { 2 }", "x ^ 2"), ("a + b", "a + b c"), ("x " * 151, "y")]
    run = score_pairs(pairs, protocol="latex-ocr")
    assert run.samples.image_match.tolist() == [True, True, False]
    assert run.summary["original"]["image_match"] == 50
    assert run.summary["original_rows"]["image_match"] == 2
    assert 50 < run.summary["original"]["image_edit"] < 100


SPACED, ORDINARY = r"\frac { x ^ { 2 } } { \alpha b }", r"\frac{x^{2}}{\alpha b}"


@pytest.mark.parametrize(
    ("reference", "prediction", "tools"),
    [
        (SPACED, SPACED, "crohme icml2017 latex-ocr mathwriting unimer"),
        (ORDINARY, ORDINARY, "mathwriting unimer"),
        (SPACED, ORDINARY, "unimer"),
        (ORDINARY, SPACED, "unimer"),
        (SPACED, f"${SPACED}$", ""),
        (f"$${ORDINARY}$$", ORDINARY, ""),
        (ORDINARY, f"The formula is:\n```latex\n{ORDINARY}\n```", ""),
    ],
)
def test_a_figure_that_means_nothing_is_left_out(reference, prediction, tools):
    rows = [{"id": name, "reference": reference, "prediction": prediction} for name in "ab"]
    for protocol in "crohme", "icml2017", "latex-ocr", "mathwriting", "unimer":
        run = imbench.score(rows, data=rows, protocol=protocol, metrics=["bleu", "cer"])
        assert bool(run.summary["original"]) == (protocol in tools.split()), protocol


def test_mathwritings_error_rate_does_not_depend_on_which_side_is_spaced(score_pairs):
    wrong = SPACED.replace("2", "3"), ORDINARY.replace("2", "3")
    for pair in (ORDINARY, wrong[1]), (ORDINARY, wrong[0]), (SPACED, wrong[1]):
        run = score_pairs([pair], "--metrics", "cer", protocol="mathwriting")
        assert run.values["cer"] == pytest.approx(100 / 13)
        assert ("spaced differently" in run.output) == (pair != (ORDINARY, wrong[1]))
