"""The metrics `tree_match`, `tree_score` and `structure_match`, and the evidence they need."""

from collections.abc import Callable, Sequence

from imbench.latex.tokens import words
from imbench.metrics.evidence import Evidence, Workspace
from imbench.metrics.metric import Metric, verdict
from imbench.metrics.pair import Pair
from imbench.metrics.renders import ERRORS
from imbench.metrics.trees.comparison import TreeComparison, Verdict, compare_formulas, judge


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


def _gather_verdicts(pairs: Sequence[Pair], work: Workspace) -> Callable[[Pair], Verdict]:
    asked = (pair for pair in pairs if pair.prediction_formula and not _is_copy(pair))
    work.start_compiling(work.formula(pair.prediction_formula).verdict_tex for pair in asked)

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
