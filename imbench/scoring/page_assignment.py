"""Choosing one run of parts for each reference of a page, so that no part serves twice."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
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
_LANDMARK_LENGTH = 8
_LANDMARK_DISTANCE = 0.3
"""A reference with a key this long, and a run this near, shows where its neighbours should be."""
_QUICK_NEAR, _QUICK_PIECE, _QUICK_THRESHOLD = 0.25, 0.6, 0.7
"""These are the distances that OmniDocBench's quick match works with."""
_MOST_QUICK_WORK = 500_000
"""It is left out if the formulas times the rows' characters are more, as when a model loops."""
_MOST_MERGED = 12


class Run(NamedTuple):
    """These are the parts from `start` up to `stop`."""

    start: int
    stop: int
    whole: bool = False
    """If this is set, they are whole formulas, which serve as they were written."""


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
    distances = _distances(wanted.values(), columns, rules.threshold)
    distances = distances[:, [columns[key] for key in runs.values()]]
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
    return _or_simpler_choice(found, wanted, runs, formulas) if rules.like_omnidocbench else found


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
    """Choose at most one offer for each row, so that no part serves twice and the gain is most.

    The solver may take fractions of offers, because a search among whole ones can take minutes.
    On real pages it nearly always takes whole ones, and then no choice is better.
    """
    best = {offer.row: offer.run for offer in reversed(offers)}
    used = [at for run in best.values() for at in range(run.start, run.stop)]
    if len(used) == len(set(used)):
        return best
    # These are slow to import, and many pages need no solver.
    from scipy.optimize import linprog
    from scipy.sparse import csc_array

    needs = [[offer.row, *range(rows + offer.run.start, rows + offer.run.stop)] for offer in offers]
    ends = np.cumsum([0, *map(len, needs)])
    uses = csc_array((np.ones(ends[-1]), np.concatenate(needs), ends), (rows + parts, len(offers)))
    costs = np.array([-offer.gain / _ORDER_WEIGHT for offer in offers])
    fractions = linprog(costs, A_ub=uses, b_ub=np.ones(rows + parts), method="highs-ipm").x
    chosen: dict[int, Run] = {}
    taken: set[int] = set()
    for i in np.lexsort((costs, -fractions.round(6))):
        if taken.isdisjoint(needs[i]):
            taken.update(needs[i])
            chosen[offers[i].row] = offers[i].run
    return chosen


def _or_simpler_choice(
    found: dict[int, Run], wanted: Mapping[int, str], runs: dict[Run, str], formulas: Sequence[int]
) -> dict[int, Run]:
    """Return the nearest of `found` and two choices of whole formulas that OmniDocBench makes."""
    whole = {run: key for run, key in runs.items() if run.whole}
    choices = [(_assign(wanted, whole), whole), (found, runs)]
    if len(whole) * sum(map(len, wanted.values())) <= _MOST_QUICK_WORK:
        merged = _merge_neighbours(list(wanted.values()), whole)
        choices.append((_assign(wanted, merged, _QUICK_THRESHOLD), merged))

    def merit(choice: tuple[dict[int, Run], dict[Run, str]]) -> tuple[float, int]:
        """A tie goes to the choice that uses more formulas, and then to the earlier one."""
        chosen, keys = choice
        pairs = ((wanted[row], keys[run]) for row, run in chosen.items())
        used = {formulas[at] for run in chosen.values() for at in range(run.start, run.stop)}
        return round(sum(Levenshtein.normalized_similarity(*pair) for pair in pairs), 9), len(used)

    return max(choices, key=merit)[0]


def _distances(
    wanted: Iterable[str], keys: Iterable[str], most: float | None = None
) -> NDArray[np.float64]:
    """Give the distance of every pair, from 0 to 1. One that is over `most` counts as 1."""
    scorer = Levenshtein.normalized_distance
    return cdist(list(wanted), list(keys), scorer=scorer, score_cutoff=most, dtype=np.float64)


def _assign(wanted: Mapping[int, str], runs: dict[Run, str], most: float = 1) -> dict[int, Run]:
    """Pair rows with runs that share no part, and drop the pairs that are over `most` apart."""
    from scipy.optimize import linear_sum_assignment

    rows, listed, distances = list(wanted), list(runs), _distances(wanted.values(), runs.values())
    pairs = zip(*linear_sum_assignment(distances), strict=True)
    return {rows[i]: listed[j] for i, j in pairs if distances[i, j] <= most}


def _merge_neighbours(wanted: list[str], whole: dict[Run, str]) -> dict[Run, str]:
    """Follow the tool's quick match: a row with no near formula joins neighbours, inline or not."""
    near = _distances(wanted, whole.values()) < _QUICK_NEAR
    free = {run.start: run for j, run in enumerate(whole) if not near[:, j].any()}
    best = [
        min(_grow(key, run, free, whole) for run in free.values())
        for i, key in enumerate(wanted)
        if free and not near[i].any()
    ]
    merged: dict[Run, str] = {}
    used: set[int] = set()
    for _, run, key in (*sorted(best), *((1.0, *pair) for pair in whole.items())):
        if used.isdisjoint(parts := range(run.start, run.stop)):
            merged[run] = key
            used.update(parts)
    return dict(sorted(merged.items()))


def _grow(
    wanted: str, run: Run, free: dict[int, Run], whole: dict[Run, str]
) -> tuple[float, Run, str]:
    """Add neighbours while the distance does not rise, and each is like a piece of the row."""
    key = first = whole[run]
    distance = Levenshtein.normalized_distance(wanted, key)
    for _ in range(_MOST_MERGED - 1):
        if not (following := free.get(run.stop)):
            break
        longer = f"{key} {whole[following]}"
        new = Levenshtein.normalized_distance(wanted, longer)
        if new > distance or not (_is_piece(first, wanted) and _is_piece(whole[following], wanted)):
            break
        distance, run, key = new, run._replace(stop=following.stop), longer
        if len(key) > len(wanted):
            break
    return distance, run, key


@lru_cache(maxsize=256)
def _is_piece(key: str, wanted: str) -> bool:
    pieces = [wanted[at : at + len(key)] for at in range(len(wanted) - len(key) + 1)]
    return bool(pieces) and _distances([key], pieces).min() < _QUICK_PIECE
