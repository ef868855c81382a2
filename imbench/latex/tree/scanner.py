"""This name moves to `imbench.latex.tokens`."""

from imbench.latex.tokens import tokens_of as tokens_of
