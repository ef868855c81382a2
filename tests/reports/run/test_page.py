import subprocess

from msgspec import structs
from PIL import Image

import imbench
from imbench.benchmark.predictions.predicting import inference_record
from imbench.benchmark.store.summary import Summary
from imbench.formats.typed import from_plain
from imbench.reports.run.report import bibtex, methods_paragraph

HOSTILE = "</script><img src=x onerror=alert(1)><!--"


def shown(page):
    return page.locator("#rows article strong").all_inner_texts()


def test_users_text_stays_text(score, write_rows, open_page):
    rows = [{"id": HOSTILE, "reference": "", "prediction": HOSTILE + " \udce9"}]
    table = write_rows("<b>&amp;.jsonl", rows)
    page = open_page(score(table, table).folder / "report.html")
    assert page.inner_text("h1") == "<b>&amp;"
    assert page.locator("#rows article strong").inner_text() == HOSTILE
    assert page.locator("img[src=x]").count() == 0


def test_the_report_opens_with_the_count_the_reasons_and_the_first_misses(score_pairs, open_page):
    pairs = [("x", "x"), ("a+b", "a-b"), ("c+d", r"c-d \tag{1}"), ("x^2", "x^{2}"), ("y", "")]
    metrics = "--metrics=cer,render_exact,tree_match"
    page = open_page(score_pairs(pairs, metrics, protocol="standard").folder / "report.html")
    assert page.inner_text("#answer").startswith("2 of 5 formulas right (40.0%")
    assert page.inner_text("#judge") == "tree_match"
    page.wait_for_function("() => !document.querySelector('[aria-busy]')")
    assert page.locator("#reasons td strong").all_inner_texts() == ["2", "1"]
    assert page.locator("#first-misses a").all_inner_texts() == ["1", "4", "2"]
    first, scores = (page.locator(s).first.bounding_box() for s in ("#misses canvas", "#scores"))
    assert first["y"] < min(700, scores["y"])
    numbered = page.locator("#first-misses canvas").last
    assert numbered.evaluate("canvas => canvas.width") < 400
    page.get_by_role("button", name="symbol", exact=True).click()
    assert shown(page) == ["1", "2"]


def test_a_threshold_leads_to_the_wrong_rows_that_it_accepts(score, write_rows, open_page):
    wrong = {3, *range(30, 40)}
    rows = [
        {"id": i, "reference": "x", "prediction": "xy"[i in wrong], "confidence": 1 - i / 3e6}
        for i in range(40)
    ]
    table = write_rows("t.jsonl", rows)
    page = open_page(score(table, table, "--metrics", "exact_match").folder / "report.html")
    page.locator("#thresholds button").first.click()
    assert shown(page) == ["3"] and "confidence 0.999999\n" in page.inner_text("#rows")
    page.fill("#least-confidence", "0.9999895")
    assert shown(page) == ["3", "30", "31"]


def test_an_address_opens_at_its_rows_and_back_returns_to_the_same_place(score_pairs, open_page):
    pairs = [(rf"\frac{{a}}{{{i}}}", rf"\frac{{b}}{{{i}}}") for i in range(30)]
    path = score_pairs(pairs, protocol="standard").folder / "report.html"
    page, drawn = open_page(path), "() => !document.querySelector('[aria-busy]')"
    page.goto("about:blank")
    page.goto(f"{path.resolve().as_uri()}#class=symbol&page=2")
    page.wait_for_function("() => Math.abs(byId('browser').getBoundingClientRect().top) < 20")
    page.wait_for_function(drawn)
    link = page.locator("#rows strong a").nth(9)
    link.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    link.click()
    page.wait_for_selector("#chips button")
    page.go_back()
    page.wait_for_function(drawn)
    page.wait_for_function(f"() => Math.abs(scrollY - {place}) < 2", timeout=5000)
    assert shown(page)[9] == "24"


def test_filters_sorting_and_plots_lead_to_rows(score_pairs, open_page):
    pairs = [("f(x)=a+b", "f(x)=a-b"), ("x", "x"), (r"\frac{a}{b}", r"\frac{a}{b"), ("c+d", "c-d")]
    page = open_page(score_pairs(pairs).folder / "report.html")
    assert shown(page) == ["0", "2", "3"]
    page.select_option("#order", "Worst tree_score first")
    assert shown(page) == ["3", "0", "2"]
    page.select_option("#class", "does not compile")
    assert shown(page) == ["2"] and "File ended" in page.inner_text("#rows")
    assert "TeX raises an error" in page.text_content(".meanings")
    page.wait_for_selector("#plots[data-drawn]")
    confusions = page.locator("figure", has_text="Most confused")
    confusions.locator("button").first.click()
    assert shown(page) == ["3", "0"] and "+ → -" in page.inner_text("#chips")
    assert page.evaluate("document.activeElement.id") == "browser"
    constructs = page.locator("figure", has_text="by construct")
    assert constructs.locator(".value").all_inner_texts() == ["0.0% of 1", "33.3% of 3"]
    constructs.locator("button").first.click()
    assert shown(page) == ["2"]
    page.click("#chips button")
    page.select_option("#disagreement", label="structure_match ✓ but tree_match ✗ (2)")
    assert shown(page) == ["3", "0"]


