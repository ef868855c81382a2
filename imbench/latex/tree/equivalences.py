"""The steps after reading, which give one tree to spellings that a reader takes as the same."""

import re
from collections.abc import Callable
from functools import lru_cache, partial

from imbench.latex.commands import SYMBOLS
from imbench.latex.tokens import commands
from imbench.latex.tree.atoms import (
    BETWEEN,
    CLOSE,
    MOVED_SLASH,
    NO_BASE,
    PARTED,
    SUB,
    SUP,
    Font,
    Piece,
    Tree,
    construct,
    symbol,
)
from imbench.latex.tree.marks import mark_leaders

_ACCENT, _STACK, _NOT = (
    Piece("accent{", symbol=False),
    Piece("stack{", symbol=False),
    Piece(r"\not"),
)

_RUNS = {
    ("|", "|"): r"\|",
    ("/", "/"): r"\|",
    (".",) * 3: r"\ldots",
    (r"\cdot",) * 3: r"\cdots",
    ("<", "<"): r"\ll",
    (r"\ll", "<"): r"\lll",
    (">", ">"): r"\gg",
    (r"\gg", ">"): r"\ggg",
    (r"\int", r"\int"): r"\iint",
    (r"\int", r"\iint"): r"\iiint",
    (r"\iint", r"\int"): r"\iiint",
    (r"\oint", r"\oint"): r"\oiint",
    (r"\iiint", r"\int"): r"\iiiint",
}
"""Side by side, these are one symbol."""
_RUN_ENDS = {run[-1] for run in _RUNS}
_STACKED = {
    (r"\triangle", "="): r"\triangleq",
    (r"\Delta", "="): r"\triangleq",
    (r"\circ", "="): r"\circeq",
    (r"\sim", "="): r"\cong",
    (r"\sim", "-"): r"\simeq",
    ("<", r"\sim"): r"\lesssim",
    (">", r"\sim"): r"\gtrsim",
    ("<", ">"): r"\lessgtr",
    (">", "<"): r"\gtrless",
}
"""With the first set over the second, these are one symbol."""
_AS_ACCENT = {
    ("over", r"\frown"): (r"\overparen",),
    ("over", r"\smallfrown"): (r"\overparen",),
    ("over", "\N{ARC}"): (r"\overparen",),
    ("under", r"\smile"): (r"\underparen",),
    ("over", r"\rightarrow"): (r"\vec", r"\overrightarrow"),
    ("over", r"\longrightarrow"): (r"\overrightarrow",),
    ("over", r"\leftarrow"): (r"\overleftarrow",),
    ("over", r"\leftrightarrow"): (r"\overleftrightarrow",),
    ("over", r"\rightharpoonup"): (r"\overrightharpoon",),
    ("over", r"\sim"): (r"\tilde", r"\widetilde"),
    ("over", r"\wedge"): (r"\hat", r"\widehat"),
    ("over", r"\circ"): (r"\mathring",),
    ("over", r"\cdot"): (r"\dot",),
    ("over", "."): (r"\dot",),
}
"""Set over or under a base, these are accents. The last one is for a base of several symbols."""
_NARROW_ACCENTS = commands(
    "hat check tilde acute grave dot ddot dddot ddddot breve bar vec mathring"
)
"""These do not stretch, so they look nearly the same with or without a subscript under them."""
_NEVER_STRUCK = frozenset("0123456789)]/") | commands("} rangle")

# These are for the texts of a script's pieces, joined.
_NUMBER = r"[-+]?(?:\d+(?:[./]\d+)?|\\frac\{\d+\}\{\d+\})"
_PRIMES = re.compile(r"(?:\\prime)+")
_POWER = re.compile(rf"(?:\\prime)*(?:{_NUMBER})?")
_CHARGE = re.compile(r"\d*[-+]")


def _text(tree: Tree) -> str:
    return "".join([piece.text for piece in tree])


def _end(tree: Tree, start: int) -> int:
    """Return the place after the symbol or the group that is at `start`."""
    depth = 0
    for at in range(start, len(tree)):
        depth += tree[at].opens - (tree[at] == CLOSE)
        if depth <= 0:
            return at + 1
    return len(tree)


def _start(pieces: list[Piece], end: int) -> int:
    """Return the place of the symbol or the group that is just before `end`."""
    depth = 0
    for at in reversed(range(end)):
        depth += (pieces[at] == CLOSE) - pieces[at].opens
        if depth <= 0:
            return at
    return 0


