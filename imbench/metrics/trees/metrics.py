"""The metrics `tree_match`, `tree_score` and `structure_match` compare two formulas' trees.

TeX is only asked whether each formula compiles.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq

from imbench.latex.formula import Formula, Notation
from imbench.latex.tokens import words
from imbench.latex.tree import Parse, Tree
from imbench.latex.tree.atoms import UNKNOWN, UNREAD
from imbench.metrics.evidence import Evidence, Workspace
from imbench.metrics.metric import Metric, verdict
from imbench.metrics.pair import Pair
from imbench.metrics.renders import ERRORS
from imbench.metrics.trees.costs import COSTS, STYLE, Costs
from imbench.metrics.trees.differences import are_equal, find_differences
from imbench.metrics.trees.listing import Difference, Listed, listed
from imbench.renderers.cache import Cache, code_digest
from imbench.renderers.tex.toolchain import fingerprint_of

_NOTATION = Notation()
_LOOP_PERIOD, _LOOP_REPEATS, _LOOP_TOKENS = 80, 4, 24
_WORTH_THE_CACHE = 50
"""Fewer references than this are parsed sooner than the cache is written."""


class TreeComparison(NamedTuple):
    """This is all that the parser can say about a pair."""

    score: float
    equal: bool
    equal_as_recovered: bool = False
    """The trees are equal if unknown commands are mere symbols, or dropped as TeX drops them."""
    same_shape: bool = True
    kind: str = ""
    """This is the class of the error, if the prediction compiles."""
    differences: Sequence[Listed] = ()
    only_style: bool = False


class Verdict(NamedTuple):
    match: bool
    structure: bool
    error_class: str
    """It is empty for a match, unless that loops in what does not show, such as spaces."""


def compare_trees(reference: str, prediction: str, costs: Costs = COSTS) -> TreeComparison:
    """Compare two texts without TeX, and without a preamble's macros."""
    return compare_formulas(Formula(reference, _NOTATION), Formula(prediction, _NOTATION), costs)


def compare_formulas(
    reference: Formula, prediction: Formula, costs: Costs = COSTS
) -> TreeComparison:
    """Compare two formulas without TeX."""
    if not reference.parser_text.strip():
        return TreeComparison(0.0, False, same_shape=False, kind="bad reference")
    if reference.parser_text == prediction.parser_text:
        return TreeComparison(1.0, True)
    expected, got = reference.parse, prediction.parse
    if _are_same(expected, got) or (not expected.whole and _same_tokens(reference, prediction)):
        loops = _is_padded(reference, prediction) and _loops(reference, prediction)
        return TreeComparison(1.0, True, kind="loops" if loops else "")
    if not expected.whole:
        return TreeComparison(0.0, False, same_shape=False, kind="bad reference")
    unbalanced = _has_unbalanced_braces(reference)
    if got.faults or UNREAD in got.whole:
        got = prediction.lenient_parse
    if expected.faults or UNREAD in expected.whole:
        expected = reference.lenient_parse
        if _are_same(expected, got) or _are_same(_without_unknown(expected), got):
            dropped = [d._replace(cost=0.0) for d in find_differences(expected.body, got.body)]
            kind = "bad reference" if unbalanced else "missing"
            return TreeComparison(1.0, False, True, kind=kind, differences=listed(dropped))

    a, b = expected.body, got.body
    differences = find_differences(a, b, costs)
    if not _numbers_agree(expected, got):
        numbers = (" ".join(f"({number})" for number in side.numbers) for side in (expected, got))
        differences.append(Difference(next(numbers), next(numbers), "number", costs["number"]))
    if (faults := got.faults - expected.faults) > 0 or not differences:
        differences.append(
            Difference("", "syntax error", "syntax", costs["syntax"] * max(1, faults))
        )
    score = 1 / (1 + sum(difference.cost for difference in differences)) if b else 0.0
    longer = len(differences) > _LOOP_REPEATS or got.faults or _is_padded(reference, prediction)
    same_shape = len(a) == len(b) and _shape(a) == _shape(b)
    if unbalanced:
        kind = "bad reference"
    elif longer and _loops(reference, prediction):
        kind = "loops"
    else:
        kind = _kind(a, b, same_shape=same_shape)
    same_shape &= faults <= 0
    only_style = all(difference.kind in STYLE for difference in differences)
    return TreeComparison(score, False, False, same_shape, kind, listed(differences), only_style)


