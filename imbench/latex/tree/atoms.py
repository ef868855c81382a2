"""Symbols with their alphabets and scripts, and how they are written out as a tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from imbench.latex.commands import CAPITAL_GREEK


class Piece(NamedTuple):
    text: str
    alphabet: str = ""
    symbol: bool = True
    """This is false for the brackets that mark the arrangement, such as a script's."""

    @property
    def opens(self) -> bool:
        """Tell whether this starts a group that `CLOSE` ends."""
        return not self.symbol and self.text.endswith("{") and self != BETWEEN


Tree = tuple[Piece, ...]
"""A tree written out in reading order. Equal trees show the same formula."""

CLOSE, BETWEEN = Piece("}", symbol=False), Piece("}{", symbol=False)
TABLE, CELL, ROW = (Piece(text, symbol=False) for text in ("table{", "&", "\\\\"))
UNREAD = Piece("unread{", symbol=False)
"""This opens the tokens from an unknown command to the end of its group."""
UNKNOWN = "unknown"
"""A lenient reading gives an unknown command this for its alphabet."""
EITHER_DOTS = r"\dots"
"""These are low or centred, depending on the packages, and so match either."""
PRIME = r"\prime"
NO_BASE, _GROUP_BASE = Piece("{}", symbol=False), Piece("{...}", symbol=False)
SUB, SUP = Piece("_{", symbol=False), Piece("^{", symbol=False)
PARTED = Piece(r"\quad", symbol=False)
"""This stands between two numbers that a wide gap or an alignment point keeps apart."""
MOVED_SLASH = "moved slash"
"""This is a slash that is printed over what comes before it. It is in no finished tree."""
_LEFT_BRACES = ((Piece(r"\{"),), (Piece(r"\{", "bold"),))


@dataclass(slots=True)
class Atom:
    """This is a symbol or a construct with its scripts. Atoms are shared, so never change one."""

    body: Tree
    """This is empty for scripts that have no base."""
    sub: Tree = ()
    sup: Tree = ()
    operator: bool = False
    """What is set over or under an operator counts as its scripts."""
    accented: bool = False
    """TeX takes the braces off a lone accented symbol, with its scripts."""
    after_gap: bool = False
    stack: tuple[Tree, Tree, Tree] | None = None
    """If something is set under or over a base, these are the base, under and over."""
    as_lines: "list[Atom] | None" = None
    """A table is read as these lines after a lone left brace, where `&` only aligns."""
    is_lines: bool = False
    """It is a table of one column without rules, whose lines join those around it."""

    @property
    def is_letter(self) -> bool:
        return len(self.body) == 1 and self.body[0].text.isalpha()


def construct(name: str, *parts: Tree) -> Tree:
    tree: Tree = (Piece(name + "{", "", False), *parts[0])
    for part in parts[1:]:
        tree += (BETWEEN, *part)
    return (*tree, CLOSE)


def with_scripts(base: list[Atom], sub: Tree, sup: Tree, *, after_gap: bool = False) -> list[Atom]:
    """Scripts belong to the last symbol of their base, whatever braces it is in."""
    if not (sub or sup):
        return base
    if not base:
        return [Atom((), sub, sup, after_gap=after_gap)]
    last = base[-1]
    if not (last.sub or last.sup):
        base[-1] = _changed(last, sub, sup, last.operator)
    elif last.sup and not sub and (_only_marks(last.sup) or _only_marks(sup)):
        # {x'}^2 and {a^i}^\dagger read as x'^2 and a^{i\dagger}.
        base.append(Atom((), sub, sup))
    elif (sub and last.sub) or (sup and last.sup):
        # In {x^2}^3 the 3 is higher than the 2.
        base.append(Atom((_GROUP_BASE,), sub, sup))
    elif last.operator or (last.accented and len(base) == 1):
        base[-1] = _changed(last, last.sub + sub, last.sup + sup, last.operator)
    else:
        # In {T^a}_b the b comes after the a.
        base.append(Atom((), sub, sup))
    return base


def as_operator(atom: Atom) -> Atom:
    return _changed(atom, atom.sub, atom.sup, True)


def _changed(atom: Atom, sub: Tree, sup: Tree, operator: bool) -> Atom:
    # This is several times quicker than `dataclasses.replace`.
    others = atom.accented, atom.after_gap, atom.stack, atom.as_lines, atom.is_lines
    return Atom(atom.body, sub, sup, operator, *others)


def _only_marks(script: Tree) -> bool:
    return all(piece.text in (PRIME, "*", r"\dagger") for piece in script)


