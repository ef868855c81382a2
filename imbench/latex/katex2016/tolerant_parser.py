"""OmniDocBench reads a formula more tolerantly than the 2016 parser, into the same tree."""

import re

from imbench.latex.katex2016 import clean, commands, switches_to_mathrm
from imbench.latex.katex2016.commands import ArgumentRules
from imbench.latex.katex2016.parser import (
    Array,
    Command,
    Fenced,
    Group,
    Node,
    Operator,
    ParseError,
    Parser,
    Symbol,
)
from imbench.latex.tokens import commands as named
from imbench.latex.tokens import group_end

_WITH_ARGUMENTS = (
    commands.FONTS.difference(commands.FONT_ALIASES)
    | commands.TEXTS
    | commands.ACCENTS
    | named("frac binom sqrt overline underline phantom")
)
_NEED_GROUPS = named("dfrac tfrac")
_EMPTY = Group(())
_GROUP_ENDS = frozenset({"", "}"})
_CELL_ENDS = _GROUP_ENDS | {"&", "\\\\", r"\end"}
_NAME = re.compile(r"\{[^{}]*\}")
_FENCES = {**commands.FENCES, "dcases": commands.FENCES["cases"], "rcases": (".", r"\}")}
_UNESCAPED_DOLLAR = re.compile(r"(?<!\\)\$")
_PAIRED = [
    (re.compile(opening), re.compile(closing))
    for opening, closing in (
        (r"\\left(?![a-zA-Z])", r"\\right(?![a-zA-Z])"),
        (r"\\\(", r"\\\)"),
        (r"\\\[", r"\\\]"),
        (r"(?<!\\)\{", r"(?<!\\)\}"),
    )
]
_DELIMITER = re.compile(r"(\\\\)|\\[][()]")
_LIMITS = re.compile(r"(\\\\)|\\(?:no)?limits(?![a-zA-Z])")


def parse(formula: str) -> tuple[Node, ...]:
    r"""Parse one line, or raise ParseError where the tool gives up.

    The tool's quirk: it counts the end of `\\{`, `\\[` and `\\(` as an escaped bracket.
    """
    line = switches_to_mathrm(clean(formula))
    unpaired = any(len(a.findall(line)) != len(b.findall(line)) for a, b in _PAIRED)
    if unpaired or len(_UNESCAPED_DOLLAR.findall(formula.partition("%")[0])) % 2:
        raise ParseError
    line = _LIMITS.sub(lambda found: found[1] or " ", _with_dollars(line))
    return _TolerantParser(line).whole()


def _with_dollars(line: str) -> str:
    """Write inner delimiters as dollars. A stray closer goes, and what is left open is closed."""
    is_open = False

    def as_dollar(found: re.Match[str]) -> str:
        nonlocal is_open
        if found[1]:
            return found[1]
        was_open, is_open = is_open, found[0][1] in "[("
        return "$" if was_open or is_open else " "

    line = _DELIMITER.sub(as_dollar, line)
    return line + "$" if is_open else line


class _TolerantParser(Parser):
    """Most commands are plain words to it, and any environment is a table."""

    def sequence(self, closer: str = "", *, until_infix: bool = False) -> tuple[Node, ...]:
        return self._until(_GROUP_ENDS | {closer})

    def _until(self, ends: frozenset[str]) -> tuple[Node, ...]:
        self._descend()
        items = []
        while self.peek() not in ends:
            items.append(self._scripted(self._base()))
        self._depth -= 1
        return tuple(items)

    def _base(self) -> Node:
        token = self._take()
        if token == "{":
            return self._group("}")
        if token == r"\begin":
            return self._environment(self._take_raw(_NAME))
        if token == r"\end":
            raise ParseError
        if token in commands.OPERATORS:
            return Operator(token, token in commands.NAMED_WITH_LIMITS)
        if token in _NEED_GROUPS:
            return self._command(token) if self._two_groups() else Command(token, (_EMPTY, _EMPTY))
        if token == "---":
            return Symbol("-- -")
        if token == r"\mbox":
            return Command(token, (self._argument(ArgumentRules()),))
        return self._command(token) if token in _WITH_ARGUMENTS else Symbol(token, self._in_text)

    def _argument(self, user: ArgumentRules) -> Node:
        if self.peek() in _GROUP_ENDS:
            return _EMPTY
        self._descend()
        node = self._base()
        self._depth -= 1
        return node

    def _two_groups(self) -> bool:
        if self.peek() != "{":
            return False
        return self._line[group_end(self._line, self._after - 1) :].lstrip().startswith("{")

    def _environment(self, braced_name: str) -> Node:
        name = braced_name[1:-1]
        columns = self._columns() if name in ("array", "tabular") else None
        rows: list[list[Group]] = [[]]
        while True:
            lead = (_EMPTY,) if name == "aligned" and len(rows[-1]) % 2 else ()
            rows[-1].append(Group((*lead, *self._until(_CELL_ENDS))))
            if (token := self._take("&", "\\\\", r"\end")) == r"\end":
                break
            if token != "&":
                rows.append([])
        if self._take_raw(_NAME) != braced_name:
            raise ParseError
        kind = name if name == "aligned" or name.endswith("cases") else "matrix"
        table = Array(kind, columns, tuple(map(tuple, rows)))
        return Fenced(_FENCES[name][0], (table,), _FENCES[name][1]) if name in _FENCES else table
