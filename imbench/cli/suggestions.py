"""An error about a table's columns or images ends with a command that mends it.

The command is only ever shown: the user decides whether the guess is right.
"""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from imbench.benchmark.job import Job
from imbench.benchmark.predictions.files import read_predictions
from imbench.errors import InputError
from imbench.formats.nested import first_column, plain
from imbench.formats.rows import ColumnError, Columns, is_ours, name_columns, spelling
from imbench.manifests.images.finding import NoImagesError

_UNKNOWN = "NAME"
_MOST_ERRORS = 6
# Words in a column's name that suggest one of ours. The first key that fits takes the column.
_WORDS = {
    "id": "id uid uuid key index idx no",
    "image": "image img picture pic photo scan file filename path screenshot png jpg",
    "prediction": "pred predicted prediction extracted output out response hyp ocr model result",
    "reference": "gt truth gold ref reference expected target label answer solution correct true",
}
_FORMULA_WORDS = frozenset({"latex", "tex", "formula", "equation", "math", "transcription"})


def command_to_try(job: Job, error: InputError, predictions: Path | None) -> str:
    """Add options to the job's command, and read its files with them, until nothing is lacking."""
    words, tables = shlex.split(job.command), job.tables
    for _ in range(_MOST_ERRORS):
        if isinstance(error, NoImagesError):
            return shlex.join([*_without(words, "--images"), "--images", str(error.folder)])
        if not isinstance(error, ColumnError):
            break
        guesses = _guess_columns(error, tables.columns, reads_predictions=bool(predictions))
        new = [pair for pair in guesses.items() if pair not in tables.columns]
        # A name that the table lacks was mistyped, unless the other of two tables may have it.
        replaced = guesses.keys() - ({"id", "image"} if predictions else set())
        columns = (*(pair for pair in tables.columns if pair[0] not in replaced), *new)
        words = _without(words, "--column")
        words += [word for key, name in columns for word in ("--column", f"{key}={name}")]
        if not new or _UNKNOWN in guesses.values():
            break
        tables = replace(tables, columns=columns)
        try:
            dataset = job.load_with(tables, need_images=predictions is None)
            if predictions and predictions.is_file() and not job.pages:
                read_predictions(predictions, dataset, tables)
        except InputError as next_error:
            error = next_error
        else:
            break
    return shlex.join(words)


def _without(words: list[str], option: str) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if option not in (before, word.partition("=")[0])]


def _guess_columns(
    error: ColumnError, given: Columns, *, reads_predictions: bool
) -> dict[str, str]:
    cells = ((name, plain(error.cells.get(spelling(name)))) for name in error.header)
    header = tuple(path for name, cell in cells for path in _paths_into(name, cell))
    named = name_columns(header, given)
    keys = {key: signs for key, signs in _WORDS.items() if reads_predictions or key != "prediction"}
    present = {name for name, _ in named}
    guesses: dict[str, str] = {}
    others = []
    for column in (header[place] for name, place in named if name not in _WORDS):
        words = _words_of(column)
        key = next((key for key, signs in keys.items() if words & set(signs.split())), None)
        if key and key not in present and key not in guesses:
            guesses[key] = column
        elif not key and column and not is_ours(spelling(column)):
            others.append(column)
    formulas = [column for column in others if _words_of(column) & _FORMULA_WORDS]
    # An image's name serves as the id.
    if error.column in _WORDS and not (error.column == "id" and "image" in guesses):
        fits = [one for one in others if one not in formulas] if error.column == "id" else formulas
        fits = fits or others
        guesses.setdefault(error.column, fits[0] if len(fits) == 1 else _UNKNOWN)
    return guesses


def _paths_into(path: str, value: object) -> list[str]:
    """List the paths to the texts in a nested cell. Of a list, only the first item is tried."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return _paths_into(f"{path}[0]", value[0])
    if not isinstance(value, dict) or not first_column(path):
        return [path]
    keys = filter(str.isidentifier, map(str, value))
    return [inner for key in keys for inner in _paths_into(f"{path}.{key}", value.get(key))]


def _words_of(column: str) -> set[str]:
    """`ImageID` has the words `image` and `id`. `LaTeX` is one word too."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub("(?i)latex", " latex ", column))
    return set(re.split(r"[\W_]+", apart.lower()))
