"""This variant of the parser keeps what a label graph tells apart and the verdict does not.

Scripts follow the grammar of CROHME's converter. Each is written after its base, as a construct
that has the name of its step in the graph: `Sub`, `Sup`, `Below` or `Above`.
"""

from collections.abc import Mapping, Sequence

from imbench.latex import commands as known
from imbench.latex.tokens import MAX_DEPTH, commands
from imbench.latex.tree.atoms import PRIME, Atom, Piece, construct, flatten
from imbench.latex.tree.reader import Handler, Reader, TooDeepError, stacked

_SIDES = {"_": "_", r"\sb": "_", "^": "^", r"\sp": "^"}
_BESIDE = {"_": "Sub", "^": "Sup"}
_LIMITS = {"_": "Below", "^": "Above"}
_NO_BASE = Atom((Piece(""),))
_FRACTIONS = commands("frac dfrac tfrac")
_LONGEST_FUNCTION = max(map(len, known.OPERATOR_NAMES))


class LiteralReader(Reader):
    def __init__(self, tokens: Sequence[str], handlers: Mapping[str, Handler]) -> None:
        tokens = [PRIME if token == "'" else token for token in tokens]
        # No token is plain, because the quick path for those would read their scripts itself.
        super().__init__(tokens, handlers, frozenset(), lenient=False)

    def item(self) -> list[Atom]:
        r"""Read one item. A function's name is one symbol, also in `\mathrm{sin}`."""
        atoms = super().item()
        if 1 < len(atoms) <= _LONGEST_FUNCTION and all(map(_is_upright_letter, atoms)):
            name = "\\" + "".join(atom.body[0].text for atom in atoms)
            if name in known.OPERATOR_NAMES:
                return [Atom((Piece(name),))]
        return atoms

    def symbols(self, *names: str) -> list[Atom]:
        r"""No symbol is an operator, so `\underset` stays below a sum, and is not its subscript."""
        return [Atom(atom.body) for atom in super().symbols(*names)]

    def unknown(self, token: str) -> list[Atom]:
        self.faults += 1
        return super().unknown(token)

    def scripts(self, base: list[Atom], *, after_gap: bool = False) -> list[Atom]:
        """Read one script or a pair. In `x^a^b`, the second script belongs to the first."""
        tokens = self.tokens
        steps = _LIMITS if tokens.skip(r"\limits") else _BESIDE
        tokens.skip(r"\nolimits")
        if not (side := _SIDES.get(tokens.peek())):
            return base
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise TooDeepError
        tokens.take()
        scripts = {side: self.argument()}
        if (other := _SIDES.get(tokens.peek(), side)) == side:
            scripts[side] = self.scripts(scripts[side])
        else:
            tokens.take()
            scripts[other] = self.argument()
        self._depth -= 1
        written = (construct(steps[side], flatten(atoms)) for side, atoms in scripts.items())
        return [*(base or [_NO_BASE]), *map(Atom, written)]


def _is_upright_letter(atom: Atom) -> bool:
    return atom.is_letter and atom.body[0].alphabet == "upright"


def _fraction(reader: Reader, _: str) -> list[Atom]:
    parts = []
    for _part in "numerator", "denominator":
        # Without braces, such a command stands where an argument is missing.
        reader.faults += reader.tokens.peek() in (*_FRACTIONS, r"\sqrt")
        parts.append(reader.argument())
    return stacked(*parts, ruled=True)


def _one_symbol(reader: Reader, command: str) -> list[Atom]:
    return reader.symbols(" ".join(known.SYMBOLS[command]))


def _negated(reader: Reader, command: str) -> list[Atom]:
    return reader.symbols(" ".join([command, *(p.text for p in flatten(reader.argument()))]))


LITERAL_HANDLERS: dict[str, Handler] = {
    # The verdict takes these apart, as it does \ldots into three dots. Double bars stay apart,
    # since CROHME has only single ones.
    **{name: _one_symbol for name, shown in known.SYMBOLS.items() if shown[1:] not in ((), ("|",))},
    **dict.fromkeys(_FRACTIONS, _fraction),
    r"\parallel": lambda reader, command: reader.symbols(command),
    r"\not": _negated,
}
