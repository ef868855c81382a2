import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbench.latex import formula, tree
from imbench.latex.formula import Formula, Notation
from imbench.latex.tokens import Cursor, tokens_of, tokens_with_spaces
from imbench.metrics.trees.metrics import compare_formulas


@pytest.mark.parametrize("name", ["respell", "tokens_of"])
def test_a_text_is_respelt_and_lexed_once(name, monkeypatch):
    seen, real = [], getattr(formula, name)
    monkeypatch.setattr(formula, name, lambda text: seen.append(text) or real(text))
    texts = [r"\unheardof x^2", "x^{3" + "+y" * 40]
    reference, prediction = (Formula(text, Notation()) for text in texts)
    assert compare_formulas(reference, prediction).kind == "loops"
    assert [reference.tex, prediction.verdict_tex] == texts
    assert seen == texts


def test_a_cursor_skips_spaces_between_tokens_but_not_inside_an_argument():
    tokens = Cursor(tokens_with_spaces("\\f [a {]}] % note\n {b  {#1}} c"), skip_spaces=True)
    assert tokens.take() == r"\f"
    assert tokens.option() == ["a", " ", "{", "]", "}"]
    assert tokens.option() is None
    assert tokens.argument() == ["b", " ", "{", "#1", "}"]
    assert [tokens.take() for _ in range(3)] == ["c", "", ""]


PARTS = [*"x2|.{}^_'$&", "^{a}", r"_{\alpha b}", r"\bf", r"\text", r"\,", r"\sum", r"\mathop"]


@given(st.lists(st.sampled_from(PARTS)))
def test_the_quick_path_for_plain_symbols_changes_no_tree(parts):
    tokens = tokens_of(" ".join(parts))
    quick = tree.parse(tokens)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tree, "_PLAIN_SYMBOLS", frozenset())
        assert tree.parse(tokens) == quick
