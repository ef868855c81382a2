"""A formula's key has one character for each thing that it shows, however that was spelt.

Keys only decide which formulas belong together. They are much quicker to make than trees, and the
metrics judge the pair afterwards.

An olmOCR-bench test may be a stretch of a longer formula, and is looked for by its key too. A
stretch never parts a number, a base from its scripts, or a command from its arguments. So `x=12`
and `x=1^2` do not hold `x=1`, and `\\bar{x}+y` does not hold `x+y`.
"""

import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, islice
from typing import NamedTuple

from rapidfuzz.distance import LCSseq, Levenshtein
from rapidfuzz.fuzz import partial_ratio_alignment
from rapidfuzz.process import extract

from imbench.latex import commands as table
from imbench.latex.macros import NO_MACROS
from imbench.latex.tokens import MAX_CHARACTERS, commands, lexer, outer_breaks, unpaired
from imbench.latex.tree import plain_latex, read_tree
from imbench.latex.unwrap import in_one_display, trim, unwrap

_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
TOKEN = lexer(
    r"\\begin\s*\{\s*(?:array|subarray|aligned ?at|alignat\*?)\s*\}\s*(?:\[[tbc]?\])?" + _GROUP,
    r"\\begin\s*\{(?:aligned|gathered)\}\s*\[[tbc]\]",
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
    | commands("displaylines eqalign")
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
NUMBER = (
    r"[\s{]*+(?:\\(?:text|mathrm|mbox|left)[\s{]*+)?\( *+"
    r"(?:(?:[A-Z][IVX]*+[ .-]*+)?\d[\d .-]*+[a-z]? *+'?|[* ]++|(?<=text\{\()(?i:[ivx]++))"
    r"\s*+(?:\\right\s*)?\)[\s}]*+"
)
"""Such as `(2.1a)`, `(A-3)`, `(*)` or `\\text{(iv)}`."""
EQUATION_NUMBER = re.compile(rf"{NUMBER}(?=\\\\|\\end|$)")
_TWO_MORE = r"(?:\s*+(?:\\[ ,;:]|~)){2}"
# The search is much quicker if each choice starts with a plain character.
_GAP = rf"\\(?:q?quad|l?eqno|hfill?|hspace\*?\s*{_GROUP}|[ ,;:]{_TWO_MORE})|~{_TWO_MORE}|&\s*+&"
NUMBERED = re.compile(rf"(?:{_GAP}){EQUATION_NUMBER.pattern}")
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


_ATTACHED = {"^", "_", "'", *commands("limits nolimits")}
_PREFIXES = table.DELIMITER_SIZES | commands("left right middle not")
_HOLD_FORMULAS = commands("frac dfrac tfrac cfrac sqrt boxed underbrace overbrace")
"""A stretch may lie inside an argument of these. An accent or a font belongs to its symbols."""
_SIZED = re.compile(r"\\(?:left|right|middle)(?![a-zA-Z])\s*\.?")
_MOST_FORMULAS = 24
_MOST_PLACES = 8
"""This many places are tried in one formula, and this many stretches of a page are parsed."""
_LONGEST_SEARCH = 2_000
"""In a longer key, only an exact stretch is looked for."""


class Stretches(NamedTuple):
    """This is a formula that is ready to be searched."""

    text: str
    tokens: list[re.Match[str]]
    letters: str
    """These are the tokens' keys, with scripts in the order in which they were written."""
    ends: list[int]
    """This is where each token ends in `letters`."""
    units: list[tuple[int, int]]
    """These are the first and last token of each piece that a stretch takes whole or not at all."""


class Stretch(NamedTuple):
    formula: int
    """This is the place of the formula that holds it."""
    text: str
    distance: float
    """It is negative if the stretch has the reference's tree."""


def read_stretches(formula: str) -> Stretches:
    text = unwrap(formula)[:MAX_CHARACTERS]
    text = text if text.isascii() else plain_latex(text, NO_MACROS)
    tokens = list(TOKEN.finditer(text))
    keys = [token_key(token[0]).strip("{}") for token in tokens]
    units = _units([token[0] for token in tokens])
    return Stretches(text, tokens, "".join(keys), list(accumulate(map(len, keys))), units)


def _units(tokens: Sequence[str]) -> list[tuple[int, int]]:
    closing, opened = {}, []
    for at, token in enumerate(tokens):
        if token == "{" or token.startswith(r"\begin"):
            opened.append(at)
        elif opened and (token == "}" or token.startswith(r"\end")):
            closing[opened.pop()] = at
    starts = {end: start for start, end in closing.items()}
    units = list(closing.items())
    for at, token in enumerate(tokens):
        last, following = at, "".join(tokens[at + 1 : at + 3])
        if token in _PREFIXES or (token.isdigit() and re.match(r"\.?\d", following)):
            last += 1 + (token.isdigit() and following[:1] == ".")
        elif syntax := table.SYNTAX.get(token):
            if syntax.has_option and following[:1] == "[" and "]" in tokens[at : at + 12]:
                last = tokens.index("]", at)
            for _ in range(syntax.arguments):
                last = closing.get(last + 1, last + 1)
        first = starts.get(at - 1, at - 1) if at and token in _ATTACHED else at
        if first < last:
            units.append((first, min(last, len(tokens) - 1)))
    return units


def _widen(formula: Stretches, first: int, last: int) -> str:
    """Return the shortest stretch that holds these tokens and cuts through no unit."""
    tokens = formula.tokens
    for _ in range(_MOST_PLACES * 4):
        before = first, last
        for start, end in formula.units:
            opener = tokens[start][0]
            holds = opener == "{" or opener in _HOLD_FORMULAS or opener.startswith(r"\begin")
            inside = holds and start < first and last < end
            if start <= last and first <= end and not inside:
                first, last = min(first, start), max(last, end)
        if (first, last) == before:
            break
    text = formula.text[tokens[first].start() : tokens[last].end()]
    if unpaired(text):
        text = _SIZED.sub("", text)
    if (breaks := outer_breaks(text)) and all(found[0] == "&" for found in breaks):
        for found in breaks:
            text = f"{text[: found.start()]} {text[found.end() :]}"
    return in_one_display(trim(text))


def _stretches(wanted: str, formula: Stretches, threshold: float) -> Iterator[str]:
    exact = islice(re.finditer(f"(?={re.escape(wanted)})", formula.letters), _MOST_PLACES)
    places = [(found.start(), found.start() + len(wanted)) for found in exact]
    if not places and len(wanted) < len(formula.letters) < _LONGEST_SEARCH:
        near = partial_ratio_alignment(wanted, formula.letters, score_cutoff=100 * (1 - threshold))
        # The ends of a near stretch are uncertain, as when its scripts are in the other order.
        shifts = [(0, 0), (1, 0), (0, -1), (-1, 0), (0, 1)] if near else []
        places = [(near.dest_start + a, near.dest_end + b) for a, b in shifts if near]
    for start, end in places:
        if 0 <= start < end <= len(formula.letters):
            first, last = bisect_right(formula.ends, start), bisect_left(formula.ends, end)
            yield _widen(formula, first, last)


def _worth_searching(wanted: str, formulas: Sequence[str]) -> list[int]:
    """Return the places of the formulas that hold the key, hold most of it, or are most like it."""
    holding = [i for i, letters in enumerate(formulas) if wanted in letters]
    places = set(sorted(holding, key=lambda i: len(formulas[i]))[:_MOST_FORMULAS])
    for scorer in LCSseq.similarity, Levenshtein.normalized_similarity:
        places |= {i for *_, i in extract(wanted, formulas, scorer=scorer, limit=_MOST_FORMULAS)}
    return sorted(places)


def best_stretch(reference: str, formulas: Sequence[Stretches], threshold: float) -> Stretch | None:
    """Return the nearest stretch of any of the formulas."""
    wanted = read_stretches(reference)
    key, letters = key_of(wanted.text), wanted.letters.rstrip(".,;")
    found: dict[str, tuple[float, int]] = {}
    for i in _worth_searching(letters, [formula.letters for formula in formulas]):
        formula = formulas[i]
        for text in (formula.text, *(_stretches(letters, formula, threshold) if letters else ())):
            if text not in found:
                found[text] = Levenshtein.normalized_distance(key, key_of(text)), i
    nearest = sorted(found, key=found.__getitem__)[:_MOST_PLACES]
    if not nearest or found[nearest[0]][0] > threshold:
        return None
    # A formula may serve several tests, so the choice among equal keys must be by the verdict.
    tree = read_tree(wanted.text)
    right = next((text for text in nearest if read_tree(text) == tree), None)
    distance, formula_place = found[right or nearest[0]]
    return Stretch(formula_place, right or nearest[0], -1 if right else distance)
