"""OmniDocBench's rules for a formula's text, quirks included: for CDM, edit distance and lines."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from imbench.latex.tokens import MAX_CHARACTERS, MAX_DEPTH, group_end, outer_breaks, without_command

MERGED = "merged"
"""This hint says that the tool joined a row's prediction from several, in one array."""

_CIRCLED = {
    code: unicodedata.normalize("NFKC", chr(code))
    for code in (*range(0x2460, 0x2474), *range(0x24B6, 0x24EA))
}
_TEXT_CIRCLED = re.compile(r"\\textcircled\s*\{([^{}]*)\}")
_DISPLAYS = {
    r"\[": re.compile(r"\\\[(.+?)(?<!\\)\\\]"),
    r"\(": re.compile(r"\\\((.+?)(?<!\\)\\\)"),
}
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
    text = _BARS.sub("|", _GAPS.sub("", without_command(_first_display(text), _PHANTOM)))
    for pattern in _LAYOUT:
        text = pattern.sub("", text)
    text = text.strip(".")
    for markup in _DELETED:
        text = text.replace(markup, "")
    return "".join(until_stable(_drop_spare_braces, text).lower().split()) or written


def _first_display(text: str) -> str:
    """Return the inside of the first display that is on one line, or else the whole text."""
    for line in text.split("\n"):
        # If a line's first opening is never closed, no later one is, so only the first is tried.
        tried = (
            one.match(line, line.find(mark)) for mark, one in _DISPLAYS.items() if mark in line
        )
        if found := list(filter(None, tried)):
            return min(found, key=lambda display: display.start())[1].strip()
    return text


def _drop_spare_braces(text: str) -> str:
    text = _REPEATED_BRACE.sub(r"\1", _PLAIN_GROUP.sub(r"\1", text).replace("{}", ""))
    return _SHORT_GROUP.sub(lambda group: group[1 if _STRUCTURE.search(group[1]) else 0], text)


_DELIMITERS = ("$$", "$$"), (r"\[", r"\]"), (r"\(", r"\)"), ("$", "$")
_FENCE = "```"
_TAG = re.compile(r"\\tag\s*\*?\s*(?=\{)")
_NO_TAG = re.compile(r"\\(?:notag|nonumber)\b")


def peel(text: str) -> str:
    """Take off every pair of delimiters that starts and ends the text, matching or not."""
    text = text.strip()
    while (inner := _inside(text, _DELIMITERS)) != text:
        text = inner
    return text


def inside_fence(text: str) -> str:
    """Return what the last `latex` fence holds, or the whole text if there is none."""
    _, fence, rest = text.rpartition(_FENCE + "latex")
    return rest.partition(_FENCE)[0] if fence else text


def for_cdm(text: str) -> str:
    """Return the formula that is coloured."""
    text = text.strip().strip("$").strip()
    for pair in _DELIMITERS[1:3]:
        text = _inside(text, (pair,))
    return without_tags(text).strip()


def without_tags(text: str) -> str:
    return _NO_TAG.sub("", without_command(text, _TAG))


def _inside(text: str, pairs: tuple[tuple[str, str], ...]) -> str:
    for opening, closing in pairs:
        if len(text) >= 2 * len(opening) and text.startswith(opening) and text.endswith(closing):
            return text[len(opening) : -len(closing)].strip()
    return text


