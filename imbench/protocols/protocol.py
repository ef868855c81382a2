"""A protocol is a named, versioned recipe: how text is read and rendered, and what is measured."""

import hashlib
import json
import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from imbench.errors import InputError
from imbench.formats.typed import checked, read_toml
from imbench.latex.formula import Formula, Notation
from imbench.latex.preamble import read_macros
from imbench.latex.reading import TextRules
from imbench.latex.web import tex_definitions
from imbench.manifests.manifest import DEMO, builtin_manifests
from imbench.metrics.catalog import find_metrics
from imbench.metrics.metric import Metric
from imbench.protocols.catalog import builtin_protocols
from imbench.protocols.protocol_file import (
    FORMAT,
    PageRules,
    ProtocolFile,
    TextTable,
    builtin_files,
    read_keys,
)
from imbench.protocols.tools import normalizers, original_tools, tokenizers
from imbench.renderers.template import OwnPreamble, Template
from imbench.user_code import is_address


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
        replace(_reading(text, path), text_commands=macros.text_commands),
        Notation(render.rewrite, render.web_commands, macros, percent_sign, text.upright),
        Template(preamble, render.paper_mm, own=own),
        "" if builtin else hashlib.sha256(content.encode()).hexdigest(),
        file.only_with_tex,
        file.pages.rules,
    )


def _reading(text: TextTable, path: Path) -> TextRules:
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
