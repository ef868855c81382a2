"""im2markup's layout: lists of formulas, and for each split a list that points into them."""

import re
from collections import Counter
from pathlib import Path

from imbench.errors import InputError
from imbench.manifests.dataset import Sample, Treatment
from imbench.manifests.manifest import Manifest, Split
from imbench.manifests.records import read_records

_WORD = re.compile(r"\S+", re.ASCII)
_INDEX = re.compile(r"[0-9]{1,18}")


def describe_folder(folder: Path) -> Manifest:
    """The manifest that a folder implies, under the sample's file names or the official ones."""
    try:
        present = {path.name.lower(): path.name for path in sorted(folder.iterdir())}
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error

    def first(*names: str) -> str | None:
        spellings = (prefix + name for name in names for prefix in ("", "im2latex_", "formula_"))
        return next((present[name] for name in spellings if name in present), None)

    normalised, raw = first("formulas.norm.lst"), first("formulas.lst")
    references = normalised or raw
    endings = ("_filter.lst", ".lst") if references else (".lst", "_filter.lst")
    splits = {
        split: Split(file)
        for split in ("train", "validate", "test")
        if (file := first(*(split + ending for ending in endings)))
    }
    if not splits:
        raise InputError(
            f"{folder} is not an im2markup folder: it has no list such as test_filter.lst or "
            "im2latex_test.lst. For a table or a manifest, give the file itself."
        )
    processed = first("images_processed")
    images = processed or first("images")
    treatment: Treatment = "im2markup" if images and not processed else "none"

    notes = []
    if raw and not normalised:
        notes.append(f"There is no normalised list, so text metrics use the raw {raw}.")
    if normalised and not raw:
        notes.append(f"There is no raw list, so render metrics use the normalised {normalised}.")
    if treatment == "im2markup":
        notes.append(f"The images in {images} are taken as raw pages: cropped, padded and halved.")
    return Manifest(
        origin=folder,
        folder=folder,
        name=folder.resolve().name,
        layout="im2markup",
        splits=splits,
        references=references,
        render_references=raw,
        images=images,
        image_treatment=treatment,
        notes=tuple(notes),
    )


def read_split(
    split_list: Path, references: Path | None, render_references: Path | None
) -> list[Sample]:
    """The samples of a raw or processed list, each with its image's file name."""
    texts, sources = _formulas(references), _formulas(render_references)
    count = min(len(texts), len(sources))
    if any(texts[count:]) or any(sources[count:]):
        raise InputError(
            f"{references} has {len(texts):,} formulas and {render_references} has "
            f"{len(sources):,}, so they do not line up. Use copies that no editor has saved: "
            "only LF ends a formula, and some formulas hold a CR."
        )
    samples = []
    seen: Counter[str] = Counter()
    for number, record in enumerate(read_records(split_list), 1):
        words = _WORD.findall(record)
        if not words:
            continue
        where = f"{split_list}, line {number}"
        name, index = _entry(words, where)
        if references and index >= count:
            raise InputError(
                f"{where}: there is no formula {index}, since {references.name} has {count:,}, "
                "counted from 0. Use the list of formulas that belongs to this split."
            )
        seen[name] += 1
        row_id = name if seen[name] == 1 else f"{name}#{seen[name]}"
        text, source = (texts[index], sources[index]) if references else ("", "")
        samples.append(Sample(row_id, name, text, source, Path(name), bare=True))
    if not samples:
        raise InputError(f"{split_list} has no rows.")
    if len({sample.id for sample in samples}) < len(samples):
        raise InputError(f"{split_list} repeats a name and also has it as NAME#N. Rename that one.")
    return samples


def _formulas(path: Path | None) -> list[str]:
    # Every scorer trims a final CR, so a copy saved with CRLF is the same data.
    return [record.rstrip("\r") for record in read_records(path)] if path else []


def _entry(words: list[str], where: str) -> tuple[str, int]:
    match words:
        case [name, index] if _INDEX.fullmatch(index):
            return name, int(index)
        case [index, stem, _render_type] if _INDEX.fullmatch(index):
            return f"{stem}.png", int(index)
    found = " ".join(words)[:80]
    raise InputError(f"{where}: expected `NAME.png INDEX` or `INDEX NAME TYPE`, found {found!r}.")
