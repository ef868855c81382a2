"""The macro expander, for a protocol's preamble and for a document's own definitions."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, NamedTuple

from imbench.latex.commands import BRACED_ARGUMENTS, TEXT_COMMANDS, TEXT_GROUPS
from imbench.latex.tokens import MAX_CHARACTERS, MAX_DEPTH, Cursor, tokens_with_spaces

MAX_EXPANSION = MAX_CHARACTERS
"""The macros of one formula may add up to this many tokens."""
CONDITIONAL = re.compile(r"\\if(?!f$|thenelse$)[a-zA-Z@]*")
NO_VALUE = (r"\NoValue",)

Tokens = tuple[str, ...]


class Parameter(NamedTuple):
    kind: Literal["group", "until", "optional", "flag"] = "group"
    marks: Tokens = ()
    """What ends an `until`, the two brackets of an `optional`, or the token that sets a `flag`."""
    default: Tokens = NO_VALUE


class Macro(NamedTuple):
    body: Tokens
    """`#1` stands for the first argument."""
    parameters: tuple[Parameter, ...] = ()
    prefix: Tokens = ()
    r"""These must follow the name, as `(` does after `\def\pair(#1,#2)`."""
    final: bool = False
    r"""If this is set, the body keeps LaTeX's own meaning, as after `\let`."""


@dataclass(frozen=True)
class Macros:
    """The macros of a protocol's preamble."""

    definitions: tuple[tuple[str, Macro], ...] = ()
    """Each is under its command, or under its character."""
    characters: tuple[str, ...] = ()
    """The preamble declares these, whether or not the parser can read the declaration."""
    unexpanded: tuple[str, ...] = ()
    """The preamble defines these in a way that the expander cannot follow."""

    @cached_property
    def text_commands(self) -> frozenset[str]:
        """Name the commands, LaTeX's and these, that may set their argument as text."""
        found = set(TEXT_COMMANDS)
        for name, macro in self.definitions:
            if (macro.parameters or macro.body[-1:] != ("}",)) and found & set(macro.body):
                found.add(name)
        return frozenset(found)

    def expand(self, formula: str) -> str:
        """Give the formula without these macros. Raises RunawayError for a recursive one."""
        if not (self.definitions and self._any_name.search(formula)):
            return formula
        expander = Expander(Cursor(tokens_with_spaces(formula), skip_spaces=True), self._by_name)
        written = []
        while token := expander.next():
            written.append(token)
            expander.follow(token)
        return joined(written)

    @cached_property
    def _by_name(self) -> dict[str, Macro]:
        return dict(self.definitions)

    @cached_property
    def _any_name(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self._by_name)))


NO_MACROS = Macros()


class RunawayError(Exception):
    """A macro expands past the limit, or its arguments do not fit its definition."""


def macro_argument(tokens: Cursor) -> Tokens:
    """Take a macro's argument. It is empty where the group or the text ends first."""
    return () if tokens.peek() in ("", "}") else tuple(tokens.argument())


def joined(tokens: Iterable[str]) -> str:
    """Write tokens as text, with a space where a letter would run into a command's name."""
    parts = [""]
    for token in tokens:
        if token[0].isalpha() and parts[-1][1:].isalpha():
            parts.append(" ")
        if token != " " or parts[-1] != " ":
            parts.append(token)
    return "".join(parts)


@dataclass
class _Group:
    is_text: bool = False
    style: int = 0
    r"""This is the branch of `\mathchoice`: display, text, script or second script."""
    waiting: int = 0
    """The group's last command still waits for this many arguments."""
    text_groups: int = 0
    last: str = ""


