"""Giving each row of the dataset its prediction, and accounting for every row of the file."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from imbench.adapters.prediction import Prediction
from imbench.benchmark.predictions.files import Entry
from imbench.errors import InputError
from imbench.formats.rows import IMAGE_SUFFIX, row_unit
from imbench.manifests.dataset import Dataset
from imbench.manifests.unicode_names import composed

_DEEPEST = 16
"""How many folders of a name are compared."""

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Matched:
    predictions: list[Prediction]
    """One for each row of the dataset, in its order."""
    entries: Sequence[Entry]
    """The whole file, with names spelt as the dataset does, for the original scripts' figures."""
    repeated: list[str]
    unknown: list[str]


def match(dataset: Dataset, entries: Sequence[Entry], path: Path) -> Matched:
    spelt = _spellings(dataset, entries, path)
    renamed = [
        entry.named(spelt.get(entry.prediction.id, entry.prediction.id)) for entry in entries
    ]
    given: dict[str, list[Entry]] = {}
    for entry in renamed:
        given.setdefault(entry.prediction.id, []).append(entry)
    ids: dict[str, list[str]] = {}
    for sample in dataset.samples:
        ids.setdefault(sample.name, []).append(sample.id)

    first: dict[str, Entry] = {}
    repeated: list[str] = []
    for name, group in given.items():
        rows = ids.get(name, ())
        if len(rows) == len(group) > 1 and not any(row in given for row in rows if row != name):
            # The file repeats a name just as often as the dataset does.
            first.update(zip(rows, group, strict=True))
        else:
            _require_agreement(name, group, path)
            first[name] = group[0]
            repeated += [name] * (len(group) - 1)

    known = set(spelt.values())
    unknown = [name for name in given if name not in known]
    # A part of the dataset matches throughout, and so does a whole of which the dataset is a part.
    if 2 * len(known) < min(len(given), len(ids)):
        absent = next(name for name in ids if name not in known)
        few = f"Only {len(known):,} of the {len(given):,} ids in {path} are"
        remedy = (
            "name each file as its id"
            if path.is_dir()
            else "name the column of ids with --column id=NAME"
        )
        raise InputError(
            f"{few if known else f'No id in {path} is'} in split {dataset.split!r} of "
            f"{dataset.name}. The file has {unknown[0][:200]!r}, and the dataset has "
            f"{absent[:200]!r}. Check --data and --split, or {remedy}."
        )
    predictions = []
    for sample in dataset.samples:
        found = first.get(sample.id) or first.get(sample.name)
        prediction = found.prediction if found else Prediction(sample.id, "", "missing")
        predictions.append(
            prediction if prediction.id == sample.id else replace(prediction, id=sample.id)
        )
    return Matched(predictions, renamed, repeated, unknown)


def _require_agreement(name: str, group: Sequence[Entry], path: Path) -> None:
    for entry in group[1:]:
        earlier, later = group[0].prediction, entry.prediction
        if (earlier.text, earlier.status) != (later.text, later.status):
            raise InputError(
                f"{path}, {row_unit(path)}s {group[0].line} and {entry.line}: two different "
                f"predictions for {name!r}. Keep one of them."
            )


def _spellings(dataset: Dataset, entries: Sequence[Entry], path: Path) -> dict[str, str]:
    """For each id of the file that means a row, the dataset's id or name for that row."""
    keys = dict.fromkeys(key for sample in dataset.samples for key in (sample.id, sample.name))
    spelt = {entry.prediction.id: entry.prediction.id for entry in entries}
    others = [entry for entry in entries if entry.prediction.id not in keys]
    if not others:
        return spelt
    spelt = {name: name for name in spelt if name in keys}
    images = [(row.image.as_posix(), row.name) for row in dataset.samples if row.image]
    # An image's file name goes before a bare id: the row with id 1 may have the image 0.png.
    indexes = [
        _Index(((key, key) for key in keys), extension=True),
        _Index(images, extension=True),
        _Index(((key, key) for key in keys), extension=False),
    ]
    # A workbook makes the number 7 of the id 007.
    numbers: dict[str, list[str]] = {}
    if ".xlsx" in (path.suffix.lower(), Path(dataset.name).suffix.lower()):
        for key in filter(str.isdigit, keys):
            numbers.setdefault(key.lstrip("0"), []).append(key)
    exact = set(spelt)
    if not (exact or any(index.find(one.prediction.id) for one in others for index in indexes)):
        # An image with a number for its name is left out, since the file may count its rows.
        named = (pair for pair in images if not Path(pair[0]).stem.isdigit())
        indexes = [_Index((*zip(keys, keys, strict=True), *named), extension=False, any_case=True)]
    for entry in others:
        name = entry.prediction.id
        fits = next(filter(None, (index.find(name) for index in indexes)), ())
        fits = fits or numbers.get(name.lstrip("0"), ())
        if len(fits) > 1:
            one, other, *_ = fits
            raise InputError(
                f"{path}, {row_unit(path)} {entry.line}: {name!r} could be {one!r} or {other!r} "
                f"of {dataset.name}. Write the id as the dataset does."
            )
        spelt.update((name, key) for key in fits if key not in exact)
    return spelt


class _Index:
    """Finds the rows whose name is a given one, with more or fewer folders before it."""

    def __init__(
        self, names: Iterable[tuple[str, str]], *, extension: bool, any_case: bool = False
    ) -> None:
        self._extension, self._any_case = extension, any_case
        self._whole: dict[Parts, dict[str, None]] = {}
        self._endings: dict[Parts, dict[str, None]] = {}
        for name, key in names:
            parts = self._parts(name)
            self._whole.setdefault(parts, {})[key] = None
            for start in range(1, len(parts)):
                self._endings.setdefault(parts[start:], {})[key] = None

    def find(self, name: str) -> Collection[str]:
        parts = self._parts(name)
        shorter = (self._whole.get(parts[start:]) for start in range(1, len(parts)))
        return self._whole.get(parts) or self._endings.get(parts) or next(filter(None, shorter), ())

    def _parts(self, name: str) -> Parts:
        name = name.casefold() if self._any_case else name
        name = IMAGE_SUFFIX.sub(lambda end: end[0].lower() if self._extension else "", name)
        parts = composed(name).replace("\\", "/").split("/")[-_DEEPEST:]
        return tuple(part for part in parts if part not in ("", ".", ".."))
