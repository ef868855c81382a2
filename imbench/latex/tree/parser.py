"""From a formula's source to its tree."""

from imbench.latex.tree.atoms import Atom, Piece, Tree, flatten, join_symbols
from imbench.latex.tree.constructs import CONSTRUCT_HANDLERS
from imbench.latex.tree.environments import TABLE_HANDLERS
from imbench.latex.tree.reader import Reader, TooDeepError
from imbench.latex.tree.styling import STYLING_HANDLERS

MAX_CHARACTERS = 20_000

_HANDLERS = CONSTRUCT_HANDLERS | TABLE_HANDLERS | STYLING_HANDLERS


def read_tree(formula: str, *, lenient: bool = False) -> Tree:
    """Empty for a formula that shows nothing, or is too long or too deeply nested to read.

    `lenient` drops unknown commands and stray closers, as TeX does after reporting them.
    """
    if len(formula) > MAX_CHARACTERS:
        return ()
    reader = Reader(formula, _HANDLERS, lenient=lenient)
    try:
        atoms = reader.lines("")
        while stray := reader.tokens.take():
            atoms += [] if lenient else [Atom((Piece(stray, symbol=False),))]
            atoms += reader.lines("")
    except TooDeepError:
        return ()
    return join_symbols(flatten(atoms + reader.tag))
