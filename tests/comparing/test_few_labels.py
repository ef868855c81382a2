import json
import random
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy.stats import hypergeom

import imbench
from imbench.comparing.disagreements import are_same_answers
from imbench.metrics.few_labels import estimate_total, labels_to_settle

SPELLINGS = [
    *("a+b", r"a \, + b", "$a+b$", r"The formula is $a + b$.", "{a}+b", r"\boxed{a+b}", "a+b}"),
    *(r"a+b \tag{1}", r"a+b \tag{2}", r"a+b \quad (1)", "a+b(1)", r"a+b \nosuch", r"a+b\hspace{x}"),
    *(r"1,\dots,n", r"1,\ldots,n", r"1,\cdots,n", "1,...,n", "x^2_i", "x_{i}^{2}", "x^2^3"),
    *(r"\frac12", r"{1 \over 2}", r"\frac{1}{2", r"\left(x\right)", "(x)", r"\left(x)"),
    *(r"\alpha", "α", r"\mathbf{x}", r"{\bf x}", "x", "", " ", r"\,", r"\quad", "{}"),
]


@pytest.mark.parametrize("protocol", ["standard", "crohme"])
def test_two_answers_are_the_same_just_when_no_reference_tells_them_apart(protocol):
    references = [text for text in SPELLINGS if text.strip() and "formula" not in text]
    pairs = list(combinations(SPELLINGS, 2))
    with imbench.Scorer(protocol, ["tree_match"]) as scorer:
        texts = [text for text in SPELLINGS for _ in references]
        hits = scorer.score(texts, references * len(SPELLINGS)).rows["tree_match"]
        same = are_same_answers(scorer, pairs)
    verdicts = dict(zip(SPELLINGS, np.reshape(hits, (len(SPELLINGS), -1)).tolist(), strict=True))
    wrong = [p for p, s in zip(pairs, same, strict=True) if s != (verdicts[p[0]] == verdicts[p[1]])]
    assert wrong == []
    assert sum(same) > 10


def test_answers_that_are_the_same_get_one_verdict_from_every_reference():
    pieces = [
        *(
            "x",
            "1",
            "(1)",
            "+",
            ".",
            ",",
            "'",
            "^",
            "_",
            "{",
            "}",
            "{}",
            "~",
            "&",
            "%",
            r"\\",
            r"\,",
        ),
        *(r"\quad", r"\dots", r"\cdots", r"\tag{1}", r"\left(", r"\right)", r"\nosuch", r"\rm"),
        *(r"\limits", r"\displaystyle", r"\nonumber", r"\boxed", r"\frac", r"\big"),
    ]
    draw, families = random.Random(0), []
    for _ in range(60):
        start = draw.choices(pieces[:4], k=2) + draw.choices(pieces, k=draw.randrange(2))
        places = [draw.randrange(len(start) + 1) for _ in range(5)]
        families.append([" ".join([*start[:i], draw.choice(pieces), *start[i:]]) for i in places])
        families[-1].append(" ".join(start))
    cases = [(pair, family) for family in families for pair in combinations(family, 2)]
    with imbench.Scorer(metrics=["tree_match"]) as scorer:
        same = are_same_answers(scorer, [pair for pair, _ in cases])
        tried = [(*p, r) for (p, family), s in zip(cases, same, strict=True) if s for r in family]
        a, b, references = zip(*tried, strict=True)
        first, second = (scorer.score(side, references).rows["tree_match"] for side in (a, b))
    assert [case for case, x, y in zip(tried, first, second, strict=True) if x != y] == []
    assert len(tried) > 100


def partly(gains, labelled):
    return np.where(labelled, gains, np.nan)


def test_with_two_outcomes_the_bound_is_the_hypergeometric_one():
    gains = partly(np.tile([1.0, 1, 1, -1], 50), np.arange(200) < 40)
    fewest_fixed = next(k for k in range(201) if hypergeom.sf(29, 200, k, 40) > 0.025)
    assert estimate_total(gains).low == pytest.approx(2 * fewest_fixed - 200, abs=2)


def test_labels_that_were_picked_for_what_they_show_do_not_mislead_the_interval():
    gains = np.random.default_rng(0).permutation(np.repeat([-1.0, 1], [140, 60]))
    total = estimate_total(partly(gains, gains > 0))
    assert total.low <= -80 <= total.high
    assert not total.settles(0)


def test_the_labels_that_are_asked_for_settle_it():
    gains, places = np.tile([-1.0, -1, 1, 0, -1], 100), np.arange(500)
    more = labels_to_settle(partly(gains, places < 5), 0)
    assert 5 < more < 50
    assert labels_to_settle(partly(gains, places < 10 + more), 0) == 0


