import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest

from imbench.manifests.loading import load_dataset
from imbench.manifests.manifest import builtin_manifests, read_manifest
from imbench.manifests.sources.fetching import cached_copies

CAPTIONS = {"caption.txt": b"a\tx\nb\ty\nc\tz\n", "img/a.bmp": b"A", "img/b.bmp": b"B"}


@pytest.fixture
def mirror(host, tmp_path):
    """A built-in manifest whose one archive is this content, served on loopback."""

    def copy(name, content, **counts):
        text = builtin_manifests()[name].read_text(encoding="utf-8")
        [source] = read_manifest(builtin_manifests()[name]).sources.values()
        [pinned] = source.addresses
        [served] = host.publish(f"{pinned.revision}-{source.name}", content).addresses
        text = text.replace(pinned.url, served.url)
        if pinned.checksum:
            text = text.replace(pinned.checksum, hashlib.new(pinned.algorithm, content).hexdigest())
        for key, rows in counts.items():
            text = re.sub(rf"\b{key} = \d+", f"{key} = {rows}", text)
        (tmp_path / "mirror.toml").write_text(text, encoding="utf-8")
        return tmp_path / "mirror.toml"

    return copy


def test_list_says_how_each_is_pinned(cli, cold_cache):
    entries = {entry["name"]: entry for entry in json.loads(cli("data", "list", "--json").stdout)}
    assert list(entries) == list(builtin_manifests())
    assert entries["im2latex-100k"]["pinned_by"] == "checksums and row counts"
    assert "first fetch" in entries["crohme-2014"]["pinned_by"]
    assert not any(entry["fetched"] for entry in entries.values())
    assert "test 23,757, spe 6,762" in cli("data", "list").stdout


INK = b'<ink><annotation type="normalizedLabel">x</annotation></ink>'
SUBSETS = ("spe", "cpe", "sce", "hwe")


@pytest.mark.parametrize(
    ("name", "files", "counts"),
    [
        ("crohme-2016", {f"data/2016/{k}": v for k, v in CAPTIONS.items()}, {"rows": 3}),
        ("crohme-2023", {"T/INKML/test/CROHME2023_test/a.inkml": INK}, {"rows": 1}),
        ("mathwriting", {"m/test/a.inkml": INK, "m/train/b.inkml": INK}, {"rows": 1}),
        (
            "unimer-test",
            {f"U/{s}{end}": b"x\n" for s in SUBSETS for end in (".txt", "/0000000.png")},
            {"rows": 4} | dict.fromkeys(SUBSETS, 1),
        ),
    ],
)
def test_a_builtins_archive_is_fetched_once_and_verified(
    cli, host, mirror, zipped, tarball, name, files, counts
):
    manifest = mirror(name, (tarball if name == "mathwriting" else zipped)(files), **counts)
    assert "nothing to verify" in cli("data", "verify", manifest).stderr
    assert host.requests == []
    host.cuts = [50]
    fetched = json.loads(cli("data", "fetch", manifest, "--split", "test", "--json").stdout)
    assert fetched["splits"]["test"]["rows"] == counts["rows"]
    result = cli("data", "verify", manifest, "--split", "test")
    assert (result.exit_code, result.stdout[:8]) == (0, "test: ok")
    assert [wanted for _, wanted in host.requests] == [None, "bytes=50-"]


def test_content_with_no_checksum_is_held_to_its_first_fetch(cli, mirror, zipped, cold_cache):
    files = {f"data/2014/{name}": content for name, content in CAPTIONS.items()}
    manifest = mirror("crohme-2014", zipped(files), rows=3)
    assert cli("data", "fetch", manifest, "--split", "test").exit_code == 0
    mirror("crohme-2014", zipped(files | {"data/2014/img/b.bmp": b"other"}), rows=3)
    [archive] = cached_copies(read_manifest(manifest).sources["data.zip"])
    shutil.rmtree(archive.parent)
    again = cli("data", "fetch", manifest, "--split", "test")
    assert again.exit_code == 2
    assert re.search("not what was first fetched.*row b has another image", again.stderr)
    assert cli("data", "verify", manifest, "--split", "test").exit_code == 1


def test_a_damaged_download_is_named_and_left_as_it_is(cli, host, mirror, tarball):
    manifest = mirror("mathwriting", tarball({"test/a.inkml": INK}), rows=1)
    cli("data", "fetch", manifest, "--split", "test")
    [archive] = cached_copies(*read_manifest(manifest).sources.values())
    archive.write_bytes(b"edited")
    result = cli("data", "verify", manifest)
    assert (result.exit_code, len(host.requests)) == (1, 1)
    assert "mathwriting-2024.tgz does not have the pinned md5" in result.stdout