def _keep_gaps_between_numbers(tree: Tree) -> Tree:
    return tuple(
        piece
        for at, piece in enumerate(tree)
        if piece != PARTED
        or (
            re.search(r"\d\.?$", "".join(p.text[-1:] for p in tree[max(0, at - 2) : at]))
            and re.match(r"\.?\d", _text(tree[at + 1 : at + 3]))
        )
    )


def _strike_with_slashes(tree: Tree) -> Tree:
    r"""Read `k\!\!\!/` as `\not k`. After a number, a bracket or a script it is a quotient."""
    done: list[Piece] = []
    for piece in tree:
        if piece.text != MOVED_SLASH:
            done.append(piece)
            continue
        at = _start(done, len(done))
        if done and (
            done[at] == _ACCENT or (done[at].symbol and done[at].text not in _NEVER_STRUCK)
        ):
            done.insert(at, _NOT)
        else:
            done.append(piece._replace(text="/"))
    return tuple(done)


def _rewrite_groups(rules: dict[Piece, Callable[[Tree, Tree], Tree]], tree: Tree) -> Tree:
    """Replace groups, the inner ones first. A rule is given a group and the piece that follows."""
    done: list[Piece] = []
    starts: list[int] = []
    for at, piece in enumerate(tree):
        done.append(piece)
        if piece.symbol:
            continue
        if piece == CLOSE:
            if starts and (rule := rules.get(done[(start := starts.pop())])):
                done[start:] = rule(tuple(done[start:]), tree[at + 1 : at + 2])
        elif piece.opens:
            starts.append(len(done) - 1)
    return tuple(done)


def _parts(group: Tree) -> list[Tree]:
    """Undo `construct`."""
    parts: list[Tree] = []
    start = at = 1
    while at < len(group):
        if group[at] in (BETWEEN, CLOSE):
            parts.append(group[start:at])
            start = at + 1
        at = _end(group, at)
    return parts


def _stack_as_symbol(group: Tree, following: Tree) -> Tree:
    r"""Read `\overset{\frown}{PQ}` as an accent, and `\stackrel{<}{\sim}` as `\lesssim`."""
    base, under, over = _parts(group)
    if len(under + over) != 1:
        return group
    mark = (under + over)[0].text
    if name := _STACKED.get((mark, _text(base)) if over else (_text(base), mark)):
        return (base[0]._replace(text=name),)
    if accents := _AS_ACCENT.get(("over" if over else "under", mark)):
        accent = accents[0 if _symbol_with_subscript(base) else -1]
        return _accent_on_symbol(construct("accent", (Piece(accent),), base), following)
    return group


def _symbol_with_subscript(tree: Tree) -> tuple[Tree, Tree] | None:
    """Split one symbol, perhaps accented, from its subscript if it has one. Give None for more."""
    if not tree or not (tree[0].symbol or tree[0] == _ACCENT):
        return None
    end = _end(tree, 0)
    alone = end == len(tree) or (tree[end] == SUB and _end(tree, end) == len(tree))
    return (tree[:end], tree[end:]) if alone else None


def _accent_on_symbol(group: Tree, following: Tree) -> Tree:
    r"""Read `\hat{a_i}` as `\hat{a}_i`, and `\slashed{k}` as `\not k`."""
    mark, split = group[1], _symbol_with_subscript(group[3:-1])
    if not split or (split[1] and following == (SUB,)):
        return group
    if mark.text == r"\slashed":
        return (_NOT, *split[0], *split[1])
    if mark.text in _NARROW_ACCENTS:
        return (*construct("accent", (mark,), split[0]), *split[1])
    return group


def _without_empty_script(group: Tree, _: Tree) -> Tree:
    """Read `y^{^*}` as `y^*`, and `f^{{}'2}` as `f'^2`. The inner script only makes it smaller."""
    if group[1:3] != (NO_BASE, group[0]):
        return group
    end = _end(group, 2)
    if end == len(group) - 1 or _PRIMES.fullmatch(_text(group[3 : end - 1])):
        return (*group[2 : end - 1], *group[end:])
    return group


