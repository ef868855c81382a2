"""A pair is one prediction with one reference, and the evidence that metrics share about them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rapidfuzz.distance import Indel, Levenshtein

from imbench.latex.label_graph import LabelGraph
from imbench.latex.text_rules import Decision

ORDERS = 4


def ngram_statistics(reference: Sequence[str], prediction: Sequence[str]) -> list[int]:
    """Return both lengths, the prediction's first, then clipped matches and n-grams by order."""
    totals = [max(0, len(prediction) - n) for n in range(ORDERS)]
    matches = list(totals)
    if reference != prediction:
        # An n-gram inside a common stretch is on both sides, so only those at an edit can differ.
        blocks = Indel.editops(reference, prediction).as_matching_blocks()
        common = [block for block in blocks if block.size >= ORDERS]
        known = Counter(_outside(tuple(reference), [(block.a, block.size) for block in common]))
        for gram in _outside(tuple(prediction), [(block.b, block.size) for block in common]):
            if known.get(gram):
                known[gram] -= 1
            else:
                matches[len(gram) - 1] -= 1
    return [len(prediction), len(reference), *matches, *totals]


def _outside(tokens: tuple[str, ...], stretches: list[tuple[int, int]]) -> list[tuple[str, ...]]:
    """List the n-grams that lie in none of the stretches, each given by its start and size."""
    grams, done, length = [], 0, len(tokens)
    for start, size in (*stretches, (length, 0)):
        if start or not size:
            for n in range(1, ORDERS + 1):
                first, end = max(0, done - n + 1), min(start, length - n + 1)
                grams += [tokens[i : i + n] for i in range(first, end)]
        done = start + size
    return grams


@dataclass
class Tokens:
    """These are a pair's two formulas as the protocol normalises and cuts them."""

    reference: list[str]
    prediction: list[str]
    normalized: tuple[str, str] = ("", "")
    """These are the texts that the tokens were cut from."""
    decision: Decision = Decision(False, False)  # noqa: RUF009
    characters: tuple[str, str] = ("", "")
    """`char_distance` compares these two texts."""

    @cached_property
    def distance(self) -> int:
        return Levenshtein.distance(self.reference, self.prediction)

    @cached_property
    def ngrams(self) -> list[int]:
        return ngram_statistics(self.reference, self.prediction)


@dataclass(slots=True)
class Pair:
    """A metric is given one of these for each row. The formulas are out of their wrappers."""

    reference_formula: str
    prediction_formula: str
    """It is empty for a failed, missing or blank prediction."""
    printed_formula: str
    """This is the reference as it was typeset, where the dataset has that too."""
    evidence: dict[str, Any] = field(default_factory=dict)
    """Each kind that the chosen metrics ask for is here under its name, while the row is scored."""
    written: tuple[str, str] = ("", "")
    """These are the reference and the prediction in their delimiters, for a tool that unwraps."""
    tool_hints: tuple[str, ...] = ()
    """These are the row's, as `Sample` has them."""
    text: str = ""
    """This is all that the model wrote, with any reasoning and prose."""
    official_graph: LabelGraph | None = None
    """If the dataset has a label graph for the reference, the graph metrics read this."""

    @property
    def tokens(self) -> Tokens:
        tokens: Tokens = self.evidence["tokens"]
        return tokens

    @property
    def reference(self) -> list[str]:
        return self.tokens.reference

    @property
    def prediction(self) -> list[str]:
        return self.tokens.prediction

    @property
    def distance(self) -> int:
        return self.tokens.distance

    @property
    def ngrams(self) -> list[int]:
        return self.tokens.ngrams
