"""Cutting a formula into tokens."""

import re

BLANKS = " \t\n\r\v\f"
"""What the byte-oriented 2017 scripts take for white space. `str.split` knows many more."""

_WORD = re.compile(f"[^{BLANKS}]+")


def words(text: str) -> list[str]:
    """The pieces between runs of ASCII white space."""
    if text.isascii() and text.isprintable():
        return text.split()
    return _WORD.findall(text)


def commands(names: str) -> frozenset[str]:
    """From their names between spaces, without the backslashes."""
    return frozenset(f"\\{name}" for name in names.split())
