"""The files of fine-tuning and labelling tools, and paths into nested JSON."""

import json
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import imbench
from imbench.benchmark.predictions.files import read_predictions
from imbench.errors import InputError
from imbench.manifests.describing import TableOptions
from imbench.manifests.unlabelled import load_with_or_without_labels


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def load(data, **columns):
    options = TableOptions(tuple(columns.items()))
    return load_with_or_without_labels(str(data), need_images=False, options=options)


def labels(data, **columns):
    return {row.id: row.reference for row in load(data, **columns).samples}


def answers(name, data=None, **columns):
    data = data or saved("refs.jsonl", [{"id": "a", "gt": "x"}, {"id": "b", "gt": "y"}])
    entries = read_predictions(Path(name), load(data), TableOptions(tuple(columns.items())))
    return [(e.prediction.id, e.prediction.text, e.prediction.status) for e in entries]


@pytest.mark.parametrize(
    ("data", "predictions"),
    [
        *((name, "preds.jsonl") for name in ("messages.jsonl", "messages-parts.jsonl", "donut")),
        *((name, "preds.jsonl") for name in ("sharegpt.json", "label-studio.json", "sidecar")),
        *((name, name) for name in ("swift-result.jsonl", "generated_predictions.jsonl")),
        *(("refs.jsonl", name) for name in ("swift-result.jsonl", "generated_predictions.jsonl")),
        ("refs.jsonl", "openai-batch.jsonl"),
        ("mathml.jsonl", "preds.jsonl"),
    ],
)
def test_the_sample_files_score(shared, data, predictions):
    folder = shared / "expected/tuning-files"
    run = imbench.score(
        folder / predictions, data=folder / data, metrics=["tree_match"], protocol="standard"
    )
    assert list(run.samples["tree_match"]) == [True, False]


@pytest.mark.parametrize("name", ["d.jsonl", "d.parquet", "d.json"])
def test_a_chat_gives_its_last_image_and_answer(name):
    def turn(role, *parts):
        return {"role": role, "content": list(parts)}

    chat = [turn("system", {"text": "Be exact."})]
    for image, text in ("example.png", "e"), ("file:///in/a.png", "x"):
        chat += [turn("user", {"image_url": {"url": image}}, {"text": "<image>Write it."})]
        chat += [turn("assistant", {"text": text}, {"text": "+1"})]
    saved("d.jsonl", [{"messages": chat}])
    saved("d.json", [{"messages": chat}])
    pd.DataFrame([{"messages": chat}]).to_parquet("d.parquet")
    assert labels(name) == {"a.png": "x+1"}
    assert answers(name) == [("/in/a.png", "x+1", "ok")]


def test_a_rows_own_column_wins_over_its_layout():
    chat = [{"from": "human", "value": "<image>"}, {"from": "gpt", "value": "$x$"}]
    assert labels(saved("d.jsonl", [{"id": "a", "conversations": chat, "latex": "x"}])) == {
        "a": "x"
    }


def test_failed_requests_of_a_batch_are_errors():
    def line(name, response, error=None):
        return {"id": "batch_req", "custom_id": name, "response": response, "error": error}

    output = [{"type": "reasoning"}, {"type": "message", "content": [{"text": "z"}]}]
    rows = [
        line("a", None, {"code": "batch_expired", "message": "Too late."}),
        line("b", {"status_code": 429, "body": {"error": {"message": "Too many."}}}),
        line("c", {"status_code": 200, "body": {"error": None, "output": output}}),
        line("d", {"body": {"choices": [{"text": "w", "finish_reason": "length"}]}}),
        line("e", {"status_code": 200, "body": {"choices": [{"message": {"content": None}}]}}),
    ]
    expected = [("a", "", "error"), ("b", "", "error"), ("c", "z", "ok")]
    expected += [("d", "w", "truncated"), ("e", "", "missing")]
    assert answers(saved("p.jsonl", rows[::-1])) == expected[::-1]


