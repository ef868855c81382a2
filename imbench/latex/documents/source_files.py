"""The files of a LaTeX document: finding them inside its folder, and reading them as tokens."""

import codecs
import os
import re
from pathlib import Path

from imbench.latex.tokens import lexer
from imbench.storage import read_bytes, real_path

MAX_SOURCE_BYTES = 16 << 20
VERBATIM = r"[BL]?[vV]erbatim\*?|lstlisting|minted|comment|alltt|filecontents\*?"

_TOKEN = lexer(
    r"%[^\n]*(?:\n[ \t]*(?![ \t\n]))?",
    rf"\\begin ?\{{(?P<verbatim>{VERBATIM})\}}.*?(?:\\end ?\{{(?P=verbatim)\}}|\Z)",
    r"\\(?:url|path|lstinline(?:\[[^]\n]{0,200}\])?|mintinline\{\w+\})\{[^}\n]{0,999}\}",
    r"\\(?:[vV]erb\*?|lstinline(?:\[[^]\n]{0,200}\])?|mintinline\{\w+\})"
    r"(?P<mark>[^a-zA-Z@\s{}\\])[^\n]{0,999}?(?P=mark)",
    r"\\href\{[^}\n#]{0,999}\}",
    "#[1-9]",
    r"\s+",
    letters="a-zA-Z@",
)
_COMMENT = re.compile(r"(?<!\\)%.*")
_CLASS = re.compile(r"\\document(?:class|style)(?![a-zA-Z])")
_DISPLAY = r"(?:equation|align|eqnarray|gather|multline|displaymath)\*?"
_DOCUMENT = re.compile(
    r"^[ \t]*+(?:\\(?:document(?:class|style)|usepackage|input|include|chapter|(?:sub)*section"
    r"|paragraph|item|begin\{(?:document|theorem|lemma|proof|definition)\})(?![a-zA-Z])"
    # A display that goes on in the next line.
    rf"|(?:\\\[|\$\$)[ \t]*$|\\begin\{{{_DISPLAY}\}}(?!.*\\end)"
    # A sentence.
    r"|(?:[A-Za-z][a-z]+,? ){3})",
    re.MULTILINE,
)


def decoded(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = content.decode("utf-16", "replace")
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            # Older papers are in Latin-1.
            text = content.decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_source(path: Path) -> str:
    return decoded(read_bytes(path, MAX_SOURCE_BYTES))


def is_document(text: str) -> bool:
    """Tell a document, or a chapter of one, from a list with a formula on each line."""
    return bool(_DOCUMENT.search(text)) or has_class(text)


def has_class(text: str) -> bool:
    return bool(_CLASS.search(_COMMENT.sub("", text)))


def file_inside(root: Path, path: Path) -> Path | None:
    """Return the file's real path, unless it is missing or leads out of the folder."""
    if "\0" in str(path):
        return None
    real = real_path(path)
    # Path.is_file raises an error for a name that is too long.
    return real if real.is_relative_to(root) and os.path.isfile(real) else None  # noqa: PTH113


def tokens_and_lines(text: str) -> tuple[list[str], list[int]]:
    r"""Return the tokens, without comments and verbatim text. A blank line is `\par`."""
    tokens, lines, line = [], [], 1
    for found in _TOKEN.finditer(text):
        token, start = found[0], line
        if len(token) > 1 or token in "\n\t%":
            breaks = token.count("\n")
            line += breaks
            if token[0] == "%":
                continue
            if token.isspace():
                token = r"\par" if breaks > 1 else " "
            elif token[1:].isspace():
                token = "\\ "
            elif token.startswith(r"\href{"):
                token = r"\@firstofone"
            elif len(token) > 2 and not token[1:].replace("@", "a").isalpha():
                token = r"\verb"
        tokens.append(token)
        lines.append(start)
    return tokens, lines
