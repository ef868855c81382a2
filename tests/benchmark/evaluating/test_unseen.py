import json

import pytest
from PIL import Image

OPTIONS = ("--metrics", "exact_match")


@pytest.fixture
def table(write_rows):
    pairs = [("a + b", "a + b"), ("x ^ { 2 }", "x ^ { 2 }"), ("c", "c"), ("d", "e")]
    rows = [{"id": i, "reference": a, "prediction": b} for i, (a, b) in enumerate(pairs)]
    return write_rows("test.jsonl", rows)


def test_unseen_rows_are_scored_beside_unchanged_main_scores(score, write_rows, table, open_page):
    rows = [("train", "x^2"), ("train", "a + b"), ("train", "q"), ("validate", "d")]
    train = write_rows(
        "train.jsonl", [{"id": i, "split": s, "reference": r} for i, (s, r) in enumerate(rows)]
    )
    plain = score(table, table, *OPTIONS)
    run = score(table, table, *OPTIONS, "--train-data", train)
    assert run.summary["metrics"] == plain.summary["metrics"]
    assert plain.summary["training"] is None and "seen" not in plain.samples
    assert run.samples["seen"].tolist() == [True, True, False, False]
    training = run.summary["training"]
    assert training["kinds"] == {"text": 1, "spelling": 1}
    assert training["unseen"]["metrics"]["exact_match"]["value"] == 50
    for text in run.output, open_page(run.folder / "report.html").inner_text("#unseen"):
        assert "2 of 4 (0, 1)" in text and "exact_match 75.00% 50.00%" in " ".join(text.split())
    both = score(table, table, *OPTIONS, "--train-data", train, "--train-split", "train,validate")
    assert both.summary["training"]["unseen"]["n"] == 1


def test_with_every_row_seen_there_is_no_unseen_score(score, table):
    run = score(table, table, *OPTIONS, "--train-data", table)
    assert run.summary["training"]["unseen"] == {"n": 0, "metrics": {}}
    assert "4 of 4" in run.output


def test_a_model_run_finds_a_seen_image_and_checks_the_training_data_first(
    cli, write_rows, tmp_path
):
    Image.radial_gradient("L").save(tmp_path / "a.png")
    (tmp_path / "model.py").write_text("def predict(image):\n    return 'x'\n")
    data = write_rows("test.jsonl", [{"id": "t", "image": "a.png", "reference": "x"}])
    train = write_rows("train.jsonl", [{"id": "s", "image": "a.png", "reference": "y"}])
    command = ["run", "--model", "model.py", "--protocol", "icml2017", "--data", data, *OPTIONS]
    assert cli(*command, "--train-data", "absent.jsonl").exit_code == 2
    assert not (tmp_path / "runs").exists()
    summary = json.loads(cli(*command, "--train-data", train, "--json").stdout)
    assert summary["training"]["kinds"] == {"bytes": 1}
