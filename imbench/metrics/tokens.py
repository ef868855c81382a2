"""Tokens are the evidence that the text metrics read."""

from collections.abc import Callable, Collection, Sequence

from imbench.latex.omnidocbench.characters import edit_texts
from imbench.metrics.evidence import Evidence
from imbench.metrics.pair import Pair, Tokens
from imbench.metrics.tools import Tools, Workspace


def _gather(_: Sequence[Pair], work: Workspace) -> Callable[[Pair], Tokens]:
    reading, choice = work.tools.reading, work.tools.settings.normalize

    def tokens_of(pair: Pair) -> Tokens:
        texts = pair.reference_formula, pair.prediction_formula
        decision = reading.decide(*texts, choice)
        reference, prediction = normalized = reading.read(*texts, decision)
        characters = normalized
        if reading.rules == "omnidocbench":
            characters = edit_texts(*pair.written, pair.tool_hints)
        tokens = reading.split(reference), reading.split(prediction)
        return Tokens(*tokens, normalized, decision, characters)

    return tokens_of


def _signature(tools: Tools, raised: Collection[str]) -> dict[str, str]:
    """The usual decision is part of the protocol, so models of either style compare."""
    fields = (
        {"normalizer": tools.reading.own_normalizer.label} if tools.reading.own_normalizer else {}
    )
    return {**fields, "normalize": tools.settings.normalize} if "overridden" in raised else fields


def _joined(tokens: list[str], text: str) -> str:
    """Spaced tokens are their own text, which then need not be held twice."""
    joined = " ".join(tokens)
    return text if joined == text else joined


TOKENS: Evidence[Tokens] = Evidence(
    "tokens",
    _gather,
    seconds=0.0001,
    columns={
        "reference_tokens": lambda tokens: _joined(tokens.reference, tokens.normalized[0]),
        "prediction_tokens": lambda tokens: _joined(tokens.prediction, tokens.normalized[1]),
    },
    flags={
        "empty": lambda pair: not pair.reference,
        "reference_normalized": lambda pair: pair.tokens.decision.reference,
        "prediction_normalized": lambda pair: pair.tokens.decision.prediction,
        "spaced": lambda pair: pair.tokens.decision.style == "spaced",
        "ordinary": lambda pair: pair.tokens.decision.style == "ordinary",
        "overridden": lambda pair: pair.tokens.decision.overridden,
    },
    faults={"empty": "Empty references, which earn nothing"},
    signature=_signature,
)
