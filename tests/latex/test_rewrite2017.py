import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbench.latex.encoding import readable, to_bytes
from imbench.latex.formula import close_up_lengths, rewrite2017
from imbench.latex.tokens import words


@pytest.mark.parametrize(
    ("formula", "rewritten"),
    [
        (r" \pmatrix{a}\matrixx ", r"\mypmatrix{a}\mymatrixx"),
        ("%% x %", " x "),
        (r"5\%", "5\\"),
        ("%", r"\hspace{1cm}"),
        (r"\hspace { 1 c m } \vspace { 2 p t } { a }", r"\hspace {1cm} \vspace {2pt} { a }"),
        (r"\hspace * { 1 c m }", r"\hspace * { 1 c m }"),
    ],
)
def test_rewriting(formula, rewritten):
    assert rewrite2017(formula) == rewritten


@given(st.lists(st.sampled_from(["hspace {", "}", " ", "1", "{"])).map("".join))
def test_lengths_close_up_to_the_nearest_brace(text):
    nearest = re.sub(r"(?<=hspace \{)[^}]*(?=\})", lambda m: m[0].replace(" ", ""), text)
    assert close_up_lengths(text) == nearest


@given(st.binary())
def test_words_are_those_of_the_bytes(data):
    text = data.decode("utf-8", "surrogateescape")
    assert list(map(to_bytes, words(text))) == data.split()


def test_half_characters_become_readable():
    assert readable("a\udce9\ud83db") == "a\ufffd\ufffdb"
