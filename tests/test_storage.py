import os
from pathlib import Path

import pytest

from imbench.errors import InputError
from imbench.storage import filling, read_bytes


def test_a_file_is_read_up_to_its_limit_and_an_endless_one_is_refused(tmp_path):
    (tmp_path / "a").write_bytes(bytes(1 << 20))
    assert len(read_bytes(tmp_path / "a", 1 << 20)) == 1 << 20
    with pytest.raises(InputError, match="/dev/zero is larger than the limit of 1 MiB"):
        read_bytes(Path("/dev/zero"), 1 << 20)


def test_the_working_folder_is_filled_in_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ZeroDivisionError), filling(Path()) as scratch:
        (scratch / "half").write_text(str(1 / 0))
    with filling(Path()) as scratch:
        (scratch / "whole").touch()
    assert list(Path().iterdir()) == [Path("whole")]
    with pytest.raises(InputError, match="is kept"), filling(Path()):
        pass


def test_predictions_can_come_through_a_pipe(score, write_rows):
    data = write_rows("data.jsonl", [{"id": i, "reference": f"x + {i}"} for i in range(2)])
    source, sink = os.pipe()
    os.write(sink, b"x + 0\nx + 2\n")
    os.close(sink)
    run = score(f"/dev/fd/{source}", data, "--metrics", "exact_match")
    os.close(source)
    assert run.values == {"exact_match": 50}


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(InputError, match="is kept"), filling(tmp_path) as scratch:
        (scratch / "data").write_text("ours")
        (tmp_path / "data").write_text("theirs")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]