def flatten(atoms: Sequence[Atom], *, attached: bool = False) -> Tree:
    """Write atoms out as a tree. `attached` says that scripts without a base are dealt with."""
    pieces: list[Piece] = []
    for atom in atoms:
        if (not atom.body or atom.as_lines) and not attached:
            return flatten(_attach_loose_scripts(atoms), attached=True)
        pieces += atom.body or [NO_BASE]
        if atom.sub:
            pieces += (SUB, *atom.sub, CLOSE)
        if atom.sup:
            pieces += (SUP, *atom.sup, CLOSE)
    return tuple(pieces)


def _attach_loose_scripts(atoms: Sequence[Atom]) -> list[Atom]:
    r"""`x{}^2` shows `x^2`, and `x^a{}^b` shows `x^{ab}`."""
    row: list[Atom] = []
    for i, atom in enumerate(atoms):
        if atom.as_lines and _is_behind_lone_brace(atoms, i):
            row += atom.as_lines
            continue
        if atom.body or not row:
            row.append(atom)
            continue
        last = row[-1]
        # Here a gap is all that tells A\,{}^tB from A^tB.
        leads = atom.after_gap and i + 1 < len(atoms) and atoms[i + 1].is_letter
        if (leads and last.is_letter) or (
            (last.sub or last.sup) and ((last.sub or atom.sub) and (last.sup or atom.sup))
        ):
            row.append(atom)
        else:
            row[-1] = Atom(last.body, last.sub + atom.sub, last.sup + atom.sup)
    return row


def _is_behind_lone_brace(atoms: Sequence[Atom], i: int) -> bool:
    if not i or atoms[i].sub or atoms[i].sup or atoms[i - 1].body[:1] not in _LEFT_BRACES:
        return False
    for atom in atoms[i + 1 :]:
        if atom.body and atom.body[0].text in (r"\{", r"\}"):
            return atom.body[0].text == r"\{"
    return True


WHITE = "white"
"""A symbol in white ink has this for its alphabet."""
_TEXT_GLYPHS = {"-": "hyphen", "'": "apostrophe", "<": "¡", ">": "¿", "|": "em dash"}


class Font(NamedTuple):
    """This is the font state that TeX saves and restores with each group."""

    math: bool = True
    alphabet: str = ""
    """The math alphabet that a command has chosen."""
    heavy: bool = False
    """The current formula is in the bold math version."""
    heavy_next: bool = False
    r"""Formulas that start inside it are bold. `\boldmath` does not change its own formula."""
    family: str = "roman"
    series: str = "medium"
    shape: str = "upright"
    white: bool = False

    def new_formula(self) -> "Font":
        return self._replace(math=True, alphabet="", heavy=self.heavy_next)

    def text_changed(self, changes: str) -> "Font":
        font = self
        for change in changes.split():
            if change == "reset":
                font = font._replace(family="roman", series="medium", shape="upright")
            elif change in ("roman", "sans", "typewriter"):
                font = font._replace(family=change)
            elif change in ("bold", "medium"):
                font = font._replace(series=change)
            elif change == "emphasis":
                font = font._replace(shape="italic" if font.shape == "upright" else "upright")
            else:
                font = font._replace(shape=change)
        return font


@cache
def symbol(name: str, font: Font) -> Piece:
    if font.white:
        return Piece(name, WHITE)
    if not name.isascii():
        # LaTeX has no name for it, and no italic that would tell maths from text.
        bold = font.heavy or font.alphabet == "bold upright" if font.math else font.series == "bold"
        return Piece(name, _weighted("", bold))
    letter = len(name) == 1 and name.isalpha()
    changes = letter or name.isdigit() or name in CAPITAL_GREEK
    if not font.math:
        look = " ".join(
            word for word in (font.family, font.shape) if word not in ("roman", "upright")
        )
        alphabet = (look or "upright") if changes else ""
        return Piece(_TEXT_GLYPHS.get(name, name), _weighted(alphabet, font.series == "bold"))
    alphabet = font.alphabet
    if name.startswith(r"\var") and f"\\{name[4:]}" in CAPITAL_GREEK:
        name, alphabet = f"\\{name[4:]}", "italic"
    elif not changes:
        alphabet = ""
    elif alphabet == "normal":
        alphabet = "old-style" if name.isdigit() else "italic"
    elif not alphabet:
        alphabet = "italic" if letter else "upright"
    has_bold = alphabet not in ("blackboard", "script", "typewriter") and "bold" not in alphabet
    return Piece(name, _weighted(alphabet, font.heavy and has_bold))


def _weighted(alphabet: str, bold: bool) -> str:
    return f"bold {alphabet}".strip() if bold else alphabet
