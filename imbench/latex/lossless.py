"""A normaliser that changes only spelling which TeX cannot see, and drops no symbol."""

import re
from collections.abc import Iterator, Set

from imbench.latex.groups import group_end
from imbench.latex.limits import MAX_CHARACTERS, MAX_DEPTH
from imbench.latex.tokens import BLANKS, commands
from imbench.latex.unicode import TEXT_COMMANDS, TEXT_GROUPS

_TOKEN = re.compile(
    r"\\(?:begin|end)\s*\{[a-zA-Z]+\*?\}|\\operatorname\s*\*"
    r"|\\(?:left|right)(?![a-zA-Z])\s*(?:\\[a-zA-Z]+|\\\S|[^\s\\{}])"
    r"|\\[a-zA-Z]+|\\\S|\S",
    re.ASCII,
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
_COMMENT = re.compile(r"(\\.)|(?<!\d)%[^\r\n]*+(?:[\r\n]\s*+(?=\S)|(?P<last>))", re.DOTALL)
_SPACES = re.compile(f"[{BLANKS}]+")
_SHORTEST_SPACED = len(r"\left (")

_TEXT = TEXT_COMMANDS | commands("ce pu")
_ONE_TEXT = commands(
    "text mbox hbox fbox emph textrm textbf textit textsf texttt textup textnormal ce pu textsl "
    "textsc textmd"
)
_SPACES_COUNT = commands("verb begin{tabular} char mathchar")
_ONE_ARGUMENT = commands(
    "sqrt hat widehat tilde widetilde bar vec dot ddot check breve acute grave mathring overline "
    "underline overbrace underbrace overrightarrow overleftarrow mathrm mathbf mathit mathsf "
    "mathtt mathcal mathbb mathfrak mathscr boldsymbol bm operatorname operatorname*"
)
_TWO_ARGUMENTS = commands("frac dfrac tfrac binom dbinom tbinom overset underset stackrel")
ARGUMENTS = dict.fromkeys(_ONE_ARGUMENT | _ONE_TEXT, 1) | dict.fromkeys(_TWO_ARGUMENTS, 2)
_STRUCTURE = frozenset({"^", "_", "{", *ARGUMENTS})
_NO_ARGUMENT = ("}", "^", "_", "&", "%", "\\\\", "\\begin", "\\end", "\\left", "\\right")


def lex(text: str, own_text_commands: Set[str] = frozenset()) -> list[str]:
    r"""Cut a formula into tokens. An argument that is text, as that of `\text` is, is one token."""
    if "%" in text:
        # A comment that ends before the formula does would hide the rest, once lines are joined.
        text = _COMMENT.sub(lambda m: m[0] if m[1] or m["last"] is not None else _end_of(m), text)
    tokens = _TOKEN.findall(text)
    if all(words.isdisjoint(tokens) for words in (_TEXT, _SPACES_COUNT, own_text_commands)):
        return [
            token if len(token) < _SHORTEST_SPACED else _SPACES.sub("", token) for token in tokens
        ]
    return list(_pieces(text, _TEXT | own_text_commands))


def _end_of(comment: re.Match[str]) -> str:
    """A comment also ends the name of a command before it."""
    before = comment.string[max(0, comment.start() - 40) : comment.start()]
    return " " if re.search(r"\\[a-zA-Z]+\Z", before) else ""


def normalize(text: str, own_text_commands: Set[str] = frozenset()) -> str:
    """Spaced tokens, with arguments in braces and each subscript before its superscript.

    A formula past the limits, or with an unclosed group, is only cut into tokens.
    """
    tokens = lex(text, own_text_commands)
    if len(text) <= MAX_CHARACTERS:
        try:
            return " ".join(_sequence(tokens[::-1], "", 0))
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


def _sequence(rest: list[str], closing: str, depth: int) -> list[str]:
    """Takes tokens from the end of `rest`, up to and with `closing`."""
    done: list[str] = []
    while rest and rest[-1] != closing:
        if rest[-1] not in _STRUCTURE and depth <= MAX_DEPTH:
            done.append(rest.pop())
            continue
        if rest[-1] not in ("^", "_"):
            done += _item(rest, depth)
            continue
        scripts = []
        while rest and rest[-1] in ("^", "_"):
            scripts.append([rest.pop(), *_argument(rest, depth, is_script=True)])
        # A superscript joins a prime only if it follows at once.
        if done[-1:] != ["'"] and len(scripts) == 2 and all(s[-1] == "}" for s in scripts):
            scripts.sort(key=lambda script: script[0] == "^")
        for script in scripts:
            done += script
    if closing and not rest:
        raise _Unreadable
    return [*done, rest.pop()] if closing else done


def _item(rest: list[str], depth: int) -> list[str]:
    if depth > MAX_DEPTH:
        raise _Unreadable
    token = rest.pop()
    if token == "{":
        return [token, *_sequence(rest, "}", depth + 1)]
    item = [token]
    if token == r"\sqrt" and rest[-1:] == ["["]:
        item += [rest.pop(), *_sequence(rest, "]", depth + 1)]
    for _ in range(ARGUMENTS.get(token, 0)):
        argument = _argument(rest, depth + 1, is_script=False)
        # `\text a` is `\text{a}`, and not `\text{ a }`.
        item += ["".join(argument)] if token in _ONE_TEXT and len(argument) == 3 else argument
    return item


def _argument(rest: list[str], depth: int, *, is_script: bool) -> list[str]:
    if rest and rest[-1] == "{":
        return _item(rest, depth)
    if not rest or _is_no_argument(rest[-1]):
        return []
    if rest[-1] in ARGUMENTS and not is_script:
        return []  # TeX gives a command only the next token, without that token's own arguments.
    item = _item(rest, depth)
    # A command that is not known here may own the group after it.
    unsure = len(item) == 1 and item[0][1:].isalpha() and bool(rest) and rest[-1][0] == "{"
    return item if unsure or item[0].startswith("{") else ["{", *item, "}"]


def _is_no_argument(token: str) -> bool:
    return token.startswith(_NO_ARGUMENT) and not token[1:].isalpha()