def test_label_studio_tasks_have_any_number_of_annotations():
    def note(text, **more):
        return {"result": [{"value": {"choices": ["ok"]}}, {"value": {"text": [text]}}], **more}

    def task(image, *notes):
        return {"id": 1, "data": {"image": image}, "annotations": notes, "predictions": []}

    tasks = [
        task("/data/upload/3/0a1b2c3d-a.png", note("no", was_cancelled=True), note("x"), note("y")),
        task("/data/local-files/?d=in/b%201.png"),
        task("c.png", note("no"), note("z", ground_truth=True)),
    ]
    rows = load(path := saved("d.json", [tasks])).samples
    found = [(row.id, row.reference, *row.other_references) for row in rows]
    assert found == [("a.png", "x", "y"), ("b 1.png", ""), ("c.png", "z")]
    assert [text for _, text, _ in answers(path)] == ["y", "", "z"]
    with pytest.raises(InputError, match="holds no predictions"):
        answers(path, path)
    tasks[2]["predictions"] = [note("w")]
    assert [text for _, text, _ in answers(saved(path, [tasks]), path)] == ["", "", "w"]


def test_a_column_is_a_name_before_it_is_a_path():
    rows = [
        {"key.id": "a", "key": {"id": "no"}, "out": None},
        {"key.id": "b", "out": {"best": [{"tex": "y"}]}},
    ]
    path = saved("p.jsonl", rows)
    found = answers(path, id="key.id", prediction="out.best[0].tex")
    assert found == [("a", "", "missing"), ("b", "y", "ok")]
    for wrong, cause in [
        ("out.bset[0].tex", "no row of p.jsonl has a value"),
        ("out.best[", "there is no column"),
        ("length(out)", "line 1: a path cannot be followed"),
    ]:
        with pytest.raises(InputError, match=cause):
            answers(path, id="key.id", prediction=wrong)


def test_a_path_reaches_into_json_in_a_csv_cell():
    Path("d.csv").write_text('id,meta\na,"{""tex"": ""x""}"\n')
    assert labels("d.csv", reference="meta.tex") == {"a": "x"}


def test_both_sides_need_no_ids_but_are_not_paired_with_other_rows():
    rows = [{"note": "b", "gt": "y", "pred": "1"}, {"note": "a", "gt": "x", "pred": "2"}]
    path = saved("p.jsonl", rows)
    assert answers(path, path) == [("row-1", "1", "ok"), ("row-2", "2", "ok")]
    with pytest.raises(InputError, match="no `id` column"):
        answers(path)


@pytest.mark.parametrize(
    ("images", "texts"), [("d", "d"), ("d/images", "d/labels"), ("d/test", "d/test")]
)
def test_a_text_file_labels_the_image_of_its_name(images, texts):
    for folder in images, texts:
        Path(folder).mkdir(parents=True, exist_ok=True)
    for name in "abc":
        Image.new("L", (8, 8)).save(f"{images}/{name}.png")
    Path(texts, "a.TXT").write_bytes(b"\xef\xbb\xbfx\r\n")
    Path(texts, "b.png.txt").write_text("y")
    assert labels("d") == {"a.png": "x", "b.png": "y", "c.png": ""}


@pytest.mark.parametrize(
    "label", ['{"gt_parse": {"other": "x"}}', '{"gt_parses": [{"other": "x"}]}', '{"gt_parse": {']
)
def test_a_donut_label_that_cannot_be_read_is_an_error(label):
    with pytest.raises(InputError, match="line 1: `reference` must be text"):
        load(saved("d.jsonl", [{"file_name": "a.png", "ground_truth": label}]))


def test_donut_keeps_a_table_in_the_folder_of_each_split():
    for split, texts in ("train", "t"), ("test", "xy"):
        Path("d", split).mkdir(parents=True)
        label = json.dumps({"gt_parses": [{"text_sequence": text} for text in texts]})
        saved(f"d/{split}/metadata.jsonl", [{"file_name": "a.png", "ground_truth": label}])
    [row] = load("d").samples
    assert (row.reference, row.other_references) == ("x", ("y",))
    assert row.image == Path("d/test/a.png").absolute()


def chat(asked, answer="x", **more):
    turns = [{"role": "user", "content": asked}, {"role": "assistant", "content": answer}]
    return {"messages": turns, **more}


def sharegpt(asked, **more):
    turns = [("system", "Be exact."), ("user", asked), ("assistant", "x")]
    return {"conversations": [{"from": who, "value": text} for who, text in turns], **more}