class Expander:
    """This takes tokens from a cursor, and replaces macros and conditionals as TeX would."""

    def __init__(self, tokens: Cursor, macros: dict[str, Macro]) -> None:
        self.tokens, self.macros = tokens, macros
        self.budget = MAX_EXPANSION
        self.unread = len(tokens.rest)
        """This many of the cursor's last tokens are from the source. Macros wrote the others."""
        self.decided: list[bool] = []
        """For each open conditional, whether its test could be worked out."""
        self.groups = [_Group()]
        self._depth = 0

    def start(self, *, style: int = 0, is_text: bool = False) -> None:
        self.groups = [_Group(is_text, style)]

    def next(self) -> str:
        """Take the next token that does not expand. It is empty at the end."""
        while (token := self.tokens.rest[-1]) and self.expand(self.tokens.rest.pop()):
            pass
        return self.meaning(token)

    def meaning(self, token: str) -> str:
        macro = self.macros.get(token)
        return macro.body[0] if macro and macro.final else token

    def expand(self, token: str) -> bool:
        """Replace the token that was just taken, if it expands, and say whether it did."""
        macro = self.macros.get(token)
        if macro and not macro.final:
            body = self._filled_in(token, macro)
            # \frac\half x takes all that \half stands for as its first argument.
            self.put_back(("{", *body, "}") if self.groups[-1].waiting else body, token)
            return True
        token = self.meaning(token)
        if token in PRIMITIVES:
            replacement = PRIMITIVES[token](self)
            if replacement is not None:
                self.put_back(replacement, token)
            return replacement is not None
        if self._opens_conditional(token, self.tokens.rest[-1]):
            self.decided.append(False)
        return False

    def put_back(self, tokens: Sequence[str], source: str = "") -> None:
        self.unread = min(self.unread, len(self.tokens.rest))
        self._spend(len(tokens) + 1, source)
        self.tokens.put_back(tokens)

    def follow(self, token: str) -> None:
        """Note a token of the formula, to know what the next one is: text, a script or neither."""
        group = self.groups[-1]
        if token == "}" and len(self.groups) > 1:
            self.groups.pop()
        elif token == "$":
            group.is_text = not group.is_text
        elif token != " ":
            if token == "{":
                style = min(3, max(2, group.style + 1)) if group.last in ("^", "_") else group.style
                self.groups.append(_Group(group.is_text or group.text_groups > 0, style))
            # TeX's radical, like a script, takes only the start of what a macro stands for.
            wanted = 0 if token == r"\sqrt" else BRACED_ARGUMENTS.get(token, 0)
            group.waiting = max(group.waiting - 1, wanted)
            group.text_groups = max(group.text_groups - 1, TEXT_GROUPS.get(token, 0))
            group.last = token

    def argument(self) -> Tokens:
        found = macro_argument(self.tokens)
        self._spend(len(found))
        return found

    def expanded(self, tokens: Sequence[str]) -> str:
        """Return the text that these tokens stand for."""
        outer = self.tokens, self.unread, self.groups
        self.tokens, self.groups = Cursor(tokens, skip_spaces=True), [_Group()]
        try:
            with self._nested():
                return "".join(iter(self.next, "")).strip()
        finally:
            self.tokens, self.unread, self.groups = outer

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        try:
            if self._depth > MAX_DEPTH // 2:
                raise RunawayError
            yield
        finally:
            self._depth -= 1

    def _spend(self, count: int, source: str = "") -> None:
        self.budget -= count
        if self.budget < 0:
            raise RunawayError(source)

    def _filled_in(self, name: str, macro: Macro) -> list[str]:
        if not all(map(self.tokens.skip, macro.prefix)):
            raise RunawayError(name)
        values = {f"#{i}": self._take(name, one) for i, one in enumerate(macro.parameters, 1)}
        if self.groups[-1].is_text and name[1:].isalpha() and not values:
            self.tokens.peek()  # TeX drops the space after a command's name.
        body: list[str] = []
        doubled = False
        for token in macro.body:
            # ##1 is the parameter of a definition inside this one.
            if doubled or token != "#":
                body += (token,) if doubled else values.get(token, (token,))
            doubled = token == "#" and not doubled
            if len(body) > self.budget:
                raise RunawayError(name)
        return body

    def _take(self, name: str, parameter: Parameter) -> Tokens:
        kind, marks, default = parameter
        if kind == "group":
            return macro_argument(self.tokens)
        if kind == "flag":
            return (r"\BooleanTrue" if self.tokens.skip(marks[0]) else r"\BooleanFalse",)
        if kind == "until":
            return self.until(marks, name)
        return self.until(marks[1:], name) if self.tokens.skip(marks[0]) else default

    def until(self, marks: Tokens, name: str) -> Tokens:
        """Take all before these tokens, and them. Nothing is taken if they never come."""
        rest, wanted, depth, groups = self.tokens.rest, list(reversed(marks)), 0, 0
        for end in range(len(rest), 1, -1):
            if not depth and rest[end - len(marks) : end] == wanted:
                found = tuple(reversed(rest[end:]))
                del rest[end - len(marks) :]
                return found[1:-1] if groups == 1 and found[0] == "{" else found
            groups += not depth
            depth += (rest[end - 1] == "{") - (rest[end - 1] == "}")
            self._spend(1, name)
            if depth < 0:
                break
        raise RunawayError(name)

    def _opens_conditional(self, token: str, following: str) -> bool:
        # etoolbox's tests, such as \ifdef{..}, take arguments and have no \fi.
        return bool(CONDITIONAL.fullmatch(token)) and (
            token in _TESTS or (following != "{" and token not in self.macros)
        )

    def _skip_branch(self, ends: Tokens) -> str:
        rest, depth = self.tokens.rest, 0
        while rest[-1]:
            token = self.meaning(rest.pop())
            if not depth and token in ends:
                return token
            if token == r"\newif":
                self.tokens.take()
            depth += self._opens_conditional(token, rest[-1]) - (token == r"\fi")
        return r"\fi"

    def _conditional(self, test: Callable[["Expander"], bool | None]) -> Tokens | None:
        holds = test(self)
        if holds is not False or self._skip_branch((r"\else", r"\fi")) == r"\else":
            self.decided.append(holds is not None)
        return None if holds is None else ()

    def _else(self) -> Tokens | None:
        if self.decided[-1:] != [True]:
            return None
        self._skip_branch((r"\fi",))
        return self._fi()

    def _fi(self) -> Tokens | None:
        return () if self.decided and self.decided.pop() else None

    def _same_meaning(self) -> bool | None:
        pair = [self.tokens.take(), self.tokens.take()]
        first, second = (self.macros.get(one, Macro((one,), final=True)) for one in pair)
        if first != second and first.final and second.final and self.groups[-1].is_text:
            # A package that is not read may define either command.
            return None if all(one[1:].isalpha() for one in pair) else False
        # \empty is a macro with no body.
        empty = {(), (r"\empty",), (r"\@empty",)}
        return first == second or {first.body, second.body} <= empty

    def _same_character(self) -> bool:
        with self._nested():
            first, second = (self.tokens.peek() and self.next() for _ in range(2))
        return first == second or min(len(first), len(second)) > 1

    def _compare_numbers(self) -> bool | None:
        ahead = self.tokens.rest[:-20:-1]
        for count in range(len(ahead), 2, -1):
            if found := _COMPARISON.fullmatch("".join(ahead[:count])):
                del self.tokens.rest[-count:]
                return bool(_RELATIONS[found[2]](int(found[1]), int(found[3])))
        return None

    def _choose(self, first: bool, branches: str = "TF") -> Tokens:
        return {name: self.argument() for name in branches}.get("T" if first else "F", ())

    def _if_next(self) -> Tokens:
        wanted = "".join(self.argument()).replace(r"\bgroup", "{")
        yes, no = self.argument(), self.argument()
        return yes if self.tokens.peek() == wanted else no

    def _if_star(self) -> Tokens:
        yes, no = self.argument(), self.argument()
        return yes if self.tokens.skip("*") else no

    def _if_then_else(self) -> Tokens | None:
        test = Cursor(self.argument(), skip_spaces=True)
        negated = test.skip(r"\not") or test.skip(r"\NOT")
        name, first, second = test.take(), macro_argument(test), macro_argument(test)
        if name == r"\boolean":
            flag = self.meaning(r"\if" + "".join(first))
            holds = {r"\iftrue": True, r"\iffalse": False}.get(flag)
        elif name in (r"\equal", r"\isempty"):
            holds = self.expanded(first) == self.expanded(second)
        else:
            holds = None
        return None if holds is None or test.peek() else self._choose(holds != negated)

    def _expand_after(self) -> Sequence[str]:
        with self._nested():
            first, second = self.tokens.take(), self.tokens.take()
            if second and not self.expand(second):
                self.put_back((second,))
        return (first,) if first else ()

    def _ensure_math(self) -> Tokens:
        body = self.argument()
        return ("$", *body, "$") if self.groups[-1].is_text else body

    def _xspace(self) -> Tokens:
        return (" ",) if self.groups[-1].is_text and self.tokens.rest[-1].isalnum() else ()


