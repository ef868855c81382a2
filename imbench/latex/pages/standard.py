"""The `standard` rules: how an output's formulas are cut into parts, and made into answers.

Where an answer is cut out or put together, the system chose no layout for it. So it gets the
reference's environment, line breaks and alignment points. It never gets a symbol of the reference.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise, zip_longest

from imbench.latex.commands import SYNTAX
from imbench.latex.pages.keys import (
    EQUATION_NUMBER,
    NUMBER,
    NUMBERED,
    TOKEN,
    key_of,
    shows_a_formula,
    token_key,
)
from imbench.latex.pages.markdown import Found, find_formulas
from imbench.latex.pages.rules import Leftover, MatchRules, Share
from imbench.latex.tokens import commands, outer_breaks
from imbench.latex.unwrap import in_one_display, trim, unwrap

_LINES = re.compile(
    r"(\\begin\s*\{\s*(?:(?:aligned|gathered|split|matrix)\s*\}|(?:array|alignedat)\s*\}\s*"
    r"\{[lcr\d ]*\}))(.*)(\\end\s*\{[a-z ]+\})((?:\s|[.,]|\\tag\*?\s*\{[^{}]*\})*+)",
    re.DOTALL,
)
_OPENS = re.compile(r"\{|\\left(?![a-zA-Z])|\\begin(?![a-zA-Z])")
_CLOSES = re.compile(r"\}|\\right(?![a-zA-Z])|\\end(?![a-zA-Z])")
_BRACKETS = {"(": 1, "[": 1, r"\{": 1, ")": -1, "]": -1, r"\}": -1}
_WIDE_GAP = re.compile(r"\\\\|\\(?:q?quad|hfill|hspace)(?![a-zA-Z])")
_SEPARATORS = commands(", ; : enspace") | {"\\ ", "~", "&", ",", ";"}
_CONJUNCTION = re.compile(r"\\(?:text|mbox|mathrm)\s*\{[ ~]*(?:and|or|where|with|for|if|so)[ ~]*\}")
_MAY_BE_CUT = re.compile(rf"[,;~&\n]|\\ |{_WIDE_GAP.pattern}|{_CONJUNCTION.pattern}")
_PUNCTUATION = re.compile(r"(?<!\\)[,;.]")
_MARKS = r"(?:[\s,;.:*]|[(\uff08](?:[A-Z][.-]?)?\d[\d.-]*+[a-z']?[)\uff09])*+"
_BETWEEN = re.compile(rf"{_MARKS}((?:[^\W\d_]{{1,12}}+ ?){{0,4}}+){_MARKS}")
"""Punctuation, equation numbers and a few words may stand between the pieces of a formula."""
_LAYOUT = re.compile(
    r"</?(?:br|p|div|span|li)\b[^<>]*+>|<!--[^<>]*+>|&(?:nb|e[mn])sp;|\\?\n[ \t>]*+(?:[-+] )?"
    r"|<\|ref\|>\w++<\|/ref\|><\|det\|>[^<>]*+<\|/det\|>"  # DeepSeek-OCR starts each block so.
)
"""Markup that only arranges blocks may stand there too."""
_NUMBER_IN_A_COLUMN = re.compile(rf"&\s*+&(?={EQUATION_NUMBER.pattern})")
_NUMBER_IN_FRONT = re.compile(rf"{NUMBER}(?:&|\\q?quad|\\ |~|\s)++")
_ONLY_WORDS = re.compile(r"\\(?:text[a-z]*|mbox|mathrm)\s*\{[^{}]*\}")
_RELATION = re.compile(
    r"[=<>]|\\(?:[lgn]eq?|[lg]eqslant|approx|equiv|sim|simeq|cong|propto|in|subset|subseteq|to"
    r"|mapsto|(?:long)?rightarrow)(?![a-zA-Z])"
)
_OPERATOR = re.compile(rf"{_RELATION.pattern}|[-+/]|\\(?:cdot|times|pm)(?![a-zA-Z])")
_SHORTEST_JOINED = 3
"""A shorter key is found inside too many formulas by chance."""


def _outer_tokens(text: str) -> Iterator[re.Match[str]]:
    r"""Yield each token that starts outside all groups, environments and `\left` pairs."""
    depth = 0
    for found in TOKEN.finditer(text):
        if depth <= 0:
            yield found
        if found[0][0] in "{}\\":
            depth += bool(_OPENS.match(found[0])) - bool(_CLOSES.match(found[0]))


def _open_up(formula: str) -> tuple[str, str, str]:
    """Return the start of an environment that only arranges lines, its body, and its end."""
    formula = unwrap(formula)
    found = _LINES.fullmatch(formula)
    if found and not any(token[0].startswith(r"\end") for token in _outer_tokens(found[2])):
        return found[1], found[2] + found[4].strip(), found[3]
    return "", formula, ""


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
    body = _open_up(formula)[1]
    starts, brackets, last, words_end = [0], 0, "", -1
    spaces: dict[int, bool] = {}
    separators: list[str] = []
    for found in _outer_tokens(body):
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


def _words_in(gap: str) -> str | None:
    """Return the words between two formulas, or None if too much stands there to join them."""
    found = _BETWEEN.fullmatch(_LAYOUT.sub(" ", gap))
    return found and found[1].strip()


def _link(before: Found, gap: str, after: Found, wanted: str) -> str | None:
    """Words that no reference has are running text, which may only interrupt a display."""
    if (words := _words_in(gap)) is None:
        return None
    if (key := key_of(words)) in wanted:
        return key
    return "" if before.display and after.display else None


def _pieces(shares: Sequence[Share], reference: str) -> Iterator[tuple[str, str]]:
    """Yield each piece of an answer, after the Markdown that stands before it."""
    spelling = {key_of(words): words for words in _ONLY_WORDS.findall(reference)}
    for i, (formula, parts, between) in enumerate(shares):
        gap = _LAYOUT.sub(" ", between)
        if words := _words_in(gap):
            is_running_text = formula.display and shares[i - 1].formula.display
            if text := spelling.get(key_of(words), "" if is_running_text else rf"\text{{{words}}}"):
                yield gap[: gap.index(words)], text
                gap = gap.partition(words)[2]
        piece = _numbers_set_apart("".join(parts) or _open_up(formula.text)[1], reference)
        # An equation number may follow each piece, but has no place inside the whole.
        if formula.display and i < len(shares) - 1 and not NUMBERED.search(reference):
            piece = NUMBERED.sub("", piece) if shows_a_formula(piece) else ""
        if piece or not i:
            yield gap, piece


def _numbers_set_apart(text: str, reference: str) -> str:
    """Write `&& (1)` with a gap, which is how the metrics know an equation number."""
    if _NUMBER_IN_A_COLUMN.search(reference):
        return text
    return _NUMBER_IN_A_COLUMN.sub(r"\\qquad ", text)


def _leftover(formula: Found, before: str, unused: str, after: str, shared: bool) -> Leftover:
    """A statement of its own is surplus. Anything else was added to the formula beside it."""
    text, separator = _take_separator(unused)
    if before and after and shared and _ONLY_WORDS.fullmatch(text):
        return "ignored"
    if formula.display and after and _NUMBER_IN_FRONT.fullmatch(unused):
        return "ignored"
    own_line = "\\\\" in (_take_separator(before)[1] if before else separator)
    relation = _RELATION.search(text)
    if formula.display and (shared or own_line) and relation and key_of(text[: relation.start()]):
        return "surplus"
    return "added"


def _write(reference: str, shares: Sequence[Share]) -> tuple[str, tuple[str, ...]]:
    """Return a formula that serves whole as it was written, and lay out any other answer."""
    first = shares[0]
    if len(shares) == 1 and (
        not first.parts or "".join(first.parts) == _open_up(first.formula.text)[1]
    ):
        return _numbers_set_apart(first.formula.text, reference), ()
    opening, body, closing = _open_up(reference)
    gaps, pieces = zip(*_pieces(shares, reference), strict=True)
    text, separator = _take_separator(_joined(pieces, gaps[1:], body))
    if opening:
        text = _open_up(text)[1]
    # A comma between two formulas is the first one's only if the reference says so.
    if _PUNCTUATION.findall(separator) == _PUNCTUATION.findall(end := _take_separator(body)[1]):
        text += end
    lines = [
        _aligned_like(line, model)
        for line, model in zip_longest(_lines(text), _lines(body), fillvalue="")
        if line.strip()
    ]
    text = trim(r" \\ ".join(lines))
    return in_one_display(f"{opening} {text} {closing}" if opening else text), ()


def _size(text: str) -> int:
    return sum(len(token_key(token).strip("{},;")) for token in TOKEN.findall(text))


def _joined(pieces: Sequence[str], gaps: Sequence[str], reference: str) -> str:
    """Join the pieces, each with the space or line break that the reference has there."""
    if not gaps:
        return pieces[0]
    parts = _cut(reference)
    *junctions, size = accumulate(map(_size, pieces))
    scale = _size(reference) / max(1, size)
    separators = [" "] * len(gaps)
    nearest = [2 + size / 10] * len(gaps)
    for part, end in zip(parts[:-1], accumulate(map(_size, parts)), strict=False):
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


def _lines(body: str) -> list[str]:
    breaks = [found for found in _outer_tokens(body) if found[0].startswith("\\\\")]
    starts, ends = [0, *(b.end() for b in breaks)], [*(b.start() for b in breaks), len(body)]
    return [body[start:end] for start, end in zip(starts, ends, strict=True)]


def _cells(line: str) -> list[str]:
    edges = [-1, *(found.start() for found in outer_breaks(line) if found[0] == "&"), len(line)]
    return [line[start + 1 : end] for start, end in pairwise(edges)]


def _aligned_like(line: str, model: str) -> str:
    """Give a line the alignment points of the reference's line, in place of its own."""
    own, cells = _cells(line), _cells(model)
    line = " ".join(own)
    # In a line that differs, an `&` at the same place might part a command from its argument.
    if len(cells) == 1 or key_of(line) != key_of(model):
        return "&".join(own) if len(cells) > 1 else line
    starts = [0, *(found.start() for found in list(_outer_tokens(line))[1:]), len(line)]
    sizes = [0, *accumulate(_size(line[start:end]) for start, end in pairwise(starts))]
    ends = accumulate(map(_size, cells[:-1]))
    places = [starts[bisect_left(sizes, end, hi=len(sizes) - 1)] for end in ends]
    return "&".join(line[start:end] for start, end in pairwise([0, *places, len(line)]))


STANDARD = MatchRules(
    find=find_formulas,
    cut=_cut,
    link=_link,
    key=key_of,
    write=_write,
    most_parts=48,
    threshold=0.5,
    weigh_by_length=True,
    cut_cost=0.2,
    leftover=_leftover,
)
