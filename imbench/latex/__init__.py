"""Formulas as text: tokens, unwrapping, normalisers."""
