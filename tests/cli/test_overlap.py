import json
import shutil

import pytest
from PIL import Image, ImageDraw, ImageOps


@pytest.fixture
def picture(tmp_path):
    def draw(name, text, change=lambda image: image):
        image = Image.new("RGB", (200, 40), "white")
        ImageDraw.Draw(image).text((8, 6), text, "black", font_size=20)
        change(image).save(tmp_path / name)
        return name

    return draw


@pytest.fixture
def planted(picture, write_rows):
    """Train row KIND-a and test row KIND-b share that kind alone."""
    pairs = {
        "bytes": [("a", picture("1.png", "one + 1")), ("b", picture("2.png", "one + 1"))],
        "pixels": [("c", picture("3.png", "two = 2")), ("d", picture("4.bmp", "two = 2"))],
        "near": [
            ("e", picture("5.png", "three < 4")),
            ("f", picture("6.jpg", "three < 4", lambda image: ImageOps.scale(image, 1.5))),
        ],
        "text": [("<img src=x>", picture("7.png", "four")), ("<img  src=x> ", "gone.png")],
        "spelling": [("x^2_i", picture("8.png", "five")), ("$x_{i}^{2}$", picture("9.png", "six"))],
        "clean": [("", picture("10.png", "")), ("", picture("11.png", ""))],
    }
    rows = [
        {"id": f"{kind}-{side}", "split": split, "reference": reference, "image": image}
        for kind, pair in pairs.items()
        for side, split, (reference, image) in zip("ab", ("train", "test"), pair, strict=True)
    ]
    return write_rows("data.jsonl", rows)


def groups(result):
    return [(g["kind"], g["leak"], [r["id"] for r in g["rows"]]) for g in json.loads(result.stdout)]


def test_each_kind_is_reported_apart(cli, planted):
    result = cli("data", "overlap", planted, "--json")
    kinds = ("bytes", "pixels", "near", "text", "spelling")
    assert groups(result) == [(kind, True, [f"{kind}-a", f"{kind}-b"]) for kind in kinds]
    assert result.exit_code == 1
    assert "Not compared in test: 2 of 6 rows have no image" in result.stderr
    without_images = cli("data", "overlap", planted, "--json", "--no-images")
    assert [kind for kind, *_ in groups(without_images)] == ["text", "spelling"]


def test_the_page_shows_pairs_side_by_side_and_overwrites_nothing(
    cli, planted, open_page, tmp_path
):
    (tmp_path / "overlap.html").write_text("mine")
    assert "near-a  near-b" in cli("data", "overlap", planted).stdout
    assert cli("data", "overlap", planted, "--out", "overlap.html").exit_code == 2
    assert (tmp_path / "overlap.html").read_text() == "mine"
    page = open_page(tmp_path / "overlap-2.html")
    pair = page.locator(".pair", has_text="near-a").locator("img")
    left, right = (image.bounding_box() for image in pair.all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]
    assert "<img src=x>" in page.inner_text("main")


def test_the_official_lists_alone(cli, shared, tmp_path):
    (tmp_path / "lists").mkdir()
    for split in "train", "validate", "test":
        shutil.copy(shared / f"data/im2latex-100k/im2latex_{split}.lst", tmp_path / "lists")
    result = cli("data", "overlap", "lists")
    assert [line for line in result.stdout.splitlines() if "Same" in line] == [
        "LEAK  Same name: 5 rows of validate shared with train",
        "LEAK  Same name: 4 rows of test shared with train",
        "Same name: 14 rows of train repeated",
    ]
    assert result.exit_code == 1


def test_one_name_on_different_content_is_no_leak(cli, write_rows, picture):
    def table(name, reference, **more):
        return write_rows(name, [{"id": "0.png", "reference": reference, **more}])

    result = cli("data", "overlap", table("a.jsonl", "x"), table("b.jsonl", "y"), "--json")
    assert (result.exit_code, groups(result)) == (0, [("name_only", False, ["0.png"] * 2)])
    one, other = picture("1.png", "one"), picture("2.png", "two")
    tables = table("a.jsonl", "", image=one), table("b.jsonl", "", image=other)
    assert cli("data", "overlap", *tables).exit_code == 0
    assert cli("data", "overlap", table("a.jsonl", "x"), table("b.jsonl", "")).exit_code == 1


@pytest.mark.parametrize(("name", "status"), [("17", 0), ("scan_a", 1)])
def test_within_a_dataset_a_name_counts_unless_it_is_a_row_number(cli, write_rows, name, status):
    rows = [{"id": name, "split": split, "reference": split} for split in ("train", "test")]
    assert cli("data", "overlap", write_rows("t.jsonl", rows)).exit_code == status


def test_a_large_group_is_listed_once_and_leaks_only_across_splits(cli, write_rows):
    rows = [{"id": i, "split": "ab"[i % 2], "reference": "x"} for i in range(6000)]
    table = write_rows("t.jsonl", rows)
    assert [len(ids) for *_, ids in groups(cli("data", "overlap", table, "--json"))] == [6000]
    result = cli("data", "overlap", table, "--split", "A")
    assert result.exit_code == 0 and "2,999 rows of a repeated" in result.stdout
    assert "has no split 'c'" in cli("data", "overlap", table, "--split", "c").stderr
