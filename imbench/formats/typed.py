"""Read TOML files and JSON records as typed values, with errors in a user's words.

msgspec does the checking. Its own messages list no choices and hide the keys of a mapping, so
after a failure the faulty value is found by trying each part against the type of that part.
A `Meta(description=...)` completes the words "must be", and a ValueError from a Struct's
`__post_init__` is passed on as it stands.
"""

import sys
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import inspect

from imbench.errors import InputError
from imbench.storage import read_bytes

T = TypeVar("T")

_LARGEST = sys.float_info.max

Count = Annotated[int, msgspec.Meta(ge=0, le=sys.maxsize, description="a whole number, 0 or more")]
Finite = Annotated[float, msgspec.Meta(ge=-_LARGEST, le=_LARGEST, description="a finite number")]

MAX_TOML_BYTES = 1 << 20

Keys = tuple[str | int, ...]

Text = Annotated[str, msgspec.Meta(pattern=r"\A[^\0]*\Z")]
"""This has no NUL, which no path or command line can hold."""
FilledText = Annotated[str, msgspec.Meta(pattern=r"\A[^\0]+\Z")]

_KINDS: dict[type, str] = {
    inspect.StrType: "text in quotes",
    inspect.BoolType: "true or false",
    inspect.IntType: "a whole number",
    inspect.FloatType: "a number",
    inspect.ListType: "a list",
    inspect.VarTupleType: "a list",
    inspect.TupleType: "a list",
}


class TomlTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """This is the base class for the TOML tables that users write. It refuses unknown keys."""


def checked(value: object, kind: type[T], where: object) -> T:
    """Return `value` as a `kind`, or raise an InputError that starts with `where`."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        raise InputError(f"{where}{_fault(value, kind, ())}") from None


def _fault(value: Any, kind: Any, keys: Keys) -> str:
    """Describe the first fault of a value that is at `keys`, or return nothing if it has none."""
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        refusal = error
    else:
        return ""
    if get_origin(kind) in (Union, UnionType):
        kind = _meant_member(value, kind)
    info = inspect.type_info(kind)
    if isinstance(info, inspect.Metadata) and info.extra_json_schema:
        return _about(keys, f"must be {info.extra_json_schema['description']}{_found(value)}")
    if isinstance(value, dict):
        names = _only_keys(info)
        if names and (unknown := [key for key in value if key not in names]):
            return f"{_table(keys)}: unknown key {unknown[0]!r}. The keys are {', '.join(names)}."
        for field in info.fields if isinstance(info, inspect.StructType) else ():
            if field.required and field.encode_name not in value:
                return _about((*keys, field.encode_name), "is missing")
    for key, part, its_kind in _parts(value, kind):
        if fault := _fault(part, its_kind, (*keys, key)):
            return fault
    if refusal.__cause__:
        return f"{_table(keys)}: {refusal.__cause__}"
    return _about(keys, _requirement(value, info))


def _only_keys(info: inspect.Type) -> list[str]:
    """Return the keys that a table may have, or none if it may have any."""
    if isinstance(info, inspect.StructType) and info.forbid_unknown_fields:
        return [field.encode_name for field in info.fields]
    if isinstance(info, inspect.DictType) and isinstance(info.key_type, inspect.LiteralType):
        return list(map(str, info.key_type.values))
    return []


def _meant_member(value: object, union: Any) -> Any:
    """Of a union's types, take the list's for a list, and else the first that is not None."""
    members = [member for member in get_args(union) if member is not NoneType]
    lists = [m for m in members if isinstance(inspect.type_info(m), inspect.CollectionType)]
    return lists[0] if lists and isinstance(value, list) else members[0]


def _parts(value: object, kind: Any) -> Iterator[tuple[str | int, object, Any]]:
    """Yield the key, value and type of each part of a table or a list."""
    if get_origin(kind) is Annotated:
        kind = get_args(kind)[0]
    info = inspect.type_info(kind)
    if isinstance(value, dict) and isinstance(info, inspect.StructType):
        kinds = {field.encode_name: field.type for field in msgspec.structs.fields(kind)}
        yield from ((key, value[key], kinds[key]) for key in value if key in kinds)
    elif isinstance(value, dict) and get_origin(kind) in (dict, Mapping):
        yield from ((key, part, get_args(kind)[1]) for key, part in value.items())
    elif isinstance(value, list) and isinstance(info, inspect.CollectionType) and get_args(kind):
        yield from ((i, part, get_args(kind)[0]) for i, part in enumerate(value))


def _requirement(value: object, info: inspect.Type) -> str:
    if isinstance(info, inspect.LiteralType):
        return f"is {value!r:.60}. Choose from {', '.join(map(str, info.values))}"
    if isinstance(info, inspect.StructType):
        return f"must be a table with the keys {', '.join(f.encode_name for f in info.fields)}"
    if isinstance(info, inspect.StrType) and isinstance(value, str) and "\0" in value:
        return "holds a NUL character"
    if value in ("", [], {}) and any(
        getattr(info, rule, None) for rule in ("min_length", "pattern")
    ):
        return "is missing or empty"
    words = _KINDS.get(type(info), "a table")
    least, most = getattr(info, "ge", None), getattr(info, "le", None)
    if least is not None:
        words += f", {least:,} or more" if most is None else f" from {least:,} to {most:,}"
    if longest := getattr(info, "max_length", None):
        words += f" of {getattr(info, 'min_length', None) or 0} to {longest} items"
    return f"must be {words}{_found(value)}"


def _found(value: object) -> str:
    return f". It is {value!r:.60}" if type(value) in (int, float) else ""


def _about(keys: Keys, words: str) -> str:
    if not keys:
        return f": it {words}."
    if isinstance(keys[-1], int) and len(keys) > 1:
        return f"{_table(keys[:-2])}: item {keys[-1] + 1} of `{keys[-2]}` {words}."
    return f"{_table(keys[:-1])}: `{keys[-1]}` {words}."


def _table(keys: Keys) -> str:
    """Name a table as its header in TOML does. Items of a list count from 1."""
    name = ".".join(str(key + 1) if isinstance(key, int) else key for key in keys)
    return f", [{name}]" if keys else ""


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """A record is a typed JSON object. A field that has its default value is left out.

    The text is read and written by `json`, because ids and commands may hold lone surrogates,
    which msgspec's own encoder refuses.
    """


def to_plain(record: object) -> Any:
    """Turn records, at any depth, into the dicts that `json` writes."""
    return msgspec.to_builtins(record, enc_hook=_plain_scalar)


def _plain_scalar(value: object) -> object:
    """NumPy's floats and strings are subclasses of Python's, which msgspec does not take."""
    for kind in (float, str):
        if isinstance(value, kind):
            return kind(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}.")


def from_plain(content: object, kind: type[T], where: str) -> T:
    """Check what `json` read, or raise an InputError that starts with `where`."""
    try:
        return checked(content, kind, where)
    except UnicodeError:
        raise InputError(f"{where}: a key or a status is not valid text.") from None


def read_toml(path: Path, known_format: int) -> dict[str, Any]:
    try:
        keys = tomllib.loads(read_bytes(path, MAX_TOML_BYTES).decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from error
    # Before the keys are checked: a newer format will have keys that this one lacks.
    found = keys.get("format", known_format)
    if type(found) is int and found != known_format:
        step = "Upgrade imbench." if found > known_format else f"Write `format = {known_format}`."
        raise InputError(
            f"{path} has format {found}, and this imbench reads {known_format}. {step}"
        )
    return keys
