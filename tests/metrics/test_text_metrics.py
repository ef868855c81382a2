from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu import BLEU

from imbench.metrics.pair import ngram_statistics
from imbench.metrics.text import bleu

TEXT = ("--metrics", "exact_match,bleu,token_edit")
sentences = st.lists(st.sampled_from("abc"), max_size=14)


@given(st.lists(st.tuples(sentences, sentences), min_size=1, max_size=5))
def test_bleu_is_sacrebleus(pairs):
    oracle = BLEU(tokenize="none", smooth_method="none", force=True).corpus_score(
        [" ".join(b) for _, b in pairs], [[" ".join(a) for a, _ in pairs]]
    )
    totals = np.sum([ngram_statistics(*pair) for pair in pairs], axis=0, dtype=float)
    assert totals[2:].tolist() == [*oracle.counts, *oracle.totals]
    assert 100 * bleu(totals) == pytest.approx(oracle.score, abs=1e-9)


def test_a_short_perfect_formula_has_bleu_0_and_a_note(score_pairs):
    run = score_pairs([("a + b", "a + b")], *TEXT)
    assert run.values == {"exact_match": 100, "bleu": 0, "token_edit": 100}
    assert "not smoothed" in run.output
    assert "bleu" not in run.samples


def test_a_shift_costs_one_edit(score_pairs):
    run = score_pairs([("a b c d", "z a b c d")], *TEXT)
    assert (run.values["exact_match"], run.samples.token_edit[0]) == (0, 0.8)


def test_references_are_never_mapped_to_an_unknown_token(score_pairs):
    assert score_pairs([(r"\beta", r"\gamma")], *TEXT).values["exact_match"] == 0


@given(st.lists(st.sampled_from("ab"), max_size=30), st.lists(st.sampled_from("abc"), max_size=30))
def test_ngram_matches_are_those_of_counting_them_all(reference, prediction):
    def grams(tokens, n):
        return Counter(tuple(tokens[i : i + n]) for i in range(len(tokens) - n + 1))

    matches = [(grams(reference, n) & grams(prediction, n)).total() for n in (1, 2, 3, 4)]
    assert ngram_statistics(reference, prediction)[2:6] == matches
