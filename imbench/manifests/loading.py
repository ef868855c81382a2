"""Load the splits of what the user gave as `--data`: their rows, images and digests."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from imbench.errors import InputError
from imbench.formats.json_tables import LOST_BACKSLASH
from imbench.latex.katex2016 import normalize
from imbench.manifests.dataset import DEFAULT_SPLIT, Dataset, Rows, Sample
from imbench.manifests.describing import NO_OPTIONS, Data, TableOptions, describe
from imbench.manifests.digests import content_digest, file_checksum
from imbench.manifests.images.loading import has_image_file
from imbench.manifests.layouts.label_files import (
    pictures,
    read_captioned,
    read_inks,
    read_names,
    read_numbered,
    read_parallel,
    read_split,
)
from imbench.manifests.layouts.table import read_table
from imbench.manifests.manifest import SUBSET, Manifest, Split
from imbench.manifests.pins import check_pins
from imbench.manifests.sources.archives import is_archive
from imbench.manifests.sources.hub import read_hub
from imbench.manifests.sources.places import Places, builtin_name, instruction
from imbench.manifests.unicode_names import FileFinder
from imbench.progress import Progress

_VALIDATION = ("validate", "validation", "valid", "val")


def load_dataset(
    data: Data,
    split: str | None = None,
    *,
    need_images: bool,
    progress: Progress | None = None,
    options: TableOptions = NO_OPTIONS,
) -> Dataset:
    """Load one split, or one subset of the test split, of anything that `--data` takes.

    Without `need_images` no image is required. The digest is the same either way.
    """
    manifest = describe(data, progress, options=options)
    require_formulas(manifest)
    name, subset = choose_split(manifest, split)
    dataset, images = assemble(Places(manifest, progress), name, need_images)
    used = tuple(pair for pair in options.columns if pair in manifest.columns.items())
    dataset = replace(dataset, columns=used)
    if subset:
        rows = zip(dataset.samples, images, strict=True)
        samples, kept = zip(
            *((row, image) for row, image in rows if row.subset == subset), strict=True
        )
        return replace(dataset, split=subset, samples=samples, digest=_digest(samples, kept))
    # With no row count to check, this is where a mistyped split name shows.
    others = [
        f"{len(other.samples):,} in {key!r}"
        for key, other in manifest.splits.items()
        if other.samples and key != name and other.file == manifest.splits[name].file
    ]
    notes = (f"Rows of other splits are left out: {', '.join(others[:20])}.",) if others else ()
    return replace(dataset, notes=(*notes, *dataset.notes))


def load_splits(
    data: Data,
    *,
    need_images: bool,
    progress: Progress | None = None,
    options: TableOptions = NO_OPTIONS,
) -> dict[str, Dataset]:
    """Load every split, by name. Lists with no formulas give `names_only` datasets."""
    places = Places(describe(data, progress, names_only=True, options=options), progress)
    return {name: assemble(places, name, need_images)[0] for name in places.manifest.splits}


def first_rows(dataset: Dataset, n: int) -> Dataset:
    """Return the first `n` rows as a dataset, or `dataset` itself if it has no more."""
    if n < 1:
        raise InputError(f"The limit is {n}. It must be at least 1.")
    if n >= len(dataset.samples):
        return dataset
    kept = dataset.samples[:n]
    return replace(
        dataset,
        samples=kept,
        digest=content_digest((dataset.digest, sample.id) for sample in kept),
        notes=(f"Only the first {n:,} of {len(dataset.samples):,} rows are used.", *dataset.notes),
    )


def require_formulas(manifest: Manifest) -> None:
    if manifest.names_only:
        raise InputError(
            f"{manifest.origin} has no list of formulas, so there is nothing to score against. "
            "Add formulas.norm.lst or formulas.lst (or the official im2latex_formulas.norm.lst "
            "or im2latex_formulas.lst), or give a table."
        )


def choose_split(manifest: Manifest, asked: str | None) -> tuple[str, str | None]:
    """Return the split that `--split` means, and the subset of it, if that is what it names."""
    splits, origin = manifest.splits, Path(manifest.origin)
    # Whoever gives a file of one split means that split.
    if (
        not asked
        and len(splits) == 1
        and manifest.layout != "table"
        and not manifest.version
        and origin.is_file()
    ):
        return next(iter(splits)), None
    wanted = (asked or DEFAULT_SPLIT).lower()
    for name in wanted, *(_VALIDATION if wanted in _VALIDATION else ()):
        if name in splits:
            return name, None
    subsets = {name.lower(): (key, name) for key in splits for name in splits[key].subsets}
    if wanted in subsets:
        return subsets[wanted]
    names = ", ".join(map(repr, [*splits, *subsets][:20]))
    raise InputError(
        f"{manifest.origin} has no split {wanted!r}. Choose with --split from: {names}."
    )


def assemble(places: Places, split: str, need_images: bool) -> tuple[Dataset, list[str | None]]:
    """Return the split, checked against its pins, and what stands for each image in its digest."""
    manifest, treatment = places.manifest, places.manifest.image_treatment
    rows = _split_rows(places, split)
    found = _find_images(places, split, rows.samples, need_images)
    samples = tuple(
        # Copying a row is slow, and a table without images needs no copy.
        row
        if row.image is path and row.treatment == treatment
        else replace(row, image=path, treatment=treatment)
        for row, (path, _) in zip(rows.samples, found, strict=True)
    )
    images = [image for _, image in found]
    absent = [sample for sample in samples if need_images and not has_image_file(sample)]
    if len(absent) == len(samples):
        raise _no_images(manifest, absent[0])
    empty = [] if manifest.names_only else [row for row in samples if not row.reference.strip()]
    empty_note = _rows_note("an empty reference", empty, len(samples))
    dataset = Dataset(
        name=manifest.name,
        split=split,
        samples=samples,
        digest=_digest(samples, images),
        version=manifest.version,
        notes=(
            *manifest.notes,
            *rows.notes,
            *filter(None, (empty_note, *_notes(manifest, rows, absent))),
        ),
        empty_note=empty_note,
        licence=manifest.licence,
        citation=manifest.citation,
        builtin=builtin_name(manifest),
        unused_labels=rows.unused_labels,
        names_only=manifest.names_only,
    )
    check_pins(manifest, dataset, images)
    return dataset, images


def _digest(samples: Sequence[Sample], images: Sequence[str | None]) -> str:
    return content_digest(
        (
            row.id,
            row.reference,
            row.render_reference,
            row.subset,
            row.treatment if image else "none",
            image,
            *row.other_references,
        )
        for row, image in zip(samples, images, strict=True)
    )


def _no_images(manifest: Manifest, example: Sample) -> InputError:
    if manifest.bring:
        cause = instruction(manifest)
    elif example.image:
        cause = f"None of its image files is there: the first would be {str(example.image)!r}."
    elif manifest.layout == "table":
        cause = "Add an `image` column, with paths relative to the table, or --column image=NAME."
    elif manifest.layout == "im2markup" and manifest.references and not manifest.version:
        cause = "Put them in a folder there called images_processed or, for raw pages, images."
    else:
        cause = "Name their folder or archive: `imbench data import --images`."
    return InputError(f"{manifest.origin} has no images to give a model. {cause}")


def _rows_note(kind: str, found: Sequence[Sample], total: int) -> str:
    return f"Rows with {kind}: {len(found):,} of {total:,}, first {found[0].id}." if found else ""


def _notes(manifest: Manifest, rows: Rows, absent: Sequence[Sample]) -> Iterator[str]:
    samples = rows.samples
    kinds = {
        "the name of an earlier row": [sample for sample in samples if sample.id != sample.name],
        "no image file": absent,
        "a control character in the reference, as JSON makes of `\\b` or `\\f`": [
            row
            for row in samples
            if manifest.layout == "table" and LOST_BACKSLASH.search(row.reference)
        ],
    }
    for kind, found in kinds.items():
        yield _rows_note(kind, found, len(samples))
    if unused := rows.unused_labels:
        yield f"Labels that no image uses: {len(unused):,}, first {unused[0]}."


def _split_rows(places: Places, name: str) -> Rows:
    rows = _read_layout(places, name, places.manifest.splits[name])
    if not places.manifest.normalize_references:
        return rows
    samples = [replace(row, reference=normalize(row.reference)) for row in rows.samples]
    return replace(rows, samples=samples)


def _find_images(
    places: Places, name: str, rows: list[Sample], need_images: bool
) -> list[tuple[Path | None, str | None]]:
    """Say for each row where its image is and what stands for the image in the digest."""
    files = zip(rows, _image_files(places, name, rows, need_images), strict=True)
    return [
        (path, f"{key}{list(row.crop)}" if key and row.crop else key) for row, (path, key) in files
    ]


def _image_files(
    places: Places, name: str, rows: list[Sample], need_images: bool
) -> list[tuple[Path | None, str | None]]:
    manifest = places.manifest
    split = manifest.splits[name]
    images = split.images or manifest.images
    find = FileFinder().find
    if not manifest.lists_rows:
        paths = [row.image for row in rows]
    elif source := manifest.sources.get(images or ""):
        names = [row.image.name if row.image else "" for row in rows]
        files = places.members(source, set(names) - {""}) if need_images else {}
        key = source.key
        return [(files.get(n), f"{key}/{n}") if n else (None, None) for n in names]
    elif images or manifest.layout != "im2markup":
        if images:
            folder = _image_folder(places, images)
        elif split.file in manifest.sources:
            folder = manifest.folder.absolute()
        else:
            folder = places.file(split.file).parent
        paths = [row.image and folder / row.image for row in rows]
    else:
        paths = [None] * len(rows)
    found = (path and find(path) for path in paths)
    # Many rows may be on one page.
    checksum = cache(file_checksum)
    return [(path, checksum(path) if path else None) for path in found]


def _image_folder(places: Places, images: str) -> Path:
    folder = places.folder(images)
    if is_archive(places.file(images)):
        # The folder's name inside an archive is whatever its packer chose.
        homes = {path.parent for path in pictures(folder)}
        return homes.pop() if len(homes) == 1 else folder
    return folder


def _read_layout(places: Places, name: str, split: Split) -> Rows:
    manifest = places.manifest
    references, images = split.references or manifest.references, split.images or manifest.images
    encoding = manifest.encoding or "UTF-8"
    match manifest.layout:
        case "hub":
            assert manifest.hub
            return read_hub(manifest.hub, split.file, places.progress)
        case "inkml":
            return read_inks(places.folder(split.file))
        case "captions":
            return read_captioned(
                places.file(split.file),
                places.folder(images) if images else None,
                manifest.encoding,
            )
        case "opennmt":
            assert references
            return read_parallel(places.file(split.file), places.file(references), encoding)
        case "numbered":
            assert images
            parts = [
                read_numbered(
                    places.file(split.file.replace(SUBSET, subset)),
                    places.folder(images.replace(SUBSET, subset)),
                    encoding,
                    subset,
                )
                for subset in split.subsets or [""]
            ]
            unused = tuple(label for part in parts for label in part.unused_labels)
            return Rows([sample for part in parts for sample in part.samples], unused)
        case "table":
            return Rows(list(split.samples) or _table_split(places, name))
        case "im2markup":
            if not references:
                return read_names(places.file(split.file))
            split_list, texts = places.file(split.file), places.file(references)
            raw = places.file(manifest.render_references or references)
            rows = read_split(split_list, texts, raw, manifest.encoding)
            # The rest of a list that all splits share belongs to the others.
            return rows if split.references else replace(rows, unused_labels=())


def _table_split(places: Places, name: str) -> list[Sample]:
    path = places.file(places.manifest.splits[name].file)
    splits = read_table(path, name, places.manifest.columns, places.manifest.encoding)
    if name not in splits:
        names = ", ".join(map(repr, list(splits)[:20]))
        raise InputError(f"{path} has no split {name!r}. It has: {names}.")
    return splits[name]
