"""A model's vocabulary and settings, and the JSON file that holds them."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from imbench.baselines.calibration import CalibrationFit
from imbench.baselines.settings import Decoding, Imaging
from imbench.errors import InputError
from imbench.formats.typed import checked
from imbench.storage import read_bytes

if TYPE_CHECKING:
    from imbench.baselines.checkpoint import Checkpoint


T = TypeVar("T")
MAX_BYTES = 16 << 20


class _Versioned(Struct, frozen=True):
    """The format is read first, since a newer one may change every other key."""

    format: int


def read_versioned(path: Path, kind: type[T], known_format: int) -> T:
    # Python's own JSON, because a token may hold a byte that is not UTF-8.
    try:
        keys = json.loads(read_bytes(path, MAX_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}.") from error
    if (found := checked(keys, _Versioned, f"{path} is damaged").format) != known_format:
        raise InputError(
            f"{path} has format {found}, and this imbench reads {known_format}. Upgrade imbench."
        )
    return checked(keys, kind, f"{path} is damaged")


PAD, START, END, UNKNOWN = range(4)
# No word holds a space, so no formula's token can be taken for one of these.
SPECIAL = ("< pad >", "< start >", "< end >", "< unknown >")

Vocabulary = tuple[str, ...]


def build_vocabulary(
    formulas: Iterable[Sequence[str]], min_count: int, known: Vocabulary = SPECIAL
) -> Vocabulary:
    """`known` keeps its numbers, and the new tokens follow."""
    counts = Counter(token for tokens in formulas for token in tokens)
    frequent = {token for token, count in counts.items() if count >= min_count}
    return (*known, *sorted(frequent.difference(known)))


def encode(formulas: Iterable[Sequence[str]], vocabulary: Vocabulary) -> list[list[int]]:
    """Each formula's numbers, and then `END`."""
    numbers = {token: number for number, token in enumerate(vocabulary)}
    return [[*(numbers.get(token, UNKNOWN) for token in tokens), END] for tokens in formulas]


class Description(Struct, frozen=True):
    architecture: str
    parameters: int
    image: Imaging
    scale: float
    decoding: Decoding
    provenance: dict[str, Any]
    vocabulary: tuple[str, ...]
    calibration: CalibrationFit | None = None


def describe(checkpoint: "Checkpoint") -> Description:
    return Description(
        architecture=checkpoint.settings.architecture,
        parameters=sum(weight.numel() for weight in checkpoint.network.parameters()),
        image=checkpoint.settings.image,
        scale=checkpoint.scale,
        decoding=checkpoint.settings.decoding,
        provenance=checkpoint.provenance,
        vocabulary=checkpoint.vocabulary,
        calibration=checkpoint.calibration,
    )
