"""The rows and candidates that OmniDocBench's own tool takes from a page, blind spots included."""

import re
from collections.abc import Iterator, Sequence

from imbench.latex.omnidocbench import MERGED, cut_lines, edit_text, join_parts
from imbench.latex.pages.markdown import Found
from imbench.latex.pages.rules import MatchRules, Share

_IMAGE = re.compile(r"!\[([^\[\]\n]*+)\]\([^()\n]*+\)")
_FENCE = re.compile(r"^```(?:markdown|html|latex)[^\S\n]*$|```[^\S\n]*$", re.MULTILINE)
_TABLES = {
    "<table": "</table>",
    r"\begin{table}": r"\end{table}",
    r"\begin{tabular}": r"\end{tabular}",
}
_CELL = re.compile(r"<t[dh]\b[^<>]*+>([^<]*+)")
_PIPE_TABLE = re.compile(r"^\|.*+\n\|[-:| ]++$(?:\n\|.*+)*+", re.MULTILINE)
_PIPE_CELL = re.compile(r"(?<=\|)(?![-: ]*+\|)[^|\n]+")
_DELIMITERS = {"$$": "$$", r"\[": r"\]", "$": "$", r"\(": r"\)"}
_INLINE = re.compile(r"\$[^$]*+\$|\\\((?:(?!\\[()]).)*+\\\)", re.DOTALL)

_SPACING = r"(?:\\q?quad(?![a-zA-Z])|\\[,;: ]|~)"
_LEADING_NUMBER = re.compile(rf"\A\s*\(\s*(?:\d{{1,3}}|[ivx]{{1,5}})\s*\)(?:{_SPACING}|\s)++")
_TRAILING_PHRASE = re.compile(
    rf"{_SPACING}\s*+(\\text\s*\{{([^{{}}]*+)\}}|\(([^(){{}}\\]*+)\))\s*\Z"
)
_QUAD = re.compile(r"(?:\\q?quad(?![a-zA-Z])\s*+)++")
_RELATION = re.compile(r"[=≤≥≈≠]|\\(?:[lg]eq?|neq?|approx)(?![a-zA-Z])")
_NOT_ARITHMETIC = re.compile(r"\\(?:begin|end|left|right|text|cdot|mathbf|mathrm|operatorname)")
_LABEL = re.compile(r"[A-Za-z]+(?:_[A-Za-z0-9]+)?")
_LONG_ARROW = re.compile(r"\\(?:[Ll]ong[a-z]*arrow|x(?:right|left)arrow)")

_OPERATOR = re.compile(r"[-\u2212=+/<>×÷±≤≥≈≠]|\\(?:times|div|pm|cdot|frac|[lg]eq|approx|neq)")  # noqa: RUF001
_WORD = re.compile(r"[A-Za-z]{4,}")
_SIGN_NAMES = {0xD7: "times", 0xF7: "div", 0x2264: "leq", 0x2265: "geq", 0x2260: "neq"}
_SIGNS = {code: rf" \{name} " for code, name in _SIGN_NAMES.items()}


class _PlainText(Found):
    """This text only looks like a formula. It may be joined as a display is, but is no surplus."""


def reference_rows(latex: str) -> list[str]:
    """Return the rows of one annotation, written as the tool's pairs have them."""
    return [rf"\[{line}\]" for line in cut_lines(latex)] or [latex]


def candidates(markdown: str) -> list[Found]:
    """Return all that may serve a row, in the page's order, but with inline formulas last."""
    plain = [(image[1], *image.span()) for image in _IMAGE.finditer(markdown)]
    # What is taken out leaves spaces, so that every place stays a place in the Markdown.
    page = _IMAGE.sub(_spaces, _FENCE.sub(_spaces, markdown))
    tables = [(start, end) for _, start, end in _enclosed(page, _TABLES)]
    for table in tables:
        plain += [(cell[1], *cell.span(1)) for cell in _CELL.finditer(page, *table)]
    page = _without(page, tables)

    found, displays = [], []
    for opening, start, end in _enclosed(page, _DELIMITERS):
        text = page[start + len(opening) : end - len(opening)].replace("\n", " ")
        display = opening in ("$$", r"\[") and not _INLINE.search(text)
        if display:
            displays.append((start, end))
        elif _is_label("".join(text.split())):
            continue
        found += [Found(part, display, start, end) for part in _parts(text) if part.strip()]

    page = _without(page, displays)
    for grid in _PIPE_TABLE.finditer(page):
        plain += [(cell[0], *cell.span()) for cell in _PIPE_CELL.finditer(page, *grid.span())]
    plain += _paragraphs(_PIPE_TABLE.sub(_spaces, page))
    for text, start, end in plain:
        if _looks_like_formula(text.strip()):
            formula = re.sub(r"\$|\\[()\[\]]", "", text).translate(_SIGNS)
            found.append(_PlainText(" ".join(formula.split()), False, start, end))
    return sorted(found, key=lambda candidate: (_is_inline(candidate), candidate.start))


