"""How other evaluation tools prepare a formula's text."""

import re
from collections.abc import Callable
from functools import cache

_NAMED = re.compile(r"\\(?:operatorname|mathrm|text|mathbf)\s?\*? \{[^}\n]*(\}?)")
_GAP = re.compile(r"\s+")
_LETTER = re.compile("[a-zA-Z]")
_MATHWRITING_TOKEN = re.compile(
    r"\\mathbb\{[a-zA-Z]\}|\\(?:begin|end)\{[a-z]+\}|\\operatorname\*|\\[a-zA-Z]+|\\?.", re.DOTALL
)


def squeeze(text: str) -> str:
    """The space squeezing of pix2tex and UniMERNet."""
    text = _NAMED.sub(lambda group: group[0].replace(" ", "") if group[1] else group[0], text)
    return _GAP.sub(_squeezed, text)


def _squeezed(gap: re.Match[str]) -> str:
    start, end = gap.span()
    sides = gap.string[max(0, start - 1) : start], gap.string[end : end + 1]
    if sides[0] == "\\" and " " in gap[0]:
        return " "
    # Their quirk: a space stays beside a letter outside ASCII, and at either end.
    kept = all(map(_LETTER.match, sides)) or any(
        not side or (side.isalpha() and not side.isascii()) for side in sides
    )
    return gap[0][0] if kept else ""


def tokens_13a(text: str) -> list[str]:
    """The WMT tokeniser. It parts a backslash from its command, and keeps digits together."""
    return _tokenizer_13a()(text).split()


@cache
def _tokenizer_13a() -> Callable[[str], str]:
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

    return Tokenizer13a()  # type: ignore[no-untyped-call]


def mathwriting_tokens(text: str) -> list[str]:
    """Commands and single characters. A space is a token too, written `␣`."""
    return _MATHWRITING_TOKEN.findall(text.replace(" ", "␣"))
