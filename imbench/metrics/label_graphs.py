"""CROHME's official figures count the errors in a symbol label graph, as its tool LgEval does."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from imbench.latex.label_graph import LabelGraph, formula_graph
from imbench.metrics.evidence import Evidence, Workspace
from imbench.metrics.metric import Metric, verdict
from imbench.metrics.pair import Pair
from imbench.plurals import counted


class GraphComparison(NamedTuple):
    errors: int | None
    """It is None if the reference has no graph."""
    same_structure: bool


def _gather(_: Sequence[Pair], work: Workspace) -> Callable[[Pair], GraphComparison]:
    @cache
    def graph_of(formula: str) -> LabelGraph:
        return formula_graph(work.formula(formula).plain_tokens)

    def compare(pair: Pair) -> GraphComparison:
        truth = pair.official_graph or graph_of(pair.reference_formula)
        if not truth.symbols:
            return GraphComparison(None, False)
        # As in LgEval, a missing or broken prediction is an empty graph.
        predicted = graph_of(pair.prediction_formula)
        return GraphComparison(truth.errors(predicted), truth.has_structure_of(predicted))

    return compare


def _has_truth(pair: Pair) -> bool:
    return GRAPHS.of(pair).errors is not None


GRAPHS: Evidence[GraphComparison] = Evidence(
    "graphs",
    _gather,
    seconds=0.0003,
    columns={"graph_errors": lambda comparison: comparison.errors},
    flags={"no_graph": lambda pair: bool(pair.reference_formula) and not _has_truth(pair)},
    faults={"no_graph": "References that give no label graph, and so miss in the graph metrics"},
)


def _within(name: str, title: str, most: int) -> Metric:
    def holds(pair: Pair) -> bool:
        errors = GRAPHS.of(pair).errors
        return errors is not None and errors <= most

    amount = f"at most {counted(most, 'error')}" if most else "no error"
    meaning = f"Symbol label graph: {amount} in its symbols and edges"
    return verdict(name, meaning, holds, _has_truth, GRAPHS.name, title=title)


GRAPH_METRICS = (
    _within("graph_match", "ExpRate", 0),
    *(_within(f"graph_within_{most}", f"≤{most}", most) for most in (1, 2, 3)),
    verdict(
        "graph_structure",
        "Symbol label graph: the same arrangement, whatever the symbols",
        lambda pair: GRAPHS.of(pair).same_structure,
        _has_truth,
        GRAPHS.name,
        title="StruRate",
    ),
)
