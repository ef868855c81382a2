"""The parser finds what a formula shows: its symbols, their alphabets and their arrangement."""

from collections.abc import Callable, Sequence

from imbench.latex.macros import NO_MACROS, Macros, RunawayError
from imbench.latex.tokens import MAX_CHARACTERS, tokens_of
from imbench.latex.tree.atoms import Atom, Piece, Tree, flatten
from imbench.latex.tree.constructs import CONSTRUCT_HANDLERS
from imbench.latex.tree.environments import TABLE_HANDLERS
from imbench.latex.tree.equivalences import apply_equivalences, without_upright
from imbench.latex.tree.gaps import mark_gaps
from imbench.latex.tree.literal import LITERAL_HANDLERS, LiteralReader
from imbench.latex.tree.marks import Parse, take_marks_apart
from imbench.latex.tree.reader import Reader, TooDeepError, plain_symbols
from imbench.latex.tree.styling import EXPANSION_HANDLERS, STYLING_HANDLERS
from imbench.latex.unicode import spell_out
from imbench.latex.web import respell

__all__ = ["Parse", "Piece", "Tree", "parse", "plain_latex", "read_formula", "read_tree"]

_HANDLERS = CONSTRUCT_HANDLERS | TABLE_HANDLERS | STYLING_HANDLERS | EXPANSION_HANDLERS
_LITERAL_HANDLERS = _HANDLERS | LITERAL_HANDLERS
_PLAIN_SYMBOLS = plain_symbols(_HANDLERS)


def plain_latex(formula: str, macros: Macros, respell: Callable[[str], str] = respell) -> str:
    """Write macros, web commands and Unicode as LaTeX. It is empty for a formula past a limit."""
    if len(formula) > MAX_CHARACTERS:
        return ""
    try:
        return spell_out(respell(macros.expand(formula)), unnamed=str)
    except RunawayError:
        return ""


def parse(tokens: Sequence[str], *, lenient: bool = False, upright: bool = True) -> Parse:
    """Parse the tokens of plain LaTeX. The tree is empty if they show nothing, or nest too deep.

    `lenient` drops stray closers, and takes an unknown command for one symbol.
    Without `upright`, upright and italic letters are the same, as they are in handwriting.
    """
    tree, faults = read_as_written(mark_gaps(tokens), lenient=lenient)
    tree = apply_equivalences(tree)
    return take_marks_apart(tree if upright else without_upright(tree), faults)


def read_as_written(tokens: Sequence[str], *, lenient: bool = False) -> tuple[Tree, int]:
    """Return the tree before any equivalence is applied, and the count of its syntax errors."""
    return _read_all(Reader(tokens, _HANDLERS, _PLAIN_SYMBOLS, lenient=lenient), lenient=lenient)


def read_literally(tokens: Sequence[str]) -> Tree:
    """Return the tree that a label graph is made from. It is empty after any syntax error."""
    tree, faults = _read_all(LiteralReader(tokens, _LITERAL_HANDLERS), lenient=False)
    return () if faults else tree


def _read_all(reader: Reader, *, lenient: bool) -> tuple[Tree, int]:
    try:
        atoms = reader.lines("")
        while stray := reader.tokens.take():
            reader.faults += 1
            atoms += [] if lenient else [Atom((Piece(stray, symbol=False),))]
            atoms += reader.lines("")
    except TooDeepError:
        return (), 0
    return flatten(atoms + reader.tag), reader.faults


def read_formula(formula: str, macros: Macros = NO_MACROS, *, lenient: bool = False) -> Parse:
    """Parse a text. Scoring uses `Formula.parse` instead, which keeps the result."""
    return parse(tokens_of(plain_latex(formula, macros)), lenient=lenient)


def read_tree(formula: str, macros: Macros = NO_MACROS, *, lenient: bool = False) -> Tree:
    """Return a formula's tree, with any equation number and without a final stop."""
    return read_formula(formula, macros, lenient=lenient).whole
