"""The `standard` rules: how an output's formulas are cut into parts, and made into answers.

Where an answer is cut out or put together, the system chose no layout for it. So it gets the
reference's environment, line breaks and alignment points. It never gets a symbol of the reference.
"""

import html
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise

from imbench.latex.commands import SYNTAX
from imbench.latex.pages.keys import (
    EQUATION_NUMBER,
    NUMBER,
    NUMBERED,
    TOKEN,
    key_of,
    shows_a_formula,
)
from imbench.latex.pages.lines import RELATION, aligned_like, open_up, outer_tokens, size_of
from imbench.latex.pages.markdown import Found, find_formulas
from imbench.latex.pages.rules import Leftover, MatchRules, Share
from imbench.latex.tokens import commands
from imbench.latex.unwrap import in_one_display, trim

_BRACKETS = {"(": 1, "[": 1, r"\{": 1, ")": -1, "]": -1, r"\}": -1}
_WIDE_GAP = re.compile(r"\\\\|\\(?:q?quad|hfill|hspace)(?![a-zA-Z])")
_SEPARATORS = commands(", ; : enspace") | {"\\ ", "~", "&", ",", ";"}
_CONJUNCTION = re.compile(r"\\(?:text|mbox|mathrm)\s*\{[ ~]*(?:and|or|where|with|for|if|so)[ ~]*\}")
_MAY_BE_CUT = re.compile(rf"[,;~&\n]|\\ |{_WIDE_GAP.pattern}|{_CONJUNCTION.pattern}")
_PUNCTUATION = re.compile(r"(?<!\\)[,;.]")
_MARKS = r"(?:[\s,;.:*]|[(\uff08](?:[A-Z][IVX]*+[.-]?)?\d[\d.-]*+[a-z']?[)\uff09])*+"
_FULL_WIDTH = str.maketrans("\uff0c\uff1b\uff0e\u3002\uff1a", ",;..:")
_BETWEEN = re.compile(rf"{_MARKS}((?:[^\W\d_]{{1,12}}+ ?){{0,4}}+){_MARKS}")
"""Punctuation, equation numbers and a few words may stand between the pieces of a formula."""
_LAYOUT = re.compile(
    r"</?(?:br|p|div|span|li)\b[^<>]*+>|<!--[^<>]*+>|&(?:nb|e[mn])sp;|\\?\n[ \t>]*+(?:[-+] )?"
    r"|\{#eq[^{}\n]*+\}"  # This is Pandoc's label for an equation.
    r"|<\|ref\|>\w++<\|/ref\|><\|det\|>[^<>]*+<\|/det\|>"  # DeepSeek-OCR starts each block so.
)
"""Markup that only arranges blocks may stand there too."""
_SIGNS = re.compile(r"(?:[-+=<>/\xb1\xb7\xd7\xf7\u2190-\u22ff] ?){1,2}")
"""These may stand as text between the pieces of a formula, as in `$x$ = $y$`."""
_CELL_BORDER = re.compile(r"</?t[dr]\b[^<>]*+>|\|(?:[ :]*+--++[ :]*+(?=\|))?")
_NUMBER_IN_A_COLUMN = re.compile(rf"(&\s*+)?&(?={EQUATION_NUMBER.pattern})")
_EDGE_OF_LINE = re.compile(r"(\\\\|\\begin|\\end)")
_NUMBER_IN_FRONT = re.compile(rf"{NUMBER}(?:&|\\q?quad|\\ |~|\s)++")
_ONLY_WORDS = re.compile(r"\\(?:text[a-z]*|mbox|mathrm)\s*\{[^{}]*\}")
_OPERATOR = re.compile(rf"{RELATION.pattern}|[-+/]|\\(?:cdot|times|pm)(?![a-zA-Z])")
_SHORTEST_JOINED = 3
"""A shorter key is found inside too many formulas by chance."""


def _is_separator(token: str) -> bool:
    return token in _SEPARATORS or _WIDE_GAP.match(token) is not None


