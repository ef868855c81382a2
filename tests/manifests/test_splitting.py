import json

import pytest

from imbench.manifests.images.loading import load_image
from imbench.manifests.loading import load_splits


@pytest.fixture
def rows():
    spellings = ("x^{%d}", "x^{%d}", "x ^ { %d }", "y_{%d}")
    return [
        {"id": f"r{n}-{i}", "reference": spelling % n}
        for n in range(100)
        for i, spelling in enumerate(spellings)
    ]


def split(cli, data, out, *options):
    result = cli("data", "split", data, "--out", out, "--json", *options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_duplicates_stay_together_in_the_shares_asked_for(cli, write_rows, rows):
    kept = split(cli, write_rows("t.jsonl", rows), "new")["kept"]
    assert [len(ids) for ids in kept.values()] == pytest.approx([320, 40, 40], abs=3)
    assert sorted(name for ids in kept.values() for name in ids) == sorted(r["id"] for r in rows)
    assert cli("data", "overlap", "new/data.jsonl").exit_code == 0


def test_the_seed_decides_and_the_order_of_rows_does_not(cli, write_rows, rows):
    first = split(cli, write_rows("t.jsonl", rows), "a")["kept"]
    assert split(cli, write_rows("t.jsonl", rows[::-1]), "b")["kept"] == first
    assert split(cli, "t.jsonl", "c", "--seed", 1)["kept"] != first


def test_only_an_exact_repeat_is_dropped(cli, write_rows, tmp_path):
    rows = [("a", "train", "x"), ("a", "test", "x"), ("0", "train", "y"), ("0", "test", "z")]
    table = write_rows("t.jsonl", [{"id": a, "split": b, "reference": c} for a, b, c in rows])
    result = split(cli, table, "new", "--shares", "all=1")
    dropped = {"source_split": "train", "source_id": "a", "repeats": "a"}
    assert (result["kept"], result["dropped"]) == ({"all": ["0", "a", "0#2"]}, [dropped])
    assert json.loads((tmp_path / "new/dropped.jsonl").read_text()) == dropped


def test_a_model_gets_the_same_pixels_and_text_from_the_new_dataset(cli, shared, tmp_path):
    sample, source = shared / "data/im2latex-sample", tmp_path / "source"
    source.mkdir()
    for name in "images", "formulas.lst", "formulas.norm.lst":
        (source / name).symlink_to(sample / name)
    lines = (sample / "test_filter.lst").read_text().splitlines(keepends=True)
    (source / "test_filter.lst").write_text("".join(lines[:4]))
    split(cli, source, "new", "--shares", "test=1")

    def content(data):
        rows = load_splits(data, need_images=True)["test"].samples
        return {r.id: (r.reference, r.render_reference, load_image(r).tobytes()) for r in rows}

    assert content("new/data.jsonl") == content("source")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "t.jsonl"], "exists already, and is kept"),
        (["--out", "new"], "Split 'validate' would be empty"),
        (["--out", "new", "--shares", "a=1,b=0"], "share above 0"),
        (["--out", "new", "--shares", "a=1,A=2"], "given twice"),
    ],
)
def test_a_refusal_writes_nothing(cli, write_rows, tmp_path, options, message):
    table = write_rows("t.jsonl", [{"id": i, "reference": "x"} for i in range(20)])
    before = table.read_bytes()
    result = cli("data", "split", table, *options)
    assert result.exit_code == 2 and message in result.stderr
    assert list(tmp_path.iterdir()) == [table] and table.read_bytes() == before
