"""The metric `reward` is `tree_score`, less a cost for what the model wrote for nothing.

Junk is counted in characters, by kind. A text may have as much of each kind as its reference has.
"""

import html
import json
import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from imbench.latex import commands as known
from imbench.latex.answers.wrappers import REASONING_MARK
from imbench.latex.tokens import commands, lexer
from imbench.latex.tree import read_formula
from imbench.latex.unwrap import DISPLAYS
from imbench.metrics.metric import Metric
from imbench.metrics.pair import Pair
from imbench.metrics.trees.metrics import TREE_SCORE, TREES

Junk = Counter[str]
"""The number of wasted characters of each kind."""

_LEAST = 3
"""A needless command or mark counts as at least this many characters, however short it is."""


def share_kept(wasted: int) -> float:
    """Return the share of a score that is left after this many wasted characters.

    A short sentence costs less than any error in the formula. The share never reaches 0, so a
    shorter loop always earns more than a longer one.
    """
    return 1 / (1 + wasted / 2500 + (wasted / 300) ** 2)


def wasted_characters(text: str, answer: str, reference: str, written_reference: str = "") -> int:
    """Count the characters that a model wrote for nothing. The time is linear in the text.

    Args:
        text: All that the model wrote.
        answer: The formula that was taken from the text.
        reference: The right formula.
        written_reference: The reference with its delimiters, if it has any.
    """
    junk = _junk(_without_reasoning(text), answer)
    if junk:
        junk -= _junk(written_reference or reference, reference)
        junk -= Counter(space=_LEAST * _gap_width(reference))
    return max(junk.total(), _excess_markup(answer, reference))


def _junk(text: str, formula: str) -> Junk:
    junk = _inside(formula)
    if text.strip() != formula.strip():
        text = _decoded(text)
        junk += Counter(outside=_outside(text, formula))
    return junk + Counter(blanks=_blanks(text))


def _without_reasoning(text: str) -> str:
    """Remove the first block of reasoning. A model that writes more blocks has failed to stop."""
    start = None
    for mark in REASONING_MARK.finditer(text):
        if not mark["opening"]:
            return text[: start or 0] + text[mark.end() :]
        start = mark.start() if start is None else start
    return text


_BLANKS = re.compile(r"\s{3,}")
_FREE_LINE_ENDS, _FREE_SPACES = 2, 12


def _blanks(text: str) -> int:
    """Count white space beyond a blank line and an indent, or beyond twice the other characters."""
    in_runs = 0
    for run in _BLANKS.findall(text.replace("\r\n", "\n")):
        ends = run.count("\n")
        in_runs += max(0, ends - _FREE_LINE_ENDS) + max(0, len(run) - ends - _FREE_SPACES)
    shown = len("".join(text.split()))
    return max(in_runs, len(text) - 3 * shown - _FREE_SPACES)


class _Wrapper(NamedTuple):
    """This is a kind of mark that a model's format puts round a formula, with how many are free."""

    pattern: str
    per_line: int
    per_character: float = 0


