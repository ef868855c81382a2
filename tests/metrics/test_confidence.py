"""Each figure is checked against a plain computation, or a population with known answers."""

from itertools import permutations
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from imbench.metrics.confidence import judge_confidence


def judged(confidences, hits, units=None):
    return judge_confidence(
        "v", list(confidences), list(hits), units or list(map(str, range(len(hits))))
    )


ROWS = st.lists(
    st.tuples(
        st.sampled_from([None, 0.0, 0.1, 0.3, 0.35, 0.9, 1.0]), st.sampled_from([1, 1, 1, 0])
    ),
    min_size=1,
    max_size=60,
).filter(lambda rows: any(confidence is not None for confidence, _ in rows))


@settings(max_examples=60)
@given(ROWS)
def test_the_curve_and_the_thresholds_are_those_of_trying_every_threshold(rows):
    found = judged(*zip(*rows, strict=True))
    rated = [(c, hit) for c, hit in rows if c is not None]
    accepted = {t: [hit for c, hit in rated if c >= t] for t, _ in sorted(rated, reverse=True)}
    assert [point.threshold for point in found.curve] == list(accepted)
    for point, hits in zip(found.curve, accepted.values(), strict=True):
        assert point.coverage == pytest.approx(100 * len(hits) / len(rows))
        assert point.risk == pytest.approx(100 * hits.count(0) / len(hits))
    for target in found.targets:
        good = [t for t, hits in accepted.items() if 100 * sum(hits) >= target.wanted * len(hits)]
        assert target.threshold == min(good, default=None)
        covered = 100 * len(accepted.get(target.threshold, [])) / len(rows)
        assert target.coverage.value == pytest.approx(covered)
        assert 0 <= target.coverage.low <= target.coverage.value <= target.coverage.high <= 100
    bins = [[(c, h) for c, h in rated if min(9, int(round(10 * c, 6))) == b] for b in range(10)]
    ece = sum(abs(sum(c - hit for c, hit in own)) for own in bins) / len(rated)
    assert found.calibration.ece == pytest.approx(100 * ece)
    assert found.calibration.brier == pytest.approx(100 * fmean((c - h) ** 2 for c, h in rated))
    assert judged(*zip(*rows[::-1], strict=True)).aurc == pytest.approx(found.aurc)


def test_the_area_is_the_mean_over_every_order_of_the_ties():
    rows = [(3, 1), (2, 0), (2, 1), (2, 1), (1, 0), (None, 0)]
    orders = (sorted(order, key=lambda row: -(row[0] or 0)) for order in permutations(rows))
    areas = (fmean(1 - fmean(h for _, h in o[:k]) for k in range(1, 7)) for o in orders)
    found = judged(*zip(*rows, strict=True))
    assert found.aurc == pytest.approx(100 * fmean(areas))
    assert found.calibration is None


def test_the_safe_threshold_is_the_lowest_that_an_exact_test_proves():
    hits = [i % 100 != 50 if i < 1200 else i % 2 for i in range(2000)]
    at_95, at_99 = judged(range(2000, 0, -1), hits).targets
    tests = {n: binomtest(sum(hits[:n]), n, 0.95, "greater") for n in range(20, 2001, 20)}
    proved = max(n for n, test in tests.items() if test.pvalue <= 0.025 / 100)
    assert (at_95.safe.threshold, at_95.safe.coverage) == (2001 - proved, proved / 20)
    assert at_95.safe.coverage < at_95.coverage.value
    assert at_99.threshold and not at_99.safe and at_99.coverage.low == 0


def test_repeats_of_a_few_formulas_prove_nothing():
    assert judged([1] * 900, [1] * 900).targets[1].safe
    assert not judged([1] * 900, [1] * 900, list("abc") * 300).targets[0].safe


def test_new_rows_bear_out_the_safe_threshold_and_the_interval_but_not_the_chosen_threshold():
    """A row of confidence c is wrong with chance (1 - c) / 4: precision is 95% at 0.6."""
    random, covered, safe, chosen = np.random.default_rng(0), [], [], []
    for _ in range(30):
        confidences = random.random(4000)
        target = judged(confidences, random.random(4000) > (1 - confidences) / 4).targets[0]
        covered.append(target.coverage.low <= 40 <= target.coverage.high)
        safe += [target.safe.threshold >= 0.6] if target.safe else []
        chosen.append(target.threshold >= 0.6)
    assert sum(covered) >= 29 and len(safe) >= 10 and all(safe) and sum(chosen) < 20


@settings(max_examples=40)
@given(st.lists(st.floats(-1e300, 1e300) | st.floats(0.99999, 1), min_size=1, max_size=20))
def test_a_short_threshold_accepts_the_same_rows(confidences):
    for exact, short in judged(confidences, [1] * len(confidences)).short_thresholds:
        assert all((c >= short) == (c >= exact) for c in confidences)


def test_a_short_threshold_has_only_the_digits_that_it_needs():
    found = judged([0.999912345678, 0.999876543219, 0.512345678912], [1, 1, 0])
    assert [short for _, short in found.short_thresholds] == [0.512, 0.999, 0.9999]
