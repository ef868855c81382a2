"""A row's answer is taken from the model's text, and paired with each of the row's references."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from imbench.errors import InputError
from imbench.latex.answers import Answer, Way, find_answer
from imbench.latex.label_graph import LabelGraph
from imbench.latex.percent import signs_as_comments
from imbench.latex.unwrap import unbox, unwrap
from imbench.manifests.dataset import Sample
from imbench.metrics.metric import Metric
from imbench.metrics.pair import Pair
from imbench.user_code import UserCode, load_function

Statistics = list[Sequence[float]]
"""These are one pair's, in the order of the metrics."""

_NOT_MARKDOWN = frozenset[Way]({"prose", "json", "tags", "reasoning", "unfinished", "custom"})
"""A tool that unwraps formulas itself knows none of these wrappers, so it is given the answer."""


ExtractChoice = str | Callable[[str], str | None]


@dataclass(frozen=True)
class Extractor:
    find: Callable[[str], Answer] = find_answer
    signature: str = ""
    """It is empty for imbench's own step, which is part of every protocol."""


def load_extractor(choice: ExtractChoice) -> Extractor:
    """Take `auto`, `none`, `FILE.py:NAME` or a function."""
    if isinstance(choice, str) and ":" not in choice:
        if choice.lower() not in ("auto", "none"):
            raise InputError(f"--extract is {choice!r}. Choose auto, none or FILE.py:NAME.")
        return Extractor() if choice.lower() == "auto" else Extractor(_as_written, "none")
    code = load_function(choice, "from a model's text to its formula")
    return Extractor(partial(_by_user, code), code.label)


def _as_written(text: str) -> Answer:
    return Answer(text, "as_written") if text.strip() else Answer("", "empty")


def as_matched(text: str) -> Answer:
    """A formula that was matched on a page is the answer, with all that the system put in it."""
    return _as_written(unwrap(text))


def _by_user(code: UserCode, text: str) -> Answer:
    formula = code.call(text) if text else None
    if not isinstance(formula, str | None):
        raise InputError(f"{code.name} returned {type(formula).__name__}, not a string or None.")
    return Answer(formula, "custom") if formula and formula.strip() else Answer("", "empty")


class Row(NamedTuple):
    """This is the part of a `Sample` that scoring reads, with its prediction. It pickles fast."""

    place: int
    id: str
    text: str
    reference: str
    other_references: tuple[str, ...]
    render_reference: str
    render_verbatim: bool
    tool_hints: tuple[str, ...]
    submitted: Any
    """This is what the original tool's scripts would read as the row's prediction."""
    official_graph: LabelGraph | None
    """It is read beforehand, since a worker on another machine may not have the dataset."""

    @property
    def content(self) -> tuple[object, ...]:
        """Return the fields that decide the row's scores, which are all but its place and id."""
        return self[2:]


def rows_of(
    texts: Sequence[str],
    samples: Sequence[Sample],
    submitted: Sequence[object] = (),
    graphs: Sequence[LabelGraph | None] = (),
) -> list[Row]:
    nothing = [None] * len(texts)
    return [
        Row(
            *(i, s.id, text, s.reference, s.other_references),
            *(s.render_reference, s.render_verbatim, s.tool_hints, given, graph),
        )
        for i, (text, s, given, graph) in enumerate(
            zip(texts, samples, submitted or nothing, graphs or nothing, strict=True)
        )
    ]


def make_pairs(row: Row, extractor: Extractor) -> tuple[Answer, list[Pair]]:
    """Take the answer out of a model's text, and pair it with each reference of its row."""
    try:
        answer = extractor.find(text := row.text)
    except InputError as error:
        raise InputError(f"Row {row.id}: {error}") from error
    pairs = []
    for i, written in enumerate((row.reference, *row.other_references)):
        reference = printed = unwrap(written)
        # A `render_reference` is what TeX was given, so each `%` in it started a comment.
        if not i and row.render_verbatim:
            printed = signs_as_comments(row.render_reference)
        elif not i and row.render_reference != written:
            printed = signs_as_comments(unwrap(row.render_reference))
        scored, same = answer.formula, text.strip() == written.strip()
        if not extractor.signature:
            scored = reference if same else _boxed(answer, reference)
        in_delimiters = scored if answer.way in _NOT_MARKDOWN and not same else text
        both = written, in_delimiters
        graph = None if i else row.official_graph
        pairs.append(Pair(reference, scored, printed, {}, both, row.tool_hints, text, graph))
    if not extractor.signature and (answer.text_left or not answer.formula):
        # A copy of a label is scored as that label, so it must not be reported as a bad answer.
        labels = (row.reference, *row.other_references)
        if text.strip() in map(str.strip, labels) and (formula := unwrap(text)):
            answer = Answer(formula, "as_written")
    return answer, pairs


def _boxed(answer: Answer, reference: str) -> str:
    """Keep a box round the whole answer only where the picture has one too."""
    if unbox(reference) is None:
        return unbox(answer.formula) or answer.formula
    return rf"\boxed{{{answer.formula}}}" if answer.box_removed else answer.formula


def choose_best(
    pairs: Sequence[Pair], found: Sequence[Statistics], metrics: Sequence[Metric]
) -> tuple[Pair, Statistics]:
    """Return the pair to show, and for each metric on its own the statistics of its best pair.

    Ties go to the pair that the earlier metrics prefer, and then to the nearest in characters.
    """
    if len(pairs) == 1:
        return pairs[0], found[0]

    def loss(i: int, m: int) -> float:
        value = float(metrics[m].value(np.array(found[i][m], float)))
        return value if metrics[m].lower_is_better else -value

    def rank(i: int) -> list[float]:
        distance = Levenshtein.distance(pairs[i].reference_formula, pairs[i].prediction_formula)
        return [*(loss(i, m) for m in range(len(metrics))), distance]

    ranks = {i: rank(i) for i in range(len(pairs))}
    order = sorted(ranks, key=ranks.__getitem__)
    best = [min(order, key=lambda i: ranks[i][m]) for m in range(len(metrics))]
    return pairs[order[0]], [found[i][m] for m, i in enumerate(best)]
