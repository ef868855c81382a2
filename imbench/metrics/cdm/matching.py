"""CDM finds the symbols of two formulas, pairs them, and counts the pairs whose places agree."""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from imbench.metrics.cdm.colouring import colour_of
from imbench.metrics.cdm.words import NoBoxesError
from imbench.metrics.metric import Floats
from imbench.renderers.picture import Render

_MARGIN = 8
_ALIAS_COST, _POSITION_WEIGHT, _ORDER_WEIGHT = 0.005, 0.05, 0.15


Flags = NDArray[np.bool_]

_ROUNDS, _SAMPLE = 5, 2
_FIRST_TRIALS = 4
"""The limit on trials never falls this low, so these are always made."""


@dataclass(frozen=True)
class Ransac:
    """RANSAC keeps the pairs of symbols whose places agree. These are its settings."""

    pixels: int
    trials: int
    seed: int
    exhaustive: bool = False
    """If true, every trial is looked at, and a tie goes to the one whose inliers lie nearest."""


@dataclass(frozen=True, slots=True)
class CdmScore:
    """Fractions, rounded to three places as the official tool rounds them."""

    f1: float = 0.0
    recall: float = 0.0
    precision: float = 0.0
    reference_fault: str = ""
    """Why the reference gave no boxes, which makes the score 0; empty if it gave some."""
    prediction_fault: str = ""
    cropped: bool = False
    """If true, a formula runs past the edge of the page, where the official tool sees nothing."""


# The official tool takes these tokens for the same symbol. The odd ones are its own too.
_ALIASES = {
    ".": r"\dot \Dot \cdot \cdotp \ldotp",
    "|": r"\mid \vert \lvert \rvert",
    r"\|": r"\Vert \lVert \rVert \parallel",
    "/": r"\slash \blackslash",
    "_": r"\textunderscore \=",
    "<": r"\textless \textlangle",
    ">": r"\textgreater \textrangle",
    r"\langle": r"\left<",
    r"\rangle": r"\right>",
    r"\{": r"\lbrace",
    r"\}": r"\rbrace",
    "[": r"\lbrack",
    "]": r"\rbrack",
    r"\le": r"\leq",
    r"\ge": r"\geq",
    r"\not=": r"\neq",
    r"\lnot": r"\neg",
    r"\to": r"\rightarrow",
    r"\dagger": r"\dag",
    r"\ddagger": r"\ddag",
    r"\tilde": r"\Tilde",
    r"\ddot": r"\Ddot",
    r"\bar": r"\Bar",
    r"\vec": r"\Vec",
    "T": r"\top",
    "'": r"\prime",
    "*": r"\ast",
    ":": r"\colon",
    "n": r"\textbackslash",
}
_CANONICAL = {alias: form for form, aliases in _ALIASES.items() for alias in aliases.split()}


@lru_cache(maxsize=4096)
def canonical(token: str) -> str:
    sided = token.startswith((r"\left", r"\right"))
    if sided and not any(part in token for part in ("arrow", "harpoon", "<", ">")):
        token = token.replace(r"\left", "").replace(r"\right", "")
    if token.startswith((r"\big", r"\Big")):
        token = token[token.rindex("\\") or -1 :]
    token = _CANONICAL.get(token, token)
    for start, dropped in ((r"\wide", "wide"), (r"\var", "var"), (r"\string", r"\string")):
        if token.startswith(start):
            return token.replace(dropped, "")
    return token


@dataclass(frozen=True)
class Layout:
    tokens: tuple[str, ...]
    boxes: NDArray[np.float64]
    """Left, top, right and bottom of each token, in a picture cropped to the ink and a margin."""
    size: NDArray[np.float64]
    """That picture's width and height."""
    cropped: bool = False
    """If true, there is more ink past the edge of the page."""


def locate(tokens: Sequence[str], render: Render, page: tuple[int, int] | None = None) -> Layout:
    """Find each token's box, or raise NoBoxesError. Given a page, the margin stops at its edge."""
    if not render.boxes:
        raise NoBoxesError(render.error or "Does not fit one page")
    table = render.boxes.table()
    row_of = {(c >> 16, c >> 8 & 255, c & 255): row for row, c in enumerate(table[:, 0].tolist())}
    rows = {i: row for i in range(len(tokens)) if (row := row_of.get(colour_of(i))) is not None}
    if not rows:
        raise NoBoxesError(render.error or "No symbol leaves ink")
    edges = table[:, 1:].astype(np.float64)
    origin, end = edges[:, :2].min(axis=0) - _MARGIN, edges[:, 2:].max(axis=0) + _MARGIN
    if page:
        origin, end = np.maximum(origin, 0), np.minimum(end, page)
    boxes = edges[list(rows.values())] - np.tile(origin, 2) + (-1, -1, 1, 1)
    return Layout(tuple(tokens[i] for i in rows), boxes, end - origin, bool(render.uncropped))


