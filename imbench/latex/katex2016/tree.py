"""What the parser makes of a formula."""

from __future__ import annotations

from dataclasses import dataclass


class ParseError(Exception):
    """The original would fail here, or the formula is past a limit."""


@dataclass(frozen=True, slots=True)
class Symbol:
    text: str
    in_text: bool = False


@dataclass(frozen=True, slots=True)
class Group:
    items: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Scripts:
    base: Node
    sub: Node | None
    sup: Node | None


@dataclass(frozen=True, slots=True)
class Operator:
    name: str
    limits: bool


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    arguments: tuple[Node | None, ...] = ()
    """Optional ones first. None where one is left out, or was lost."""


@dataclass(frozen=True, slots=True)
class Switch:
    name: str
    items: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Fenced:
    left: str
    items: tuple[Node, ...]
    right: str


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    columns: tuple[str, ...] | None
    """None for an environment that takes no list of columns."""
    rows: tuple[tuple[Group, ...], ...]


Node = Symbol | Group | Scripts | Operator | Command | Switch | Fenced | Table
