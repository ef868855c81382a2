"""A protocol's rules for the text metrics: which texts are normalised, and how they are split."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, NamedTuple

from imbench.errors import InputError
from imbench.latex import katex2016, lossless
from imbench.latex.tokens import BLANKS, words
from imbench.latex.unwrap import unwrap
from imbench.user_code import UserCode, load_function

Style = Literal["spaced", "ordinary"]

# One token, or one of the longer words that tokenised datasets and their models have.
_ONE_WORD = re.compile(
    r"(?:\\left|\\right)?(?:\\[a-zA-Z]+\*?|\\?.)|(?:\\begin|\\end)?\{[a-zA-Z]{2,}\*?\}"
    r"|-{2,3}|<\w+>|\[object|Object\]|ule|-?[\d.]*(?:cm|mm|pt|in|em|ex|mu)"
)
# Spaces that nobody types. `a + b` and `\sin x` could be either style.
_TELLING_SPACE = re.compile(r" [\^_{(] |\d \d")
_SPACE = re.compile(r"(\\[a-zA-Z]++)\s++(?=[a-zA-Z])|(\\.)|\s+", re.ASCII)


def style_of(text: str) -> Style | None:
    """Return the style that one text shows, or None if it could be either."""
    if not all(map(_is_one_token, set(words(text)))):
        return "ordinary"
    return "spaced" if _TELLING_SPACE.search(text) else None


def prevailing_style(styles: Iterable[str | None]) -> Style | None:
    """Return the commoner style, to describe a set of texts. No score depends on it."""
    counts = Counter(styles)
    if counts["spaced"] > counts["ordinary"]:
        return "spaced"
    return "ordinary" if counts["ordinary"] else None


def spaced_differently(a: str, b: str) -> bool:
    """Say whether one formula has a space between its tokens, and the other is ordinary LaTeX."""
    others = [text for text in (a, b) if style_of(text) != "ordinary"]
    return len(others) == 1 and _without_spaces(others[0]) != others[0].strip(BLANKS)


def _without_spaces(text: str) -> str:
    """Keep a space only where it is a command, or ends a command before a letter."""
    return _SPACE.sub(lambda found: f"{found[1]} " if found[1] else found[2] or "", text)


@lru_cache(maxsize=4096)
def _is_one_token(word: str) -> bool:
    return _ONE_WORD.fullmatch(word) is not None


Choice = Literal["auto", "always", "never"]
Rules = Literal["unimernet", "omnidocbench"]

NORMALIZERS: dict[str, Callable[[str], str]] = {
    "none": str,
    "lossless": lossless.normalize,
    "katex2016": katex2016.normalize,
}
TOKENIZERS: dict[str, Callable[[str], list[str]]] = {"words": words}
READING_VERSION = 2
"""This is the normalisers' version. A change in them raises every protocol's version too."""

# The 2016 normaliser drops these: what follows `\%`, a root's index, and a script on a prime.
_DROPPED = re.compile(r"\\%|\\sqrt\s*\[|'\s*\^")


class Decision(NamedTuple):
    """This says which sides of one row are normalised."""

    reference: bool
    prediction: bool
    style: Style | None = None
    """This is the prediction's, where the protocol looks at it."""
    overridden: bool = False
    """The user's choice changed the decision."""


@dataclass(frozen=True)
class TextRules:
    """This says how a protocol prepares formulas for its text metrics."""

    normalizer: str = "lossless"
    tokens: str = "words"
    keep_spaced: bool = False
    """If this is set, text that is already spaced tokens is scored as it stands."""
    normalizers: Mapping[str, Callable[[str], str]] = field(
        default_factory=NORMALIZERS.copy, compare=False
    )
    tokenizers: Mapping[str, Callable[[str], list[str]]] = field(
        default_factory=TOKENIZERS.copy, compare=False
    )
    """The names above are looked up in these two, to which the original tools add their own."""
    own_normalizer: UserCode | None = None
    rules: Rules = "unimernet"
    """`cdm` and `char_distance` are computed as this tool computes them."""
    text_commands: frozenset[str] = frozenset()
    """The preamble defines these, and they set their argument as text."""

    @property
    def counts_spaces(self) -> bool:
        """Say whether the space between two symbols is a token too."""
        return len(self.split("a b")) > 2

    def with_normalizer(self, given: object) -> "TextRules":
        """Take a user's own normaliser, as `FILE.py:NAME` or a function, for text of any style."""
        code = load_function(given, "from a formula to its normal form")
        return replace(self, normalizer=code.name, keep_spaced=False, own_normalizer=code)

    def decide(self, reference: str, prediction: str, choice: Choice) -> Decision:
        """Decide from this row alone. A text that shows no style follows the other one."""
        if self.normalizer == "none" and not self.own_normalizer:
            return Decision(False, False)
        style, usual = None, (True, True)
        if self.keep_spaced:
            theirs = style_of(reference)
            style = theirs if prediction == reference else style_of(prediction)
            usual = (theirs or style) == "ordinary", (style or theirs) == "ordinary"
        chosen = {"auto": usual, "always": (usual[0], True), "never": (False, False)}[choice]
        return Decision(*chosen, style, chosen != usual)

    def read(self, reference: str, prediction: str, decision: Decision) -> tuple[str, str]:
        """Return one row's two texts, as the text metrics get them."""
        # Where spaces are tokens, a difference in style alone would be an error at every symbol.
        as_written = not (decision.reference or decision.prediction)
        if as_written and self.counts_spaces and spaced_differently(reference, prediction):
            return _without_spaces(reference), _without_spaces(prediction)
        expected = self._text(reference, decision.reference, decision)
        # A normaliser that changes its own output must not part a formula from itself.
        one_sided = decision.reference != decision.prediction
        # The lexer takes `20%` for `20\%`, which the 2016 normaliser must not do.
        one_sided &= reference.count(r"\%") == prediction.count(r"\%")
        if reference == prediction or (
            one_sided and lossless.lex(reference) == lossless.lex(prediction)
        ):
            return expected, expected
        return expected, self._text(prediction, decision.prediction, decision)

    def split(self, text: str) -> list[str]:
        return self.tokenizers[self.tokens](text)

    def filter(self, line: str, *, tokenize: bool) -> str:
        """Do `imbench normalize`'s work. The 2016 filters are im2markup's, failures and all."""
        if self.normalizer == "katex2016":
            return katex2016.tokenize(line) if tokenize else katex2016.normalize(line)
        formula = unwrap(line).strip(BLANKS)
        if tokenize and self.normalizer == "lossless":
            return " ".join(lossless.lex(formula))
        text = self._normalized(formula)
        return " ".join(self.split(text)) if tokenize else text

    def _normalized(self, text: str) -> str:
        if not (code := self.own_normalizer):
            if self.normalizer == "lossless":
                return lossless.normalize(text, self.text_commands)
            return self.normalizers[self.normalizer](text)
        if not isinstance(result := text and code.call(text), str):
            raise InputError(f"{code.name} returned {type(result).__name__}, not a string.")
        return result

    def _text(self, text: str, normalize: bool, decision: Decision) -> str:
        text = text.strip(BLANKS)
        if not normalize:
            return text
        if self.own_normalizer or self.normalizer != "katex2016":
            return self._normalized(text)
        # Two formulas must not become equal by failing, or by losing what tells them apart.
        # References that came normalised have lost it already, so there a prediction must too.
        lossy = not text.isascii() or (decision.reference and _DROPPED.search(text))
        return (not lossy and katex2016.normalize(text)) or lossless.normalize(
            text, self.text_commands
        )