TRUTH = {f"{i}.png": f"a + b = {i}" for i in range(80)}
OLD = TRUTH | {f"{i}.png": f"a - b = {i}" for i in range(8)}
NEW = {name: text.replace(" + ", r"\,+") for name, text in TRUTH.items()} | {
    f"{i}.png": f"a + d = {i}" for i in range(5, 45)
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unlabelled")
    (folder / "images").mkdir()
    for i, name in enumerate(TRUTH):
        Image.new("L", (60, 20), i).save(folder / "images" / name)
    return [
        imbench.score(answers, data=folder / "images", name=name, out=folder / name).folder
        for name, answers in (("old", OLD), ("new", NEW))
    ]


def labels_of(ids):
    return [{"id": name, "reference": TRUTH[name]} for name in ids]


def test_with_every_differing_row_labelled_the_change_is_a_labelled_sets(runs):
    whole = imbench.compare(
        *(imbench.score(a, data=labels_of(TRUTH), metrics=["tree_match"]) for a in (OLD, NEW)),
        metric="tree_match",
    ).summary
    found = imbench.compare(*runs, labels=labels_of(list(TRUTH)[:50])).summary
    for key in "change", "p":
        assert found["metrics"]["tree_match"][key] == pytest.approx(
            whole["metrics"]["tree_match"][key]
        )
    for key in "low", "high":
        assert found["metrics"]["tree_match"][key] == pytest.approx(
            whole["metrics"]["tree_match"][key], abs=1.5
        )
    assert (found["passed"], found["rows"]) == (False, whole["rows"])
    assert (found["labels"]["unused"], found["labels"]["more_needed"]) == (5, 0)


def test_some_labels_give_an_estimate_in_every_output(runs, cli):
    order = [row["id"] for row in json.loads(cli("data", "suspects", *runs, "--json").stdout)]
    assert sorted(order) == sorted(list(TRUTH)[:45]) != order
    rows = [f"{name.removesuffix('.png')};{TRUTH[name]}" for name in order[:25]]
    random.Random(0).shuffle(rows)
    Path("l.csv").write_text("\r\n".join(["\ufeffID;Reference", *rows, f"{order[25]};"]))
    files = "--markdown", "c.md", "--junit", "c.xml", "--html", "c.html"
    result = cli("compare", *runs, "--labels", "l.csv", *files)
    assert result.exit_code == 1, result.output
    for text in result.stdout, *(Path(name).read_text() for name in files[1::2]):
        assert "With labels for 25 of them" in text
        assert "That settles the gate" in text
    found = json.loads(cli("compare", *runs, "--labels", "l.csv", "--json").stdout)
    change, labels = found["metrics"]["tree_match"], found["labels"]
    assert change["low"] < labels["low"] <= -40 <= labels["high"] < change["high"]


def test_without_labels_there_is_no_verdict_on_accuracy(runs, cli):
    result = cli("compare", *runs, "--junit", "c.xml", "--markdown", "c.md", "--html", "c.html")
    assert result.exit_code == 0, result.output
    assert "Rows where the answers differ: 45 of 80 (56.25%)." in result.stdout
    assert result.stdout.endswith("No verdict on accuracy\n")
    assert ElementTree.parse("c.xml").find(".//skipped") is not None
    assert "needs --labels" in cli("compare", *runs, "--metric", "tree_match").stderr


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("id,reference\nother,x", "line 2: the runs have no row 'other'"),
        ("id,reference\n1.png,x\n1.png,y", "line 3: '1.png' has another label"),
        ("id,reference\n79.png,x", "None of the 45 rows"),
        ("id,prediction\n1.png,x", "no `reference` column"),
    ],
)
def test_labels_that_do_not_fit_are_refused(runs, cli, table, cause):
    Path("l.csv").write_text(table)
    result = cli("compare", *runs, "--labels", "l.csv")
    assert (result.exit_code, cause in result.stderr) == (2, True), result.output


def test_the_page_saves_labels_that_the_gate_reads(runs, cli, open_page):
    rows = json.loads(cli("data", "suspects", *runs, "--json").stdout)
    page = open_page(Path("suspects.html").absolute())
    for key in "abe":
        page.keyboard.press(key)
    page.locator(".current-row textarea").fill("x^2")
    page.keyboard.press("Enter")
    page.reload()
    with page.expect_download() as saved:
        page.keyboard.press("s")
    saved.value.save_as("labels.jsonl")
    assert list(map(json.loads, Path("labels.jsonl").read_text().splitlines())) == [
        {"id": row["id"], "reference": text}
        for row, text in zip(rows, (rows[0]["a"], rows[1]["b"], "x^2"), strict=False)
    ]
    result = cli("compare", *runs, "--labels", "labels.jsonl")
    assert "on an estimate that is not settled" in result.stdout
