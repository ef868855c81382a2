"""Prepare the pages of a `--pages` run for its report, where `run_pages.js` shows them.

Every page is listed. Texts and images each have a budget, which the worst pages get first.
"""

import base64
import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import msgspec
from markupsafe import Markup

from imbench.adapters.prediction import ANSWERED
from imbench.benchmark.store.stored_run import StoredRun
from imbench.benchmark.store.tables import Columns, read_pages_table
from imbench.reports.row_cards import LEFT_OUT, NONE, SHOWN_CHARACTERS
from imbench.reports.writing import script_json

TEXT_BYTES = 6_000_000
IMAGE_BYTES = 4_000_000
PAGE_CHARACTERS = 100_000
"""A longer page's Markdown is cut."""


@dataclass(frozen=True)
class PageData:
    table: Markup
    """This is JSON: each page's counts, and the page of each row that has a card."""
    texts: Markup
    """Each page is compressed alone, so that a browser unpacks only the one that it shows."""
    images: Markup
    """Texts and images are in base 64, between spaces."""


def page_data(run: StoredRun, listed: Columns, added: Collection[str]) -> PageData:
    """`listed` are the rows with cards. The pages of the `added` rows are outside the budgets."""
    columns = listed if len(listed["id"]) == run.summary.n else run.columns()
    stored = read_pages_table(run.folder)
    pages = [dict(zip(stored, cells, strict=True)) for cells in zip(*stored.values(), strict=True)]
    lines = [_line(page, columns) for page in pages]
    chosen = {
        page for name, page in zip(columns["id"], columns["page"], strict=True) if name in added
    }
    texts, images = _Pool(TEXT_BYTES), _Pool(IMAGE_BYTES)
    for i in sorted(range(len(pages)), key=lambda i: (-lines[i]["missed"], -lines[i]["surplus"])):
        page, line, is_chosen = pages[i], lines[i], pages[i]["page"] in chosen
        line["text"] = line["image"] = LEFT_OUT
        if is_chosen or texts.room > 0:
            line["text"] = texts.add(zlib.compress(msgspec.json.encode(_text(page, columns)), 1))
        if not page["image"]:
            line["image"] = NONE
        elif is_chosen or images.room > 0:
            line["image"] = images.add(page["image"])
    numbers = {page["page"]: number for number, page in enumerate(pages)}
    table = {"pages": lines, "ofRow": [numbers[page] for page in listed["page"]]}
    return PageData(script_json(table), texts.joined(), images.joined())


class _Pool:
    def __init__(self, room: int) -> None:
        self.room = room
        self._items: list[bytes] = []

    def add(self, content: bytes) -> int:
        self._items.append(base64.b64encode(content))
        self.room -= len(self._items[-1])
        return len(self._items) - 1

    def joined(self) -> Markup:
        return Markup(b" ".join(self._items).decode())


def _rows(page: dict[str, Any]) -> Iterable[tuple[int, list[list[int]]]]:
    return zip(page["rows"], page["spans"], strict=True)


def _line(page: dict[str, Any], columns: Columns) -> dict[str, Any]:
    spans_of_misses = [spans for row, spans in _rows(page) if columns["missed"][row]]
    answered = page["status"] in ANSWERED
    return {
        "id": page["page"],
        "status": page["status"],
        "error": (page["error"] or "")[:SHOWN_CHARACTERS],
        "rows": len(page["rows"]),
        "missed": len(spans_of_misses),
        "absent": sum(not spans for spans in spans_of_misses) if answered else 0,
        "surplus": len(page["surplus"]),
        "imageNotKept": page["image_left_out"],
        "firstRow": columns["id"][page["rows"][0]] if page["rows"] else None,
    }


def _text(page: dict[str, Any], columns: Columns) -> dict[str, Any]:
    markdown = page["markdown"] or ""
    return {
        "markdown": markdown[:PAGE_CHARACTERS],
        "cut": len(markdown) > PAGE_CHARACTERS,
        "surplus": [span for span in page["surplus"] if span[0] < PAGE_CHARACTERS],
        "rows": [
            {
                "id": columns["id"][row],
                "missed": columns["missed"][row],
                "spans": spans,
                "reference": "" if spans else columns["reference"][row][:SHOWN_CHARACTERS],
            }
            for row, spans in _rows(page)
        ],
    }
