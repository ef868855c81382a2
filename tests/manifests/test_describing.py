import gzip
from pathlib import Path

import numpy as np
import pytest

from imbench.errors import InputError
from imbench.manifests.describing import TableOptions
from imbench.manifests.images.loading import load_image
from imbench.manifests.inventory import import_data
from imbench.manifests.loading import load_dataset, load_splits


def ink(label):
    return f'<ink><annotation type="truth">{label}</annotation><trace>0 0</trace></ink>'.encode()


A, B = ink("x"), ink("y")


def two(first, second):
    return {first: A, second: B}


LAYOUTS = {
    "im2markup": {"formulas.norm.lst": b"y\nx\n", "test_filter.lst": b"a.png 1\nb.png 0\n"}
    | two("images_processed/a.png", "images_processed/b.png"),
    "LaTeX_OCR": {"test.formulas.norm.txt": b"y\nx\n", "test.matching.txt": b"0.png 1\n1.png 0\n"}
    | two("images_test/0.png", "images_test/1.png"),
    "LaTeX_OCR_PRO": {
        "formulas/test.formulas.norm.txt": b"y\nx\n",
        "matching/test.matching.txt": b"0.png 1\n1.png 0\n",
    }
    | two("images/images_test/0.png", "images/images_test/1.png"),
    "no matching file": {"test.formulas.norm.txt": b"z\nz\nx\n" + b"z\n" * 7 + b"y\n"}
    | two("images_test/2.png", "images_test/10.png"),
    "OpenNMT": {"src-test.txt": b"a.png\nb.png\n\n", "tgt-test.txt": b"x\ny"}
    | two("images/a.png", "images/b.png"),
    "UniMER": {"cpe.txt": b"x\n", "spe.txt": b"y\n"} | two("cpe/0000000.png", "spe/0000000.png"),
    "UniMER-1M": {"test.txt": b"x\ny\n"} | two("images/0000000.png", "images/0000001.png"),
    "CoMER": {"caption.txt": b"a\tx\nb\ty\n"} | two("img/a.bmp", "img/b.bmp"),
    "CAN": {"test_labels.txt": b"em_01 x\nem_02 y\n"}
    | two("test_images/em_01_0.bmp", "test_images/em_02_0.bmp"),
    "HME100K": {"test/test_labels.txt": b"a.jpg\tx\nb.jpg\ty\n", "train/train_labels.txt": b"c\tz"}
    | two("test/test_images/a.jpg", "test/test_images/b.jpg"),
    "beside captions": {"labels.txt": b"a.png\tx\nb.png\ty\n"} | two("a.png", "b.png"),
    "MathWriting": two("test/a.inkml", "test/b.inkml") | {"train/c.inkml": A, "readme.md": b""},
    "CROHME 2023": two("INKML/test/e/a.inkml", "INKML/test/e/b.inkml") | {"IMG/test/a.png": B},
    "InkML": two("a.inkml", "b.inkml"),
    "CSV": {"im2latex_test.csv": b"formula,image\nx,a.png\ny,b.png\n"}
    | two("formula_images_processed/a.png", "formula_images_processed/b.png"),
    "one table": {"rows.csv": b"image_path,latex_code\np/a.png,x\np/b.png,y\n"}
    | two("p/a.png", "p/b.png"),
}


def content(dataset):
    return [(row.reference, row.image.read_bytes()) for row in dataset.samples]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_is_one_dataset_as_a_folder_an_archive_or_a_manifest(
    layout, write_folder, zipped, tarball, tmp_path
):
    files = LAYOUTS[layout]
    windows = {
        name: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") if text not in (A, B) else text
        for name, text in files.items()
    }
    (tmp_path / "d.zip").write_bytes(zipped(files | {"__MACOSX/._x": b""}))
    (tmp_path / "d.tar.gz").write_bytes(tarball({f"top/{k}": v for k, v in files.items()}))
    forms = [write_folder(files), write_folder(windows, "windows")]
    forms += [str(tmp_path / "d.zip"), str(tmp_path / "d.tar.gz")]
    forms += [str(import_data(d, tmp_path / f"out/{n}.toml")[0]) for n, d in enumerate(forms)]
    datasets = [load_dataset(data, need_images=True) for data in forms]
    assert all(content(dataset) == [("x", A), ("y", B)] for dataset in datasets)
    assert len({dataset.digest for dataset in datasets}) == 1


