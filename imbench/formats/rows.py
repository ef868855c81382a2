"""A row of a table, whatever the file's format, and the names that its columns may have."""

import base64
import hashlib
import math
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, convert

from imbench.errors import InputError
from imbench.formats import nested
from imbench.formats.nested import IMAGE_SUFFIX as IMAGE_SUFFIX

Pairs = Sequence[tuple[str, object]]
Columns = tuple[tuple[str, str], ...]
"""Each pair is imbench's name for a column and a table's own, as `--column` gives them."""

# For each of our columns, other tools' names for it. An earlier group wins over a later one.
# `formula` says nothing of whose formula it is: it may be a reference or a prediction.
_SPELLINGS = {
    "id": "id | img_id image_id sample_id | name",
    "image": "image | image_path img_path image_file img"
    " | file_name filename file_path filepath file path image_name | input_path",
    "reference": "reference | gt ground_truth groundtruth truth gold ref references | target",
    "prediction": "prediction | pred predictions predicted hypothesis hyp | output"
    " | predict rec_formula filtered_resps | resps",
    "formula": "formula latex latex_code latex_formula equation | label caption | text | answers",
    **{key: key for key in ("render_reference", "split", "subset", "status", "seconds", "error")},
    **{key: key for key in ("confidence", "candidates", "earlier_turns")},
}
_LAYOUT_RANK = 9
"""A layout's paths rank from here, which is after every group of spellings."""
FORMULA_COLUMNS = frozenset({"reference", "prediction", "formula"})

# VLMEvalKit keeps a JPEG or a PNG in the cell, in base 64.
_BASE64_IMAGE = re.compile(r"(?:/9j/|iVBO)(?:[A-Za-z0-9+/]{4}){16,}+(?:[A-Za-z0-9+/]{2,3}==?)?")
_HALF_CHARACTER = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_MEANINGS = {
    spelling: (ours, rank)
    for ours, groups in _SPELLINGS.items()
    for rank, group in enumerate(groups.split("|"))
    for spelling in group.split()
}


class ColumnError(InputError):
    """A table lacks a column, which `--column` could name among those of this row."""

    def __init__(self, cause: str, column: str, row: "Row") -> None:
        super().__init__(f"{row.error(cause)} Say which column is which, with --column KEY=NAME.")
        self.column, self.row = column, row


class Layout(Struct, eq=False, forbid_unknown_fields=True):
    """This is one entry of layouts.toml, which explains the fields."""

    signs: list[str]
    paths: dict[str, str]
    uses: list[str] = []
    when: str = ""
    chat: bool = False

    def passes(self, cells: dict[str, object]) -> bool:
        if not any(nested.may_be_nested(cells.get(name, "")) for name in self.signs):
            return False
        return bool(nested.search(self.when, {n: nested.plain(cells.get(n)) for n in self.signs}))


_LAYOUTS = convert(
    tomllib.loads(Path(__file__).with_name("layouts.toml").read_text("utf-8")), dict[str, Layout]
).values()


@lru_cache(maxsize=64)
def _signed_layouts(header: tuple[str, ...]) -> tuple[Layout, ...]:
    return tuple(one for one in _LAYOUTS if set(one.signs) <= set(map(spelling, header)))


def layouts_of(pairs: Pairs) -> tuple[Layout, ...]:
    cells = dict(pairs)
    return tuple(one for one in _signed_layouts(tuple(cells)) if not one.when or one.passes(cells))


@lru_cache(maxsize=64)
def name_columns(
    header: tuple[str, ...], chosen: Columns, layouts: tuple[Layout, ...] | None = None
) -> tuple[tuple[str, int], ...]:
    """Give each column's name and place: our name if we use it, else its own in lower case.

    The user's choice wins over a column's own name, and that wins over a layout.
    """
    if layouts is None:
        layouts = layouts_of([(name, "") for name in header])
    names = [spelling(name) for name in header]
    paths = list(enumerate((pair for one in layouts for pair in one.paths.items()), _LAYOUT_RANK))
    used = {name for one in layouts for name in one.signs + one.uses}
    found, spelt = [], [(ours, spelling(theirs)) for ours, theirs in chosen]
    for place, name in enumerate(names):
        picked = [(ours, -1) for ours, theirs in spelt if theirs == name]
        picked = picked or [(ours, rank) for rank, (ours, path) in paths if spelling(path) == name]
        own = [] if name in used else [_MEANINGS.get(name, (name, 0))]
        found += [(*one, place) for one in picked or own]
    best = {ours: rank for ours, rank, _ in sorted(found, reverse=True)}
    spare = [f"unused {name}" if name in best else name for name in names]
    return tuple(
        (ours if rank == best[ours] else spare[at], at)
        for ours, rank, at in found
        if rank < _LAYOUT_RANK or rank == best[ours]
    )


