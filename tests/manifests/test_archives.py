import pytest

from imbench.errors import InputError
from imbench.manifests import archives
from imbench.manifests.archives import unpack


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_only_the_named_members_are_taken_from_whichever_folder(host, tarball):
    members = {"x/y/a.png": b"A", "./b.png": b"B", "x/c.png": b"C", "z/a.png": b"A"}
    folder = unpack(host.publish("i.tgz", tarball(members)), {"a.png", "b.png", "absent.png"})
    assert contents(folder) == {"a.png": b"A", "b.png": b"B"}


def test_an_unpacked_folder_is_reused_until_it_changes(host, tarball):
    source = host.publish("i.tgz", tarball({"a.png": b"A", "b.png": b"B"}))
    folder = unpack(source, {"a.png", "b.png"})
    calls = []
    assert unpack(source, {"a.png", "b.png"}, lambda *call: calls.append(call)) == folder
    assert calls == []
    (folder / "a.png").write_bytes(b"edited")
    (folder / "b.png").unlink()
    assert contents(unpack(source, {"a.png", "b.png"})) == {"a.png": b"A", "b.png": b"B"}


@pytest.mark.parametrize("name", ["../a.png", "x/../../../a.png", "{tmp}/a.png", "..\\a.png"])
def test_a_member_that_points_outside_is_refused(host, tarball, tmp_path, name):
    source = host.publish("i.tgz", tarball({name.format(tmp=tmp_path): b"A"}))
    with pytest.raises(InputError, match="points outside"):
        unpack(source, {"a.png"})
    assert list(tmp_path.rglob("*a.png")) == []


def test_nothing_is_written_through_a_link(host, tarball, tmp_path):
    source = host.publish("i.tgz", tarball({"x": str(tmp_path), "x/a.png": b"A"}))
    assert contents(unpack(source, {"a.png"})) == {"a.png": b"A"}
    assert not (tmp_path / "a.png").exists()


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"a.png": "b.png", "b.png": b"B"}, "a link"),
        ({"x/a.png": b"A", "y/a.png": b"B"}, "two different files"),
        ({"a.png": bytes(101)}, "larger than the limit"),
    ],
)
def test_a_bad_member_is_refused_on_every_run(host, tarball, monkeypatch, members, cause):
    monkeypatch.setattr(archives, "MAX_MEMBER_BYTES", 100)
    source = host.publish("i.tgz", tarball(members))
    for _ in range(2):
        with pytest.raises(InputError, match=cause):
            unpack(source, {"a.png"})


def test_a_file_that_is_no_archive_is_refused(host):
    with pytest.raises(InputError, match="not a tar archive"):
        unpack(host.publish("i.tgz", b"plain text"), {"a.png"})