@pytest.mark.parametrize(
    ("layout", "file"),
    [
        ("im2markup", "test_filter.lst"),
        ("LaTeX_OCR", "test.matching.txt"),
        ("OpenNMT", "src-test.txt"),
        ("OpenNMT", "tgt-test.txt"),
        ("UniMER-1M", "test.txt"),
        ("CAN", "test_labels.txt"),
    ],
)
def test_a_splits_own_file_stands_for_it(write_folder, layout, file):
    dataset = load_dataset(f"{write_folder(LAYOUTS[layout])}/{file}", need_images=True)
    assert content(dataset) == [("x", A), ("y", B)]


def test_captions_beside_numbered_images_are_not_taken_for_bare_formulas(write_folder):
    folder = write_folder({"test.txt": b"1.png\tx\n0.png\ty\n"} | two("test/1.png", "test/0.png"))
    assert content(load_dataset(f"{folder}/test.txt", need_images=True)) == [("x", A), ("y", B)]


def test_label_lines_with_no_image_are_reported_and_shift_nothing(write_folder):
    files = {"spe.txt": b"a\nb\nc\nd\n"} | two("spe/0000000.png", "spe/0000003.png")
    dataset = load_dataset(write_folder(files), need_images=True)
    assert content(dataset) == [("a", A), ("d", B)]
    assert dataset.unused_labels == ("spe.txt, line 2", "spe.txt, line 3")
    assert dataset.notes == ("Labels that no image uses: 2, first spe.txt, line 2.",)


def test_a_subset_can_be_chosen_as_a_split(write_folder):
    folder = write_folder(LAYOUTS["UniMER"])
    assert [row.subset for row in load_dataset(folder, need_images=True).samples] == ["cpe", "spe"]
    part = load_dataset(folder, "SPE", need_images=True)
    assert (part.split, content(part)) == ("spe", [("y", B)])
    assert part.digest == load_dataset(f"{folder}/spe.txt", need_images=True).digest


def test_only_lf_ends_a_label(write_folder):
    folder = write_folder({"spe.txt": b"a\rb\nc\n", "spe/0000001.png": A})
    dataset = load_dataset(folder, need_images=True)
    assert (content(dataset), len(dataset.unused_labels)) == ([("c", A)], 1)


def test_a_compressed_table_is_a_folders_only_if_it_has_no_plain_one(write_folder):
    folder = write_folder({"test.csv.gz": gzip.compress(b"id,gt\na,x")})
    assert load_dataset(folder, need_images=False).samples[0].reference == "x"
    write_folder({"data.csv": b"id,gt\na,y"})
    assert load_dataset(folder, need_images=False).samples[0].reference == "y"


def test_a_stray_byte_is_an_error_unless_the_encoding_is_declared(write_folder, tmp_path):
    folder = write_folder({"src-test.txt": b"a\nb\nc\n", "tgt-test.txt": b"x\n\xe9\x85\nz\n"})
    with pytest.raises(InputError, match=r"tgt-test\.txt, line 2: byte 0xE9"):
        load_dataset(folder, need_images=False)
    _, [dataset] = import_data(folder, tmp_path / "m.toml", encoding="latin-1")
    assert [row.reference for row in dataset.samples] == ["x", "é\x85", "z"]
    assert load_dataset(str(tmp_path / "m.toml"), need_images=False).digest == dataset.digest


def test_a_caption_with_no_image_stays_a_row(write_folder):
    folder = write_folder({"caption.txt": b"a\tx\nb\ty\n", "img/a.bmp": A})
    assert load_dataset(folder, need_images=True).notes == (
        "Rows with no image file: 1 of 2, first b.",
    )


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"src-test.txt": b"a\nb\n", "tgt-test.txt": b"x\n"}, "line 2 has no formula"),
        ({"src-test.txt": b"a\n\nb\n", "tgt-test.txt": b"x\ny\nz\n"}, "line 2 has no image name"),
        ({"spe.txt": b"x\ny\n", "spe/1.png": A, "spe/2.png": B}, r"2\.png has no label"),
        ({"spe.txt": b"x\n", "spe/0.png": A, "spe/00.png": B}, "the same number"),
        ({"spe.txt": b"x\n", "spe/0.png": A, "spe/a.png": B}, "not named by a number"),
        ({"caption.txt": b"a\tx\n", "img/a.png": A, "img/a.bmp": B}, "fits both"),
        ({"test.csv": b"", "old_test.csv": b""}, "Give the file that you mean"),
        ({"TrainInk/a.inkml": A, "TestInk/b.inkml": B}, "InkML of several splits"),
        ({"a.inkml": b"<ink/>"}, "No InkML file.*gives a label"),
        ({"spe.txt": b"x\ry\r", "spe/0.png": A}, "end with CR alone"),
        ({"a.png": A}, "no layout"),
    ],
)
def test_a_folder_that_does_not_add_up_is_refused(write_folder, files, cause):
    with pytest.raises(InputError, match=cause):
        load_dataset(write_folder(files), need_images=False)


