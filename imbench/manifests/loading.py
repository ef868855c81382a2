"""Load the splits of what the user gave as `--data`: their rows, images and digests."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from imbench.errors import InputError, WholePagesError
from imbench.formats.nested import LOST_BACKSLASH
from imbench.formats.pages import ADD_PAGES, are_pages
from imbench.formats.reading import refuse_pickles
from imbench.formats.rows import IMAGE_SUFFIX, meaning
from imbench.formats.text_files import read_lines
from imbench.manifests.dataset import DEFAULT_SPLIT, Dataset, Sample, SplitRows
from imbench.manifests.describing import NO_OPTIONS, Data, TableOptions, TableSplit, describe
from imbench.manifests.digests import content_digest
from imbench.manifests.images import finding
from imbench.manifests.images.loading import has_image_file
from imbench.manifests.layouts.folders import layouts, list_folder, split_word
from imbench.manifests.layouts.label_files import (
    read_split_rows,
)
from imbench.manifests.layouts.page_truth import find_truth
from imbench.manifests.manifest import Manifest
from imbench.manifests.official_graphs import with_graph_files
from imbench.manifests.sources.dataset_files import (
    DatasetFiles,
    builtin_name,
    check_pins,
)
from imbench.progress import Progress
from imbench.storage import real_path

_DIFFICULTIES = ("easy", "medium", "hard")
_VALIDATION = ("validate", "validation", "valid", "val")
_WORDS_OF_A_PAGE = 4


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
    try:
        manifest = describe(data, progress, options=options)
    except InputError as error:
        if isinstance(data, str) and data and (message := _as_pages(Path(data), error)):
            raise WholePagesError(message) from error
        raise
    dataset = load_described(manifest, split, need_images, progress, options)
    if are_pages((row.reference for row in dataset.samples), least_words=_WORDS_OF_A_PAGE):
        raise WholePagesError(f"The references of {manifest.origin} are whole pages. {ADD_PAGES}")
    return dataset


def _as_pages(path: Path, error: InputError) -> str | None:
    """Say what is wrong with data that cannot be read as formulas, if it is the truth of pages."""
    with suppress(InputError):
        truth = find_truth(path)
        if truth and truth.kind == "omnidocbench":
            return f"{error} {ADD_PAGES}" if "poly" in str(error) else None
        if truth and truth.kind == "markdown" and path.is_dir() and any(layouts(list_folder(path))):
            return f"{error} The folder also has Markdown files. {ADD_PAGES}"
        if truth:
            return f"{path} holds the truth of whole pages. {ADD_PAGES}"
    return None


def load_described(
    manifest: Manifest,
    split: str | None,
    need_images: bool,
    progress: Progress | None,
    options: TableOptions,
) -> Dataset:
    """Load one split or subset of a manifest, whatever its references hold."""
    require_formulas(manifest)
    name, subset = choose_split(manifest, split)
    if options.images:
        manifest = finding.with_image_folder(manifest, options.images)
    data_files = DatasetFiles(manifest, progress)
    dataset, images = load_split(data_files, name, need_images, options)
    if manifest.layout == "captions":
        dataset = _with_difficulties(dataset, data_files.file(manifest.splits[name].file))
    if subset and not any(row.subset == subset for row in dataset.samples):
        raise InputError(
            f"{manifest.origin} has no rows in the subset {subset!r}. "
            f"List their names in subset/{subset}.json, beside the captions."
        )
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
    data_files = DatasetFiles(describe(data, progress, names_only=True, options=options), progress)
    names = data_files.manifest.splits
    return {name: load_split(data_files, name, need_images, options)[0] for name in names}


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
    if manifest.layout == "captions" and wanted in _DIFFICULTIES:
        return choose_split(manifest, None)[0], wanted
    names = ", ".join(map(repr, [*splits, *subsets][:20]))
    raise InputError(
        f"{manifest.origin} has no split {wanted!r}. Choose with --split from: {names}."
    )


def load_split(
    data_files: DatasetFiles, split: str, need_images: bool, options: TableOptions | None = None
) -> tuple[Dataset, list[str | None]]:
    """Return the split, checked against its pins, and what stands for each image in its digest."""
    manifest, treatment = data_files.manifest, data_files.manifest.image_treatment
    listed = rows = read_split_rows(data_files, split)
    entry = manifest.splits[split]
    labels = data_files.file(entry.file) if manifest.layout in ("table", "captions") else None
    if options and manifest.layout == "table":
        if need_images and isinstance(entry, TableSplit) and labels and labels.is_file():
            _refuse_unnamed_images(entry)
        rows = replace(
            rows, samples=finding.with_real_names(data_files, split, rows.samples, options)
        )
    found = finding.find_images(data_files, split, rows.samples, need_images)
    placed = [
        # Copying a row is slow, and a table without images needs no copy.
        row
        if row.image is path and row.treatment == treatment
        else replace(row, image=path, treatment=treatment)
        for row, (path, _) in zip(rows.samples, found, strict=True)
    ]
    samples = tuple(with_graph_files(data_files, split, placed))
    images = [image for _, image in found]
    absent = [sample for sample in samples if need_images and not has_image_file(sample)]
    if len(absent) == len(samples):
        if labels and manifest.layout == "captions":
            refuse_pickles(sorted(labels.parent.iterdir()))
        raise finding.no_images(manifest, absent[0], listed.samples)
    empty = [] if manifest.names_only else [row for row in samples if not row.reference.strip()]
    empty_note = _rows_note("an empty reference", empty, len(samples))
    image_note = _rows_note("no image file", absent, len(samples))
    dataset = Dataset(
        name=manifest.name,
        split=split,
        samples=samples,
        digest=_digest(samples, images),
        version=manifest.version,
        notes=(
            *manifest.notes,
            *rows.notes,
            *filter(None, (empty_note, *_notes(manifest, rows, image_note))),
        ),
        empty_note=empty_note,
        image_note=image_note,
        licence=manifest.licence,
        citation=manifest.citation,
        builtin=builtin_name(manifest),
        unused_labels=rows.unused_labels,
        names_only=manifest.names_only,
        labels=labels and real_path(labels),
    )
    check_pins(manifest, dataset, images)
    return dataset, images


def _refuse_unnamed_images(split: TableSplit) -> None:
    """Ids stand for the images' names only if no other column seems to hold them."""
    row = split.first_row
    unknown = (cell for column, cell in row.cells if not meaning(column))
    has_images = split.samples[0].image or row.has("image")
    if not has_images and any(IMAGE_SUFFIX.search(str(cell)) for cell in unknown):
        raise row.lacks("image")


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


