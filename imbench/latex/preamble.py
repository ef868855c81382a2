"""This reads the definitions in a preamble that the parser can expand."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from imbench.latex.macros import Macro, Macros, macro_argument
from imbench.latex.tokens import Cursor, commands, tokens_with_spaces
from imbench.latex.tree import read_tree
from imbench.latex.tree.atoms import UNREAD
from imbench.latex.web.definitions import DRAWN, SYNONYMS

Definition = tuple[str, Macro | None]
"""This is a command or a character, and its macro, which is None unless its form is simple."""

_PROGRAMMING = re.compile(
    r"\\(?:\w*@[\w@]+|\w+@|[iI]f(?!f$)\w*|csname|expandafter|futurelet|aftergroup|[egx]?def|let)|#"
)
_CONDITION = re.compile(r"\\if(?!f$)[\w@]*")


def read_macros(preamble: str, *, built_in: str = "") -> Macros:
    """Find the preamble's simple macros and its declared characters.

    `built_in` is a preamble whose commands the parser knows already, and better than their
    definitions can say. A definition that is copied from there is left out.
    """
    own = {name: macro for _, name, macro in _definitions(built_in)}
    macros: dict[str, Macro | None] = {}
    for command, name, macro in _definitions(preamble):
        added_here = name in own or name in SYNONYMS or name in DRAWN
        taken = name in macros or (not added_here and _is_known(name))
        if command == r"\providecommand" and taken:
            continue
        if name in own and own[name] == macro:
            macro = None
        elif macro and macro.final:
            macro = macros.get(macro.body[0]) or macro
        macros[name] = macro
    readable = tuple(
        (name, macro)
        for name, macro in macros.items()
        if macro and _is_readable(name, macro, macros)
    )
    return Macros(readable, tuple(name for name in macros if not name.isascii() and len(name) == 1))


def _is_readable(name: str, macro: Macro, macros: dict[str, Macro | None]) -> bool:
    if any(map(_PROGRAMMING.fullmatch, (name, *macro.body))):
        return False
    # A command that the parser knows is not traded for one that it does not.
    used = (token for token in macro.body if token.startswith("\\"))
    return not _is_known(name) or all(macros.get(token) or _is_known(token) for token in used)


@cache
def _is_known(command: str) -> bool:
    return UNREAD not in read_tree(command)


def _definitions(preamble: str) -> Iterator[tuple[str, str, Macro | None]]:
    """Give each defining command with its definition, but none inside a group or a condition."""
    tokens = Cursor(tokens_with_spaces(preamble, at_is_letter=True), skip_spaces=True)
    conditions = 0
    while tokens.peek():
        if tokens.peek() == "{":
            macro_argument(tokens)
            continue
        command = tokens.take()
        if command == r"\AtBeginDocument":
            tokens.skip("{")
        elif command == r"\newif":
            tokens.take()
        elif _CONDITION.fullmatch(command) and tokens.peek() != "{":
            conditions += 1
        elif command == r"\fi":
            conditions = max(0, conditions - 1)
        elif command in _READERS:
            name, macro = _READERS[command](tokens)
            if name and not conditions:
                yield command, name, macro


def _name(tokens: Cursor) -> str:
    return "".join(macro_argument(tokens)).strip()


def _new_command(tokens: Cursor) -> Definition:
    tokens.skip("*")
    name = _name(tokens)
    count = "".join(tokens.option() or "0").strip()
    option, body = tokens.option(), macro_argument(tokens)
    default = None if option is None else tuple(option)
    return name, Macro(body, int(count), default) if re.fullmatch("[0-9]", count) else None


def _def(tokens: Cursor) -> Definition:
    name, parameters = tokens.take(), []
    while tokens.peek() not in ("{", ""):
        parameters.append(tokens.take())
    body = macro_argument(tokens)
    plain = parameters == [f"#{i + 1}" for i in range(len(parameters))]
    return name, Macro(body, len(parameters)) if plain and name != r"\csname" else None


def _let(tokens: Cursor) -> Definition:
    name = tokens.take()
    tokens.skip("=")
    meaning = tokens.take()
    return name, Macro((meaning,), final=True) if meaning else None


def _operator(tokens: Cursor) -> Definition:
    tokens.skip("*")
    return _name(tokens), Macro((r"\operatorname", "{", *macro_argument(tokens), "}"))


def _paired_delimiter(tokens: Cursor) -> Definition:
    name, left, right = _name(tokens), macro_argument(tokens), macro_argument(tokens)
    body = (r"\left", *(left or "."), "#2", r"\right", *(right or "."))
    return name, Macro(body, 2, default=(), starred=True)


def _character_by_code(tokens: Cursor) -> Definition:
    code, body = _name(tokens), macro_argument(tokens)
    valid = re.fullmatch("0*(?:10|[0-9A-Fa-f])?[0-9A-Fa-f]{2,4}", code)
    return chr(int(code, 16)) if valid else "", Macro(body)


def _character(tokens: Cursor) -> Definition:
    return _name(tokens), Macro(macro_argument(tokens))


_READERS: dict[str, Callable[[Cursor], Definition]] = {
    **dict.fromkeys(
        commands("newcommand renewcommand providecommand DeclareRobustCommand"), _new_command
    ),
    **dict.fromkeys(commands("def gdef"), _def),
    r"\let": _let,
    r"\DeclareMathOperator": _operator,
    r"\DeclarePairedDelimiter": _paired_delimiter,
    r"\DeclareUnicodeCharacter": _character_by_code,
    r"\newunicodechar": _character,
}