def test_lists_of_names_load_but_cannot_be_scored(write_folder):
    folder = write_folder({"test.lst": b"0 a basic\n1 b basic", "test_filter.lst": b"a.png 0\n"})
    [dataset] = load_splits(folder, need_images=False).values()
    assert [(row.id, row.reference) for row in dataset.samples] == [("a.png", ""), ("b.png", "")]
    assert dataset.names_only
    with pytest.raises(InputError, match="nothing to score against"):
        load_dataset(folder, need_images=False)


def test_the_official_lists_keep_their_repeats(shared):
    splits = load_splits(str(shared / "data/im2latex-100k"), need_images=False)
    assert [len(split.samples) for split in splits.values()] == [83_884, 9_320, 10_355]
    train, validate, test = ({row.name for row in split.samples} for split in splits.values())
    assert (83_884 - len(train), len(train & validate), len(train & test)) == (14, 5, 4)


@pytest.mark.parametrize(
    ("data", "split", "rows", "images", "unused"),
    [
        ("im2latex-100k", None, 10_355, False, 0),
        ("im2latex-100k", "validate", 8_475, False, 0),
        ("im2latex-100k/im2latex_test.csv", None, 9_850, False, 0),
        ("latex-ocr-sample", None, 200, True, 9_244),
        ("hme100k-sample", None, 247, True, 0),
        ("crohme", None, 986, True, 0),
        ("crohme", "train", 8_835, True, 0),
        ("crohme/test2014-inkml.tar.xz", None, 986, True, 0),
    ],
)
def test_real_data_loads(shared, data, split, rows, images, unused):
    dataset = load_dataset(str(shared / "data" / data), split, need_images=images)
    assert (len(dataset.samples), len(dataset.unused_labels)) == (rows, unused)
    for sample in dataset.samples[:: rows // 10] if images else ():
        grey = np.array(load_image(sample).convert("L"))
        assert grey.mean() > (grey.min() / 2 + grey.max() / 2)
    assert not images or all(map(Path.is_file, (row.image for row in dataset.samples)))


@pytest.mark.parametrize("name", ["caption.txt", "t.tsv"])
def test_tables_and_captions_take_an_encoding(write_folder, tmp_path, name):
    folder = write_folder({name: "id\tlabel\na.png\t面积\n".encode("gbk")})
    manifest, _ = import_data(folder, tmp_path / "m.toml", encoding="gbk")
    pinned = load_dataset(str(manifest), need_images=False)
    given = load_dataset(folder, need_images=False, options=TableOptions(encoding="gbk"))
    assert pinned.samples[0].reference == given.samples[0].reference == "面积"


def test_cans_pickle_is_refused_by_name(cli, write_folder):
    alone = write_folder({"14_test_images.pkl": b"\x80\x03}."}, "alone")
    both = write_folder({"14_test_images.pkl": b"\x80\x03}.", "14_test_labels.txt": b"a_1\tx\n"})
    pickle, labels = f"{both}/14_test_images.pkl", f"{both}/14_test_labels.txt"
    for command in (
        ("data", "fetch", pickle),
        ("data", "fetch", alone),
        ("data", "fetch", labels),
        ("data", "import", labels, "--images", pickle),
        (
            "score",
            "--protocol",
            "unimer",
            "--metrics=cer",
            "--data",
            labels,
            "--predictions",
            pickle,
        ),
    ):
        result = cli(*command)
        assert result.exit_code == 2 and "14_test_images.pkl is a pickle" in result.stderr, command
    assert len(load_dataset(labels, need_images=False).samples) == 1
