"""`tree_score` must be safe to use as a reward."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import pearsonr, spearmanr

import imbench
from imbench.metrics.trees.metrics import compare_trees

# A term has a place for one symbol. No two kinds of term can be taken for each other.
TERMS = ["@", "@^{2}", r"\frac{@}{n}", r"\sqrt{@}", "f_{@}", r"\hat{@}", "(@)", r"\mathbf{@}"]
SYMBOLS = [*"abcdghjm3456", r"\alpha", r"\lambda"]
ERRORS = ["q", "9", "", "@ q", r"\mathcal{@}", r"\vec{@}", r"@ \nosuch", "{@ ^ 7}"]
terms = st.lists(
    st.tuples(st.sampled_from(TERMS), st.sampled_from(SYMBOLS)), min_size=1, max_size=9
)
errors = st.dictionaries(st.integers(0, 8), st.sampled_from(ERRORS), max_size=4)


def write(formula, errors=()):
    errors = dict(errors)
    parts = (
        term.replace("@", "{" + errors.get(i, "@").replace("@", symbol) + "}")
        for i, (term, symbol) in enumerate(formula)
    )
    return " + ".join(parts)


def score(reference, prediction):
    return compare_trees(reference, prediction).score


@settings(max_examples=400)
@given(terms, errors)
def test_a_further_error_never_raises_it(formula, made):
    made = list(made.items())
    scores = [score(write(formula), write(formula, made[:n])) for n in range(len(made) + 1)]
    assert scores[0] == 1
    assert np.all(np.diff(scores) <= 1e-12)


@settings(max_examples=300)
@given(terms, errors, st.sampled_from(["z", "+ 0", r"\text{ok}", "^{}", r"\quad", r"\\ y"]))
def test_padding_gains_nothing(formula, made, padding):
    reference, prediction = write(formula), write(formula, made)
    if prediction.strip("{}"):
        for padded in f"{prediction} {padding * 3}", f"{padding} {prediction}":
            assert score(reference, padded) <= score(reference, prediction) + 1e-12


@settings(max_examples=200)
@given(terms.filter(lambda formula: len(formula) > 2), st.integers(0, 2), st.sampled_from("q9"))
def test_hedging_and_looping_gain_nothing(formula, place, symbol):
    right, wrong = write(formula), write(formula, {place: symbol})
    for both in rf"{wrong} \text{{ or }} {right}", rf"{right} \\ {wrong}", wrong * 2, right * 9:
        assert score(right, both) < score(right, wrong)


def test_what_people_mind():
    long = r"\bar{x} = 3" + r" + \frac{a_i}{b}" * 30
    assert score(long, long.replace("bar", "overline")) > 0.85
    assert score(long, rf"\mathrm{{{long}}}") > 0.75 > 0.5 > score(long, long.replace("3", "8"))
    assert 0.6 < score(long, long + "}") < 1 and 0.6 < score(long, "{" + long) < 1
    assert score(long, "") == score(long, r"\quad") == score("", "") == 0


def test_it_needs_no_tex_and_records_each_difference(monkeypatch):
    monkeypatch.setenv("PATH", "")
    run = imbench.score(
        [r"\overline{x}+\mathbf{y}", "x^3"], [r"\bar{x}+y", "x^2"], metrics=["tree_score"]
    )
    assert list(map(list, run.samples.difference_kinds)) == [["variant", "font"], ["digit"]]
    totals = run.samples.difference_costs.map(sum)
    assert run.samples.tree_score.tolist() == pytest.approx((1 / (1 + totals)).tolist())
    assert run.summary["style_only_misses"] == 1
    assert "tex:" not in run.summary["metrics"]["tree_score"]["signature"]


def test_it_agrees_with_people(shared):
    lines = (shared / "data/human-ratings/pairs.jsonl").read_bytes().splitlines()
    rows = list(map(json.loads, lines))
    texts = ([row[side] for row in rows] for side in ("prediction", "reference"))
    samples = imbench.score(*texts, metrics=["tree_match", "tree_score"]).samples
    ratings = np.array([np.mean(row["ratings"]) for row in rows])
    assert min(f(samples.tree_score, ratings)[0] for f in (pearsonr, spearmanr)) > 0.8
    assert ratings[samples.tree_match].min() >= 7
    assert (samples.tree_score[samples.tree_match] == 1).all()
