"""Confidence and candidates, from an adapter or a table to the summary."""

import json

import pandas as pd
import pytest
from PIL import Image

import imbench
from imbench.errors import InputError

FAST = {"protocol": "crohme", "metrics": "exact_match"}
ROWS = [
    {"id": "a", "reference": "x", "prediction": "x", "confidence": 0.9, "candidates": ["x", "y"]},
    {
        "id": "b",
        "reference": r"\frac { 1 } { 2 }",
        "prediction": "1",
        "confidence": 0.5,
        "candidates": [
            {"text": "1", "score": -1.0},
            {"text": "1", "score": -2.0},
            {"text": r"$\frac{1}{2}$", "score": None},
        ],
    },
    {"id": "c", "reference": "z", "prediction": "2", "confidence": 0.5, "candidates": ["z"]},
    {"id": "d", "reference": "w", "prediction": "w", "confidence": 1.0, "candidates": ["v", "w"]},
]
ROWS[3]["status"] = "error"
for row in ROWS:
    row.setdefault("status", "ok")
    row["candidates"] = [
        {"text": one, "score": None} if isinstance(one, str) else one for one in row["candidates"]
    ]


@pytest.fixture(scope="module")
def in_memory():
    return imbench.score(ROWS, data=ROWS, **FAST)


def test_a_failed_row_is_counted_and_never_accepted_or_right(in_memory):
    confidence, candidates = (in_memory.summary[key] for key in ("confidence", "candidates"))
    assert [tuple(point.values()) for point in confidence["curve"]] == [
        (0.9, 25, 0),
        (0.5, 75, pytest.approx(200 / 3)),
    ]
    assert {k: top["value"] for k, top in candidates["top"].items()} == {"1": 25, "2": 50, "3": 75}
    assert in_memory.samples["right_candidate"].fillna(0).tolist() == [1, 3, 2, 0]
    assert (candidates["rows"], candidates["distinct"]) == (3, 2)
    assert candidates["listed"] == pytest.approx(7 / 3)
    assert candidates["distance"] == pytest.approx(100 * (1 + (0 + 6 / 7 + 6 / 7) / 3 + 1) / 3)


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet", "xlsx"])
def test_a_table_gives_them_and_a_run_keeps_them(kind, in_memory, tmp_path):
    path, frame = tmp_path / f"rows.{kind}", pd.DataFrame(ROWS)
    if kind == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, {"xlsx": "to_excel"}.get(kind, f"to_{kind}"))(path, index=False)
    first = imbench.score(path, data=path, out=tmp_path / "run", **FAST)
    stored = [first.folder / name for name in ("", "predictions.jsonl", "samples.parquet")]
    for run in (first, *(imbench.score(source, data=path, **FAST) for source in stored)):
        assert list(map(list, run.samples["candidates"])) == [row["candidates"] for row in ROWS]
        for key in ("confidence", "candidates"):
            assert run.summary[key] == in_memory.summary[key]


def test_candidates_are_judged_by_the_headline_verdict():
    rows = [{"id": "a", "reference": "x_1^2", "prediction": "y", "candidates": ["y", "x^2_1", "{"]}]
    found = imbench.score(rows, data=rows, metrics="tree_match,exact_match").summary["candidates"]
    assert (found["verdict"], found["top"]["2"]["value"]) == ("tree_match", 100)


def test_a_run_with_neither_has_nothing_more():
    run = imbench.score(["x"], ["x"], **FAST)
    assert not {"confidence", "candidates", "errata"} & {*run.summary, *run.samples}


@pytest.mark.parametrize(
    ("cell", "value"), [("93,5 %", 0.935), ("\u22121.5", -1.5), (" 1E-3 ", 0.001), ("NaN", None)]
)
def test_a_confidence_is_read_as_spreadsheets_write_it(cell, value):
    rows = [{"id": "a", "reference": "x", "prediction": "x", "p": cell}]
    run = imbench.score(rows, data=rows, columns={"confidence": "p"}, **FAST)
    assert run.samples.get("confidence", [None])[0] == value


@pytest.mark.parametrize(
    "cells",
    [
        *({"confidence": bad} for bad in ("high", "inf", True, [0.1, 0.2])),
        *({"candidates": bad} for bad in ("x", '"x"', "[1", [{"latex": "x"}], r"['\sum']", 3)),
        {"candidates": [{"text": "x", "score": "good"}]},
    ],
)
def test_a_bad_cell_is_named(cells):
    rows = [ROWS[0], ROWS[1] | cells]
    with pytest.raises(InputError, match=f"row 2: `{next(iter(cells))}` is .* Give a"):
        imbench.score(rows, data=rows, **FAST)


ADAPTER = """
import numpy as np
RESULTS = [
    {"confidence": np.float32(0.75), "candidates": ("x", {"text": "y", "score": -np.inf})},
    {"confidence": float("nan")},
    {"confidence": "0.9"},
    {"confidence": np.ones(2)},
    {"candidates": "xy"},
]
def predict(image):
    return {"text": "x", **RESULTS[image.width - 1]}
"""


def test_an_adapter_gives_them(cli, write_rows, tmp_path):
    (tmp_path / "model.py").write_text(ADAPTER)
    for width in range(1, 6):
        Image.new("RGB", (width, 5)).save(tmp_path / f"{width}.png")
    rows = [{"id": str(i), "image": f"{i}.png", "reference": "x"} for i in range(1, 6)]
    options = ["--data", write_rows("data.jsonl", rows), "--protocol", "crohme", "--out", "run"]
    shown = cli("run", "--model", "model.py", "--verbose", *options).stdout
    lines = (tmp_path / "run" / "predictions.jsonl").read_text().splitlines()
    good, nan, *bad = sorted(map(json.loads, lines), key=lambda row: row["id"])
    assert good["confidence"] == 0.75
    assert good["candidates"] == [{"text": text, "score": None} for text in "xy"]
    assert (nan["status"], nan["error"]) == ("ok", "The confidence was nan, so the row has none.")
    assert [(row["status"], row["error"][:20]) for row in bad] == [
        *[("error", "confidence must be o")] * 2,
        ("error", "candidates must be a"),
    ]
    assert "never accepted: 4." in shown and "top 2" in shown


def test_the_report_shows_them_and_the_corrected_scores(open_page, tmp_path):
    errata = [{"id": "c", "reference": "z", "correction": "2"}]
    run = imbench.score(ROWS, data=ROWS, errata=errata, out=tmp_path / "run", **FAST)
    page = open_page(run.folder / "report.html")

    def cells(table):
        return page.locator(f"#{table} tbody tr").first.locator("th, td").all_inner_texts()

    assert cells("thresholds")[:4] == ["95%", "0.9", "100.00%", "25.00%"]
    assert cells("top-k")[:2] == ["top 1", "25.00%"]
    assert cells("corrected")[:3] == ["exact_match", "25.00%", "50.00%"]
    risk, calibration = page.locator("#confidence-plots .field").all()
    risk.press("ArrowRight")
    assert "threshold 0.5 accepts 75.0%, 66.7% wrong" in page.inner_text("#confidence-plots")
    assert calibration.locator(".mark").count() == 2