def compare(reference: Layout, prediction: Layout, ransac: Ransac) -> CdmScore:
    # SciPy takes half a second to import.
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    expected, got = len(reference.tokens), len(prediction.tokens)
    alike = _equal(map(canonical, reference.tokens), map(canonical, prediction.tokens))
    cost = np.where(alike, _ALIAS_COST, 1.0)
    cost[_equal(reference.tokens, prediction.tokens)] = 0
    places = [layout.boxes / np.tile(layout.size, 2) for layout in (reference, prediction)]
    cost += _POSITION_WEIGHT * (cdist(*places, "cityblock") / 4)
    order = np.arange(max(expected, got)) / max(expected, got)
    cost += _ORDER_WEIGHT * np.abs(order[:expected, None] - order[:got])
    rows, columns = linear_sum_assignment(cost)
    centres = _centres(reference.boxes[rows]), _centres(prediction.boxes[columns])
    accepted = in_place(*centres, ransac)
    matched = int(np.sum(accepted & alike[rows, columns]))
    shares = 2 * matched / (expected + got), matched / expected, matched / got
    f1, recall, precision = (round(share, 3) for share in shares)
    return CdmScore(f1, recall, precision)


def _equal(first: Iterable[str], second: Iterable[str]) -> Flags:
    numbers: dict[str, int] = {}
    rows, columns = (
        [numbers.setdefault(t, len(numbers)) for t in side] for side in (first, second)
    )
    return np.asarray(np.equal.outer(rows, columns))


def _centres(boxes: Floats) -> Floats:
    return (boxes[:, [1, 0]] + boxes[:, [3, 2]]) / 2


def in_place(source: Floats, target: Floats, settings: Ransac) -> Flags:
    """Each round accepts the pairs of points that one shift and scale explains: a line, say."""
    accepted = np.full(len(source), len(source) <= _SAMPLE)
    for _ in range(_ROUNDS):
        rest = np.flatnonzero(~accepted)
        if len(rest) <= _SAMPLE:
            break
        inliers = _best_inliers(source[rest], target[rest], settings)
        if not inliers.any():
            break
        accepted[rest[inliers]] = True
    return accepted


def _best_inliers(source: Floats, target: Floats, settings: Ransac) -> Flags:
    first = _distances(source, target, _draws(len(source), _FIRST_TRIALS, settings.seed))
    if (first < settings.pixels).all(axis=1).any():
        return np.ones(len(source), bool)
    distances = _distances(source, target, _draws(len(source), settings.trials, settings.seed))
    inliers = distances < settings.pixels
    counts = inliers.sum(axis=1)
    if settings.exhaustive:
        return np.asarray(inliers[np.lexsort(((distances * inliers).sum(axis=1), -counts))[0]])
    return np.asarray(inliers[_best_trial(distances, counts.tolist())])


def _best_trial(distances: Floats, counts: list[int]) -> int:
    """Choose as scikit-image does: a good trial lowers the number that are looked at."""
    best, best_error, limit = 0, math.inf, float(len(counts))
    for trial, count in enumerate(counts):
        if trial >= limit:
            break
        if count and count >= counts[best]:
            error = float(distances[trial].dot(distances[trial]))
            if count > counts[best] or error < best_error:
                best, best_error = trial, error
                missing = max(1 - (count / distances.shape[1]) ** _SAMPLE, sys.float_info.epsilon)
                limit = min(limit, math.ceil(math.log(sys.float_info.epsilon) / math.log(missing)))
    return best


def _distances(source: Floats, target: Floats, draws: NDArray[np.intp]) -> Floats:
    """Return how far each point lands from its target, a row for each trial."""
    means, spreads = [], []
    for points in source, target:
        sample = points[draws]
        mean = sample.sum(axis=1) / _SAMPLE
        means.append(mean)
        spreads.append(_lengths(sample - mean[:, None]).sum(axis=1) / _SAMPLE)
    scales, shifts = spreads[1] / (spreads[0] + 1e-10), means[1] - means[0]
    # The official tool's quirk: it scales about the centre of all points, not of the sample.
    centre = source.mean(axis=0)
    return _lengths(scales[:, None, None] * (source - centre) + centre + shifts[:, None] - target)


def _lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2))


@lru_cache(maxsize=1024)
def _draws(points: int, trials: int, seed: int) -> NDArray[np.intp]:
    """The tool seeds every round anew, so its samples depend only on the number of points."""
    # These are the samples of `choice(points, 2, replace=False)`, which is slow to call so often.
    # It draws two points by Floyd's method, and then a coin that says whether they change places.
    limits = np.tile([points - 1, points, 2], (trials, 1))
    first, second, coin = np.random.default_rng(seed).integers(limits).T
    second[second == first] = points - 1
    return np.where(coin, [first, second], [second, first]).T
