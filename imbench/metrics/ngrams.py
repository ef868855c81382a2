"""The counts behind BLEU-4."""

from collections import Counter
from collections.abc import Sequence

from rapidfuzz.distance import Postfix, Prefix

ORDERS = 4


def ngram_statistics(reference: Sequence[str], prediction: Sequence[str]) -> list[int]:
    """Prediction length, reference length, clipped matches by order, n-grams by order."""
    totals = [max(0, len(prediction) - n) for n in range(ORDERS)]
    matches = list(totals)
    if reference != prediction:
        # An n-gram inside the common start or end is on both sides, so only the middle can differ.
        start, end = _common_ends(reference, prediction)
        for n in range(ORDERS):
            first, spare = max(0, start - n), max(0, end - n)
            surplus = _ngrams(prediction[first : len(prediction) - spare], n + 1)
            known = _ngrams(reference[first : len(reference) - spare], n + 1)
            matches[n] -= sum(max(0, count - known.get(gram, 0)) for gram, count in surplus.items())
    return [len(prediction), len(reference), *matches, *totals]


def _ngrams(tokens: Sequence[str], n: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(tokens[i:] for i in range(n)), strict=False))


def _common_ends(a: Sequence[str], b: Sequence[str]) -> tuple[int, int]:
    start = Prefix.similarity(a, b)
    return start, Postfix.similarity(a[start:], b[start:])