def _close_staggers(tree: Tree) -> Tree:
    """Read `{R_0}^2` as `R_0^2`, and `{x'}_i` as `x'_i`. Tensor indices keep their stagger."""
    done: list[Piece] = []
    at = 0
    while at < len(tree):
        piece, at = tree[at], at + 1
        if piece == NO_BASE and done[-1:] == [CLOSE]:
            start, end = _start(done, len(done)), _end(tree, at)
            before = _start(done, start)
            # A third script in a row shows that these are indices.
            alone = done[before] != NO_BASE and tree[end : end + 1] not in ((NO_BASE,), (SUP,))
            if alone and (joined := _joined(done[before], tuple(done[start:]), tree[at:end])):
                done[start:], at = joined, end
                continue
        done.append(piece)
    return tuple(done)


def _joined(before: Piece, first: Tree, second: Tree) -> Tree:
    """Return two scripts as those of one base, or nothing if their stagger has a meaning."""
    sides, one, two = first[:1] + second[:1], _text(first[1:-1]), _text(second[1:-1])
    if sides == (SUB, SUP):
        is_molecule = one.isdigit() and (before.alphabet == "upright" or before.text in (")", "]"))
        if _POWER.fullmatch(two) or (is_molecule and _CHARGE.fullmatch(two)):
            return first + second
    elif _PRIMES.fullmatch(one):
        if sides == (SUP, SUB) and before != SUB:
            return second + first
        if sides == (SUP, SUP) and _POWER.fullmatch(two):
            return first[:-1] + second[1:]
    return ()


def _join_runs(tree: Tree) -> Tree:
    done: list[Piece] = []
    for piece in tree:
        done.append(piece)
        if piece.text in _RUN_ENDS:
            for size in 2, 3:
                name = _RUNS.get(tuple([last.text for last in done[-size:]]))
                if name and done[-2].alphabet == piece.alphabet:
                    done[-size:] = [Piece(name, piece.alphabet)]
                    break
    return tuple(done)


def _join_struck(tree: Tree) -> Tree:
    done: list[Piece] = []
    for piece in tree:
        if piece.symbol and done and done[-1].text == _NOT.text:
            done[-1] = piece._replace(text=rf"\not {piece.text}")
        else:
            done.append(piece)
    return tuple(done)


_STEPS: tuple[tuple[str, Callable[[Tree], Tree]], ...] = (
    (re.escape(PARTED.text), _keep_gaps_between_numbers),
    (MOVED_SLASH, _strike_with_slashes),
    (r"\{ \{\} [_^]", partial(_rewrite_groups, dict.fromkeys((SUB, SUP), _without_empty_script))),
    (r"stack\{", partial(_rewrite_groups, {_STACK: _stack_as_symbol})),
    (
        r"accent\{ (?:\\slashed|\S+ \}\{ (?:accent\{|\S+ _\{))",
        partial(_rewrite_groups, {_ACCENT: _accent_on_symbol}),
    ),
    (r"\} \{\}", _close_staggers),
    ("|".join(re.escape(" ".join(run) + " ") for run in _RUNS), _join_runs),
    (r"\\not ", _join_struck),
    (r"dots (?:\. |\\cdot )*\S*dots ", mark_leaders),
)
"""Few formulas need any step, so each has a pattern that finds its work in the pieces' texts."""
_SEARCHES = [(re.compile(pattern).search, step) for pattern, step in _STEPS]


def apply_equivalences(tree: Tree) -> Tree:
    """Take every step, in order."""
    texts = ""
    for has_work, step in _SEARCHES:
        texts = texts or " ".join([piece.text for piece in tree]) + " "
        if has_work(texts):
            tree, texts = step(tree), ""
    return tree


def without_upright(tree: Tree) -> Tree:
    """Give each upright or italic symbol the alphabet that it has in plain mathematics."""
    return tuple(map(_as_handwritten, tree))


@lru_cache(maxsize=4096)
def _as_handwritten(piece: Piece) -> Piece:
    text = {"hyphen": "-"}.get(piece.text, piece.text)
    if (slanted := re.sub(r"^\\up", r"\\", text)) in SYMBOLS:
        text = slanted
    if piece.alphabet.removeprefix("bold ") not in ("upright", "italic"):
        return piece._replace(text=text)
    font = Font(heavy=piece.alphabet.startswith("bold"))
    return symbol(text.removeprefix("\\not "), font)._replace(text=text)
