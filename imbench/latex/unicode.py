"""A formula's Unicode is written as LaTeX, so that neither TeX nor the parser needs its fonts."""

import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache

from imbench.latex.characters import accented, as_maths, is_mark, latex_of, script_of
from imbench.latex.commands import TEXT_COMMANDS, TEXT_GROUPS
from imbench.latex.tokens import Cursor, lexer

# Spaces and comments are tokens here, since all that is ASCII is written out again unchanged.
_TOKEN = lexer(
    r"\\(?:begin|end)\{tabular\}",
    r"\\label\s*\{[^{}]*\}",
    r"%[^\r\n]*",
    r"\s+",
    escaped=r"[\0-\x7f]",
)
_COMMAND = r"\\[a-zA-Z]+"
_ENDS_IN_COMMAND = re.compile(rf"{_COMMAND}\Z")
_ROOTS = {"√": r"\sqrt", "∛": r"\sqrt[3]", "∜": r"\sqrt[4]"}
_UNDER_A_ROOT = re.compile(
    r"[{[]|[^\W_]|\\(?:[dt]?frac|math[a-z]+|(?:var)?(?:pi|phi|rho|theta|epsilon|sigma)|alpha|beta"
    r"|gamma|delta|eta|kappa|lambda|mu|nu|xi|tau|chi|psi|omega|Delta|Lambda|Omega|hbar|ell)"
)
_BARE = frozenset("{}^_&$%#~\\")
_MOST_MARKS = 4
_BOX = re.compile(r"\{\\fbox\{\\tiny ((?:10|[0-9A-F])?[0-9A-F]{4})\}\}")


def code_in_a_box(character: str) -> str:
    """Draw a character as its code point, which needs no font and tells any two apart."""
    return rf"{{\fbox{{\tiny {ord(character):04X}}}}}"


def boxed_characters(source: str) -> list[str]:
    """Give the characters that a formula from `spell_out` draws as their code points."""
    return [chr(int(code, 16)) for code in _BOX.findall(source)]


def spell_out(
    text: str,
    *,
    declared: Collection[str] = (),
    text_commands: Collection[str] = TEXT_COMMANDS,
    unnamed: Callable[[str], str] = code_in_a_box,
) -> str:
    """Give the formula with its Unicode written as ASCII LaTeX.

    The `declared` characters stay as they are. `unnamed` writes those that LaTeX has no name for.
    """
    if text.isascii():
        return text
    # The odd parts are commands and declared characters, which composing could change.
    parts = re.split(f"({'|'.join([_COMMAND, *declared])})", text)
    parts[::2] = [unicodedata.normalize("NFC", part) for part in parts[::2]]
    tokens = [
        token
        for token in _TOKEN.findall("".join(parts))
        if len(token) > 1 or token in declared or latex_of(token, in_text=False) != ""
    ]
    return _Speller(tokens, declared, text_commands, unnamed).spell()


@dataclass
class _Group:
    in_text: bool = False
    script: str = ""
    """This is `^` or `_`, if the group is a script."""
    texts_to_come: int = 0
    """This many of the next groups inside it are text."""
    in_dollars: bool = False


