"""A shared run typesets many formulas, and its log says what a run of each alone would give.

shared_run.tex is the other half. Wherever the two runs could differ, the formula has no verdict.
"""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from imbench.renderers.template import Template
from imbench.renderers.tex.allow_list import LABEL
from imbench.renderers.tex.engine import LOG_LINE, first_error, missing_file

MARKER = f"imbench-{secrets.token_hex(8)}"
"""TeX quotes formulas in its log, so its own lines start with a word that none can know."""

MACROS = Path(__file__).with_name("shared_run.tex").read_text(encoding="ascii")
_BEGAN = re.compile(rf"^{MARKER} began (\d+)$", re.MULTILINE)
_READY = re.compile(rf"^{MARKER} ready 1 0 (\d+)$", re.MULTILINE)
_ENDED = re.compile(rf"^{MARKER} ended (\w+) (\d+)$", re.MULTILINE)
_MEANS = re.compile(rf"^({MARKER} means (.*))$", re.MULTILINE)
_STOPPED, _REOPENED = f"\n{MARKER} stopped\n", f"\n{MARKER} reopened\n"
_GAVE_UP = "\n(That makes 100 errors; please try again.)"
_FORBIDDEN = "Forbidden control sequence found"
_PLACE = re.compile(r"^l\.\d+ .*", re.MULTILINE)
_LINE_NUMBER = re.compile(r"(?<=input line )\d+|(?<=ignored after line )\d+")
_ODD_LABEL = re.compile(rf"^\\newlabel(?!\{{{LABEL}\}}\{{(?!.*(?:\^\^|#)).{{,800}}$)", re.MULTILINE)
_LONE_LINE = 2
"""A formula's display begins on this line of a document of its own."""
_MANY_ERRORS = 90
"""TeX gives up at a hundred errors, and the end of a real document adds a few."""


@dataclass(frozen=True)
class Verdict:
    error: str | None
    """This is the first error of a run alone, or None if only such a run can tell."""
    pages_alone: int | None
    """This is 0 or 1, or None if only such a run can tell. One page is the first of `pages`."""
    pages: int | None
    """The shared document has this many pages for it, or None if the run did not get over it."""


CLEAN = Verdict("", 1, 1)


def opening(template: Template) -> str:
    marker = rf"\def\imbench@marker{{{MARKER}}}"
    return f"{template.opening()}\\makeatletter{marker}\n{MACROS}\\makeatother\n"


def pages(template: Template, formulas: Sequence[str]) -> str:
    return "".join(
        f"\\imbenchbegin {template.page(formula)}\\imbenchstop\\imbenchstop\\imbenchnext\n"
        for formula in formulas
    )


def document(template: Template, formulas: Sequence[str]) -> str:
    return f"{opening(template)}\\imbenchopen\n{pages(template, formulas)}\\imbenchclose\n"


def questions(names: Sequence[str]) -> str:
    return "".join(f"\\imbenchmeaning{{{name}}}\n" for name in names)


def read_meanings(names: Sequence[str], log: str) -> dict[str, str]:
    """Give what TeX said that each name means. One too long for a line means nothing known."""
    lines = _MEANS.findall(log)
    if len(lines) != len(names):
        return {}
    meanings = (meaning if len(line) < LOG_LINE else "" for line, meaning in lines)
    return dict(zip(names, meanings, strict=True))


def ends_plainly(log: str) -> bool:
    """Say whether the preamble adds nothing to the end of a document."""
    return f"{MARKER} opened plain" in log


def read_verdicts(log: str, *, plain_end: bool) -> list[Verdict]:
    """Give the formulas' verdicts in order, as far as the first that the run did not get over."""
    verdicts: list[Verdict] = []
    _, *parts = _BEGAN.split(log)
    for line, part in zip(parts[::2], parts[1::2], strict=True):
        ready, (own, stopped, _) = _READY.search(part), part.partition(_STOPPED)
        # LaTeX tells of a missing font only once, so later formulas would not show it.
        if missing_file(part) or not (stopped or _GAVE_UP in own):
            return [*verdicts, Verdict(None, None, None)]
        error, pages_alone = _as_alone(own + "\n", int(line), plain_end)
        verdicts.append(Verdict(error, pages_alone, int(ready[1]) - 1 if ready else None))
        if not ready:
            break
    return verdicts


def _as_alone(log: str, line: int, plain_end: bool) -> tuple[str | None, int | None]:
    ends = list(_ENDED.finditer(log))
    if ends:
        log = log[: ends[0].start()]
    # A run of its own has no group to reopen, and has all of LaTeX's math alphabets to itself.
    same = log.partition(_REOPENED)[0].partition("! LaTeX Error: Too many math alphabets")[0]
    shipped_one = len(ends) == 1 and ends[0].groups() == ("shipped", "2")
    trusted = same == log and not _ODD_LABEL.search(log)
    if not (error := first_error(same)):
        return ("", 1) if trusted and shipped_one else (None, None)
    if not plain_end or len(same.partition("\n!")[0].rpartition("\n")[2]) >= LOG_LINE:
        # What looks like an error may be the rest of a line that was too long.
        return None, None
    error = _LINE_NUMBER.sub(lambda n: str(int(n[0]) - line + _LONE_LINE), error)
    # An alignment's own tokens are forbidden in an argument too, and are so in either run.
    if (place := _PLACE.search(same.partition("\n!")[2])) and place[0].endswith("\\imbenchstop"):
        error = error.replace(_FORBIDDEN, "File ended")
    if not trusted:
        return error, None
    if not ends or (len(ends) == 1 and ends[0][1] == "boxed"):
        # TeX would give up, or read past the end of the file. Either leaves no PDF.
        return error, 0
    if shipped_one and _FORBIDDEN not in log and log.count("\n! ") < _MANY_ERRORS:
        return error, 1
    return error, None
