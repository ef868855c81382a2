"""Scoring walks the manifest, never the predictions."""

import pytest

TEXT = ("--metrics", "exact_match,token_edit")
TEN = [{"id": f"r{i}", "reference": f"x _ {i}", "prediction": f"x _ {i}"} for i in range(10)]


def test_eight_right_of_ten_is_80(score, write_rows):
    ten, eight = write_rows("ten.jsonl", TEN), write_rows("eight.jsonl", TEN[:8])
    run = score(eight, ten)
    assert {round(value) for name, value in run.values.items() if name != "bleu"} == {80}
    assert run.summary["statuses"] == {"ok": 8, "missing": 2}
    assert run.summary["ids"]["missing"]["ids"] == ["r8", "r9"]
    subset = score(eight, eight, *TEXT).summary["metrics"]["exact_match"]
    assert subset["signature"] != run.summary["metrics"]["exact_match"]["signature"]


def test_repeated_and_unknown_ids_are_counted_and_shown(score, write_rows):
    predictions = write_rows("p.jsonl", [*TEN, TEN[3], {"id": "stray", "prediction": "x"}])
    run = score(predictions, write_rows("ten.jsonl", TEN), *TEXT)
    assert (run.summary["n"], run.values["exact_match"]) == (10, 100)
    assert "counted once: 1 (r3)" in run.output and "not scored: 1 (stray)" in run.output


def test_empty_against_empty_earns_nothing(score_pairs):
    run = score_pairs([("a", "a"), ("", ""), ("b", "b")])
    assert run.summary["n"] == 3 and run.summary["references"]["empty"]["ids"] == ["1"]
    for name in "exact_match", "image_match", "render_exact", "compile_rate":
        assert run.samples[name].tolist() == [True, False, True]


def test_the_text_of_a_failed_row_is_not_scored(score, write_rows):
    table = write_rows(
        "t.jsonl", [{**TEN[0], "status": "error"}, {**TEN[1], "status": "truncated"}]
    )
    assert score(table, table, *TEXT).samples.exact_match.tolist() == [False, True]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([TEN[0], TEN[1], {**TEN[0], "prediction": "y"}], "lines 1 and 3: two different"),
        ([{"id": "other", "prediction": "x"}], "'other', and the dataset has 'r0'"),
        ([{"id": "r0", "answer": "x"}], "line 1: there is no `prediction` column"),
        ([{**TEN[0], "status": "fine"}], "line 1: the status 'fine'"),
        ([{**TEN[0], "seconds": "-1"}], "line 1: `seconds`"),
        ([], "holds no predictions"),
    ],
)
def test_bad_predictions_are_named(cli, write_rows, rows, message):
    files = ["--predictions", write_rows("p.jsonl", rows), "--data", write_rows("t.jsonl", TEN)]
    result = cli("score", "--protocol", "icml2017", *files, *TEXT)
    assert result.exit_code == 2
    assert "p.jsonl" in result.stderr and message in result.stderr


def test_a_results_file_as_windows_saves_it(score, write_rows, tmp_path):
    lines = [f"{row['id']}\t{row['reference']}\t{row['prediction']}\t-0,5\t0\t" for row in TEN]
    (tmp_path / "r.txt").write_bytes(("\ufeff" + "\r\n\r\n".join(lines)).encode())
    run = score(tmp_path / "r.txt", write_rows("ten.jsonl", TEN), *TEXT)
    assert run.values == {"exact_match": 100, "token_edit": 100}
