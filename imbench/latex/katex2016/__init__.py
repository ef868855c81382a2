"""im2markup's normaliser and tokeniser, which ran on a modified KaTeX of 2016, quirks included.

Both give an empty string where the original fails, and past the limits on length and nesting.
"""

from imbench.latex.katex2016.parser import ParseError, parse
from imbench.latex.katex2016.writer import clean, drop_label, rewrite, skips_to_spaces
from imbench.latex.text import readable
from imbench.latex.tokens import BLANKS, words

__all__ = ["normalize", "tokenize"]


def normalize(text: str) -> str:
    try:
        return _ascii_words(rewrite(_line(text)))
    except ParseError:
        return ""


def tokenize(text: str) -> str:
    try:
        _, tokens = parse(clean(_line(text)))
    except ParseError:
        return ""
    return _ascii_words(drop_label(" ".join(tokens)))


def _line(text: str) -> str:
    line = text.replace("\r", " ").replace("\n", " ")
    return readable(skips_to_spaces(line).strip(BLANKS))


def _ascii_words(text: str) -> str:
    return " ".join(word for word in words(text) if word.isascii())
