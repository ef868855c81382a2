"""A protocol is a named, versioned recipe: how text is read and rendered, and what is measured."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from imbench.errors import InputError
from imbench.latex.rewrite2017 import rewrite2017
from imbench.latex.tokens import words
from imbench.metrics.catalog import find_metrics
from imbench.metrics.metric import Metric
from imbench.renderers.template import Template

_BUILTIN = Path(__file__).with_name("builtin")


@dataclass(frozen=True)
class Protocol:
    name: str
    version: int
    description: str
    dataset: str
    metrics: tuple[Metric, ...]
    original: str
    template: Template

    @property
    def signature(self) -> str:
        return f"{self.name}@{self.version}"

    def tokens(self, text: str) -> list[str]:
        return words(text)

    def tex(self, text: str) -> str:
        return rewrite2017(text)


def load_protocol(name: str) -> Protocol:
    builtin = {path.stem: path for path in sorted(_BUILTIN.glob("*.toml"))}
    if name.lower() not in builtin:
        raise InputError(f"Unknown protocol {name!r}. Choose from {', '.join(builtin)}.")
    table = tomllib.loads(builtin[name.lower()].read_text(encoding="utf-8"))
    return Protocol(
        table["name"],
        table["version"],
        table["description"],
        table["dataset"],
        find_metrics(table["metrics"]),
        table["original"],
        Template(table["render"]["preamble"]),
    )
