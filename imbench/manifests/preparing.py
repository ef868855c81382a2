"""im2markup's preparation of a raw folder: images, normalised formulas, filter and vocabulary."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from imbench.errors import InputError
from imbench.latex.encoding import to_bytes
from imbench.latex.katex2016 import normalize
from imbench.latex.tokens import words
from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import ImageError, load_image
from imbench.manifests.layouts.folders import layouts, list_folder
from imbench.manifests.layouts.label_files import read_entries, read_records
from imbench.manifests.loading import load_split
from imbench.manifests.manifest import Manifest
from imbench.manifests.sources.dataset_files import DatasetFiles
from imbench.progress import Progress
from imbench.storage import filling

MAX_IMAGE_SIZE = (500, 160)
MAX_WORDS = 150
MIN_COUNT = 2


@dataclass(frozen=True)
class PreparedFolder:
    kept: dict[str, int]
    dropped: dict[str, dict[str, str]]
    """For each split, why each row that the filter dropped was dropped."""
    vocabulary: int


def reason_to_drop(size: tuple[int, int] | None, formula: str) -> str | None:
    """The original filter, given the processed image's size and the normalised formula."""
    if size is None:
        return "no image"
    if size[0] > MAX_IMAGE_SIZE[0] or size[1] > MAX_IMAGE_SIZE[1]:
        return "image too large"
    count = len(words(formula))
    return "empty formula" if not count else "formula too long" if count > MAX_WORDS else None


def vocabulary(formulas: Iterable[str]) -> list[str]:
    counts = Counter(word for formula in formulas for word in words(formula))
    return sorted((word for word, count in counts.items() if count >= MIN_COUNT), key=to_bytes)


def prepare(folder: Path, out: Path, progress: Progress | None = None) -> PreparedFolder:
    """Writes a processed folder from a raw one. `out` appears whole or not at all."""
    manifest = _raw_manifest(folder)
    with filling(out) as scratch:
        (scratch / "images_processed").mkdir()
        return _write(DatasetFiles(manifest, progress), scratch)


def _raw_manifest(folder: Path) -> Manifest:
    listing = list_folder(folder)
    raw = replace(
        listing,
        files={k: v for k, v in listing.files.items() if not k.endswith("_filter.lst")},
        containers={k: v for k, v in listing.containers.items() if "_processed" not in k},
    )
    found = next(layouts(raw), None)
    if not (found and found.render_references and found.images):
        raise InputError(
            f"{folder} is not a raw im2markup folder. It needs formulas.lst, pages in images/, "
            "and lists such as train.lst."
        )
    return structs.replace(found, references=found.render_references)


def _write(data_files: DatasetFiles, out: Path) -> PreparedFolder:
    manifest = data_files.manifest
    assert manifest.references
    source = data_files.file(manifest.references)
    formulas = list(map(normalize, read_records(source)))
    (out / "formulas.lst").write_bytes(source.read_bytes())
    (out / "formulas.norm.lst").write_bytes(_lines(formulas))
    kept: dict[str, list[tuple[str, int]]] = {}
    dropped: dict[str, dict[str, str]] = {}
    for split, entry in manifest.splits.items():
        samples = load_split(data_files, split, True)[0].samples
        rows = zip(samples, read_entries(data_files.file(entry.file)), strict=True)
        kept[split], dropped[split] = [], {}
        for done, (sample, (_, name, index)) in enumerate(rows, 1):
            size = _process(sample, out / "images_processed")
            if split != "test" and (reason := reason_to_drop(size, formulas[index])):
                dropped[split][sample.id] = reason
            else:
                kept[split].append((name, index))
            if data_files.progress:
                data_files.progress(f"prepare {split}", done, len(samples))
        lines = (f"{name} {index}" for name, index in kept[split])
        (out / f"{split}_filter.lst").write_bytes(_lines(lines))
    known = vocabulary(formulas[index] for _, index in kept.get("train", ()))
    # The original ends this file without an LF.
    (out / "latex_vocab.txt").write_bytes(to_bytes("\n".join(known)))
    return PreparedFolder({split: len(rows) for split, rows in kept.items()}, dropped, len(known))


def _process(sample: Sample, folder: Path) -> tuple[int, int] | None:
    if Path(sample.name).name != sample.name:
        raise InputError(f"The image name {sample.name!r} has a folder in it. Use plain names.")
    try:
        image = load_image(sample)
    except ImageError:
        return None
    image.save(folder / sample.name, "PNG")
    return image.size


def _lines(lines: Iterable[str]) -> bytes:
    return to_bytes("".join(f"{line}\n" for line in lines))
