"""Filling a page's template, so that it opens from disk and users' text stays text."""

import base64
import hashlib
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from imbench.latex.text import to_bytes
from imbench.storage import replacing

_TEMPLATES = Path(__file__).with_name("templates")


def write_page(path: Path, template: str, scripts: tuple[str, ...] = (), **context: Any) -> Path:
    """The page's policy lets only these scripts run, and lets nothing reach the network."""
    script = "\n".join((_TEMPLATES / name).read_text(encoding="utf-8") for name in scripts)
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["count"] = "{:,}".format
    pieces = environment.get_template(template).generate(
        script=Markup(script), script_hash=script_hash, **context
    )
    with replacing(path) as scratch, scratch.open("wb") as file:
        for piece in pieces:
            file.write(piece.encode() if piece.isascii() else to_bytes(piece))
    return path
