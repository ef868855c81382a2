"""Find the formulas in a page of Markdown, as a reader would. Prices and code are not formulas.

Each search for a closing delimiter stops at the next opening one, so the time is linear.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from imbench.latex.markup import mathml_to_latex
from imbench.latex.pages.escapes import (
    BLANK_LINE,
    cleaned,
    has_escaped_pipes,
    is_in_pipe_table,
    unescaped,
    unquoted,
)
from imbench.latex.unwrap import DISPLAYS, Piece, content_of, trim


class Found(NamedTuple):
    text: str
    """This is the formula, without its delimiters."""
    display: bool
    start: int
    """`start:end` is its place in the page, with the delimiters."""
    end: int
    literal: str = ""
    r"""In a pipe table, `\|` is read as `|`. This is then the formula as it was written."""


_FENCE_LINE = re.compile(
    r"^[ \t>\ufeff]*+(?:(?:[-*+]|\d++[.)]) ++)?(`{3,}+|~{3,}+)[ \t]*+([^\s`]*+)[^`\n]*+$",
    re.MULTILINE,
)
_CHAT_BEFORE = re.compile(
    r"[\s\ufeff]*+(?:(?:Sure|Certainly|Of course|Okay|Here|Below"
    r"|[^`$\\\n]{0,80}\b(?:page|image|[Tt]ranscri\w+|Markdown)(?=.{0,80}:\s*$))\b[^`$\\]{0,300})?"
)
_CHAT_AFTER = re.compile(r"[^`$\\]{0,600}+\s*+")
_ENVIRONMENT = re.compile(
    rf"\\(begin|end)\s*\{{((?:{DISPLAYS}|aligned|alignedat|gathered|split|array|d?cases"
    r"|[pbBvV]?matrix|dmath)\*?)\}"
)
_NOT_MATHEMATICS = "|".join(
    (
        # A backtick with a space before it opens a quotation, as in TeX, and closes no code.
        r"(?P<ticks>`++)(?:(?:[^`\n]++(?<! )| [^`\n]++)(?P=ticks))?",
        r"<(?P<tag>pre|code|think)\b[^<>]*+>(?:(?!<(?P=tag)\b).)*?</(?P=tag)>",
        r"<!--(?:(?!<!--).)*?-->",
        r"!\[[^\[\]\n]*+\]\([^()\n]*+\)",
        r"\]\(https?://[^\s()]*+",
    )
)
# With a length, as in `\\[2pt]`, this is a line break.
_DOUBLED_BRACKET = r"\\\\\[(?![\d. -]++[a-z]{2}\])"
_OPENING = re.compile(
    rf"(?P<delimiter>\$\$?|\\[\[(]|\\\\\(|{_DOUBLED_BRACKET})|(?P<environment>\\begin)|\\."
    rf"|{_NOT_MATHEMATICS}"
    # MinerU writes `<eq>` in its tables.
    r"|<(?P<name>math|eq)\b(?P<attributes>[^<>]*+)>(?P<math>(?:(?!<(?P=name)\b).)*?)"
    r"</(?P=name)\s*>",
    re.DOTALL,
)
# A chat template may hold the opening tag, so that the model writes only the closing one.
_THINKING = re.compile(r"(?:[^<]++|<(?!/?think))*+(?<=\n)</think>")
_GROUP = r"\{(?:[^{}]++|\{[^{}]*+\})*+\}"
# These may hold formulas of their own, as in `\text{if $a$}`.
_TEXT = rf"\\(?:text[a-z]*+|[mhf]box|tag\*?)\s*+{_GROUP}"
_END_OF_INLINE = rf"{BLANK_LINE.pattern}|\|[ \t\r]*+\n(?=[ \t]*+\|)|</t[dh]>|\n#+ "
_CLOSER = {"$": "$", "$$": "$$", r"\(": r"\)", r"\[": r"\]", r"\\(": r"\\)", r"\\[": r"\\]"}
_NEXT_DELIMITER = {
    opener: re.compile(rf"{_TEXT}|(?P<stop>{stops})|\\.", re.DOTALL)
    for opener, stops in {
        # MinerU may put a blank line before a closing dollar, and then two spaces after it.
        "$": rf"\$|\\[(\[]|(?!\n\n\$  ){_END_OF_INLINE}",
        "$$": r"\$\$",
        r"\(": rf"\\[()]|{_END_OF_INLINE}",
        r"\[": r"\\[\[\]]",
        r"\\(": rf"\\\\[()]|{_END_OF_INLINE}",
        r"\\[": rf"{_DOUBLED_BRACKET}|\\\\\]",
    }.items()
}
_COMMAND_OR_GROUP = re.compile(rf"{_GROUP}|\\(?:[a-zA-Z]++|.)")
_NOTATION = re.compile(r"\\[a-zA-Z]|\^|_\s*[{\\]|(?<![a-zA-Z_]{2})_(?!_)")
_OPERATOR = re.compile(r"[=<>+\u2200-\u22ff]")
_WORD = re.compile(r"(?<![^\W\d])[^\W\d_]{3,}+(?![\w(])|[\u4e00-\u9fff]{2}")
_PROSE = re.compile(
    r"\b(?:and|or|the|is|are|of|to|in|for|if|then|where|with|per|each|vs)\b"
    r"|\b[^\W\d_]{3,}+,? [^\W\d_]{3,}+\b|[\u3002\u4e00-\u9fff]"
)
_AMOUNT = re.compile(r" ?-?\.?\d")
_LEADS_ON = "(/,;:|-\u2013"
_CITATION = re.compile(
    r"\d[\d\s,;\u2013-]*|[A-Za-z][a-z .]{2,}[\d ]*|\.\.\.|[A-Z]{2,}+\+?\d\d[a-z]?"
    r"|(?=.*?[A-Z][a-z]{2})(?:[^\W_]|[ .,;:&'\u2013-])++"
)
# Marker escapes the brackets in the text of a link, as in `[\(4\)](#page-6-0)`.
_REST_OF_LINK = re.compile(r"\[?(?:\\[\[\]()]|[^\[\]\\\n]){0,200}+\]\(#page-")
_CELLS_OF_AMOUNTS = re.compile(r"(?=.* \| )[\d .,%()|*\u2013\u2014\u2212-]++")
_ENDS_PARAGRAPH = re.compile(r"[ \t\r]*+(?:\n[ \t\r]*+(?:\n|\Z)|\Z)")
_LIST_ITEM = re.compile(r"\n[ \t]*+(?:[-*+]|\d+[.)]) ")
_INDENT = r"(?: {4}| {0,3}\t)"
# A block that follows a list item or HTML belongs to that, and is not code.
_PLAIN_LINE = r"(?![-*+]\s|\(?\w{1,3}[.)]\s|<)\S[^\n]*+\n"
_INDENTED_BLOCK = re.compile(
    rf"(?:\A|(?:\A\n?|\n[ \t\r]*+\n)(?:{_PLAIN_LINE})++(?=[ \t\r]*+\n))(?=(?P<code>"
    rf"(?:[ \t\r]*+\n)*+{_INDENT}[^\n]*+(?:\n(?:{_INDENT}[^\n]*+|[ \t\r]*+(?=\n)))*+))"
)
_STARTS_AS_TEXT = re.compile(r"\s*+(?:\$\S|[\\<|(*+-]|\d+[.)] |[A-Z][a-z]*+[ ,.]|[^\0-\x7f])")
_DELIMITED = re.compile(r"\$\$?[^$]++\$\$?|\\[(\[](?:[^\\]|\\[^()\[\]])*+\\[)\]]")
_SIGN_OF_CODE = re.compile(r'[=;#"{]|\w\(')
_MARKUP = re.compile(r"<[^<>]*+>|[\W_]")
_NEARBY_LETTERS = 16


def find_formulas(markdown: str) -> list[Found]:
    """Return the display and inline formulas of a page, in its order."""
    markdown = re.sub(r"\r(?!\n)", "\n", markdown)
    found: list[Found] = []
    done = 0
    for opening, closing in _code_blocks(markdown):
        found += _in_text(markdown[done : opening.start()], done)
        if opening[2].lower() in ("math", "{math}"):
            body = content_of(
                Piece("fence", unquoted(markdown[opening.end() : closing.start() - 1]))
            )
            found.append(Found(body, True, opening.start(1), closing.end(1)))
        done = closing.end()
    return [
        one._replace(text=one.text.replace(r"\|", "|"), literal=one.text)
        if has_escaped_pipes(markdown, one.start, one.end)
        else one
        for one in (*found, *_in_text(markdown[done:], done))
        if one.text
    ]


def count_words(markdown: str, formulas: list[Found]) -> int:
    """Count the words of running text around these formulas."""
    return len(_WORD.findall(_bare(" ".join(texts_around(markdown, formulas)))))


def texts_around(markdown: str, formulas: Sequence[Found]) -> list[str]:
    """Return the text before each formula, and then the text after the last."""
    starts, ends = [one.start for one in formulas], [one.end for one in formulas]
    return [markdown[a:b] for a, b in zip([0, *ends], [*starts, len(markdown)], strict=True)]


def nearby_letters(texts: Sequence[str]) -> list[str]:
    """Give the letters on both sides of each formula that stands between two of these texts.

    They tell copies of a formula apart. Other formulas are left out, since a system may drop them.
    """
    letters = [_MARKUP.sub("", text).lower() for text in texts]
    page, size = "".join(letters), _NEARBY_LETTERS
    places = accumulate(map(len, letters[:-1]))
    return [page and f"{page[max(0, at - size) : at]}|{page[at : at + size]}" for at in places]


def _code_blocks(page: str) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    """Yield the fence lines of each closed block, but for those that only wrap a model's answer."""
    opening = None
    for line in _FENCE_LINE.finditer(page):
        if opening and not line[1].startswith(opening[1]):
            continue
        if opening and not line[2]:
            if not _wraps_text(opening, line):
                yield opening, line
            opening = None
        else:
            # Markdown may hold blocks of its own. Its closing line is then left without a partner.
            opening = None if line[2].lower() in ("markdown", "md") else line


