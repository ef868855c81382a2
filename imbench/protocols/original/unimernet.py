"""UniMERNet's test script squeezes out spaces, then takes BLEU and a distance in characters."""

import re
from collections.abc import Callable
from functools import cache

from rapidfuzz.distance import Levenshtein

from imbench.metrics.pair import ngram_statistics
from imbench.protocols.original.figures import Share, ShareOf, ToolRow

_NAMED = re.compile(r"\\(?:operatorname|mathrm|text|mathbf)\s?\*? \{[^}\n]*(\}?)")
_GAP = re.compile(r"\s+")
_LETTER = re.compile("[a-zA-Z]")


def shares(*_: object) -> ShareOf:
    return _share


def _share(row: ToolRow) -> Share:
    if row.submitted is None or not row.reference.strip():
        return {}
    a, b = squeeze(row.reference.strip()), squeeze(row.submitted)
    return {
        "bleu": ngram_statistics(tokens_13a(a), tokens_13a(b)),
        "char_distance": (Levenshtein.normalized_distance(a, b), 1),
    }


def squeeze(text: str) -> str:
    """Remove spaces as pix2tex and UniMERNet do."""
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
    """Tokenise as WMT does. That parts a backslash from its command, and keeps digits together."""
    return _tokenizer_13a()(text).split()


@cache
def _tokenizer_13a() -> Callable[[str], str]:
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

    return Tokenizer13a()  # type: ignore[no-untyped-call]


NORMALIZERS = {"squeeze": squeeze}
TOKENIZERS = {"13a": tokens_13a}
