import io
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from imbench.benchmark.evaluating import pictures

PIXELS = "c => [c.width, [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]]"


def pixels(canvas):
    width, values = canvas.evaluate(PIXELS)
    return np.array(values).reshape(-1, width, 4)[..., :3]


def card_of(page, row):
    page.evaluate("row => address.go({row})", row)
    page.wait_for_selector("#rows article:not([aria-busy])")
    return page.locator("#rows article")


def marks(card, side):
    return card.locator(f".glyph-mark.{side}").evaluate_all("all => all.map(mark => mark.title)")


def assert_same_pixels(card, folder, place):
    stored = pd.read_parquet(folder / "pictures.parquet").iloc[place]
    for side in "reference", "prediction":
        drawn = pixels(card.get_by_label(f"{side}, rendered"))[..., 0]
        assert np.array_equal(drawn, np.array(Image.open(io.BytesIO(stored[side])).convert("L")))


def test_a_card_leads_with_what_matters_and_marks_only_that(score_pairs, open_page):
    pairs = [
        (r"\left(\frac{a}{b}\right)+Q-Q", r"({a \over b})+Q-\pi"),
        (r"x^2+\mathbf{v}+v", "x2+v+v"),
        ("a", r"\rotatebox{30}{b}"),
        ("x=1" * 30, "y=1" * 30),
    ]
    run = score_pairs(pairs, protocol="standard")
    page = open_page(run.folder / "report.html")
    card = card_of(page, "0")
    assert card.locator("dd").first.inner_text() == r"Q → \pi (letter, cost 1.25)"
    assert "tree_score 44.4%" in card.inner_text()
    assert (marks(card, "expected"), marks(card, "got")) == (["Q"], [r"\pi"])
    overlay = set(map(tuple, pixels(card.locator("canvas.overlay")).reshape(-1, 3).tolist()))
    assert overlay == {(255, 255, 255), (214, 40, 30), (0, 110, 220), (175, 178, 182)}
    assert_same_pixels(card, run.folder, 0)
    assert marks(card_of(page, "1"), "got") == ["2", "v"]
    assert_same_pixels(card_of(page, "2"), run.folder, 2)
    assert card_of(page, "3").locator(".differences li").last.inner_text().startswith("and 11 more")
    assert (run.folder / "report.html").stat().st_size < 300_000


