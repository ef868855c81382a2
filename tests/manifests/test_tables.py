import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbench.errors import InputError
from imbench.manifests.tables import MAX_LINE_BYTES, read_rows


@pytest.fixture
def rows(tmp_path):
    def read(content):
        (tmp_path / "t.jsonl").write_bytes(content)
        return list(read_rows(tmp_path / "t.jsonl"))

    return read


@pytest.mark.parametrize("cell", ['"007"', "1e5", "1.50", "-0", '"NA"', '"null"', "9" * 30])
def test_a_cell_keeps_its_spelling(rows, cell):
    [row] = rows(f'{{"id": {cell}}}'.encode())
    assert row.text("id") == cell.strip('"')


def test_a_file_from_windows_reads_the_same_and_keeps_its_line_numbers(rows):
    found = rows(b'\xef\xbb\xbf{"ID": "a"}\r\n\r\n  \r\n {" Id ": "b"}')
    assert [(row.line, row.text("id")) for row in found] == [(1, "a"), (4, "b")]


def test_null_absent_and_empty_cells_are_told_apart(rows):
    [row] = rows(b'{"a": null, "b": NaN, "c": "", "unused": {"x": [1]}}')
    assert [row.optional_text(column) for column in "abcd"] == [None, None, "", None]
    assert [row.has(column) for column in "abcd"] == [True, True, True, False]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"id": "\xe9"}', "0xE9 is not UTF-8"),
        (rb'{"id": "\alpha"}', "backslash doubled"),
        (b'{"id": "cut', "not JSON"),
        (b'["id"]', "not a JSON object"),
        (b'{"name": "b"}', "no `id` column.*'name'"),
        (b'{"id": null}', "is null"),
        (b'{"id": true}', "must be text"),
        (b'{"id": "b", "ID": "c"}', "given twice"),
        (rb'{"id": "\ud83d"}', "half a character"),
        pytest.param(b"[" * 200_000, "nested too deeply", id="deep"),
        pytest.param(b" " * (MAX_LINE_BYTES + 1), "longer than the limit", id="long"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(rows, line, cause):
    with pytest.raises(InputError, match=f"t.jsonl, line 2: .*{cause}"):
        [row.text("id") for row in rows(b'{"id": "a"}\n' + line)]


@given(st.lists(st.text()), st.booleans())
def test_any_text_comes_back(tmp_path_factory, texts, escaped):
    path = tmp_path_factory.getbasetemp() / "texts.jsonl"
    path.write_bytes("\n".join(json.dumps({"a": t}, ensure_ascii=escaped) for t in texts).encode())
    assert [row.text("a") for row in read_rows(path)] == texts


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", '[{"img_id": "a", "gt": "x y", "pred": "x y"}]'),
        ("t.JSON", '\ufeff{"a": {"GT": "x y",\r\n"pred": "x y", "dist": 0}}'),
        ("t.jsonl", '{"id": "a", "img_id": "b", "gt": "x y", "pred": "x y"}'),
        ("t.txt", "a x y"),
        ("t.txt", "\ufeffID\tLabel\r\n\r\na\tx y\r\n"),
    ],
)
def test_other_tools_shapes(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    [row] = read_rows(tmp_path / name)
    assert [row.text(key) for key in ("id", "reference", "prediction")] == ["a", "x y", "x y"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.json", b'[{"id": "a"}, "b"]', "row 2: not a JSON object"),
        ("t.json", b'{"id": "a"}\n{"id": "b"}', "line 2: not JSON.*jsonl"),
        ("t.json", b'[\n"\xe9"]', "line 2: byte 0xE9"),
        ("t.json", b"null", "a list of rows"),
        ("t.txt", b"a x\nb \xe9", "line 2: byte 0xE9"),
        ("t.txt", b"a x\n\\alpha + 1", "line 2: expected a name"),
        ("t.txt", b"My labels\na\tx", "line 1: expected a name, a tab"),
        ("t.txt", b"a\tx\ty", "line 1: expected a name"),
        ("t.txt", b"a x\rb y", "line 1: expected a name"),
    ],
)
def test_a_bad_document_or_caption_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        list(read_rows(tmp_path / name))
