"""What a formula shows, whatever its spelling: its symbols, their alphabets, their arrangement."""

from imbench.latex.tree.atoms import Piece, Tree
from imbench.latex.tree.parser import read_tree

__all__ = ["Piece", "Tree", "read_tree"]
