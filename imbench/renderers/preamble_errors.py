"""This module finds the line of a user's own preamble at which TeX reports an error."""

import re
from bisect import bisect_left

from imbench.renderers.launcher import Launcher
from imbench.renderers.template import OwnPreamble
from imbench.renderers.tex import Tex, typeset

_BRACE_OR_LINE_END = re.compile(r"\\[^\n]|%.*|[{}\n]")
_STOP = "\n\\csname @@end\\endcsname\n"


def locate_error(launcher: Launcher, tex: Tex, preamble: OwnPreamble, error: str) -> str:
    """Name the preamble, and the first of its lines after which TeX gives this error.

    TeX's own line numbers do not serve: they may be those of a package, and an unclosed brace has
    none. So TeX is given shorter and longer parts of the preamble.
    """
    lines = preamble.text.split("\n")

    def fails_by(number: int) -> bool:
        source = "\n".join(lines[:number]) + _STOP
        with launcher.folder() as folder:
            return typeset(launcher, tex, source, folder, 60, trusted=True).error == error

    numbers = _complete_lines(preamble.text)
    place = bisect_left(numbers, True, key=fails_by)
    if place == len(numbers):
        return f"The preamble in {preamble.file}"
    first, last = numbers[place - 1] + 1 if place else 1, numbers[place]
    where = f"line {last}" if first == last else f"lines {first} to {last}"
    return f"The preamble in {preamble.file}, at its {where} ({lines[first - 1].strip()[:100]}),"


def _complete_lines(text: str) -> list[int]:
    """Number the lines that do not end between two braces that belong together."""
    numbers: list[int] = []
    opened: list[int] = []
    line = 0
    for mark in _BRACE_OR_LINE_END.findall(text + "\n"):
        if mark == "\n":
            numbers.append(line := line + 1)
        elif mark == "{":
            opened.append(len(numbers))
        elif mark == "}" and opened:
            del numbers[opened.pop() :]
    return numbers
