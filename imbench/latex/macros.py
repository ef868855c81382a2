"""Expanding a preamble's simple macros in a formula."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from imbench.latex.commands import BRACED_ARGUMENTS, TEXT_COMMANDS
from imbench.latex.tokens import MAX_CHARACTERS, Cursor, tokens_with_spaces

MAX_EXPANSION = MAX_CHARACTERS
"""The macros of one formula may add up to this many tokens."""


class Macro(NamedTuple):
    body: tuple[str, ...]
    """These are tokens, where `#1` stands for the first argument."""
    parameters: int = 0
    default: tuple[str, ...] | None = None
    """This is the first argument's value where it is optional and left out."""
    starred: bool = False
    """If this is set, a star may follow the name. It changes nothing that a tree holds."""
    final: bool = False
    r"""If this is set, the body keeps LaTeX's own meaning, as after `\let`."""


class RunawayError(Exception):
    """The macros expand past `MAX_EXPANSION`."""


def macro_argument(tokens: Cursor) -> tuple[str, ...]:
    """Take a macro's argument. It is empty where the group or the text ends first."""
    return () if tokens.peek() in ("", "}") else tuple(tokens.argument())


@dataclass(frozen=True)
class Macros:
    definitions: tuple[tuple[str, Macro], ...] = ()
    """Each is under its command, or under its character."""
    characters: tuple[str, ...] = ()
    """The preamble declares these, whether or not the parser can read the declaration."""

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
        tokens = Cursor(tokens_with_spaces(formula), skip_spaces=True)
        written, budget = [], MAX_EXPANSION
        # For each open group, how many arguments its last command still waits for.
        waiting = [0]
        while token := tokens.rest.pop():
            macro = self._by_name.get(token)
            if macro and not macro.final:
                body = _filled_in(macro, tokens, budget)
                budget -= len(body) + 1
                # \frac\half x takes all that \half stands for as its first argument.
                tokens.put_back(["{", *body, "}"] if waiting[-1] else body)
                continue
            token = macro.body[0] if macro else token
            written.append(token + " " if token[1:].isalpha() else token)
            _count_arguments(token, waiting)
        return "".join(written)

    @cached_property
    def _by_name(self) -> dict[str, Macro]:
        return dict(self.definitions)

    @cached_property
    def _any_name(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self._by_name)))


NO_MACROS = Macros()


def _filled_in(macro: Macro, tokens: Cursor, budget: int) -> list[str]:
    if macro.starred:
        tokens.skip("*")
    arguments = []
    if macro.default is not None:
        given = tokens.option()
        arguments.append(macro.default if given is None else tuple(given))
    arguments += [macro_argument(tokens) for _ in range(macro.parameters - len(arguments))]
    values = {f"#{i}": argument for i, argument in enumerate(arguments, 1)}
    parts = [values.get(token, (token,)) for token in macro.body]
    if sum(map(len, parts)) >= budget:
        raise RunawayError
    return [token for part in parts for token in part]


def _count_arguments(token: str, waiting: list[int]) -> None:
    if token == "}" and len(waiting) > 1:
        waiting.pop()
    elif token != " ":
        # TeX's radical, like a script, takes only the start of what a macro stands for.
        wanted = 0 if token == r"\sqrt" else BRACED_ARGUMENTS.get(token, 0)
        waiting[-1] = max(waiting[-1] - 1, wanted)
        if token == "{":
            waiting.append(0)
