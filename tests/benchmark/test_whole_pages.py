import json
import runpy
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import imbench
from imbench.benchmark.store.tables import read_pages_table
from imbench.latex.pages.rules import MAX_PAGE_CHARACTERS
from imbench.scoring import pages as page_tasks

TRUTH = {
    "a": "Let $x^2+y^2=1$ hold.\n\n$$E=mc^2$$\n\n$$\\int_0^1 f(t)\\,dt=\\frac{3}{4}$$\n",
    "b": "$$a_n=\\sqrt{n+1}-\\sqrt{n}$$\n",
    "c": "No formula is here.\n",
}
GUESS = "\n\n$$\\Omega\\subset\\mathbb{C}\\cup\\{\\infty\\}$$\n"
OPTIONS = ("--pages", "--metrics", "exact_match,token_edit")
IN_PYTHON = {"pages": True, "metrics": ["exact_match", "token_edit"]}


@pytest.fixture
def folder(tmp_path):
    def write(name, pages):
        (tmp_path / name).mkdir(exist_ok=True)
        for page, text in pages.items():
            (tmp_path / name / f"{page}.md").write_text(text)
        return tmp_path / name

    return write


@pytest.fixture
def scored(score, folder):
    def run(name, pages, *options, truth=TRUTH):
        files = folder(name, pages), folder("truth", truth)
        return score(*files, *OPTIONS, *options, protocol="standard")

    return run


def test_a_row_is_a_formula_of_the_truth(scored):
    run = scored("out", TRUTH | {"a": "\\[E=mc^2\\] and \\(x^2+y^2=1\\)", "c": GUESS})
    assert run.samples["page"].tolist() == ["a", "a", "a", "b"]
    assert run.samples["exact_match"].tolist() == [True, True, False, True]
    assert run.samples["answer_found"][2] == "not_found"
    assert run.summary["surplus"] == 1
    assert run.summary["pages"]["surplus"] == [{"page": "c", "formula": GUESS.strip("$\n")}]
    assert run.summary["pages"]["not_found"]["ids"] == [run.samples["id"][2]]
    assert "|pages:standard@" in run.summary["metrics"]["exact_match"]["signature"]
    assert "4 formulas on 3 pages" in run.output
    table = read_pages_table(run.folder)
    assert table["rows"] == [[0, 1, 2], [3], []]
    [[start, end]] = table["surplus"][2]
    assert table["markdown"][2][start:end] == GUESS.strip()
    assert len((run.folder / "predictions.jsonl").read_text().splitlines()) == 3


def test_a_missing_or_too_large_page_makes_its_rows_misses(scored):
    run = scored("out", {"b": TRUTH["b"] + "x" * MAX_PAGE_CHARACTERS, "c": ""})
    assert run.summary["statuses"] == {"missing": 3, "error": 1}
    assert run.values["exact_match"] == 0
    assert "Missing pages: 1 (a)" in run.output
    assert "Failed pages: 1 (b)" in run.output


def test_a_stored_run_is_scored_again_as_pages(cli, scored):
    first = scored("out", TRUTH | {"c": GUESS})
    for protocol in "standard", "omnidocbench":
        options = "--protocol", protocol, "--metrics", "exact_match", "--json"
        again = json.loads(cli("score", "--predictions", first.folder, *options).stdout)
        assert again["pages"]["rules"] == protocol
        assert again["metrics"]["exact_match"]["value"] == 100


