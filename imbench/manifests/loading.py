"""From what the user gave as `--data` to the rows of one split."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from imbench.errors import InputError
from imbench.manifests.archives import unpack
from imbench.manifests.dataset import DEFAULT_SPLIT, Dataset, Sample
from imbench.manifests.digests import content_digest, file_checksum
from imbench.manifests.fetching import fetch
from imbench.manifests.im2markup_layout import describe_folder, read_split
from imbench.manifests.manifest import Manifest, Split, builtin_manifests, read_manifest
from imbench.manifests.table_layout import read_table
from imbench.manifests.tables import CAPTION_SUFFIX, TABLE_SUFFIXES
from imbench.progress import Progress


def load_dataset(
    data: str, split: str | None = None, *, need_images: bool, progress: Progress | None = None
) -> Dataset:
    """Load a built-in dataset, a manifest file, an im2markup folder or a table.

    Without `need_images` no image is fetched or required. The digest is the same either way.
    """
    split = (split or DEFAULT_SPLIT).lower()
    builtins = builtin_manifests()
    path = builtins.get(data) or Path(data)
    if not (data and os.access(path, os.F_OK)):
        raise InputError(
            f"There is no file or folder {data!r}, and no built-in dataset of that name. "
            f"Built in: {', '.join(builtins)}."
        )
    if path.is_dir():
        manifest = describe_folder(path)
        if not manifest.references:
            raise InputError(f"{path} has no list of formulas, so there is nothing to score.")
    elif path.suffix.lower() == ".toml":
        manifest = read_manifest(path)
    elif path.suffix.lower() in (*TABLE_SUFFIXES, CAPTION_SUFFIX):
        return _load_table(path, split, need_images)
    else:
        raise InputError(
            f"{path} is not a kind of dataset that imbench reads. "
            "Give a manifest (.toml), a table (.jsonl, .json), captions (.txt) "
            "or an im2markup folder."
        )
    samples = _read_samples(manifest, split, progress)
    return _assemble(manifest, split, samples, need_images, progress)


def load_splits(
    data: str, *, need_images: bool, progress: Progress | None = None
) -> dict[str, Dataset]:
    """Every split of a dataset, by name. Lists with no formulas give `names_only` datasets."""
    path = builtin_manifests().get(data) or Path(data)
    if path.is_dir() or (path.is_file() and path.suffix.lower() == ".toml"):
        manifest = describe_folder(path) if path.is_dir() else read_manifest(path)
        return {
            name: _assemble(
                manifest, name, _read_samples(manifest, name, progress), need_images, progress
            )
            for name in manifest.splits
        }
    names = read_table(path, unlabelled=DEFAULT_SPLIT) if path.is_file() else [DEFAULT_SPLIT]
    return {name: load_dataset(data, name, need_images=need_images) for name in names}


def first_rows(dataset: Dataset, n: int) -> Dataset:
    """The first `n` rows as a dataset of their own, or `dataset` itself if it has no more."""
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


def _load_table(path: Path, split: str, need_images: bool) -> Dataset:
    splits = read_table(path, unlabelled=DEFAULT_SPLIT)
    _require_split(split, splits, path)
    # With no row count to check, this is where a mistyped split name shows.
    others = [f"{len(rows):,} in {name!r}" for name, rows in splits.items() if name != split]
    notes = (f"Rows of other splits are left out: {', '.join(others[:20])}.",) if others else ()
    files = {split: Split(path.name)}
    manifest = Manifest(path, path.parent, path.name, "table", files, notes=notes)
    return _assemble(manifest, split, splits[split], need_images, None)


def _read_samples(manifest: Manifest, split: str, progress: Progress | None) -> list[Sample]:
    def file(name: str) -> Path:
        source = manifest.sources.get(name)
        return fetch(source, progress) if source else manifest.folder / name

    _require_split(split, manifest.splits, manifest.origin)
    entry = manifest.splits[split]
    if manifest.layout == "table":
        splits = read_table(file(entry.file), unlabelled=split)
        _require_split(split, splits, Path(entry.file))
        samples = splits[split]
    else:
        lists = manifest.references, manifest.render_references or manifest.references
        samples = read_split(file(entry.file), *(file(name) if name else None for name in lists))
    if entry.rows not in (None, len(samples)):
        raise InputError(
            f"{manifest.origin} expects {entry.rows:,} rows in split {split!r}, and {entry.file} "
            f"has {len(samples):,}. Restore the data, or make the change a new version."
        )
    return samples


def _require_split(split: str, splits: Collection[str], origin: Path) -> None:
    if split not in splits:
        names = ", ".join(map(repr, list(splits)[:20]))
        raise InputError(f"{origin} has no split {split!r}. Choose with --split from: {names}.")


def _assemble(
    manifest: Manifest,
    split: str,
    rows: Sequence[Sample],
    need_images: bool,
    progress: Progress | None,
) -> Dataset:
    images = _find_images(manifest, split, rows, need_images, progress)
    samples = tuple(
        replace(row, image=path, treatment=manifest.image_treatment)
        for row, (path, _) in zip(rows, images, strict=True)
    )
    absent = [sample for sample in samples if need_images and not _has_image_file(sample)]
    if len(absent) == len(samples):
        raise _no_images(manifest, absent[0])
    digest = content_digest(
        (row.id, row.reference, row.render_reference, row.subset, row.treatment, image)
        for row, (_, image) in zip(samples, images, strict=True)
    )
    pinned = manifest.splits[split].digest
    if pinned and pinned.lower() != digest:
        raise InputError(
            f"{manifest.origin} pins the digest {pinned} for split {split!r}, and the rows and "
            f"images here give {digest}. Restore the data, or make the change a new version."
        )
    notes = (*manifest.notes, *_notes(samples, absent))
    names_only = manifest.layout == "im2markup" and not manifest.references
    return Dataset(
        manifest.name, split, samples, digest, manifest.version, notes, names_only=names_only
    )


def _find_images(
    manifest: Manifest,
    split: str,
    rows: Sequence[Sample],
    need_images: bool,
    progress: Progress | None,
) -> list[tuple[Path | None, str | None]]:
    """For each row, where its image is and what stands for the image in the digest."""
    archive = manifest.sources.get(manifest.images or "")
    if archive:
        names = [row.image.name if row.image else "" for row in rows]
        folder = unpack(archive, set(names) - {""}, progress) if need_images else None
        return [
            (folder and folder / name, f"{archive.checksum}/{name}") if name else (None, None)
            for name in names
        ]
    if manifest.images:
        folder = manifest.folder / manifest.images
    elif manifest.layout == "table":
        folder = (manifest.folder / manifest.splits[split].file).parent
    else:
        return [(None, None)] * len(rows)
    folder = folder.absolute()
    paths = (row.image and folder / row.image for row in rows)
    return [(path, file_checksum(path) if path else None) for path in paths]


def _has_image_file(sample: Sample) -> bool:
    try:
        return sample.image is not None and sample.image.is_file()
    except OSError:
        return False


def _no_images(manifest: Manifest, example: Sample) -> InputError:
    if example.image:
        cause = f"None of its image files is there: the first would be {str(example.image)!r}."
    elif manifest.layout == "table":
        cause = "Add an `image` column, with paths relative to the table."
    elif manifest.origin.is_dir():
        cause = "Put them in a folder there called images_processed or, for raw pages, images."
    else:
        cause = "Name their folder or archive as `images`."
    return InputError(f"{manifest.origin} has no images to give a model. {cause}")


def _notes(samples: Sequence[Sample], absent: Sequence[Sample]) -> Iterator[str]:
    kinds = {
        "an empty reference": [sample for sample in samples if not sample.reference.strip()],
        "the name of an earlier row": [sample for sample in samples if sample.id != sample.name],
        "no image file": absent,
    }
    for kind, rows in kinds.items():
        if rows:
            yield f"Rows with {kind}: {len(rows):,} of {len(samples):,}, first {rows[0].id}."
