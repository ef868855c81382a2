"""Take values from nested JSON by JMESPath: the user's paths, and those of known layouts."""

import json
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature
from msgspec import Struct, convert


class Layout(Struct, frozen=True, forbid_unknown_fields=True):
    """This is one entry of layouts.toml, which explains the fields."""

    signs: str
    paths: dict[str, str]
    uses: str = ""
    when: str = "@"

    @property
    def columns(self) -> list[str]:
        return f"{self.signs} {self.uses}".split()


_LAYOUTS = convert(
    tomllib.loads(Path(__file__).with_name("layouts.toml").read_text("utf-8")),
    dict[str, dict[str, Layout]],
)
_JSON_TEXT = re.compile(r'\s*(?:\[\s*)?\{\s*"|\["')
_FIRST_NAME = re.compile(r'"([^"]+)"|(\w+)\b(?!\()')
# Label Studio serves files at these addresses, and puts eight digits before an upload's name.
_ADDRESS = re.compile(
    r"data:image/\w+;base64,|file://|.*?/data/(?:local-files/\?d=|upload/\d+/(?:[0-9a-f]{8}-)?)"
)


class _Functions(Functions):
    @signature({"types": [], "variadic": True})
    def _func_text_of(self, content: Any, gap: str = "") -> Any:
        """Join a list of texts or of a message's parts. Parts that are not text are left out."""
        if not isinstance(content, list):
            return content if isinstance(content, str) else None
        texts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return gap.join(text for text in texts if isinstance(text, str))

    @signature({"types": []})
    def _func_file_of(self, address: Any) -> Any:
        found = isinstance(address, str) and _ADDRESS.match(address)
        return unquote(address[found.end() :]) if found else address or None


_OPTIONS = jmespath.Options(custom_functions=_Functions())


def fitting_layouts(kind: str, names: Iterable[str]) -> list[Layout]:
    """List the layouts under `names` or `nested` whose signs are all among these column names."""
    present = set(names)
    return [one for one in _LAYOUTS[kind].values() if present.issuperset(one.signs.split())]


def nested_layout(layouts: Iterable[Layout], cells: dict[str, Any]) -> tuple[Layout, Any] | None:
    """Return the first layout that fits a row's values, and the row as its paths read it."""
    for layout in layouts:
        record = {name: plain(cells[name]) for name in layout.columns if name in cells}
        if search(layout.when, record):
            return layout, record
    return None


@lru_cache(maxsize=64)
def first_column(path: str) -> str | None:
    """Name the column in which a path starts, or return None if the text is not a path."""
    with suppress(JMESPathError, RecursionError):
        jmespath.compile(path)
        if found := _FIRST_NAME.search(path):
            return found[1] or found[2]
    return None


def may_be_nested(cell: object) -> bool:
    return not isinstance(cell, str) or ('"' in cell and bool(_JSON_TEXT.match(cell)))


def search(path: str, record: Any) -> Any:
    return jmespath.search(path, record, _OPTIONS)


def plain(cell: Any) -> Any:
    """Give a cell as dicts and lists, also if it is JSON that was saved as text."""
    if isinstance(cell, str) and may_be_nested(cell):
        with suppress(ValueError):
            return json.loads(cell, parse_int=str, parse_float=str)
    return _with_dicts(cell)


def _with_dicts(cell: Any) -> Any:
    # The reader of JSON tables gives an object as a tuple of pairs.
    if type(cell) is tuple:
        return {key: _with_dicts(value) for key, value in cell}
    return list(map(_with_dicts, cell)) if isinstance(cell, list) else cell
