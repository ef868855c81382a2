"""Fill a page's template. The page opens from disk, and users' text is escaped."""

import base64
import hashlib
import itertools
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from imbench.errors import InputError
from imbench.latex.text import to_bytes
from imbench.plurals import counted
from imbench.storage import replacing

_TEMPLATES = Path(__file__).with_name("templates")

PLOTS = ("dom.js", "plot_axes.js", "plots.js", "plots.css")
"""These are the parts of a page that has plots. `plots.js` says how to draw one."""


def new_page_path(out: Path | None, stem: str) -> Path:
    """Choose where a page goes. `out` is a new file, or a folder with a free name."""
    if out and out.suffix.lower() in (".html", ".htm"):
        if out.exists():
            raise InputError(f"{out} exists, and is kept. Choose another --out.")
        return out
    if out and out.is_file():
        raise InputError(f"{out} is a file, and is kept. Give --out a folder or a new .html file.")
    names = (f"{stem}-{n}.html" if n > 1 else f"{stem}.html" for n in itertools.count(1))
    return next(path for name in names if not (path := Path(out or ".", name)).exists())


def write_page(path: Path, template: str, parts: tuple[str, ...] = (), **context: Any) -> Path:
    """Write a page with its scripts and style sheets, `parts`, each once and in order.

    The page's policy lets only these scripts run, and lets nothing reach the network.
    """
    script = _joined(parts, ".js")
    pieces = (
        _environment()
        .get_template(template)
        .generate(
            style=Markup(_joined(("page.css", *parts), ".css")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            **context,
        )
    )
    with replacing(path) as scratch, scratch.open("wb") as file:
        for piece in pieces:
            try:
                file.write(piece.encode())
            except UnicodeEncodeError:  # Rare, and `to_bytes` is slow on megabytes.
                file.write(to_bytes(piece))
    return path


@cache
def _environment() -> Environment:
    """It is kept, because compiling the templates costs more than a small run's page."""
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"count": "{:,}".format, "counted": counted, "script_json": script_json}
    return environment


def script_json(value: object) -> Markup:
    """Write JSON that is safe inside a script element, faster and shorter than `tojson`."""
    return Markup(msgspec.json.encode(value).replace(b"<", b"\\u003c").decode())


def _joined(parts: tuple[str, ...], suffix: str) -> str:
    names = [name for name in dict.fromkeys(parts) if name.endswith(suffix)]
    return "\n".join((_TEMPLATES / name).read_text(encoding="utf-8") for name in names)
