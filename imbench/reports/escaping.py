"""Ids, predictions and model names as text in other formats."""

import re

_INVISIBLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """One line, with control characters spelt out. XML can hold whatever this returns."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def markdown(text: str) -> str:
    """A code span: backslashes would not stop GitHub from linking `@name`, `#1` or an address."""
    text = visible(text)
    if not text.strip():
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * (text[0] in "` " or text[-1] in "` ")
    return f"{fence}{padding}{text}{padding}{fence}"


def markdown_cell(text: str) -> str:
    """As `markdown`, in a table, which is cut at bars before code spans are read."""
    return markdown(text).replace("|", "\\|")
