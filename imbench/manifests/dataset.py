"""A dataset is the rows of one split, as the rest of imbench sees them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from imbench.errors import InputError
from imbench.formats.rows import Crop

if TYPE_CHECKING:
    from imbench.manifests.images.perturbations import Perturbation

DEFAULT_SPLIT = "test"

Treatment = Literal["none", "im2markup", "dark-ink"]


@dataclass(frozen=True, slots=True)
class Sample:
    """A sample is one row. Bytes that are not UTF-8 live on in its text as surrogate escapes."""

    id: str
    """This is unique in its split. Where a list repeats a name, the second is `NAME#2`."""
    name: str
    """The dataset's own files call the row this, and so do prediction files."""
    reference: str
    """The text metrics read this."""
    render_reference: str
    """The render metrics read this. It is `reference` unless the dataset has raw formulas too."""
    image: Path | None = None
    """This is an image file, or InkML, which `load_image` draws."""
    subset: str = ""
    treatment: Treatment = "none"
    """`load_image` may crop, pad and halve as im2markup does, or invert an image on black."""
    render_verbatim: bool = False
    """If set, `render_reference` is the very text that was typeset, and is never unwrapped."""
    other_references: tuple[str, ...] = ()
    """These formulas are accepted as well as `reference`. The row scores by its best."""
    crop: Crop | None = None
    """If this is set, `image` is a whole page, and the row's image is this part of it."""
    attributes: tuple[tuple[str, str], ...] = ()
    """Each name and value, such as a language, is a subset. They are no part of the digest."""
    tool_hints: tuple[str, ...] = ()
    """A table that another tool wrote may say these things, which only that tool's rules read."""
    perturbation: "Perturbation | None" = None
    """`load_image` degrades the image so, as its last step."""
    page: str = ""
    """If the row is a formula of a whole page, this is the id of that page."""
    graph_file: Path | None = None
    """This `.lg` or InkML file may have the row's label graph. It is no part of the digest."""

    @property
    def corrupt(self) -> bool:
        """Say whether the reference holds what the 2016 normaliser wrote for a root's index."""
        return "[object Object]" in self.reference

    def is_font_copy_of(self, other: "Sample") -> bool:
        """`data synth --fonts` draws a formula once for each font, with the ids `NUMBER-FONT`."""
        mine, its = (row.id.removesuffix(f"-{row.subset}") for row in (self, other))
        return mine == its and self.subset != other.subset


@dataclass(frozen=True)
class Dataset:
    name: str
    split: str
    samples: tuple[Sample, ...]
    digest: str
    """This is the SHA-256 of the rows and their images, whatever their order or place on disk."""
    version: str = ""
    notes: tuple[str, ...] = ()
    """A reader of the scores should know these things about the data."""
    licence: str = ""
    citation: str = ""
    builtin: str = ""
    """`--data` knows it by this name, if it ships with imbench."""
    unused_labels: tuple[str, ...] = ()
    """These are the places of labels that no row uses, as `FILE, line N`."""
    names_only: bool = False
    """If this is set, the files hold no formulas, so every reference is empty."""
    columns: tuple[tuple[str, str], ...] = ()
    """These are the pairs from `--column` that its table has."""
    empty_note: str = ""
    """If one of `notes` counts the rows with an empty reference, this is it."""
    image_note: str = ""
    """If one of `notes` counts the rows or pages with no image, this is it."""
    named_by_suite: bool = False
    perturbation: "Perturbation | None" = None
    """Every sample has this one. The digest stays that of the clean images."""
    pages: tuple[Sample, ...] = ()
    """If systems read whole pages, these are the pages, with those that have no formula."""
    labels: Path | None = field(default=None, compare=False)
    """This is the real path of its table, its captions, or its folder of label files."""

    def perturbed(self, perturbation: "Perturbation | None") -> "Dataset":
        """Return the same rows with their images degraded so, or with None as they are on disk."""
        if perturbation == self.perturbation:
            return self
        samples = tuple(replace(sample, perturbation=perturbation) for sample in self.samples)
        return replace(self, samples=samples, perturbation=perturbation)


@dataclass(frozen=True)
class SplitRows:
    """These are the rows of one split as its files list them, before their images are found."""

    samples: list[Sample]
    unused_labels: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def number_repeats(rows: Iterable[Sample], origin: object) -> list[Sample]:
    """Return the rows, with ids that tell a repeated name's rows apart."""
    samples = list(rows)
    if not samples:
        raise InputError(f"{origin} has no rows.")
    taken, seen = {row.name for row in samples}, Counter[str]()
    for place, row in enumerate(samples):
        seen[row.name] += 1
        if seen[row.name] > 1:
            while f"{row.name}#{seen[row.name]}" in taken:
                seen[row.name] += 1
            samples[place] = replace(row, id=f"{row.name}#{seen[row.name]}")
    return samples
