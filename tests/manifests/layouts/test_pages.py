"""The truth of whole pages, in each of its forms."""

import csv
import json
import shutil

import pytest
from PIL import Image

from imbench.errors import InputError
from imbench.formats.memory_tables import memory_table
from imbench.manifests.layouts.pages import load_pages
from imbench.manifests.loading import load_dataset

PAGES = {
    "a": "# Sums\n\nFor every number $n$, the sum has this value:\n\n$$\ns = n + 1\n$$\n",
    "b": "This page has only words, and costs $5.",
}
ROWS = [("a[1]", "a", "n", "inline"), ("a[2]", "a", "s = n + 1", "display")]


def load(data, split=None, need_images=False, **more):
    return load_pages(str(data), split, need_images=need_images, **more)


def rows(dataset):
    return [(row.id, row.page, row.reference, row.subset) for row in dataset.samples]


def write_pages(folder, encoding="utf-8", newline="\n"):
    folder.mkdir(parents=True)
    for name, text in PAGES.items():
        (folder / f"{name}.md").write_text(text, encoding, newline=newline)
    return folder


def write_table(path, header):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *PAGES.items()])
    return path


def test_every_form_of_the_same_markdown_is_one_dataset(tmp_path):
    folder = write_pages(tmp_path / "truth")
    (folder / "README.md").write_text("Write $x$ so.")
    dataset = load(folder)
    assert rows(dataset) == ROWS
    assert [page.id for page in dataset.pages] == ["a", "b"]

    records = [{"page": name, "markdown": text} for name, text in PAGES.items()]
    write_pages(tmp_path / "splits" / "dev")
    others = [
        load(write_pages(tmp_path / "windows", "utf-8-sig", "\r\n")),
        load(tmp_path / "splits", "dev"),
        load(write_table(tmp_path / "usual.csv", ["id", "reference"])),
        load(write_table(tmp_path / "own.csv", ["Page", "Markdown"])),
        load(shutil.make_archive(tmp_path / "flat", "zip", folder)),
        load(shutil.make_archive(tmp_path / "wrapped", "zip", tmp_path, "truth")),
        load_pages(memory_table("data", records, ()), need_images=False),
    ]
    assert [(rows(other), other.digest) for other in others] == [(ROWS, dataset.digest)] * 7
    assert load(folder, rules="omnidocbench").digest != dataset.digest


def test_images_are_found_beside_the_truth_and_are_no_part_of_the_digest(tmp_path):
    folder = write_pages(tmp_path / "truth")
    digest = load(folder).digest
    with pytest.raises(InputError, match=r"no images of its pages.*a\.png"):
        load(folder, need_images=True)
    Image.new("L", (8, 8)).save(folder / "a.png")
    assert load(folder, need_images=True).notes == ("Pages with no image: 1 of 2, first b.",)
    (folder / "images").mkdir()
    Image.new("L", (8, 8)).save(folder / "images" / "b.JPG")
    dataset = load(folder, need_images=True)
    assert [page.image for page in dataset.pages] == [folder / "a.png", folder / "images/b.JPG"]
    assert dataset.digest == digest


def test_what_cannot_be_pages_is_refused(tmp_path):
    (table := tmp_path / "formulas.csv").write_text("id,reference\n1,x^2\n")
    with pytest.raises(InputError, match=r"have no formulas.*leave out --pages"):
        load(table)
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="has no pages"):
        load(tmp_path / "empty")
    folder = write_pages(tmp_path / "truth")
    with pytest.raises(InputError, match="no split 'train'"):
        load(folder, "train")
    (folder / "a.mmd").write_text("$y$")
    with pytest.raises(InputError, match="2 pages called 'a'"):
        load(folder)