def test_the_builtin_sample_pins_the_authors_files(shared, mirror, tarball):
    folder = shared / "data/im2latex-sample"
    names = [f"images/{line.split()[1]}.png" for line in (folder / "test.lst").open()]
    files = {n: (folder / n).read_bytes() for n in (*names, "test.lst", "formulas.lst")}
    manifest = mirror("im2latex-sample", tarball({f"r/data/sample/{n}": files[n] for n in files}))
    ours, theirs = (load_dataset(str(data), need_images=True) for data in (manifest, folder))
    assert [row.reference for row in ours.samples] == [row.reference for row in theirs.samples]


def test_data_that_the_user_must_bring_gets_an_instruction(cli, cold_cache):
    result = cli("data", "fetch", "hme100k")
    assert result.exit_code == 2
    assert re.search(f"Apply for the data.*{cold_cache}/data/hme100k", result.stderr)

    (cold_cache / "data/hme100k").mkdir(parents=True)
    labels = cold_cache / "data/hme100k/test_labels.txt"
    labels.write_text("".join(f"test_{n}.jpg\tx\n" for n in range(24_607)))
    dataset = load_dataset("hme100k", need_images=False)
    assert (dataset.builtin, dataset.licence) == ("hme100k", "research only")
    labels.write_text("test_1.jpg\tx\n")
    assert "expects 24,607 rows" in cli("data", "verify", "hme100k").stdout


def test_verify_names_each_row_that_changed_since_the_import(cli, write_folder):
    folder = write_folder(CAPTIONS)
    assert "not pinned" in cli("data", "verify", folder).stdout
    assert cli("data", "import", folder, "--name", "mine", "--licence", "CC0").exit_code == 0
    assert cli("data", "verify", "mine.toml").exit_code == 0
    assert "there already" in cli("data", "import", folder, "--name", "mine").stderr

    write_folder({"caption.txt": b"a\tX\nb\ty\nd\tz\n", "img/b.bmp": b"edited"})
    result = cli("data", "verify", "mine.toml", "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["splits"]["test"]["changes"][1:] == [
        "row a has another reference or subset",
        "row b has another image",
        "row c is gone",
        "row d is new",
    ]
    Path(folder, "caption.txt").unlink()
    result = cli("data", "verify", "mine.toml")
    assert (result.exit_code, "caption.txt" in result.stdout) == (1, True)


def test_an_import_moves_with_its_data_and_takes_columns_and_images(cli, write_folder, tmp_path):
    write_folder({"t.csv": b"id,pic,answer\n007,a.png,x\n", "scans/a.png": b"A"}, "here/rows")
    columns = ["--column", "reference=answer", "--column", "image=pic"]
    options = ["--images", "here/rows/scans", "--out", "here/pins", *columns, "--json"]
    imported = json.loads(cli("data", "import", "here/rows/t.csv", *options).stdout)
    (tmp_path / "here").rename(tmp_path / "there")
    dataset = load_dataset("there/pins", need_images=True)
    assert dataset.digest == imported["splits"]["test"]["digest"]
    [row] = dataset.samples
    assert (row.id, row.reference, row.image.read_bytes()) == ("007", "x", b"A")


def test_a_summary_says_whose_data_it_is(cli, score, write_rows):
    table = write_rows("t.jsonl", [{"id": "a", "reference": "x", "prediction": "x"}])
    cli("data", "import", table, "--name", "hme100k", "--licence", "CC0", "--citation", "Us")
    about = score(table, "hme100k.toml", "--metrics", "exact_match").summary["dataset"]
    assert (about["builtin"], about["licence"], about["citation"]) == ("", "CC0", "Us")


def test_the_synthetic_handwriting_is_given_as_it_is(cli, host, mirror, tarball):
    files = {"formulas.lst": b"a^2\nb_1\n", "images/1.png": b"B", "images/0.png": b"A"}
    files |= {"train.lst": b"0 0 basic\n", "val.lst": b"0 0 basic\n", "test.lst": b"1 1 basic\n"}
    archive = tarball({f"H/{name}": content for name, content in files.items()})
    manifest = mirror("im2latex-100k-handwritten", archive)
    assert cli("data", "fetch", manifest).exit_code == 0
    assert cli("data", "verify", manifest).stdout.count(": ok") == 3
    dataset = load_dataset(str(manifest), need_images=True)
    [row] = dataset.samples
    assert (row.reference, row.image.read_bytes(), row.treatment) == ("b_1", b"B", "none")
    assert load_dataset(str(manifest), need_images=False).digest == dataset.digest
    assert len(host.requests) == 1 and "synthetic" in dataset.notes[0]
