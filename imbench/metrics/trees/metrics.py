"""The parser's trees are one kind of evidence, and the verdicts that TeX completes are another."""

from collections.abc import Sequence
from contextlib import nullcontext

from imbench.latex.tokens import words
from imbench.latex.unwrap import in_one_display
from imbench.metrics.evidence import Evidence, Gathering
from imbench.metrics.metric import Metric, verdict
from imbench.metrics.pair import Pair
from imbench.metrics.renders import ERRORS
from imbench.metrics.tools import Tools
from imbench.metrics.trees.comparison import TreeComparison, Verdict, compare_trees, judge


def _is_copy(pair: Pair) -> bool:
    """A reference matches itself, even where its normaliser lost some of what was printed."""
    prediction, reference = pair.prediction_formula, pair.reference_formula
    if prediction in (reference, pair.printed_formula):
        return bool(prediction.strip())
    return reference != pair.printed_formula and words(reference) == words(prediction) != []


def _has_reference(pair: Pair) -> bool:
    return bool(pair.reference_formula.strip() or pair.printed_formula.strip())


def _gather_trees(_: Sequence[Pair], tools: Tools) -> Gathering[TreeComparison]:
    parsed, macros = tools.typesetting.parsed, tools.typesetting.macros

    def trees_of(pair: Pair) -> TreeComparison:
        if _is_copy(pair):
            return TreeComparison(1.0, equal=True)
        return compare_trees(parsed(pair.printed_formula), parsed(pair.prediction_formula), macros)

    return nullcontext(trees_of)


def _gather_verdicts(pairs: Sequence[Pair], tools: Tools) -> Gathering[Verdict]:
    renderer, typesetting = tools.renderer(), tools.typesetting

    def source(formula: str) -> str:
        # Unicode and bare lines count as their LaTeX, whatever the original tool made of them.
        return typesetting.spelt_out(typesetting.tex(in_one_display(formula)))

    asked = (pair for pair in pairs if pair.prediction_formula and not _is_copy(pair))
    errors = renderer.check(source(pair.prediction_formula) for pair in asked)

    def verdict_of(pair: Pair) -> Verdict:
        def reference_compiles() -> bool:
            reference = source(pair.printed_formula)
            return not renderer.check([reference])[reference]

        prediction = pair.prediction_formula
        compiles = not prediction or _is_copy(pair) or not errors[source(prediction)]
        return judge(TREES.of(pair), reference_compiles, prediction_compiles=compiles)

    return nullcontext(verdict_of)


TREES: Evidence[TreeComparison] = Evidence(
    "trees",
    _gather_trees,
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