def _wraps_text(opening: re.Match[str], closing: re.Match[str]) -> bool:
    """Tell whether the block holds the page, perhaps between a chat model's remarks."""
    page, language = opening.string, opening[2].lower()
    start, end = opening.start(), closing.end()
    if language not in ("", "text", "plaintext", "latex", "tex") or end - start < len(page) / 2:
        return language == "html"
    if language in ("latex", "tex") and not (page[:start] + page[end:]).strip():
        return True
    is_alone = _CHAT_BEFORE.fullmatch(page, 0, start) and _CHAT_AFTER.fullmatch(page, end)
    return bool(is_alone and BLANK_LINE.search(page, start, end))


def _in_text(text: str, offset: int) -> Iterator[Found]:
    at = thinking.end() if (thinking := _THINKING.match(text)) else 0
    environment_ends, code = _environment_ends(text), _indented_code(text)
    while opening := _OPENING.search(text, at):
        start, at, found = opening.start(), opening.end(), None
        while code and code[-1].stop <= start:
            code.pop()
        if code and start in code[-1]:
            at = code[-1].stop
        elif opening["delimiter"]:
            found = _delimited(text, start, opening[0])
        elif opening["environment"] and (end := environment_ends.get(start)):
            inline = text.startswith("{math}", at)
            found = Found(cleaned(text[start:end]), not inline, start, end)
        elif opening["math"] is not None:
            found = Found(_math_element(opening), "block" in opening["attributes"], start, at)
        if found:
            yield Found(found.text, found.display, offset + start, offset + found.end)
            at = found.end


