import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from imbench.metrics.columns import compare_ink, has_long_run

KEEP, REPLACE, INSERT, DELETE = "KRID"


def moves_by_the_whole_table(a, b):
    while a and b and a[0] == b[0]:
        a, b = a[1:], b[1:]
    while a and b and a[-1] == b[-1]:
        a, b = a[:-1], b[:-1]
    d = [[i + j for j in range(len(b) + 1)] for i in range(len(a) + 1)]
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            d[i + 1][j + 1] = min(d[i][j] + (x != y), d[i][j + 1] + 1, d[i + 1][j] + 1)
    i, j, moves = len(a), len(b), [None]
    while i or j:
        inserts, deletes = j and d[i][j] == d[i][j - 1] + 1, i and d[i][j] == d[i - 1][j] + 1
        options = [
            (INSERT, moves[-1] == INSERT and inserts),
            (DELETE, moves[-1] == DELETE and deletes),
            (KEEP, i and j and a[i - 1] == b[j - 1] and d[i][j] == d[i - 1][j - 1]),
            (REPLACE, i and j and d[i][j] == d[i - 1][j - 1] + 1),
            (INSERT, inserts),
            (DELETE, True),
        ]
        moves.append(next(move for move, applies in options if applies))
        i, j = i - (moves[-1] != INSERT), j - (moves[-1] != DELETE)
    return moves[1:]


@settings(max_examples=500)
@given(*[st.text("abcd", max_size=30)] * 2)
def test_runs_are_those_of_the_whole_table(a, b):
    moves = "".join(moves_by_the_whole_table(a, b))
    for length in range(1, 12):
        assert has_long_run(a, b, length) == (REPLACE * length in moves or DELETE * length in moves)


def test_a_tie_that_rapidfuzz_breaks_the_other_way():
    assert has_long_run("2212111", "10", 5)


def test_insertions_are_always_forgiven():
    assert not has_long_run("12", f"1{50 * '3'}2", 5)


def forgiven_column_by_column(a, b):
    representatives, numbers = [], ""
    for column in [*a, *b]:
        near = [i for i, other in enumerate(representatives) if (column != other).sum() <= 4]
        if not near:
            representatives.append(column)
        numbers += chr(near[0] if near else len(representatives) - 1)
    return not has_long_run(numbers[: len(a)], numbers[len(a) :], 5)


@given(*[arrays(bool, st.tuples(st.sampled_from([3, 9, 70]), st.integers(1, 25)))] * 2)
def test_clustering_is_that_of_one_column_at_a_time(a, b):
    height = max(len(a), len(b))
    columns = [np.pad(ink, ((0, height - len(ink)), (0, 0))).T for ink in (a, b)]
    inked = [side[side.any(axis=1)] for side in columns]
    result, clusters = compare_ink(a, b)
    assert result.match == forgiven_column_by_column(*columns)
    if all(map(len, inked)):
        assert result.match_no_space == forgiven_column_by_column(*inked)
    else:
        assert result.match_no_space == (not any(map(len, inked)))
    # The reference's clusters do not depend on the prediction, not even on its height.
    assert compare_ink(a, np.ones((200, 1), bool))[1] == clusters
    assert compare_ink(a, b, clusters) == (result, clusters)


def test_wide_pictures_cluster_as_one_column_at_a_time():
    chance, verdicts = np.random.default_rng(0), set()
    for height in [14, 20, 300] * 4:
        a = chance.random((height, 200)) < 0.5
        b = a ^ (chance.random(a.shape) < chance.uniform(2, 6) / height)
        verdicts.add(match := compare_ink(a, b)[0].match)
        assert match == forgiven_column_by_column(a.T, b.T)
    assert verdicts == {True, False}


def test_nine_columns_that_the_prediction_lacks_always_fail_and_eight_need_not():
    columns = np.eye(15, dtype=bool).repeat(5, axis=0)
    prediction = columns[:, [0, 10, 11, 12, 13, 14]]
    assert compare_ink(columns[:, [*range(9), 14]], prediction)[0].match
    assert not compare_ink(columns[:, [*range(10), 14]], prediction)[0].match