_JSON_KEY = r'"\w{1,16}" ?: ?'
_WRAPPERS = {
    # Page models cut a long formula into several pieces.
    "delimiter": _Wrapper(
        rf"\$\$?|\\[\[\]()]|\\(?:begin|end) ?\{{(?:{DISPLAYS})\*?\}}", 4, per_character=0.15
    ),
    "fence": _Wrapper(r"(?:```|~~~)(?i:latex|tex|math|json|[a-z]{1,9}(?=\r?\n))?|`", 2),
    "box": _Wrapper(r"\\boxed", 1),
    "place": _Wrapper(
        r'<(?:loc_?|\|LOC_|[xy]_|location value=")[\w.]{1,6}(?:"/|\|)?>'
        r"|(?:<\|ref\|>)?[a-z_]{4,20}(?:<\|/ref\|><\|det\|>)?\[\[[\d, ]{7,24}\]\]"
        r"|(?<=start\|>)[\w ,()]{1,24}(?=<\|(?:box|ref|object_ref)_end)",
        10,
    ),
    "markup": _Wrapper(
        r'</?(?:mml:)?(?:su[bp]|(?!math)m[a-z]{1,12})(?: [a-z]{1,12}="[^"<>]{0,16}"){0,3} ?/?>'
        r"|[\u2061-\u2064]",
        4,
        per_character=3,
    ),
    "tag": _Wrapper(
        r'</?[|\uff5c]?/?[a-zA-Z][\w▁:-]{0,24}(?: [a-z]{1,9}="[^"<>]{0,40}"){0,2}[|\uff5c]?>'
        r"(?:assistant|model)?|\[(?:[BES]OS|CLS|SEP|/INST)\]|<!\[CDATA\[|\]\]>"
        r"|(?m:^(?:assistant|model)$)",
        6,
    ),
    "json": _Wrapper(
        rf"(?:,\s{{0,9}})?{_JSON_KEY}"
        r'(?:\[[\d\s.,]{1,80}\]|[\d.]{1,8}|"\w{1,16}"(?=,)|\[?")?'
        r'|"(?:\s{0,9}[\]}]){0,3},?|(?:\[\s{0,9})?\{(?=\s{0,9}"\w)',
        6,
    ),
}
_WRAPPER = re.compile(
    r"\\[\\$]|" + "|".join(f"(?P<{name}>{kind.pattern})" for name, kind in _WRAPPERS.items())
)
_SAME_TAG_PER_LINE = 2
_FORMAT_PER_LINE = 200
"""No format needs more characters than this, apart from the marks that grow with the formula."""
_JSON_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}(?:\\u[dD][c-fC-F][0-9a-fA-F]{2})?|["\\/nrt])')
_ENTITY = re.compile(r"&#?\w{1,16};")
_FREE_PUNCTUATION = "{}(),."
"""These may be left by a box, an equation number or a final stop."""


def _outside(text: str, formula: str) -> int:
    """Count what is neither in the formula nor a wrapper that it needs: prose and repeats."""
    lines = formula.count("\\\\") + 1
    content, surplus = _without_wrappers(text, lines, len(formula))
    written, kept = Counter("".join(content.split())), Counter(formula)
    lost = written - kept - Counter(_FREE_PUNCTUATION * lines)
    # A symbol of MathML is in the formula as a command.
    respelled = min((kept - written)["\\"], sum(n for c, n in lost.items() if not c.isascii()))
    return lost.total() - respelled + surplus


def _decoded(text: str) -> str:
    """Turn the escapes of JSON and HTML into the characters that the formula has."""
    if text.lstrip().startswith('"') or re.search(_JSON_KEY, text):
        text = _JSON_ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _without_wrappers(text: str, lines: int, length: int) -> tuple[str, int]:
    """Return the rest of a text, and the size of the marks that its formula does not need."""
    seen: Counter[str] = Counter()
    surplus = in_format = 0

    def removed(mark: re.Match[str]) -> str:
        nonlocal surplus, in_format
        if not (name := mark.lastgroup):
            return mark[0]
        kind = _WRAPPERS[name]
        seen.update((name, mark[0]))
        repeated = name == "tag" and seen[mark[0]] > _SAME_TAG_PER_LINE * lines
        if repeated or seen[name] > kind.per_line * lines + kind.per_character * length:
            surplus += max(_LEAST, len(mark[0]))
        elif not kind.per_character:
            in_format += len(mark[0])
        return ""

    rest = _WRAPPER.sub(removed, text)
    return rest, surplus + max(0, in_format - _FORMAT_PER_LINE * lines)


_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,99}\}){0,99}+\}){0,999}+\}"
_LENGTH = r"\s{0,2}(?:[-+.\d]\s?){1,12}+[a-z]\s?[a-z]"
_TOKEN = lexer(
    r"(?<!\d)%[^\r\n]*",
    r"\\(?:[hvm]space|[hv]?phantom|label|tag|color|textcolor)(?![a-zA-Z])\s?\*?\s?" + _GROUP,
    r"\\(?:m?kern|[hmv]skip)" + _LENGTH,
    r"\\(?:left|right|middle|[bB]igg?[lrm]?)\s?\.|\\(?:begin|end)\s?\{[a-zA-Z* ]{1,24}\}",
    other=r"\S",
)
_NEEDED_OVERLAP = re.compile(r"(?:\\!\s?){1,6}+(?=[/<>]|\\o?int)|\\!(?=\s?\\(?:left|[bB]ig))")
"""These negative spaces build one symbol from parts, or move a bracket up to its function."""
_NAME = re.compile(r"\\[a-zA-Z]+|\\?.", re.DOTALL)
_ROLES = {
    name: role
    for role, names in (
        ("style", known.INVISIBLE | known.CLASS_ONLY | known.DELIMITER_SIZES),
        ("style", {*known.MATH_ALPHABETS, *known.MATH_SWITCHES}),
        ("style", {*known.TEXT_FONTS, *known.TEXT_SWITCHES}),
        ("style", commands("color textcolor tag left right middle limits nolimits smash mathop")),
        ("layout", {"&", "\\\\", "^", "_"}),
        ("environment", commands("begin end")),
        ("space", known.GAPS | commands("hspace mspace kern mkern hskip mskip hfil hfill space")),
        ("negative", commands("! negthinspace negmedspace negthickspace hss")),
        ("phantom", commands("phantom hphantom vphantom")),
        ("no effect", commands("label relax protect vspace vskip unskip ignorespaces leavevmode")),
        ("comment", {"%"}),
    )
    for name in names
}
"""These tokens show nothing themselves. A later row overrides an earlier one."""
_FREE_BETWEEN_SYMBOLS = {"space": 3, "style": 4, "group": 4, "environment": 4, "layout": 12}
"""Ordinary spellings have up to this many between two symbols. The other roles are never free."""
_WIDTHS = dict.fromkeys(known.GAPS, 1) | {r"\quad": 6, r"\qquad": 12, r"\hspace": 12}
_LONGEST_FREE = 24
"""A colour, a length or an equation number needs no more characters than this."""


