import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

METRICS = "exact_match,cer,bleu"
OUTPUTS = ("--markdown", "c.md", "--junit", "c.xml", "--html", "c.html")


@pytest.fixture
def make(score, write_rows):
    """A run in which the rows numbered in `wrong` are. `changes` are other cells, by row."""

    def run(wrong=(), n=40, metrics=METRICS, protocol="crohme", changes=None):
        data = [{"id": f"r{i}", "reference": f"a + b = {i}"} for i in range(n)]
        answers = [
            {"id": f"r{i}", "prediction": f"a {'-' if i in wrong else '+'} b = {i}", "seconds": 0.2}
            | (changes or {}).get(i, {})
            for i in range(n)
        ]
        files = write_rows("answers.jsonl", answers), write_rows("data.jsonl", data)
        return score(*files, "--metrics", metrics, protocol=protocol).folder

    return run


@pytest.fixture
def refusal(cli):
    def compare(*arguments):
        result = cli("compare", *arguments)
        assert (result.exit_code, result.stdout) == (2, ""), result.output
        return result.stderr

    return compare


def committed(folder):
    return Path(shutil.copy(folder / "summary.json", f"{folder.name}.json"))


def edit(path, keys, value):
    summary = inner = json.loads(path.read_text())
    *parents, last = keys.split(".")
    for key in parents:
        inner = inner[key]
    inner[last] = value
    path.write_text(json.dumps(summary))
    return path


def configure(text):
    Path("pyproject.toml").write_text(f"[tool.imbench]\n{text}\n")


def test_identical_runs_pass_with_p_1_and_need_no_tex(cli, make, monkeypatch):
    runs = make({1, 2}), make({1, 2})
    monkeypatch.setenv("PATH", "")
    result = cli("compare", *runs, "--json", "--tolerance", 0)
    found = json.loads(result.stdout)
    assert (result.exit_code, found["passed"]) == (0, True)
    assert [(m["change"], m["p"]) for m in found["metrics"].values()] == [(0, 1)] * 3
    assert found["rows"] == {"by": "exact_match", "broke": [], "fixed": []}


