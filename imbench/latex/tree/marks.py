"""Finding equation numbers and a final stop, which belong to the page and not the formula."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import dropwhile, groupby

import msgspec

from imbench.latex.tokens import Cursor, commands
from imbench.latex.tree.atoms import CELL, CLOSE, EITHER_DOTS, PRIME, ROW, TABLE, Piece, Tree

NUMBER_STARTS = Piece("number", symbol=False)
"""The reader puts this before what may be an equation number. It is in no finished tree."""
WIDE_GAPS = commands("quad qquad hspace hskip hfill hfil")
SMALL_GAPS_IN_A_WIDE_ONE = 3

_SIGNS = r"\\(?:ast|star|bigstar|d?dag(?:ger)?)"
_UNSEEN = re.compile(
    r"\\(?:text(?:rm)?|mathrm|mbox|rm|left|right|[bB]ig+[lr]?|q?quad|nonumber|notag"
    r"|label\{[^{}]*\})|(\\\\)|\\[,; ]|[{}~$]"
)
_NUMBER = rf"\((?:(?:(?:[A-Z]|[IVX]+)[.-]?)?\d[\d.-]*[a-h]?'?|(?:\*|{_SIGNS})+)\)[.,]?"
_NUMBER_AHEAD = re.compile(rf"{_NUMBER}(?:\\\\|\\end|\\cr|$)")
# Set as mathematics, these would be variables.
_ROMAN_NUMBER_AHEAD = re.compile(r"\\text\{\((?:[ivx]+|[IVX]+)\)\}(?:\\\\|\\end|$)")
_LOOK_AHEAD = 64
# A tag that holds more than a short label says something, and may be a second answer.
_LABEL = re.compile(rf"(?:[][\w.,*'()-]|{_SIGNS}){{0,14}}")
_IN_A_LABEL = {"hyphen": "-", "apostrophe": "'", PRIME: "'", r"\textcircled": ""}
_DOTS = {".": 1, r"\cdot": 1, r"\ldots": 3, r"\cdots": 3, EITHER_DOTS: 3}
_DOTS_IN_A_LEADER = 6
_CONTINUED = frozenset("+-=") | commands("times pm mp")
"""After one of these, dots stand for more terms."""
_STOPS = (".", ",", "\N{IDEOGRAPHIC FULL STOP}")
# Few pieces are distinct, so it is quicker to look them up than to convert each.
_pack_piece = lru_cache(maxsize=4096)(msgspec.msgpack.encode)
_unpack_piece = lru_cache(maxsize=4096)(msgspec.msgpack.Decoder(Piece).decode)


@dataclass(frozen=True, slots=True)
class Parse:
    """This is a parsed formula. `whole` has its equation numbers, and `body` does not."""

    whole: Tree = ()
    body: Tree = ()
    numbers: tuple[str, ...] = ()
    faults: int = 0
    """This counts errors of syntax that need no TeX to see, such as an unclosed brace."""

    def to_bytes(self) -> bytes:
        trees = (list(map(_pack_piece, tree)) for tree in (self.whole, self.body))
        return msgspec.msgpack.encode((*trees, self.numbers, self.faults))

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Parse":
        *trees, numbers, faults = msgspec.msgpack.decode(packed)
        whole, body = (tuple(map(_unpack_piece, tree)) for tree in trees)
        return cls(whole, body, tuple(numbers), faults)


def number_is_next(tokens: Cursor) -> bool:
    """Tell whether the next tokens are a number in brackets that ends its line."""
    ahead = tokens.ahead(_LOOK_AHEAD)
    if ")" not in ahead:
        return False
    seen = _UNSEEN.sub(lambda found: found[1] or "", ahead)
    # The text ahead may stop short of the formula's end.
    seen += "" if tokens.ends_within(_LOOK_AHEAD) else "?"
    return bool(_NUMBER_AHEAD.match(seen) or _ROMAN_NUMBER_AHEAD.match(ahead))


def mark_leaders(tree: Tree) -> Tree:
    """Make two or more sets of dots part of the equation number that they lead to."""
    done: list[Piece] = []
    at = 0
    for are_dots, group in groupby(tree, _is_dot):
        run = list(group)
        at += len(run)
        if are_dots and done and sum(_DOTS[dot.text] for dot in run) >= _DOTS_IN_A_LEADER:
            if done[-1].text not in _CONTINUED and _is_number(tree[at : at + _LOOK_AHEAD]):
                done.append(NUMBER_STARTS)
        elif done and run[0] == NUMBER_STARTS and _ends_with_leader(done):
            del run[0]
        done += run
    return tuple(done)


def _is_dot(piece: Piece) -> bool:
    return piece.text in _DOTS


def _ends_with_leader(pieces: list[Piece]) -> bool:
    return _is_dot(pieces[-1]) and next(dropwhile(_is_dot, reversed(pieces)), None) == NUMBER_STARTS


def _is_number(ahead: Tree) -> bool:
    """Tell whether the rest of the line is a number in brackets or in a circle."""
    shown = _rest_of_cell(ahead, int(ahead[:1] == (NUMBER_STARTS,)))
    circled = any(piece.text == r"\textcircled" for piece in shown[:2])
    return bool(re.fullmatch(r"\d+[.,]?" if circled else _NUMBER, _label(shown)))


def _label(shown: Tree) -> str:
    return "".join(_IN_A_LABEL.get(part.text, part.text) for part in shown if part.symbol)


def take_marks_apart(tree: Tree, faults: int) -> Parse:
    """Separate the equation numbers and a final stop from the rest of the tree."""
    if NUMBER_STARTS not in tree:
        body = _without_stop(tree)
        return Parse(body, body, (), faults)
    kept: list[Piece] = []
    numbers: list[str] = []
    around: list[Piece] = []
    at = 0
    while at < len(tree):
        piece, at = tree[at], at + 1
        if piece != NUMBER_STARTS:
            kept.append(piece)
            if piece == CLOSE:
                del around[-1:]
            elif piece.opens:
                around.append(piece)
        # In a script, as in `R^{\quad(1)}`, or alone in its cell, it is mathematics.
        elif kept and _follows_content(kept[-1]) and all(outer == TABLE for outer in around):
            shown = _rest_of_cell(tree, at)
            label = _label(tuple(dropwhile(_is_dot, shown)))
            if _LABEL.fullmatch(label) and not _is_arranged(shown):
                numbers.append(label.strip("().,"))
                at += len(shown)
    whole = _without_stop(tuple(piece for piece in tree if piece != NUMBER_STARTS))
    return Parse(whole, _without_stop(tuple(kept)), tuple(numbers), faults)


def _is_arranged(label: Tree) -> bool:
    """Tell whether it has a fraction, a script or the like, other than a prime or an accent."""
    marked = any(piece.text in (PRIME, "*", "accent{") for piece in label)
    return sum(piece.opens for piece in label) > marked


def _rest_of_cell(tree: Tree, start: int) -> Tree:
    depth = 0
    for at in range(start, len(tree)):
        piece = tree[at]
        if piece == NUMBER_STARTS or (not depth and piece in (CELL, ROW, CLOSE)):
            return tree[start:at]
        depth += piece.opens - (piece == CLOSE)
    return tree[start:]


def _without_stop(tree: Tree) -> Tree:
    """Take off one final full stop or comma, which may be on the last line of a table."""
    end = len(tree)
    while tree[end - 2 : end] == (ROW, CLOSE):
        end -= 2
    if end < 2 or tree[end - 1].text not in _STOPS or not _follows_content(tree[end - 2]):
        return tree
    return tree[: end - 1] + tree[end:]


def _follows_content(before: Piece) -> bool:
    return before not in (TABLE, ROW, CELL)
