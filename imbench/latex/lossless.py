"""A normaliser that changes only spelling which TeX cannot see, and drops no symbol."""

import re
from collections.abc import Iterator, Set

from imbench.latex.commands import (
    BRACED_ARGUMENTS,
    CHEMISTRY,
    SIMPLE_TEXT,
    TEXT_COMMANDS,
    TEXT_GROUPS,
)
from imbench.latex.percent import without_comments
from imbench.latex.tokens import (
    BLANKS,
    MAX_CHARACTERS,
    MAX_DEPTH,
    Cursor,
    commands,
    group_end,
    lexer,
)

_TOKEN = lexer(
    r"\\(?:begin|end)\s*\{[a-zA-Z]+\*?\}",
    r"\\operatorname\s*\*",
    r"\\(?:left|right)(?![a-zA-Z])\s*(?:\\[a-zA-Z]+|\\\S|[^\s\\{}])",
    escaped=r"\S",
    other=r"\S",
)
_BEFORE_GROUP = re.compile(
    r"\s*+(?:\*|\[[^\[\]{}]*+\]|(?:to|spread)[^{}]{0,40}+|\s)*+(?=\{)", re.ASCII
)
_KEPT_WHOLE = re.compile(
    r"\\verb\*?([^\sa-zA-Z*]).*?(?:\1|$)|(?s:\\begin\s*\{tabular\}.*?(?:\\end\s*\{tabular\}|\Z))"
    r"|\\(?:math)?char\s*(?:\"[0-9A-F]+|'?[0-9]+)",
    re.ASCII,
)
"""A space inside one of these changes the picture."""
_SPACES = re.compile(f"[{BLANKS}]+")
_SHORTEST_SPACED = len(r"\left (")

_TEXT = TEXT_COMMANDS | CHEMISTRY
_ONE_TEXT = SIMPLE_TEXT | CHEMISTRY
_SPACES_COUNT = commands("verb begin{tabular} char mathchar")
_STRUCTURE = frozenset({"^", "_", "{", *BRACED_ARGUMENTS})
_NO_ARGUMENT = ("}", "^", "_", "&", "%", "\\\\", "\\begin", "\\end", "\\left", "\\right")


def lex(text: str, own_text_commands: Set[str] = frozenset()) -> list[str]:
    r"""Cut a formula into tokens. An argument that is text, as that of `\text` is, is one token."""
    if "%" in text:
        # A formula of the 2017 data may be commented out as a whole, and then keeps its tokens.
        text = shown if (shown := without_comments(text)).strip() else text
    tokens = _TOKEN.findall(text)
    if all(words.isdisjoint(tokens) for words in (_TEXT, _SPACES_COUNT, own_text_commands)):
        return [
            token if len(token) < _SHORTEST_SPACED else _SPACES.sub("", token) for token in tokens
        ]
    return list(_pieces(text, _TEXT | own_text_commands))


def normalize(text: str, own_text_commands: Set[str] = frozenset()) -> str:
    """Write spaced tokens, with arguments in braces and subscripts before superscripts.

    A formula past the limits, or with an unclosed group, is only cut into tokens.
    """
    tokens = lex(text, own_text_commands)
    if len(text) <= MAX_CHARACTERS:
        try:
            return " ".join(_sequence(Cursor(tokens), "", 0))
        except _Unreadable:
            pass
    return " ".join(tokens)


def _pieces(text: str, text_commands: Set[str]) -> Iterator[str]:
    at = 0
    while found := _TOKEN.search(text, at):
        whole = _KEPT_WHOLE.match(text, found.start())
        at = (whole or found).end()
        yield _SPACES.sub(" ", whole[0]) if whole else _SPACES.sub("", found[0])
        for _ in range(TEXT_GROUPS.get(found[0], 1) if found[0] in text_commands else 0):
            if not (options := _BEFORE_GROUP.match(text, at)):
                break
            yield from _TOKEN.findall(options[0])
            at = group_end(text, options.end())
            yield _SPACES.sub(" ", text[options.end() : at]).rstrip(" ")


class _Unreadable(Exception):
    pass


def _sequence(tokens: Cursor, closing: str, depth: int) -> list[str]:
    """Normalise the tokens up to `closing`, and that one too."""
    done: list[str] = []
    while (token := tokens.peek()) and token != closing:
        if token not in _STRUCTURE and depth <= MAX_DEPTH:
            done.append(tokens.rest.pop())
            continue
        if token not in ("^", "_"):
            done += _item(tokens, depth)
            continue
        scripts = []
        while tokens.peek() in ("^", "_"):
            scripts.append([tokens.take(), *_argument(tokens, depth, is_script=True)])
        # A superscript joins a prime only if it follows at once.
        if done[-1:] != ["'"] and len(scripts) == 2 and all(s[-1] == "}" for s in scripts):
            scripts.sort(key=lambda script: script[0] == "^")
        for script in scripts:
            done += script
    if closing and not tokens.peek():
        raise _Unreadable
    return [*done, tokens.take()] if closing else done


def _item(tokens: Cursor, depth: int) -> list[str]:
    if depth > MAX_DEPTH:
        raise _Unreadable
    token = tokens.take()
    if token == "{":
        return [token, *_sequence(tokens, "}", depth + 1)]
    item = [token]
    if token == r"\sqrt" and tokens.peek() == "[":
        item += [tokens.take(), *_sequence(tokens, "]", depth + 1)]
    for _ in range(BRACED_ARGUMENTS.get(token, 0)):
        argument = _argument(tokens, depth + 1, is_script=False)
        # `\text a` is `\text{a}`, and not `\text{ a }`.
        item += ["".join(argument)] if token in _ONE_TEXT and len(argument) == 3 else argument
    return item


def _argument(tokens: Cursor, depth: int, *, is_script: bool) -> list[str]:
    if tokens.peek() == "{":
        return _item(tokens, depth)
    if not tokens.peek() or _is_no_argument(tokens.peek()):
        return []
    if tokens.peek() in BRACED_ARGUMENTS and not is_script:
        return []  # TeX gives a command only the next token, without that token's own arguments.
    item = _item(tokens, depth)
    # A command that is not known here may own the group after it.
    unsure = len(item) == 1 and item[0][1:].isalpha() and tokens.peek()[:1] == "{"
    return item if unsure or item[0].startswith("{") else ["{", *item, "}"]


def _is_no_argument(token: str) -> bool:
    return token.startswith(_NO_ARGUMENT) and not token[1:].isalpha()