class _Speller:
    """This walks the tokens once, and keeps track of text, maths and scripts."""

    def __init__(
        self,
        tokens: list[str],
        declared: Collection[str],
        text_commands: Collection[str],
        unnamed: Callable[[str], str],
    ) -> None:
        cursor = Cursor(tokens)
        self._peek, self._take, self._rest = cursor.peek, cursor.take, cursor.rest
        self._declared, self._text_commands, self._unnamed = declared, text_commands, unnamed
        self._closers = _closing_parentheses(cursor.rest)
        self._groups = [_Group()]
        self._written: list[str] = []
        self._last = ""
        self._scripts = ""
        """The last symbol has a script on these sides."""

    def spell(self) -> str:
        while token := self._take():
            if token.isascii() and token.isspace():
                self._written.append(token)
            elif token.startswith(("%", r"\label")):
                # Nobody sees a comment or a label.
                self._written.append(token.encode("ascii", "replace").decode())
            elif token not in self._declared and (script := _script_of(token)):
                self._write_script(*script)
            else:
                self._write(self._latex(token))
                self._follow(token)
        return "".join(self._written)

    @property
    def _in_text(self) -> bool:
        group = self._groups[-1]
        return (group.in_text and not group.in_dollars) or bool(group.texts_to_come)

    def _skip_spaces(self) -> None:
        while self._peek().isspace():
            self._take()

    def _write(self, latex: str) -> None:
        if latex[:1].isalpha() and self._written and _ENDS_IN_COMMAND.search(self._written[-1]):
            self._written.append(" ")
        self._written.append(latex)

    def _latex(self, token: str) -> str:
        if token in self._declared:
            return token
        if token == "\\" and self._peek():
            # What follows is not ASCII, and must not become a command's name.
            return "\\ " if self._peek().isspace() else as_maths(r"\backslash", in_text=True)
        if token in _ROOTS:
            return self._root(token)
        marks = ""
        while token not in _BARE and is_mark(self._peek()) and len(marks) < _MOST_MARKS:
            marks += self._take()
        if marks and (latex := accented(token, marks, in_text=self._in_text)):
            return latex
        latex = token if token.isascii() else latex_of(token, in_text=self._in_text)
        return (latex or self._unnamed(token)) + "".join(map(self._unnamed, marks))

    def _root(self, sign: str) -> str:
        """A root sign covers a number, a symbol, a group, or what is inside parentheses."""
        root = _ROOTS[sign]
        if not self._in_text:
            self._skip_spaces()
        rest, number = self._rest, ""
        while rest[-1].isdecimal() or (rest[-1] == "." and rest[-2].isdecimal()):
            digit = self._take()
            number += latex_of(digit, in_text=False) or self._unnamed(digit)
        if number:
            return as_maths(f"{root}{{{number}}}", in_text=self._in_text)
        if not self._in_text and (closer := self._closers.get(len(rest) - 1)):
            rest[-1], rest[closer] = "{", "}"
        ahead = self._peek()
        if not self._in_text and _UNDER_A_ROOT.fullmatch(ahead) and not _script_of(ahead):
            return root
        return as_maths(r"\surd" if sign == "√" else root + "{}", in_text=self._in_text)

    def _write_script(self, side: str, latex: str) -> None:
        parts = [latex]
        while self._peek() not in self._declared and (script := _script_of(self._peek())):
            if script[0] != side:
                break
            parts.append(script[1])
            self._take()
        body = "".join(part + " " if part[0] == "\\" else part for part in parts).strip()
        only_primes = not body.replace(r"\prime", "").strip()
        opens_script = self._last == "{" and self._groups[-1].script == side
        if self._in_text:
            self._write(as_maths(f"{{}}{side}{{{body}}}", in_text=True))
        elif self._last == side or (opens_script and (only_primes or body == r"\circ")):
            # In 40^° the sign is already raised.
            self._write(f"{{{body}}}")
        else:
            if side in self._scripts:
                self._write("{}")
            self._write("'" * body.count("\\") if only_primes else f"{side}{{{body}}}")
            if self._peek() == side and not only_primes:
                self._write("{}")
        self._last = "}"
        self._scripts += side

    def _follow(self, token: str) -> None:
        """Note what the token, which has been written, changes for those after it."""
        group = self._groups[-1]
        script = self._last if self._last in ("^", "_") else ""
        if token == "{":
            in_text = self._in_text and self._last != r"\ensuremath"
            self._groups.append(_Group(in_text, script))
            group.texts_to_come = max(0, group.texts_to_come - 1)
            self._scripts = ""
        elif token == r"\begin{tabular}":
            self._groups.append(_Group(in_text=True))
        elif token in ("}", r"\end{tabular}") and len(self._groups) > 1:
            self._scripts = self._groups.pop().script
        elif token in ("$", r"\(", r"\)"):
            group.in_dollars = not group.in_dollars
        elif token not in ("^", "_", "'"):
            self._scripts = self._scripts + script if script else ""
            if token in self._text_commands:
                group.texts_to_come = TEXT_GROUPS.get(token, 1)
            elif self._last in self._text_commands and token not in ("*", "["):
                group.texts_to_come = 0
        self._last = token


@lru_cache(maxsize=4096)
def _script_of(token: str) -> tuple[str, str] | None:
    return None if token.isascii() or len(token) > 1 else script_of(token)


def _closing_parentheses(rest: list[str]) -> dict[int, int]:
    """Map the place of each opening parenthesis in `Cursor.rest` to that of its partner."""
    closers = {}
    opened: list[list[int]] = [[]]
    for i, token in reversed(list(enumerate(rest))):
        if token == "{":
            opened.append([])
        elif token == "}" and len(opened) > 1:
            opened.pop()
        elif token in ("(", "\N{FULLWIDTH LEFT PARENTHESIS}"):
            opened[-1].append(i)
        elif token in (")", "\N{FULLWIDTH RIGHT PARENTHESIS}") and opened[-1]:
            closers[opened[-1].pop()] = i
    return closers