_MATRICES = "matrix|[bpvV]matrix|smallmatrix"
_MATRIX_START = re.compile(rf"\\begin\{{(?:{_MATRICES})\}}")
_NO_COLUMNS = re.compile(r"\\begin\{array\}\s*\{\s*\}")
_DOUBLE_SUBSCRIPT = re.compile(r"_\s*\{\s*_\s*\{([^{}]*)\}\s*\}")
_FONT = re.compile(r"\\(?:boldsymbol|math(?:bf|rm|it|sf|tt)|textbf)\s*\{([^{}]*)\}")
_DET = re.compile(r"\\operatorname\s*\{\s*det\s*\}")
_ARRAY = re.compile(r"\\begin\{(array)\}\s*(\{[^{}]*\})(.*?)\\end\{array\}", re.DOTALL)
_MATRIX = re.compile(rf"\\begin\{{({_MATRICES})\}}()(.*?)\\end\{{\1\}}", re.DOTALL)
_LONE_MATRIX = re.compile(
    rf"\\begin\{{aligned\}}\s*+&?\s*+(\\begin\{{({_MATRICES})\}}.*?\\end\{{\2\}})"
    r"\s*+(?:\\\\)?\s*+\\end\{aligned\}",
    re.DOTALL,
)
_ONE_COLUMN = re.compile(r"\\begin\{array\}\s*\{l\}(.*)\\end\{array\}", re.DOTALL)


def cdm_texts(reference: str, prediction: str) -> tuple[str, list[str]]:
    """Return the reference's formula, and the one or two of the prediction that are scored."""
    if max(len(reference), len(prediction)) > MAX_CHARACTERS:
        return reference, [prediction]
    candidates = [inside_fence(prediction)]
    if _has_matrix(reference) or _has_matrix(prediction):
        candidates.append(_in_one_line(_tidy(peel(prediction))))
    reference = peel(reference)
    if _has_matrix(reference) and _NO_COLUMNS.search(reference):
        reference = _tidy(reference)
    return for_cdm(reference), list(dict.fromkeys(map(for_cdm, candidates)))


def merged_parts(text: str) -> list[str]:
    """Return the rows of a text that is an array of one column, as merges are written."""
    array = _ONE_COLUMN.fullmatch(text.strip())
    return list(filter(None, map(_without_outer_braces, _split(array[1], "\\\\")))) if array else []


def _has_matrix(text: str) -> bool:
    if r"\begin{array}" in text and any(mark in text for mark in (r"\left[", r"\right]", "&")):
        return True
    return _MATRIX_START.search(text) is not None


def _tidy(text: str) -> str:
    text = _NO_COLUMNS.sub(r"\\begin{array}{l}", _without_outer_braces(text)).replace(
        r"\dfrac", r"\frac"
    )
    text = _DOUBLE_SUBSCRIPT.sub(r"_{\1}", text)
    # The tool's quirk: no space is added, so `\lambda\mathbf{x}` becomes `\lambdax`.
    text = _DET.sub(r"\\det", until_stable(lambda text: _FONT.sub(r"\1", text), text))
    text = _MATRIX.sub(_tidy_cells, _ARRAY.sub(_tidy_cells, text))
    return _LONE_MATRIX.sub(r"\1", text).strip()


def _tidy_cells(table: re.Match[str]) -> str:
    name, columns, body = table.groups()
    rows = []
    for row in _split(body, "\\\\"):
        cells = [_without_outer_braces(cell) for cell in _split(row, "&")]
        rows.append("&".join(cells if cells[-1] else cells[:-1]))
    first = name != "array" and not rows[0]
    body = "\\\\".join(rows[first : None if rows[-1] else -1])
    return rf"\begin{{{name}}}{columns}{body}\end{{{name}}}"


def _in_one_line(text: str) -> str:
    """Set the rows of a merged prediction side by side, if one of them holds a matrix."""
    rows = list(map(_tidy, merged_parts(text)))
    return _tidy(r" \qquad ".join(rows)) if any(map(_has_matrix, rows)) else text


