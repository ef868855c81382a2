"""Finding the cheapest edits that turn one tree into another, and listing them for a reader."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from imbench.latex.commands import ACCENTS, BOXED_ACCENTS, TEXT_ACCENTS
from imbench.latex.tokens import commands
from imbench.latex.tree import Piece, Tree
from imbench.latex.tree.atoms import (
    BETWEEN,
    CLOSE,
    EITHER_DOTS,
    NO_BASE,
    ROW,
    TABLE,
    UNKNOWN,
    UNREAD,
)
from imbench.metrics.trees.costs import COSTS, LOOK_ALIKES, SHORT, VARIANTS, Costs, Kind

_ANCHOR = 4
"""So many equal pieces in a row are taken to belong together, without a search."""
_LARGEST_SEARCH = 900
_SYNTAX = frozenset("_^&{}")
"""As symbols these come from text that was not parsed, and must not read as arrangement."""
_LINES = (TABLE, ROW)
_DOTS = (EITHER_DOTS, r"\ldots", r"\cdots")
_ACCENTS = ACCENTS | BOXED_ACCENTS | TEXT_ACCENTS
_PUNCTUATION = frozenset("()[],;.:") | commands("{ } langle rangle ldots cdots dots")
_LETTERS = commands(
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega ell hbar"
)


class Difference(NamedTuple):
    expected: str
    """This is what the reference shows. It is empty where the prediction adds something."""
    got: str
    kind: Kind
    cost: float
    written: str = ""
    """What only one side has is also spelt as part of a formula, with its braces."""
    joins: bool = False
    """If true, that follows straight on from what the last difference has on the same side."""


class _Unit(NamedTuple):
    piece: Piece
    kind: Kind
    """This is the kind of difference that it makes if it is wrong, missing or extra."""
    inside: str = ""
    """This opens the group that a bracket ends or divides."""


_Step = tuple[_Unit | None, _Unit | None, Kind] | None
"""None stands for a stretch that is equal."""


def are_equal(expected: Tree, got: Tree) -> bool:
    r"""Tell whether two trees are the same, where `\dots` stands for low or centred dots."""
    if expected == got or len(expected) != len(got):
        return expected == got
    return all(a == b or _same_dots(a, b) for a, b in zip(expected, got, strict=True))


def find_differences(expected: Tree, got: Tree, costs: Costs = COSTS) -> list[Difference]:
    """List the differences in reading order."""
    scale = 1 + SHORT / max(1, sum([piece.symbol for piece in expected]))
    found: list[Difference] = []
    seen: Counter[object] = Counter()
    # The end of a group that is missing or extra as a whole is listed with its start.
    starts: dict[bool, list[int]] = {True: [], False: []}
    side: bool | None = None
    for step in _steps(_units(expected), _units(got), costs):
        if step is None:
            side = None
            continue
        old, new, kind = step
        cost = costs[kind] * scale
        # The nth misreading of one symbol costs 1 / n as much. What is added costs in full.
        key = kind if kind == "font" else old and old.piece.symbol and (old.piece.text, kind)
        if key:
            seen[key] += 1
            cost /= seen[key]
        alone = None if old and new else old or new
        before, side = side, None if alone is None else alone is old
        joins, written = side is not None and side == before, _written(alone)
        if alone:
            opened = starts[alone is old]
            if alone.piece in (CLOSE, BETWEEN) and opened:
                start = opened.pop() if alone.piece == CLOSE else opened[-1]
                found[start] = found[start]._replace(cost=found[start].cost + cost)
                if joins:
                    found[-1] = found[-1]._replace(written=f"{found[-1].written} {written}")
                else:
                    side = None
                continue
            if alone.kind == "accent" or alone.piece.opens:
                opened.append(len(found))
        found.append(Difference(*_names(old, new), kind, cost, written, joins))
    return found


def _units(tree: Tree) -> list[_Unit]:
    units: list[_Unit] = []
    around = [""]
    for piece in tree:
        if piece.symbol:
            units.append(_symbol_unit(piece, "_{" in around))
            continue
        inside = around[-1]
        unit, opens = _bracket_unit(piece, inside)
        if opens:
            around.append(piece.text)
        elif piece == CLOSE:
            del around[max(1, len(around) - 1) :]
            # The last row of a table needs no break.
            if inside == TABLE.text and units[-1].piece == ROW:
                units.pop()
        if unit:
            units.append(unit)
    return units


@lru_cache(maxsize=4096)
def _bracket_unit(piece: Piece, inside: str) -> tuple[_Unit | None, bool]:
    """Return the unit, and whether it opens a group. An accent has only its mark and its end."""
    if piece.text == "accent{" or (inside == "accent{" and piece == BETWEEN):
        return None, piece.opens
    is_break = piece in _LINES or (inside == TABLE.text and piece == CLOSE)
    return _Unit(piece, "line break" if is_break else "arrangement", inside), piece.opens


@lru_cache(maxsize=4096)
def _symbol_unit(piece: Piece, in_subscript: bool) -> _Unit:
    kind = _kind_of(piece.text)
    return _Unit(piece, "index" if kind == "letter" and in_subscript else kind)


def _kind_of(symbol: str) -> Kind:
    if symbol.isdigit():
        return "digit"
    if symbol.isalpha() or re.sub(r"\\(?:var|up(?!s))", r"\\", symbol.lower()) in _LETTERS:
        return "letter"
    if symbol in _PUNCTUATION:
        return "punctuation"
    return "accent" if symbol in _ACCENTS else "operator"


def _steps(a: Sequence[_Unit], b: Sequence[_Unit], costs: Costs) -> Iterator[_Step]:
    """Find long equal stretches quickly, and search for the cheapest edits between them."""
    numbers: dict[str, int] = {}
    texts = ([numbers.setdefault(u.piece.text, len(numbers)) for u in side] for side in (a, b))
    blocks = Levenshtein.editops(*texts).as_matching_blocks()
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
                pairs = zip(olds, news, strict=True)
                yield from ((old, new, "font") for old, new in pairs if old.piece != new.piece)
            if equal.size:
                yield None
        start = end + 1


def _cheapest(a: Sequence[_Unit], b: Sequence[_Unit], costs: Costs) -> list[_Step]:
    if not (a and b) or len(a) * len(b) > _LARGEST_SEARCH:
        shared = min(len(a), len(b))
        changes = ((old, new, _change(old, new, costs)) for old, new in zip(a, b, strict=False))
        return [
            *((old, new, kind) if kind else None for old, new, kind in changes),
            *((old, None, old.kind) for old in a[shared:]),
            *((None, new, new.kind) for new in b[shared:]),
        ]
    adding = [costs[new.kind] for new in b]
    table = [[0.0, *accumulate(adding)]]
    for old in a:
        above, dropping = table[-1], costs[old.kind]
        row = [above[0] + dropping]
        for j, new in enumerate(b):
            kind = _change(old, new, costs)
            changing = above[j] + (costs[kind] if kind else 0)
            row.append(min(changing, above[j + 1] + dropping, row[j] + adding[j]))
        table.append(row)
    steps: list[_Step] = []
    i, j = len(a), len(b)
    while i or j:
        kind = _change(a[i - 1], b[j - 1], costs) if i and j else None
        if i and j and table[i][j] == table[i - 1][j - 1] + (costs[kind] if kind else 0):
            i, j = i - 1, j - 1
            steps.append((a[i], b[j], kind) if kind else None)
        elif i and table[i][j] == table[i - 1][j] + costs[a[i - 1].kind]:
            i -= 1
            steps.append((a[i], None, a[i].kind))
        else:
            j -= 1
            steps.append((None, b[j], b[j].kind))
    return steps[::-1]


def _change(old: _Unit, new: _Unit, costs: Costs) -> Kind | None:
    """A wrong symbol costs no less than to drop the right one or to add it, so no guess pays."""
    a, b = old.piece, new.piece
    if a.text == b.text:
        return None if a == b else "font"
    if a.text in _DOTS and _same_dots(a, b):
        return None
    if b.text in VARIANTS.get(a.text, ()):
        return "variant"
    if b.text in LOOK_ALIKES.get(a.text, ()):
        return "look-alike"
    return old.kind if costs[old.kind] >= costs[new.kind] else new.kind


def _same_dots(a: Piece, b: Piece) -> bool:
    return a.text in _DOTS and b.text in _DOTS and EITHER_DOTS in (a.text, b.text)


@lru_cache(maxsize=4096)
def _names(old: _Unit | None, new: _Unit | None) -> tuple[str, str]:
    """Name both sides, with their alphabets where nothing else would tell them apart."""
    if old and new and _name(old) == _name(new):
        return _name(old, usual=()), _name(new, usual=())
    return _name(old), _name(new)


def _name(unit: _Unit | None, usual: tuple[str, ...] | None = None) -> str:
    if unit is None:
        return ""
    piece, group = unit.piece, _group_name(unit.inside)
    if not piece.symbol:
        words = {CLOSE: f"end of {group}", BETWEEN: f"next part of {group}", NO_BASE: "empty base"}
        return words.get(piece, _group_name(piece.text))
    if piece.text in _SYNTAX:
        return f"the character {piece.text}"
    if usual is None:
        usual = (UNKNOWN, "italic" if piece.text.isalpha() else "upright")
    return piece.text if piece.alphabet in ("", *usual) else f"{piece.alphabet} {piece.text}"


def _group_name(opening: str) -> str:
    return "a part that cannot be parsed" if opening == UNREAD.text else opening.removesuffix("{")


def _written(unit: _Unit | None) -> str:
    if unit is None:
        return ""
    if unit.piece == UNREAD:
        return "{"
    return unit.piece.text + "{" if unit.kind == "accent" else unit.piece.text


LISTED_DIFFERENCES = 20
_SHORTEST_STRETCH = 3
_STRETCH_CHARACTERS = 300


class Listed(NamedTuple):
    expected: str
    got: str
    kind: str
    """This is a kind of difference, or `stretch` or `more` for several of them."""
    cost: float


def listed(differences: Sequence[Difference]) -> list[Listed]:
    """Keep the costliest, in reading order. A last entry stands for any others."""
    entries = list(_joined(differences))
    if len(entries) <= LISTED_DIFFERENCES:
        return entries
    places = sorted(range(len(entries)), key=lambda i: -entries[i].cost)
    kept, rest = places[: LISTED_DIFFERENCES - 1], places[LISTED_DIFFERENCES - 1 :]
    more = Listed("", f"and {len(rest):,} more", "more", sum(entries[i].cost for i in rest))
    return [*(entries[i] for i in sorted(kept)), more]


def _joined(differences: Sequence[Difference]) -> Iterator[Listed]:
    """Make one entry of each stretch that is missing or extra as a whole."""
    stretches: list[list[Difference]] = []
    for difference in differences:
        if not difference.joins:
            stretches.append([])
        stretches[-1].append(difference)
    for stretch in stretches:
        if len(stretch) < _SHORTEST_STRETCH:
            yield from (Listed(d.expected, d.got, d.kind, d.cost) for d in stretch)
            continue
        text = " ".join(d.written for d in stretch)
        if len(text) > _STRETCH_CHARACTERS:
            text = f"{text[:_STRETCH_CHARACTERS].rpartition(' ')[0]} \u2026"
        sides = (text, "") if stretch[0].expected else ("", text)
        yield Listed(*sides, "stretch", sum(d.cost for d in stretch))
