import pytest

from imbench.reports.writing import PLOTS, write_page


@pytest.fixture
def page(open_page, tmp_path):
    page = open_page(write_page(tmp_path / "a.html", "comparison_refused.html", PLOTS, cause=""))
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("window.area = element('div', 'plot'); document.body.append(area)")
    return page


def places(page, selector, *sides):
    script = "(nodes, sides) => nodes.map(n => sides.map(side => parseFloat(n.style[side])))"
    return page.locator(selector).evaluate_all(script, sides)


def test_bars_start_at_zero_and_one_of_no_length_can_be_chosen(page):
    page.evaluate("""plotBars(area, {bars: [
        {label: "blur", series: "a", value: -20, low: -40, high: 0},
        {label: "jpeg", series: "a", value: 0, choose: () => { window.chosen = true; }},
        {label: "blur", series: "b", value: 60},
    ]})""")
    assert page.locator(".ticks span").all_inner_texts() == ["-40", "-20", "0", "20", "40", "60"]
    assert places(page, ".fill", "left", "right") == [[20, 60], [40, 0], [40, 60]]
    assert places(page, ".span", "left", "right") == [[0, 60]]
    assert page.locator(".legend li").all_inner_texts() == ["a", "b"]
    page.get_by_role("button", name="jpeg, a: 0").click()
    assert page.evaluate("chosen")


def test_curves_are_read_by_keyboard_and_fit_a_phone(page):
    page.evaluate("""plotCurves(area, {
        x: {title: "ms", log: true}, y: {title: "score", range: [0, 100]},
        series: [
            {name: "<b>" + "a".repeat(200), style: "marked", points: [{x: 2, y: 0}]},
            {name: "b", style: "marked", points: [{x: 100, y: 25, low: 20, high: 40}, {x: 900}]},
        ]})""")
    assert places(page, ".field .mark", "left", "bottom")[1] == [pytest.approx(66.67, abs=0.01), 25]
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    assert page.inner_text(".readout") == "b: ms 100; score 25 (20 to 40)"
    assert page.evaluate("document.documentElement.scrollWidth") == 360
