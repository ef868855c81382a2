"""Which formulas are known to leave TeX as they found it, and to touch no file."""

import re
from importlib.resources import files

_LISTED = files("imbench.renderers").joinpath("allowed_commands.txt").read_text(encoding="ascii")
COMMANDS = frozenset(re.sub("(?m)^#.*", "", _LISTED).split())
ENVIRONMENTS = frozenset(
    {"array", "tabular", "cases", "aligned", "alignedat", "gathered", "split", "subarray"}
    | {"dcases", "rcases"}
    | {f"{kind}matrix" for kind in ("", "p", "b", "B", "v", "V", "small")}
)

_PLAIN_TEXT = re.compile(r"[ -~\t\r\n]*")
# A label is written to the .aux file and read back, so it may hold only inert characters.
# So may a colour, from which xcolor builds command names.
_COMMAND = re.compile(
    r"\\(?:label\s*\{[\w :.,;+=*/()'<>|!?@\[\]-]*\}|mathcolor\[RGB\]\{\d+,\d+,\d+\}"
    r"|(?:begin|end)\s*\{(\w+)\}|([a-zA-Z]+)|(.))",
    re.DOTALL,
)
_CONTROL_SYMBOLS = frozenset(" \t\r\n!\"#$%&'*,-./:;=>\\^_`{|}~")
_OVERHANG = re.compile(r"\\(?:smash|raise|lower|vspace|rule)|\\\\[\s*]*[\[%]")
_OVERHANG_RIGHT = re.compile(
    r"\$|p\s*\{|\\(?:rlap|lefteqn|m?kern|[hm]skip|[hm]space|neg[tm]|makebox|hbox|raisebox)"
)
_SMALL_STEP_BACK = re.compile(r"\\!|\\joinrel")
_PAIRS = [
    tuple(map(re.compile, pair))
    for pair in (("{", "}"), (r"\\begin", r"\\end"), (r"\\left(?![a-z])", r"\\right(?![a-z])"))
]


def is_allowed(formula: str) -> bool:
    # ^^5c is TeX's other way to write a backslash.
    if "^^" in formula or not _PLAIN_TEXT.fullmatch(formula):
        return False
    return all(
        (not environment or environment in ENVIRONMENTS)
        and (not command or command in COMMANDS)
        and (not symbol or symbol in _CONTROL_SYMBOLS)
        for environment, command, symbol in set(_COMMAND.findall(formula))
    )


def may_overhang(formula: str) -> bool:
    """Whether an allowed formula can put ink well below the box that TeX measures for it."""
    return _OVERHANG.search(formula) is not None


def may_overhang_right(formula: str) -> bool:
    """The same for the right side of the box."""
    return bool(_OVERHANG_RIGHT.search(formula)) or len(_SMALL_STEP_BACK.findall(formula)) > 4


def is_balanced(formula: str) -> bool:
    """A quick guess that spares a shared document the errors that spread furthest."""
    formula = formula.replace("\\\\", "").replace(r"\{", "").replace(r"\}", "")
    return all(len(a.findall(formula)) == len(b.findall(formula)) for a, b in _PAIRS)
