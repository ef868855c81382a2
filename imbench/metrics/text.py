"""The text metrics, and the tokens that they read."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from imbench.latex.omnidocbench import edit_texts
from imbench.metrics.evidence import Evidence, Tools, Workspace
from imbench.metrics.metric import Floats, Metric, verdict
from imbench.metrics.pair import ORDERS, Pair, Tokens
from imbench.plurals import counted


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
    faults={"empty": "Rows with a blank label, counted as wrong"},
    signature=_signature,
)


def _distance(pair: Pair) -> tuple[float, int]:
    reference, prediction = pair.tokens.characters
    return Levenshtein.normalized_distance(reference, prediction) if reference else 1, 1


CHAR_DISTANCE = Metric(
    "char_distance",
    "Character edits / the longer length, mean of rows",
    _distance,
    lower_is_better=True,
    version=3,
)


_TOKEN_LEVEL = (
    "Exact and within-k rates are token-level. They do not compare with rates from label graphs "
    "(LgEval)."
)


def _within(edits: int) -> Metric:
    return verdict(
        f"within_{edits}",
        f"Token-level: at most {counted(edits, 'token edit')} from the reference",
        lambda pair: bool(pair.reference and pair.prediction) and pair.distance <= edits,
        lambda pair: bool(pair.reference),
        version=3,
        note=lambda _: _TOKEN_LEVEL,
    )


def _error_rate(totals: Floats) -> Floats:
    """Errors against empty references are still errors."""
    return np.asarray(totals[..., 0] / np.maximum(totals[..., 1], 1))


def _in_place(pair: Pair) -> tuple[int, int]:
    same = sum(a == b for a, b in zip(pair.reference, pair.prediction, strict=False))
    return same, len(pair.reference)


WITHIN = tuple(map(_within, (1, 2, 3)))
CER = Metric(
    "cer",
    "Token-level: token edits / reference tokens, pooled",
    lambda pair: (pair.distance, len(pair.reference)),
    _error_rate,
    lower_is_better=True,
    version=3,
)
TOKEN_ACCURACY = Metric(
    "token_accuracy",
    "Token-level: tokens equal at the same position / reference tokens",
    _in_place,
    version=3,
)


def bleu(totals: Floats) -> Floats:
    predicted, expected = totals[..., 0], totals[..., 1]
    precisions = totals[..., 2 : 2 + ORDERS] / np.maximum(totals[..., 2 + ORDERS :], 1)
    brevity = np.exp(np.minimum(0, 1 - expected / np.maximum(predicted, 1)))
    return np.asarray(brevity * precisions.prod(axis=-1) ** (1 / ORDERS))


def _note(statistics: Mapping[str, Floats]) -> str:
    if bleu(statistics["bleu"].sum(axis=0)):
        return ""
    return "BLEU is 0 because no four tokens in a row match, and it is not smoothed."


# No per-sample value: unsmoothed BLEU is 0 for a perfect formula of three tokens.
BLEU = Metric(
    "bleu", "Corpus BLEU-4 on tokens", lambda pair: pair.ngrams, bleu, "none", version=3, note=_note
)


def _kept_tokens(pair: Pair) -> tuple[int, int]:
    longer = max(len(pair.reference), len(pair.prediction))
    return longer - pair.distance, longer


EXACT_MATCH = verdict(
    "exact_match",
    "The same tokens as the reference",
    lambda pair: bool(pair.reference) and pair.reference == pair.prediction,
    lambda pair: bool(pair.reference),
    version=3,
)
TOKEN_EDIT = Metric(
    "token_edit", "1 - token edits / the longer length, pooled", _kept_tokens, version=3
)