ALPACA = {"instruction": "Write it.", "input": "", "output": "x"}
FLAT_TASK = {"annotator": 1, "annotation_id": 4, "lead_time": 2.5, "created_at": "2025-01-01"}
UPLOAD = "/data/upload/1/0a1b2c3d-a.png"


@pytest.mark.parametrize(
    "row",
    [
        ALPACA | {"images": ["example.png", "a.png"], "history": [["Write it.", "e"]]},
        ALPACA | {"image": "a.png"},
        chat("<image>", images="a.png"),
        chat("<image>", images=[{"bytes": None, "path": "a.png"}]),
        chat("<image>", image=["a.png"]),
        chat([{"type": "image"}], [{"type": "text", "text": "x"}], images=["a.png"]),
        chat([{"type": "input_image", "image_url": "a.png"}]),
        chat([{"type": "image", "image": "file:///b.png"}], image="a.png"),
        {"messages": str(chat("<image>")["messages"]), "images": "['a.png']"},
        sharegpt("<image>", images=["a.png"]),
        sharegpt("Picture 1: <img>a.png</img>\nWrite it."),
        {"query": "<image>", "response": "x", "images": ["a.png"]},
        FLAT_TASK | {"image": UPLOAD, "latex": "x"},
        FLAT_TASK | {"ocr": UPLOAD, "label": [{"x": 1}], "transcription": ["x"]},
    ],
)
def test_a_tools_row_serves_as_either_side(row):
    assert labels(saved("d.jsonl", [row])) == {"a.png": "x"}
    assert answers("d.jsonl") == [("a.png", "x", "ok")]


def test_a_flat_task_that_nobody_annotated_has_an_empty_reference():
    rows = [FLAT_TASK | {"id": 1, "image": UPLOAD, "latex": "x"}]
    rows += [dict.fromkeys(FLAT_TASK) | {"id": 2, "image": "b.png"}]
    assert labels(saved("d.json", [rows])) == {"1": "x", "2": ""}


@pytest.mark.parametrize(
    "row",
    [
        chat("<image>", "no", response='{"latex": "y"}', labels="x"),
        {"query": "<image>", "response": '{"latex": "y"}', "label": "x"},
        ALPACA | {"predict": '{"latex": "y"}'},
    ],
)
def test_a_result_keeps_an_answer_that_is_json_as_text(row):
    path = saved("p.jsonl", [row | {"images": ["a.png"]}])
    assert labels(path) == {"a.png": "x"}
    assert answers(path) == [("a.png", '{"latex": "y"}', "ok")]


@pytest.mark.parametrize(
    "label",
    ["<think>\n\n</think>\n\nx^2\n", "x^2<|im_end|>", "The formula is $x^2$.", '{"latex": "x^2"}'],
)
def test_a_chats_label_is_read_as_an_answer(label):
    results = {"predict": "", "label": label}
    for row in chat("<image>", label, id="row-1"), results, results | {"prompt": "", "text": "a"}:
        assert labels(saved("d.jsonl", [row])) == {"row-1": "x^2"}


def test_a_chats_own_label_is_not_its_prediction():
    with pytest.raises(InputError, match="no `prediction` column"):
        answers(saved("p.jsonl", [chat("<image>", "y", id="a", label="x")]))


def test_a_label_that_is_a_json_object_is_an_error():
    with pytest.raises(InputError, match="must be text"):
        load(saved("d.jsonl", [{"file_name": "a.png", "ground_truth": '{"tex": "x"}'}]))


@pytest.mark.parametrize("names", [("notes", "answer"), ("source", "latex")])
def test_label_studio_forms_have_other_fields(names):
    def result(text):
        boxes = zip(names, ("blurred", text), strict=True)
        return {"result": [{"from_name": name, "value": {"text": [one]}} for name, one in boxes]}

    task = {"data": {"book": "Algebra", "scan": "a.png"}, "predictions": [12]}
    path = saved("d.json", [[task | {"annotations": [result("x") | {"prediction": result("y")}]}]])
    assert labels(path) == {"a.png": "x"}
    assert answers(path) == [("a.png", "y", "ok")]
