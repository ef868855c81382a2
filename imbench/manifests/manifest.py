"""Manifest files: TOML that says which files make a dataset, and pins them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from imbench.errors import InputError
from imbench.manifests.dataset import Treatment
from imbench.manifests.toml_files import check_keys, read_toml

FORMAT = 1

Layout = Literal["im2markup", "table"]

_KEYS: dict[str, type] = {
    "format": int,
    "name": str,
    "version": str,
    "layout": str,
    "licence": str,
    "citation": str,
    "notes": list,
    "references": str,
    "render_references": str,
    "images": str,
    "image_treatment": str,
    "splits": dict,
    "sources": dict,
}
_SPLIT_KEYS: dict[str, type] = {"file": str, "rows": int, "digest": str}
_CHECKSUM_DIGITS = {"sha256": 64, "md5": 32}
_SOURCE_KEYS: dict[str, type] = dict.fromkeys(["url", *_CHECKSUM_DIGITS], str)


@dataclass(frozen=True)
class Source:
    """A file to fetch."""

    name: str
    url: str
    algorithm: str
    checksum: str


@dataclass(frozen=True)
class Split:
    file: str
    rows: int | None = None
    digest: str | None = None


@dataclass(frozen=True)
class Manifest:
    """Each file name is a key of `sources`, or else a path from `folder`."""

    origin: Path
    """What errors call the manifest."""
    folder: Path
    name: str
    layout: Layout
    splits: Mapping[str, Split]
    version: str = ""
    licence: str = ""
    citation: str = ""
    notes: tuple[str, ...] = ()
    references: str | None = None
    render_references: str | None = None
    images: str | None = None
    image_treatment: Treatment = "none"
    sources: Mapping[str, Source] = field(default_factory=dict)


def builtin_manifests() -> dict[str, Path]:
    """The manifest files that ship with imbench, by name."""
    return {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}


def read_manifest(path: Path) -> Manifest:
    keys = read_toml(path, FORMAT)
    check_keys(keys, _KEYS, ("format", "name", "version", "layout", "splits"), str(path))
    _check_values(keys, path)
    del keys["format"]
    keys["notes"] = tuple(keys.get("notes", ()))
    keys["splits"] = {
        name.lower(): _split(entry, f"{path}, split {name!r}")
        for name, entry in keys["splits"].items()
    }
    keys["sources"] = {
        name: _source(name, entry, f"{path}, source {name!r}")
        for name, entry in keys.get("sources", {}).items()
    }
    return Manifest(origin=path, folder=path.parent, **keys)


def _check_values(keys: dict[str, Any], path: Path) -> None:
    for key, choices in (("layout", get_args(Layout)), ("image_treatment", get_args(Treatment))):
        if key in keys and keys[key] not in choices:
            raise InputError(f"{path}: `{key}` is {keys[key]!r}. Use {' or '.join(choices)}.")
    if not all(isinstance(note, str) for note in keys.get("notes", ())):
        raise InputError(f"{path}: each of `notes` must be text in quotes.")
    if keys["layout"] == "im2markup" and not keys.get("references"):
        raise InputError(f"{path}: the im2markup layout needs `references`, a list of formulas.")
    if keys["layout"] == "table" and keys.keys() & {"references", "render_references"}:
        raise InputError(f"{path}: a table holds its own references. Remove the keys for them.")


def _split(entry: Any, where: str) -> Split:
    check_keys(entry, _SPLIT_KEYS, ("file",), where)
    return Split(**entry)


def _source(name: str, entry: Any, where: str) -> Source:
    check_keys(entry, _SOURCE_KEYS, ("url",), where)
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise InputError(f"{where}: the name must be a plain file name, with no folder.")
    if not entry["url"].startswith(("https://", "http://")):
        raise InputError(f"{where}: `url` must start with https:// or http://.")
    algorithms = [algorithm for algorithm in _CHECKSUM_DIGITS if algorithm in entry]
    if len(algorithms) != 1:
        raise InputError(f"{where}: give one checksum, `sha256` or `md5`.")
    [algorithm] = algorithms
    checksum, digits = entry[algorithm].lower(), _CHECKSUM_DIGITS[algorithm]
    if not re.fullmatch(f"[0-9a-f]{{{digits}}}", checksum):
        raise InputError(f"{where}: `{algorithm}` must be {digits} hexadecimal digits.")
    return Source(name, entry["url"], algorithm, checksum)
