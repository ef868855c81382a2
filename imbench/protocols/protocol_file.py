"""These are the keys of a protocol's TOML file. docs/metrics.md explains each of them."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from imbench.formats.typed import FilledText, Text, TomlTable, checked, read_toml
from imbench.latex.formula import Rewrite
from imbench.latex.reading import Rules
from imbench.protocols.catalog import builtin_protocols
from imbench.renderers.drawing.rasterizers import MAX_PAGE_PIXELS
from imbench.renderers.template import DPI

FORMAT = 1

_Name = Annotated[
    str, Meta(pattern=r"\A[\w.-]{1,60}\Z", description="up to 60 letters, digits, dots and hyphens")
]
_Side = Annotated[int, Meta(ge=50, le=5000)]
_Paper = Annotated[tuple[_Side, _Side], Meta(description="[width, height], each from 50 to 5000")]


class TextTable(TomlTable, frozen=True):
    normalizer: Text = "lossless"
    tokens: Text = "words"
    keep_spaced: bool = False
    rules: Rules = "unimernet"
    percent_sign: bool = True
    upright: bool = True


class RenderTable(TomlTable, frozen=True):
    preamble: FilledText
    rewrite: Rewrite = "none"
    paper_mm: _Paper = (210, 297)
    web_commands: bool = False

    def __post_init__(self) -> None:
        if self.paper_mm[0] * self.paper_mm[1] * (DPI / 25.4) ** 2 > MAX_PAGE_PIXELS:
            raise ValueError(
                f"`paper_mm` gives a page of over {MAX_PAGE_PIXELS:,} pixels at {DPI} dpi."
            )


PageRules = Literal["standard", "omnidocbench"]


class PagesTable(TomlTable, frozen=True):
    rules: PageRules = "standard"


class OtherRecipe(TomlTable, frozen=True):
    """This is another tool's way to score the same data, and why its figures differ."""

    difference: str = ""
    """This holds for every metric."""
    differences: Mapping[str, str] = field(default_factory=dict)
    """These are by metric. On the others, the recipe gives the protocol's own figures."""


class PublishedTable(TomlTable, frozen=True):
    """This is what it takes to set a run beside the figures that papers print, and to cite them."""

    dataset: str = ""
    """The original scripts were written for this dataset."""
    needs_spaced: bool = False
    """The scripts cut a text at its spaces, so ordinary LaTeX gets no meaningful figure."""
    counts_failed_rows: tuple[str, ...] = ()
    """On these metrics the scripts count a row that has no answer. Elsewhere they leave it out."""
    bibtex: str = ""
    recipes: Mapping[str, OtherRecipe] = field(default_factory=dict)


class ProtocolFile(TomlTable, frozen=True):
    format: int
    name: _Name
    version: Annotated[int, Meta(ge=1)]
    metrics: tuple[Text, ...]
    render: RenderTable
    only_with_tex: tuple[Text, ...] = ()
    description: Text = ""
    dataset: Text = ""
    original: Text = ""
    text: TextTable = TextTable()
    pages: PagesTable = PagesTable()
    published: PublishedTable = field(default_factory=PublishedTable)


def read_keys(path: Path) -> dict[str, Any]:
    """Read a file's keys. One that has no `[render]` takes that of `standard`."""
    keys = read_toml(path, FORMAT)
    if "render" not in keys:
        keys["render"] = read_toml(builtin_protocols()["standard"], FORMAT)["render"]
    return keys


@cache
def builtin_files() -> Mapping[str, ProtocolFile]:
    paths = builtin_protocols().items()
    return {name: checked(read_keys(path), ProtocolFile, path) for name, path in paths}


def published_facts(protocol: str) -> PublishedTable:
    """Return the facts of the built-in protocol of that name. Any other name has none."""
    file = builtin_files().get(protocol)
    return file.published if file else PublishedTable()


def find_recipe(name: str) -> tuple[str, OtherRecipe]:
    """Return the protocol that a published figure's recipe follows, and how it departs from it."""
    for protocol, file in builtin_files().items():
        if name in file.published.recipes:
            return protocol, file.published.recipes[name]
    return name, OtherRecipe()
