import pytest

from imbench.errors import InputError
from imbench.manifests.images.loading import load_image
from imbench.manifests.loading import load_dataset

FILES = {
    "formulas.lst": b"a\rb\n\n\xe9^2\n",
    "formulas.norm.lst": b"a b\n\n^ { 2 }\n",
    "test_filter.lst": b"p.png 2\nq.png 0\nr.png 1\n",
}


@pytest.fixture
def load(tmp_path_factory):
    def write_and_load(files, need_images=False):
        folder = tmp_path_factory.mktemp("folder")
        for name, content in files.items():
            if content is not None:
                (folder / name).write_bytes(content)
        return load_dataset(str(folder), need_images=need_images)

    return write_and_load


def test_rows_point_into_both_lists_and_keep_their_bytes(load):
    rows = [(row.id, row.reference, row.render_reference) for row in load(FILES).samples]
    assert rows == [("p.png", "^ { 2 }", "\udce9^2"), ("q.png", "a b", "a\rb"), ("r.png", "", "")]


@pytest.mark.parametrize(
    "files",
    [
        {f"im2latex_{name}": content for name, content in FILES.items()},
        {name.upper(): content for name, content in FILES.items()},
        {name: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") for name, text in FILES.items()},
        FILES | {"test_filter.lst": None, "test.lst": b"2 p basic\n\n0 q basic\n1\tr  basic"},
        FILES | {"test.lst": b"0 unfiltered basic\n"},
        FILES | {"formulas.lst": FILES["formulas.lst"] + b"\n\n"},
    ],
    ids=["official names", "upper case", "Windows", "raw list", "both lists", "blank end"],
)
def test_other_forms_of_a_folder_are_the_same_dataset(load, files):
    assert load(files).digest == load(FILES).digest


@pytest.mark.parametrize(
    ("absent", "text"), [("formulas.lst", "a b"), ("formulas.norm.lst", "a\rb")]
)
def test_a_lone_formula_list_serves_both_ends_and_says_so(load, absent, text):
    dataset = load(FILES | {absent: None})
    assert dataset.samples[1].reference == dataset.samples[1].render_reference == text
    assert dataset.notes[0].startswith("There is no")


def test_a_repeated_name_keeps_both_rows(load):
    dataset = load(FILES | {"test_filter.lst": b"p.png 0\np.png 2\n"})
    assert [(row.id, row.name) for row in dataset.samples] == [
        ("p.png", "p.png"),
        ("p.png#2", "p.png"),
    ]
    assert "name of an earlier row: 1 of 2" in dataset.notes[0]
    taken = load(FILES | {"test_filter.lst": b"p 0\np 1\np#2 2\n"})
    assert [row.id for row in taken.samples] == ["p", "p#3", "p#2"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"test_filter.lst": b"p.png 0\nq.png 3\n"}, "line 2: there is no formula 3"),
        ({"test_filter.lst": b"p.png -1\n"}, "line 1: expected"),
        ({"test_filter.lst": b"\n0 p.png\n"}, "line 2: expected"),
        ({"test_filter.lst": b"\n"}, "has no rows"),
        ({"test_filter.lst": None}, "no layout that imbench knows"),
        ({"test_filter.lst": None, "train.lst": b"0 p basic"}, "no split 'test'.*'train'"),
        ({"formulas.lst": FILES["formulas.lst"].replace(b"\r", b"\n")}, "do not line up"),
        ({"formulas.lst": None, "formulas.norm.lst": None}, "no list of formulas"),
    ],
)
def test_a_bad_folder_is_refused(load, change, cause):
    with pytest.raises(InputError, match=cause):
        load(FILES | change)


def test_a_model_needs_a_folder_of_images(load):
    with pytest.raises(InputError, match="images_processed"):
        load(FILES, need_images=True)


@pytest.mark.parametrize(("split", "rows"), [(None, 100), ("validate", 85), ("train", 897)])
def test_the_authors_sample_loads(shared, split, rows):
    folder = str(shared / "data/im2latex-sample")
    dataset = load_dataset(folder, split, need_images=True)
    assert (len(dataset.samples), dataset.notes) == (rows, ())
    assert dataset.samples[0].image.parent.name == "images_processed"
    assert dataset.digest == load_dataset(folder, split, need_images=False).digest


def test_raw_pages_reach_a_model_as_the_processed_images_do(shared, tmp_path):
    sample = shared / "data/im2latex-sample"
    for name in ("formulas.lst", "formulas.norm.lst", "test.lst"):
        (tmp_path / name).symlink_to(sample / name)
    (tmp_path / "formula_images").symlink_to(sample / "images")
    raw, processed = (load_dataset(str(path), need_images=True) for path in (tmp_path, sample))
    assert load_image(raw.samples[0]) == load_image(processed.samples[0])
