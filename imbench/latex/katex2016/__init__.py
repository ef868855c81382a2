"""im2markup's normaliser and tokeniser, which ran on a modified KaTeX of 2016, quirks included.

`normalize` edits a line, parses it, and writes the tree as spaced words. It and `tokenize` give an
empty string where the original fails, and past the limits on length and nesting.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from imbench.latex.encoding import readable
from imbench.latex.katex2016 import commands
from imbench.latex.katex2016.parser import (
    SIZE,
    Array,
    Command,
    Fenced,
    Group,
    Node,
    Operator,
    ParseError,
    Scripts,
    Switch,
    Symbol,
    parse,
)
from imbench.latex.tokens import BLANKS, MAX_CHARACTERS, words

ROUNDS = 300
"""im2markup's quirk: each edit is of the first occurrence, and is made this many times."""
# Matching to the end where no unit follows keeps the search linear.
_SKIP = re.compile(r"hskip(.*?(?:(cm|in|pt|mm|em)|$))")


# A repeated argument doubles the output at each level of nesting.
_MAX_WORDS = 5 * MAX_CHARACTERS


def normalize(text: str) -> str:
    try:
        return _ascii_words(rewrite(_line(text)))
    except ParseError:
        return ""


def tokenize(text: str) -> str:
    try:
        _, tokens = parse(clean(_line(text)))
    except ParseError:
        return ""
    return _ascii_words(drop_label(" ".join(tokens)))


def _line(text: str) -> str:
    line = text.replace("\r", " ").replace("\n", " ")
    return readable(skips_to_spaces(line).strip(BLANKS))


def _ascii_words(text: str) -> str:
    return " ".join(word for word in words(text) if word.isascii())


def skips_to_spaces(line: str) -> str:
    return _SKIP.sub(lambda skip: f"hspace{{{skip[1]}}}" if skip[2] else skip[0], line)


def clean(line: str, *, keep_dollars: bool = False) -> str:
    def drop_markup(text: str) -> str:
        text = text.replace(r"\>", " ", 1)
        return _cut(text if keep_dollars else text.replace("$", " ", 1), r"\label{", "}")

    if len(line) > MAX_CHARACTERS:
        raise ParseError
    line = line.removeprefix("%").partition("%")[0].replace(r"\~", " ")
    line = _repeat(drop_markup, line)
    if not any(word in line for word in ("matrix", "cases", "array", "begin")):
        line = _repeat(lambda text: text.replace("\\\\", r"\,", 1), line)
    return line + " "


def switches_to_mathrm(line: str) -> str:
    def edit(text: str) -> str:
        for switch in (r"{\rm", r"{ \rm", r"\rm{"):
            text = text.replace(switch, r"\mathrm{", 1)
        return text

    return _repeat(edit, line)


def drop_label(spaced: str) -> str:
    return _cut(spaced, r"\label { ", " }")


def _cut(text: str, opening: str, closing: str) -> str:
    before, _, rest = text.partition(opening)
    _, closed, after = rest.partition(closing)
    return before + after if closed else text


def _repeat(edit: Callable[[str], str], text: str) -> str:
    for _ in range(ROUNDS):
        if (edited := edit(text)) == text:
            break
        text = edited
    return text


@dataclass(frozen=True, slots=True)
class _Spelling:
    r"""Inside `\mathrm`, im2markup spells most commands out letter by letter."""

    on: bool
    items: Sequence[Node | None]


Piece = str | Node | _Spelling | None
"""A word, or something still to be written. None, a lost argument, fails."""
Dialect = Callable[[Node], Sequence[Piece] | None]
"""Gives the pieces of those nodes that a descendant of the normaliser writes differently."""


def rewrite(line: str, dialect: Dialect = lambda _: None) -> str:
    """The normal form of one line of valid Unicode. Raises ParseError."""
    return write(parse(switches_to_mathrm(clean(line)))[0], dialect)