@lru_cache(maxsize=256)
def spelling(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().strip("#()").strip().lower())


def is_ours(name: str) -> bool:
    """Say whether imbench uses a column that `name_columns` has called so."""
    return name in _SPELLINGS


@lru_cache(maxsize=256)
def meaning(name: str) -> str | None:
    """Say which of our columns a column of this name would be."""
    return _MEANINGS.get(spelling(name), (None,))[0]


@dataclass(frozen=True, slots=True)
class EmbeddedImage:
    content: bytes
    name: str

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


class Crop(NamedTuple):
    """A crop is the part of a page that shows one formula, in pixels from the top left."""

    left: int
    top: int
    right: int
    bottom: int


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    line: int
    """This counts from 1, in the unit that `row_unit` gives."""
    cells: tuple[tuple[str, object], ...]
    """These are column names, as `name_columns` gives them, with their values."""
    header: tuple[str, ...] = ()
    """These are the file's own names for its columns."""
    written: Pairs = field(default=(), repr=False, compare=False)
    """These are the cells under the file's own names, and under the paths that were followed."""
    places: tuple[tuple[str, int], ...] = field(default=(), repr=False, compare=False)
    """These say where each of `cells` is in `written`."""
    is_chat: bool = False
    """Its reference is written as a chat model answers, perhaps with reasoning or sentences."""
    _by_name: dict[str, object] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_by_name", dict(self.cells))

    def error(self, cause: str) -> InputError:
        """Make an error that names this row, for the caller to raise."""
        return row_error(self.path, self.line, cause)

    def listed_columns(self) -> str:
        """List the file's own names of its columns, for a message."""
        return ", ".join(repr(name[:40]) for name in self.header[:20]) or "not named"

    def lacks(self, column: str) -> ColumnError:
        cause = f"there is no `{column}` column. The row's columns are: {self.listed_columns()}."
        if "markdown" in map(spelling, self.header):
            cause += " If each row is a whole page, add --pages."
        return ColumnError(cause, column, self)

    def nests(self, column: str) -> ColumnError:
        cause = f"`{column}` must be text. A nested value is named by its path, such as `out.tex`."
        return ColumnError(cause, column, self)

    def own(self, columns: Columns) -> Columns:
        """Keep those of the user's names that this row has."""
        return tuple(pair for pair in columns if spelling(pair[1]) in map(spelling, self.header))

    def require(self, columns: Columns) -> None:
        if columns and (absent := sorted(set(columns) - set(self.own(columns)))):
            raise self.lacks(absent[0][1])

    def has(self, column: str) -> bool:
        """Tell whether the row names the column, even as null."""
        return column in self._by_name

    def source(self, column: str) -> str:
        """Give the file's own name for a column, or the path that leads to it."""
        at = dict(self.places).get(column)
        return column if at is None else self.written[at][0]

    def value(self, column: str) -> object:
        if len(self._by_name) == len(self.cells):
            return self._by_name.get(column)
        values = [value for name, value in self.cells if name == column]
        if len(values) > 1 and any(value != values[0] for value in values[1:]):
            cause = f"`{column}` is given twice, with different values. Choose one with --column."
            raise self.error(cause)
        return values[0] if values else None

    def optional_text(self, column: str) -> str | None:
        """Give the cell as it is written, or None where it is absent or null."""
        text = self.value(column)
        # lmms-eval wraps each response in a list, or in two.
        while isinstance(text, list) and len(text) == 1:
            [text] = text
        if text is not None and not isinstance(text, str):
            raise self.nests(column)
        if text and not text.isascii() and (half := _HALF_CHARACTER.search(text)):
            raise self.error(f"`{column}` holds {half[0]!a}, which is half a character.")
        return text

    def text(self, column: str) -> str:
        """Give the cell as it is written. It may be empty, but not absent or null."""
        if not self.has(column):
            raise self.lacks(column)
        if (text := self.optional_text(column)) is None:
            raise self.error(f"`{self.source(column)}` is null. Give it a value.")
        return text

    def reference_column(self) -> str:
        return "formula" if self.has("formula") and not self.has("reference") else "reference"

    def reference(self) -> str:
        return self.text(self.reference_column())

    def image(self) -> EmbeddedImage | str:
        """Give the image itself or its path, with forward slashes. Empty if the row has none."""
        if isinstance(embedded := self.value("image"), EmbeddedImage):
            return embedded
        text = (self.optional_text("image") or "").strip()
        if len(text) % 4 == 0 and _BASE64_IMAGE.fullmatch(text):
            return EmbeddedImage(base64.b64decode(text), "")
        return text.replace("\\", "/")

    def name(self) -> str | None:
        """Give its id, or else its image's. None in a table whose rows have only their order."""
        if self.has("id"):
            if not (name := self.text("id").strip()):
                raise self.error("`id` is empty. Give each row its own.")
            return f"{self.value('id prefix') or ''}{name}{self.value('id suffix') or ''}"
        if isinstance(image := self.image(), EmbeddedImage):
            files = (cell for key, cell in self.cells if key != "image" and meaning(key) == "image")
            named = next((cell for cell in files if isinstance(cell, str)), "")
            return named or image.name or image.checksum[:16]
        if self.has("image") and not image:
            raise self.error("there is no `id`, and `image` is empty. Give the row one of them.")
        # An unknown column may hold the ids, and pairing by order would then be a guess.
        both_sides = self.has("prediction") and self.has(self.reference_column())
        if not (image or both_sides) and self.has_unknown_column():
            raise self.lacks("id")
        return image or None

    def has_unknown_column(self) -> bool:
        return any(name and not meaning(name) for name, _ in self.cells)


