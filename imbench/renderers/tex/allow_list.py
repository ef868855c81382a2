"""The allow-list knows which formulas leave TeX as they found it, and touch no file."""

import re
from pathlib import Path

from imbench.latex.web import SYNONYMS


def _read_list(name: str) -> frozenset[str]:
    listed = Path(__file__).with_name(name).read_text(encoding="ascii")
    return frozenset(re.sub("(?m)^#.*", "", listed).split())


LONE_COMMANDS = _read_list("lone_commands.txt")
_NAMES = _read_list("allowed_commands.txt")
# A synonym is as harmless as its body.
COMMANDS = _NAMES | {
    command[1:]
    for command, body in SYNONYMS.items()
    if _NAMES.issuperset(re.findall(r"\\([a-zA-Z]+)", body))
}
ENVIRONMENTS = frozenset(
    {"array", "tabular", "cases", "aligned", "alignedat", "gathered", "split", "subarray"}
    | {"dcases", "rcases"}
    | {f"{kind}matrix" for kind in ("", "p", "b", "B", "v", "V", "small")}
)

_PLAIN_TEXT = re.compile(r"[ -~\t\r\n]*")
# A label is written to the .aux file and read back, so it may hold only inert characters.
# So may a reference or a colour, from which LaTeX builds command names.
LABEL = r"[\w :.,;+=*/()'<>|!?@\[\]-]*"
_COMMAND = re.compile(
    rf"\\(?:(?:label|ref|eqref)\s*\{{{LABEL}\}}|mathcolor\[RGB\]\{{\d+,\d+,\d+\}}"
    r"|(?:begin|end)\s*\{([\w *]+)\}|([a-zA-Z]+)|(.))",
    re.DOTALL,
)
_CONTROL_SYMBOLS = frozenset(" \t\r\n!\"#$%&'()*,-./:;=>[\\]^_`{|}~")
# These are off the allow-list, but they too use only fonts that the preamble chose.
_FIXED_FONTS = re.compile(r"text[a-z]+")
_NESTING = re.compile(r"[{}]|\\begin|\\end")
_CLOSERS = {"{": "}", r"\begin": r"\end"}
_LEFT, _RIGHT = re.compile(r"\\left(?![a-z])"), re.compile(r"\\right(?![a-z])")
_FRACTION = re.compile(r"\\[dt]?(?:frac|binom)")
_TAKES_AN_ARGUMENT = re.compile(
    r"(?:[Bb]igg?[lmr]?|(?:math|over|under)[a-z]+|[hmv]space|boldsymbol|pmb|substack)\s*"
)
_NO_DENOMINATOR = re.compile(r"\s*+(?:\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}\s*+)?")


def is_allowed(formula: str) -> bool:
    return unlisted(formula) == (set(), set())


def unlisted(formula: str) -> tuple[set[str], set[str]] | None:
    """Name the commands and environments that are not on the list, or give None for odd text."""
    # ^^5c is TeX's other way to write a backslash.
    if "^^" in formula or not _PLAIN_TEXT.fullmatch(formula):
        return None
    found = [parts for parts in set(_COMMAND.findall(formula)) if not _is_listed(*parts)]
    commands = {command or symbol for _, command, symbol in found}
    return commands - {""}, {environment for environment, _, _ in found} - {""}


def without_file_access(formula: str) -> str:
    """Remove every command with which the formula could name a file or a font itself."""

    def keep_or_blank(found: re.Match[str]) -> str:
        harmless = _is_listed(*found.groups("")) or _FIXED_FONTS.fullmatch(found[2] or "")
        return found[0] if harmless else " "

    return _COMMAND.sub(keep_or_blank, re.sub(r"\^{2,}", "^", formula))


def _is_listed(environment: str, command: str, symbol: str) -> bool:
    return (
        (not environment or environment in ENVIRONMENTS)
        and (not command or command in COMMANDS)
        and (not symbol or symbol in _CONTROL_SYMBOLS)
    )


def looks_fatal(formula: str) -> bool:
    """Guess whether TeX may never get over an open group, a cut-off command or a ruled table."""
    formula = formula.replace("\\\\", "").replace(r"\{", "").replace(r"\}", "")
    _, *fractions = _FRACTION.split(formula)
    return (
        "tabular" in formula
        or r"\hline" in formula
        or not _nests(formula)
        or len(_LEFT.findall(formula)) != len(_RIGHT.findall(formula))
        or bool(fractions and _NO_DENOMINATOR.fullmatch(fractions[-1]))
        or bool(_TAKES_AN_ARGUMENT.fullmatch(formula.rpartition("\\")[2]))
    )


def _nests(formula: str) -> bool:
    """Say whether each group and environment is closed, and inside the one around it."""
    if r"\begin" not in formula:
        return formula.count("{") == formula.count("}") and r"\end" not in formula
    awaited: list[str] = []
    for mark in _NESTING.findall(formula):
        if mark in _CLOSERS:
            awaited.append(_CLOSERS[mark])
        elif not awaited or awaited.pop() != mark:
            return False
    return not awaited
