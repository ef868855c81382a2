import pytest

from imbench.errors import InputError
from imbench.manifests.loading import load_dataset

CAPTIONS = b"test_1.jpg\tx\ntest_2.jpg\ty\ntest_3.jpg\tz\n"
LISTS = {"subset/easy.json": b'\xef\xbb\xbf["test_1"]', "subset/hard.json": b'["test_3.jpg"]'}


@pytest.mark.parametrize("captions", ["test_labels.txt", "test/test_labels.txt"])
def test_the_lists_give_subsets_and_keep_the_digest(write_folder, captions):
    plain = load_dataset(write_folder({captions: CAPTIONS}), need_images=False)
    data = write_folder(LISTS)
    listed = load_dataset(data, need_images=False)
    assert [row.subset for row in listed.samples] == ["easy", "", "hard"]
    assert listed.digest == plain.digest
    [row] = load_dataset(data, "Hard", need_images=False).samples
    assert row.id == "test_3.jpg"
    with pytest.raises(InputError, match="no rows in the subset 'medium'"):
        load_dataset(data, "medium", need_images=False)


def test_the_builtin_takes_the_folder_as_it_is_given_out(write_folder, cold_cache, tmp_path):
    captions = "".join(f"test_{n}.jpg\tx\n" for n in range(24607)).encode()
    (cold_cache / "data").mkdir(parents=True)
    brought = write_folder({"test/test_labels.txt": captions} | LISTS)
    (cold_cache / "data/hme100k").symlink_to(brought)
    assert [row.id for row in load_dataset("hme100k", "easy", need_images=False).samples] == [
        "test_1.jpg"
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"{", "not a JSON list"), (b"[1]", "not a JSON list"), (b'["test_1.jpg"]', "is in both")],
)
def test_a_bad_list_is_named(write_folder, content, message):
    data = write_folder({"test_labels.txt": CAPTIONS, "subset/medium.json": content} | LISTS)
    with pytest.raises(InputError, match=message):
        load_dataset(data, need_images=False)
