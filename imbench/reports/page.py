"""Filling a page's template, so that it opens from disk and users' text stays text."""

import base64
import hashlib
import importlib.util
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from imbench.latex.text import to_bytes
from imbench.storage import replacing

_TEMPLATES = Path(__file__).with_name("templates")


def write_page(
    path: Path, template: str, scripts: tuple[str, ...] = (), *, plots: bool = False, **context: Any
) -> Path:
    """The page's policy lets only these scripts run, and lets nothing reach the network."""
    own = "\n".join((_TEMPLATES / name).read_text(encoding="utf-8") for name in scripts)
    # plotly comes last, so that the page works while the browser reads it.
    sources = [own, plotly_script()] if plots else [own]
    digests = (hashlib.sha256(source.encode()).digest() for source in sources)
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
        scripts=list(map(Markup, sources)),
        script_hashes=[base64.b64encode(digest).decode() for digest in digests],
        **context,
    )
    with replacing(path) as scratch, scratch.open("wb") as file:
        for piece in pieces:
            file.write(piece.encode() if piece.isascii() else to_bytes(piece))
    return path


def plotly_script() -> str:
    # Importing the plotly package would take longer than writing the page.
    package = importlib.util.find_spec("plotly")
    assert package and package.origin
    return (Path(package.origin).parent / "package_data/plotly.min.js").read_text(encoding="utf-8")
