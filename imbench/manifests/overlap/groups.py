"""Group the rows that share a name, an image or a formula, and count them for each split."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

from imbench.errors import InputError
from imbench.formats.rows import IMAGE_SUFFIX
from imbench.latex.tokens import words
from imbench.latex.tree import read_tree
from imbench.latex.unwrap import unwrap
from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import ImageError, has_image_file
from imbench.manifests.overlap.parts import BatchRunner, DatasetSplit
from imbench.plurals import counted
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
class ComparedRow:
    part: DatasetSplit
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
    rows: tuple[ComparedRow, ...]
    variants: tuple[Hashable, ...]
    """One for each row. Rows that agree here are a pair of a stricter kind, not of this one."""

    @property
    def binds(self) -> bool:
        """Say whether the rows share content, and not only a name."""
        return self.kind != NAME_ONLY

    @property
    def is_leak(self) -> bool:
        return self.binds and any(row.part is not self.rows[0].part for row in self.rows)

    def by_part(self) -> dict[DatasetSplit, list[tuple[ComparedRow, Hashable]]]:
        parts = defaultdict(list)
        for row, variant in zip(self.rows, self.variants, strict=True):
            parts[row.part].append((row, variant))
        return parts


@dataclass(frozen=True)
class Overlap:
    parts: tuple[DatasetSplit, ...]
    rows: tuple[ComparedRow, ...]
    groups: tuple[Group, ...]
    """In the order of `KINDS`."""

    @property
    def has_leak(self) -> bool:
        return any(group.is_leak for group in self.groups)


def find_overlap(
    parts: Sequence[DatasetSplit], progress: Progress, jobs: int | None = None
) -> Overlap:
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
        rows.append(ComparedRow(part, sample, keys, *formula, fault))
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


def _groups(kind: str, keyed: Iterable[tuple[ComparedRow, Hashable, Hashable]]) -> Iterator[Group]:
    """Group the rows by key. Each item is a row, its key and its variant."""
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


def _name_keys(rows: Iterable[ComparedRow]) -> Iterator[tuple[ComparedRow, str, Hashable]]:
    """Yield each row whose name another row has too, with that name and a key to its content."""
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


@dataclass(frozen=True)
class Tally:
    kind: str
    first: DatasetSplit
    second: DatasetSplit
    """The same as `first` for repeats within a split."""
    pairs: list[tuple[ComparedRow, ComparedRow]]
    """Each repeated or shared row of `second`, after one partner in `first`."""

    @property
    def is_leak(self) -> bool:
        return self.first is not self.second and self.kind != NAME_ONLY


def tallies(overlap: Overlap) -> list[Tally]:
    """Count each kind of overlap within and between splits. Leaks come first."""
    found = defaultdict(list)
    for group in overlap.groups:
        for earlier, later in _pairs(group):
            found[group.kind, earlier.part, later.part].append((earlier, later))
    kinds, parts = list(KINDS), {part: i for i, part in enumerate(overlap.parts)}
    return sorted(
        (Tally(*key, pairs) for key, pairs in found.items()),
        key=lambda t: (not t.is_leak, kinds.index(t.kind), parts[t.first], parts[t.second]),
    )


def labels(overlap: Overlap) -> dict[DatasetSplit, str]:
    """Name each split, with its dataset where there are two, or where that is its only name."""
    several = len({part.data for part in overlap.parts}) > 1

    def label(part: DatasetSplit) -> str:
        if not part.named:
            return part.data
        return f"{part.data} ({part.split})" if several else part.split

    return {part: label(part) for part in overlap.parts}


def leaked_rows(overlap: Overlap) -> dict[DatasetSplit, int]:
    """Count the rows of each split that are in another split too."""
    leaked = {id(row): row for group in overlap.groups if group.is_leak for row in group.rows}
    counts = Counter(row.part for row in leaked.values())
    return {part: counts[part] for part in overlap.parts if counts[part]}


def require_images(overlap: Overlap) -> None:
    """Refuse a split that names images, of which none can be read."""
    for part, name in labels(overlap).items():
        named = [row for row in overlap.rows if row.part is part and row.sample.image]
        if named and all(row.image_fault for row in named):
            raise InputError(
                f"None of the images of {name} can be read, so copies among them cannot be found. "
                f"{named[0].image_fault} Mend the paths, or give --no-images."
            )


def lost_images(overlap: Overlap) -> list[ComparedRow]:
    """Return the rows that name an image file which is not there."""
    return [row for row in overlap.rows if row.image_fault and not has_image_file(row.sample)]


def gaps(overlap: Overlap) -> list[str]:
    """Describe the rows that could not be compared, so that no one takes them for clean."""
    lacking: dict[tuple[DatasetSplit, str], list[str]] = defaultdict(list)
    for row in overlap.rows:
        if not row.picture:
            lacking[row.part, "no image, or a blank or unreadable one"].append(row.sample.id)
        if not row.text:
            lacking[row.part, "no formula"].append(row.sample.id)
    names = labels(overlap)
    return [
        f"Not compared in {names[part]}: {len(ids):,} of {counted(len(part.samples), 'row')} "
        + f"{'has' if len(ids) == 1 else 'have'} {what}"
        + (f", first {ids[0]}." if len(ids) < len(part.samples) else ".")
        for (part, what), ids in lacking.items()
    ]


def _pairs(group: Group) -> Iterator[tuple[ComparedRow, ComparedRow]]:
    """Yield one pair for each row that has a partner. All pairs would be too many."""
    members = group.by_part()
    distinct = {}
    for part, rows in members.items():
        firsts = {variant: row for row, variant in reversed(rows)}
        distinct[part] = [(row, variant) for row, variant in rows if firsts[variant] is row]
        head, *repeats = (row for row, _ in distinct[part])
        yield from ((head, row) for row in repeats if not row.sample.is_font_copy_of(head.sample))
    for first, second in combinations(members, 2):
        for row, variant in members[second]:
            if partner := next((r for r, other in distinct[first] if other != variant), None):
                yield partner, row