def _indented_code(text: str) -> list[range]:
    """Return the places of CommonMark's indented code blocks, from the last to the first.

    Parsers also indent formulas and running text, so a block that reads as either is left out.
    """
    places = []
    for block in _INDENTED_BLOCK.finditer(text):
        words = _DELIMITED.sub(" ", code := block["code"])
        may_be_text = _PROSE.search(words) or _NOTATION.search(code) or not _WORD.search(words)
        if not _STARTS_AS_TEXT.match(code) and (_SIGN_OF_CODE.search(words) or not may_be_text):
            places.append(range(*block.span("code")))
    return places[::-1]


def _environment_ends(text: str) -> dict[int, int]:
    """Say where each environment of mathematics ends, by where it starts."""
    ends = {}
    starts: dict[str, list[int]] = {}
    for mark in _ENVIRONMENT.finditer(text):
        if mark[1] == "begin":
            starts.setdefault(mark[2], []).append(mark.start())
        elif starts.get(mark[2]) and mark[2] != "subequations":
            ends[starts[mark[2]].pop()] = mark.end()
    return ends


def _math_element(element: re.Match[str]) -> str:
    """Read MathML, or the LaTeX that Marker and Chandra put in the same element."""
    if "</" in element["math"] and element["math"].lstrip().startswith("<"):
        return trim(mathml_to_latex(element[0]) or element["math"])
    return cleaned(element["math"])


