"""Reading the commands that arrange symbols: fractions, roots, accents, limits, delimiters."""

from dataclasses import replace

from imbench.latex import commands as known
from imbench.latex.tokens import commands
from imbench.latex.tree.arguments import take_length
from imbench.latex.tree.atoms import (
    EITHER_DOTS,
    MOVED_SLASH,
    PARTED,
    Atom,
    Piece,
    Tree,
    as_operator,
    construct,
    flatten,
    symbol,
    with_scripts,
)
from imbench.latex.tree.gaps import OVERSTRIKE, PARTING
from imbench.latex.tree.marks import NUMBER_STARTS
from imbench.latex.tree.reader import Handler, Reader, stacked

_MINUS = Piece("-")
_OPERATOR_WORDS = ("lim", "max", "min", "sup", "inf", "det", "res", "tr", "gcd")


def _fraction(reader: Reader, command: str) -> list[Atom]:
    if command == r"\cfrac":
        reader.tokens.option()
    return stacked(reader.argument(), reader.argument(), ruled=True)


def _binomial(reader: Reader, _: str) -> list[Atom]:
    column = stacked(reader.argument(), reader.argument(), ruled=False)
    return [*reader.symbols("("), *column, *reader.symbols(")")]


def _general_fraction(reader: Reader, _: str) -> list[Atom]:
    left, right = reader.delimiter(), reader.delimiter()
    thickness = reader.tokens.argument()
    reader.tokens.argument()
    ruled = not _is_zero(thickness)
    return [*left, *stacked(reader.argument(), reader.argument(), ruled=ruled), *right]


def _root(reader: Reader, _: str) -> list[Atom]:
    # With an index, LaTeX sets both parts as formulas of their own.
    font = reader.font.new_formula() if reader.tokens.peek() == "[" else reader.font
    index = reader.option(font)
    return [Atom(construct(r"\sqrt", flatten(index), flatten(reader.argument(font))))]


def _plain_root(reader: Reader, _: str) -> list[Atom]:
    font = reader.font.new_formula()
    index = reader.row(font, until=r"\of")
    reader.tokens.skip(r"\of")
    return [Atom(construct(r"\sqrt", flatten(index), flatten(reader.argument(font))))]


def _accent(reader: Reader, command: str) -> list[Atom]:
    font = reader.font
    if command in known.BOXED_ACCENTS:
        font = font.new_formula()
    elif command in known.TEXT_ACCENTS:
        font = font._replace(math=False)
    if command == r"\framebox":
        reader.tokens.option(), reader.tokens.option()
    mark = Piece(r"\boxed" if command in (r"\fbox", r"\framebox") else command)
    body = construct("accent", (mark,), flatten(reader.argument(font)))
    accented = command in known.ACCENTS and not command.endswith("line")
    return [Atom(body, operator=command.endswith(("brace", "bracket")), accented=accented)]


def _fenced(reader: Reader, _: str) -> list[Atom]:
    return [*reader.delimiter(), *reader.lines(r"\right"), *reader.delimiter()]


def _operator_name(reader: Reader, command: str) -> list[Atom]:
    font = reader.font._replace(math=True, alphabet="upright")
    if command in (r"\operatorname", r"\operatornamewithlimits"):
        reader.tokens.skip("*")
        atoms = reader.argument(font)
    else:
        atoms = [Atom((symbol(letter, font),)) for letter in command[1:]]
    return [
        as_operator(replace(atom, body=(Piece("hyphen"),)) if atom.body == (_MINUS,) else atom)
        for atom in atoms
    ]


def _modulus(reader: Reader, command: str) -> list[Atom]:
    name = [] if command == r"\pod" else _operator_name(reader, r"\mod")
    if command in (r"\bmod", r"\mod"):
        return name
    return [*reader.symbols("("), *name, *reader.argument(), *reader.symbols(")")]


def _math_operator(reader: Reader, _: str) -> list[Atom]:
    base, placement = reader.argument(), reader.tokens.peek()
    if base and base[-1].is_letter and placement != r"\limits":
        base[-1] = as_operator(base[-1])
    if placement == r"\nolimits" or (base and base[-1].operator):
        return base
    return _limits(base, *reader.read_scripts())


def _set_over_or_under(reader: Reader, command: str) -> list[Atom]:
    if command == r"\buildrel":
        script = flatten(reader.row(until=r"\over"))
        reader.tokens.skip(r"\over")
    else:
        script = flatten(reader.argument())
    base = reader.argument()
    return _limits(base, script, ()) if command == r"\underset" else _limits(base, (), script)


