import copy
import datetime
import random
import tomllib
from typing import Annotated, Literal

import pytest
import tomli_w
from msgspec import Meta

from imbench.errors import InputError
from imbench.formats.typed import FilledText, TomlTable, checked
from imbench.manifests.manifest import builtin_manifests, read_manifest
from imbench.protocols import builtin_protocols
from imbench.protocols.protocol import load_protocol


class Part(TomlTable, frozen=True):
    file: FilledText
    rows: Annotated[int, Meta(ge=1, le=5000)] | None = None

    def __post_init__(self):
        if self.file == "..":
            raise ValueError("`file` leads nowhere.")


class Whole(TomlTable, frozen=True):
    parts: dict[str, Part | list[Part]] = {}  # noqa: RUF012
    layout: Literal["table", "hub"] = "table"
    notes: tuple[str, ...] = ()
    size: Annotated[tuple[int, int], Meta(description="[width, height]")] = (1, 1)


def test_a_right_value_comes_back_typed():
    found = checked({"parts": {"a": {"file": "x"}}, "size": [2, 3]}, Whole, "f")
    assert found == Whole({"a": Part("x")}, size=(2, 3))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([], "f: it must be a table with the keys parts, layout, notes, size."),
        ({"lay": 1}, "f: unknown key 'lay'. The keys are parts, layout, notes, size."),
        ({"layout": "csv"}, "f: `layout` is 'csv'. Choose from hub, table."),
        ({"notes": "a"}, "f: `notes` must be a list."),
        ({"notes": ["a", True]}, "f: item 2 of `notes` must be text in quotes."),
        ({"size": [1]}, "f: `size` must be [width, height]."),
        ({"parts": {"a": {}}}, "f, [parts.a]: `file` is missing."),
        ({"parts": {"a": {"file": ""}}}, "f, [parts.a]: `file` is missing or empty."),
        ({"parts": {"a": {"file": "a\0"}}}, "f, [parts.a]: `file` holds a NUL character."),
        ({"parts": {"a": {"file": ".."}}}, "f, [parts.a]: `file` leads nowhere."),
        (
            {"parts": {"a": [{"file": "x"}, {"file": "y", "rows": 0}]}},
            "f, [parts.a.2]: `rows` must be a whole number from 1 to 5,000. It is 0.",
        ),
    ],
)
def test_a_fault_is_named_with_its_place(value, message):
    with pytest.raises(InputError) as raised:
        checked(value, Whole, "f")
    assert str(raised.value) == message


ODD = [0, -1, 10**30, 1.5, float("nan"), True, "", "\0", "x", [], [[]], [{}], {}, {"x": 1}]
ODD.append(datetime.date(2020, 1, 1))


@pytest.mark.parametrize(
    ("files", "read"),
    [
        (builtin_manifests, read_manifest),
        (builtin_protocols, lambda path: load_protocol(str(path))),
    ],
)
def test_any_value_in_any_place_is_read_or_refused_by_name(tmp_path, files, read):
    chance, path, refused = random.Random(0), tmp_path / "odd.toml", 0
    originals = [tomllib.loads(file.read_text()) for file in files().values()]
    for _ in range(200):
        table = keys = copy.deepcopy(chance.choice(originals))
        key = chance.choice(list(table))
        while isinstance(table[key], dict) and chance.random() < 0.8:
            table = table[key]
            key = chance.choice(list(table))
        table[key] = chance.choice(ODD)
        path.write_text(tomli_w.dumps(keys))
        try:
            read(path)
        except InputError as error:
            refused += 1
            assert str(error).startswith(str(path)) and len(str(error)) > len(str(path)) + 15
    assert refused > 150
