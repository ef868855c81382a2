"""Read files and folders of predictions, with their confidences and candidates."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, cast, get_args

from imbench.adapters.prediction import MAX_CANDIDATES, Candidate, Prediction, Status
from imbench.benchmark.store import run_folder
from imbench.errors import InputError, WholePagesError
from imbench.formats.ambiguity import unambiguous
from imbench.formats.nested import LOST_BACKSLASH, plain
from imbench.formats.pages import ADD_PAGES, are_pages, files_in, read_page
from imbench.formats.reading import TABLE_SUFFIXES, read_rows
from imbench.formats.rows import Columns, Row, meaning, row_unit, table_suffix
from imbench.formats.text_tables import RESULT_FIELDS
from imbench.latex.answers import find_answer
from imbench.latex.tokens import MAX_CHARACTERS
from imbench.manifests.dataset import Dataset, Sample
from imbench.manifests.describing import NO_OPTIONS, TableOptions
from imbench.manifests.digests import content_digest
from imbench.plurals import counted
from imbench.storage import real_path

TEXT_SUFFIXES = (".txt", ".md", ".mmd", ".markdown", ".tex", ".doctags")
PADDLEX_ENDING = "_res.json"

_STATUSES = get_args(Status)
_BY_HAND = "prediction by hand"
"""Label Studio's layout gives a task's last annotation under this name."""
_ONLY_LABELS = (
    "is also the data, and holds no predictions: its labels would be scored against themselves. "
    "Give the model's answers as --predictions."
)
_NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "none", "null")
# A model may explain one formula at some length.
_WORDS_OF_A_PAGE = 25


@dataclass(frozen=True, slots=True)
class Entry:
    """One row of a prediction file, under the id that the file gives it."""

    prediction: Prediction
    line: int
    reference: str | None = None
    """The results file's own reference column, which the original token edit script reads."""
    well_formed: bool = True
    """False for a results line that the original scripts would skip."""

    def named(self, name: str) -> "Entry":
        if name == self.prediction.id:
            return self
        return replace(self, prediction=replace(self.prediction, id=name))


def numbered(predictions: Iterable[Prediction]) -> list[Entry]:
    return [Entry(prediction, line) for line, prediction in enumerate(predictions, 1)]


def entries_digest(entries: Iterable[Entry]) -> str:
    """Give what stands for the model of predictions that are in no single file."""
    return content_digest((entry.prediction.id, entry.prediction.text) for entry in entries)


def read_predictions(
    path: Path, dataset: Dataset, options: TableOptions = NO_OPTIONS
) -> list[Entry]:
    """Read the file's rows. Where it gives no names, they take the dataset's ids in order."""
    ids = {key for sample in dataset.samples for key in (sample.id, sample.name)}
    ids |= {name.rpartition(".")[0] for name in ids}
    rows = read_rows(path, options.columns, ids, options.encoding)
    return table_entries(rows, path, dataset, options)


def table_entries(
    rows: Iterable[Row], path: Path, dataset: Dataset, options: TableOptions
) -> list[Entry]:
    """Make entries of a table's rows, whether they come from a file or from memory."""
    entries: list[Entry] = []
    by_hand: list[Entry] = []
    labels: list[str] = []
    is_data = real_path(path) == dataset.labels
    for row in unambiguous(rows, "prediction"):
        if not entries:
            own = row.own(options.columns)
            require_columns(options, (*own, *dataset.columns), dataset.name, path)
            if row.has("id suffix") and dataset.samples[0].crop:
                raise InputError(
                    f"{path} holds OmniDocBench's matched pairs, which are not the cropped "
                    f"formulas of {dataset.name}. Give the same file as --data too."
                )
        row.require(own)
        if not row.value("is surplus"):
            entries.append(entry := table_entry(row))
            if is_data and _is_its_own_label(row):
                raise InputError(f"{path} {_ONLY_LABELS}")
            if not (entry.prediction.id or is_data):
                labels.append(_own_label(row, dataset.samples[len(entries) - 1 : len(entries)]))
            if entry.prediction.status == "missing" and row.has(_BY_HAND):
                by_hand.append(Entry(Prediction(entry.prediction.id, row.text(_BY_HAND)), row.line))
    # Annotations are scored only where no model answered, and never against themselves.
    if len(by_hand) == len(entries):
        entries = [] if is_data else by_hand
    if not entries:
        raise InputError(f"{path} holds no predictions.")
    if (name := dict(own).get("prediction")) and all(
        e.prediction.status == "missing" for e in entries
    ):
        raise InputError(f"--column prediction={name}: no row of {path} has a value there.")
    _refuse_pages(path, entries, dataset)
    unnamed = [entry for entry in entries if not entry.prediction.id]
    if len(unnamed) == len(entries):
        entries = _in_order(path, entries, dataset)
        _require_same_order(path, labels, dataset)
    elif unnamed:
        place = f"{path}, {row_unit(path)} {unnamed[0].line}"
        raise InputError(f"{place}: some rows have an `id` and some have none. Give every row one.")
    return entries


