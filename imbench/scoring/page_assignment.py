"""Choosing one run of parts for each reference of a page, so that no part serves twice."""

from bisect import bisect
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from imbench.latex.pages.rules import MatchRules

_OFFERS = 12
"""Each reference is offered this many of its best runs."""
_ORDER_WEIGHT = 0.001
"""Being out of order costs at most this, so order decides only between runs that are as near."""
_WORDS_WEIGHT = 0.01
"""The same words around two formulas count for more than their order."""
_ALIKE_BY_CHANCE = 0.4
_MOST_NODES = 50
"""The solver's search is limited by a count, so that no result depends on a clock."""
_LANDMARK_LENGTH = 8
_LANDMARK_DISTANCE = 0.3
"""A reference with a key this long, and a run this near, shows where its neighbours should be."""


class Run(NamedTuple):
    """These are the parts from `start` up to `stop`."""

    start: int
    stop: int
    whole: bool = False
    """If this is set, they are all of one formula, which serves as it was written."""


class Places(NamedTuple):
    """These facts tell which copy of a repeated formula is which."""

    formulas: Sequence[int]
    """This is the formula of each part."""
    landmarks: dict[int, int]
    """This is the part of each row whose place is known."""
    beside_rows: Sequence[str]
    """These are the letters around each row of the page. They are empty if it has no text."""
    beside_formulas: Sequence[str]


class _Offer(NamedTuple):
    row: int
    run: Run
    gain: float


def choose_runs(
    wanted: Mapping[int, str], runs: dict[Run, str], places: Places, rules: MatchRules
) -> dict[int, Run]:
    """Return the runs that are nearest in all to the keys in `wanted`, by row."""
    formulas, rows = places.formulas, len(places.beside_rows)
    if not runs:
        return {}
    columns = {key: i for i, key in enumerate(dict.fromkeys(runs.values()))}
    distances = cdist(
        list(wanted.values()),
        list(columns),
        scorer=Levenshtein.normalized_distance,
        score_cutoff=rules.threshold,
        dtype=np.float64,
    )[:, [columns[key] for key in runs.values()]]
    listed = list(runs)
    start, stop, whole = np.array(listed).T
    formula = np.array([-1, *formulas, -1])
    cuts = (formula[start] == formula[start + 1]) * 1.0 + (formula[stop] == formula[stop + 1])
    # Of two runs that are as near, the one that changes the output less is better.
    costs = rules.cut_cost * cuts + (1 - whole) * _ORDER_WEIGHT / 10

    copies, known = Counter(wanted.values()), {-1: -1, rows: len(formulas)}
    for (row, key), distance in zip(wanted.items(), distances, strict=True):
        if (
            len(key) >= _LANDMARK_LENGTH
            and copies[key] == 1
            and distance.min() <= _LANDMARK_DISTANCE
        ):
            known[row] = listed[distance.argmin()].start
    order = _Order(known | places.landmarks, formula)
    beside = np.array(places.beside_formulas, dtype=object)

    offers = []
    for (row, key), distance in zip(wanted.items(), distances, strict=True):
        near = np.flatnonzero(distance <= rules.threshold)
        weight = len(key) + 1 if rules.weigh_by_length else 1
        gain = weight * (rules.threshold - distance[near]) - costs[near]
        gain += _ORDER_WEIGHT * (2 - order.disorder(row, start[near]))
        if letters := places.beside_rows[row]:
            others = beside[formula[start[near] + 1]].tolist()
            alike = cdist([letters], others, scorer=Levenshtein.normalized_similarity)[0]
            gain += _WORDS_WEIGHT * np.maximum(0, alike - _ALIKE_BY_CHANCE)
        best = np.argsort(-gain, kind="stable")[:_OFFERS]
        offers += [_Offer(row, listed[near[i]], float(gain[i])) for i in best if gain[i] > 0]
    found = _choose(offers, rows, len(formulas))
    return _one_to_one_if_as_near(found, wanted, runs) if rules.prefers_one_to_one else found


class _Order:
    """This tells repeated formulas apart by the landmarks that stand before and after them."""

    def __init__(self, landmarks: dict[int, int], formula: NDArray[np.int_]) -> None:
        self.landmarks = landmarks
        self.formula = formula.copy()
        self.formula[-1] = formula[-2] + 1
        self.rows = sorted(landmarks)
        self.places = np.sort(list(landmarks.values()))

    def disorder(self, row: int, starts: NDArray[np.int_]) -> NDArray[np.float64]:
        """Say, from 0 to 1, how far from the row's place each of these parts is."""
        at = bisect(self.rows, row)
        before = self.rows[at - 1 - (self.rows[at - 1] == row)]
        following = np.searchsorted(self.places, starts)
        total = np.zeros(len(starts))
        for other, beside in (before, following - 1), (self.rows[at], following):
            place = self.landmarks[other]
            steps = np.abs(self.formula[starts + 1] - self.formula[place + 1] - (row - other))
            total += 0.25 * (self.places[beside] != place) + 0.25 * steps / (steps + 4)
        return total


def _choose(offers: Sequence[_Offer], rows: int, parts: int) -> dict[int, Run]:
    """Choose at most one offer for each row, so that no part serves twice and the gain is most."""
    best = {offer.row: offer.run for offer in reversed(offers)}
    used = [at for run in best.values() for at in range(run.start, run.stop)]
    if len(used) == len(set(used)):
        return best
    # These are slow to import, and many pages need no solver.
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import csc_array

    needs = [[offer.row, *range(rows + offer.run.start, rows + offer.run.stop)] for offer in offers]
    ends = np.cumsum([0, *map(len, needs)])
    uses = csc_array((np.ones(ends[-1]), np.concatenate(needs), ends), (rows + parts, len(offers)))
    result = milp(
        [-offer.gain / _ORDER_WEIGHT for offer in offers],
        constraints=LinearConstraint(uses, ub=1),
        integrality=np.ones(len(offers)),
        bounds=Bounds(0, 1),
        options={"node_limit": _MOST_NODES, "mip_rel_gap": 0},
    )
    return {offer.row: offer.run for offer, x in zip(offers, result.x, strict=True) if x > 0.5}


def _one_to_one_if_as_near(
    found: dict[int, Run], wanted: Mapping[int, str], runs: dict[Run, str]
) -> dict[int, Run]:
    """Return SciPy's assignment of whole formulas, unless the runs that were found are nearer."""
    from scipy.optimize import linear_sum_assignment

    def gain(chosen: dict[int, Run]) -> float:
        pairs = ((wanted[row], runs[run]) for row, run in chosen.items())
        return sum(Levenshtein.normalized_similarity(*pair) for pair in pairs)

    rows, whole = list(wanted), [run for run in runs if run.whole]
    distances = cdist(
        list(wanted.values()),
        [runs[run] for run in whole],
        scorer=Levenshtein.normalized_distance,
        dtype=np.float64,
    )
    plain = {rows[i]: whole[j] for i, j in zip(*linear_sum_assignment(distances), strict=True)}
    return plain if gain(plain) >= gain(found) - 1e-9 else found
