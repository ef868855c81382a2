"""The parser's core reads rows, groups, arguments and scripts. Handlers read the commands."""

import string
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from imbench.latex import commands as known
from imbench.latex.tokens import MAX_DEPTH, Cursor, commands
from imbench.latex.tree.arguments import ENDS, rest_of_row, skip_length_option
from imbench.latex.tree.atoms import (
    PRIME,
    UNKNOWN,
    UNREAD,
    Atom,
    Font,
    Piece,
    Tree,
    construct,
    flatten,
    symbol,
    with_scripts,
)
from imbench.latex.tree.marks import (
    NUMBER_STARTS,
    SMALL_GAPS_IN_A_WIDE_ONE,
    WIDE_GAPS,
    number_is_next,
)
from imbench.latex.tree.tables import Grid, lines_atoms, table_atoms

Handler = Callable[["Reader", str], list[Atom]]
"""Reads a command's arguments, and gives what the command shows."""

_SUPER, _SUB = ("^", r"\sp"), ("_", r"\sb")
_AFTER_BASE = frozenset({*_SUPER, *_SUB, "'", r"\limits", r"\nolimits"})
_FENCED = {r"\choose": ("(", ")"), r"\brack": ("[", "]"), r"\brace": (r"\{", r"\}")}
_INFIX = commands("over atop overwithdelims atopwithdelims") | set(_FENCED)
_AS_DELIMITER = {".": (), "<": (r"\langle",), ">": (r"\rangle",)}


class TooDeepError(Exception):
    """Groups nest deeper than `MAX_DEPTH`."""


def plain_symbols(handlers: Mapping[str, Handler]) -> frozenset[str]:
    """Return the tokens that only show one symbol. Most tokens do, so they have a quicker path."""
    named = {
        token
        for token, shown in known.SYMBOLS.items()
        if len(shown) == 1 and shown[0] not in known.LARGE_OPERATORS
    }
    characters = set(string.ascii_letters + string.digits + string.punctuation) - set("{~\\")
    return frozenset((named | characters) - {*handlers, *ENDS, *_INFIX, *_AFTER_BASE})


class _PlainAtoms(dict[str, Atom]):
    """This remembers the atom that each plain symbol gives in one font."""

    def __init__(self, font: Font) -> None:
        self.font = font

    def __missing__(self, token: str) -> Atom:
        self[token] = atom = Atom((symbol(known.SYMBOLS.get(token, (token,))[0], self.font),))
        return atom


_atoms_in = cache(_PlainAtoms)


