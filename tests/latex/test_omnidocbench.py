import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imbench.latex.omnidocbench import cdm_texts, edit_text
from imbench.metrics.cdm.preparation import prepare


def test_texts_are_the_recorded_ones(expected):
    for row in expected("cdm-omnidocbench"):
        candidates = [candidate["text"] for candidate in row["candidates"]]
        found = cdm_texts(row["reference"], row["prediction"])
        assert found == (row["reference_unwrapped"], candidates), row["id"]
        for side in "reference", "prediction":
            assert edit_text(row[side]) == (row[f"edit_{side}"] or row[side]), row["id"]


def test_words_are_the_recorded_ones(expected):
    def upright(text):
        return re.sub(r"\\text(?= \{)", r"\\mathrm", text)

    percent = " ".join("<PERCENTAGETOKEN>")
    for row in expected("cdm-omnidocbench"):
        pairs = [(row["reference_unwrapped"], row["reference_tokenised"])]
        pairs += [(candidate["text"], candidate["tokenised"]) for candidate in row["candidates"]]
        for text, words in pairs:
            if words is not None:
                found = upright(prepare(text, tolerant=True))
                assert found == words.replace(percent, r"\%"), row["id"]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (r"x&=\sum\limits_i a", r"x & = \sum _ { i } a"),
        (r"\tfrac{a}2", r"\frac { } { } { a } 2"),
        (r"\mathrm{\alpha b}", r"\mathrm { \alpha b }"),
        (r"a\]\[b", "a $ b $"),
        (r"\mathrm{d}\text {速度}", r"\mathrm { d } \text { 速 度 }"),
        (r"\left|x", r"\left|x"),
        (r"\begin{matrix}a\\{b}\end{matrix}", r"\begin{matrix}a\\{b}\end{matrix}"),
    ],
)
def test_the_tolerant_tokeniser(formula, words):
    assert prepare(formula, tolerant=True) == words


PARTS = r"{ } { } $ $$ \[ \] \( \) & \\ ^ _ ' x 面 % \tag \phantom \dfrac \text \mathbf \sqrt [ ]"
PARTS += r" \left \right \begin{array} \end{array} \begin{pmatrix} \end{pmatrix} {l} ```latex \ "
TEXTS = st.lists(st.sampled_from([*PARTS.split(), " ", "\n"]), max_size=25).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TEXTS, TEXTS)
def test_any_text_is_read_and_only_an_empty_one_vanishes(reference, prediction):
    formula, candidates = cdm_texts(reference, prediction)
    assert len(set(candidates)) == len(candidates) in (1, 2)
    for text in formula, *candidates:
        assert bool(prepare(text, tolerant=True)) == bool(text)
    assert bool(edit_text(reference)) == bool(reference)
