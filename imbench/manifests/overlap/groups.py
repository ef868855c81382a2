"""Groups of rows that share a name, an image or a formula. A group stands for all its pairs."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from imbench.formats.rows import IMAGE_SUFFIX
from imbench.latex.tokens import words
from imbench.latex.tree import read_tree
from imbench.latex.unwrap import unwrap
from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import ImageError
from imbench.manifests.overlap.batches import BatchRunner
from imbench.manifests.overlap.parts import Part
from imbench.progress import Progress

if TYPE_CHECKING:
    from imbench.manifests.overlap.pictures import PictureKeys

_FORMULAS_PER_BATCH = 1500
NAME_ONLY = "name_only"
KINDS = {
    "name": "Same name",
    "bytes": "Same image file",
    "pixels": "Same pixels in another file",
    "near": "Near-duplicate image",
    "text": "Same formula text",
    "spelling": "Same formula, spelt differently",
    NAME_ONLY: "Same name on different content",
}


@dataclass(frozen=True, slots=True)
class PlacedSample:
    part: Part
    sample: Sample
    picture: "PictureKeys | None"
    text: str
    """Empty where the row has no formula."""
    tree: bytes
    """A digest of what the formula shows, or of its text if it shows nothing."""
    image_fault: str = ""
    """This says why the image that the row names cannot be read."""


@dataclass(frozen=True, slots=True)
class Group:
    kind: str
    rows: tuple[PlacedSample, ...]
    variants: tuple[Hashable, ...]
    """One for each row. Rows that agree here are a pair of a stricter kind, not of this one."""

    @property
    def binds(self) -> bool:
        """Whether a model that has seen one of the rows has seen something of the others."""
        return self.kind != NAME_ONLY

    @property
    def is_leak(self) -> bool:
        return self.binds and any(row.part is not self.rows[0].part for row in self.rows)

    def by_part(self) -> dict[Part, list[tuple[PlacedSample, Hashable]]]:
        parts = defaultdict(list)
        for row, variant in zip(self.rows, self.variants, strict=True):
            parts[row.part].append((row, variant))
        return parts


@dataclass(frozen=True)
class Overlap:
    parts: tuple[Part, ...]
    rows: tuple[PlacedSample, ...]
    groups: tuple[Group, ...]
    """In the order of `KINDS`."""

    @property
    def has_leak(self) -> bool:
        return any(group.is_leak for group in self.groups)


def find_overlap(parts: Sequence[Part], progress: Progress, jobs: int | None = None) -> Overlap:
    runner = BatchRunner(progress, jobs)
    placed = [(part, sample) for part in parts for sample in part.samples]
    # It needs SciPy, whose import every plain run would otherwise wait for.
    from imbench.manifests.overlap.pictures import picture_keys

    pictures = picture_keys([sample for _, sample in placed], runner)
    # Where the normaliser left a reference empty, the raw formula is still there.
    texts = [row.reference if words(row.reference) else row.render_reference for _, row in placed]
    formulas = runner.map(_formula_keys, texts, _FORMULAS_PER_BATCH, "read formulas")
    rows = []
    for (part, sample), picture, formula in zip(placed, pictures, formulas, strict=True):
        keys, fault = (None, str(picture)) if isinstance(picture, ImageError) else (picture, "")
        rows.append(PlacedSample(part, sample, keys, *formula, fault))
    drawn = [(row, row.picture) for row in rows if row.picture]
    written = [row for row in rows if row.text]
    named = list(_name_keys(rows))
    groups = (
        *_groups("name", ((row, (name, content), id(row)) for row, name, content in named)),
        *_groups("bytes", ((row, keys.file, id(row)) for row, keys in drawn)),
        *_groups("pixels", ((row, keys.pixels, keys.file) for row, keys in drawn)),
        *_groups("near", ((row, keys.copy, keys.pixels) for row, keys in drawn)),
        *_groups("text", ((row, row.text, id(row)) for row in written)),
        *_groups("spelling", ((row, row.tree, row.text) for row in written)),
        *_groups(NAME_ONLY, named),
    )
    return Overlap(tuple(parts), tuple(rows), groups)


def _groups(kind: str, keyed: Iterable[tuple[PlacedSample, Hashable, Hashable]]) -> Iterator[Group]:
    """From each row's key and variant."""
    members = defaultdict(list)
    for row, key, variant in keyed:
        members[key].append((row, variant))
    for pairs in members.values():
        if any(variant != pairs[0][1] for _, variant in pairs):
            yield Group(kind, *zip(*pairs, strict=True))


def _formula_keys(formulas: Sequence[str]) -> list[tuple[str, bytes]]:
    """Return the `text` and the `tree` of each formula."""
    keys = []
    for source in map(unwrap, formulas):
        text = " ".join(words(source))
        keys.append((text, hashlib.sha256(ascii(read_tree(source) or text).encode()).digest()))
    return keys


def _name_keys(rows: Iterable[PlacedSample]) -> Iterator[tuple[PlacedSample, str, Hashable]]:
    """Each row that shares its name, with that name and what tells it from its namesakes."""
    namesakes = defaultdict(list)
    for row in rows:
        namesakes[IMAGE_SUFFIX.sub("", row.sample.name)].append(row)
    for name, same in namesakes.items():
        if len(same) == 1:
            continue
        by_image = all(row.picture for row in same)
        # Within one dataset a name with two formulas may be one image with two labels, unless the
        # name is only a row number.
        unrelated = name.isdigit() or len({row.part.data for row in same}) > 1
        by_formula = unrelated and all(row.text for row in same)
        for row in same:
            image = row.picture.copy if by_image and row.picture else None
            yield row, name, row.tree if by_formula and not by_image else image