def _is_its_own_label(row: Row) -> bool:
    """A chat's label looks like an answer. A plain table may be scored against itself."""
    if row.has("reference") or not row.is_chat:
        return False
    return not row.has("prediction") or row.source("prediction") == row.source("formula")


def _own_label(row: Row, in_place: Sequence[Sample]) -> str:
    """Give the reference beside a prediction. A list of references is not compared."""
    given = plain(row.value(row.reference_column())) if row.has("prediction") else None
    if not isinstance(given, str):
        return ""
    # An unknown column may hold ids, so pairing by order needs every reference to agree.
    if row.has_unknown_column() and any(_bare(one.reference) != _bare(given) for one in in_place):
        raise row.lacks("id")
    return given


def _require_same_order(path: Path, labels: Sequence[str], dataset: Dataset) -> None:
    """Refuse a file if most of the references that it shares with the data are in other rows."""
    pairs = zip(labels, dataset.samples, strict=False)
    texts = [(_bare(label), _bare(sample.reference)) for label, sample in pairs if label]
    known = {expected for _, expected in texts}
    in_place = [given == expected for given, expected in texts if given in known]
    if 2 * sum(in_place) < len(in_place):
        raise InputError(
            f"{path} has no ids, and its references are in another order than those of "
            f"{dataset.name}. Give each row its id, or give this file as --data too."
        )


def _bare(label: str) -> str:
    return "".join(find_answer(label).formula.split())


def require_columns(options: TableOptions, found: Columns, *files: object) -> None:
    """Refuse a `--column` that none of the job's files has."""
    for key, name in options.columns:
        if (key, name) not in found:
            where = " or in ".join(dict.fromkeys(map(str, files)))
            raise InputError(f"--column {key}={name}: there is no column {name!r} in {where}.")


def control_character_notes(predictions: Sequence[Prediction]) -> list[str]:
    ids = [row.id for row in predictions if LOST_BACKSLASH.search(row.text)]
    note = (
        f"Predictions with a control character, as JSON makes of `\\b` or `\\f`: {len(ids):,} "
        f"({', '.join(ids[:5])}). If LaTeX was meant, double its backslashes in the file."
    )
    return [note] if ids else []


def table_entry(row: Row) -> Entry:
    # Beside an unknown column, which may be the model's, `formula` is as likely the reference.
    alone = row.has("formula") and not (row.has("prediction") or row.has_unknown_column())
    # So is a chat's own `label`, which wins over the assistant's turn.
    alone &= not (row.is_chat and "formula" in map(meaning, row.header))
    column = "formula" if alone else "prediction"
    # A null prediction is a model that gave none; a row without the column is a wrong file.
    text = row.optional_text(column) if row.has(column) else row.text(column)
    given = (row.optional_text("status") or "").strip().lower()
    status = given or ("missing" if text is None else "ok")
    if status not in _STATUSES:
        raise row.error(
            f"the status {status!r} is not one of {', '.join(_STATUSES)}. If the column means "
            "something else, rename it."
        )
    name, error = row.name() or "", row.optional_text("error") or ""
    prediction = Prediction(
        name,
        text or "",
        cast(Status, status),
        _finite_number(row, "seconds", "a number of seconds", least=0),
        error,
        candidates=_candidates(row),
        confidence=_finite_number(row, "confidence", "a number, higher where the model is surer"),
    )
    if fields := row.value(RESULT_FIELDS):
        return Entry(prediction, row.line, row.text("reference"), well_formed=fields == 5)
    return Entry(prediction, row.line)


def _in_order(path: Path, entries: Sequence[Entry], dataset: Dataset) -> list[Entry]:
    rows = len(dataset.samples)
    # Blank lines after the last row's are an editor's.
    count = max((n for n, entry in enumerate(entries, 1) if entry.prediction.text), default=0)
    if count > rows or len(entries) < rows:
        given = counted(count if count > rows else len(entries), "prediction")
        raise InputError(
            f"{path} has {given} and no ids, and split {dataset.split!r} of {dataset.name} has "
            f"{counted(rows, 'row')}. Give one prediction for each row, in the dataset's order, "
            "or put its id and a tab before each."
        )
    return [entry.named(sample.id) for entry, sample in zip(entries, dataset.samples, strict=False)]


def _finite_number(row: Row, column: str, wanted: str, least: float = -math.inf) -> float | None:
    with suppress(ValueError):
        number = _number(row.value(column))
        if number is None or (math.isfinite(number) and number >= least):
            return number
    raise row.error(f"`{column}` is {row.value(column)!r:.40}. Give {wanted}, or leave it empty.")


