"""Reading the files that models and other tools leave their predictions in."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

from imbench.adapters.prediction import Prediction, Status
from imbench.errors import InputError
from imbench.latex.tokens import BLANKS
from imbench.manifests.records import read_records
from imbench.manifests.tables import TABLE_SUFFIXES, Row, read_captions, read_rows


@dataclass(frozen=True, slots=True)
class Entry:
    """One row of a prediction file, under the id that the file gives it."""

    prediction: Prediction
    line: int
    reference: str | None = None
    """The results file's own reference column, which the original token edit script reads."""
    well_formed: bool = True
    """False for a results line that the original scripts would skip."""


def read_predictions(path: Path) -> list[Entry]:
    if path.suffix.lower() in TABLE_SUFFIXES:
        entries = [table_entry(row) for row in read_rows(path)]
    elif any(line.count("\t") > 1 for line in read_records(path)):
        entries = list(_results(path))
    else:
        entries = [table_entry(row) for row in read_captions(path)]
    if not entries:
        raise InputError(f"{path} holds no predictions.")
    return entries


def table_entry(row: Row) -> Entry:
    name = row.text("id").strip()
    # A null prediction is a model that gave none; a row without the column is a wrong file.
    text = row.optional_text("prediction") if row.has("prediction") else row.text("prediction")
    status = (row.optional_text("status") or ("missing" if text is None else "ok")).strip().lower()
    if status not in get_args(Status):
        raise row.error(f"the status {status!r} is not one of {', '.join(get_args(Status))}.")
    error = row.optional_text("error") or ""
    return Entry(Prediction(name, text or "", cast(Status, status), _seconds(row), error), row.line)


def _seconds(row: Row) -> float | None:
    text = row.optional_text("seconds")
    if not text:
        return None
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise row.error(f"`seconds` is {text[:40]!r}, not a number of seconds.")


def _results(path: Path) -> Iterator[Entry]:
    """im2markup's results file: name, reference, prediction and two scores, between tabs."""
    for number, line in enumerate(read_records(path), 1):
        filled = line.strip(BLANKS).split("\t")
        if filled == [""]:
            continue
        fields = filled if len(filled) >= 3 else line.split("\t")[:3]
        if not 3 <= len(fields) <= 5 or not all(map(_is_score, fields[3:])):
            raise InputError(
                f"{path}, line {number}: expected a name, a reference, a prediction and two "
                f"scores between tabs, and found {_describe(fields)}. A formula that holds a tab "
                "needs a table instead: JSONL with `id` and `prediction`."
            )
        prediction = Prediction(fields[0].strip(BLANKS), fields[2])
        yield Entry(prediction, number, fields[1], well_formed=len(filled) == 5)


def _is_score(field: str) -> bool:
    try:
        float(field.replace(",", ".") or 0)
    except ValueError:
        return False
    return True


def _describe(fields: list[str]) -> str:
    if 3 <= len(fields) <= 5:
        return f"{next(f for f in fields[3:] if not _is_score(f))[:40]!r} for a score"
    return "no tab" if len(fields) == 1 else f"{len(fields)} fields"
