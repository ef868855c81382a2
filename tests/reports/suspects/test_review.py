"""A person's way through the page of suspect labels, to a file that --errata takes."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

import imbench
from imbench.latex.tokens import unpaired

HOSTILE = '</script><img src=x onerror="alert(1)"> \\nu\t\u2028é'
ROWS = [(f"{i:02}", f"x + {i}", f"y + {i}") for i in range(17)]
ROWS[3] = ("03 <b>", HOSTILE, HOSTILE.replace("é", "e"))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    top = tmp_path_factory.mktemp("runs")
    image = Image.new("RGB", (60, 20), "white")
    data = [{"id": name, "reference": label, "image": image} for name, label, _ in ROWS]
    options = {"data": data, "protocol": "crohme", "extract": "none"}
    for name in "a", "b":
        imbench.score([row[2] for row in ROWS], out=top / name, name=name, seed=0, **options)
    lines = (json.dumps({"id": name, "reference": label}) + "\n" for name, label, _ in ROWS)
    (top / "data.jsonl").write_text("".join(lines))
    return top


@pytest.fixture
def page(runs, cli, open_page, tmp_path):
    result = cli("data", "suspects", runs / "a", runs / "b")
    assert "agree against the label: 17 of 17" in result.stdout and "y + 0" in result.stdout
    return open_page(tmp_path / "suspects.html")


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def current(page):
    return page.inner_text(".current-row strong")


def test_decisions_by_keyboard_outlast_a_reload_and_come_back_as_errata(page, runs, score):
    card = page.locator(".current-row")
    assert card.locator("img").evaluate("image => image.naturalWidth") == 60
    assert "x + 0" in card.inner_text() and "y + 0" in card.inner_text()
    assert card.locator(".lead dd").first.inner_text().startswith("x → y (letter, cost")
    assert card.get_by_label("Copy rival").first.is_visible()
    press(page, "rae")
    page.keyboard.press("Control+a")
    page.keyboard.type(r"\sum a r")
    page.reload()
    assert current(page) == "02" and page.input_value(".current-row textarea") == r"\sum a r"
    press(page, ["e", "End", "s", "Enter", "r", "r", "k", "u"])
    page.reload()
    assert page.inner_text("#progress") == "4 of 17 decided: 1 accepted, 3 corrected"
    with page.expect_download() as download:
        press(page, "s")
    path = shutil.copy(download.value.path(), download.value.suggested_filename)
    run = score(
        runs / "a", runs / "data.jsonl", "--errata", path, "--extract=none", protocol="crohme"
    )
    assert run.samples["correction"].dropna().tolist() == ["y + 0", r"\sum a rs", ROWS[3][2]]
    assert run.summary["errata"]["metrics"]["exact_match"]["value"] == pytest.approx(200 / 17)
    assert run.values["exact_match"] == 0


def test_the_keys_cross_pages_and_a_new_page_goes_on_where_work_stopped(
    page, runs, cli, open_page, tmp_path
):
    press(page, "j" + "a" * 15)
    assert current(page) == "16"
    press(page, "kk")
    assert current(page) == "14"
    press(page, "nn")
    assert current(page) == "00"
    press(page, ["e", "Escape", "a"])
    page.fill("#search", "x")
    press(page, "r")
    assert page.inner_text("#progress") == "16 of 17 decided: 16 accepted, 0 corrected"
    cli("data", "suspects", runs / "b", runs / "a")
    assert current(open_page(tmp_path / "suspects-2.html")) == "16"


def saved(page):
    with page.expect_download() as download:
        page.click("#save")
    lines = Path(download.value.path()).read_bytes().splitlines()
    return {row["id"]: row["correction"] for row in map(json.loads, lines)}


def type_edit(page, text):
    press(page, "e")
    page.fill(".current-row textarea", text)


@pytest.mark.parametrize("pixels_in_view", [-900, 20, 100])
def test_a_key_never_decides_a_row_that_is_mostly_out_of_view(page, pixels_in_view):
    bottom = "e => e.getBoundingClientRect().bottom"
    press(page, "j")
    card, bar = (page.locator(name).evaluate(bottom) for name in (".current-row", "#tally"))
    page.evaluate("y => scrollBy(0, y)", card - bar - pixels_in_view)
    press(page, "r")
    assert page.inner_text("#progress").startswith("0 of")
    in_view = current(page)
    press(page, "r")
    assert list(saved(page)) == [in_view] != ["01"]


@pytest.mark.parametrize("click_count", [1, 2])
def test_a_double_click_is_one_decision(page, click_count):
    press(page, "j")
    type_edit(page, "typed")
    press(page, ["Enter", "k", "k"])
    box = page.get_by_role("button", name="Take the rival").first.bounding_box()
    for _ in range(2 // click_count):
        page.mouse.click(box["x"] + 9, box["y"] + 9, click_count=click_count)
    assert saved(page) == {"00": "y + 0", "01": "typed"}
    page.dblclick("#undo")
    assert saved(page) == {"01": "typed"}


def test_saving_takes_typed_edits_and_names_the_others(page):
    type_edit(page, "typed")
    assert saved(page) == {"00": "typed"}
    press(page, "je")
    assert saved(page) == {"00": "typed"} and "row 01 is not saved" in page.inner_text("#notice")


def test_undo_takes_back_the_last_decisions_and_restores_what_they_replaced(page):
    press(page, "j")
    type_edit(page, "typed")
    press(page, ["Enter", *"kkru"])
    assert saved(page) == {"01": "typed"} and current(page) == "00"
    press(page, "jc" + "a" * 15 + "u" * 16)
    assert saved(page) == {"01": "typed"} and current(page) == "01"
    assert page.inner_text("#progress").startswith("1 of")


def test_a_correction_that_is_left_open_is_named_and_not_taken(page):
    press(page, "r")
    type_edit(page, r"\frac{a}{b")
    press(page, ["Enter"])
    assert "a { has no } after it" in page.inner_text(".current-row")
    assert saved(page) == {"00": "y + 0"}
    assert "row 01 is not saved: a { has no }" in page.inner_text("#notice")
    texts = ["a}{", r"\{ a", r"\\{a", r"\left( a", r"\leftarrow", r"a \end{x}", r"\left\{ \right."]
    assert page.evaluate("texts => texts.map(faultOf)", texts) == list(map(unpaired, texts))
    assert [bool(unpaired(text)) for text in texts] == [1, 0, 1, 1, 0, 1, 0]


@pytest.fixture
def page_of(write_rows, open_page, cli):
    """Opens the page of one run, whose data has another name, no images and other spaces."""

    def make(name, rows):
        rows = [{"id": i, "reference": a.replace(" ", "  "), "prediction": b} for i, a, b in rows]
        file = write_rows(f"{name}.jsonl", rows)
        imbench.score(file, data=file, protocol="crohme", metrics="exact_match", out=name)
        assert cli("data", "suspects", name, "--out", f"{name}.html").exit_code == 0
        return open_page(Path(f"{name}.html"))

    return make


def test_decisions_follow_the_data_and_all_are_saved(page, page_of):
    press(page, "rarr")
    corrections = saved(page)
    page = page_of("others", [(ROWS[0][0], ROWS[0][1], ROWS[0][1]), *ROWS[1:]][::-1])
    assert page.inner_text("#progress") == "3 of 16 decided: 1 accepted, 2 corrected"
    assert saved(page) == corrections and "1 earlier correction" in page.inner_text("#unlisted")
    page = page_of("relabelled", [("00", "z", "y"), *ROWS[1:3]])
    assert saved(page) == {"02": "y + 2"} and "in this data: 00" in page.inner_text("#notice")
    assert "x + 0 was corrected to y + 0" in page.text_content("#outdated")
    page = page_of("unrelated", [ROWS[0], *((name, "p", "q") for name, _, _ in ROWS[1:])])
    assert page.inner_text("#progress").startswith("0 of")


def test_the_decisions_that_version_0_3_stored_are_kept(page_of):
    stored = [
        ("first.json", 0, {"correction": "old"}),
        ("second.json", 0, {}),
        ("first.json", 1, {"accepted": True}),
        ("second.json", 2, {"draft": "half typed"}),
        ("second.json", 3, {"correction": "{open"}),
    ]
    page = page_of("third", ROWS)
    page.evaluate(
        """items => items.forEach(([key, value]) =>
            localStorage.setItem(`imbench-label:${JSON.stringify(key)}`, JSON.stringify(value)))""",
        [([name, "test", *ROWS[i][:2]], decision) for name, i, decision in stored],
    )
    page.reload()
    page.wait_for_selector("#progress:has-text('3 of 17 decided')")
    assert saved(page) == {"00": "old", "02": "half typed", "03 <b>": "{open"}
    assert "03 <b> will not be used" in page.inner_text("#notice")
    page.locator("article", has_text="x  +  0").get_by_role("button", name="Clear").click()
    page.reload()
    assert page.inner_text("#progress") == "3 of 17 decided: 1 accepted, 2 corrected"


def test_images_that_a_run_left_out_come_from_its_data(cli, write_rows, tmp_path, monkeypatch):
    monkeypatch.setattr("imbench.benchmark.evaluating.pictures.INPUT_BYTES", 0)
    Image.new("RGB", (60, 20)).save(tmp_path / "a.png")
    data = write_rows("data.jsonl", [{"id": "a", "image": "a.png", "reference": "x"}])
    imbench.score(["y"], data=data, protocol="crohme", metrics="exact_match", out="run")
    assert "no image" not in cli("data", "suspects", "run").stdout
    data.unlink()
    result = cli("data", "suspects", "run")
    assert result.exit_code == 0 and "cannot be read" in result.stdout


def test_a_browser_that_stores_nothing_says_so_and_still_counts(page):
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    press(page, "r")
    assert page.is_visible("#no-storage") and "1 corrected" in page.inner_text("#progress")


def test_a_page_with_no_suspects_opens(cli, open_page, tmp_path):
    imbench.score(["x"], ["x"], protocol="crohme", metrics="exact_match", out="run")
    assert json.loads(cli("data", "suspects", "run", "--json").stdout) == []
    page = open_page(tmp_path / "suspects.html")
    press(page, "arjkns")
    assert "0 of 0" in page.inner_text("#progress")
