"""Tables that would give a wrong score in silence, and their harmless twins."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import imbench
from imbench.errors import InputError, WholePagesError
from imbench.manifests import describing
from imbench.manifests.loading import load_dataset

FORMULAS = ["x+1", "\\beta"]


@pytest.fixture(autouse=True)
def right_answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved("right.csv", id=["a", "b"], latex=FORMULAS)


def saved(name, **columns):
    table = pd.DataFrame(columns)
    if name.endswith(".jsonl"):
        table.to_json(name, orient="records", lines=True)
    else:
        getattr(table, f"to_{Path(name).suffix[1:]}")(name, index=False)
    return name


def score(predictions, data, **columns):
    run = imbench.score(predictions, data=data, metrics=["exact_match"], columns=columns)
    return run.scores["exact_match"]


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet"])
@pytest.mark.parametrize("column", ["text", "Formel"])
@pytest.mark.parametrize("labels", [["printed", "hand-written"], [0, 1], ["印刷", "印刷"]])
def test_a_label_of_categories_is_not_the_formula(name, column, labels):
    saved(name, id=["a", "b"], label=labels, **{column: FORMULAS})
    with pytest.raises(InputError, match=f"`label` holds categories.*'{column}'"):
        score("right.csv", name)
    with pytest.raises(InputError, match=f"`label` holds categories.*'{column}'"):
        score(name, "right.csv")
    assert score("right.csv", name, reference=column) == 100
    assert score(name, "right.csv", prediction=column) == 100
    assert score("right.csv", name, reference="label") == 0


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(
    "other", [{"Text": ["easy one", "hard"]}, {"Equation": ["(1)", "(2.1)"]}, {"Formula": [1, 2]}]
)
def test_no_column_of_categories_is_the_formula(name, other):
    saved(name, id=["a", "b"], Expected=FORMULAS, **other)
    with pytest.raises(InputError, match=f"`{next(iter(other))}` holds categories.*'Expected'"):
        score("right.csv", name)
    assert score("right.csv", name, reference="Expected") == 100


@pytest.mark.parametrize("written", ["{}", "$${}$$<|im_end|>\n"])
def test_rows_with_no_ids_must_be_in_the_order_of_the_data(written):
    def results(formulas):
        labels = [written.format(formula) for formula in formulas]
        return saved("t.jsonl", prompt="Write it.", predict=formulas, label=labels)

    assert score(results(FORMULAS), "right.csv") == 100
    with pytest.raises(InputError, match="in another order"):
        score(results(FORMULAS[::-1]), "right.csv")
    assert score("t.jsonl", "t.jsonl") == 100


def test_a_corrected_label_is_not_another_order():
    saved("t.csv", gt=["x+1", "x+1"], pred=FORMULAS)
    assert score("t.csv", "right.csv") == 100


def test_lists_of_predictions_beside_a_summary_are_rows():
    truth, answers = ([{"text_sequence": text} for text in one] for one in (FORMULAS, ["x+1", "y"]))
    donut = {"ted_accuracy": 0.5, "predictions": answers, "ground_truths": truth}
    Path("t.json").write_text(json.dumps(donut))
    paths = {"reference": "ground_truths.text_sequence", "prediction": "predictions.text_sequence"}
    assert score("t.json", "t.json", **paths) == 50
    lists = {"model": "m", "predictions": ["x+1", "y"], "references": FORMULAS}
    Path("t.json").write_text(json.dumps(lists))
    assert score("t.json", "t.json") == 50


def test_a_null_cell_is_named_as_the_file_names_it():
    saved("t.jsonl", response=FORMULAS, labels=None)
    with pytest.raises(InputError, match="`labels` is null"):
        score("t.jsonl", "t.jsonl")


def test_the_command_that_is_suggested_for_categories_works(cli, monkeypatch):
    saved("t.csv", id=["a", "b"], label=["printed", "printed"], Formel=FORMULAS)
    command = ["score", "--data", "t.csv", "--predictions", "right.csv", "--metrics", "exact_match"]
    monkeypatch.setattr("sys.argv", ["imbench", *command])
    suggested = shlex.split(cli(*command).stderr.splitlines()[-1])
    assert cli(*suggested[1:]).stdout.startswith("2 of 2 formulas right")


@pytest.mark.parametrize(
    ("labels", "other"),
    [
        (["x", "y"], FORMULAS),
        (["sin", "x^2"], FORMULAS),
        (["1", "7"], ["Write it in \\boxed{}."] * 2),
        (["1", "7"], ["scans\\a.png", "scans\\b.png"]),
        (["1", "7"], ["https://example.org/?id=1", "https://example.org/?id=2"]),
        (["1", "7"], ["2025-01-01T10:00+01:00", "2025-01-02T10:00+01:00"]),
    ],
)
def test_a_label_of_formulas_stays_the_formula(labels, other):
    dataset = load_dataset(
        saved("t.csv", id=["a", "b"], label=labels, more=other), need_images=False
    )
    assert [row.reference for row in dataset.samples] == labels


def chats(style, *conversations):
    """Save a row for each list of texts, which the user and the assistant say in turn."""
    who, said, roles = {
        "messages": ("role", "content", ("user", "assistant")),
        "conversations": ("from", "value", ("human", "gpt")),
    }[style]
    rows = [[{who: roles[n % 2], said: t} for n, t in enumerate(one)] for one in conversations]
    return saved("t.jsonl", id=["a", "b"], **{style: rows}), f"{style}[1].{said}"


@pytest.mark.parametrize("style", ["messages", "conversations"])
@pytest.mark.parametrize("later", [["Is it printed?", "Yes."], ["<image>", "y"], ["<image>"]])
@pytest.mark.parametrize("in_first_row", [True, False])
def test_a_chat_with_several_questions_needs_its_turn_named(style, later, in_first_row):
    first, second = (["<image>", formula] for formula in FORMULAS)
    name, path = chats(style, first + later * in_first_row, second + later)
    for files in ("right.csv", name), (name, "right.csv"):
        with pytest.raises(InputError, match="several turns"):
            score(*files)
    assert score("right.csv", name, reference=path) == 100
    assert score(name, "right.csv", prediction=path) == 100


@pytest.mark.parametrize("style", ["messages", "conversations"])
def test_the_same_worked_example_may_start_every_chat(style):
    name, _ = chats(style, *(["<image>", "e", "<image>", formula] for formula in FORMULAS))
    assert score("right.csv", name) == score(name, "right.csv") == 100


def test_an_alpaca_history_holds_earlier_turns():
    rows = {"id": ["a", "b"], "instruction": "Write it.", "input": "", "output": FORMULAS}
    saved("t.jsonl", **rows, history=[[], [["Write it.", "y"]]])
    with pytest.raises(InputError, match="line 2: the chats have several turns"):
        score("right.csv", "t.jsonl")
    assert score("right.csv", "t.jsonl", reference="output") == 100


def test_labels_are_not_scored_against_themselves():
    Path("texts").mkdir()
    Image.new("L", (8, 8)).save("texts/a.png")
    Path("texts/a.txt").write_text("x")
    alpaca = saved("alpaca.jsonl", id=["a"], instruction="Write it.", input="", output="x")
    chat, _ = chats("messages", *(["<image>", formula] for formula in FORMULAS))
    for files in ("texts", "texts"), (alpaca, alpaca), (Path(chat).absolute(), chat):
        with pytest.raises(InputError, match="scored against themselves"):
            score(*files)
    assert score("right.csv", "right.csv") == 100


def test_right_answers_may_have_the_name_of_the_data_or_be_in_it():
    Path("out").mkdir()
    assert score(saved("out/right.csv", id=["a", "b"], latex=FORMULAS), "right.csv") == 100
    for columns in ("gt", "latex"), ("latex", "pred"):
        both = saved("t.csv", id=["a", "b"], **dict.fromkeys(columns, FORMULAS))
        assert score(both, both) == 100


def test_whole_pages_are_an_error_of_their_own_kind():
    Path("page.md").write_text("Let $x$ be a number.")
    with pytest.raises(WholePagesError):
        load_dataset("page.md", need_images=False)


def test_a_table_is_read_once_to_find_that_its_images_are_not_named(monkeypatch):
    saved("t.csv", id=["a"], Picture=["b.png"], latex=["x"])
    read_rows = describing.read_rows

    def read_and_empty(path, *columns, **options):
        rows = list(read_rows(path, *columns, **options))
        path.write_text("")
        return iter(rows)

    monkeypatch.setattr(describing, "read_rows", read_and_empty)
    with pytest.raises(InputError, match="no `image` column"):
        load_dataset("t.csv", need_images=True)
