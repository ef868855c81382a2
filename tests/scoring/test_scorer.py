import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import imbench
from imbench import Metric, Scorer
from imbench.metrics.catalog import METRICS

NO_TEX = ["tree_score", "exact_match", "bleu", "cer"]
PREDICTIONS, REFERENCES = ["$x^2$", "a-b", "", r"\frac{1}{2"], ["x^{2}", "a+b", "y", r"\frac12"]
LENGTH = Metric(
    "length_error",
    "Tokens too many or too few / reference tokens, pooled",
    lambda pair: (abs(len(pair.prediction) - len(pair.reference)), len(pair.reference)),
    lower_is_better=True,
)


@pytest.fixture(scope="module")
def warm():
    with Scorer(metrics=["tree_match", "tree_score"]) as scorer:
        yield scorer


def test_texts_in_typed_scores_out(warm):
    result = warm.score(PREDICTIONS, REFERENCES)
    assert result.scores["tree_match"] == result["tree_match"] == 25
    assert result.rows["tree_match"] == [True, False, False, False]
    assert result.rows["tree_score"][0] == 1 and result.rows["tree_score"][2] == 0
    assert result.samples.error_class.tolist() == ["", "symbol", "missing", "does not compile"]
    assert result.intervals["tree_match"].low < 25 < result.intervals["tree_match"].high
    assert result.flat("val/").keys() == {"val/tree_match", "val/tree_score", "val/n"}
    assert "<td>25.00</td>" in result._repr_html_()
    assert str(result.signatures()["tree_score"]) == "tree_score@3|protocol:standard@3"
    assert result.scores == imbench.score(PREDICTIONS, REFERENCES, metrics=list(result)).scores


formulas = st.lists(st.sampled_from([*"ab12+", "^2", r"\mathbf{x}"]), max_size=8).map(" ".join)


@settings(max_examples=50)
@given(st.lists(st.lists(st.tuples(formulas, formulas), min_size=1, max_size=5), min_size=1))
def test_sums_of_batches_equal_one_pass_to_the_last_digit(batches):
    parts = [Scorer(metrics=NO_TEX), Scorer(metrics=NO_TEX)]
    for i, batch in enumerate(batches):
        parts[i % 2].update(*zip(*batch, strict=True))
    parts[0].merge(pickle.loads(pickle.dumps(parts[1].compute())))
    whole = parts[1].score(*zip(*(pair for batch in batches for pair in batch), strict=True))
    assert parts[0].compute().scores == whole.scores and parts[0].compute().n == whole.n
    parts[0].reset()
    assert parts[0].compute().n == 0


def test_sums_of_another_recipe_are_refused():
    with pytest.raises(imbench.ImbenchError, match="scored alike"):
        Scorer("crohme", ["cer"]).merge(Scorer("mathwriting", ["cer"]))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_it_survives_pickling_forking_and_threads(warm):
    def verdicts(n):
        return warm.score([f"x_{{{n}}}", f"{n}^2^3"], [f"{{x}}_{{{n}}}", f"{n}^{{23}}"]).rows[
            "tree_match"
        ]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(verdicts, range(4))) == [[True, False]] * 4
    child = multiprocessing.get_context("fork").Process(
        target=lambda: pytest.fail("wrong") if verdicts(5) != [True, False] else None
    )
    child.start()
    child.join()
    assert child.exitcode == 0 and verdicts(6) == [True, False]
    own = Scorer(metrics=["tree_match", LENGTH], normalizer=lambda text: text.lower())
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = pool.submit(own.score, ["X"], ["x"]).result()
    assert result.scores == {"tree_match": 0, "length_error": 0}


def test_memory_does_not_grow_with_the_calls():
    scorer = Scorer(metrics=NO_TEX)

    def held_after(calls):
        for n in calls:
            scorer.update([f"x^{{{n}}}"], [f"x_{{{n}}}"])
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = held_after(range(200)), held_after(range(200, 1200))
    finally:
        tracemalloc.stop()
    assert after - before < 100_000


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        ("x", "x", "as a list of strings, not as str"),
        (["x"], ["x", "y"], "1 prediction for 2 references"),
        ([None], ["x"], "Item 0 of the predictions is NoneType"),
        (["x"], [[]], "no references of row 0"),
    ],
)
def test_wrong_lists_are_named(predictions, references, message):
    with pytest.raises(imbench.ImbenchError, match=message):
        Scorer(metrics=NO_TEX).score(predictions, references)


