"""Models that write ordinary LaTeX."""

import pytest

TEXT = ("--metrics", "exact_match,token_edit")
BOTH = ("--metrics", "exact_match,render_exact")
WRAPPED = ["$$a+b$$", r"\[a + b\]", "```latex\n$$a+b$$\n```"]


@pytest.mark.parametrize("protocol", ["icml2017", "standard", "crohme"])
@pytest.mark.parametrize("reference", ["a+b", "a + b", "$a+b$"])
def test_wrapped_answers_match_and_are_kept(score_pairs, protocol, reference):
    run = score_pairs([(reference, text) for text in WRAPPED], *BOTH, protocol=protocol)
    assert run.values == {"exact_match": 100, "render_exact": 100}
    assert run.samples.prediction.tolist() == WRAPPED
    assert run.summary["text"]["unwrapped"] == 3
    assert run.summary["text"]["normalizer"].endswith("@2")


@pytest.mark.parametrize("protocol", ["icml2017", "standard"])
def test_spelling_is_forgiven_and_content_is_not(score_pairs, protocol):
    same = [("y^{3}", "y^3"), (r"\text{面积}=ab",) * 2, (r"\sum_{\substack{i<n\\j<m}} x",) * 2]
    different = [
        ("3^{5}", "3_{5}"),
        ("3^{5}", "35"),
        ("x=1234", "x=1324"),
        ("x=1", "x=12"),
        (r"\alpha x", r"\alphax"),
        (r"\left(a", r"\left(b"),
        (r"\text{面积}=ab", r"\text{体积}=ab"),
        (r"\sqrt[3]{8}", r"\sqrt[4]{8}"),
        (r"5\%+x", r"5\%+y"),
        ("f'^2", "f^2"),
        ("{" * 3000 + "a" + "}" * 3000, "{" * 3000 + "b" + "}" * 3000),
    ]
    run = score_pairs(same + different, *TEXT, protocol=protocol)
    assert run.samples.exact_match.tolist() == [True] * len(same) + [False] * len(different)


def test_the_decision_is_printed_and_only_an_override_changes_the_signature(score_pairs):
    reference = r"\overline { { x } } ^ { 2 }"
    spaced, ordinary = [(reference, reference)], [(reference, r"\overline{x}^2")]
    runs = [
        score_pairs(spaced, *TEXT),
        score_pairs(ordinary, *TEXT),
        score_pairs(ordinary, *TEXT, "--normalize", "always"),
        score_pairs(ordinary, *TEXT, "--normalize", "never"),
    ]
    assert [run.values["exact_match"] for run in runs] == [100, 100, 100, 0]
    assert "spaced tokens, scored as they stand" in runs[0].output
    assert "ordinary LaTeX, normalised with katex2016@2" in runs[1].output
    assert [run.summary["text"]["override"] for run in runs] == [None, None, None, "never"]
    *usual, forced = [run.summary["metrics"]["exact_match"]["signature"] for run in runs]
    assert set(usual) == {forced.removesuffix("|normalize:never")} and forced not in usual


def test_a_formula_matches_itself_whichever_side_is_normalised(score_pairs):
    pair = r"\sin x ^ { 2 }", r"\sin x^{2}"
    for pairs in [pair], [pair[::-1]]:
        assert score_pairs(pairs, *TEXT).values["exact_match"] == 100


def test_rendering_gets_the_models_text_and_original_gets_it_as_written(score_pairs):
    run = score_pairs([(r"\sqrt[3]{8}", r"$\sqrt[3]8$")], "--metrics", "render_exact,token_edit")
    assert run.values["render_exact"] == 100 and run.summary["original"]["token_edit"] == 0


def test_raw_formulas_of_an_im2markup_folder_are_never_unwrapped(score, write_rows, tmp_path):
    (tmp_path / "data").mkdir()
    for name, text in ("test_filter", "a.png 0"), ("formulas", "$x$"), ("formulas.norm", "x"):
        (tmp_path / f"data/{name}.lst").write_text(text)
    run = score(write_rows("p.jsonl", [{"id": "a.png", "prediction": "x"}]), "data", *BOTH)
    assert run.samples.reference_tex_error[0]


def test_a_corrupt_reference_is_flagged_and_counted(score_pairs):
    run = score_pairs([(r"\sqrt [ [object Object] ] { 8 }", r"\sqrt[3]{8}")], *TEXT)
    assert run.summary["references"]["corrupt"]["ids"] == ["0"] and "Corrupt" in run.output


def test_raw_formulas_score_as_their_normal_forms(shared, score, write_rows):
    data = shared / "data/im2latex-sample"
    raw = (data / "formulas.lst").read_bytes().decode(errors="replace").split("\n")
    listed = map(str.split, (data / "test_filter.lst").read_text().splitlines())
    rows = [{"id": name, "prediction": f"$${raw[int(i)]}$$"} for name, i in listed]
    run = score(write_rows("p.jsonl", rows), data, *TEXT)
    assert run.values["exact_match"] == run.summary["metrics"]["exact_match"]["ceiling"] > 95


@pytest.mark.parametrize(("mode", "name"), [("normalize", "norm"), ("tokenize", "tok")])
def test_the_filter_is_im2markups(shared, cli, mode, name):
    data = shared / "data/im2latex-sample"
    options = ["--protocol", "icml2017", "--mode", mode]
    result = cli("normalize", *options, stdin=(data / "formulas.lst").read_bytes())
    assert result.stdout_bytes == (data / f"formulas.{name}.lst").read_bytes()


def test_the_filter_keeps_lines_and_bytes(cli):
    result = cli("normalize", "--protocol", "standard", stdin=b"$x^2$\r\n\na\rb\xe9\nc")
    assert result.stdout_bytes == b"x ^ { 2 }\n\na b \xe9\nc\n"


def test_a_missed_row_shows_tokens_and_what_was_written(score_pairs, open_page):
    run = score_pairs([("x^2", "$x^3$")], *TEXT)
    card = open_page(run.folder / "report.html").locator("#rows article")
    assert card.locator("ins").inner_text() == "3" and "$x^3$" in card.inner_text()


def test_spaces_that_count_as_tokens_are_pointed_out(score_pairs):
    for text, noted in ("x ^ { 2 }", True), ("x^{2}", False):
        run = score_pairs([(text, text)], "--metrics", "cer", protocol="mathwriting")
        assert ("counts each space" in run.output) == noted