def test_labels_of_plots_stay_text_and_a_phone_does_not_scroll_sideways(
    score, write_rows, open_page
):
    subsets = ['<a href="#x">b</a>', "a" * 200]
    rows = [{"id": name, "reference": "x", "prediction": "y", "subset": name} for name in subsets]
    table = write_rows("t.jsonl", rows)
    page = open_page(score(table, table, "--metrics", "exact_match").folder / "report.html")
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    page.wait_for_selector("#plots[data-drawn]")
    assert subsets[0] in page.locator("#plots .label").all_text_contents()
    assert page.locator("#plots a").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    scores = page.locator("#score-table")
    assert scores.evaluate("table => table.parentNode.scrollWidth <= table.parentNode.clientWidth")
    assert "0.00 to " in scores.inner_text()


def test_sure_misses_and_causes_of_failure_are_in_reach_on_a_phone(tmp_path, open_page):
    def read(image):
        if image.width == 1:
            raise MemoryError(f"{HOSTILE}\nSee the manual.")
        return {"text": "y" if image.width < 4 else "x", "confidence": image.width / 7}

    data = [{"id": str(n), "image": Image.new("L", (n, 2)), "reference": "x"} for n in range(1, 6)]
    imbench.run(read, data=data, metrics="exact_match", out=tmp_path / "run")
    page = open_page(tmp_path / "run/report.html")
    page.set_viewport_size({"width": 360, "height": 700})
    assert f"failed with “MemoryError: {HOSTILE}”: 1" in page.inner_text("main")
    page.select_option("#order", "Surest first")
    assert shown(page) == ["3", "2", "1"] and "confidence 0.429" in page.inner_text("#rows")
    fits = "table => table.parentNode.scrollWidth <= table.parentNode.clientWidth"
    assert page.locator("#thresholds").evaluate(fits)
    page.get_by_text("Rows that failed with").click()
    page.click("a.row-id")
    page.wait_for_selector("#chips button")
    assert shown(page) == ["1"]


def test_attention_follows_the_tokens(cli, write_rows, tmp_path, open_page):
    (tmp_path / "m.py").write_text(
        "def predict(image):\n"
        "    maps = [[[1, 0]], [[0, 0.5]]]\n"
        "    return {'text': 'a b', 'attention': maps[: 2 if image.width == 40 else 1]}"
    )
    for width in 40, 41:
        Image.new("L", (width, 20), 255).save(tmp_path / f"{width}.png")
    data = write_rows(
        "t.jsonl", [{"id": w, "image": f"{w}.png", "reference": "a"} for w in (40, 41)]
    )
    options = ["--protocol", "crohme", "--out", "out", "--attention"]
    assert "of 2 formulas" in cli("run", "--model", "m.py", "--data", data, *options).stdout
    page = open_page(tmp_path / "out/report.html")
    page.wait_for_selector(".token.current")
    blue = "c => [1, c.width - 2].map(x => c.getContext('2d').getImageData(x, 9, 1, 1).data[2])"
    left, right = page.locator("canvas.attention").evaluate(blue)
    assert left < 100 < 240 < right
    page.locator("input[type=range]").press("ArrowRight")
    left, right = page.locator("canvas.attention").evaluate(blue)
    assert right < 100 < 240 < left and page.inner_text(".token.current") == "b"
    assert "shape (tokens, rows, columns)" in page.locator("#rows article").last.inner_text()


def test_attention_with_no_maps_says_so(cli, write_rows, tmp_path, monkeypatch):
    # A measured speed, such as "336.1 rows a second", would look like a wrong plural.
    monkeypatch.setattr(
        "imbench.benchmark.pipeline.inference_record",
        lambda record: structs.replace(inference_record(record), rows_per_second=2.0),
    )
    (tmp_path / "m.py").write_text("def predict(image):\n    return 'a'")
    Image.new("L", (40, 20), 255).save(tmp_path / "a.png")
    data = write_rows("t.jsonl", [{"id": "a", "image": "a.png", "reference": "a"}])
    options = ["--protocol", "crohme", "--metrics", "cer", "--out", "out", "--attention"]
    output = cli("run", "--model", "m.py", "--data", data, *options).stdout
    page = (tmp_path / "out/report.html").read_text()
    assert "returned no attention maps" in output and "returned no attention maps" in page
    assert "1 rows" not in output + page