def test_annotations_give_whole_formulas_or_the_tools_rows(tmp_path):
    display = {"category_type": "equation_isolated", "attribute": {"formula_type": "print"}}
    blocks = [
        display | {"order": 2, "latex": "$$\n\\begin{aligned}a&=1\\\\b&=2\\end{aligned}\n$$"},
        display | {"order": 3, "latex": "$$c$$", "ignore": True},
        {"category_type": "header", "order": None, "text": "$h$"},
        {"category_type": "text_block", "order": 1, "text": "Let $ x $ be"},
    ]
    info = {"image_path": "scans/p.pdf_1.jpg", "page_attribute": {"language": "english"}}
    (path := tmp_path / "truth.json").write_text(
        json.dumps([{"page_info": info, "layout_dets": blocks}])
    )
    inline, whole = load(path).samples
    assert (inline.id, inline.reference, inline.subset) == ("p.pdf_1[1]", "x", "inline")
    assert whole.reference == r"\begin{aligned}a&=1\\b&=2\end{aligned}"
    assert whole.attributes == (("formula_type", "print"), ("language", "english"))
    cut = load(tmp_path, rules="omnidocbench").samples
    assert [row.reference for row in cut] == [r"\[a&=1\]", r"\[b&=2\]"]


def test_the_demo_has_its_images_and_the_tools_rows(shared):
    demo = shared / "data/omnidocbench-demo"
    dataset = load(demo, need_images=True, rules="omnidocbench")
    assert (len(dataset.samples), len(dataset.pages), dataset.notes) == (23, 3, ())
    assert all(row.crop and row.image.is_file() for row in dataset.samples)
    assert load(demo).digest != load_dataset(str(demo), need_images=False).digest


def test_pdf_parse_bench(shared, tmp_path):
    (tmp_path / "ground_truth").symlink_to(shared / "data/pages/pdf-parse-bench")
    dataset = load(tmp_path)
    subsets = [row.subset for row in dataset.samples]
    assert (len(dataset.pages), subsets.count("display"), subsets.count("inline")) == (50, 327, 692)
    assert rows(dataset)[1] == ("000[2]", "000", r"3^{74592}\equiv 1{\pmod {74593}}", "inline")


def test_olmocr_bench_gives_its_maths_tests_alone(tmp_path):
    test = {"pdf": "arxiv/p.pdf", "page": 1, "type": "math"}
    tests = [
        {"pdf": "other.pdf", "page": 1, "id": "t0", "type": "present", "text": "Theorem"},
        test | {"id": "t1", "math": "x=1"},
        test | {"id": "t2", "math": "z", "page": 2},
        test | {"id": "t3", "math": "y", "ignore_dollar_delimited": True},
    ]
    (path := tmp_path / "tests.jsonl").write_text("\n".join(map(json.dumps, tests)))
    dataset = load(path)
    assert [(row.id, row.page, row.tool_hints) for row in dataset.samples] == [
        ("t1", "arxiv/p_pg1", ("stretch",)),
        ("t3", "arxiv/p_pg1", ("stretch", "no-dollars")),
        ("t2", "arxiv/p_pg2", ("stretch",)),
    ]
    assert "do not compare with its published figures" in dataset.notes[0]


@pytest.mark.parametrize(
    "data", ["olmocr/tests.jsonl", "pdf-parse-bench", "omnidocbench/marker/truth.json"]
)
def test_a_benchmarks_truth_asks_for_the_option(shared, data):
    with pytest.raises(InputError, match="add --pages"):
        load_dataset(str(shared / "data/pages" / data), need_images=False)


def test_markdown_asks_for_the_option_and_a_formula_in_a_sentence_does_not(tmp_path):
    folder = write_pages(tmp_path / "truth")
    tables = [write_table(tmp_path / f"{n}.csv", ["id", n]) for n in ("reference", "markdown")]
    for data in folder, folder / "a.md", *tables:
        with pytest.raises(InputError, match="add --pages"):
            load_dataset(str(data), need_images=False)
    texts = ["The formula is $x$.", "Find the value of $x$ when $y=2$, and explain your working."]
    for text in texts:
        table = memory_table("data", [{"id": 1, "reference": text}], ())
        assert load_dataset(table, need_images=False).samples[0].reference == text
