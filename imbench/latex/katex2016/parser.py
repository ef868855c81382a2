"""The 2016 parser, and the nodes of the tree that it makes."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from imbench.latex.katex2016 import commands
from imbench.latex.katex2016.commands import INFIXES, SIGNATURES, ArgumentRules
from imbench.latex.tokens import MAX_DEPTH


class ParseError(Exception):
    """The original would fail here, or the formula is past a limit."""


@dataclass(frozen=True, slots=True)
class Symbol:
    text: str
    in_text: bool = False


@dataclass(frozen=True, slots=True)
class Group:
    items: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Scripts:
    base: Node
    sub: Node | None
    sup: Node | None


@dataclass(frozen=True, slots=True)
class Operator:
    name: str
    limits: bool


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    arguments: tuple[Node | None, ...] = ()
    """Optional ones first. None where one is left out, or was lost."""


@dataclass(frozen=True, slots=True)
class Switch:
    name: str
    items: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Fenced:
    left: str
    items: tuple[Node, ...]
    right: str


@dataclass(frozen=True, slots=True)
class Array:
    name: str
    columns: tuple[str, ...] | None
    """None for an environment that takes no list of columns."""
    rows: tuple[tuple[Group, ...], ...]


Node = Symbol | Group | Scripts | Operator | Command | Switch | Fenced | Array


SIZE = re.compile(r"(-?)[ \t]*([0-9]+(?:\.[0-9]*)?|\.[0-9]+)[ \t]*([a-z]{2})")
_RAW = {"size": SIZE, "colour": re.compile(r"#[a-zA-Z0-9]+|[a-zA-Z]+")}
_ENVIRONMENT = re.compile(r"\{[a-zA-Z]+\}")
_BLANKS = re.compile(r"[ \t]*")
_TOKEN = re.compile(
    r"([ \t]*)(\\[a-zA-Z]+|\\[^\U00010000-\U0010ffff]|---?"
    r"|[^\x00-\x20\\\u2028\u2029\ue000-\uf8ff]|\Z)"
)
_ENDS = frozenset({"", "}", r"\end", r"\right", "&", "\\\\", r"\cr"})
_PLAIN_TEX_TABLES = frozenset({r"\matrix", r"\pmatrix", r"\cases"})
_SCRIPT = ArgumentRules()


def parse(line: str) -> tuple[tuple[Node, ...], list[str]]:
    parser = Parser(line)
    return parser.whole(), parser.tokens


class Parser:
    """This reads one line as the modified KaTeX does."""

    def __init__(self, line: str) -> None:
        self.tokens: list[str] = []
        self._line = line
        self._position = self._after = self._depth = 0
        self._in_text = False

    def whole(self) -> tuple[Node, ...]:
        nodes = self.sequence()
        if self.peek():
            raise ParseError
        return nodes

    def peek(self) -> str:
        """The next token; empty at the end."""
        if not (found := _TOKEN.match(self._line, self._position)):
            raise ParseError
        if self._in_text and found[1]:
            self._after = found.end(1)
            return " "
        self._after = found.end()
        return found[2]

    def sequence(self, closer: str = "", *, until_infix: bool = False) -> tuple[Node, ...]:
        self._descend()
        items = []
        while (token := self.peek()) not in _ENDS and token != closer:
            start = self._position
            atom = self._scripted(self._base())
            if until_infix and _infix(atom):
                # im2markup's quirk: the token stays recorded, and is read again.
                self._position = start
                break
            items.append(atom)
        self._depth -= 1
        return _resolve_infix(items)

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ParseError

    def _take(self, *wanted: str) -> str:
        token = self.peek()
        if not token or (wanted and token not in wanted):
            raise ParseError
        self._position = self._after
        self.tokens.append(token)
        return token

    def _take_raw(self, pattern: re.Pattern[str]) -> str:
        blanks = _BLANKS.match(self._line, self._position)
        if not blanks or not (found := pattern.match(self._line, blanks.end())):
            raise ParseError
        self._position = found.end()
        self.tokens.append(found[0])
        return found[0]

    def _base(self) -> Node:
        token = self._take()
        if token == "{":
            return self._group("}")
        if token == r"\left":
            left, items = self._delimiter(), self.sequence()
            self._take(r"\right")
            return Fenced(left, items, self._delimiter())
        if token == r"\begin":
            name = self._take_raw(_ENVIRONMENT)
            table = self._table(name[1:-1], r"\end")
            if self._take_raw(_ENVIRONMENT) != name:
                raise ParseError
            return table
        if token in _PLAIN_TEX_TABLES:
            self._take("{")
            return self._table(token[1:], "}")
        if token in commands.SWITCHES:
            return Switch(token, self.sequence(until_infix=token in commands.STYLES))
        if token in commands.OPERATORS:
            return Operator(token, token in commands.NAMED_WITH_LIMITS)
        if token in commands.BIG:
            return Command(token, (Symbol(self._delimiter()),))
        return self._command(token) if token in SIGNATURES else Symbol(token, self._in_text)

    def _scripted(self, base: Node) -> Node:
        """im2markup's quirk: a later script overwrites an earlier one."""
        sub: Node | None = None
        sup: Node | None = None
        while not self._in_text:
            token = self.peek()
            if token in (r"\limits", r"\nolimits"):
                if not isinstance(base, Operator):
                    raise ParseError
                base = replace(base, limits=self._take() == r"\limits")
            elif token == "'":
                primes = []
                while self.peek() == "'":
                    self._take()
                    primes.append(Symbol(r"\prime"))
                sup = Group(tuple(primes))
            elif token in ("^", "_"):
                self._take()
                script = None
                if self.peek() and not (script := self._argument(_SCRIPT)):
                    raise ParseError
                sub, sup = (sub, script) if token == "^" else (script, sup)
            else:
                break
        return Scripts(base, sub, sup) if sub or sup else base

    def _group(self, closer: str) -> Group:
        items = self.sequence(closer)
        self._take(closer)
        return Group(items)

    def _delimiter(self) -> str:
        if (token := self._take()) not in commands.DELIMITERS:
            raise ParseError
        return token

    def _argument(self, user: ArgumentRules) -> Node | None:
        """None for a command that is too weak to stand here without braces."""
        token = self._take()
        if token == "{":
            return self._group("}")
        if token not in SIGNATURES:
            return Symbol(token, self._in_text)
        if SIGNATURES[token].strength <= user.strength:
            return None
        self._descend()
        command = self._command(token)
        self._depth -= 1
        return command

    def _command(self, name: str) -> Command:
        signature = SIGNATURES[name]
        arguments: list[Node | None] = []
        last: Node | None = None
        for kind in signature.arguments:
            optional, kind = kind.startswith("["), kind.strip("[]")
            if optional and self.peek() != "[":
                arguments.append(None)
                continue
            if kind in _RAW:
                self._take("[" if optional else "{")
                last = Symbol(self._take_raw(_RAW[kind]))
                self._take("]" if optional else "}")
            elif optional:
                self._take()
                last = self._group("]")
            elif kind == "text":
                outside, self._in_text = self._in_text, True
                if self.peek() == " ":
                    self._position = self._after
                last = self._argument(signature)
                self._in_text = outside
            else:
                # im2markup's quirk: an argument that is too weak repeats the one before it.
                last = self._argument(signature) or last
            arguments.append(last)
        if not last and (name in commands.TEXTS or name == r"\phantom"):
            raise ParseError
        return Command(name, tuple(arguments))

    def _table(self, name: str, closer: str) -> Node:
        if name not in commands.ENVIRONMENTS:
            raise ParseError
        columns = self._columns() if name in ("array", "tabular") else None
        rows: list[list[Group]] = [[]]
        while True:
            lead = (Group(()),) if name == "aligned" and len(rows[-1]) % 2 else ()
            rows[-1].append(Group((*lead, *self.sequence())))
            token = self._take("&", "\\\\", r"\cr", closer)
            if token == closer:
                break
            if token != "&":
                self._command(token)
                rows.append([])
        kind = "matrix" if name.endswith("matrix") else name
        table = Array(kind, columns, tuple(map(tuple, rows)))
        if name not in commands.FENCES:
            return table
        left, right = commands.FENCES[name]
        return Fenced(left, (table,), right)

    def _columns(self) -> tuple[str, ...]:
        if not (listing := self._argument(_SCRIPT)):
            raise ParseError
        items = listing.items if isinstance(listing, Group) else (listing,)
        texts = (item.text for item in items if isinstance(item, Symbol))
        return tuple(text for text in texts if text in ("l", "c", "r", "|"))


def _infix(node: Node) -> str | None:
    return INFIXES.get(node.name) if isinstance(node, Command) else None


def _resolve_infix(items: list[Node]) -> tuple[Node, ...]:
    infixes = [(i, name) for i, item in enumerate(items) if (name := _infix(item))]
    if not infixes:
        return tuple(items)
    if len(infixes) > 1:
        raise ParseError
    [(i, name)] = infixes
    sides = (
        side[0] if len(side) == 1 and isinstance(side[0], Group) else Group(tuple(side))
        for side in (items[:i], items[i + 1 :])
    )
    return (Command(name, tuple(sides)),)