def _arrow(reader: Reader, command: str) -> list[Atom]:
    font = reader.font.new_formula()
    under, over = flatten(reader.option(font)), flatten(reader.argument(font))
    return _limits(reader.symbols(known.ARROWS[command]), under, over)


def _limits(base: list[Atom], under: Tree, over: Tree) -> list[Atom]:
    """Set things under and over a base. Only on an operator do they count as scripts."""
    if not (under or over):
        return base
    if _is_operator(base):
        base[-1] = as_operator(base[-1])
        return with_scripts(base, under, over)
    if len(base) == 1 and base[0].stack and not (base[0].sub or base[0].sup):
        inner, inner_under, inner_over = base[0].stack
        if not ((under and inner_under) or (over and inner_over)):
            return [_stack(inner, under + inner_under, over + inner_over)]
    return [_stack(flatten(base), under, over)]


def _stack(base: Tree, under: Tree, over: Tree) -> Atom:
    return Atom(construct("stack", base, under, over), stack=(base, under, over))


def _is_operator(base: list[Atom]) -> bool:
    if len(base) == 1:
        return base[0].operator
    if not all(atom.is_letter for atom in base):
        return False
    word = "".join(atom.body[0].text for atom in base).lower()
    if any(atom.body[0].alphabet != "upright" for atom in base):
        return word in _OPERATOR_WORDS
    return bool(base) and (base[-1].operator or word.endswith(_OPERATOR_WORDS))


def _shifted(reader: Reader, command: str) -> list[Atom]:
    if command == r"\raisebox":
        lift = "".join(reader.tokens.argument())
        reader.tokens.option(), reader.tokens.option()
    else:
        lift = take_length(reader.tokens)
    atoms = reader.argument(reader.font._replace(math=False))
    return [Atom(construct(f"{command} {lift}", flatten(atoms)))] if atoms else []


def _rule(reader: Reader, _: str) -> list[Atom]:
    tokens = reader.tokens
    lift, width, height = tokens.option() or [], tokens.argument(), tokens.argument()
    if _is_zero(width) or _is_zero(height):
        return []
    return [Atom((Piece(" ".join([r"\rule", *map("".join, (lift, width, height))])),))]


def _is_zero(length: list[str]) -> bool:
    return "0" in length and not set(length) & set("123456789")


def _tag(reader: Reader, _: str) -> list[Atom]:
    """Read an equation number. It goes to the end of the tree."""
    bare = reader.tokens.skip("*")
    text = reader.argument(reader.font._replace(math=False))
    shown = text if bare else [*reader.symbols("("), *text, *reader.symbols(")")]
    reader.tag += [Atom((NUMBER_STARTS,)), *shown]
    return []


def _reference(reader: Reader, _: str) -> list[Atom]:
    """TeX prints `??`, since a single formula has no labels to refer to."""
    reader.tokens.argument()
    return [Atom((Piece("??"),))]


CONSTRUCT_HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(commands("frac dfrac tfrac cfrac"), _fraction),
    **dict.fromkeys(commands("binom dbinom tbinom"), _binomial),
    **dict.fromkeys(known.ACCENTS | known.BOXED_ACCENTS | known.TEXT_ACCENTS, _accent),
    **dict.fromkeys(known.DELIMITER_SIZES, lambda reader, _: reader.delimiter()),
    **dict.fromkeys(known.OPERATOR_NAMES, _operator_name),
    **dict.fromkeys(commands("operatorname operatornamewithlimits"), _operator_name),
    **dict.fromkeys(commands("bmod pmod mod pod"), _modulus),
    **dict.fromkeys(commands("overset underset stackrel buildrel"), _set_over_or_under),
    **dict.fromkeys(known.ARROWS, _arrow),
    **dict.fromkeys(commands("raise lower raisebox"), _shifted),
    r"\genfrac": _general_fraction,
    r"\sqrt": _root,
    r"\root": _plain_root,
    r"\left": _fenced,
    r"\mathop": _math_operator,
    r"\doteq": lambda reader, _: _limits(reader.symbols("="), (), flatten(reader.symbols("."))),
    EITHER_DOTS: lambda reader, command: reader.symbols(command),
    PARTING: lambda *_: [Atom((PARTED,))],
    OVERSTRIKE: lambda reader, _: reader.symbols(MOVED_SLASH),
    r"\rule": _rule,
    r"\tag": _tag,
    **dict.fromkeys(commands("eqno leqno"), lambda reader, _: [Atom((NUMBER_STARTS,))]),
    r"\ref": _reference,
    # In a formula the stroke of this Polish letter is lost.
    r"\l": lambda reader, command: reader.symbols("l" if reader.font.math else command),
}