def write(nodes: Sequence[Node], dialect: Dialect) -> str:
    """Write a tree as spaced words. Raises ParseError."""
    written: list[str] = []
    pending: list[tuple[Piece, bool]] = [(node, False) for node in reversed(nodes)]
    while pending:
        piece, spelling = pending.pop()
        if piece is None or len(written) > _MAX_WORDS:
            raise ParseError
        if isinstance(piece, str):
            written.append(piece)
        elif isinstance(piece, Symbol):
            written += _symbol(piece, spelling=spelling)
        elif isinstance(piece, _Spelling):
            pending += [(item, piece.on) for item in reversed(piece.items)]
        else:
            pending += [(item, spelling) for item in reversed(dialect(piece) or _pieces(piece))]
    spaced = " ".join(written).replace("SSSSSS", "$", ROUNDS).replace(" S" * 6, "$", ROUNDS)
    return drop_label(spaced)


def rule_sizes(rule: Command) -> list[Piece]:
    pieces: list[Piece] = []
    for size in rule.arguments[1:]:
        parts = SIZE.match(size.text) if isinstance(size, Symbol) else None
        assert parts
        number = repr(float(parts[1] + parts[2]) + 0).removesuffix(".0")
        pieces += ["{", number, parts[3], "}"]
    return pieces


def _symbol(symbol: Symbol, *, spelling: bool) -> list[str]:
    text = symbol.text
    if text == " ":
        return ["~"]
    whole = text == "\\ " if symbol.in_text else text in commands.KEPT_WHOLE
    return list(text) if spelling and not whole else [text]


def _pieces(node: Group | Scripts | Operator | Command | Switch | Fenced | Array) -> list[Piece]:
    match node:
        case Group(items):
            return ["{", *items, "}"]
        case Scripts(base, sub, sup):
            below: list[Piece] = ["_", _braced(sub)] if sub else []
            above: list[Piece] = ["^", _braced(sup)] if sup else []
            return [base, *below, *above]
        case Operator(name, limits):
            if name not in commands.NAMED:
                return [name]
            return [r"\operatorname*" if limits else r"\operatorname", "{", *name[1:], "}"]
        case Switch(name, items):
            if name == r"\rm":
                return [r"\mathrm", "{", _Spelling(True, items), "}"]
            return [name, *items]
        case Fenced(left, items, right):
            return [rf"\left{left}", *items, rf"\right{right}"]
        case Array():
            return _table(node)
        case Command():
            return _command(node)


def _command(command: Command) -> list[Piece]:
    name, arguments = command.name, command.arguments
    if name in commands.COLOURS or not arguments:
        raise ParseError
    last = arguments[-1]
    if name in commands.FONTS:
        return [commands.FONT_ALIASES.get(name, name), _Spelling(name == r"\mathrm", arguments)]
    if name in commands.TEXTS:
        return [r"\mathrm", _braced(last)]
    if name in commands.ACCENTS or name == r"\phantom":
        return [name, _braced(last)]
    if name in commands.BIG and isinstance(last, Symbol):
        return [name, last.text]
    if name in (r"\overline", r"\underline"):
        return [name, "{", last, "}"]
    # im2markup's quirks: a root's index is lost, and the \r of \rule becomes a carriage return.
    if name == r"\sqrt":
        return [name, "[ [object Object] ]", last] if arguments[0] else [name, last]
    if name == r"\rule":
        return ["ule", *rule_sizes(command)]
    return [commands.FRACTIONS.get(name, name), *arguments]


def _table(table: Array) -> list[Piece]:
    pieces: list[Piece] = [rf"\begin{{{table.name}}}"]
    if table.columns is not None:
        pieces += ["{", *table.columns, "}"]
    for first, *others in table.rows:
        if not others and not first.items:
            continue
        if first.items and isinstance(lead := first.items[0], Symbol) and lead.text == r"\hline":
            pieces.append(lead.text)
            first = Group(first.items[1:])
        pieces += [first, *(piece for cell in others for piece in ("&", cell)), "\\\\"]
    return [*pieces, rf"\end{{{table.name}}}"]


def _braced(node: Node | None) -> Node | None:
    return node if node is None or isinstance(node, Group) else Group((node,))
