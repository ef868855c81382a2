"""Read the truth of whole pages: Markdown, and the files of three benchmarks."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from imbench.formats.omnidocbench import annotated_blocks, crop_of, named_values
from imbench.formats.reading import read_json_text, read_rows
from imbench.formats.rows import IMAGE_SUFFIX, Columns, Crop, Row, meaning, spelling
from imbench.formats.text_files import MAX_LINE_LENGTH, choose_encoding, read_lines
from imbench.latex.pages.markdown import count_words, find_formulas, nearby_letters, texts_around
from imbench.latex.pages.rules import NEARBY, NO_DOLLARS, STRETCH
from imbench.latex.unwrap import unwrap

MARKDOWN_SUFFIXES = (".md", ".mmd", ".markdown")
ADD_PAGES = (
    "To find and score the formulas on each page, add --pages "
    "(pages=True in Python, pages = true in a suite)."
)

Attributes = tuple[tuple[str, str], ...]

_ID_COLUMNS: tuple[str, ...] = ("page_id", "page")
_MARKDOWN_COLUMNS = ("markdown", "md", "content")
_HEADING = re.compile(r"^#{1,6} \w", re.MULTILINE)
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
_CHAT = re.compile(
    r"latex|</?(?:think|answer)|\\boxed|\b(?:the|this|your) (?:image|picture)\b|transcri|图[片中]"
    r"|\A.{0,80}\b(?:here(?: is|'s)|sure|(?:the|this) (?:\w+ )?(?:formula|equation|expression))\b",
    re.IGNORECASE,
)
_TEXTS_TRIED = 20
_FEWEST_WORDS = 4
_OPENING_LENGTH = 400
# Systems leave out the margins of a page on purpose, and code holds no formulas.
_NOT_RUNNING_TEXT = ("header", "footer", "page_number", "abandon", "code_txt")


class Formula(NamedTuple):
    text: str
    """This has no delimiters."""
    subset: str
    annotated: str = ""
    """This is a display as OmniDocBench would annotate it. It is empty if that tool has no row."""
    crop: Crop | None = None
    attributes: Attributes = ()
    hints: tuple[str, ...] = ()
    id: str = ""


@dataclass(frozen=True)
class Page:
    id: str
    formulas: list[Formula]
    image: Path | None = None
    attributes: Attributes = ()


def formulas_in(markdown: str) -> list[Formula]:
    return _with_nearby_letters(_texts_and_formulas(markdown))


def _texts_and_formulas(markdown: str, *, annotate: bool = True) -> Iterator[str | Formula]:
    formulas = find_formulas(markdown)
    *texts, last = texts_around(markdown, formulas)
    for text, found in zip(texts, formulas, strict=True):
        annotated = f"$${found.text}$$" if annotate and found.display else ""
        yield from (text, Formula(found.text, "display" if found.display else "inline", annotated))
    yield last


def _with_nearby_letters(page: Iterable[str | Formula]) -> list[Formula]:
    """Return a page's formulas, each with a hint of where it stands in the running text."""
    texts, formulas = [""], []
    for item in page:
        if isinstance(item, str):
            texts[-1] += item
        else:
            texts.append("")
            formulas.append(item)
    return [
        formula._replace(hints=(NEARBY + letters,)) if letters else formula
        for formula, letters in zip(formulas, nearby_letters(texts), strict=True)
    ]


def without_delimiters(formula: str) -> str:
    """Take a formula that the truth marks as one, whatever it holds, out of its dollars."""
    found = find_formulas(text := formula.strip())
    if len(found) == 1 and (found[0].start, found[0].end) == (0, len(text)):
        return found[0].text
    return unwrap(text)


def read_page(path: Path, encoding: str | None) -> str:
    """Read a text file whole. An editor's line ends are no part of what it says."""
    text = "".join(read_lines(path, MAX_LINE_LENGTH, choose_encoding(path, encoding)))
    return text.replace("\r\n", "\n").removesuffix("\n")


def files_in(folder: Path, endings: tuple[str, ...]) -> Iterator[Path]:
    """Yield the files with these endings at any depth, but for hidden ones."""
    for path in folder.rglob("*"):
        if path.name.lower().endswith(endings) and not path.is_dir():
            parts = path.relative_to(folder).parts
            if not any(part.startswith((".", "__MACOSX")) for part in parts):
                yield path


def page_columns(header: Iterable[str], text: str, chosen: Columns) -> Columns:
    """Add to the user's columns those that name a page and hold its `text`, if none does yet."""
    names = set(map(spelling, header))
    known = {*map(meaning, names), *(key for key, name in chosen if spelling(name) in names)}
    wanted = [] if known & {"id", "image"} else [("id", _ID_COLUMNS)]
    wanted += [] if text in known else [(text, _MARKDOWN_COLUMNS)]
    found = ((key, next((name for name in own if name in names), "")) for key, own in wanted)
    return (*chosen, *(pair for pair in found if pair[1]))