def _delimited(text: str, start: int, opener: str) -> Found | None:
    """Return the formula that this delimiter opens, unless it is stray or means something else."""
    inside, closer, display = start + len(opener), _CLOSER[opener], opener.endswith(("$$", "["))
    if opener[0] == "\\" and _REST_OF_LINK.match(text, inside):
        return None
    stop = _next_delimiter(text, inside, opener)
    body = text[inside : stop.start() if stop else len(text)]
    before = text[max(0, start - 1) : start]
    if opener.startswith("\\\\"):
        body = unescaped(body)
    if stop and stop[0] == closer:
        after = text[stop.end() : stop.end() + 8]
        if opener == "$":
            spans_cells = _CELLS_OF_AMOUNTS.fullmatch(body) and is_in_pipe_table(text, start)
            is_formula = not spans_cells and _is_between_dollars(body, before, after)
        elif opener.endswith("[") and _CITATION.fullmatch(body):
            # Markdown escapes plain square brackets in the same way.
            is_formula = before in "\n" and after[:1] in "\r\n"
        else:
            is_formula = _is_enclosed(body, after) and not _opens_next_display(body, stop)
        if is_formula:
            return Found(cleaned(body), display, start, stop.end())
    if display and before in "\n":
        # A model that is cut off never closes its last display.
        body = BLANK_LINE.split(body, maxsplit=1)[0]
        if _is_mathematics(body) and not _PROSE.search(bare := _bare(body)) and "$" not in bare:
            return Found(cleaned(body), True, start, inside + len(body.rstrip()))
    return None


def _next_delimiter(text: str, start: int, opener: str) -> re.Match[str] | None:
    marks = _NEXT_DELIMITER[opener].finditer(text, start)
    return next((mark for mark in marks if mark["stop"]), None)


def _opens_next_display(body: str, mark: re.Match[str]) -> bool:
    """After a lost `$$`, each `$$` that seems to close running text really opens a display."""
    if mark[0] != "$$" or not body.rstrip(" \t").endswith("\n") or not _has_text(body):
        return False
    closing = _next_delimiter(mark.string, mark.end(), "$$")
    following = mark.string[mark.end() : closing.start()] if closing else ""
    return _is_mathematics(following) and not _has_text(following)


def _has_text(body: str) -> bool:
    """Tell whether it has a word, an inline formula or the end of a paragraph."""
    bare = _bare(body)
    return bool(_WORD.search(bare) or "$" in bare or r"\(" in body or BLANK_LINE.search(body))


def _is_enclosed(body: str, after: str) -> bool:
    """Tell a formula from the text between a stray delimiter and the next formula."""
    if not body.strip():
        return False
    bare = _bare(body)
    is_prose = _PROSE.search(bare) is not None
    if not (paragraphs := BLANK_LINE.split(body))[1:]:
        if not is_prose or ("$" not in bare and body == body.strip() and not after[:1].isalnum()):
            return True
        return _is_mathematics(body) and not _starts_with_prose(bare)
    if is_prose or "$" in bare:
        return False
    closes = paragraphs[-1].strip() or _ENDS_PARAGRAPH.match(after)
    is_padded = not paragraphs[0].strip() and not _has_text(body.strip())
    return bool(closes or (is_padded and _is_mathematics(body)))


def _starts_with_prose(bare: str) -> bool:
    """Tell running text that holds inline formulas from a display that has some words."""
    return "$" in bare and _PROSE.search(bare.partition("$")[0]) is not None


def _is_between_dollars(body: str, before: str, after: str) -> bool:
    """Tell an inline formula from the text between two prices, or after a stray dollar."""
    if not body.strip() or (before == "(" and body[0] == ")"):
        return False
    bare = _bare(body)
    space_first, space_last = body[0].isspace(), body[-1].isspace()
    # The second dollar then looks like the start of something, and not like an end.
    leads_on = after[:1].isalnum() or after[:1] in ("\\", "$")
    is_amount, is_prose = _AMOUNT.match(body), _PROSE.search(bare) or _LIST_ITEM.search(bare)
    if _NOTATION.search(body):
        return not (is_prose and space_last and leads_on and (is_amount or not space_first))
    if is_amount and _AMOUNT.match(after) and (after[0] != " " or space_last):
        is_whole = (
            not (is_prose or _WORD.search(bare)) and body.rstrip()[-1] not in _LEADS_ON + "+=."
        )
        return space_first and after[0] == " " and is_whole
    if is_prose:
        balanced = space_first == space_last and not (is_amount or leads_on)
        return balanced and bool(_OPERATOR.search(body) or (not space_first and body.isalpha()))
    if leads_on and body.rstrip()[-1] in _LEADS_ON and len(body.strip()) > 1:
        return False
    if space_first != space_last:
        is_price = (is_amount or before.isdigit()) and not re.search("[a-zA-Z]", body)
        return bool(_OPERATOR.search(body)) or not (is_price or leads_on or _WORD.search(bare))
    return not (is_amount and space_last and _WORD.search(bare))


def _is_mathematics(body: str) -> bool:
    return bool(_NOTATION.search(body) or _OPERATOR.search(body))


def _bare(body: str) -> str:
    """Leave out the commands and groups, so that the words that remain are plain text."""
    return _COMMAND_OR_GROUP.sub("\0", body)
