import json

import pytest
from PIL import Image

import imbench


@pytest.fixture(scope="module")
def omnidocbench(session_cache):
    with imbench.Scorer("omnidocbench", ["cdm", "char_distance"]) as opened:
        yield opened


def test_rows_are_the_tools(omnidocbench, expected):
    rows = expected("cdm-omnidocbench")
    found = omnidocbench.score(*([row[key] for row in rows] for key in ("prediction", "reference")))
    different = [row for row, cdm in zip(rows, found.rows["cdm"], strict=True) if cdm != row["cdm"]]
    # The LaTeX of 2026 sets two of the arrays in another way than the recorded one did.
    assert len(different) <= (0 if "1.40.24" in str(found.signatures()["cdm"]) else 2), different
    assert found.rows["char_distance"] == pytest.approx([row["edit"] for row in rows])


def test_a_formula_is_set_on_paper_that_holds_it(omnidocbench):
    wide, tall = "abcdefghij" * 35, r"\begin{array}{l}" + r"x\\ " * 89
    found = omnidocbench.score(
        [wide + "1" * 50, tall + r"1\end{array}"], [wide + "2" * 50, tall + r"2\end{array}"]
    )
    assert found.rows["cdm"] == [0.875, 0.989]


def test_original_is_the_mean_of_pages_on_the_text_as_written(write_rows):
    rows = [
        ("a.jpg[0]", "$$a+b$$", r"\[a+b\]"),
        ("a.jpg[1]", "$$c+d$$", ""),
        ("a.jpg[2]", "$$xyz$$", "xyz"),
        ("b.jpg[0]", "$$x=1$$", "<think>t</think>x=1"),
    ]
    keys = "id", "reference", "prediction"
    path = write_rows("rows.jsonl", [dict(zip(keys, row, strict=True)) for row in rows])
    run = imbench.score(path, data=path, protocol="omnidocbench", metrics=["cdm", "char_distance"])
    assert run.scores == {"cdm": 75, "char_distance": 25}
    assert run.summary["original"]["cdm"] == pytest.approx(100 * (2 / 3 + 0.273) / 2)
    assert run.summary["original"]["char_distance"] == pytest.approx(100 * (1 / 3 + 16 / 19) / 2)


@pytest.mark.parametrize("protocol", ["omnidocbench", "unimer"])
def test_a_run_that_lacks_chinese_fonts_stops_before_the_model(
    cli, tmp_path, write_rows, monkeypatch, protocol
):
    monkeypatch.setattr("imbench.metrics.cdm.metrics.CHINESE_FILES", ("nosuchpackage.sty",))
    Image.new("L", (9, 9)).save(tmp_path / "a.png")
    data = write_rows("data.jsonl", [{"id": "a", "reference": "面积", "image": "a.png"}])
    (tmp_path / "model.py").write_text("open('ran', 'w')\ndef predict(image): return 'x'")
    result = cli("run", "--model", "model.py", "--data", data, "--protocol", protocol)
    assert result.exit_code == 2
    assert "apt install latex-cjk-chinese" in result.output
    assert not (tmp_path / "ran").exists()


def test_the_parts_of_a_merged_prediction_are_read_apart(score, tmp_path):
    pair = {
        "img_id": "a.jpg",
        "gt": "$$a=1 b$$",
        "pred": r"\begin{array}{l} {a=1} \\ {b} \end{array}",
    }
    pairs = [{**pair, "gt_idx": [0], "pred_idx": [1, 2]}, {**pair, "gt_idx": [1], "pred_idx": [3]}]
    (path := tmp_path / "pairs.json").write_text(json.dumps(pairs))
    run = score(path, path, "--metrics", "char_distance", protocol="omnidocbench")
    assert list(run.samples["char_distance"]) == pytest.approx([1 / 5, 2 / 6])
    assert run.summary["original"]["char_distance"] == pytest.approx(100 * 3 / 11)
