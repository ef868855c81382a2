"""OmniDocBench's annotated pages and its matched pairs, as data and as predictions."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from PIL import Image

from imbench.errors import InputError
from imbench.manifests.images.loading import ImageError, load_image
from imbench.manifests.layouts.pages import load_pages
from imbench.manifests.loading import load_dataset
from imbench.manifests.manifest import builtin_manifests, read_manifest

QUICK = "--metrics", "exact_match"
PAIRS = "end2end_quick_match_display_formula_result.json"


def block(number, latex="$$\nx\n$$", box=(10, 10, 30, 20), **more):
    left, top, right, bottom = box
    poly = [left, top, right, top, right, bottom, left, bottom]
    kind = {"category_type": "equation_isolated", "ignore": False}
    return {**kind, "poly": poly, "anno_id": number, "latex": latex, **more}


def page(name, *blocks, **attributes):
    info = {"image_path": name, "page_attribute": attributes, "width": 1, "height": 1}
    return {"layout_dets": blocks, "page_info": info}


def picture():
    """Draw a white page whose black mark is the default box of a block."""
    image, file = Image.new("L", (60, 40), 255), io.BytesIO()
    image.paste(0, (10, 10, 30, 20))
    image.save(file, "PNG")
    return file.getvalue()


def pair(page, places, reference, prediction, *attributes):
    names = {"img_id": page, "image_name": page, "gt_idx": places}
    return {**names, "gt": reference, "pred": prediction, "gt_attribute": attributes}


@pytest.fixture
def write_pages(write_folder):
    def write(*pages):
        files = {"pages.json": json.dumps(pages).encode(), "images/a.png": picture()}
        return write_folder(files)

    return write


def test_the_demo_is_its_formulas_cropped(shared):
    folder = shared / "data/omnidocbench-demo"
    dataset = load_dataset(str(folder), need_images=True)
    first = dataset.samples[0]
    assert len(dataset.samples) == 17 and first.id.endswith(".pdf_3.jpg[15]")
    assert load_image(first).size == (324, 51)
    assert {("formula_type", "print"), ("language", "english")} <= set(first.attributes)
    by_file = load_dataset(str(folder / "OmniDocBench_demo.json"), need_images=False)
    assert by_file.digest == dataset.digest


def test_rows_are_the_display_formulas_that_count(write_pages):
    blocks = [
        block(1, box=(29.6, 20.4, 10.2, 9.8)),
        block(2, ignore=True),
        block(3, category_type="text_block"),
        block(1, box=(50, 30, 90, 90)),
        block(4, box=(70, 0, 90, 10)),
    ]
    folder = write_pages(page("scans\\a.png", *blocks), page("no formulas.png"))
    mark, corner, outside = load_dataset(folder, need_images=True).samples
    assert [row.id for row in (mark, corner, outside)] == ["a.png[1]", "a.png[1]#2", "a.png[4]"]
    assert load_image(mark).getcolors() == [(200, (0, 0, 0))]
    assert load_image(corner).getcolors() == [(100, (255, 255, 255))]
    with pytest.raises(ImageError, match="holds no pixel"):
        load_image(outside)


def test_a_moved_box_is_other_data(write_pages):
    boxes = (10, 10, 30, 20), (10, 10, 31, 20)
    folders = (write_pages(page("a.png", block(1, box=box))) for box in boxes)
    assert len({load_dataset(folder, need_images=False).digest for folder in folders}) == 2


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([block(1), block(2, poly=[1, 2])], r"pages.json, page 1, block 2.*`poly`"),
        ([block(1, latex=5)], r"page 1, block 1.*`latex`"),
        ([block(1, ignore=True)], "no display formulas"),
    ],
)
def test_a_bad_annotation_is_named(write_pages, blocks, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write_pages(page("a.png", *blocks)), need_images=False)


def test_predictions_beside_the_annotations_are_scored_by_attribute(write_pages, score):
    blocks = [
        block(1, pred="x", attribute={"formula_type": "print"}),
        block(2, pred="y", attribute={"formula_type": "handwriting"}),
        block(3),
    ]
    file = Path(write_pages(page("a.png", *blocks, language="english"))) / "pages.json"
    run = score(file, file, *QUICK, protocol="standard")
    assert run.summary["statuses"] == {"ok": 2, "missing": 1}
    subsets = run.summary["subsets"]["scores"]
    assert {
        name: round(one["metrics"]["exact_match"]["value"]) for name, one in subsets.items()
    } == {
        "formula_type: print": 100,
        "formula_type: handwriting": 0,
        "formula_type: (none)": 0,
        "language: english": 33,
    }
    assert "formula_type: handwriting" in run.output and "macro by language" in run.output
    assert "Formula type" in (run.folder / "report.html").read_text(encoding="utf-8")


def test_every_matched_reference_is_a_row_as_written(tmp_path, score):
    hand, chinese = {"formula_type": "handwriting"}, {"equation_language": "equation_ch"}
    pairs = [
        pair("p[1].jpg", [0], "$$\nmid=a\n$$", "\nabla", hand, chinese),
        pair("p[1].jpg", [1, 2], "$$b$$", "", hand, {"formula_type": "print"}, hand),
        pair("p[1].jpg", [""], "", "surplus", {}),
        pair("q.jpg", [0], "$$c$$", "\\[ c \\]", {}),
        pair("q.jpg", [0], "$$d$$", "\\[ d \\]", {}),
    ]
    (tmp_path / PAIRS).write_text(json.dumps(pairs, indent=4))
    run = score(tmp_path / PAIRS, tmp_path / PAIRS, *QUICK, protocol="standard")
    del pairs[2]
    assert list(run.samples["id"]) == ["p[1].jpg[0]", "p[1].jpg[1,2]", "q.jpg[0]", "q.jpg[0]#2"]
    assert list(run.samples["reference"]) == [one["gt"] for one in pairs]
    assert list(run.samples["prediction"]) == [one["pred"] for one in pairs]
    assert run.values == {"exact_match": 50}
    assert {name: one["n"] for name, one in run.summary["subsets"]["scores"].items()} == {
        "formula_type: handwriting": 2,
        "formula_type: print": 1,
        "formula_type: (none)": 2,
        "equation_language: equation_ch": 1,
        "equation_language: (none)": 3,
    }


def test_what_was_read_from_whole_pages_is_not_scored_on_crops(write_pages, write_folder, cli):
    data = write_pages(page("a.png", block(0)))
    Path(PAIRS).write_text(json.dumps([pair("a.png", [0], "x", "x")]))
    for predictions, cause in (
        (PAIRS, "Give the same file as --data"),
        (write_folder({"a.md": b"Let $$x$$"}, "markdown"), "--pages"),
    ):
        result = cli("score", "--predictions", predictions, "--data", data, "--protocol=standard")
        assert result.exit_code == 2 and cause in result.stderr


def test_the_builtin_fetches_only_the_pages_with_formulas_and_only_once(host, tmp_path):
    [address] = read_manifest(builtin_manifests()["omnidocbench"]).sources["images"].addresses
    top = f"datasets/opendatalab/OmniDocBench/resolve/{address.revision}"
    names = ["a.png", "书 #1 [2].png"]
    pages = [*(page(name, block(1), block(2)) for name in names), page("text.png")]
    host.files[f"{top}/OmniDocBench.json"] = json.dumps(pages).encode()
    host.files |= {f"{top}/images/{quote(name)}": picture() for name in names}
    hub = {"HF_ENDPOINT": host.url, "HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "0"}
    subprocess.run(
        [sys.executable, "-m", "imbench", "data", "fetch", "omnidocbench"],
        env=os.environ | hub | {"HF_HUB_DISABLE_TELEMETRY": "1"},
        check=True,
    )
    assert {name for name, _ in host.requests if name.startswith(top)} == set(host.files)

    host.requests.clear()
    dataset = load_dataset("omnidocbench", need_images=True)
    assert [load_image(row).getcolors() for row in dataset.samples] == [[(200, (0, 0, 0))]] * 4
    assert load_dataset("omnidocbench", need_images=False).digest == dataset.digest
    pages = load_pages("omnidocbench", need_images=False)
    assert (len(pages.samples), len(pages.pages)) == (4, 3)
    assert (pages.builtin, pages.notes) == ("omnidocbench", ())
    assert host.requests == []
