"""Errata, from their file to the corrected scores."""

import pytest
from PIL import Image

import imbench
from imbench.errors import InputError

FAST = {"protocol": "crohme", "metrics": "exact_match,bleu,cer"}
LABELS = ["a + b = c", "x ^ { 2 } + 1", "1 + 2 + 3", "y - z = 0"]
ANSWERS = ["a + b = c", "x ^ { 3 } + 1", "1 + 2 + 4", "y - z = 0"]
ERRATA = [
    {"id": "1", "reference": LABELS[1], "correction": ANSWERS[1]},
    {"id": "2", "reference": LABELS[2], "correction": ANSWERS[2]},
    {"id": "3", "reference": LABELS[3], "correction": "y - z = o"},
]
FIXED = [LABELS[0], *(row["correction"] for row in ERRATA)]


def test_corrected_scores_are_those_of_corrected_data_and_official_ones_stay(
    score_pairs, write_rows
):
    def scored(labels, *options):
        return score_pairs(zip(labels, ANSWERS, strict=True), *options, protocol="standard")

    run = scored(LABELS, "--errata", write_rows("errata.jsonl", ERRATA))
    plain, fixed, errata = scored(LABELS), scored(FIXED), run.summary["errata"]
    assert run.summary["metrics"] == plain.summary["metrics"]
    assert run.samples[plain.samples.columns].equals(plain.samples)
    for name, score in fixed.summary["metrics"].items():
        for key in ("value", "low", "high"):
            assert errata["metrics"][name][key] == pytest.approx(score[key])
        official = run.summary["metrics"][name]["signature"]
        assert errata["metrics"][name]["signature"].startswith(f"{official}|errata:")
    assert (errata["rows"]["ids"], errata["gained"], errata["lost"]) == (["1", "2", "3"], 2, 1)
    assert run.samples["missed_if_corrected"].tolist() == fixed.samples["missed"].tolist()
    row = next(line for line in run.output.splitlines() if line.endswith("+25.00"))
    assert row.split()[:3] == ["tree_match", "50.00%", "75.00%"]


def test_a_spreadsheets_file_reads_as_a_list_does(tmp_path):
    lines = [
        "Errata;;;",
        "ID;Label;Correction;Note",
        *(" ;".join(r.values()) + ";" for r in ERRATA),
    ]
    (tmp_path / "e.csv").write_bytes("\r\n".join([*lines, ";;;", lines[-1]]).encode("utf-8-sig"))
    expected = imbench.score(ANSWERS, FIXED, **FAST).scores
    for errata in (tmp_path / "e.csv", ERRATA):
        run = imbench.score(ANSWERS, LABELS, errata=errata, **FAST)
        assert run.corrected == pytest.approx(expected) and run.scores["exact_match"] == 50


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "holds no errata"),
        ([{"id": "1", "reference": LABELS[1], "prediction": "x"}], "line 1: its columns are"),
        ([{"id": "1", "correction": "x"}], "`reference`"),
        ([ERRATA[0] | {"correction": " "}], "`correction` of '1' is empty"),
        ([ERRATA[0], ERRATA[0] | {"correction": "x"}], "line 2: '1' has another erratum in line 1"),
    ],
)
def test_a_faulty_file_is_refused(rows, message, write_rows):
    with pytest.raises(InputError, match=message):
        imbench.score(ANSWERS, LABELS, errata=write_rows("e.jsonl", rows), **FAST)


@pytest.fixture
def data(tmp_path, write_rows):
    Image.new("RGB", (5, 5)).save(tmp_path / "a.png")
    rows = [{"id": str(i), "image": "a.png", "reference": text} for i, text in enumerate(LABELS)]
    return write_rows("data.jsonl", rows)


def test_errata_that_do_not_fit_are_named_before_the_model_loads(cli, data, write_rows, tmp_path):
    (tmp_path / "model.py").write_text("open('loaded', 'w')")
    rows = [ERRATA[0], ERRATA[1] | {"reference": "1 + 2"}, ERRATA[2] | {"id": "gone"}]
    options = ["--data", data, "--protocol", "crohme", "--errata", write_rows("e.jsonl", rows)]
    result = cli("run", "--model", "model.py", "--out", "run", "--limit", 1, *options)
    assert result.exit_code == 2 and "line 1" not in result.stderr
    assert "line 2, '2': the label has changed. It was `1 + 2`, and is `1 + 2 + 3`" in result.stderr
    assert "line 3, 'gone': no row has this id" in result.stderr
    assert not (tmp_path / "loaded").exists() and not (tmp_path / "run").exists()


@pytest.mark.parametrize(("limit", "corrected"), [(1, 0), (2, 50)])
def test_a_partial_run_takes_the_errata_of_its_rows(data, limit, corrected):
    run = imbench.run(lambda _: ANSWERS[1], data=data, limit=limit, errata=ERRATA, **FAST)
    assert run.corrected["exact_match"] == corrected
    assert run.summary["errata"]["outside"] == 4 - limit


def test_a_correction_with_an_open_group_is_named_and_the_rest_are_used(score_pairs, write_rows):
    errata = write_rows("e.jsonl", [ERRATA[0], ERRATA[2] | {"correction": "y - z ^ { 0"}])
    pairs = zip(LABELS, ANSWERS, strict=True)
    run = score_pairs(pairs, "--errata", errata, "--metrics", "exact_match", protocol="crohme")
    assert "not used. Edit e.jsonl, line 2, '3': a { has no } after it" in run.output
    assert run.summary["errata"]["metrics"]["exact_match"]["value"] == 75
    assert run.summary["errata"]["outside"] == 0
