"""An error about a table's columns or images ends with a command that mends it.

The command is only ever shown: the user decides whether the guess is right.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from imbench.benchmark.job import Job
from imbench.benchmark.predictions.files import read_predictions
from imbench.benchmark.predictions.matching import match
from imbench.errors import InputError
from imbench.formats.nested import IMAGE_SUFFIX, first_column, plain
from imbench.formats.rows import ColumnError, Columns, meaning
from imbench.manifests.images.finding import NoImagesError
from imbench.storage import real_path

_UNKNOWN = "NAME"
_MOST_ERRORS = 6
# Words in a column's name that suggest one of ours. The first key that fits takes the column.
_WORDS = {
    "id": "id uid uuid key index idx no",
    "image": "image images img picture pic photo scan file filename path screenshot png jpg",
    "prediction": "pred predicted prediction predictions extracted generated output out response"
    " hyp ocr model result",
    "reference": "gt truth gold ref reference expected target label answer solution correct true",
}
_SIDES = ("reference", "prediction")
_FORMULA_WORDS = {"latex", "tex", "formula", "equation", "math", "transcription", "content"}
_NOTATION = re.compile(r"[\\^{=+$]")
_WORD = re.compile(r"[^\W\d_]{3}|^(?:no|ok)$", re.IGNORECASE)


def what_to_try(job: Job, error: InputError, predictions: Path | None) -> str:
    """Add options to the job's command, and read its files with them, until nothing is lacking."""
    fault: InputError | None = error
    words, columns = _without(shlex.split(job.command), "--column"), job.tables.columns
    for _ in range(_MOST_ERRORS):
        if not isinstance(fault, ColumnError):
            break
        guesses = _guess_columns(fault, columns, _sides(fault.row.path, job, predictions))
        if not (new := [pair for pair in guesses.items() if pair not in columns]):
            break
        # A name that the table lacks was mistyped, unless the other of two tables may have it.
        replaced = guesses.keys() - ({"id", "image"} if predictions else set())
        columns = (*(pair for pair in columns if pair[0] not in replaced), *new)
        if _UNKNOWN in guesses.values():
            break
        fault = _fault(job, columns, predictions)
    # Row numbers of one table mean nothing to the other, which may know only the images.
    no_ids = tuple(pair for pair in columns if pair[0] != "id")
    if fault and no_ids != columns and not _fault(job, no_ids, predictions):
        fault, columns = None, no_ids
    words += [word for key, name in columns for word in ("--column", f"{key}={name}")]
    if isinstance(fault, NoImagesError):
        words = [*_without(words, "--images"), "--images", str(fault.folder)]
    is_whole = all(name != _UNKNOWN for _, name in columns)
    return f"{'Try' if is_whole else f'Fill in {_UNKNOWN}'}:\n  {shlex.join(words)}"


def _fault(job: Job, columns: Columns, predictions: Path | None) -> InputError | None:
    """Give the error that these columns would lead to, if any."""
    tables = replace(job.tables, columns=columns)
    try:
        dataset = job.load_with(tables, need_images=predictions is None)
        if predictions and predictions.is_file() and not job.pages:
            match(dataset, read_predictions(predictions, dataset, tables), predictions)
    except InputError as error:
        return error
    return None


def _sides(table: Path, job: Job, predictions: Path | None) -> tuple[str, ...]:
    """Say which formulas the job takes from this table."""
    if not predictions or real_path(table) != real_path(predictions):
        return ("reference",)
    return _SIDES if real_path(Path(str(job.data))) == real_path(table) else ("prediction",)


def _without(words: list[str], option: str) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if option not in (before, word.partition("=")[0])]


def _guess_columns(error: ColumnError, given: Columns, sides: tuple[str, ...]) -> dict[str, str]:
    """Choose a column for each key that the row lacks, by the column's name and its cell."""
    row, keys = error.row, ("image", "id", *sides)
    written = [(name, plain(cell)) for name, cell in row.written if name in row.header]
    taken = {name: key for key, name in row.own(given) if key in keys}
    taken = {name: ours for name, _ in written if (ours := meaning(name))} | taken
    if len(sides) == 1:
        taken = {name: key for name, key in taken.items() if key != "formula"}
    present = {*taken.values(), *(key for key, _ in row.cells)} - {error.column}
    if "formula" in present and error.column != "reference":
        present.add("reference")
    free = {
        path: text
        for name, cell in written
        for path, text in _texts_in(name, cell)
        if path and path not in taken
    }
    guesses: dict[str, str] = {}
    for key in keys:
        fits = {path: fit for path in free if (fit := _fit(key, path, free[path])) is not None}
        if fits and key not in present:
            guesses[key] = max(fits, key=fits.__getitem__)
            del free[guesses[key]]
    if not guesses or (error.column in sides and error.column not in guesses):
        key = error.column if error.column in _WORDS else sides[-1]
        left = [path for path, text in free.items() if not IMAGE_SUFFIX.search(text)]
        left = [path for path in left if _NOTATION.search(free[path])] or left
        guesses[key] = left[0] if len(left) == 1 else _UNKNOWN
    return guesses


def _fit(key: str, column: str, cell: str) -> int | None:
    """Rate a column as this one of ours, higher for a better fit. None means that it is not."""
    words = _words_of(column)
    hits = {one: len(words & set(signs.split())) for one, signs in _WORDS.items()}
    if IMAGE_SUFFIX.search(cell):
        return 9 + hits[key] if key == "image" else None
    is_notation = bool(_NOTATION.search(cell))
    owner = next((one for one in _WORDS if hits[one] and (one in _SIDES or not is_notation)), None)
    if owner not in (key, None):
        return None
    if key not in _SIDES:
        return hits[key] or None
    evidence = 2 * bool(words & _FORMULA_WORDS) + 3 * hits[key] + 4 * is_notation
    # "Model: gpt" and "Correct: yes" say something about the row, and are not formulas.
    return evidence - 4 * bool(_WORD.search(cell) and not is_notation) if evidence else None


def _texts_in(path: str, value: object) -> Iterator[tuple[str, str]]:
    """Yield the texts in a cell with their paths. Of a chat, only the last turn and image count."""
    first = value[0] if isinstance(value, list) and value else value
    if first is not value and IMAGE_SUFFIX.search(str(first)):
        yield f"{path}[-1]", str(first)
    elif not (isinstance(first, dict) and first_column(path)):
        yield path, first.strip() if isinstance(first, str) else ""
    elif not isinstance(value, list):
        for key in filter(str.isidentifier, map(str, first)):
            yield from _texts_in(f"{path}.{key}", first.get(key))
    elif not {"role", "from"} & first.keys():
        yield from _texts_in(f"{path}[0]", first)
    elif value[1:] or first.get("role") == "assistant":
        yield from _texts_in(f"{path}[-1]", value[-1])


def _words_of(column: str) -> set[str]:
    """`ImageID` has the words `image` and `id`. `LaTeX` is one word too."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub("(?i)latex", " latex ", column))
    return set(re.split(r"[\W_]+", apart.lower()))