def _enclosed(page: str, delimiters: dict[str, str]) -> Iterator[tuple[str, int, int]]:
    """Scan from left to right for the shortest stretches. Escapes and code mean nothing here."""
    openings = re.compile("|".join(map(re.escape, delimiters)))
    last = {opening: page.rfind(closing) for opening, closing in delimiters.items()}
    done = 0
    while found := openings.search(page, done):
        opening, done = found[0], found.end()
        if last[opening] >= done:
            done = page.index(delimiters[opening], done) + len(delimiters[opening])
            yield opening, found.start(), done


def _spaces(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _without(page: str, spans: list[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        pieces += [page[done:start], " " * (end - start)]
        done = end
    return "".join([*pieces, page[done:]])


def _is_label(text: str) -> bool:
    return bool((len(text) <= 24 and _LABEL.fullmatch(text)) or _LONG_ARROW.match(text))


def _parts(formula: str) -> list[str]:
    """Drop a leading number, set a closing phrase apart, and cut a line of sums into its sums."""
    formula, phrases = _LEADING_NUMBER.sub("", formula), []
    if phrase := _TRAILING_PHRASE.search(formula):
        words = re.findall("[A-Za-z]+", phrase[2] or phrase[3] or "")
        if len(words) >= 2 and sum(map(len, words)) >= 10:
            formula, phrases = formula[: phrase.start()], [phrase[1]]
    sums = [part for part in _QUAD.split(formula) if part.strip()]
    return (sums if len(sums) > 1 and all(map(_is_sum, sums)) else [formula]) + phrases


def _is_sum(part: str) -> bool:
    if len(part.strip()) > 160 or _NOT_ARITHMETIC.search(part) or not _RELATION.search(part):
        return False
    return sum(map(str.isdigit, part)) >= 2 or "frac" in part


def _paragraphs(page: str) -> Iterator[tuple[str, int, int]]:
    separator, start = "\n\n" if "\n\n" in page else "\n", 0
    for paragraph in page.split(separator):
        end = start + len(paragraph.rstrip())
        yield paragraph, end - len(paragraph.strip()), end
        start += len(paragraph) + len(separator)


def _looks_like_formula(text: str) -> bool:
    if not text or len(text) > 220:
        return False
    operators, size = len(_OPERATOR.findall(text)), len("".join(text.split()))
    words = len(_WORD.findall(text))
    if operators >= 2 and any(map(str.isdigit, text)) and words <= 2 and size <= 100:
        return True
    if operators >= 3 and not words and size <= 80:
        return True
    maths = "".join(_INLINE.findall(text.replace("$$", "$")))
    rest = _INLINE.sub("", text.replace("$$", "$"))
    return bool(_OPERATOR.search(maths)) and sum(map(str.isalnum, rest)) <= 12


def _link(before: Found, gap: str, after: Found, wanted: str) -> str | None:
    return None if _is_inline(before) or _is_inline(after) else " "


def _is_inline(found: Found) -> bool:
    return not (found.display or isinstance(found, _PlainText))


def _write(reference: str, shares: Sequence[Share]) -> tuple[str, tuple[str, ...]]:
    parts = [part for share in shares for part in share.parts or [share.formula.text]]
    return (join_parts(parts), (MERGED,)) if parts[1:] else (rf"\[{parts[0]}\]", ())


OMNIDOCBENCH = MatchRules(
    like_omnidocbench=True,
    find=candidates,
    cut=lambda formula, _: cut_lines(formula),
    link=_link,
    key=edit_text,
    write=_write,
    key_separator=" ",
)