def test_a_regression_fails_in_every_output(cli, make):
    result = cli("compare", make({0}), make({1, 2, 3}), *OUTPUTS)
    sentence = "exact_match worsened by 5 points, more than the tolerance of 0.25."
    assert result.exit_code == 1
    assert "  broke: r1, r2, r3\n  fixed: r0" in result.stdout
    for text in result.stdout, Path("c.md").read_text(), Path("c.html").read_text():
        assert sentence in text
        assert "Failed: exact_match" in text
    suite = ElementTree.parse("c.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("1", "1")
    assert suite.find("testcase/failure").get("message") == sentence


def test_the_7b_model_is_not_significantly_better_than_the_3b(cli, score, shared):
    files = [shared / f"data/predictions/uni-mumer/crohme2014-{size}b.json" for size in (3, 7)]
    runs = [score(file, files[0], protocol="crohme") for file in files]
    result = cli("compare", *(run.folder for run in runs))
    assert result.exit_code == 0
    assert "55 broke, 67 fixed. That is not significant" in result.stdout


def test_lower_is_better_and_each_named_metric_counts(cli, make):
    one_bad_row = make(changes={0: {"prediction": "x " * 30}})
    three_slips = make({1, 2, 3})
    for metrics, runs, code in (
        (["cer"], (one_bad_row, three_slips), 0),
        (["cer"], (three_slips, one_bad_row), 1),
        (["exact_match"], (three_slips, one_bad_row), 0),
        (["exact_match", "CER"], (three_slips, one_bad_row), 1),
    ):
        assert cli("compare", *runs, *(f"--metric={name}" for name in metrics)).exit_code == code


def test_a_drop_of_exactly_the_tolerance_passes(cli, make):
    runs = [committed(make(range(wrong), n=1000, metrics="exact_match")) for wrong in (0, 4)]
    passed = cli("compare", *runs, "--tolerance", 0.4, "--json")
    assert json.loads(passed.stdout)["checks"][0]["value"] > 0.4
    assert passed.exit_code == 0
    assert cli("compare", *runs, "--tolerance", 0.3999).exit_code == 1


def test_a_committed_summary_gates_without_intervals(cli, make):
    baseline, candidate = committed(make()), make({1})
    result = cli("compare", baseline, candidate, *OUTPUTS)
    assert result.exit_code == 1
    assert "need the samples.parquet of the baseline." in result.stdout
    assert json.loads(cli("compare", baseline, candidate, "--json").stdout)["rows"] is None


def test_rows_are_aligned_by_id(cli, make):
    baseline, candidate = make({0}), make({1})
    samples = candidate / "samples.parquet"
    pd.read_parquet(samples)[::-1].to_parquet(samples, index=False)
    rows = json.loads(cli("compare", baseline, candidate, "--json").stdout)["rows"]
    assert (rows["broke"], rows["fixed"]) == (["r1"], ["r0"])


def test_markdown_shows_where_long_predictions_part(cli, score_pairs):
    long = "a + " * 200 + "b"
    texts = f"<think>Easy.</think>{long}", f"<think>{'Hm. ' * 90}</think>{long} - z"
    runs = [score_pairs([(long, text)], protocol="crohme").folder for text in texts]
    cli("compare", *runs, "--markdown", "c.md")
    assert "a + b - z` |" in Path("c.md").read_text()


def test_rows_are_listed_by_the_gated_metric_and_the_worst_come_first(cli, make):
    looping = make({4}, changes={7: {"prediction": "a + b = 7" + " x" * 90}})
    result = cli("compare", make({2}), looping, "--metric", "cer")
    assert "Rows by cer: 2 worsened, 1 improved. That is not significant (p = 0." in result.stdout
    assert "  worsened most: r7, r4\n  improved most: r2" in result.stdout
    found = json.loads(cli("compare", make({2}), looping, "--json").stdout)["metrics"]
    for name in "exact_match", "bleu":
        assert -100 <= found[name]["low"] < found[name]["high"] <= 100


def test_a_drop_within_noise_fails_unless_only_significant_ones_do(cli, make, refusal):
    baseline, similar, worse = make({0, 1, 2}), make({3, 4, 5, 6}), make(range(20))
    result = cli("compare", baseline, similar)
    assert result.exit_code == 1
    # Seven of 40 rows changed, so the change's standard error is 6.69 points, and t is 2.02.
    assert "This test set resolves about 13.5" in result.stdout
    assert "may be within noise" in cli("compare", committed(baseline), similar).stdout
    assert "within noise" not in cli("compare", baseline, worse).stdout
    assert cli("compare", baseline, similar, "--significant-only").exit_code == 0

    configure("significant_only = true")
    assert "tolerance of 0.25, but not significantly." in cli("compare", baseline, similar).stdout
    assert cli("compare", baseline, worse).exit_code == 1
    assert cli("compare", baseline, similar, "--any-drop").exit_code == 1
    assert "needs the samples.parquet" in refusal(committed(baseline), similar)


def test_runs_with_one_limit_compare_and_latency_is_what_an_image_waits(cli, refusal):
    Path("m.py").write_text(
        "import time\ndef predict_batch(xs):\n    time.sleep(0.2)\n    return ['x'] * len(xs)"
    )
    common = "--model", "m.py", "--data", "demo", "--protocol", "crohme", "--metrics", "exact_match"
    for out, limit in ("a", 8), ("b", 8), ("c", 9):
        assert cli("run", *common, "--batch-size", 8, "--limit", limit, "--out", out).exit_code == 0
    result = cli("compare", "a", "b")
    assert (result.exit_code, "Both runs are partial" in result.stdout) == (0, True)
    assert "Candidate m (b) against baseline m (a)" in result.stdout
    assert "the same --limit" in refusal("a", "c")

    configure("limits.latency_p50_seconds = 0.19\nfloors.rows_per_second = 0.001")
    checks = json.loads(cli("compare", "a", "b", "--json").stdout)["checks"]
    assert {check["name"]: check["passed"] for check in checks[1:]} == {
        "rows_per_second": True,
        "latency_p50_seconds": False,
    }
    older = edit(committed(Path("b")), "inference.times_calls", False)
    assert "share of its batch" in refusal("a", older)


def test_runs_whose_ceilings_differ_are_refused(make, refusal):
    run = make()
    assert "ceiling" in refusal(edit(committed(run), "metrics.exact_match.ceiling", 50), run)


def test_runs_that_do_not_compare_are_refused(make, refusal):
    run = make()
    message = refusal(run, make(n=39))
    assert "data:" in message and "make a new baseline" in message
    assert " in the baseline, protocol:latex-ocr@" in refusal(run, make(protocol="latex-ocr"))
    assert "protocol:mathwriting@" in refusal(run, make(protocol="mathwriting"))
    assert "candidate lacks it" in refusal(run, make(metrics="exact_match"), "--metric", "bleu")
    assert "both runs lack it" in refusal(run, committed(run), "--metric", "cdm")
    assert "Unknown metric" in refusal(run, committed(run), "--metric", "blue")
    assert "No metric was named" in refusal(run, committed(run), "--metric", "")
    for tolerance in "-1", "nan", "inf":
        assert "--tolerance: it must be" in refusal(run, committed(run), "--tolerance", tolerance)


def test_the_headline_is_the_protocols_whatever_was_scored_first(cli, make, refusal):
    runs = make(metrics="cer"), make(metrics="cer")
    assert "headline is exact_match, and both runs lack it" in refusal(*runs)
    assert cli("compare", *runs, "--metric", "cer").exit_code == 0
    runs = make(metrics="cer,exact_match"), make({1}, metrics="cer,exact_match")
    assert "Failed: exact_match" in cli("compare", *runs).stdout


def test_a_metric_that_is_not_gated_may_differ(cli, make):
    run = make()
    baseline = edit(committed(run), "metrics.bleu.signature", "bleu@0")
    result = cli("compare", baseline, run)
    assert result.exit_code == 0
    assert "Not compared: bleu: signatures differ (bleu@0 in the baseline" in result.stdout


def test_runs_that_are_not_whole_are_refused_on_either_side(make, refusal):
    run, unfinished = make(), make()
    (unfinished / "summary.json").unlink()
    for other, cause in (
        (unfinished, "not finished"),
        (make(changes={0: {"id": "another"}}), "incomplete"),
        (edit(committed(run), "partial", True), "partial"),
        (Path("absent"), "Cannot read absent"),
        (run / "run.json", "damaged"),
    ):
        assert cause in refusal(run, other)
        assert cause in refusal(other, run)
    dead = make(changes={i: {"status": "error"} for i in range(40)})
    assert "Every row" in refusal(dead, run)


def test_only_missing_rows_that_could_be_earned_are_refused(cli, score, write_rows, refusal):
    rows = [{"id": name, "reference": text} for name, text in (("a", "x"), ("b", ""), ("c", "y"))]
    data = write_rows("data.jsonl", rows)

    def answering(ids):
        answers = write_rows("answers.jsonl", [{"id": name, "prediction": "x"} for name in ids])
        return score(answers, data, "--metrics", METRICS, protocol="crohme").folder

    whole, enough, lacking = map(answering, ("abc", "ac", "a"))
    for form in Path, committed:
        assert cli("compare", whole, form(enough)).exit_code == 0
        assert "missing a prediction: 1 ('c')" in refusal(whole, form(lacking))


def test_an_edited_summary_is_refused(make, refusal):
    run = make({1, 2})
    for keys, values in {
        "metrics.exact_match.value": [
            float("nan"),
            float("inf"),
            None,
            "95",
            True,
            50,
            96,
            10**400,
        ],
        "metrics.exact_match.signature": [None, ""],
        "metrics.cer": [None, [], {}],
        "metrics": [None],
        "n": [41, 0, "40"],
        "statuses": [{"ok": 39}, {"ok": 39, "lost": 1}, {"ok": 41, "error": -1}, []],
        "partial": [None, "false"],
        "model": [{}],
        "protocol.headline": [None],
    }.items():
        for value in values:
            assert "damaged or was edited" in refusal(edit(committed(run), keys, value), run)


def test_samples_must_be_their_summarys(make, refusal):
    baseline, candidate = make({1}), make({1, 2})
    samples = baseline / "samples.parquet"
    own = pd.read_parquet(samples)
    for stale, cause in (
        (pd.read_parquet(candidate / samples.name), "exact_match 95.0000, and the summary 97.5000"),
        (own[1:], "39 rows"),
        (own.drop(columns="cer_statistics"), "no column 'cer_statistics'"),
        (own.assign(cer_statistics="x"), "not a run's"),
        (own.assign(id=own.id + "x"), "different ids"),
    ):
        stale.to_parquet(samples)
        assert cause in refusal(baseline, candidate)


def test_floors_and_limits(cli, make, tmp_path, monkeypatch):
    failures = {1: {"status": "error"}, 2: {"status": "timeout"}, 3: {"status": "truncated"}}
    run = make(changes=failures)
    baseline = committed(run).resolve()
    for setting, met, missed in (
        ("floors.exact_match", 95, 95.001),
        ("limits.cer", 4.4, 4.3),
        ("limits.failed_rows", 2, 1),
        ("limits.failed_percent", 5, 4.9),
        ("limits.truncated_rows", 1, 0),
        ("limits.latency_p95_seconds", 0.2, 0.199),
    ):
        for bound, code in (met, 0), (missed, 1):
            configure(f"{setting} = {bound}")
            assert cli("compare", baseline, run).exit_code == code, setting
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/pyproject.toml").write_text("[project]\nname = 'inner'\n")
    monkeypatch.chdir(tmp_path / "inner")
    assert "is 0.2, over its limit of 0.199." in cli("compare", baseline, run).stdout


def test_options_take_the_place_of_settings(cli, make):
    runs = make(), make({1})
    Path("gate.toml").write_bytes(
        b"\xef\xbb\xbf[tool.imbench]\r\nmetrics=['cer']\r\ntolerance=1\r\n"
    )
    for options, code in ([], 0), (["--tolerance=0.1"], 1), (["--metric=exact_match"], 1):
        assert cli("compare", *runs, "--config", "gate.toml", *options).exit_code == code


def test_a_setting_that_is_wrong_or_cannot_be_checked_never_passes(make, refusal):
    run = make(changes={i: {"seconds": None} for i in range(40)})
    baseline = committed(run)
    for setting, cause in {
        "tolerence = 1": "unknown key 'tolerence'",
        "tolerance = nan": "finite number",
        "tolerance = true": "finite number",
        "metrics = []": "No metric",
        "metrics = 'bleu'": "must be a list",
        "floors.cer = 5": "belongs under limits",
        "floors.bleu = 0.8": "write 80, not 0.8",
        "floors.bleu = '80'": "finite number",
        "floors.cdm = 80": "lacks that metric",
        "limits.latency = 1": "unknown key 'latency'",
        "limits.failed_rows = -1": "finite number",
        "limits.latency_p50_seconds = 1": "has no timings",
        "[tool.ImBench]": "as [tool.imbench]",
        "[imbench.floors]": "as [tool.imbench]",
        "floors = {": "not TOML",
    }.items():
        configure(setting)
        assert cause in refusal(baseline, run), setting
    configure("limits.latency_p50_seconds = 1")
    assert "no timing for 1 of" in refusal(baseline, make(changes={0: {"seconds": None}}))
    Path("other.toml").write_text("")
    assert "no [tool.imbench]" in refusal(baseline, run, "--config", "other.toml")


def test_a_refusal_replaces_the_files_of_an_earlier_pass(cli, make, refusal):
    run = make()
    assert cli("compare", committed(run), run, *OUTPUTS).exit_code == 0
    refusal(make(n=39), run, *OUTPUTS)
    assert "data:" in ElementTree.parse("c.xml").find("testsuite/testcase/error").text
    assert all("Could not compare" in Path(name).read_text() for name in ("c.md", "c.html"))


def test_no_output_overwrites_an_input(make, refusal):
    run = make()
    baseline = committed(run)
    for path in baseline, run / "report.html", run / "summary.json", make() / "report.html":
        before = path.read_bytes()
        assert "Choose another name" in refusal(baseline, run, "--html", path)
        assert path.read_bytes() == before
    assert "Choose another name" in refusal(baseline, run, "--html", "a", "--junit", "a")


HOSTILE = "</script><img src=x onerror=alert(1)> `|\\| ]]> **@all** \x1b[2J\x08\uffff\u202e\n# end"


@pytest.fixture
def hostile_runs(score, write_rows):
    runs = []
    for prediction in "x", HOSTILE:
        rows = [{"id": HOSTILE, "reference": "x", "prediction": prediction}]
        table = write_rows("rows.jsonl", rows)
        runs.append(score(table, table, "--extract=none", protocol="crohme").folder)
        edit(runs[-1] / "summary.json", "model.name", HOSTILE)
    return runs


def test_users_text_stays_text(cli, hostile_runs):
    result = cli("compare", *hostile_runs, *OUTPUTS)
    spelt = HOSTILE.replace("\x1b[2J\x08\uffff\u202e\n", r"\x1b[2J\x08\uffff\u202e\n")
    assert f"broke: {spelt}\n" in result.stdout
    assert ElementTree.parse("c.xml").find(".//failure").text.endswith(f"broke: {spelt}")
    blocks = MarkdownIt("commonmark").enable("table").parse(Path("c.md").read_text())
    spans = [span for block in blocks for span in block.children or ()]
    # Two models, an id and a prediction.
    assert [span.type for span in spans if span.content.startswith(spelt)] == ["code_inline"] * 4
    assert not any("img" in token.content for token in blocks if token.type == "html_block")


def test_users_text_stays_text_on_the_page(cli, hostile_runs, open_page):
    cli("compare", *hostile_runs, "--html", "c.html")
    page = open_page(Path("c.html"))
    assert page.locator("img").count() == 0
    assert "<img src=x onerror=alert(1)>" in page.locator("article strong").inner_text()


def test_the_page_lists_pages_and_searches_the_rows(cli, make, open_page):
    cli("compare", make({39}), make(range(25)), "--html", "pages/c 1.html")
    page = open_page(Path("pages/c 1.html"))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    change = page.locator("#changes td strong").first.bounding_box()
    assert change["x"] + change["width"] < 360
    shown = page.locator("#rows article strong")
    page.press("#next", "Enter")
    assert page.inner_text("#position") == "16 to 25 of 25"
    page.select_option("#change", "all")
    for text, ids in ("a - b=17", ["r17"]), ("line", []), ("R39", []), ("r39", ["r39"]):
        page.get_by_role("searchbox").fill(text)
        assert shown.all_inner_texts() == ids
    page.get_by_role("link", name="Baseline", exact=True).click()
    page.wait_for_url("**/report.html#*")
    assert shown.all_inner_texts() == ["r39"] and page.inner_text("#rows ins") == "-"
    page.get_by_role("link", name="The comparison").click()
    page.wait_for_selector("#change")
    assert page.input_value("#search") == "r39" and shown.all_inner_texts() == ["r39"]


def test_a_tiny_test_set_gets_no_tolerance_above_100(cli, make):
    result = cli("compare", make(n=2), make({0}, n=2))
    assert "too small to prove any drop" in result.stdout
    assert "--tolerance" not in result.stdout
