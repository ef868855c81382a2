"""Turn the markup of the granite-docling models, DocTags and DocLang, into Markdown.

Only what bears on formulas is kept: paragraphs, formulas and code. An XML parser would not do,
since DocTags is not XML and a model's page may be cut off.
"""

import html
import re

_START = re.compile(r"\s*(?:<\?xml[^<>]*>\s*)?<(doctag|doclang|\w+><(?:loc_\d|location ))")
_PARAGRAPHS = (
    r"text|paragraph|title|heading|section_header_level_\d|caption|footnote|list_item|marker"
    r"|page_header|page_footer|description|summary"
)
_BLOCKS = (
    r"doctag|doclang|page_break|(?:un)?ordered_list|list|ldiv|group|picture|chart|otsl|table"
    r"|tabular|form|key_value_region|references|document_index|nl"
)
_CELLS = r"[feluxc]cel|[cr]hed|srow|corn"
_MARKS = (
    r"loc_\d+|location|label|thread|xref|href|layer|src|content|inline|checkbox\w*|_[\w+#]+_"
    r"|bold|italic|underline|strikethrough|superscript|subscript|handwriting|rtl|smiles"
)
# Only known names are tags, because DocTags does not escape a formula such as a<b>c.
_PIECE = re.compile(
    r"<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)"
    rf"|<(?P<end>/?)(?:(?P<own>formula|code)|(?P<paragraph>{_PARAGRAPHS})|(?P<block>{_BLOCKS})"
    rf'|(?P<cell>{_CELLS})|{_MARKS})(?:\s+\w+="[^"<>]*")*\s*(?P<empty>/?)>',
    re.DOTALL,
)
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|#\d{1,7}|#x[0-9a-fA-F]{1,6});")


def docling_to_markdown(page: str) -> str:
    """Convert a page that starts as DocTags or DocLang. Return any other text as it is."""
    if not (start := _START.match(page)):
        return page
    is_xml = start[1] == "doclang" or "location" in start[1]
    parts: list[str] = []
    inner: list[str] = []
    kind, in_line, at = "", False, page.rfind("<", 0, start.start(1))
    for piece in _PIECE.finditer(page, at):
        text, at = page[at : piece.start()], piece.end()
        (inner if kind else parts).append(_text(text, is_xml) + (piece["cdata"] or ""))
        if piece["own"]:
            parts.append(_delimited(kind, "".join(inner), in_line))
            kind, inner = "" if piece["end"] or piece["empty"] else piece["own"], []
        elif kind and is_xml and piece["paragraph"] == "caption":
            inner = []  # A caption comes before the formula, and is no part of it.
        elif piece["paragraph"] or piece["block"] or piece["cell"]:
            parts += [_delimited(kind, "".join(inner), in_line), " | " if piece["cell"] else "\n\n"]
            opens = bool(piece["paragraph"] and not piece["end"])
            kind, inner, in_line = "", [], opens or bool(piece["cell"]) or piece["block"] == "ldiv"
    (inner if kind else parts).append(_text(page[at:], is_xml))
    parts.append(_delimited(kind, "".join(inner), in_line))
    return "\n\n".join(filter(None, map(str.strip, "".join(parts).split("\n\n"))))


def _text(text: str, is_xml: bool) -> str:
    """Indents go, since Markdown would take them for code."""
    text = "\n".join(line.lstrip() if i else line for i, line in enumerate(text.split("\n")))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if is_xml else text


def _delimited(kind: str, content: str, in_line: bool) -> str:
    lines = [line.strip() for line in content.split("\n") if line.strip()]
    if not lines:
        return ""
    if in_line:
        mark = "$" if kind == "formula" else "`"
        return f"{mark}{' '.join(lines)}{mark}"
    mark = "$$" if kind == "formula" else "```"
    return "\n".join(["\n", mark, *lines, mark, "\n"])
