"""A formula's key has one character for each thing that it shows, however that was spelt.

Keys only decide which formulas belong together. They are much quicker to make than trees, and the
metrics judge the pair afterwards.
"""

import re
import zlib
from functools import lru_cache

from imbench.latex import commands as table
from imbench.latex.macros import NO_MACROS
from imbench.latex.tokens import commands, lexer
from imbench.latex.tree import plain_latex
from imbench.latex.unwrap import unwrap

_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
TOKEN = lexer(
    r"\\begin\s*\{\s*(?:array|subarray|aligned ?at|alignat\*?)\s*\}\s*(?:\[[tbc]\])?" + _GROUP,
    r"\\(?:begin|end|tag|label|[hvm]space|[hv]?phantom|color)\s*\*?\s*" + _GROUP,
    r"\\\\(?:\[[\d. -]+[a-z]{2}\])?",
    r"\\(?:left|right)\s*\.",
    other=r"\S",
)
"""Here a command that shows nothing is one token with its argument."""

_UNSEEN = (
    table.INVISIBLE
    | table.DELIMITER_SIZES
    | table.CLASS_ONLY
    | commands("left right middle limits nolimits mathop operatorname hline cr")
    | commands("mathrm mathit rm it text textrm textit textnormal mbox hbox")
    | {"&", "$"}
)
_SAME = table.by_command(
    {
        "dfrac tfrac cfrac over": r"\frac",
        "dbinom tbinom choose": r"\binom",
        "bf bm bold boldsymbol textbf pmb": r"\mathbf",
        "cal": r"\mathcal",
        "Bbb": r"\mathbb",
        "widehat": r"\hat",
        "widetilde": r"\tilde",
        "overline": r"\bar",
        "overrightarrow": r"\vec",
        "stackrel": r"\overset",
        "dots cdots": r"\ldots",
        "prime": "'",
        "sp": "^",
        "sb": "_",
    }
)
_BRACKETS = {
    "pmatrix": ("(", ")"),
    "bmatrix": ("[", "]"),
    "vmatrix": ("|", "|"),
    "cases": (r"\{", ""),
}
_WITH_ARGUMENT = re.compile(r"\\(begin|end|[a-z]+)\s*\*?\s*\{\s*(\w*)")
_SCRIPTS = re.compile(rf"(\^(?:{_GROUP}|[^{{}}])|'++)(_(?:{_GROUP}|[^{{}}]))")
EQUATION_NUMBER = re.compile(
    r"[\s{]*+(?:\\(?:text|mathrm|mbox|left)[\s{]*+)?\([\d .]+[a-z]?\s*(?:\\right\s*)?\)[\s}]*+"
    r"(?=\\\\|\\end|$)"
)
NUMBERED = re.compile(rf"\\(?:q?quad|eqno){EQUATION_NUMBER.pattern}")
_WRAPPED = re.compile(r"\s*\\[\[(]")
_PRIVATE_USE = 0xF0000


def key_of(formula: str) -> str:
    """Return the key. Spacing, braces, line breaks, a number and a final stop are not in it."""
    if _WRAPPED.match(formula):
        formula = unwrap(formula)
    if not formula.isascii():
        formula = plain_latex(formula, NO_MACROS) or formula
    key = "".join(map(token_key, TOKEN.findall(NUMBERED.sub("", formula))))
    if "_" in key:
        key = _SCRIPTS.sub(r"\2\1", key)
    key = key.replace("{", "").replace("}", "").replace("^'", "'")
    return key.replace(",", "").replace(";", "").removesuffix(".") or key


def shows_a_formula(text: str) -> bool:
    """Tell whether it holds more than an equation number, which some systems write as a display."""
    return bool(key_of(r"\quad " + unwrap(text)).strip(".,;"))


@lru_cache(maxsize=4096)
def token_key(token: str) -> str:
    """Return the characters that stand for one token. Braces stand for themselves."""
    token = _SAME.get(token, token)
    if token in _UNSEEN or token.startswith("\\\\") or token[1:].isspace():
        return ""
    if len(token) == 1:
        return token
    if found := _WITH_ARGUMENT.match(token):
        bracket = _BRACKETS.get(found[2], ("", ""))[found[1] == "end"]
        return bracket and token_key(bracket)
    if token.startswith((r"\left", r"\right")) and token.endswith("."):
        return ""
    if token in table.OPERATOR_NAMES:
        return token[1:]
    return "".join(
        name if len(name) == 1 else chr(_PRIVATE_USE + zlib.crc32(ascii(name).encode()) % 0xFFFD)
        for name in table.SYMBOLS.get(token, (token,))
    )
