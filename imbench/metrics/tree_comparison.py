"""How two formulas' trees differ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein

from imbench.latex.tree import Piece, Tree, read_tree
from imbench.latex.tree.scanner import tokens_of

LISTED_DIFFERENCES = 20
_LOOP_PERIOD, _LOOP_REPEATS, _LOOP_TOKENS = 80, 4, 24


class TreeComparison(NamedTuple):
    match: bool
    score: float
    structure: bool
    reachable: bool
    """Whether the reference has a tree that a prediction could match."""
    error_class: str
    """Empty for a match."""
    differences: Sequence[Sequence[str]]
    """What the reference shows and what the prediction shows there; either may be empty."""


def compare_trees(
    reference: str,
    prediction: str,
    *,
    reference_compiles: bool,
    reference_renders: bool,
    prediction_compiles: bool,
    same_pixels: bool,
) -> TreeComparison:
    """Only TeX knows what it made of a reference with an error, so there the pixels must agree."""
    expected = read_tree(reference, lenient=not reference_compiles)
    same_source = prediction == reference and reference_compiles
    got = expected if same_source else read_tree(prediction)
    valid = bool(expected and got) and prediction_compiles
    trusted = valid and (reference_compiles or same_pixels)
    if trusted and expected == got:
        return TreeComparison(True, 1.0, True, True, "", [])

    numbers: dict[Piece, int] = {}
    a, b = ([numbers.setdefault(p, len(numbers)) for p in tree] for tree in (expected, got))
    reachable = bool(expected) and (reference_compiles or reference_renders)
    faithful = not reference_compiles and read_tree(prediction, lenient=True) == expected
    if faithful or not reachable:
        kind = "bad reference"
    elif _longest_loop(prediction) >= 2 * _longest_loop(reference) + _LOOP_TOKENS:
        kind = "loops"
    elif not prediction_compiles:
        kind = "does not compile" if prediction.strip() else "missing"
    else:
        kind = _kind(expected, got, LCSseq.similarity(a, b))
    # A miss never scores 1, even where only the reference's error stands in the way.
    edits = max(1, Levenshtein.distance(a, b))
    score = 1 - edits / max(len(a), len(b)) if valid else 0.0
    structure = trusted and _shape(expected) == _shape(got)
    return TreeComparison(False, score, structure, reachable, kind, _listed(expected, got, a, b))


def _kind(expected: Tree, got: Tree, common: int) -> str:
    if [piece.text for piece in expected] == [piece.text for piece in got]:
        return "alphabet"
    if _shape(expected) == _shape(got):
        return "symbol"
    counts = [sum(piece.symbol for piece in tree) for tree in (expected, got)]
    brackets = [[piece for piece in tree if not piece.symbol] for tree in (expected, got)]
    if counts[0] != counts[1] and (
        common == min(len(expected), len(got)) or brackets[0] == brackets[1]
    ):
        return "missing" if counts[1] < counts[0] else "extra"
    return "structure"


def _shape(tree: Tree) -> list[str]:
    return ["" if piece.symbol else piece.text for piece in tree]


def _longest_loop(formula: str) -> int:
    """The most tokens that a phrase repeated back to back covers, not counting its first time."""
    numbers: dict[str, int] = {}
    tokens = np.array([numbers.setdefault(token, len(numbers)) for token in tokens_of(formula)])
    longest = 0
    for period in range(1, min(_LOOP_PERIOD, len(tokens) // _LOOP_REPEATS) + 1):
        repeats = (tokens[period:] == tokens[:-period]).tobytes()
        if b"\1" * period * (_LOOP_REPEATS - 1) in repeats:
            longest = max(longest, *map(len, repeats.split(b"\0")))
    return longest


def _listed(expected: Tree, got: Tree, a: list[int], b: list[int]) -> list[list[str]]:
    differences = []
    for step in Levenshtein.opcodes(a, b):
        old, new = expected[step.src_start : step.src_end], got[step.dest_start : step.dest_end]
        if step.tag == "replace":
            differences += [[_name(x), _name(y)] for x, y in zip(old, new, strict=True)]
        elif step.tag != "equal":
            differences += [[_name(x), ""] for x in old] + [["", _name(y)] for y in new]
    return [pair for pair in differences if any(pair)][:LISTED_DIFFERENCES]


def _name(piece: Piece) -> str:
    if not piece.symbol:
        # An accent is named by its mark, which is a symbol.
        return "" if piece.text.startswith(("}", "{", "accent")) else piece.text.removesuffix("{")
    usual = ("", "italic" if piece.text.isalpha() else "upright")
    return piece.text if piece.alphabet in usual else f"{piece.alphabet} {piece.text}"
