"""The official tool's classes of commands, and its way of finding their arguments."""

from collections.abc import Sequence

from imbench.latex.tokens import commands

MAX_NESTING = 200


class NoBoxesError(Exception):
    """This formula cannot be coloured. The message says why."""


FRACTION = commands("frac binom")
STACK = commands("overset underset stackrel")
ROOT = commands("sqrt xrightarrow xleftarrow")
ACCENT = commands(
    "hat widehat tilde widetilde Tilde dot ddot Ddot dddot ddddot bar Bar vec Vec check breve "
    "mathring overline underline underbrace"
)
FONT = commands(
    "mathrm mathbf mathbb mathcal mathfrak mathop mathbin boldsymbol pmb operatorname smash emph "
    "text textbf textmd texttt textnormal textit textup textrm textsf textsc"
)
HIDDEN = commands("phantom vphantom fontfamily rowcolor ref thesubequation global theboldgroup")
PLAIN = commands(
    ", ! quad qquad left right displaystyle scriptstyle mathchoice boldmath ensuremath cr index a "
    "def edef gdef url today the raggedright"
)


def word_at(words: Sequence[str], position: int) -> str:
    if position >= len(words):
        raise NoBoxesError("A command lacks its argument")
    return words[position]


def closer(words: Sequence[str], start: int, pair: str = "{}") -> int:
    """Where the group that opens at or after `start` closes."""
    opening, closing = pair[0], pair[1]
    depth = 0
    for position in range(start, len(words)):
        if words[position] == opening:
            depth += 1
            if depth > MAX_NESTING:
                raise NoBoxesError(f"Nested more than {MAX_NESTING} deep")
        elif words[position] == closing:
            depth -= 1
            if not depth:
                return position
    raise NoBoxesError("A group is not closed")
