"""What an answer is, and how it is chosen where a text holds several formulas."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from rapidfuzz.distance import Indel

from imbench.latex.answers.prose import bare_readings, has_doubt, is_only_doubt
from imbench.latex.lossless import lex
from imbench.latex.tree import read_tree
from imbench.latex.unwrap import Kind, content_of, cut, join_lines, unbox

Way = Literal[
    "as_written",
    "delimiters",
    "pieces",
    "fence",
    "prose",
    "json",
    "tags",
    "reasoning",
    "custom",
    "several",
    "unfinished",
    "refusal",
    "empty",
    "not_found",
]
WAYS: dict[Way, str] = {
    "as_written": "as written",
    "delimiters": "in delimiters",
    "pieces": "joined from pieces",
    "fence": "in a code fence",
    "prose": "in prose",
    "json": "in JSON",
    "tags": "among tags or control tokens",
    "reasoning": "after reasoning",
    "custom": "by --extract",
    "several": "with rival candidates",
    "unfinished": "with reasoning that never ends",
    "refusal": "with a refusal",
    "empty": "with no answer",
    "not_found": "not found",
}
"""These words follow a count of rows."""


class Answer(NamedTuple):
    formula: str
    """It is empty where the model gave no single answer."""
    way: Way
    """This names the outermost wrapper, or the reason that there is no formula."""
    text_left: bool = False
    """Words or marks that are no mathematics seem to remain in the formula."""
    box_removed: bool = False


class NoAnswerError(Exception):
    """The text holds no single answer."""

    def __init__(self, way: Way) -> None:
        self.way = way


_RANK = {"fence": 2, "display": 1, "inline": 0}
_ALIKE = 0.6
"""A formula that has this share of its tokens in common with another is a reading of the same."""


class FoundFormula(NamedTuple):
    formula: str
    kind: Kind = "display"
    before: str = ""
    """These words lead up to it."""


class Marked(NamedTuple):
    """These texts are marked as the answer, by tags, boxes or the keys of a JSON object."""

    texts: Sequence[str]
    in_a_row: bool
    """They are regions of one page, and no rivals."""
    aside: str = ""
    """This is the text beside them that may offer another answer."""


def only_answer(candidates: Sequence[FoundFormula]) -> str:
    """Return the most prominent formula, or raise `NoAnswerError` if it has a rival."""
    candidates = [one for one in candidates if one.formula]
    if not candidates:
        return ""
    main = max(candidates, key=lambda one: (_RANK[one.kind], len(_tokens(one.formula))))
    place = candidates.index(main)
    for i, other in enumerate(candidates):
        between = candidates[max(i, place)].before if abs(i - place) == 1 else ""
        if _is_rival(other, main, between):
            raise NoAnswerError("several")
    return main.formula


def unrivalled(formula: str, aside: str) -> str:
    """Return the formula, or raise `NoAnswerError` if the text around it offers another reading."""
    if not formula:
        return ""
    pieces = cut(aside)
    others = [
        FoundFormula(content_of(piece), piece.kind, before.text)
        for before, piece in zip(pieces[::2], pieces[1::2], strict=False)
    ]
    others += [
        FoundFormula(bare, "inline")
        for words in pieces[::2]
        for bare in bare_readings(words.text, formula)
    ]
    main = FoundFormula(formula)
    if any(_is_rival(other, main, other.before) for other in set(others)):
        raise NoAnswerError("several")
    return formula


def as_lines(formulas: Sequence[str], *, may_be_cut_off: bool) -> str:
    """Join the regions of a page, without those that a model which did not stop read again."""
    kept: dict[str, str] = {}
    for i, formula in enumerate(formulas):
        key = "".join(formula.split())
        *lines, last = key.split("\\\\")
        again = all(line in kept for line in lines)
        rest = last if again else key
        is_last = i == len(formulas) - 1
        cut_off = may_be_cut_off and is_last and any(earlier.startswith(rest) for earlier in kept)
        if not (cut_off or rest in kept):
            kept[key] = formula
    return join_lines(list(kept.values()))


def are_same(first: str, second: str) -> bool:
    """Tell whether two texts show one formula, whatever its spelling, box or final stop."""
    first, second = ((unbox(text) or text).rstrip(" .,") for text in (first, second))
    return first == second or _tree(first) == _tree(second) != ()


def _is_rival(other: FoundFormula, main: FoundFormula, between: str) -> bool:
    # Dots alone hold a place, as in "put it in `$...$`".
    if not other.formula.strip(" .") or are_same(other.formula, main.formula):
        return False
    if is_only_doubt(between):
        return True
    in_doubt = has_doubt(between)
    part, whole = _tokens(other.formula), _tokens(main.formula)
    long_enough = 2 * len(part) >= len(whole)
    if Indel.distance(part, whole) == len(whole) - len(part):
        # An explanation names the parts of the formula, where a second attempt is set like it.
        return long_enough and (in_doubt or other.kind == main.kind != "inline")
    if other.kind != "inline" or (long_enough and (in_doubt or main.kind == "inline")):
        return True
    return Indel.normalized_similarity(part, whole) >= _ALIKE


# One formula may be compared with thousands of others.
_tree = lru_cache(maxsize=4)(read_tree)


@lru_cache(maxsize=4)
def _tokens(formula: str) -> list[str]:
    return [token for token in lex(formula) if token not in ("{", "}")]
