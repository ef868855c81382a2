"""The rules that a protocol gives to the matcher of pages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from imbench.latex.pages.markdown import Found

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
    """This returns the formulas of a page of Markdown that may serve, in their order."""
    cut: Callable[[str], Sequence[str]]
    """This returns a formula's parts, which may serve different references, or none."""
    may_join: Callable[[Found, str, Found], bool]
    """This says whether two formulas, with this Markdown between them, may make one answer."""
    key: Callable[[str], str]
    """This gives the text that is compared. A distance is its edits over the longer length."""
    write: Callable[[str, Sequence[Share]], tuple[str, tuple[str, ...]]]
    """Given a reference and what serves it, this returns the answer and hints for its row."""
    key_separator: str = ""
    """The key of several parts is their keys with this between them."""
    most_parts: int = 12
    """One answer has at most this many parts."""
    threshold: float = 1.0
    """A reference takes nothing at a greater distance."""
    weigh_by_length: bool = False
    """If this is set, a long reference has a stronger claim to a part than a short one."""
    cut_cost: float = 0.0
    """An answer loses this many edits for each end at which it cuts a formula."""
    prefers_one_to_one: bool = False
    """With this, a plain assignment of whole formulas wins a tie, as in OmniDocBench's tool."""
    leftover: Callable[[Found, str, str, str, bool], Leftover] | None = None
    """This says what the unused parts of a used formula are. With None, they are ignored.

    It is given the formula, the part before them, their text, the part after them, and whether
    the formula serves several references.
    """