class Reader:
    """This turns tokens into atoms. It only counts errors, as TeX decides what compiles."""

    def __init__(
        self,
        tokens: Sequence[str],
        handlers: Mapping[str, Handler],
        plain: frozenset[str],
        *,
        lenient: bool,
    ) -> None:
        self.tokens = Cursor(tokens)
        self.font = Font()
        self.tag: list[Atom] = []
        self.faults = 0
        self._handlers = handlers
        self._plain = plain
        self._lenient = lenient
        self._depth = 0

    def row(self, font: Font | None = None, until: str = "") -> list[Atom]:
        """Read a group up to the token that ends it. That token is left for the caller."""
        outer = self.font
        self.font = font = font or outer
        atoms: list[Atom] = []
        above: list[Atom] | None = None
        infix, gap, rest, atom_of = "", 0, self.tokens.rest, _atoms_in(font)
        plain = self._plain if self._depth < MAX_DEPTH else frozenset()
        while (token := rest[-1]) not in ENDS and token != until:
            if token in plain:
                atom, gap = atom_of[rest.pop()], 0
                if rest[-1] in _AFTER_BASE and font.math:
                    scripts = self._plain_scripts(atom_of) or self.read_scripts()
                    atom = Atom(atom.body, *scripts)
                atoms.append(atom)
                continue
            if token in _INFIX and above is None:
                infix, above, atoms = self.tokens.take(), atoms, []
                fences = self._fences(infix)
                continue
            if token == "$" and self.font.math:
                break
            loose = token in _AFTER_BASE and self.font.math
            base = [] if loose else self.item()
            if self.font is not font:
                font = self.font
                atom_of = _atoms_in(font)
            if rest[-1] in _AFTER_BASE and self.font.math:
                base = self.scripts(base, after_gap=gap > 0 or token in known.GAPS)
            if base:
                atoms += base
                gap = 0
            else:
                gap += token in known.GAPS
                wide = token in WIDE_GAPS or gap >= SMALL_GAPS_IN_A_WIDE_ONE
                if wide and number_is_next(self.tokens):
                    atoms.append(Atom((NUMBER_STARTS,)))
        self.font = outer
        if above is None:
            return atoms
        return [*fences[0], *stacked(above, atoms, ruled=infix.startswith(r"\over")), *fences[1]]

    def item(self) -> list[Atom]:
        """Read one token with its arguments, or one group."""
        token = self.tokens.rest.pop()
        if len(token) == 1 and token not in "{$~\\":
            return [Atom((symbol(token, self.font),))]
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise TooDeepError
        if token == "{":
            atoms = self.lines("}")
        elif handler := self._handlers.get(token):
            atoms = handler(self, token)
        elif token in known.SYMBOLS:
            atoms = self.symbols(*known.SYMBOLS[token])
        elif token in known.INVISIBLE:
            atoms = []
        elif self._lenient:
            atoms = self._unknown_as_symbol(token)
        else:
            atoms = self.unknown(token)
        self._depth -= 1
        return atoms

    def argument(self, font: Font | None = None) -> list[Atom]:
        if self.tokens.peek() in ENDS:
            self.faults += 1
            return []
        outer, self.font = self.font, font or self.font
        atoms = self.item()
        self.font = outer
        return atoms

    def option(self, font: Font) -> list[Atom]:
        if not self.tokens.skip("["):
            return []
        atoms = self.row(font, until="]")
        self.tokens.skip("]")
        return atoms

    def lines(self, closer: str) -> list[Atom]:
        r"""Read up to and past `closer`. A bare `\\` starts a line, and a bare `&` aligns."""
        outer, atoms = self.font, self.row()
        if closer and self.tokens.skip(closer):
            return atoms
        earlier: list[list[Atom]] = []
        while (token := self.tokens.peek()) in ("\\\\", r"\middle") or (
            token == "&" and not closer
        ):
            self.tokens.take()
            if token == r"\middle":
                atoms += self.delimiter()
            elif token != "&":
                self.tokens.skip("*")
                skip_length_option(self.tokens)
                earlier.append(atoms)
                atoms = []
            atoms += self.row(outer)
        if closer and not self.tokens.skip(closer):
            self.faults += 1
        return lines_atoms([[line] for line in (*earlier, atoms)]) if earlier else atoms

    def symbols(self, *names: str) -> list[Atom]:
        return [Atom((symbol(n, self.font),), operator=n in known.LARGE_OPERATORS) for n in names]

    def delimiter(self) -> list[Atom]:
        return [atom for token in self.tokens.argument() for atom in self.shown_as_delimiter(token)]

    def shown_as_delimiter(self, token: str) -> list[Atom]:
        return self.symbols(*_AS_DELIMITER.get(token, known.SYMBOLS.get(token, token.split())))

    def unknown(self, token: str) -> list[Atom]:
        """Keep the rest of the row as written, since an unknown command may change its meaning."""
        rest = rest_of_row(self.tokens, in_text=not self.font.math)
        alphabet = symbol("a", self.font).alphabet
        return [
            Atom(
                construct(UNREAD.text[:-1], tuple(Piece(text, alphabet) for text in (token, *rest)))
            )
        ]

    def scripts(self, base: list[Atom], *, after_gap: bool = False) -> list[Atom]:
        sub, sup = self._plain_scripts(_atoms_in(self.font)) or self.read_scripts()
        return with_scripts(base, sub, sup, after_gap=after_gap)

    def read_scripts(self) -> tuple[Tree, Tree]:
        """Read the subscript and the superscript. Either may be empty."""
        sub: list[Atom] = []
        sup: list[Atom] = []
        given: set[str] = set()
        while (token := self.tokens.peek()) in _AFTER_BASE:
            self.tokens.take()
            side = "_" if token in _SUB else "^" if token in _SUPER or token == "'" else ""
            if side and side in given:
                self.faults += 1
            given.add("" if token == "'" else side)
            if token == "'":
                sup += self.symbols(PRIME)
            elif token in _SUPER:
                sup += self.argument()
            elif token in _SUB:
                sub += self.argument()
        return flatten(sub) if sub else (), flatten(sup) if sup else ()

    def _plain_scripts(self, atom_of: _PlainAtoms) -> tuple[Tree, Tree] | None:
        """Read the scripts quickly if all are plain symbols in braces, or else take nothing."""
        if self._depth + 1 >= MAX_DEPTH:
            return None
        rest, plain = self.tokens.rest, self._plain
        at = len(rest) - 1
        found: dict[str, Tree] = {}
        while (side := rest[at]) in _AFTER_BASE:
            if side not in ("_", "^") or side in found or rest[at - 1] != "{":
                return None
            at -= 2
            script: list[Piece] = []
            while (token := rest[at]) in plain:
                script += atom_of[token].body
                at -= 1
            if token != "}":
                return None
            found[side] = tuple(script)
            at -= 1
        del rest[at + 1 :]
        return found.get("_", ()), found.get("^", ())

    def _unknown_as_symbol(self, token: str) -> list[Atom]:
        """Read an unknown command. Groups after it may be arguments, so their ends are marked."""
        atoms = [Atom((Piece(token, UNKNOWN),))]
        while self.tokens.peek() == "{":
            group = self.item()
            atoms += group
            if len(flatten(group)) > 1:
                atoms.append(Atom((Piece("end of argument", UNKNOWN, symbol=False),)))
        return atoms

    def _fences(self, infix: str) -> tuple[list[Atom], list[Atom]]:
        if infix.endswith("withdelims"):
            return self.delimiter(), self.delimiter()
        left, right = _FENCED.get(infix, (".", "."))
        return self.shown_as_delimiter(left), self.shown_as_delimiter(right)


def stacked(above: list[Atom], below: list[Atom], *, ruled: bool) -> list[Atom]:
    """Return a fraction, or a table of one column if there is no rule."""
    if ruled:
        return [Atom(construct(r"\frac", flatten(above), flatten(below)))]
    if above and below:
        return table_atoms(Grid(rows=[[above], [below]]))
    return [Atom(construct(r"\atop", flatten(above), flatten(below)))]