def _test_argument(test: Callable[[str], bool], branches: str, state: Expander) -> Tokens:
    return state._choose(test("".join(state.argument())), branches)


_COMPARISON = re.compile(r" ?(-?[0-9]+) ?([<=>]) ?(-?[0-9]+) ?")
_RELATIONS = {"<": operator.lt, "=": operator.eq, ">": operator.gt}
_TESTS: dict[str, Callable[[Expander], bool | None]] = {
    r"\iftrue": lambda _: True,
    r"\iffalse": lambda _: False,
    r"\ifmmode": lambda state: not state.groups[-1].is_text,
    r"\ifx": Expander._same_meaning,
    r"\if": Expander._same_character,
    r"\ifnum": Expander._compare_numbers,
    r"\ifdefined": lambda state: state.tokens.take() in state.macros,
}
_XPARSE_TESTS: dict[str, Callable[[str], bool]] = {
    r"\IfBoolean": lambda text: text == r"\BooleanTrue",
    r"\IfNoValue": lambda text: (text,) == NO_VALUE,
    r"\IfValue": lambda text: (text,) != NO_VALUE,
    r"\IfBlank": lambda text: not text.strip(),
}
PRIMITIVES: dict[str, Callable[[Expander], Sequence[str] | None]] = {
    **{name: partial(Expander._conditional, test=test) for name, test in _TESTS.items()},
    **{
        name + branches: partial(_test_argument, test, branches)
        for name, test in _XPARSE_TESTS.items()
        for branches in ("TF", "T", "F")
    },
    r"\ifstrempty": partial(_test_argument, operator.not_, "TF"),
    r"\ifblank": partial(_test_argument, _XPARSE_TESTS[r"\IfBlank"], "TF"),
    r"\ifstrequal": lambda state: state._choose(state.argument() == state.argument()),
    r"\ifthenelse": Expander._if_then_else,
    r"\else": Expander._else,
    r"\fi": Expander._fi,
    r"\@ifnextchar": Expander._if_next,
    r"\@ifstar": Expander._if_star,
    r"\@firstoftwo": lambda state: state._choose(True),
    r"\@secondoftwo": lambda state: state._choose(False),
    r"\expandafter": Expander._expand_after,
    r"\csname": lambda state: ("\\" + state.expanded(state.until((r"\endcsname",), r"\csname")),),
    r"\detokenize": lambda state: [c.replace("\\", "/") for c in "".join(state.argument())],
    r"\mathchoice": lambda state: [state.argument() for _ in range(4)][state.groups[-1].style],
    r"\ensuremath": Expander._ensure_math,
    r"\xspace": Expander._xspace,
}
"""The expander works these out itself. Each gives its replacement, or None if it cannot."""
