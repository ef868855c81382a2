import pytest
from PIL import Image

import imbench.benchmark.evaluating.pictures as pictures
import imbench.reports.run.pages as report_pages
import imbench.reports.run.report as report

HOSTILE = "</script><img src=x onerror=alert(1)>"
TRUTH = {
    "fine": "$$x^2+y^2=z^2$$",
    "gone": "$$a+b=c$$",
    "worst": "So $p+q=r+s$.\n\n$$E=mc^2+k+1$$\n\n$$\\int_0^1 f(t)\\,dt$$",
}
OUTPUT = {
    "fine": TRUTH["fine"],
    "worst": f"𝒳😀 {HOSTILE}\n\nSo $p+q=r+s$.\n\n$$E=mc^3+k+1$$\n\n$$\\alpha\\cup\\beta$$ 😀",
}


@pytest.fixture
def folder(score, tmp_path):
    for name, pages in {"truth": TRUTH, "out": OUTPUT}.items():
        (tmp_path / name).mkdir()
        for page, text in pages.items():
            (tmp_path / name / f"{page}.md").write_text(text, encoding="utf-8")
            if name == "truth":
                Image.new("RGB", (300, 400), "gray").save(tmp_path / name / f"{page}.png")
    return score(tmp_path / "out", tmp_path / "truth", "--pages", protocol="standard").folder


def view_of(page, name):
    page.wait_for_selector(f"#page-view:not([aria-busy]) strong:text-is('{name}')")
    return page.locator("#page-view")


def cards(page):
    return page.locator("#rows article strong").all_inner_texts()


def test_the_worst_page_is_shown_as_text_with_its_marks(folder, open_page):
    page = open_page(folder / "report.html")
    page.set_viewport_size({"width": 360, "height": 700})
    view = view_of(page, "worst")
    assert page.locator("#page-list a").all_inner_texts() == ["worst", "gone", "fine"]
    assert page.locator("#page-list td").all_text_contents()[:4] == ["3", "2", "1", "1"]
    assert view.locator("pre").text_content() == OUTPUT["worst"]
    marks = view.locator("pre .page-mark").evaluate_all(
        "marks => marks.map(mark => [mark.classList[1], mark.textContent.replaceAll('$', '')])"
    )
    assert marks == [
        ["matched", "p+q=r+s"],
        ["missed", "E=mc^3+k+1"],
        ["surplus", r"\alpha\cup\beta"],
    ]
    assert r"\int_0^1" in page.inner_text("#not-found")
    assert view.locator("img").evaluate_all("all => all.map(i => i.alt)") == ["The image of worst"]
    assert "the 5 formulas on 3 pages" in page.inner_text("#methods")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_marks_cards_and_pages_lead_to_each_other(folder, open_page):
    page = open_page(folder / "report.html")
    view_of(page, "worst").locator("pre .matched").click()
    assert len(cards(page)) == 1 and "p+q=r+s" in page.inner_text("#rows")
    page.click("#page-list a:text-is('gone')")
    assert "status: missing" in view_of(page, "gone").inner_text()
    page.click("#rows p a")
    assert "p+q=r+s" in view_of(page, "worst").locator(".sought").inner_text()
    page.click("text=List its 3 rows")
    assert len(cards(page)) == 3
    page.fill("#page-search", "fin")
    assert "1 matched" in view_of(page, "fine").inner_text()
    page.reload()
    assert "1 matched" in view_of(page, "fine").inner_text()


def test_an_image_that_the_run_did_not_keep_has_a_note(request, open_page, monkeypatch):
    monkeypatch.setattr(pictures, "INPUT_BYTES", 1)
    page = open_page(request.getfixturevalue("folder") / "report.html")
    assert "To stay small" not in view_of(page, "worst").inner_text()
    page.click("#page-list a:text-is('fine')")
    assert "To stay small" in view_of(page, "fine").inner_text()


def test_past_the_limits_every_page_is_listed_and_any_can_be_added(
    folder, cli, open_page, monkeypatch
):
    monkeypatch.setattr(report_pages, "TEXT_BYTES", 1)
    monkeypatch.setattr(report_pages, "IMAGE_BYTES", 1)
    monkeypatch.setattr(report, "MOST_ROWS", 1)
    assert cli("report", folder).exit_code == 0
    page = open_page(folder / "report.html")
    assert view_of(page, "worst").locator("pre .page-mark").count() == 3
    page.click("#page-list a:text-is('fine')")
    row = view_of(page, "fine").locator("code").inner_text().split("'")[1]
    assert cli("report", folder, "--row", row).exit_code == 0
    page.reload()
    assert view_of(page, "fine").locator("img, pre a.matched").count() == 2
