"""Refuse a table whose formula would be a guess: a column of categories, or one turn of a chat."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from imbench.formats.nested import IMAGE_SUFFIX, may_be_nested
from imbench.formats.rows import ColumnError, Row, is_ours, meaning

_ROWS_INSPECTED = 100
_CATEGORY = re.compile(r"\d{0,2}|\([\d.]+\)|[A-Za-z]{3}[\w /-]*|[^\W\0-\x7f]{2,}")
# A time, an address and base 64 also hold these signs.
_FORMULA = re.compile(r"(?!\d{4}-\d\d-|\S*://|[\w+/]{40})[^\\^=+]*[\\^=+]")


def unambiguous(rows: Iterable[Row], side: str) -> Iterator[Row]:
    """Pass the rows on. `side` is the column that `formula` stands for where a row lacks it."""
    rows = iter(rows)
    head = list(islice(rows, _ROWS_INSPECTED))
    if head and not head[0].has(side) and meaning(head[0].source("formula")):
        _refuse_categories(head, side)
    for row in chain(head, rows):
        if row.is_chat and _has_several_answers(row, head[0], side):
            raise row.error(
                "the chats have several turns, and a row has only one formula. Give each formula "
                f"its own row, or say which to read with --column {side}=PATH, such as "
                "`messages[1].content`, `conversations[1].value` or `output`."
            )
        yield row


def _has_several_answers(row: Row, first: Row, side: str) -> bool:
    """Worked examples are the same in every row, and then the last answer is the row's own."""
    turns = row.value("earlier_turns") or None
    differs = turns is True or turns != (first.value("earlier_turns") or None)
    return differs and not (row.has(side) or "formula" in map(meaning, row.header))


def _refuse_categories(rows: Sequence[Row], side: str) -> None:
    labels = {str(row.value("formula") or "").strip() for row in rows}
    if not (rows[0].has("formula") and all(map(_CATEGORY.fullmatch, labels))):
        return
    for column in (name for name, _ in rows[0].cells if not is_ours(name)):
        cells = (cell for row in rows for name, cell in row.cells if name == column)
        texts = {str(cell) for cell in cells if not may_be_nested(cell)}
        formulas = [
            text for text in texts if _FORMULA.match(text) and not IMAGE_SUFFIX.search(text)
        ]
        # A prompt is the same in every row.
        if len(formulas) >= min(len(rows), 2):
            cause = (
                f"`{rows[0].source('formula')}` holds categories such as {max(labels)[:40]!r}, "
                f"and the formulas seem to be in {rows[0].source(column)!r}."
            )
            raise ColumnError(cause, side, rows[0])
