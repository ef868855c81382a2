import hashlib

import pytest

from imbench.errors import InputError
from imbench.manifests.manifest import builtin_manifests, read_manifest

GOOD = """\
format = 1
name = "mine"
version = "2"
layout = "table"
splits.test.file = "t.jsonl"
"""
URL = 'url = "http://127.0.0.1/a"'
MD5 = f'\nmd5 = "{"0" * 32}"\n'


def test_a_manifest_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "m.toml"
    path.write_text(GOOD)
    clean = read_manifest(path)
    path.write_text(GOOD, encoding="utf-8-sig", newline="\r\n")
    assert read_manifest(path) == clean
    assert (clean.name, clean.version, clean.splits["test"].file) == ("mine", "2", "t.jsonl")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GOOD.replace("format = 1", "format = 2\nnew = 1"), "format 2.*Upgrade imbench"),
        (GOOD.replace("format = 1", ""), "`format` is missing"),
        (GOOD.replace('"2"', "2"), "`version` must be text"),
        (GOOD.replace("table", "zip"), "`layout` is 'zip'"),
        (GOOD.replace("table", "im2markup"), "needs `references`"),
        (GOOD.replace(".file", ""), "`test` must be a table with the keys file, "),
        (GOOD + 'references = "a"', "holds its own references"),
        (GOOD.replace("table", "inkml") + 'encoding = "latin-1"', "takes no `encoding`"),
        (GOOD.replace("table", "opennmt") + 'encoding = "utf-16"', "extends ASCII"),
        (GOOD.replace("table", "numbered"), "needs `images`"),
        (GOOD.replace("table", "hub"), r"needs a table \[hub\]"),
        (GOOD + f'[sources.a]\n{URL}\nrevision = "abc"', "must hold the revision"),
        (GOOD + "colour = 1", "unknown key 'colour'"),
        (GOOD + "splits.test.row = 1", r"\[splits.test\]: unknown key 'row'"),
        (GOOD + "notes = [1]", "item 1 of `notes` must be text"),
        (GOOD + "= 1", "not TOML.*line 6"),
        (GOOD + f"[sources.a]\n{URL}", "give one checksum"),
        (GOOD + f'[sources.a]\n{URL}\nmd5 = "../x"', "32 hexadecimal"),
        (GOOD + f'[sources."../a"]\n{URL}{MD5}', "plain file name"),
        (GOOD + f"[[sources.a]]\n{URL}{MD5}[[sources.a]]\n{URL}", r"a.2\]: give one checksum"),
        (GOOD + f"[[sources.a]]\n{URL}{MD5}in_digest = true\n" * 2, "only one address"),
        (GOOD + "sources.a = []", "`a` is missing or empty"),
        (GOOD + "columns.label = 'a'", "unknown key 'label'. The keys are id, image"),
        (GOOD + '[sources.a]\nurl = "a.lst"', "must start with https"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_manifest_is_refused(tmp_path, text, cause):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(InputError, match=f"m.toml.*{cause}"):
        read_manifest(tmp_path / "m.toml")


@pytest.mark.parametrize("name", builtin_manifests())
def test_a_builtin_is_described_and_pinned(name):
    manifest = read_manifest(builtin_manifests()[name])
    assert manifest.name == name
    assert all([manifest.target, manifest.licence, manifest.citation])
    # OmniDocBench's published count is of matched pairs, not of formulas.
    assert manifest.splits["test"].rows or name in ("omnidocbench", "im2latex-100k-handwritten")
    if not (manifest.hub or manifest.bring):
        files = {manifest.references, manifest.render_references, manifest.images}
        files |= {split.file for split in manifest.splits.values()}
        assert set(manifest.sources) == ({manifest.root} if manifest.root else files - {None})


@pytest.mark.parametrize("name", ["im2latex-100k", "im2latex-100k-raw"])
def test_the_im2latex_manifests_fit_the_official_lists(shared, name):
    manifest = read_manifest(builtin_manifests()[name])
    assert set(manifest.splits) == {"train", "validate", "test"}
    for split in manifest.splits.values():
        content = (shared / "data/im2latex-100k" / split.file).read_bytes()
        # The authors' host ends the raw lists with a newline, and Zenodo does not.
        copies = [content] if content.endswith(b"\n") else [content + b"\n", content]
        pinned = [address.checksum for address in manifest.sources[split.file].addresses]
        assert [hashlib.sha256(copy).hexdigest() for copy in copies] == pinned
        assert len(content.splitlines()) == split.rows
    for source in manifest.sources.values():
        assert source.addresses[0].url == f"https://im2markup.yuntiandeng.com/data/{source.name}"


def test_the_raw_archive_keeps_its_place_in_the_digests_of_stored_scores():
    archive = read_manifest(builtin_manifests()["im2latex-100k-raw"]).sources[
        "formula_images.tar.gz"
    ]
    assert archive.key == "cf25f2408f1ea09bbd096890a6361533"