def _split(text: str, mark: str) -> list[str]:
    breaks = [found.span() for found in outer_breaks(text) if found[0] == mark]
    edges = [0, *(edge for span in breaks for edge in span), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _without_outer_braces(text: str) -> str:
    def once(text: str) -> str:
        enclosed = text.startswith("{") and group_end(text + " ", 0) == len(text)
        return (enclosed and text[1:-1].strip()) or text

    return until_stable(once, text.strip())


def until_stable(edit: Callable[[str], str], text: str) -> str:
    for _ in range(MAX_DEPTH):
        if (edited := edit(text)) == text:
            break
        text = edited
    return text


_MULTI_LINE = (
    r"aligned|alignedat|split|gathered|cases|array|(?:align|gather|multline|flalign|eqnarray)\*?"
)
# The tool's quirk: every brace group that follows `\begin` is taken for an argument, and is lost.
_START = re.compile(
    rf"(?P<brace>\\left\s*(?:\\\{{|\.)\s*)?\\begin\{{(?P<name>{_MULTI_LINE})\}}"
    r"(?:\s*\[[tcb]\])?(?P<arguments>(?:\s*\{[^{}]*\})*)"
)
_NESTED = re.compile(rf"\\begin\{{(?:{_MULTI_LINE})\}}")
_CLOSING_BRACE = re.compile(r"\s*\\right\s*(?:\.|\\\})")
_NUMBER = re.compile(r"(?:\s|\\q?quad|\\[,;: ]|~)*+\(\s*\d+(?:[.-]\d+)*[a-z]?\s*\)")
_ROW_SKIP = re.compile(r"\A\[\s*-?[\d.]+\s*[a-z]{2}\s*\]")
_LOGIC = re.compile(
    r"\\(?:Rightarrow|Leftrightarrow|implies|iff|forall|exists|therefore|because"
    r"|[Ll]ong[a-z]*arrow|xrightarrow|[Uu]parrow|[Dd]ownarrow)"
)
_NEW_STEP = re.compile(r"[\s&{]*(?:\(\s*\d+\s*\)|[①-⑳]|\\textcircled|\\[A-Za-z]*arrow|\\implies)")
_WORDS = re.compile(r"\\(?:text|mathrm|operatorname)")


def cut_lines(formula: str) -> list[str]:
    """Return the formula's lines, or an empty list if the tool keeps it whole."""
    if "\\\\" not in formula or len(formula) > MAX_CHARACTERS:
        return []
    text = peel(formula)
    lines = _lines(text)
    if len(lines) < 2 and (start := _START.match(text)):
        lines = _environment_lines(text, start)
    return lines if len(lines) > 1 else []


def join_parts(parts: Sequence[str]) -> str:
    """Write several predictions as one."""
    rows = r" \\ ".join("{" + peel(part) + "}" for part in parts)
    return rf"\begin{{array}}{{l}} {rows} \end{{array}}"


def _lines(text: str) -> list[str]:
    lines = _split(text, "\\\\")
    return list(filter(None, (without_tags(_ROW_SKIP.sub("", line)).strip() for line in lines)))


def _environment_lines(text: str, start: re.Match[str]) -> list[str]:
    name = start["name"]
    body, end, rest = text[start.end() :].rpartition(rf"\end{{{name}}}")
    if not end or not (lines := _lines(body)):
        return []
    closing = _CLOSING_BRACE.match(rest)
    columns = re.sub("[^lcr]", "", start["arguments"].partition("}")[0])
    if _stays_whole(name, columns, lines, braced=bool(start["brace"] or closing)):
        return []
    rest = without_tags(rest[closing.end() if closing else 0 :]).strip()
    if rest and not _NUMBER.fullmatch(rest):
        lines[-1] += " " + rest
    return lines


def _stays_whole(name: str, columns: str, lines: list[str], *, braced: bool) -> bool:
    body = "\n".join(lines)
    if name == "cases":
        return "&" in body or not _LOGIC.search(body)
    nested, new_step = bool(_NESTED.search(body)), any(map(_NEW_STEP.match, lines[1:]))
    if name == "array":
        table = len(columns) >= 3 or columns == "cc"
        return table or (braced and set(columns) == {"l"}) or (nested and new_step)
    if name not in ("aligned", "align", "align*"):
        return False
    left_sides = sum(line.find("&") > 0 for line in lines)
    if braced and (nested or new_step or left_sides >= 2 or any(map(_WORDS.search, lines[1:]))):
        return True
    return nested and new_step
