"""CAN, TAMER and PosFormer count token edits on CROHME, in the rows that have a prediction."""

from imbench.latex.tokens import words
from imbench.protocols.original.figures import ShareOf, fits_spaced, token_errors

fits = fits_spaced


def shares(*_: object) -> ShareOf:
    return lambda row: token_errors(row, words)