def judge(
    trees: TreeComparison, reference_compiles: Callable[[], bool], *, prediction_compiles: bool
) -> Verdict:
    """Give the verdict. A prediction may have a TeX error only where the reference has one too."""
    if prediction_compiles:
        if trees.equal or (trees.equal_as_recovered and not reference_compiles()):
            return Verdict(True, True, trees.kind if trees.equal else "")
        return Verdict(False, trees.same_shape and not trees.equal_as_recovered, trees.kind)
    excused = trees.same_shape and not reference_compiles()
    if excused and (trees.equal or trees.equal_as_recovered):
        return Verdict(True, True, "")
    own_class = excused or trees.kind in ("bad reference", "loops")
    return Verdict(False, excused, trees.kind if own_class else "does not compile")


def _has_unbalanced_braces(formula: Formula) -> bool:
    tokens = formula.tokens
    if tokens.count("{") != tokens.count("}"):
        return True
    depths = accumulate((token == "{") - (token == "}") for token in tokens)
    return formula.parse.faults > 0 and min(depths, default=0) < 0


def _are_same(expected: Parse, got: Parse) -> bool:
    if not expected.whole or got.faults > expected.faults:
        return False
    if are_equal(expected.whole, got.whole):
        return True
    return _numbers_agree(expected, got) and are_equal(expected.body, got.body)


def _numbers_agree(expected: Parse, got: Parse) -> bool:
    """An equation number that only one side has does not count."""
    common = LCSseq.similarity(expected.numbers, got.numbers)
    return common == min(len(expected.numbers), len(got.numbers))


def _same_tokens(reference: Formula, prediction: Formula) -> bool:
    return bool(prediction.parser_text.strip()) and reference.tokens == prediction.tokens


def _without_unknown(formula: Parse) -> Parse:
    whole, body = (
        tuple(piece for piece in tree if piece.alphabet != UNKNOWN)
        for tree in (formula.whole, formula.body)
    )
    return replace(formula, whole=whole, body=body)


def _kind(expected: Tree, got: Tree, *, same_shape: bool) -> str:
    if (
        len(expected) == len(got)
        and expected != got
        and [piece.text for piece in expected] == [piece.text for piece in got]
    ):
        return "alphabet"
    if same_shape:
        return "symbol"
    brackets = [[piece for piece in tree if not piece.symbol] for tree in (expected, got)]
    counts = len(expected) - len(brackets[0]), len(got) - len(brackets[1])
    common = LCSseq.similarity(list(map(hash, expected)), list(map(hash, got)))
    if counts[0] != counts[1] and (
        common == min(len(expected), len(got)) or brackets[0] == brackets[1]
    ):
        return "missing" if counts[1] < counts[0] else "extra"
    return "structure"


def _shape(tree: Tree) -> list[str]:
    return ["" if piece.symbol else piece.text for piece in tree]


def _is_padded(reference: Formula, prediction: Formula) -> bool:
    """Tell quickly whether the prediction is long enough to be the reference and a loop."""
    a, b = (len(text) - text.count(" ") for text in (reference.parser_text, prediction.parser_text))
    return b >= a + _LOOP_TOKENS


def _loops(reference: Formula, prediction: Formula) -> bool:
    return (
        _may_loop(prediction)
        and longest_loop(prediction.tokens) >= 2 * longest_loop(reference.tokens) + _LOOP_TOKENS
    )


def _may_loop(formula: Formula) -> bool:
    """Rule out most formulas quickly. A loop covers a whole block, which then occurs again."""
    codes, size = bytes([hash(token) % 256 for token in formula.tokens]), _LOOP_TOKENS // 2
    return any(
        codes.find(codes[at : at + size], at + 1, at + size + _LOOP_PERIOD) >= 0
        for at in range(0, len(codes) - size, size)
    )