def test_intervals_and_the_paired_test_resample_pages(cli, scored):
    truth = {
        f"p{page}": "\n\n".join(f"$$x_{{{page}}}+{n}y=z^{{{n}}}$$" for n in range(20))
        for page in range(4)
    }
    old = scored("old", truth, truth=truth)
    new = scored("new", truth | {"p0": ""}, truth=truth)
    score = new.summary["metrics"]["exact_match"]
    assert score["value"] == 75
    assert score["low"] < 40  # 80 independent rows would give 64.
    result = cli("compare", old.folder, new.folder, "--metric", "exact_match", "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["metrics"]["exact_match"]["p"] > 0.3


def test_the_gate_limits_surplus(cli, scored):
    old, new = scored("old", TRUTH), scored("new", TRUTH | {"c": GUESS})
    arguments = "compare", old.folder, new.folder, "--metric", "exact_match"
    assert cli(*arguments).exit_code == 0
    Path("pyproject.toml").write_text("[tool.imbench.limits]\nsurplus = 0\n")
    result = cli(*arguments)
    assert result.exit_code == 1
    assert "surplus is 1, over its limit of 0" in result.stdout


def test_the_gate_counts_a_candidates_missing_page_and_refuses_a_baselines(cli, scored):
    whole, part = scored("old", TRUTH), scored("new", {"a": TRUTH["a"], "c": ""})
    result = cli("compare", whole.folder, part.folder, "--metric", "exact_match")
    assert result.exit_code == 1
    assert "1 missing page" in result.stdout
    assert cli("compare", part.folder, part.folder, "--metric", "exact_match").exit_code == 0
    result = cli("compare", part.folder, whole.folder, "--metric", "exact_match")
    assert result.exit_code == 2
    assert "such as 'b'" in result.stderr


def test_errata_correct_a_formula_of_a_page(scored, write_rows):
    pages = TRUTH | {"a": TRUTH["a"].replace("mc^2", "mc^3")}
    row = scored("out", pages).samples.iloc[1]
    erratum = {"id": row["id"], "reference": row["reference"], "correction": "E=mc^3"}
    run = scored("out", pages, "--errata", write_rows("errata.jsonl", [erratum]))
    assert run.values["exact_match"] == 75
    assert run.summary["errata"]["metrics"]["exact_match"]["value"] == 100


def test_a_corrected_formula_is_matched_again(scored, write_rows):
    pages = TRUTH | {"b": GUESS}
    row = scored("out", pages).samples.iloc[3]
    erratum = {"id": row["id"], "reference": row["reference"], "correction": GUESS.strip("$\n")}
    run = scored("out", pages, "--errata", write_rows("errata.jsonl", [erratum]))
    errata = run.summary["errata"]
    assert (errata["metrics"]["exact_match"]["value"], errata["gained"]) == (100, 1)


def test_extraction_reads_the_page_and_not_its_formulas():
    truth = "$$x=a+b+c+d+e+f+g$$"
    padded = imbench.Scorer(**IN_PYTHON).score(["$$Answer: x=a+b+c+d+e+f+g$$"], [truth])
    assert (padded.rows["exact_match"], padded.pages["not_found"]) == ([False], [0])
    scorer = imbench.Scorer(**IN_PYTHON, extract=lambda text: json.loads(text)["page"])
    assert scorer.score([json.dumps({"page": TRUTH["a"]})], [TRUTH["a"]]).rewards == [1]


@pytest.fixture
def with_images(folder, tmp_path):
    """The adapter knows a page by its width, and notes each call."""
    truth = folder("truth", TRUTH)
    for width, page in enumerate(TRUTH, 100):
        Image.new("RGB", (width, 140), "white").save(truth / f"{page}.png")
    (tmp_path / "adapter.py").write_text(
        "import os\n"
        "def predict(image):\n"
        "    if image.width == 101 and os.environ.get('BROKEN'):\n"
        "        raise ValueError('no luck')\n"
        f"    text = {list(TRUTH.values())!r}[image.width - 100]\n"
        "    return {'text': text, 'usage': {'calls': 1}}\n"
    )
    return "run", "--model", "adapter.py", "--protocol", "standard", "--data", truth, *OPTIONS


def test_a_model_is_given_pages_and_its_failed_pages_are_retried(cli, with_images, monkeypatch):
    arguments = *with_images, "--limit", 2, "--out", "run", "--json"
    monkeypatch.setenv("BROKEN", "1")
    first = json.loads(cli(*arguments).stdout)
    assert (first["statuses"], first["partial"]) == ({"ok": 3, "error": 1}, True)
    monkeypatch.delenv("BROKEN")
    second = json.loads(cli(*arguments, "--retry-failed").stdout)
    assert second["metrics"]["exact_match"]["value"] == 100
    assert (second["pages"]["n"], second["usage"]) == (2, {"calls": 2})
    assert all(read_pages_table(Path("run"))["image"])
    again = imbench.score("run", metrics=["exact_match"])
    assert (again.summary["n"], again.summary["pages"]["n"]) == (4, 2)


def test_a_models_long_page_is_scored_whole_and_fails_past_the_limit(cli, with_images):
    source = (
        "def predict(image):\n"
        "    words = 'word ' * (60_000 if image.width == 101 else 6_000)\n"
        f"    return words + {list(TRUTH.values())!r}[image.width - 100]\n"
    )
    Path("long.py").write_text(source)
    for model in "long.py", runpy.run_path("long.py")["predict"]:
        run = imbench.run(model, data="truth", **IN_PYTHON)
        assert run.scores["exact_match"] == 75
        assert run.summary["statuses"] == {"ok": 3, "error": 1}


def test_pages_beside_their_images_only_ask_for_the_option(cli, with_images):
    result = cli("run", "--model", "adapter.py", "--data", "truth")
    assert "add --pages" in result.stderr
    assert "label" not in result.stderr


def test_a_changed_image_is_predicted_again(cli, with_images):
    assert json.loads(cli(*with_images, "--json").stdout)["metrics"]["exact_match"]["value"] == 100
    Image.new("RGB", (102, 140), "white").save("truth/b.png")
    assert json.loads(cli(*with_images, "--json").stdout)["metrics"]["exact_match"]["value"] == 75


def test_a_suite_ranks_models_and_files_on_pages(cli, with_images, folder):
    folder("worse", TRUTH | {"b": ""})
    Path("suite.toml").write_text(
        'format = 1\nmodels = [{name = "live", model = "adapter.py"},\n'
        '  {name = "files", predictions = "worse"}]\n'
        '[[datasets]]\nname = "own"\nprotocol = "standard"\ndata = "truth"\npages = true\n'
        'metrics = "exact_match"\n'
    )
    result = cli("suite", "suite.toml", "--out", "results")
    assert result.exit_code == 0, result.output
    overview = pd.read_csv("results/site/overview.csv")
    assert dict(zip(overview["model"], overview["mean"], strict=True)) == {"live": 100, "files": 75}


def test_python_takes_lists_and_functions(cli, with_images):
    truths = list(TRUTH.values())
    run = imbench.score([truths[0], "", GUESS], truths, **IN_PYTHON)
    assert (run.scores["exact_match"], run.summary["surplus"]) == (75, 1)
    assert imbench.score(truths, data="truth", **IN_PYTHON).scores["exact_match"] == 100
    run = imbench.run(lambda image: truths[image.width - 100], data="truth", **IN_PYTHON)
    assert run.scores["exact_match"] == 100


def test_a_scorer_rewards_pages_and_guesses_cost():
    truth, inline = TRUTH["a"], GUESS.replace("$$", "$")
    outputs = [truth, truth + GUESS, truth + inline, truth + "word " * 2000, "", "", GUESS]
    scorer = imbench.Scorer(**IN_PYTHON)
    result = scorer.update(outputs, [*[truth] * 5, TRUTH["c"], TRUTH["c"]])
    assert result.rewards == pytest.approx([1, 0.75, 0.75, 0, 0, 1, 0.5], abs=0.01)
    assert result.pages["not_found"] == [0, 0, 0, 0, 3, 0, 0]
    assert result.pages["exact_match"] == [1, 1, 1, 1, 0, None, None]
    assert result.samples["page"].tolist()[:4] == [0, 0, 0, 1]
    assert scorer.compute()["exact_match"] == 80
    assert scorer.score([GUESS], [TRUTH["c"]]).rewards == [0.5]
    with pytest.raises(imbench.ImbenchError, match="scored alike"):
        scorer.merge(imbench.Scorer(metrics=IN_PYTHON["metrics"]))


def test_pages_matched_on_several_cores_get_the_same_answers(monkeypatch):
    truths = list(TRUTH.values()) * 2
    outputs = [*truths[:3], GUESS, truths[1] + GUESS, ""]
    alone = imbench.Scorer(**IN_PYTHON).score(outputs, truths)
    monkeypatch.setattr(page_tasks, "_PAGES_A_TASK", 2)
    assert imbench.Scorer(**IN_PYTHON, jobs=2).score(outputs, truths).pages == alone.pages
