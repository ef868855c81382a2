"""The rules that a protocol gives to the matcher of pages."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from imbench.latex.pages.markdown import Found

MAX_PAGE_CHARACTERS = 250_000

STRETCH = "stretch"
"""A row with this hint may be any part of a formula that the system wrote."""
NO_DOLLARS = "no-dollars"
"""For a row with this hint, formulas between dollars do not count."""
NEARBY = "nearby:"
"""A hint that starts so goes on with the letters around the row's formula in the truth."""
NEXT_REPEAT = "\n\n<!-- The next repeat of this page -->\n\n"
"""This stands between a system's repeated outputs for one of olmOCR-bench's pages."""

Leftover = Literal["surplus", "added", "ignored"]
"""Parts that were `added` to a formula go into the answer beside them, and count against it."""


class Share(NamedTuple):
    """This is what one formula of the output gives to one answer."""

    formula: Found
    parts: Sequence[str]
    """These are neighbouring parts of it. There are none if it serves whole and uncut."""
    gap: str = ""
    """This is the Markdown between the answer's previous formula and this one."""


@dataclass(frozen=True)
class MatchRules:
    """These are all the ways in which protocols match pages differently."""

    find: Callable[[str], list[Found]]
    """This returns the formulas of a page of Markdown that may serve, neighbours in turn."""
    cut: Callable[[str, Collection[str]], Sequence[str]]
    """This returns a formula's parts, which may serve different references, or none.

    It is given the formula, and the keys of the references that still need an answer.
    """
    link: Callable[[Found, str, Found, str], str | None]
    """This returns what stands between two formulas in a key, or None if they cannot be joined.

    It is given the first, the Markdown between them, the second, and the references' keys.
    """
    key: Callable[[str], str]
    """This gives the text that is compared. A distance is its edits over the longer length."""
    write: Callable[[str, Sequence[Share]], tuple[str, tuple[str, ...]]]
    """Given a reference and what serves it, this returns the answer and hints for its row."""
    key_separator: str = ""
    """The key of several parts of a formula is their keys with this between them."""
    most_parts: int = 12
    """One answer has at most this many parts."""
    threshold: float = 1.0
    """A reference takes nothing at a greater distance."""
    weigh_by_length: bool = False
    """If this is set, a long reference has a stronger claim to a part than a short one."""
    cut_cost: float = 0.0
    """An answer loses this many edits for each end at which it cuts a formula."""
    like_omnidocbench: bool = False
    """With this, that tool's choices of whole formulas compete too, and a loop is not cut."""
    leftover: Callable[[Found, str, str, str, bool], Leftover] | None = None
    """This says what the unused parts of a used formula are. With None, they are ignored.

    It is given the formula, the part before them, their text, the part after them, and whether
    the formula serves several references.
    """
