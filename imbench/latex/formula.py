"""A formula is read once: one object keeps each form of a text that scoring needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from imbench.latex.macros import NO_MACROS, Macros
from imbench.latex.percent import escape_signs
from imbench.latex.tokens import BLANKS, tokens_of
from imbench.latex.tree import Parse, parse, plain_latex
from imbench.latex.unicode import spell_out
from imbench.latex.unwrap import in_one_display
from imbench.latex.web import close_up_primes, respell


def rewrite2017(formula: str) -> str:
    formula = formula.strip(BLANKS)
    formula = formula.replace(r"\pmatrix", r"\mypmatrix").replace(r"\matrix", r"\mymatrix")
    # im2markup's quirk: this also eats the percent sign of a final \%.
    formula = formula.strip("%") or r"\hspace{1cm}"
    return close_up_lengths(formula)


def close_up_lengths(formula: str) -> str:
    r"""Turn the tokenised `\hspace { 1 c m }` back into a length that TeX can read."""
    for opening in ("hspace {", "vspace {"):
        pieces, done = [], 0
        while (start := formula.find(opening, done)) >= 0 and (
            end := formula.find("}", start)
        ) >= 0:
            start += len(opening)
            pieces += [formula[done:start], formula[start:end].replace(" ", "")]
            done = end
        formula = "".join(pieces) + formula[done:]
    return formula


Rewrite = Literal["none", "lengths", "unicode", "im2markup"]

_REWRITES: dict[Rewrite, Callable[[str], str]] = {
    "none": str,
    "lengths": close_up_lengths,
    "unicode": lambda formula: close_up_primes(close_up_lengths(formula)),
    "im2markup": rewrite2017,
}


@dataclass(frozen=True)
class Notation:
    """These are a protocol's rules for giving a text to TeX and to the parser."""

    rewrite: Rewrite = "unicode"
    web_commands: bool = True
    """If this is set, TeX is given the commands of KaTeX and MathJax."""
    macros: Macros = NO_MACROS
    """These are what the preamble defines beyond the commands of `standard`."""
    percent_sign: bool = True
    """If this is set, `%` straight after a number is a percent sign, and not a comment."""
    upright: bool = True
    """If this is set, upright letters differ from italic ones. In handwriting they do not."""


class Formula:
    """Each form is worked out when it is first asked for."""

    def __init__(self, text: str, notation: Notation) -> None:
        self.text = escape_signs(text) if notation.percent_sign else text
        self.notation = notation

    @cached_property
    def tex(self) -> str:
        """TeX typesets this for the render metrics."""
        rewrite = self.notation.rewrite
        source = _REWRITES[rewrite](self._respelt if self.notation.web_commands else self.text)
        return self._without_unicode(in_one_display(source)) if rewrite == "unicode" else source

    @cached_property
    def ascii_tex(self) -> str:
        """This is `tex` with Unicode written as LaTeX, also where the protocol does not do that."""
        return self._without_unicode(self.tex)

    @cached_property
    def verdict_tex(self) -> str:
        """This must compile for `tree_match`. Unicode, bare lines and spaced primes are mended."""
        whole = close_up_primes(in_one_display(self.text))
        return (self if whole == self.text else Formula(whole, self.notation)).ascii_tex

    @property
    def parser_text(self) -> str:
        """The parser reads this. im2markup typesets a formula that was commented out."""
        return self.text.lstrip().lstrip("%") if self.notation.rewrite == "im2markup" else self.text

    @cached_property
    def tokens(self) -> list[str]:
        """These are the tokens of `parser_text`, with its macros and Unicode as they are."""
        return tokens_of(self.parser_text)

    @cached_property
    def plain_tokens(self) -> list[str]:
        """These are the tokens once macros, web commands and Unicode are written as LaTeX."""
        plain = plain_latex(self.parser_text, self.notation.macros, self._respell)
        return self.tokens if plain == self.parser_text else tokens_of(plain)

    @cached_property
    def parse(self) -> Parse:
        """This holds the tree."""
        return parse(self.plain_tokens, upright=self.notation.upright)

    @cached_property
    def lenient_parse(self) -> Parse:
        """Here stray closers are dropped, and an unknown command is one symbol."""
        return parse(self.plain_tokens, lenient=True, upright=self.notation.upright)

    @cached_property
    def _respelt(self) -> str:
        return respell(self.text)

    def _respell(self, text: str) -> str:
        return self._respelt if text == self.text else respell(text)

    def _without_unicode(self, source: str) -> str:
        """Write Unicode as LaTeX, but leave a character that the preamble declares."""
        if source.isascii():
            return source
        macros = self.notation.macros
        return spell_out(source, declared=macros.characters, text_commands=macros.text_commands)
