import pytest

VERDICTS = ["image_distance", "image_length", "image_match", "image_match_no_space"]
IMAGE = ("--metrics", "image_match,image_match_no_space,image_edit")
ONLY_IN_ORIGINAL = [
    "blank_pred",
    "empty_pred",
    "empty_both",
    "empty_pred_vs_rule",
    "empty_pred_vs_small",
    "empty_ref",
    "two_page_ref",
    "dollar_wrapped",
]


def as_table(rows):
    for row in rows:
        # This one stands for a Latin-1 byte.
        text = row["reference"].replace("é", "\udce9") if row["id"] == "latin1_in_ref" else None
        yield {**row, "reference": text or row["reference"]}


@pytest.mark.usefixtures("recorded_toolchain")
@pytest.mark.parametrize("name", ["real", "near-misses", "quirks"])
def test_verdicts_are_the_original_scripts(name, expected, write_rows, score):
    rows = [row for row in expected(f"icml2017-{name}") if row["id"] not in ONLY_IN_ORIGINAL]
    table = write_rows("rows.jsonl", as_table(rows))
    samples = score(table, table, *IMAGE).samples
    for row, got in zip(rows, samples[VERDICTS].to_dict("records"), strict=True):
        if row["image_match"] is None:
            assert not (got["image_match"] or got["image_match_no_space"]), row["id"]
        else:
            assert got == {key: row[key] for key in VERDICTS}, row["id"]


@pytest.mark.usefixtures("recorded_toolchain")
@pytest.mark.parametrize("name", ONLY_IN_ORIGINAL)
def test_the_originals_own_verdicts_stay_in_its_block(name, expected, write_rows, score):
    [row] = [row for row in expected("icml2017-quirks") if row["id"] == name]
    table = write_rows("rows.jsonl", [row])
    run = score(table, table, *IMAGE)
    recorded = row["image_length"] and {
        "image_match": 100 * row["image_match"],
        "image_match_no_space": 100 * row["image_match_no_space"],
        "image_edit": 100 * (1 - row["image_distance"] / row["image_length"]),
    }
    assert run.summary["original"] == pytest.approx(recorded or {})
    if name != "dollar_wrapped":
        assert set(run.values.values()) == {0}


def test_render_exact_and_compile_rate(score_pairs):
    substack = r"\sum_{\substack{i<n\\j<m}} x"
    cases = [
        ("x+1", "x+1", True, True),
        (substack, substack, True, True),
        ("y^{3}", "y^3", True, True),
        (r"\tan x", r"\operatorname{t a n} x", True, True),
        ("a+b", "a-b", False, True),
        ("3^{5}", "3_{5}", False, True),
        ("3^{5}", "35", False, True),
        ("x=1234", "x=1324", False, True),
        ("x=1", "x=12", False, True),
        (r"\quad", r"\quad", False, True),
        ("a+b", r"\begin{matrix}a+b", False, False),
        ("a+b", "a+b}", False, False),
        ("a+b", " ", False, False),
        ("v", r"\bm{v}", False, False),
    ]
    run = score_pairs([case[:2] for case in cases], "--metrics", "render_exact,compile_rate")
    verdicts = list(zip(run.samples.render_exact, run.samples.compile_rate, strict=True))
    assert verdicts == [case[2:] for case in cases]
    assert run.samples.prediction_tex_error.iloc[-1] == r"Undefined control sequence \bm"


def test_a_reference_without_its_font_matches_as_text_and_is_listed(score_pairs):
    formula = r"\text{面积}=ab"
    run = score_pairs([(formula, formula), (formula, "=ab"), ("x", "x"), ("y", "y")])
    assert run.samples.exact_match.tolist() == [True, False, True, True]
    assert run.samples.render_exact.tolist() == [False, False, True, True]
    assert run.summary["references"]["unrenderable"] == {"count": 2, "ids": ["0", "1"]}
    assert run.summary["metrics"]["image_match"]["ceiling"] == run.values["image_match"] == 50
