"""The tokens that a model can write, by number."""

from collections import Counter
from collections.abc import Iterable, Sequence

PAD, START, END, UNKNOWN = range(4)
# No word holds a space, so no formula's token can be taken for one of these.
SPECIAL = ("< pad >", "< start >", "< end >", "< unknown >")

Vocabulary = tuple[str, ...]


def build_vocabulary(
    formulas: Iterable[Sequence[str]], min_count: int, known: Vocabulary = SPECIAL
) -> Vocabulary:
    """`known` keeps its numbers, and the new tokens follow."""
    counts = Counter(token for tokens in formulas for token in tokens)
    frequent = {token for token, count in counts.items() if count >= min_count}
    return (*known, *sorted(frequent.difference(known)))


def encode(formulas: Iterable[Sequence[str]], vocabulary: Vocabulary) -> list[list[int]]:
    """Each formula's numbers, and then `END`."""
    numbers = {token: number for number, token in enumerate(vocabulary)}
    return [[*(numbers.get(token, UNKNOWN) for token in tokens), END] for tokens in formulas]
