"""MathWriting's example notebook counts token edits, on tokens of its own."""

import re

from imbench.latex.text_rules import spaced_differently
from imbench.protocols.original import figures as usual
from imbench.protocols.original.figures import ShareOf, Texts, token_errors

_TOKEN = re.compile(
    r"\\mathbb\{[a-zA-Z]\}|\\(?:begin|end)\{[a-z]+\}|\\operatorname\*|\\[a-zA-Z]+|\\?.", re.DOTALL
)


def shares(*_: object) -> ShareOf:
    return lambda row: token_errors(row, mathwriting_tokens)


def fits(name: str, texts: Texts) -> bool:
    """A space is a token, so the labels and the predictions must be spaced alike."""
    differing = sum(spaced_differently(*pair) for pair in texts)
    return usual.fits(name, texts) and 2 * differing <= len(texts)


def mathwriting_tokens(text: str) -> list[str]:
    """Cut a text into commands and single characters. A space is a token too, written `␣`."""
    return _TOKEN.findall(text.replace(" ", "␣"))


TOKENIZERS = {"mathwriting": mathwriting_tokens}