def _cut(formula: str, wanted: Collection[str] = ()) -> list[str]:
    """Cut after line breaks, gaps, commas and `&`, and around "and". The parts add up to it.

    A plain space may stand anywhere in a formula, so it is cut only beside one of `wanted`.
    """
    key = key_of(formula) if wanted else ""
    held = [one for one in wanted if _SHORTEST_JOINED <= len(one) < len(key) and one in key]
    if not held and not _MAY_BE_CUT.search(formula):
        return []
    body = open_up(formula)[1]
    starts, brackets, last, words_end = [0], 0, "", -1
    spaces: dict[int, bool] = {}
    separators: list[str] = []
    for found in outer_tokens(body):
        if _is_separator(token := found[0]):
            separators.append(token)
            continue
        at, words = found.start(), _CONJUNCTION.match(body, found.start())
        if 0 <= words_end <= at or words or (body[at - 1] == "\n" and token not in "{^_"):
            separators.append(" ")
            words_end = words.end() if words else -1
        is_spaced = separators or (held and body[at - 1].isspace())
        if is_spaced and last and token != "." and not EQUATION_NUMBER.match(body, at):
            wide = any(map(_WIDE_GAP.match, separators))
            if wide or (brackets <= 0 and separators not in ([], [r"\,"])):
                starts.append(at)
                brackets = 0
            elif held and token not in "^_'" and not (last in SYNTAX and SYNTAX[last].arguments):
                spaces[at] = brackets > 0 or any(map(_OPERATOR.match, (last, token)))
        separators, last = [], token
        brackets += _BRACKETS.get(token, 0)
    if spaces:
        starts = sorted({*starts, *_joins(body, starts, spaces, held)})
    return [body[start:end] for start, end in pairwise([*starts, len(body)])] if starts[1:] else []


def _joins(body: str, starts: list[int], spaces: dict[int, bool], wanted: list[str]) -> set[int]:
    """Return the spaces at which one of the wanted formulas starts or ends.

    `spaces` says whether the formula seems to go on at each, as it does beside an operator. Such a
    space is cut only if one wanted formula ends there and another starts.
    """
    places = [*sorted({*starts, *spaces}), len(body)]
    key = cache(lambda text: re.sub("[.,;]", "", key_of(text)))
    pieces = [key(body[start:end]) for start, end in pairwise(places)]
    place = dict(zip(accumulate(map(len, pieces), initial=0), places, strict=True))
    letters, firsts, lasts = "".join(pieces), set(), set()
    for one in wanted:
        for found in re.finditer(re.escape(re.sub("[.,;]", "", one)), letters):
            if found.start() in place and found.end() in place:
                firsts.add(place[found.start()])
                lasts.add(place[found.end()])
    return {
        at
        for at in spaces.keys() & (firsts | lasts)
        if not spaces[at] or (at in firsts and at in lasts)
    }


def _take_separator(part: str) -> tuple[str, str]:
    """Return a part without the separators at its end, and those."""
    end = len(part)
    for found in reversed(list(TOKEN.finditer(part))):
        if not _is_separator(found[0]):
            break
        end = found.start()
    return trim(part[:end]), part[end:]


def _plain(gap: str) -> str:
    """Return the text between two formulas without its layout, and with ASCII punctuation."""
    return _LAYOUT.sub(" ", gap).translate(_FULL_WIDTH)


def _words_in(gap: str) -> str | None:
    """Return the words between two formulas, or None if too much stands there to join them."""
    found = _BETWEEN.fullmatch(_plain(gap))
    return found and found[1].strip()


def _signs_in(gap: str) -> str:
    """Return the text between two formulas on one line, if it is only a relation or operator."""
    signs = html.unescape(gap).strip(" \xa0")
    return signs if _SIGNS.fullmatch(signs) else ""


def _link(before: Found, gap: str, after: Found, wanted: str) -> str | None:
    """Words that no reference has are running text, which may only interrupt a display."""
    if signs := _signs_in(gap):
        return key_of(signs)
    if RELATION.match(after.text):  # Some systems set the lines of a display as a table.
        gap = _CELL_BORDER.sub(" ", _plain(gap))
    if (words := _words_in(gap)) is None:
        return None
    if (key := key_of(words)) in wanted:
        return key
    return "" if before.display and after.display else None


def _pieces(shares: Sequence[Share], reference: str) -> Iterator[tuple[str, str]]:
    """Yield each piece of an answer, after the Markdown that stands before it."""
    spelling = {key_of(words): words for words in _ONLY_WORDS.findall(reference)}
    for i, (formula, parts, between) in enumerate(shares):
        gap = _CELL_BORDER.sub(" ", _plain(between))
        if signs := _signs_in(between):
            gap = ""
            yield gap, signs
        elif words := _words_in(gap):
            is_running_text = formula.display and shares[i - 1].formula.display
            if text := spelling.get(key_of(words), "" if is_running_text else rf"\text{{{words}}}"):
                yield gap[: gap.index(words)], text
                gap = gap.partition(words)[2]
        piece = _numbers_set_apart("".join(parts) or open_up(formula.text)[1], reference)
        # An equation number may follow each piece, but has no place inside the whole.
        in_display = formula.display or (i > 0 and shares[i - 1].formula.display)
        if in_display and i < len(shares) - 1 and not NUMBERED.search(reference):
            piece = NUMBERED.sub("", piece) if shows_a_formula(piece) else ""
        if piece or not i:
            yield gap, piece


