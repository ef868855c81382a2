"""Manifest files: TOML that says which files make a dataset, and pins them."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from imbench.errors import InputError
from imbench.manifests.dataset import Treatment

FORMAT = 1
MAX_MANIFEST_BYTES = 1 << 20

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
_KINDS = {str: "text in quotes", int: "a whole number", list: "a list", dict: "a table"}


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
    keys = _read_toml(path)
    # Before the keys are checked: a newer format will have keys that this one lacks.
    found = keys.get("format", FORMAT)
    if type(found) is int and found != FORMAT:
        step = "Upgrade imbench." if found > FORMAT else f"Write `format = {FORMAT}`."
        raise InputError(f"{path} has format {found}, and this imbench reads {FORMAT}. {step}")
    _check(keys, _KEYS, ("format", "name", "version", "layout", "splits"), str(path))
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


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_MANIFEST_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_MANIFEST_BYTES >> 20} MiB.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from error


def _check(entry: object, kinds: dict[str, type], required: tuple[str, ...], where: str) -> None:
    if not isinstance(entry, dict):
        raise InputError(f"{where}: expected a table with the keys {', '.join(kinds)}.")
    for key, value in entry.items():
        if key not in kinds:
            raise InputError(f"{where}: unknown key {key!r}. The keys are {', '.join(kinds)}.")
        if type(value) is not kinds[key]:
            raise InputError(f"{where}: `{key}` must be {_KINDS[kinds[key]]}.")
        if isinstance(value, str) and "\0" in value:
            raise InputError(f"{where}: `{key}` holds a NUL character.")
    for key in required:
        if not entry.get(key):
            raise InputError(f"{where}: `{key}` is missing or empty.")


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
    _check(entry, _SPLIT_KEYS, ("file",), where)
    return Split(**entry)


def _source(name: str, entry: Any, where: str) -> Source:
    _check(entry, _SOURCE_KEYS, ("url",), where)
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