def test_own_metrics_and_normalisers_are_signed_with_their_source(tmp_path):
    def signature(**options):
        result = Scorer(**options).score(["a B"], ["a b c"])
        return *result.scores.values(), *map(str, result.signatures().values())

    def share(prediction, reference):
        return len(prediction) / len(reference)

    def scaled(factor):
        return Metric("scaled", "", lambda pair: (factor, 10))

    assert signature(metrics=[LENGTH])[0] == pytest.approx(100 / 3)
    assert signature(metrics=[share])[0] == 60
    assert signature(metrics=[scaled(1)]) == signature(metrics=[scaled(1)])
    assert signature(metrics=[scaled(1)])[1] != signature(metrics=[scaled(2)])[1]
    found = set()
    for body in "text.lower()", "text.upper()":
        (tmp_path / "mine.py").write_text(f"def fold(text): return {body}")
        found.add(signature(metrics="cer", normalizer=f"{tmp_path}/mine.py:fold"))
    assert [value for value, _ in found] == [pytest.approx(100 / 3)] * 2
    assert all("|normalizer:fold+" in text for _, text in found)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (Metric("bleu", "", lambda pair: (1, 1)), "uses the name bleu itself"),
        (Metric("attributes", "", lambda pair: (1, 1)), "uses the name attributes itself"),
        (Metric("rows_per_second", "", lambda pair: (1, 1)), "uses the name rows_per_second"),
        (Metric("My Own", "", lambda pair: (1, 1)), "cannot be called"),
        (Metric("own", "", lambda pair: (1, 1), evidence="smell"), "Choose from tokens"),
        (Metric("own", "", lambda pair: 1 / 0), "Row 0: the metric own .* ZeroDivisionError"),
        (Metric("own", "", lambda pair: (float("nan"), 1)), "not finite"),
        (Metric("own", "", lambda pair: (1,)), "two by default"),
        (3, "neither an imbench.Metric nor a function"),
    ],
)
def test_a_faulty_metric_is_named(metric, message):
    with pytest.raises(imbench.ImbenchError, match=message):
        Scorer(metrics=[metric]).score(["x"], ["x"])


@pytest.mark.parametrize(
    "source",
    [
        "TABLE = {'a': 'VALUE'}\ndef fold(text): return ''.join(TABLE.get(c, c) for c in text)",
        "import re\nDROP = re.compile('VALUE')\ndef fold(text): return DROP.sub('', text)",
        "DROP = {'VALUE', 'z'}\ndef fold(text): return '' if text in DROP else text",
        "import functools\n@functools.cache\ndef fold(text): return text.strip('VALUE')",
        "class F:\n def __call__(s, t): return s.f(t)\n def f(s, t): return 'VALUE'\nfold = F()",
    ],
)
def test_the_digest_of_an_object_follows_what_it_uses(source):
    def signature(value):
        exec(source.replace("VALUE", value), names := {})
        return Scorer(metrics="cer", normalizer=names["fold"]).score(["a"], ["b"]).signatures()

    assert signature("x") == signature("x") != signature("y")


def test_an_empty_batch_adds_nothing():
    scorer = Scorer(metrics=["exact_match", "bleu", "tree_score"])
    empty = scorer.update([], [])
    assert (empty.n, empty.rows, len(empty.samples)) == (
        0,
        {"exact_match": [], "tree_score": []},
        0,
    )
    scorer.update(["x", "y"], ["x", "z"])
    scorer.update([], [])
    assert (scorer.compute().n, scorer.compute()["exact_match"]) == (2, 50)


def test_a_scorer_takes_the_metrics_of_an_unpickled_one():
    unpickled = pickle.loads(pickle.dumps(Scorer(metrics=list(METRICS))))
    assert Scorer(metrics=unpickled.metrics).metrics == tuple(METRICS.values())
