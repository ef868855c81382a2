"""Write HTML pages from templates, and escape users' text for the other formats."""

import base64
import hashlib
import itertools
import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from imbench.errors import InputError
from imbench.latex.characters import latex_of
from imbench.latex.encoding import to_bytes
from imbench.plurals import counted
from imbench.storage import replacing

_INVISIBLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_IN_MATHS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ±×·≤≥≈→←↑↓†‡∞"  # noqa: RUF001
"""Names of models have these, and LaTeX has them in maths with no package."""
_LATEX = {
    **{sign: f"\\{sign}" for sign in "#$%&_"},
    # After the end of a table's row, these two would be read as its options.
    **{sign: f"{{{sign}}}" for sign in "[*"},
    **{letter: letter for letter in "ßæÆœŒøØłŁ\u2013\u2014\u2018\u2019“”"},
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}"},
    **{sign: f"${latex_of(sign, in_text=False)}$" for sign in _IN_MATHS},
    **{"{": r"\textbraceleft{}", "}": r"\textbraceright{}", '"': r"\texttt{\char34}"},
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0308\u030a\u030c\u0327", "`'^~=u\"rvc", strict=True)
)


def visible(text: str) -> str:
    """Give one line, with control characters spelt out. XML can hold whatever this returns."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def markdown(text: str) -> str:
    """Give a code span. Backslashes would not stop GitHub from linking `@name` or an address."""
    text = visible(text)
    if not text.strip():
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if text[0] in "` " or text[-1] in "` " else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def markdown_cell(text: str) -> str:
    """Escape bars too, because a table is cut at them before code spans are read."""
    return markdown(text).replace("|", "\\|")


def latex(text: str) -> str:
    """Escape for pdfLaTeX with no package. A character that its fonts lack becomes its number."""
    text = unicodedata.normalize("NFC", " ".join(visible(text).split()))
    # TeX would join two hyphens or two quotes into one sign.
    return re.sub("([-'])(?=\\1)", r"\1{}", "".join(map(_latex_character, text)))


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, marks = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and (accent := _ACCENTS.get(marks)):
        return f"\\{accent}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}]"


def spreadsheet_cell(text: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would calculate."""
    text = visible(text)
    calculated = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if calculated else text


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