def page_table_header(path: Path, chosen: Columns, encoding: str | None) -> tuple[str, ...]:
    """Give the names of a table's columns, even if they are only such as `page` and `markdown`."""
    usual = [("id", name) for name in _ID_COLUMNS] + [("formula", n) for n in _MARKDOWN_COLUMNS]
    first = next(read_rows(path, (*chosen, *usual), encoding=encoding), None)
    return first.header if first else ()


def are_pages(texts: Iterable[str], *, least_words: int) -> bool:
    """Say whether these texts are plainly pages, and not formulas with a model's chat."""
    pages = others = 0
    for text in islice(filter(None, texts), _TEXTS_TRIED):
        formulas = find_formulas(text := text[:20_000])
        words = count_words(text, formulas)
        has_parts = _HEADING.search(text) or len(_PARAGRAPH_BREAK.findall(text)) > 1
        long_enough = words >= (least_words if has_parts else max(40, 3 * least_words))
        if formulas and long_enough and not _CHAT.search(text[:_OPENING_LENGTH]):
            pages += 1
        elif formulas or words < _FEWEST_WORDS:  # A page may well have no formula.
            others += 1
    return pages > others


def is_block(row: Row) -> bool:
    """Tell a row of pdf-parse-bench's truth, which lists the blocks of one page."""
    kinds = ("text", "table", "inline-formula", "display-formula")
    return row.has("data") and row.value("type") in kinds


def page_of_blocks(name: str, rows: Iterable[Row]) -> Page:
    page: list[str | Formula] = []
    for row in rows:
        if not is_block(row):
            raise row.error("this is not a block of pdf-parse-bench, with a `type` and `data`.")
        subset, is_formula, _ = row.text("type").partition("-formula")
        if is_formula:
            text = without_delimiters(row.text("data"))
            page.append(Formula(text, subset, f"$${text}$$" if subset == "display" else ""))
        elif subset == "text":
            page.append(row.optional_text("data") or "")
    return Page(name, _with_nearby_letters(page))


def is_test(row: Row) -> bool:
    """Tell a test of olmOCR-bench, of any kind."""
    return all(map(row.has, ("pdf", "page", "type")))


def pages_of_tests(rows: Iterable[tuple[Row, str]]) -> list[Page]:
    """Group the maths tests, each given with its subset, by page. Other tests are left out."""
    pages: dict[str, Page] = {}
    seen = set()
    for row, subset in rows:
        if row.text("type").strip().lower() != "math":
            continue
        if not (text := row.text("math").strip()):
            raise row.error("`math` is empty. Give the test a formula.")
        if (test := row.optional_text("id") or "") in seen:
            raise row.error(f"an earlier test has the id {test!r} too. Give each test its own.")
        seen |= {test} - {""}
        pdf = re.sub(r"(?i)\.pdf$", "", row.text("pdf").replace("\\", "/"))
        if not (number := row.text("page").strip().removesuffix(".0")).isdecimal():
            raise row.error(f"`page` is {number[:40]!r}. Give the page's number.")
        name = f"{pdf}_pg{number}"
        no_dollars = str(row.value("ignore_dollar_delimited")).lower() == "true"
        hints = (STRETCH, NO_DOLLARS) if no_dollars else (STRETCH,)
        formula = Formula(text, subset, hints=hints, id=test)
        pages.setdefault(name, Page(name, [])).formulas.append(formula)
    return list(pages.values())


def annotated_pages(path: Path, encoding: str | None) -> list[Page]:
    """Read OmniDocBench's annotations. A page's image is only the name of its file."""
    pages = []
    for image, page_attributes, blocks in annotated_blocks(
        path, read_json_text(path, choose_encoding(path, encoding))
    ):
        page: list[str | Formula] = []
        for block in sorted(blocks, key=lambda one: (one.order is None, one.order or 0)):
            if block.category_type == "equation_isolated":
                latex, own = block.latex or "", named_values(block.attribute)
                crop = crop_of(block.poly) if block.poly else None
                page.append(Formula(without_delimiters(latex), "display", latex, crop, own))
            elif block.category_type not in _NOT_RUNNING_TEXT:
                page += _texts_and_formulas(block.text or block.html or "", annotate=False)
        name, formulas = IMAGE_SUFFIX.sub("", image), _with_nearby_letters(page)
        pages.append(Page(name, formulas, Path(image), named_values(page_attributes)))
    return pages
