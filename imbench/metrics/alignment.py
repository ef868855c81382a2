"""The edit script that python-Levenshtein 0.12 chooses among equally cheap ones.

RapidFuzz breaks ties another way, which changes about 2% of the 2017 verdicts on near misses.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Postfix, Prefix

KEEP, REPLACE, INSERT, DELETE = range(4)


def has_long_run(a: Sequence[int], b: Sequence[int], length: int) -> bool:
    """Whether `length` items of `a` in a row are replaced, or are deleted."""
    previous, run = KEEP, 0
    for move in moves_backwards(a, b):
        run = run + 1 if move == previous else 1
        previous = move
        if run >= length and move in (REPLACE, DELETE):
            return True
    return False


def moves_backwards(a: Sequence[int], b: Sequence[int]) -> Iterator[int]:
    """The moves that turn `a` into `b`, last first, without their common start and end."""
    start = Prefix.similarity(a, b)
    end = Postfix.similarity(a[start:], b[start:])
    a, b = a[start : len(a) - end], b[start : len(b) - end]
    steps = _table_steps(a, b)
    i, j, move = len(a), len(b), KEEP
    while i and j:
        from_above, from_left, same_as_diagonal = steps[j - 1]
        row = 1 << (i - 1)
        if not ((move == INSERT and from_left & row) or (move == DELETE and from_above & row)):
            if a[i - 1] == b[j - 1]:
                move = KEEP
            elif not same_as_diagonal & row:
                move = REPLACE
            else:
                move = INSERT if from_left & row else DELETE
        i -= move != INSERT
        j -= move != DELETE
        yield move
    yield from [DELETE] * i + [INSERT] * j


def _table_steps(a: Sequence[int], b: Sequence[int]) -> list[tuple[int, int, int]]:
    """The distance table by Myers' bit-parallel method, a column for each item of `b`.

    Bit i of the three numbers says that cell i + 1 is: one more than the cell above, one more
    than the cell to its left, equal to its diagonal neighbour.
    """
    places: defaultdict[int, int] = defaultdict(int)
    for i, item in enumerate(a):
        places[item] |= 1 << i
    ones = (1 << len(a)) - 1
    up, down, steps = ones, 0, []
    for item in b:
        equal = places[item]
        diagonal = (((equal & up) + up) ^ up) | equal | down
        right = down | (ones ^ (diagonal | up))
        shifted = (right << 1) | 1
        up = (((diagonal & up) << 1) | (ones ^ (diagonal | shifted))) & ones
        down = shifted & diagonal & ones
        steps.append((up, right, diagonal))
    return steps