def _numbers_set_apart(text: str, reference: str = "") -> str:
    """Write `& (1)` with a gap, which is how the metrics know an equation number."""
    if not _NUMBER_IN_A_COLUMN.search(text) or _NUMBER_IN_A_COLUMN.search(reference):
        return text
    return "".join(map(_number_set_apart, _EDGE_OF_LINE.split(text)))


def _number_set_apart(line: str) -> str:
    """One `&` must follow a whole statement, or it may start a cell of a matrix."""
    if not (found := _NUMBER_IN_A_COLUMN.search(line)):
        return line
    before = line[: found.start()]
    if found[1] or (
        RELATION.search(before) and not _OPERATOR.match(TOKEN.findall(before.rstrip("{} "))[-1])
    ):
        return rf"{before}\qquad {line[found.end() :]}"
    return line


def _leftover(formula: Found, before: str, unused: str, after: str, shared: bool) -> Leftover:
    """A statement of its own is surplus. Anything else was added to the formula beside it."""
    text, separator = _take_separator(unused)
    if before and after and shared and _ONLY_WORDS.fullmatch(text):
        return "ignored"
    if formula.display and after and _NUMBER_IN_FRONT.fullmatch(unused):
        return "ignored"
    own_line = "\\\\" in (_take_separator(before)[1] if before else separator)
    relation = RELATION.search(text)
    if formula.display and (shared or own_line) and relation and key_of(text[: relation.start()]):
        return "surplus"
    return "added"


def _write(reference: str, shares: Sequence[Share]) -> tuple[str, tuple[str, ...]]:
    """Return a formula that serves whole as it was written, and lay out any other answer."""
    first = shares[0]
    if len(shares) == 1 and (
        not first.parts or "".join(first.parts) == open_up(first.formula.text)[1]
    ):
        return _numbers_set_apart(first.formula.text, reference), ()
    opening, body, closing = open_up(reference)
    gaps, pieces = zip(*_pieces(shares, reference), strict=True)
    text, separator = _take_separator(_joined(pieces, gaps[1:], body))
    if opening:
        text = open_up(text)[1]
    # A comma between two formulas is the first one's only if the reference says so.
    if _PUNCTUATION.findall(separator) == _PUNCTUATION.findall(end := _take_separator(body)[1]):
        text += end
    text = aligned_like(text, body)
    return in_one_display(f"{opening} {text} {closing}" if opening else text), ()


def _joined(pieces: Sequence[str], gaps: Sequence[str], reference: str) -> str:
    """Join the pieces, each with the space or line break that the reference has there."""
    if not gaps:
        return pieces[0]
    parts = _cut(reference)
    *junctions, size = accumulate(map(size_of, pieces))
    scale = size_of(reference) / max(1, size)
    separators = [" "] * len(gaps)
    nearest = [2 + size / 10] * len(gaps)
    for part, end in zip(parts[:-1], accumulate(map(size_of, parts)), strict=False):
        off, i = min((abs(junction * scale - end), i) for i, junction in enumerate(junctions))
        separator = _take_separator(part)[1]
        # In a wrong answer the places are not exact, and a line break matters most.
        off -= 0.5 * ("\\\\" in separator)
        if off < (nearest[i] if scale != 1 else min(nearest[i], 0.5)):
            nearest[i], separators[i] = off, separator
    text = ""
    for written, gap, separator in zip(pieces, gaps, separators, strict=False):
        piece, own = _take_separator(written)
        wanted = _PUNCTUATION.findall(separator)
        marks = _PUNCTUATION.findall(own) or [mark for mark in wanted if mark in gap]
        # The reference's own punctuation stays only where the output has it too.
        between = separator if marks == wanted else "".join(marks) + _PUNCTUATION.sub("", separator)
        text += f"{piece}{between} "
    return text + pieces[-1]


STANDARD = MatchRules(
    find=find_formulas,
    cut=_cut,
    link=_link,
    key=lambda formula: key_of(_numbers_set_apart(formula)),
    write=_write,
    most_parts=48,
    threshold=0.5,
    weigh_by_length=True,
    cut_cost=0.2,
    leftover=_leftover,
)