def _inside(formula: str) -> Junk:
    """Count the tokens of a formula that show nothing, where no ordinary spelling has them."""
    junk: Junk = Counter()
    since_symbol: Counter[str] = Counter()
    for role, size in _roles(_TOKEN.findall(_NEEDED_OVERLAP.sub("~", formula))):
        if not role:
            since_symbol.clear()
            continue
        since_symbol[role] += 1
        if since_symbol[role] > _FREE_BETWEEN_SYMBOLS.get(role, 0):
            junk[role] += max(_LEAST, size)
        elif size > _LONGEST_FREE:
            junk[role] += size - _LONGEST_FREE
    return junk


def _gap_width(formula: str) -> int:
    r"""Measure the gaps in thin spaces, since a `\qquad` is often spelled as a run of those."""
    return sum(_WIDTHS.get(token, 0) for token in _ANY_TOKEN.findall(formula))


def _roles(tokens: list[str]) -> list[tuple[str, int]]:
    """Give each token's role and size. A symbol has no role, and needed braces are left out."""
    roles: list[tuple[str, int]] = []
    opened: list[int] = []
    last_group = -1
    for i, token in enumerate(tokens):
        if token == "{":
            opened.append(i)
        elif token == "}" and opened:
            start = opened.pop()
            if start == i - 1 or (tokens[i - 1] == "}" and last_group == start + 1):
                roles.append(("group", _LEAST))
            last_group = start
        elif token != "%":
            roles.append((_role(token), len(token)))
    return roles


def _role(token: str) -> str:
    if len(token) == 1 and not token.isascii():
        if token.isspace() or "\u2061" <= token <= "\u2064":
            return "space"
        hidden = unicodedata.category(token) in ("Cf", "Cc") or "\ufe00" <= token <= "\ufe0f"
        return "invisible" if hidden else ""
    name = _NAME.match(token)
    role = _ROLES.get(name[0] if name else token, "")
    return "negative" if role == "space" and "-" in token else role


_TOKENS_FOR_A_SYMBOL, _FREE_TOKENS = 4, 24
_ANY_TOKEN = lexer(r"\\(?:begin|end)\s?\{[a-zA-Z* ]{1,24}\}", other=r"\S")


def _excess_markup(answer: str, reference: str) -> int:
    """Count the tokens beyond any ordinary spelling of what the answer shows.

    This limits the kinds of junk that the tables above do not name, and junk that is spread thinly.
    """
    excess = len(_ANY_TOKEN.findall(answer)) - len(_ANY_TOKEN.findall(reference)) - _FREE_TOKENS
    if excess <= 0:
        return 0
    shown = len(read_formula(answer, lenient=True).body)
    return _LEAST * max(0, excess - (_TOKENS_FOR_A_SYMBOL - 1) * shown)


def _statistics(pair: Pair) -> tuple[float, int]:
    score = TREES.of(pair).score
    if score:
        text, answer = pair.text, pair.prediction_formula
        references = {pair.reference_formula: pair.written[0]}
        references.setdefault(pair.printed_formula, "")
        score *= share_kept(min(wasted_characters(text, answer, *r) for r in references.items()))
    return score, 1


REWARD = Metric(
    "reward",
    "tree_score, less a cost for what was written for nothing, mean",
    _statistics,
    evidence=TREES.name,
    # Its values change with those of `tree_score`. Raise the 0 when the cost changes.
    version=TREE_SCORE.version + 0,
)
