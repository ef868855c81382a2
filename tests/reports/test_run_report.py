from PIL import Image

HOSTILE = "</script><img src=x onerror=alert(1)><!--"


def test_a_missed_row_shows_its_input_renders_and_diff(score, write_rows, tmp_path, open_page):
    Image.new("L", (60, 20)).save(tmp_path / "a.png")
    rows = [
        {"id": "right", "reference": "x", "prediction": "x"},
        {"id": "wrong", "reference": "a + Q", "prediction": r"a + \pi", "image": "a.png"},
    ]
    table = write_rows("t.jsonl", rows)
    page = open_page(score(table, table).folder / "report.html")
    [card] = page.locator("#rows article").all()
    assert (card.locator("del").inner_text(), card.locator("ins").inner_text()) == ("Q", r"\pi")
    widths = card.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert len(widths) == 3 and all(widths)
    assert "50.00" in page.locator("table").first.inner_text()


def test_rows_are_paged_and_searched(score_pairs, open_page):
    run = score_pairs([(f"a {i}", "b") for i in range(45)], "--metrics", "exact_match")
    page = open_page(run.folder / "report.html")
    page.click("#next")
    assert page.inner_text("#position") == "21 to 40 of 45"
    page.fill("#search", "a44")
    assert page.locator("#rows article").count() == 1


def test_users_text_stays_text(score, write_rows, open_page):
    rows = [{"id": HOSTILE, "reference": "", "prediction": HOSTILE + " \udce9"}]
    table = write_rows("<b>&amp;.jsonl", rows)
    page = open_page(score(table, table).folder / "report.html")
    assert page.inner_text("h1") == "<b>&amp;"
    assert page.locator("#rows article strong").inner_text() == HOSTILE
    assert page.locator("img[src=x]").count() == 0
