"""OmniDocBench takes its edit distance on a text from which most markup is deleted."""

import re
import unicodedata

from imbench.latex.groups import without_command
from imbench.latex.limits import MAX_CHARACTERS
from imbench.latex.omnidocbench.tidying import merged_parts, peel, until_stable, without_tags

MERGED = "merged"
"""This hint says that the tool joined a row's prediction from several, in one array."""

_CIRCLED = {
    code: unicodedata.normalize("NFKC", chr(code))
    for code in (*range(0x2460, 0x2474), *range(0x24B6, 0x24EA))
}
_TEXT_CIRCLED = re.compile(r"\\textcircled\s*\{([^{}]*)\}")
_DISPLAY = re.compile(r"\\\[(.+?)(?<!\\)\\\]|\\\((.+?)(?<!\\)\\\)")
_PHANTOM = re.compile(r"\\phantom\s*(?=\{)")
_GAPS = re.compile(r"\\[!,;:]|(?<!\\)&")
_BARS = re.compile(r"\\(?:mid|vert)(?![a-zA-Z])")
_LAYOUT = (
    re.compile(r"\\[{}]|~"),
    re.compile(r"\\(?:hspace\{|begin\{|end\{|arraycolsep)[^}\n]*+\}"),
    re.compile(r"\{[lcr| ]++\}"),
)
# The tool's quirk: these go as substrings, so `\textstyle` leaves `style`.
_DELETED = (
    *(
        "\\" + name
        for name in (  # noqa: SIM905
            "mathbf mathrm mathnormal mathit mathbb mathcal mathscr mathfrak mathsf mathtt textbf "
            "text boldmath boldsymbol operatorname bm symbfit symbf scriptscriptstyle setlength "
            "coloneqq space thickspace thinspace medspace nobreakspace negmedspace quad qquad "
            "enspace substackw"
        ).split()
    ),
    *(" ", "$$", r"\left", r"\right", r"\displaystyle"),
)
_PLAIN_GROUP = re.compile(r"\{([a-zA-Z0-9.+-]++)\}")
_REPEATED_BRACE = re.compile(r"([{}])\1+")
_SHORT_GROUP = re.compile(r"\{([^{}]{1,160}+)\}")
_STRUCTURE = re.compile(r"\\\\|[=+\-^_\[\]()]")


def edit_texts(reference: str, prediction: str, hints: tuple[str, ...]) -> tuple[str, str]:
    """Return a pair's characters. The parts of a merged prediction are read apart."""
    parts = merged_parts(prediction) if MERGED in hints else []
    return edit_text(reference), " ".join(map(edit_text, parts or [prediction]))


def edit_text(written: str) -> str:
    """Return the characters that are compared. A text that would vanish stays as it is."""
    if len(written) > MAX_CHARACTERS:
        return written
    text = without_tags(peel(_TEXT_CIRCLED.sub(r"\1", written).translate(_CIRCLED)))
    if display := _DISPLAY.search(text):
        text = (display[1] or display[2]).strip()
    text = _BARS.sub("|", _GAPS.sub("", without_command(text, _PHANTOM)))
    for pattern in _LAYOUT:
        text = pattern.sub("", text)
    text = text.strip(".")
    for markup in _DELETED:
        text = text.replace(markup, "")
    return "".join(until_stable(_unbrace, text).lower().split()) or written


def _unbrace(text: str) -> str:
    text = _REPEATED_BRACE.sub(r"\1", _PLAIN_GROUP.sub(r"\1", text).replace("{}", ""))
    return _SHORT_GROUP.sub(lambda group: group[1 if _STRUCTURE.search(group[1]) else 0], text)