def _rows_note(kind: str, found: Sequence[Sample], total: int) -> str:
    return f"Rows with {kind}: {len(found):,} of {total:,}, first {found[0].id}." if found else ""


def _notes(manifest: Manifest, rows: SplitRows, image_note: str) -> Iterator[str]:
    samples = rows.samples
    repeats = [sample for sample in samples if sample.id != sample.name]
    yield _rows_note("the name of an earlier row", repeats, len(samples))
    yield image_note
    if manifest.layout == "table":
        kind = "a control character in the reference, as JSON makes of `\\b` or `\\f`"
        damaged = [row for row in samples if LOST_BACKSLASH.search(row.reference)]
        yield _rows_note(kind, damaged, len(samples))
    if unused := rows.unused_labels:
        yield f"Labels that no image uses: {len(unused):,}, first {unused[0]}."


def _with_difficulties(dataset: Dataset, captions: Path) -> Dataset:
    """Give rows their subsets, which HME100K lists in a folder `subset` beside the captions.

    The digest stays the same, so that runs compare whether or not their copy had the lists.
    """
    lists = _find_lists(captions.absolute().parent)
    if not lists or any(row.subset for row in dataset.samples):
        return dataset
    listed: dict[str, str] = {}
    for difficulty, path in lists.items():
        for name in _read_names(path):
            if (other := listed.setdefault(_key(name), difficulty)) != difficulty:
                raise InputError(f"{name!r} is in both {lists[other]} and {path}. Keep it in one.")
    samples = tuple(replace(row, subset=listed.get(_key(row.name), "")) for row in dataset.samples)
    return replace(dataset, samples=samples)


def _find_lists(folder: Path) -> dict[str, Path]:
    # The captions lie beside `subset`, or in a folder for their split, as `test/test_labels.txt`.
    for home in (folder, folder.parent) if split_word(folder.name) else (folder,):
        listing = list_folder(home)
        if (name := listing.container("subset")) in listing.subfolders():
            inner = listing.inside(str(name))
            files = {level: inner.files.get(f"{level}.json") for level in _DIFFICULTIES}
            return {level: inner.folder / file for level, file in files.items() if file}
    return {}


def _read_names(path: Path) -> list[str]:
    try:
        names = json.loads("".join(read_lines(path)))
    except (ValueError, RecursionError):
        names = None
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise InputError(f'{path} is not a JSON list of names, such as ["test_1", "test_2.jpg"].')
    return names


def _key(name: str) -> str:
    """A list may give a name with or without its folder and its image's ending."""
    return IMAGE_SUFFIX.sub("", PureWindowsPath(name).name)
