"""Read OmniDocBench's annotated pages: as a table of their formulas, or block by block."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from imbench.errors import InputError
from imbench.formats.nested import plain
from imbench.formats.rows import Columns, Crop, Row, make_row
from imbench.formats.typed import FilledText, checked

_HEAD_LENGTH = 1 << 16
_LIST_OF_PAGES = re.compile(r'\s*\[\s*\{.*?"layout_dets"\s*:\s*\[', re.DOTALL)
_Coordinate = Annotated[float, Meta(ge=-1e6, le=1e6, description="a number of pixels")]
_Corners = Annotated[
    list[_Coordinate], Meta(min_length=8, description="four corners, as 8 numbers")
]


class _PageInfo(Struct):
    image_path: FilledText
    page_attribute: Any = None

    @property
    def image_name(self) -> str:
        return re.split(r"[/\\]", self.image_path)[-1]


class _Page(Struct):
    page_info: _PageInfo
    layout_dets: list[dict[str, Any]]


class Block(Struct):
    """A block is a paragraph, a formula, a table or another part of a page."""

    category_type: str = ""
    order: float | None = None
    latex: str | None = None
    text: str | None = None
    html: str | None = None
    poly: _Corners | None = None
    attribute: Any = None


class _Formula(Block, kw_only=True):
    poly: _Corners
    pred: str | None = None
    anno_id: int | str | None = None


def is_annotations(text: str) -> bool:
    """Tell a list of annotated pages from any other JSON, by its start."""
    return bool(_LIST_OF_PAGES.match(text.lstrip("\ufeff")[:_HEAD_LENGTH]))


def is_annotation_file(path: Path) -> bool:
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            return path.suffix.lower() == ".json" and is_annotations(file.read(_HEAD_LENGTH))
    except OSError:
        return False


def annotation_rows(path: Path, text: str, columns: Columns) -> Iterator[Row]:
    """Yield a row for each display formula that is not ignored, named `PAGE[anno_id]`."""
    formulas = [
        (page, place, checked(block, _Formula, where))
        for page, blocks in _pages(path, text)
        for place, block, where in blocks
        if block.get("category_type") == "equation_isolated"
    ]
    if not formulas:
        raise InputError(f"{path} has no display formulas: no block is `equation_isolated`.")
    # The tool's own task of formula recognition writes each prediction beside its reference.
    predicted = any(formula.pred is not None for _, _, formula in formulas)
    for number, (page, place, formula) in enumerate(formulas, 1):
        name = page.image_name
        cells: list[tuple[str, object]] = [
            ("id", f"{name}[{place if formula.anno_id is None else formula.anno_id}]"),
            ("reference", formula.latex or ""),
            ("image", name),
            ("poly", crop_of(formula.poly)),
            ("gt_attribute", [formula.attribute, page.page_attribute]),
        ]
        if predicted:
            cells.append(("pred", formula.pred))
        yield make_row(path, number, cells, columns)


def crop_of(poly: list[float]) -> Crop:
    xs, ys = poly[0::2], poly[1::2]
    return Crop(round(min(xs)), round(min(ys)), round(max(xs)), round(max(ys)))


def annotated_blocks(path: Path, text: str) -> Iterator[tuple[str, Any, list[Block]]]:
    """Yield each page's image name, its attributes, and its blocks that are not ignored."""
    for page, kept in _pages(path, text):
        blocks = [checked(_with_usable_corners(block), Block, where) for _, block, where in kept]
        yield page.image_name, page.page_attribute, blocks


def _with_usable_corners(block: dict[str, Any]) -> dict[str, Any]:
    """Only a display's corners are used, so no other block's need to be valid."""
    return block if block.get("category_type") == "equation_isolated" else block | {"poly": None}


def _pages(
    path: Path, text: str
) -> Iterator[tuple[_PageInfo, list[tuple[int, dict[str, Any], str]]]]:
    """Yield each page, and its blocks that count, with their places as a number and in words."""
    try:
        pages = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}). Is it cut short?") from error
    for number, content in enumerate(pages, 1):
        page = checked(content, _Page, f"{path}, page {number}")
        blocks = [
            (place, block, f"{path}, page {number}, block {place + 1}")
            for place, block in enumerate(page.layout_dets)
            if not block.get("ignore")
        ]
        yield page.page_info, blocks


def named_values(groups: object) -> tuple[tuple[str, str], ...]:
    """Give the names and values of attributes. One name may have several values."""
    found = []
    for group in _listed(plain(groups)):
        for name, values in group.items() if isinstance(group, dict) else ():
            # A page with no special issue has the issue "None".
            found += [(name, str(v)) for v in _listed(values) if v not in (None, "", "None")]
    return tuple(dict.fromkeys(found))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
