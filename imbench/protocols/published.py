"""Published figures are read here: those that ship with imbench, and users' own."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from msgspec import field

from imbench.errors import InputError
from imbench.formats.rows import Row
from imbench.formats.text_files import read_lines
from imbench.formats.text_tables import csv_rows, find_header
from imbench.formats.typed import TomlTable, checked
from imbench.metrics.catalog import METRICS


class PublishedSet(TomlTable, frozen=True):
    rows: int | None = None
    ids: str = ""
    """This is a digest of its ids."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """This names each version of its references by their digest. The usual one has no name."""
    miscounted_as: int | None = None
    """Papers that give this number of rows mean the same set."""
    raw: str | None = None
    """This built-in dataset has its raw formulas, which are what papers render."""
    family: str | None = None
    """A run on a dataset whose name starts so is shown beside this set's figures."""
    end_to_end: bool = False
    """Its figures are for systems that read whole pages. The rows are matched pairs."""
    pages: int | None = None
    """A whole run of matched pairs is on this many pages, and has about `rows` rows."""
    difference: str = ""
    """This says why no run compares with its figures."""


@cache
def published_sets() -> Mapping[str, PublishedSet]:
    path = Path(__file__).with_name("published_sets.toml")
    return checked(tomllib.loads(path.read_text("utf-8")), dict[str, PublishedSet], path)


def family_of(dataset: str) -> dict[str, PublishedSet]:
    """Give the sets whose figures a run on a dataset of this name is shown beside."""
    sets = published_sets().items()
    return {name: one for name, one in sets if one.family and dataset.startswith(one.family)}


SHIPPED = Path(__file__).with_name("published.csv")
MAX_FILE_BYTES = 4 << 20

_FACTS = (
    *("system", "dataset", "split", "rows", "labels", "recipe", "protocol", "input"),
    *("extra_data", "primary", "source", "note"),
)
_BLANKS = ("-", "\u2013", "\u2014", "n/a")
_INPUTS = {"": "images", "image": "images", "stroke": "strokes"}
_YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False, "": False}
_PERCENT = re.compile(r"([0-9]{1,3}(?:[.,][0-9]+)?)\s*(%?)")
_COUNT = re.compile(r"[1-9][0-9]{0,8}|[1-9][0-9]{0,2}(?:[,.'\s][0-9]{3}){1,2}")


@dataclass(frozen=True)
class PublishedRow:
    """This is one system's figures on one test set, by one recipe. What is not known is empty."""

    system: str
    dataset: str
    split: str
    rows: int | None
    labels: str
    """This names the version of the references, where they are not the built-in dataset's."""
    recipe: str
    input: str
    extra_data: str
    figures: Mapping[str, float]
    """These are percentages, by metric."""
    primary: bool
    """If this is set, the source measured the figures and did not quote them."""
    source: str
    note: str
    shipped: bool


def load_published(extra_files: Iterable[Path] = ()) -> list[PublishedRow]:
    paths = dict.fromkeys((*extra_files, SHIPPED))
    return [row for path in paths for row in (_shipped() if path == SHIPPED else _read(path))]


@cache
def _shipped() -> tuple[PublishedRow, ...]:
    """Every report needs these, and a suite writes many."""
    return tuple(_read(SHIPPED))


def _read(path: Path) -> Iterator[PublishedRow]:
    lines = list(read_lines(path, MAX_FILE_BYTES))
    try:
        header = find_header(path, lines, tuple((name, name) for name in (*_FACTS, *METRICS)))
    except InputError:  # Its advice is for a dataset.
        header = None
    if not header or not (rows := list(csv_rows(path, lines, header, ()))):
        raise InputError(
            f"{path} has no published figures. It must be CSV or TSV whose header names `system`, "
            "`dataset`, `split`, `recipe` and a column for each metric."
        )
    return (_parse(row, shipped=path == SHIPPED) for row in rows)


def _parse(row: Row, *, shipped: bool) -> PublishedRow:
    cells = {name: " ".join(row.text(name).split()) for name, _ in row.cells if name}
    cells = {name: "" if text.lower() in _BLANKS else text for name, text in cells.items()}
    if unknown := [name for name in cells if name not in _FACTS and name not in METRICS]:
        raise row.error(
            f"the column {unknown[0]!r} is neither a metric ({', '.join(METRICS)}) "
            f"nor one of {', '.join(_FACTS)}."
        )
    facts = dict.fromkeys(_FACTS, "") | cells
    figures = {name: _percent(row, name, cells[name]) for name in METRICS if cells.get(name)}
    if not facts["system"] or not figures:
        raise row.error("each row needs a `system` and a figure for at least one metric.")
    # pandas writes a column of counts that has gaps as floats.
    facts["rows"] = facts["rows"].removesuffix(".0")
    if facts["rows"] and not _COUNT.fullmatch(facts["rows"]):
        raise row.error(f"`rows` is {facts['rows']!r}. Write a whole number, or nothing.")
    if len(recipes := {facts[name].lower() for name in ("recipe", "protocol")} - {""}) > 1:
        raise row.error("`recipe` and `protocol` mean the same, and differ here. Keep one.")
    given = _INPUTS.get(facts["input"].lower(), facts["input"].lower())
    if given not in _INPUTS.values():
        raise row.error(f"`input` is {facts['input']!r}. Write images or strokes.")
    if (primary := _YES_OR_NO.get(facts["primary"].lower())) is None:
        raise row.error(f"`primary` is {facts['primary']!r}. Write yes or no.")
    extra_data = facts["extra_data"]
    return PublishedRow(
        system=facts["system"],
        dataset=facts["dataset"].lower(),
        split=facts["split"].lower(),
        rows=int(re.sub(r"\D", "", facts["rows"])) if facts["rows"] else None,
        labels=facts["labels"].lower(),
        recipe="".join(recipes),
        input=given,
        extra_data="" if extra_data.lower() in ("no", "none", "false") else extra_data,
        figures=figures,
        primary=primary,
        source=facts["source"],
        note=facts["note"],
        shipped=shipped,
    )


def _percent(row: Row, metric: str, text: str) -> float:
    found = _PERCENT.fullmatch(text)
    if not found or ((value := float(found[1].replace(",", "."))) > 100 and metric != "cer"):
        raise row.error(f"`{metric}` is {text!r}. Write a percentage, such as 87.73, or nothing.")
    if 0 < value <= 1 and not found[2]:
        raise row.error(
            f"`{metric}` is {text}, which may be a fraction or a percentage. "
            f"Write {100 * value:g}% or {value:g}%."
        )
    return value
