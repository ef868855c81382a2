from pathlib import Path

import pytest
from PIL import Image

from imbench.errors import InputError
from imbench.manifests.layouts.label_files import read_entries, read_records
from imbench.manifests.loading import load_dataset
from imbench.manifests.preparing import prepare, reason_to_drop, vocabulary


@pytest.mark.parametrize(
    ("size", "formula", "reason"),
    [
        ((500, 160), "x " * 150, None),
        ((501, 160), "x", "image too large"),
        ((500, 161), "x", "image too large"),
        ((9, 9), "x " * 151, "formula too long"),
        ((9, 9), " ", "empty formula"),
        (None, "x", "no image"),
    ],
)
def test_the_filters_edges(size, formula, reason):
    assert reason_to_drop(size, formula) == reason


def test_the_vocabulary_has_words_seen_twice_in_byte_order():
    assert vocabulary(["a \\b B c", "a B \\b"]) == ["B", "\\b", "a"]


def test_the_samples_training_list_and_vocabulary_are_reproduced(shared):
    sample = shared / "data/im2latex-sample"
    formulas, kept = read_records(sample / "formulas.norm.lst"), []
    for _, name, index in read_entries(sample / "train.lst"):
        with Image.open(sample / "images_processed" / name) as image:
            if not reason_to_drop(image.size, formulas[index]):
                kept.append((name, index))
    assert [f"{name} {index}" for name, index in kept] == read_records(sample / "train_filter.lst")
    words = vocabulary(formulas[index] for _, index in kept)
    assert "\n".join(words) == (sample / "latex_vocab.txt").read_text()


def test_the_samples_processed_files_are_reproduced(shared, write_folder, tmp_path):
    sample, out = shared / "data/im2latex-sample", tmp_path / "out"
    unfiltered = f"0 absent basic\n{read_records(sample / 'test.lst')[0]}"
    raw = Path(write_folder({"test.lst": unfiltered.encode()}))
    for name in "formulas.lst", "validate.lst", "images":
        (raw / name).symlink_to(sample / name)
    assert prepare(raw, out).kept == {"validate": 85, "test": 2}
    for name in "validate_filter.lst", "formulas.norm.lst":
        assert (out / name).read_bytes() == (sample / name).read_bytes()
    images = list((out / "images_processed").iterdir())
    assert len(images) == 101
    for path in images:
        with (
            Image.open(path) as ours,
            Image.open(sample / "images_processed" / path.name) as theirs,
        ):
            assert (ours.size, ours.tobytes()) == (theirs.size, theirs.tobytes())
    assert len(load_dataset(str(out), "val", need_images=True).samples) == 85
    with pytest.raises(InputError, match="exists already"):
        prepare(raw, out)


def test_a_name_cannot_lead_out_of_the_new_folder(write_folder, tmp_path):
    write_folder(
        {"formulas.lst": b"x\n", "test.lst": b"0 ../a basic", "a.png": b"", "images/b": b""}
    )
    with pytest.raises(InputError, match="has a folder in it"):
        prepare(tmp_path / "data", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