def _number(cell: object) -> float | None:
    """Read a number, also as a spreadsheet shows it, or raise ValueError."""
    if cell is None or (text := str(cell).strip().lower()) in _NO_VALUE:
        return None
    return float(re.sub(r"\s*%$", "e-2", text.replace(",", ".").replace("\u2212", "-")))


def _candidates(row: Row) -> list[Candidate] | None:
    cell = row.value("candidates")
    if cell is None or (isinstance(cell, str) and cell.strip().lower() in (*_NO_VALUE, "[]")):
        return None
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        if isinstance(listed := plain(cell), list):
            return list(map(_candidate, listed[:MAX_CANDIDATES])) or None
    raise row.error(
        f"`candidates` is {cell!r:.60}. Give a list, best first, such as "
        '["x", "y"] or [{"text": "x", "score": -0.1}].'
    )


def _candidate(item: object) -> Candidate:
    fields: dict[str, Any] = item if isinstance(item, dict) else {"text": item}
    # This raises unless it is text that can be stored, which half a surrogate pair cannot.
    str.encode(fields["text"], "utf-8", "surrogateescape")
    score = _number(fields.get("score"))
    finite = score is not None and math.isfinite(score)
    return {"text": fields["text"][:MAX_CHARACTERS], "score": score if finite else None}


def is_run(path: Path) -> bool:
    """Tell a run's folder from a file or a folder of predictions.

    A folder that is neither counts as a run, and loading it says what it lacks.
    """
    return path.is_dir() and ((path / run_folder.RECORD).exists() or not any(_files(path)))


def only_table(folder: Path) -> Path | None:
    """Return the table of predictions, if that is all that an unpacked archive holds."""
    files = list(islice(files_in(folder, ("",)), 2))
    return files[0] if len(files) == 1 and table_suffix(files[0]) in TABLE_SUFFIXES else None


def read_folder(folder: Path, dataset: Dataset, encoding: str | None) -> list[Entry]:
    """Read each file whole, as the prediction for the row or the image that it is named after."""
    files = sorted(_files(folder))
    if results := [path for path in files if path.name.endswith(PADDLEX_ENDING)]:
        return [table_entry(row) for path in results for row in read_rows(path, encoding=encoding)]
    if set(map(real_path, {path.parent for path in files})) == {dataset.labels}:
        raise InputError(f"{folder} {_ONLY_LABELS}")
    suffixes = _image_suffixes(files, dataset)
    # Folders matter only where they tell two files, or two images, apart.
    images = [row.image.stem for row in dataset.samples if row.image]
    flat = suffixes and all(len(set(s)) == len(s) for s in (images, [p.stem for p in files]))
    entries: dict[str, Entry] = {}
    for path in files:
        name = path.stem if flat else path.relative_to(folder).with_suffix("").as_posix()
        name += suffixes.get(path.stem, "")
        # BTTR and CoMER start each file with a line `%ID`, which is no part of the prediction.
        text = read_page(path, encoding).removeprefix(f"%{path.stem}\n")
        entry = entries.setdefault(name, Entry(Prediction(name, text), len(entries) + 1))
        if entry.prediction.text != text:
            raise InputError(
                f"{path} differs from a file beside it that has the same name and another "
                "ending. Keep one file for each image."
            )
    _refuse_pages(folder, list(entries.values()), dataset)
    return list(entries.values())


def _files(folder: Path) -> Iterator[Path]:
    return files_in(folder, (*TEXT_SUFFIXES, PADDLEX_ENDING))


def _refuse_pages(path: Path, entries: Sequence[Entry], dataset: Dataset) -> None:
    """Stop a job on single formulas if its predictions are plainly those of whole pages."""
    if dataset.pages:
        return
    cropped = [row.image for row in dataset.samples if row.crop and row.image]
    pages = {name for image in cropped for name in (image.name, image.stem)}
    if any(entry.prediction.id in pages for entry in entries):
        raise WholePagesError(
            f"{path} has a prediction for each page, and the rows of {dataset.name} are formulas "
            f"cropped from them. {ADD_PAGES}"
        )
    if are_pages((entry.prediction.text for entry in entries), least_words=_WORDS_OF_A_PAGE):
        raise WholePagesError(f"The predictions in {path} are whole pages. {ADD_PAGES}")


def _image_suffixes(files: list[Path], dataset: Dataset) -> dict[str, str]:
    """Give each image's ending by its stem, if the files are named after images and not ids.

    All the files decide, because the row with id 1 may have the image 0.png.
    """
    suffixes = {row.image.stem: row.image.suffix for row in dataset.samples if row.image}
    stems = {path.stem for path in files}
    by_id = stems.intersection(row.name for row in dataset.samples)
    return suffixes if len(stems.intersection(suffixes)) > len(by_id) else {}