def test_the_methods_paragraph_is_true_of_the_run(shared, score, open_page):
    file = shared / "data/predictions/uni-mumer/crohme2014-3b.json"
    options = ["--metrics", "exact_match", "--extra-data", "Uni_MuMER", "--normalize", "always"]
    page = open_page(score(file, file, *options, protocol="crohme").folder / "report.html")
    methods = page.inner_text("#methods")
    for words in (
        r"14~\cite{data-crohme-2014}",
        r"extra data: Uni\_MuMER",
        "always normalised",
    ):
        assert words in methods
    assert "ICFHR 2014" in page.inner_text("#bibtex") and "render" not in methods
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy BibTeX").click()
    assert "@misc{data-crohme-2014," in page.evaluate("navigator.clipboard.readText()")
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelector('.published details').open = true")
    assert page.locator(".published thead").first.is_visible()


def test_the_methods_paragraph_and_its_bibtex_compile(score_pairs, tmp_path):
    summary = score_pairs([("a", "a")]).summary
    summary["model"]["name"] = summary["dataset"]["citation"] = r"50% \input{x} a_b & } #1"
    summary = from_plain(summary, Summary, "")
    assert "rendered with pdfTeX" in methods_paragraph(summary)
    (tmp_path / "a.bib").write_text(bibtex(summary))
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{methods_paragraph(summary)}"
        r"\bibliographystyle{plain}\bibliography{a}\end{document}"
    )
    latex = ["pdflatex", "-interaction=batchmode", "a"]
    for command in latex, ["bibtex", "a"], latex, latex:
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert "undefined" not in (tmp_path / "a.log").read_text()
    assert (tmp_path / "a.bbl").read_text().count(r"\bibitem") == 3


def test_the_list_of_misses_follows_the_chosen_metric(score_pairs, open_page):
    pairs = [(r"\frac{a}{b}", r"{a \over b}"), (r"\frac{a}{c}", "a"), (r"\frac{a}{d}",) * 2]
    run = score_pairs([*pairs, ("x", "y")], "--metrics=tree_match,exact_match", protocol="standard")
    page = open_page(run.folder / "report.html")
    assert shown(page) == ["1", "3"]
    page.select_option("#plotted", "exact_match")
    bar = page.locator("figure", has_text="by construct").locator("button", has_text="fraction")
    assert "33.3% of 3" in bar.inner_text()
    bar.click()
    page.select_option("#outcome", label="Missed or failed (3)")
    page.reload()
    assert shown(page) == ["0", "1"] and page.inner_text("#judge") == "exact_match"
    page.select_option("#plotted", "tree_match")
    assert shown(page) == ["1"]


def test_a_report_keeps_what_was_added_to_it(
    cli, score, write_rows, open_page, tmp_path, monkeypatch
):
    monkeypatch.setattr("imbench.benchmark.evaluating.pictures.INPUT_BYTES", 0)
    monkeypatch.setattr("imbench.reports.run.report.MOST_ROWS", 1)
    Image.new("L", (30, 20)).save("a.png")
    rows = [{"id": name, "reference": "x", "prediction": "y", "image": "a.png"} for name in "abcd"]
    table = write_rows("t.jsonl", rows)
    folder = score(table, table, "--metrics", "exact_match").folder

    def figures(file, system):
        (tmp_path / file).write_text(f"system,dataset,exact_match\n{system},t.jsonl,50")
        return f"--published={file}"

    for name, file, system in ("a", "1.csv", "Typo"), ("b", "2.csv", "Two"), ("a", "1.csv", "One"):
        assert cli("report", folder, "--row", name, figures(file, system)).exit_code == 0
    assert cli("report", folder, figures("copy.csv", "Two")).exit_code == 0
    assert cli("report", folder, "--row", "unknown").exit_code == 2
    for file in table, *tmp_path.glob("*.csv"):
        file.unlink()
    assert cli("report", folder).exit_code == 0
    page = open_page(folder / "report.html")
    assert shown(page)[:2] == ["a", "b"] and page.locator("#rows img").count() == 2
    systems = page.locator(".published bdi").all_text_contents()
    assert [systems.count(name) for name in ("One", "Two", "Typo")] == [1, 1, 0]
