"""Undo what Markdown and HTML add to a formula."""

import html
import re

from imbench.latex.unwrap import DISPLAYS, Piece, content_of, trim

BLANK_LINE = re.compile(r"\n[ \t\r>]*+\n")
_DISPLAY_ENVIRONMENT = re.compile(rf"\\begin\s*\{{(?:{DISPLAYS})\*?\}}")
_BREQN = re.compile(
    r"\\begin\{(dmath\*?)\}(?:\[(?:label|number|style|compact)[^\]]*+\])?(.*)\\end\{\1\}", re.DOTALL
)
_BREAK_IN_A_CELL = re.compile(r"<br ?/?>")
_ESCAPED_FOR_HTML = re.compile(r"&(?:lt|gt|amp|quot|#x27|#39);")
_ESCAPED_FOR_MARKDOWN = re.compile(r"\\([\\_*])")
_COMMAND = re.compile(r"(?<!\\)\\[a-zA-Z]")
_BARE_PIPE = re.compile(r"(?<!\\)\|")


def unquoted(body: str) -> str:
    """Take off the marks of a block quotation."""
    return body.replace("\n>", "\n") if body.count("\n") == body.count("\n>") else body


def cleaned(body: str) -> str:
    """Return the formula that this text between two delimiters stands for."""
    body = _BREAK_IN_A_CELL.sub(" ", unquoted(body))
    body = trim(_ESCAPED_FOR_HTML.sub(lambda mark: html.unescape(mark[0]), body))
    body = BLANK_LINE.sub("\n", body.replace("\r\n", "\n"))
    if len(body) > 2 and body[0] == body[-1] == "`":  # GitHub's way to write an inline formula
        return trim(body[1:-1])
    if breqn := _BREQN.fullmatch(body):
        return trim(breqn[2])
    return content_of(Piece("display", body)) if _DISPLAY_ENVIRONMENT.match(body) else body


def unescaped(body: str) -> str:
    """Read the text between delimiters with doubled backslashes, which may be escaped too."""
    return body if _COMMAND.search(body) else _ESCAPED_FOR_MARKDOWN.sub(r"\1", body)


def has_escaped_pipes(page: str, start: int, end: int) -> bool:
    r"""Tell whether this formula is in a row of a pipe table, and has `\|` but no bare `|`."""
    if page.find("|", start, end) < 0 or _BARE_PIPE.search(page, start, end):
        return False
    return is_in_pipe_table(page, start)


def is_in_pipe_table(page: str, start: int) -> bool:
    line_end = page.find("\n", start)
    row = page[page.rfind("\n", 0, start) + 1 : line_end if line_end > 0 else None].strip(" \t\r>")
    return row[0] == row[-1] == "|"
