"""The limits on a formula's size."""

MAX_CHARACTERS = 20_000
"""A longer formula is not parsed or typeset, which bounds the time for one row."""
MAX_DEPTH = 100
"""Groups, unbraced arguments and switches may nest this deep. Real formulas stay under 20."""
