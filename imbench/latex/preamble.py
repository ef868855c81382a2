"""This reads LaTeX's definitions into macros for the expander."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

from imbench.latex.macros import (
    CONDITIONAL,
    NO_VALUE,
    PRIMITIVES,
    Expander,
    Macro,
    Macros,
    Parameter,
    RunawayError,
    Tokens,
    macro_argument,
)
from imbench.latex.tokens import Cursor, commands, tokens_with_spaces
from imbench.latex.tree import read_tree
from imbench.latex.tree.atoms import UNREAD
from imbench.latex.web import DRAWN, SYNONYMS

Definitions = dict[str, Macro | None]
"""Each command or character has its macro, or None if the definition cannot be read."""

PROGRAMMING = re.compile(
    r"\\(?:\w*@[\w@]+|\w+@|[iI]f(?!f$)\w*|futurelet|aftergroup|mathpalette|[egx]?def|let)|#"
)
_SWITCH = re.compile(r"\\[a-zA-Z@]+(?:true|false)")
_STAR = Parameter("flag", ("*",))
_OPTION = Parameter("optional", ("[", "]"), ())


def read_macros(preamble: str, *, built_in: str = "") -> Macros:
    """Find the preamble's macros and its declared characters.

    `built_in` is a preamble whose commands the parser knows already, and better than their
    definitions can say. A definition that is copied from there is left out.
    """
    own = {(name, macro) for _, name, macro in _definitions(built_in)}
    own_names = {name for name, _ in own}
    macros: Definitions = {}
    copied = set()
    for command, name, macro in _definitions(preamble):
        added_here = name in own_names or name in SYNONYMS or name in DRAWN
        if is_provided(command) and (name in macros or (not added_here and is_known(name))):
            continue
        if (name, macro) in own:
            copied.add(name)
            macro = None
        elif macro and macro.final:
            macro = macros.get(macro.body[0]) or macro
        macros[name] = macro
    readable = _readable({name: macro for name, macro in macros.items() if macro})
    lost = [name for name in macros if name not in readable and name not in copied]
    return Macros(
        tuple(readable.items()),
        tuple(name for name in macros if not name.isascii() and len(name) == 1),
        tuple(name for name in lost if "@" not in name and not _SWITCH.fullmatch(name)),
    )


def _readable(macros: dict[str, Macro]) -> dict[str, Macro]:
    """Leave out each macro that needs more of TeX than the expander has."""
    marks = {
        mark
        for macro in macros.values()
        for tokens in (macro.prefix, *(one.marks for one in macro.parameters))
        for mark in tokens
    }

    defined = set(macros)

    def is_readable(name: str, macro: Macro) -> bool:
        others = {t for t in macro.body if t not in macros and t not in PRIMITIVES} - marks
        if any(map(PROGRAMMING.fullmatch, others - {r"\@empty"})):
            return False
        if any(token in defined and not is_known(token) for token in others):
            return False
        # A command that the parser knows is not traded for one that it does not.
        return not is_known(name) or all(is_known(t) for t in others if t.startswith("\\"))

    while lost := {name for name, macro in macros.items() if not is_readable(name, macro)}:
        macros = {name: macro for name, macro in macros.items() if name not in lost}
    return macros


@cache
def is_known(command: str) -> bool:
    """Say whether the parser knows the command without a definition."""
    return UNREAD not in read_tree(command)


def is_provided(command: str) -> bool:
    """Say whether this defining command leaves an existing command as it is."""
    return command.lower().startswith(r"\provide")


def _definitions(preamble: str) -> Iterator[tuple[str, str, Macro | None]]:
    """Give each defining command with its definition, but none inside a group."""
    tokens = Cursor(tokens_with_spaces(preamble, at_is_letter=True), skip_spaces=True)
    expander = Expander(tokens, {})
    expander.start(is_text=True)
    while tokens.peek():
        if tokens.peek() == "{":
            macro_argument(tokens)
            continue
        command = tokens.take()
        if command == r"\AtBeginDocument":
            tokens.skip("{")
        elif command in DEFINERS:
            for name, macro in DEFINERS[command](tokens).items():
                if macro:
                    expander.macros[name] = macro
                if name:
                    yield command, name, macro if all(expander.decided) else None
        elif command == r"\ifdefined":
            # A package may define the command.
            expander.decided.append(False)
        elif command in PRIMITIVES or CONDITIONAL.fullmatch(command) or _SWITCH.fullmatch(command):
            with suppress(RunawayError):
                expander.expand(command)


def name_argument(tokens: Cursor) -> str:
    return "".join(macro_argument(tokens)).strip()


def _parameters(tokens: Cursor) -> tuple[Parameter, ...] | None:
    count = "".join(tokens.option() or "0").strip()
    option = tokens.option()
    if not re.fullmatch("[0-9]", count):
        return None
    first = () if option is None else (_OPTION._replace(default=tuple(option)),)
    return (*first, *[Parameter()] * (int(count) - len(first)))


def _xparse_parameters(tokens: Cursor) -> tuple[Parameter, ...] | None:
    letters, found = Cursor(macro_argument(tokens), skip_spaces=True), []
    while letter := letters.take():
        if letter == "m":
            found.append(Parameter())
        elif letter in "st":
            found.append(_STAR if letter == "s" else Parameter("flag", (letters.take(),)))
        elif letter in "oOdDrRgG":
            marks = {"o": ("[", "]"), "g": ("{", "}")}.get(letter.lower())
            marks = marks or (letters.take(), letters.take())
            default = macro_argument(letters) if letter.isupper() else NO_VALUE
            found.append(Parameter("optional", marks, default))
        elif letter not in "+!":
            return None
    return tuple(found)


_ReadParameters = Callable[[Cursor], tuple[Parameter, ...] | None]
_Reader = Callable[[Cursor], Definitions]


def _command(read_parameters: _ReadParameters) -> _Reader:
    def read(tokens: Cursor) -> Definitions:
        tokens.skip("*")
        name, parameters = name_argument(tokens), read_parameters(tokens)
        body = macro_argument(tokens)
        return {name: None if parameters is None else Macro(body, parameters)}

    return read


def _environment(read_parameters: _ReadParameters) -> _Reader:
    def read(tokens: Cursor) -> Definitions:
        ((name, begin),) = _command(read_parameters)(tokens).items()
        end = Macro(macro_argument(tokens))
        return {rf"\begin{{{name}}}": begin, rf"\end{{{name}}}": end} if begin else {}

    return read


def _environment_with_body(tokens: Cursor) -> Definitions:
    ((name, macro),) = _command(_parameters)(tokens).items()
    if not macro:
        return {}
    parameters = (*macro.parameters, Parameter("until", (r"\end", "{", *name, "}")))
    body = _replaced(macro.body, {r"\BODY": f"#{len(parameters)}"})
    return {rf"\begin{{{name}}}": Macro(body, parameters)}


def _replaced(body: Tokens, changes: dict[str, str]) -> Tokens:
    return tuple(changes.get(token, token) for token in body)


def _def(tokens: Cursor) -> Definitions:
    name = tokens.take()
    marks: list[list[str]] = [[]]
    while tokens.peek() not in ("{", "}", ""):
        if (token := tokens.take()) == f"#{len(marks)}":
            marks.append([])
        else:
            marks[-1].append(token)
    body = macro_argument(tokens)
    parameters = tuple(Parameter("until", tuple(one)) if one else Parameter() for one in marks[1:])
    return {} if name == r"\csname" else {name: Macro(body, parameters, tuple(marks[0]))}


def _let(tokens: Cursor) -> Definitions:
    name = tokens.take()
    tokens.skip("=")
    meaning = tokens.take()
    return {name: Macro((meaning,), final=True)} if meaning and name != r"\csname" else {}


def _switch(name: str) -> Definitions:
    flag = rf"\if{name}"
    setters = {rf"\{name}{v}": Macro((r"\let", flag, rf"\if{v}")) for v in ("true", "false")}
    return {flag: Macro((r"\iffalse",), final=True), **setters}


def _set_switch(tokens: Cursor) -> Definitions:
    name, value = name_argument(tokens), name_argument(tokens).lower()
    return {rf"\if{name}": Macro((rf"\if{value}",), final=True)}


def _operator(tokens: Cursor) -> Definitions:
    star = ("*",) if tokens.skip("*") else ()
    return {
        name_argument(tokens): Macro((r"\operatorname", *star, "{", *macro_argument(tokens), "}"))
    }


def _paired_delimiter(tokens: Cursor, *, has_body: bool = False) -> Definitions:
    """The macro's first two arguments are mathtools' star and size."""
    name, parameters = name_argument(tokens), _parameters(tokens) if has_body else (Parameter(),)
    left, right = macro_argument(tokens), macro_argument(tokens)
    inner = macro_argument(tokens) if has_body else ("#1",)
    inner = _replaced(inner, {f"#{i}": f"#{i + 2}" for i in range(1, 10)})

    def sized(opening: str, middle: str, closing: str) -> Tokens:
        body = _replaced(inner, {r"\delimsize": middle})
        return ("{", opening, *(left or "."), *body, closing, *(right or "."), "}")

    plain = ("{", *left, *(token for token in inner if token != r"\delimsize"), *right, "}")
    fixed = ("{", r"\ifblank", "{", "#2", "}", *plain, *sized("#2", "#2", "#2"), "}")
    body = (r"\IfBooleanTF", "#1", *sized(r"\left", r"\middle", r"\right"), *fixed)
    return {name: None if parameters is None else Macro(body, (_STAR, _OPTION, *parameters))}


def _character_by_code(tokens: Cursor) -> Definitions:
    code, body = name_argument(tokens), macro_argument(tokens)
    valid = re.fullmatch("0*(?:10|[0-9A-Fa-f])?[0-9A-Fa-f]{2,4}", code)
    return {chr(int(code, 16)): Macro(body)} if valid else {}


def _each(names: str, reader: _Reader) -> dict[str, _Reader]:
    return dict.fromkeys(commands(names), reader)


DEFINERS: dict[str, _Reader] = {
    **_each(
        "newcommand renewcommand providecommand DeclareRobustCommand newrobustcmd renewrobustcmd",
        _command(_parameters),
    ),
    **_each(
        "NewDocumentCommand RenewDocumentCommand ProvideDocumentCommand DeclareDocumentCommand",
        _command(_xparse_parameters),
    ),
    **_each("newenvironment renewenvironment", _environment(_parameters)),
    **_each("NewDocumentEnvironment", _environment(_xparse_parameters)),
    **_each("def gdef", _def),
    **_each("edef xdef", lambda tokens: dict.fromkeys(_def(tokens))),
    **_each("newboolean newbool", lambda tokens: _switch(name_argument(tokens))),
    **_each("setboolean setbool", _set_switch),
    r"\NewEnviron": _environment_with_body,
    r"\let": _let,
    r"\newif": lambda tokens: _switch(tokens.take()[3:]),
    r"\DeclareMathOperator": _operator,
    r"\DeclarePairedDelimiter": _paired_delimiter,
    r"\DeclarePairedDelimiterX": lambda tokens: _paired_delimiter(tokens, has_body=True),
    r"\DeclareUnicodeCharacter": _character_by_code,
    r"\newunicodechar": lambda tokens: {name_argument(tokens): Macro(macro_argument(tokens))},
}
"""Each of these commands has a function that takes the rest of its definition."""
