"""A pair is one prediction with one reference, and the evidence that metrics share about them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rapidfuzz.distance import Levenshtein

from imbench.latex.reading import Decision
from imbench.metrics.ngrams import ngram_statistics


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
