"""A protocol is a named, versioned recipe: how text is read and rendered, and what is measured.

The `Table` classes and `ProtocolFile` are the keys of its file, which docs/metrics.md explains.
"""

import hashlib
import json
import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from imbench.errors import InputError
from imbench.formats.typed import FilledText, Text, TomlTable, checked, read_toml
from imbench.latex.formula import Formula, Notation, Rewrite
from imbench.latex.preamble import read_macros
from imbench.latex.text_rules import Rules, TextRules
from imbench.latex.web import tex_definitions
from imbench.manifests.manifest import DEMO, builtin_manifests
from imbench.metrics.catalog import find_metrics
from imbench.metrics.metric import Metric
from imbench.protocols import builtin_protocols
from imbench.protocols.original.figures import normalizers, original_tools, tokenizers
from imbench.renderers.drawing.rasterizers import MAX_PAGE_PIXELS
from imbench.renderers.template import DPI, OwnPreamble, Template
from imbench.user_code import is_address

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


@dataclass(frozen=True)
class Protocol:
    name: str
    version: int
    description: str
    dataset: str
    metrics: tuple[Metric, ...]
    """The first is the headline."""
    original: str
    """This names the tool whose scripts the `original` figures follow, if there is one."""
    reading: TextRules
    notation: Notation
    template: Template
    digest: str = ""
    """Only a user's file has one. A built-in protocol is known by its name and version."""
    only_with_tex: tuple[str, ...] = ()
    """These metrics are left out on a machine that has no TeX."""
    page_rules: PageRules = "standard"
    """These rules find and match the formulas of whole pages."""

    @property
    def signature(self) -> str:
        return f"{self.name}@{self.version}" + (f"+{self.digest[:16]}" if self.digest else "")

    def tex(self, text: str) -> str:
        """Give what TeX is asked to typeset to make a formula's picture. Each `%` is a comment."""
        return Formula(text, replace(self.notation, percent_sign=False)).tex


def load_protocol(name: str) -> Protocol:
    """Load a built-in protocol by its name, or a user's by its path."""
    builtin = builtin_protocols()
    if name.lower() in builtin:
        return _read(builtin[name.lower()], builtin=True)
    if name.lower().endswith(".toml"):
        return _read(Path(name), builtin=False)
    raise InputError(
        f"Unknown protocol {name!r}. Choose from {', '.join(builtin)}, or give a .toml file."
    )


def _read(path: Path, *, builtin: bool) -> Protocol:
    keys = read_keys(path)
    file = checked(keys, ProtocolFile, path)
    if file.original:
        _require_choice("original", file.original, original_tools(), path)
    dataset = file.dataset
    if dataset not in ("", DEMO, *builtin_manifests()):
        dataset = str(path.parent / dataset)
    try:
        metrics = find_metrics(file.metrics, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for name in file.only_with_tex:
        if name not in [metric.name for metric in metrics[1:]]:
            raise InputError(
                f"{path}: `only_with_tex` has {name!r}. It takes any of `metrics` but the first."
            )
    render, text = file.render, file.text
    # im2markup's way of typesetting includes TeX's reading of `%`.
    percent_sign = text.percent_sign and render.rewrite != "im2markup"
    preamble = f"{render.preamble}\n{tex_definitions()}" if render.web_commands else render.preamble
    has_own = not builtin and "render" in read_toml(path, FORMAT)
    own = OwnPreamble(str(path), render.preamble) if has_own else None
    standard = builtin_files()["standard"].render.preamble
    macros = read_macros(render.preamble, built_in=standard)
    if has_own and macros.unexpanded:
        logging.getLogger("imbench").warning(
            "%s: these macros of the preamble could not be expanded: %s. Formulas that use them "
            "render, but the tree metrics do not see their definitions.",
            path,
            ", ".join(macros.unexpanded),
        )
    # The keys are digested as they were written, so a new key with a default changes no digest.
    content = json.dumps(keys, sort_keys=True, default=str)
    return Protocol(
        file.name,
        file.version,
        file.description,
        dataset,
        metrics,
        file.original,
        replace(_text_rules(text, path), text_commands=macros.text_commands),
        Notation(render.rewrite, render.web_commands, macros, percent_sign, text.upright),
        Template(preamble, render.paper_mm, own=own),
        "" if builtin else hashlib.sha256(content.encode()).hexdigest(),
        file.only_with_tex,
        file.pages.rules,
    )


def _text_rules(text: TextTable, path: Path) -> TextRules:
    choices = normalizers(), tokenizers()
    reading = TextRules(text.normalizer, text.tokens, text.keep_spaced, *choices, rules=text.rules)
    _require_choice("tokens", text.tokens, reading.tokenizers, f"{path}, [text]")
    if not is_address(text.normalizer):
        names = [*reading.normalizers, "FILE.py:NAME"]
        _require_choice("normalizer", text.normalizer, names, f"{path}, [text]")
        return reading
    try:
        reading = reading.with_normalizer(str(path.parent / text.normalizer))
    except InputError as error:
        raise InputError(f"{path}, [text]: {error}") from None
    return replace(reading, keep_spaced=text.keep_spaced)


def _require_choice(key: str, value: str, choices: Collection[str], where: object) -> None:
    if value not in choices:
        raise InputError(f"{where}: `{key}` is {value!r}. Choose from {', '.join(choices)}.")
