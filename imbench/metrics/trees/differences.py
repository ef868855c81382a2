"""Finding the cheapest edits that turn one tree into another."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import inf

from rapidfuzz.distance import Levenshtein

from imbench.latex.tree import Piece, Tree
from imbench.latex.tree.atoms import BETWEEN, EITHER_DOTS
from imbench.metrics.trees.costs import COSTS, LOOK_ALIKES, SHORT, VARIANTS, Costs, Kind
from imbench.metrics.trees.listing import Difference, names, spelling
from imbench.metrics.trees.units import Unit, units_of, with_scripts_aligned

_ANCHOR = 4
"""So many equal pieces in a row are taken to belong together, without a search."""
_LARGEST_SEARCH = 900
_OTHER_GROUP = 1e-3
"""Among edits of equal cost, this favours those that pair units in the same kind of group."""
_DOTS = (EITHER_DOTS, r"\ldots", r"\cdots")
_SLASH_AND_BAR = ("/", BETWEEN.text + r"\frac{")
"""These two keys can be misread as each other, although their roles differ."""

_Step = tuple[Unit | None, Unit | None, Kind] | None
"""None stands for a stretch that is equal."""


def are_equal(expected: Tree, got: Tree) -> bool:
    r"""Tell whether two trees are the same, where `\dots` stands for low or centred dots."""
    if expected == got or len(expected) != len(got):
        return expected == got
    return all(a == b or _same_dots(a, b) for a, b in zip(expected, got, strict=True))


def find_differences(expected: Tree, got: Tree, costs: Costs = COSTS) -> list[Difference]:
    """List the differences in reading order."""
    scale = 1 + SHORT / max(1, [piece.symbol for piece in expected].count(True))
    aligned = with_scripts_aligned(expected), with_scripts_aligned(got)
    found = _differences(*aligned, costs, scale)
    if aligned == (expected, got) or len(found) == 1:
        return found
    # An index that moved up or down is best described in the order in which it was written.
    as_written = _differences(expected, got, costs, scale)
    return min(found or as_written, as_written, key=lambda each: sum(d.cost for d in each))


def _differences(expected: Tree, got: Tree, costs: Costs, scale: float) -> list[Difference]:
    found: list[Difference] = []
    seen: dict[object, int] = {}
    # The rest of a group that is missing or extra as a whole is listed with its start.
    starts: dict[bool, list[tuple[int, str]]] = {True: [], False: []}
    run: object = None
    for step in _steps(units_of(expected), units_of(got), costs):
        if step is None:
            run = None
            continue
        old, new, kind = step
        unit, cost = old or new, costs[kind] * scale
        assert unit
        # The nth misreading of one symbol costs 1 / n as much. What is added costs in full.
        key = kind if kind == "font" else old and old.piece.symbol and (old.piece.text, kind)
        if key:
            seen[key] = seen.get(key, 0) + 1
            cost /= seen[key]
        before, run = run, _run_of(old, new, kind)
        joins, written = run is not None and run == before, spelling(unit)
        if not (old and new):
            opened = starts[unit is old]
            if unit.role in ("divider", "end") and opened and opened[-1][1] == unit.inside:
                start, _ = opened.pop() if unit.role == "end" else opened[-1]
                found[start] = found[start]._replace(cost=found[start].cost + cost)
                if joins:
                    found[-1] = found[-1]._replace(written=f"{found[-1].written} {written}")
                else:
                    run = None
                continue
            if unit.role == "end" or unit.piece == BETWEEN:
                # A stretch that left its group would read as broken LaTeX.
                joins, run = False, None
            elif unit.role in ("accent", "start"):
                opened.append(
                    (len(found), unit.piece.text if unit.role == "start" else unit.inside)
                )
        found.append(Difference(*names(old, new), kind, cost, written, joins))
    return found


def _run_of(old: Unit | None, new: Unit | None, kind: Kind) -> object:
    """Steps in a row are listed together if this is the same for them, and not None."""
    if not (old and new):
        return "missing" if old else "extra"
    return (old.piece.alphabet, new.piece.alphabet) if kind == "font" else None


def _steps(a: Sequence[Unit], b: Sequence[Unit], costs: Costs) -> Iterator[_Step]:
    """Find long equal stretches quickly, and search for the cheapest edits between them."""
    blocks = Levenshtein.editops([u.key for u in a], [u.key for u in b]).as_matching_blocks()
    i = j = start = 0
    for end, block in enumerate(blocks):
        if block.size < _ANCHOR and end < len(blocks) - 1:
            continue
        if (block.a - i) * (block.b - j) <= _LARGEST_SEARCH:
            kept = [block]
        else:
            kept = blocks[start : end + 1]
        for equal in kept:
            yield from _cheapest(a[i : equal.a], b[j : equal.b], costs)
            i, j = equal.a + equal.size, equal.b + equal.size
            if (olds := a[equal.a : i]) != (news := b[equal.b : j]):
                for old, new in zip(olds, news, strict=True):
                    yield None if old.piece.alphabet == new.piece.alphabet else (old, new, "font")
            if equal.size:
                yield None
        start = end + 1


def _cheapest(a: Sequence[Unit], b: Sequence[Unit], costs: Costs) -> list[_Step]:
    if not (a or b):
        return []
    if not 1 < len(a) * len(b) <= _LARGEST_SEARCH:
        return list(_in_order(a, b, costs))
    adding = [costs[new.kind] for new in b]
    table = [[0.0, *accumulate(adding)]]
    for old in a:
        above, dropping = table[-1], costs[old.kind]
        row = [above[0] + dropping]
        for j, new in enumerate(b):
            changing = above[j] + _change(old, new, costs)[1]
            row.append(min(changing, above[j + 1] + dropping, row[j] + adding[j]))
        table.append(row)
    steps: list[_Step] = []
    i, j = len(a), len(b)
    while i or j:
        kind, cost = _change(a[i - 1], b[j - 1], costs) if i and j else (None, inf)
        if i and j and table[i][j] == table[i - 1][j - 1] + cost:
            i, j = i - 1, j - 1
            steps.append((a[i], b[j], kind) if kind else None)
            if not kind and a[i].role == "end" and a[i].key != b[j].key:
                _pair_like_ends(steps, a[i], b[j])
        elif i and table[i][j] == table[i - 1][j] + costs[a[i - 1].kind]:
            i -= 1
            steps.append((a[i], None, a[i].kind))
        else:
            j -= 1
            steps.append((None, b[j], b[j].kind))
    return steps[::-1]


def _pair_like_ends(steps: list[_Step], old: Unit, new: Unit) -> None:
    """The last step pairs the ends of unlike groups. Pair like ones instead, at the same cost.

    The steps are in reverse order. Without this, a missing last line that holds an accent would
    be listed as an accent that never ends, and an end of lines that never started.
    """
    for at in range(len(steps) - 2, -1, -1):
        if not (step := steps[at]) or (step[0] and step[1]):
            return
        dropped, added, kind = step
        if dropped and dropped.key == new.key:
            steps[at], steps[-1] = None, (old, None, kind)
            return
        if added and added.key == old.key:
            steps[at], steps[-1] = None, (None, new, kind)
            return


def _in_order(a: Sequence[Unit], b: Sequence[Unit], costs: Costs) -> Iterator[_Step]:
    """Pair the units as they come, without a search."""
    for old, new in zip(a, b, strict=False):
        kind, cost = _change(old, new, costs)
        if cost == inf:
            yield from ((old, None, old.kind), (None, new, new.kind))
        else:
            yield (old, new, kind) if kind else None
    yield from ((old, None, old.kind) for old in a[len(b) :])
    yield from ((None, new, new.kind) for new in b[len(a) :])


def _change(old: Unit, new: Unit, costs: Costs) -> tuple[Kind | None, float]:
    """Give the kind of difference if one is read as the other, and its cost in the search."""
    if old is new:
        return None, 0
    if old.role != new.role and not (old.key in _SLASH_AND_BAR and new.key in _SLASH_AND_BAR):
        return None, inf
    a, b = old.piece, new.piece
    kind: Kind | None
    if a.text == b.text or old.key == new.key:
        kind = None if a.alphabet == b.alphabet else "font"
    elif a.text in _DOTS and _same_dots(a, b):
        kind = None
    elif b.text in VARIANTS.get(a.text, ()):
        kind = "variant"
    elif b.text in LOOK_ALIKES.get(a.text, ()):
        kind = "look-alike"
    else:
        # A wrong symbol costs no less than to drop the right one or to add it, so no guess pays.
        kind = old.kind if costs[old.kind] >= costs[new.kind] else new.kind
    return kind, (costs[kind] if kind else 0) + (0 if old.inside == new.inside else _OTHER_GROUP)


def _same_dots(a: Piece, b: Piece) -> bool:
    return a.text in _DOTS and b.text in _DOTS and EITHER_DOTS in (a.text, b.text)
