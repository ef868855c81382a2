"""A bare `%` is a percent sign straight after a number, and otherwise starts a comment.

TeX takes each one for a comment, but people and models write `20%` for the sign.
"""

import re

# At the end of a line, `%` only joins that line to the next. There is nothing to join to `\end`.
SIGN = r"%(?![ \t]*+[\r\n]\s*+(?!\\end(?![a-zA-Z])|\\[\])]|[$`])\S)"
"""This matches a `%` that is a percent sign, provided that a number comes before it."""

_PERCENT = re.compile(
    r"\\verb\*?([^\sa-zA-Z*])[^\r\n]{0,200}?\1|\\."
    rf"|(?P<sign>(?:(?<=\d)|(?<=\d\$)){SIGN})"
    r"|(?P<comment>%(?P<hidden>[^\r\n]*+)\s*+)",
    re.DOTALL,
)
_COMMAND_AT_END = re.compile(r"\\[a-zA-Z]+\Z")


def escape_signs(formula: str) -> str:
    r"""Write each percent sign as `\%`, so that TeX reads it as one."""
    return _replace_signs(formula, r"\%")


def signs_as_comments(formula: str) -> str:
    """Part each `%` from its number, so that it starts a comment under every protocol."""
    return _replace_signs(formula, " %")


def _replace_signs(formula: str, by: str) -> str:
    if "%" not in formula:
        return formula
    return _PERCENT.sub(lambda found: by if found["sign"] else found[0], formula)


def without_comments(formula: str) -> str:
    """Remove the comments, and escape the percent signs."""

    def replacement(found: re.Match[str]) -> str:
        if not found["comment"]:
            return r"\%" if found["sign"] else found[0]
        # A comment also ends the name of a command before it.
        start = found.start()
        return " " if _COMMAND_AT_END.search(formula, max(0, start - 40), start) else ""

    return _PERCENT.sub(replacement, formula)


def hides_text(formula: str) -> bool:
    """Tell whether the formula has a comment with something in it."""
    if "%" not in formula:
        return False
    return any((found["hidden"] or "").strip("% \t") for found in _PERCENT.finditer(formula))
