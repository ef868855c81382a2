"""These functions check the lists and numbers that a caller hands to a Scorer."""

from collections.abc import Iterable, Mapping, Set

from imbench.errors import InputError
from imbench.formats.memory_tables import has_columns
from imbench.manifests.dataset import Sample

References = Iterable[str | Iterable[str]]
"""A row has one reference, or a list of accepted ones."""


def as_texts(items: Iterable[object], what: str) -> list[str]:
    texts = []
    for i, item in enumerate(_as_list(items, what)):
        if not isinstance(item, str):
            raise InputError(f"Item {i} of the {what} is {type(item).__name__}, not a string.")
        texts.append(str(item))
    return texts


def as_samples(references: References) -> list[Sample]:
    """Make a row of each reference, whose id is its place in the list."""
    samples = []
    for i, item in enumerate(_as_list(references, "references")):
        if not isinstance(item, Iterable):
            raise InputError(f"Item {i} of the references is {type(item).__name__}, not a string.")
        texts = [str(item)] if isinstance(item, str) else as_texts(item, f"references of row {i}")
        if not texts:
            raise InputError(f"There are no references of row {i}.")
        first, *others = texts
        samples.append(Sample(str(i), str(i), first, first, other_references=tuple(others)))
    return samples


def _as_list(items: object, what: str) -> list[object]:
    # A set has no order to pair by, and a DataFrame would give the names of its columns.
    misleading = isinstance(items, str | bytes | Mapping | Set) or has_columns(items)
    if misleading or not isinstance(items, Iterable):
        raise InputError(f"Give the {what} as a list of strings, not as {type(items).__name__}.")
    return list(items)
