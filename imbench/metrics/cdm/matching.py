"""CDM finds the symbols of two formulas, pairs them, and counts the pairs whose places agree."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from imbench.metrics.cdm.colouring import colour_of
from imbench.metrics.cdm.ransac import Flags, Ransac, in_place
from imbench.metrics.cdm.words import NoBoxesError
from imbench.metrics.metric import Floats
from imbench.renderers.picture import Render

_MARGIN = 8
_ALIAS_COST, _POSITION_WEIGHT, _ORDER_WEIGHT = 0.005, 0.05, 0.15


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
