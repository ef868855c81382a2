"""What `run`, `score`, `report` and `published` print."""

import pytest
from msgspec.structs import replace
from PIL import Image

from imbench.benchmark.store.stored_run import load_run
from imbench.reports.run.findings import headline_sentence

PAIRS = [("a+b", "a+b"), ("x^2", "x^{2}"), ("y_1", "y_1"), ("c-d", "c+d")]
THREE = "3 of 4 formulas right (75.0%, 30.1 to 95.4)"
EXACT = ["--metrics", "exact_match"]


@pytest.fixture
def printed(cli):
    """Gives the lines that a run prints without --verbose."""
    return lambda run: cli("report", run.folder).stdout.splitlines()


def test_an_ordinary_run_prints_the_answer_first_in_twenty_lines(score, write_rows, printed):
    rows = [
        {
            "id": str(i),
            "reference": a,
            "prediction": b,
            "confidence": 1 / (i + 3),
            "subset": "AB"[i % 2],
        }
        for i, (a, b) in enumerate([*PAIRS, ("", "z"), ("w+1", "$$w+1$$ or $$w+2$$")])
    ]
    table = write_rows("rows.jsonl", rows)
    run = score(table, table, protocol="standard")
    lines = printed(run)
    assert lines[0] == "3 of 6 formulas right (50.0%, 18.8 to 81.2), by tree_match."
    assert len(lines) <= 20 and lines[-1] == f"Report: {run.folder / 'report.html'}"
    assert "Rows with a blank label, counted as wrong: 1 (4)" in lines
    for detail in ("threshold", "Answers:", "Text:", "macro"):
        assert detail in run.output and detail not in "\n".join(lines)
    assert " ok" not in run.output


@pytest.mark.parametrize(
    ("metrics", "start", "end"),
    [
        ("exact_match,token_edit", THREE, ", by exact_match."),
        ("cer,exact_match,tree_match", f"{THREE}, by tree_match; cer is ", "; lower is better)."),
        ("within_1,exact_match", f"{THREE}, by exact_match; within_1 is 100.0% (", ")."),
        (
            "token_edit",
            "token_edit is ",
            "for 4 formulas. To count the right ones, add tree_match.",
        ),
    ],
)
def test_only_a_verdict_on_the_whole_formula_counts_as_right(score_pairs, metrics, start, end):
    run = score_pairs(PAIRS, "--metrics", metrics, protocol="standard")
    sentence = run.output.splitlines()[0]
    assert sentence.startswith(start) and sentence.endswith(end)


def test_one_miss_in_many_is_not_rounded_to_all_right(score_pairs):
    summary = load_run(score_pairs(PAIRS, *EXACT).folder).summary
    metrics = {"exact_match": replace(summary.metrics["exact_match"], value=99.99)}
    sentence = headline_sentence(replace(summary, n=10_000, metrics=metrics))
    assert sentence.startswith("9,999 of 10,000 formulas right (99.99%, ")


def test_a_copy_of_its_label_is_never_called_a_bad_answer(score_pairs):
    labels = ["$$a+b$$ or $$a-b$$", "x is what it shows", "<think>x"]
    run = score_pairs([(label, label) for label in labels], *EXACT, protocol="standard")
    assert run.output.startswith("3 of 3 formulas right")
    assert run.summary["answers"]["found"] == {"as_written": 3}
    assert not any(rows["count"] for rows in run.summary["answers"]["rows"].values())


def test_background_notes_wait_for_verbose(score_pairs, printed):
    run = score_pairs(PAIRS, protocol="crohme")
    assert "token-level" in run.output and "token-level" not in "\n".join(printed(run))
    [note] = run.summary["background_notes"]
    assert "token-level" in note and note in run.summary["notes"]


def test_the_misses_are_those_of_the_first_sentence(score_pairs):
    run = score_pairs([(r"a\le b", r"a\leq{b}"), ("a+b", "a-b")], protocol="mathwriting")
    assert run.output.startswith("1 of 2 formulas right")
    assert run.summary["missed_by"] == "tree_match"
    assert run.samples["missed"].tolist() == [False, True]


def test_failed_and_cut_off_rows_are_named(score, write_rows, printed):
    rows = [{"id": status, "reference": "x"} for status in ("ok", "error", "truncated")]
    answers = [{"id": row["id"], "prediction": "x", "status": row["id"]} for row in rows]
    lines = printed(score(write_rows("p.jsonl", answers), write_rows("d.jsonl", rows), *EXACT))
    assert "Rows where the model failed, counted as wrong: 1" in lines
    assert "Answers that were cut off (allow more tokens): 1 (truncated)" in lines


def test_many_notes_still_take_twenty_lines(score, write_rows, printed):
    labels = ["", r"\\\newpage x \end{", "a", "b", "c", "d", "e", "f"]
    texts = ["z", "z", "$$a$$ or $$b$$", "<think>b", "c % d", "", "e"]
    statuses = ["ok", "ok", "ok", "truncated", "ok", "error", "truncated"]
    rows = [{"id": i, "reference": a, "subset": "AB"[i % 2]} for i, a in enumerate(labels)]
    answers = [
        {"id": i, "prediction": text, "status": status}
        for i, (text, status) in enumerate(zip(texts, statuses, strict=True))
    ]
    run = score(write_rows("p.jsonl", answers), write_rows("d.jsonl", rows), protocol="standard")
    lines = printed(run)
    assert len(lines) == 20
    assert lines[-2] == "5 more notes are in the report. --verbose prints them."
    # Row 0 cannot be drawn either, and row 3 was cut off too.
    for ending in "counted as wrong: 1 (0)", "draw, still counted: 1 (1)", "tokens): 1 (6)":
        assert f"{ending}\n" in run.output


def test_a_run_without_labels_claims_no_accuracy(cli, tmp_path):
    (tmp_path / "crops").mkdir()
    for width in (10, 11):
        Image.new("L", (width, 8)).save(tmp_path / f"crops/{width}.png")
    (tmp_path / "m.py").write_text("def predict(image):\n    return 'x' * (image.width - 10)\n")
    shown = cli("run", "--model", "m.py", "--data", "crops", "--protocol", "standard").stdout
    assert shown.startswith("Accuracy is unknown") and "a visible fault: 1 of 2." in shown
    assert shown.count("no labels") == 1 and "latency" not in shown


def test_published_gives_each_reason_once(cli, score_pairs, tmp_path):
    run = score_pairs(PAIRS, *EXACT, protocol="standard")
    (tmp_path / "mine.csv").write_text(
        "system,dataset,split,rows,protocol,exact_match\n"
        "Whole,pairs.jsonl,test,4,standard,40\nVague,pairs.jsonl,,4,,99\nBare,pairs.jsonl,test,4,,9\n"
    )
    command = "published", run.folder, "--published", "mine.csv"
    shown = cli(*command).stdout
    assert "Whole" in shown and "40.00%" in shown and "Vague" not in shown
    assert shown.splitlines()[-2:] == [
        "  Its protocol is not stated. (2 figures)",
        "  Its split is not stated. (1 figure)",
    ]
    assert "Vague" in cli(*command, "--verbose").stdout