def test_a_released_run_keeps_its_pictures(cli, open_page, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/0.1/run", tmp_path / "run")
    assert cli("report", folder).exit_code == 0
    stored, samples = (pd.read_parquet(folder / f"{n}.parquet") for n in ("pictures", "samples"))
    place = (stored.prediction.notna() & (stored.reference != stored.prediction)).idxmax()
    card = card_of(open_page(folder / "report.html"), samples.id[place])
    assert_same_pixels(card, folder, place)
    assert card.locator("img").evaluate("image => image.decode().then(() => image.width)")


def test_texts_and_the_link_can_be_copied(score_pairs, open_page):
    raw = "It is\n$$\\alpha_{1}  + b$$"
    run = score_pairs([(r"\alpha_{1}+c", raw)], "--metrics", "exact_match", protocol="unimer")
    page = open_page(run.folder / "report.html")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    assert page.inner_text(".token-diff").split() == [r"\alpha", *"_{1}+cb"]
    texts = {
        "reference": r"\alpha_{1}+c",
        "raw prediction": raw,
        "answer": run.samples.answer[0],
        "link": f"{page.url}#row=0",
    }
    for what, text in texts.items():
        page.get_by_role("button", name=f"Copy {what}").press("Enter")
        assert page.evaluate("navigator.clipboard.readText()") == text


def test_every_view_survives_reload_and_back(score_pairs, open_page):
    pairs = [(f"a {i}" + " c" * i, r"\delta") for i in range(45)] + [(r"\Delta", r"\Delta")]
    page = open_page(score_pairs(pairs, "--metrics", "exact_match").folder / "report.html")

    def view():
        controls = (page.input_value(f"#{name}") for name in ("search", "outcome", "order"))
        return (
            page.locator("#rows strong").first.inner_text(),
            page.inner_text("#position"),
            *controls,
        )

    first = view()
    page.select_option("#order", "longest")
    page.press("#next", "Enter")
    page.get_by_role("link", name="Scores", exact=True).click()
    turned = ("29", "16 to 30 of 45", "", "missed", "longest")
    assert view() == turned
    page.reload()
    assert view() == turned
    page.locator("#search").press_sequentially(r"\Del")
    assert page.input_value("#outcome") == "missed"
    page.get_by_role("button", name="Show the 1 row that the filters hide").click()
    assert view() == ("45", "1 to 1 of 1", r"\Del", "all", "longest")
    page.go_back()
    page.go_back()
    page.wait_for_function("() => !byId('search').value")
    assert view() == turned
    page.goto(page.url.partition("#")[0] + "#outcome=nonsense&sort=x&page=99&row=45")
    page.wait_for_selector("#chips button")
    assert view() == ("45", "1 to 1 of 1", "", "all", "dataset")
    page.click("#chips button")
    page.select_option("#outcome", "missed")
    assert view() == first


def test_no_class_of_error_has_the_name_of_a_status(score, write_rows, open_page):
    data = write_rows("d.jsonl", [{"id": name, "reference": "a+b"} for name in "ab"])
    run = score(write_rows("p.jsonl", [{"id": "a", "prediction": "a+"}]), data)
    page = open_page(run.folder / "report.html")
    assert page.locator("#class option").all_inner_texts()[1:] == [
        "lacks symbols (1)",
        "no answer (1)",
    ]
    assert "missing (1)" in page.inner_text("#status")


@pytest.mark.parametrize("budget", ["run", "page"])
def test_an_input_that_is_left_out_can_be_seen(
    budget, cli, score, write_rows, open_page, tmp_path, monkeypatch
):
    if budget == "run":
        monkeypatch.setattr(pictures, "INPUT_BYTES", 1)
    else:
        monkeypatch.setattr("imbench.reports.row_cards.DATA_BYTES", 0)
        monkeypatch.setattr("imbench.reports.row_cards.LEAST_INPUT_BYTES", 1)
    rows = []
    for name, width in ("a", 30), ("it's", 50):
        Image.new("L", (width, 20)).save(tmp_path / f"{width}.png")
        rows.append({"id": name, "reference": "x", "prediction": "y", "image": f"{width}.png"})
    table = write_rows("t.jsonl", rows)
    folder = score(table, table, "--metrics", "exact_match").folder
    page = open_page(folder / "report.html")
    command = card_of(page, "it's").locator(".pictures code").inner_text()
    monkeypatch.chdir(folder)
    assert cli(*shlex.split(command)[1:]).exit_code == 0
    page.reload()
    assert page.locator("#rows img").evaluate("image => image.naturalWidth") == 50
    assert "has no row 'b'" in cli("report", ".", "--row", "b").stderr


def test_a_card_shows_the_correction_of_its_label(score_pairs, write_rows, open_page):
    errata = [{"id": i, "reference": "a", "correction": "<b> 7"} for i in "01"]
    options = "--errata", write_rows("e.jsonl", errata), "--metrics", "exact_match"
    run = score_pairs([("a", "<b> 7"), ("a", "a"), ("a", "c")], *options, protocol="crohme")
    page = open_page(run.folder / "report.html")
    assert "<b> 7 ✓ exact_match with this label" in card_of(page, "0").inner_text()
    assert "<b> 7 ✗ exact_match with this label" in card_of(page, "1").inner_text()
    assert "Corrected" not in card_of(page, "2").inner_text()


def test_a_comparison_shows_the_input_that_each_run_saw(cli, write_rows, open_page):
    Path("m.py").write_text("def predict(i):\n    return 'x' if i.getpixel((0, 0))[0] else 'y'")
    Image.new("RGB", (30, 20), "white").save("a.png")
    write_rows("d.jsonl", [{"id": "a", "image": "a.png", "reference": "x"}])
    words = "run --model m.py --protocol crohme --data d.jsonl --metrics exact_match --out"
    for more in "clean", "inverted --perturb invert":
        assert cli(*f"{words} {more}".split()).exit_code == 0
    cli("compare", "clean", "inverted", "--html", "c.html")
    pictures = card_of(open_page(Path("c.html")), "a").locator(".pictures")
    labels = ["Baseline, input (clean)", "Candidate, input (invert)"]
    assert pictures.locator("dt").all_inner_texts() == labels
    assert len(set(pictures.locator("img").evaluate_all("all => all.map(i => i.src)"))) == 2


def test_only_true_misreadings_count_as_confusions(score_pairs, open_page):
    pairs = [("a+b", "a-b"), ("T^a{}_b", "T^a_b"), ("{x+y", "x=y"), ("pq", ""), ("x^{ab}", "x^ab")]
    page = open_page(score_pairs(pairs, protocol="standard").folder / "report.html")
    assert page.evaluate("everyRow.flatMap((i) => confusionsIn(i))") == ["+ → -"]
    assert "staggered indices, upper first → nothing" in card_of(page, "1").inner_text()
    assert marks(card_of(page, "4"), "got") == ["b"]