def is_needed(name: str, chosen: Columns) -> bool:
    """Say whether `make_row` may use the values of a column."""
    paths = " ".join(spelling(path) for _, path in chosen)
    in_layout = any(spelling(name) in one.signs + one.uses for one in _LAYOUTS)
    return bool(meaning(name)) or in_layout or spelling(name) in paths


@lru_cache(maxsize=64)
def _paths(header: tuple[str, ...], chosen: Columns, known: tuple[Layout, ...]) -> dict[str, bool]:
    """List the paths to follow, each with whether it is a column even where its value is null."""
    paths = {path: key == "prediction" for one in known for key, path in one.paths.items()}
    paths |= {path: True for _, path in chosen if nested.first_column(path) in header}
    names = set(map(spelling, header))
    return {p: kept for p, kept in paths.items() if not (p.isidentifier() or spelling(p) in names)}


def make_row(path: Path, line: int, pairs: Pairs, columns: Columns) -> Row:
    """The value of each path, the user's or a layout's, counts as one more column."""
    header = tuple([name for name, _ in pairs])
    try:
        layouts = _signed_layouts(header) and layouts_of(pairs)
        if paths := _paths(header, columns, layouts):
            record = {name: nested.plain(cell) for name, cell in pairs}
            found = ((one, typed_cell(nested.search(one, record))) for one in paths)
            pairs = [*pairs, *((one, v) for one, v in found if v is not None or paths[one])]
    except (ValueError, TypeError, RecursionError) as error:
        raise row_error(path, line, f"a path cannot be followed here: {error!s:.200}.") from error
    named = name_columns(tuple([name for name, _ in pairs]) if paths else header, columns, layouts)
    header += tuple([name for _, name in columns if name in paths]) if paths else ()
    cells = tuple([(name, pairs[at][1]) for name, at in named])
    is_chat = bool(layouts) and any(layout.chat for layout in layouts)
    return Row(path, line, cells, header, pairs, named, is_chat)


def typed_cell(value: object) -> object:
    """Give a cell of a table whose columns have types as text, an image, a list or None."""
    if isinstance(value, dict) and {"bytes", "path"}.intersection(value):
        # How Hugging Face's `datasets` stores an image.
        content, name = value.get("bytes"), str(value.get("path") or "")
        return EmbeddedImage(content, name) if isinstance(content, bytes) else name
    if isinstance(value, bytes):
        return EmbeddedImage(value, "")
    if isinstance(value, float) and math.isnan(value):
        return None
    return str(value) if type(value) in (int, float) else value


def table_suffix(path: Path) -> str:
    """Give the ending that tells the file's format, which is `.csv` for `a.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def row_unit(path: Path) -> str:
    """Say what `Row.line` counts in this file."""
    in_memory = path.name.startswith("<")
    return "row" if in_memory or table_suffix(path) in (".json", ".parquet", ".xlsx") else "line"


def row_error(path: Path, line: int, cause: str) -> InputError:
    return InputError(f"{path}, {row_unit(path)} {line}: {cause}")
