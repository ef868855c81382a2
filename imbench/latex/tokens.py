"""The lexer, its cursor, the matching of braces, and the limits on the size of a formula."""

import re
from collections.abc import Callable, Sequence
from functools import partial

MAX_CHARACTERS = 20_000
"""A longer formula is not parsed or typeset, which bounds the time for one row."""
MAX_DEPTH = 100
"""Groups, unbraced arguments and switches may nest this deep. Real formulas stay under 20."""


BLANKS = " \t\n\r\v\f"
"""The ASCII white space, which is all that the 2017 scripts know. `str.split` knows more."""

Lexer = re.Pattern[str]


def lexer(*whole: str, letters: str = "a-zA-Z", escaped: str = ".", other: str = ".") -> Lexer:
    """Return the pattern of one token: a command, an escaped character, or another character.

    `whole` are patterns for longer text that counts as one token. `letters` make up a command's
    name, and `escaped` is what else may follow a backslash. What `other` does not match is skipped.
    """
    choices = [*whole, rf"\\(?:[{letters}]+|{escaped})", other]
    return re.compile("|".join(choices), re.DOTALL | re.ASCII)


_WORD = re.compile(f"[^{BLANKS}]+")
_COMMENT = re.compile(r"(\\.)|%[^\r\n]*(?:\r\n?|\n)?[ \t]*", re.DOTALL)
_CONTROL_SPACE = re.compile(r"\\[^\S ]")
_WITHOUT_SPACES = lexer(other=r"[^ \t\r\n]")
_WITH_SPACES = {
    at_is_letter: lexer(r"%[^\r\n]*\s*", "#[1-9]", r"\s+", letters="a-zA-Z" + "@" * at_is_letter)
    for at_is_letter in (False, True)
}


def tokens_of(formula: str) -> list[str]:
    """Return the tokens that TeX reads in maths, so without comments and spaces."""
    if "%" in formula:
        formula = _COMMENT.sub(lambda found: found[1] or " ", formula)
    tokens = _WITHOUT_SPACES.findall(formula)
    if _CONTROL_SPACE.search(formula):
        return ["\\ " if token[1:].isspace() else token for token in tokens]
    return tokens


def tokens_with_spaces(source: str, *, at_is_letter: bool = False) -> list[str]:
    """Return the tokens that macros work on. A run of spaces is one token, and so is `#1`."""
    found = _WITH_SPACES[at_is_letter].findall(source)
    return [" " if token.isspace() else token for token in found if token[0] != "%"]


def words(text: str) -> list[str]:
    """Return the pieces between runs of ASCII white space."""
    if text.isascii() and text.isprintable():
        return text.split()
    return _WORD.findall(text)


def commands(names: str) -> frozenset[str]:
    """Turn names such as "frac sqrt" into a set of commands, each with its backslash."""
    return frozenset(f"\\{name}" for name in names.split())


class Cursor:
    """This takes tokens one by one. After the last token it gives the empty string.

    With `skip_spaces`, it passes over the spaces between tokens, but keeps those inside a group.
    """

    def __init__(self, tokens: Sequence[str], *, skip_spaces: bool = False) -> None:
        self.rest = ["", *reversed(tokens)]
        """The tokens that are still to be taken. The next one is last."""
        self.peek: Callable[[], str] = (
            self._peek_past_spaces if skip_spaces else partial(self.rest.__getitem__, -1)
        )
        """Return the next token without taking it. A `partial` is quicker than a method."""

    def ahead(self, count: int) -> str:
        """Return the next tokens, joined, without taking them."""
        return "".join(self.rest[: -count - 1 : -1])

    def ends_within(self, count: int) -> bool:
        return len(self.rest) <= count + 1

    def take(self) -> str:
        return self.peek() and self.rest.pop()

    def skip(self, token: str) -> bool:
        """Take the next token if it is this one, and say whether it was."""
        return self.peek() == token and bool(self.rest.pop())

    def put_back(self, tokens: Sequence[str]) -> None:
        """Make these the next tokens."""
        self.rest += reversed(tokens)

    def argument(self) -> list[str]:
        """Take a group and return what is inside its braces, or take one token."""
        return self._until("}") if self.skip("{") else [self.take()]

    def option(self) -> list[str] | None:
        """Take an argument in square brackets, if there is one."""
        return self._until("]") if self.skip("[") else None

    def _until(self, closer: str) -> list[str]:
        tokens, depth = [], 0
        while self.rest[-1] and ((token := self.rest.pop()) != closer or depth):
            depth += (token == "{") - (token == "}")
            tokens.append(token)
        return tokens

    def _peek_past_spaces(self) -> str:
        while self.rest[-1] == " ":
            self.rest.pop()
        return self.rest[-1]


_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_PIECE = re.compile(r"\\(?:begin|end)(?![a-zA-Z])|\\.|[{}&]", re.DOTALL)
_COMMAND_OR_BRACE = lexer(other="[{}]")
_PAIRS = (("{", "}"), (r"\begin", r"\end"), (r"\left", r"\right"))


def unpaired(text: str) -> str:
    r"""Say which brace, `\begin` or `\left` has no partner, or return "" if all have one."""
    pieces = _COMMAND_OR_BRACE.findall(text)
    for opening, closing in _PAIRS:
        depth = 0
        for piece in pieces:
            depth += (piece == opening) - (piece == closing)
            if depth < 0:
                return f"a {closing} has no {opening} before it"
        if depth:
            return f"a {opening} has no {closing} after it"
    return ""


def group_end(text: str, start: int) -> int:
    """Return where the group that opens at `start` ends, which is the text's end if it is open."""
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return brace.end()
    return len(text)


def outer_breaks(text: str) -> list[re.Match[str]]:
    r"""Find each `&` and `\\` that is outside every group and environment."""
    if "&" not in text and "\\\\" not in text:
        return []
    depth, found = 0, []
    for piece in _PIECE.finditer(text):
        if piece[0] in ("{", r"\begin"):
            depth += 1
        elif piece[0] in ("}", r"\end"):
            depth -= 1
        elif depth <= 0 and piece[0] in ("&", "\\\\"):
            found.append(piece)
    return found


def without_command(text: str, command: re.Pattern[str]) -> str:
    """Delete each match of `command` with the group that follows it, if that group is closed."""
    parts, done, padded = [], 0, text + " "
    while found := command.search(text, done):
        if (end := group_end(padded, found.end())) > len(text):
            break
        parts.append(text[done : found.start()])
        done = end
    return "".join([*parts, text[done:]])
