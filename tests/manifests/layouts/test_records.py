import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbench.errors import InputError
from imbench.manifests.layouts.label_files import MAX_FILE_BYTES, read_records


@pytest.mark.parametrize(
    ("content", "records"),
    [
        (b"a\rb\nc\n", ["a\rb", "c"]),
        (b"a\n\nc", ["a", "", "c"]),
        (b"a\n\n", ["a", ""]),
        (b"", []),
        (b"a\n\xe9 + z\nc\n", ["a", "\udce9 + z", "c"]),
        ("a\u2028b\x0cc\x85d\n".encode(), ["a\u2028b\x0cc\x85d"]),
        (codecs.BOM_UTF8 + b"a\n", ["a"]),
    ],
)
def test_only_lf_ends_a_record(tmp_path, content, records):
    (tmp_path / "list").write_bytes(content)
    assert read_records(tmp_path / "list") == records


@given(st.lists(st.binary().map(lambda record: record.replace(b"\n", b"\r"))))
def test_every_byte_is_kept(tmp_path_factory, records):
    path = tmp_path_factory.getbasetemp() / "records.lst"
    path.write_bytes(b"".join(record + b"\n" for record in [b"first", *records]))
    assert [text.encode("utf-8", "surrogateescape") for text in read_records(path)[1:]] == records


def test_a_file_that_cannot_be_read_is_named_with_the_cause(tmp_path):
    path = tmp_path / "list"
    with pytest.raises(InputError, match="list: No such file"):
        read_records(path)
    path.write_text("a\n", encoding="utf-16")
    with pytest.raises(InputError, match="UTF-16"):
        read_records(path)
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        read_records(path)