def longest_loop(words: list[str]) -> int:
    """Count the most tokens that a phrase repeated back to back covers, after its first time."""
    numbers: dict[str, int] = {}
    tokens = np.array([numbers.setdefault(token, len(numbers)) for token in words])
    longest = 0
    for period in range(1, min(_LOOP_PERIOD, len(tokens) // _LOOP_REPEATS) + 1):
        repeats = (tokens[period:] == tokens[:-period]).tobytes()
        if b"\1" * period * (_LOOP_REPEATS - 1) in repeats:
            longest = max(longest, *map(len, repeats.split(b"\0")))
    return longest


def _is_copy(pair: Pair) -> bool:
    """A reference matches itself, even where its normaliser lost some of what was printed."""
    prediction, reference = pair.prediction_formula, pair.reference_formula
    if prediction in (reference, pair.printed_formula):
        return bool(prediction.strip())
    return reference != pair.printed_formula and words(reference) == words(prediction) != []


def _has_reference(pair: Pair) -> bool:
    return bool(pair.reference_formula.strip() or pair.printed_formula.strip())


def _gather_trees(_: Sequence[Pair], work: Workspace) -> Callable[[Pair], TreeComparison]:
    def trees_of(pair: Pair) -> TreeComparison:
        if _is_copy(pair):
            return TreeComparison(1.0, equal=True)
        return compare_formulas(
            work.formula(pair.printed_formula), work.formula(pair.prediction_formula)
        )

    return trees_of


def _parse_references(texts: set[str], work: Workspace) -> None:
    """Their parses are cached, since the next model is compared with them too."""
    cache = Cache(f"parses {fingerprint_of(work.tools.notation, code_digest())}")
    stored = cache.read(texts)
    for text, packed in stored.items():
        work.formula(text).parse = Parse.from_bytes(packed)
    # A text that is not valid Unicode cannot be stored.
    with suppress(UnicodeEncodeError):
        cache.write({text: work.formula(text).parse.to_bytes() for text in texts - set(stored)})


def _gather_verdicts(pairs: Sequence[Pair], work: Workspace) -> Callable[[Pair], Verdict]:
    asked = [pair for pair in pairs if pair.prediction_formula and not _is_copy(pair)]
    work.start_compiling(work.formula(pair.prediction_formula).verdict_tex for pair in asked)
    if len(asked) >= _WORTH_THE_CACHE:
        _parse_references({pair.printed_formula for pair in asked}, work)

    def compiles(text: str) -> bool:
        return not work.error(work.formula(text).verdict_tex)

    def verdict_of(pair: Pair) -> Verdict:
        prediction = pair.prediction_formula
        return judge(
            TREES.of(pair),
            lambda: compiles(pair.printed_formula),
            prediction_compiles=not prediction or _is_copy(pair) or compiles(prediction),
        )

    return verdict_of


TREES: Evidence[TreeComparison] = Evidence(
    "trees",
    _gather_trees,
    seconds=0.0003,
    columns={
        "differences": lambda trees: [[d.expected, d.got] for d in trees.differences],
        "difference_kinds": lambda trees: [d.kind for d in trees.differences],
        "difference_costs": lambda trees: [d.cost for d in trees.differences],
    },
    flags={"only_style": lambda pair: TREES.of(pair).only_style},
)
VERDICTS: Evidence[Verdict] = Evidence(
    "verdicts",
    _gather_verdicts,
    seconds=0.0001,
    needs=(TREES.name,),
    check=ERRORS.check,
    columns={"error_class": lambda found: found.error_class},
    signature=ERRORS.signature,
)
TREE_MATCH = verdict(
    "tree_match",
    "The same symbols, in the same alphabets and arrangement",
    lambda pair: VERDICTS.of(pair).match,
    _has_reference,
    VERDICTS.name,
    version=3,
)
TREE_SCORE = Metric(
    "tree_score",
    "How good a reader would call it: 1 / (1 + the cost of its differences), mean",
    lambda pair: (TREES.of(pair).score, 1),
    evidence=TREES.name,
    version=3,
)
STRUCTURE_MATCH = verdict(
    "structure_match",
    "The same arrangement, whatever the symbols",
    lambda pair: VERDICTS.of(pair).structure,
    _has_reference,
    VERDICTS.name,
    version=3,
)
