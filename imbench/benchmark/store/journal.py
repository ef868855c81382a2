"""The journal is `predictions.jsonl`, which grows by a line as each row is answered."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from imbench.adapters.prediction import Candidate, Prediction, Status
from imbench.benchmark.store.run_folder import PREDICTIONS
from imbench.errors import InputError
from imbench.formats.typed import Count, Finite, Record, from_plain, to_plain
from imbench.storage import replacing


class JournalLine(Record, frozen=True):
    id: str
    prediction: str
    status: Status
    seconds: Finite | None
    error: str = ""
    usage: dict[str, Finite | int] | None = None
    image_size: tuple[Count, Count] | None = None
    attention: str | None = None
    confidence: Finite | None = None
    candidates: list[Candidate] | None = None


def read_journal(folder: Path) -> list[Prediction]:
    path, predictions = folder / PREDICTIONS, []
    with path.open("rb") as journal:
        for number, text in enumerate(journal, 1):
            where = f"{path}, line {number}: this is not a line that imbench wrote"
            try:
                line = from_plain(json.loads(text), JournalLine, where)
            except InputError as error:
                raise InputError(f"{error} Delete it.") from None
            except (ValueError, RecursionError):
                raise InputError(f"{where}: it is not JSON. Delete it.") from None
            fields = line.id, line.prediction, line.status, line.seconds, line.error, line.usage
            extras = line.image_size, line.candidates, line.attention, line.confidence
            predictions.append(Prediction(*fields, *extras))
    return predictions


def reopen_journal(folder: Path) -> list[Prediction]:
    """Return the predictions so far. A last line that a crash tore is cut off, to be redone."""
    path = folder / PREDICTIONS
    path.touch()
    os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
    return read_journal(folder)


def append_predictions(folder: Path, predictions: Iterable[Prediction]) -> None:
    """Each line reaches the operating system before the next prediction is asked for."""
    with (folder / PREDICTIONS).open("a", encoding="ascii", buffering=1) as journal:
        journal.writelines(map(_line, predictions))


def write_predictions(folder: Path, predictions: Iterable[Prediction]) -> None:
    with replacing(folder / PREDICTIONS) as scratch, scratch.open("w", encoding="ascii") as journal:
        journal.writelines(map(_line, predictions))


def _line(row: Prediction) -> str:
    usage = dict(row.usage) if row.usage else None
    fields = row.id, row.text, row.status, row.seconds, row.error, usage, row.image_size
    line = JournalLine(*fields, row.attention, row.confidence, list(row.candidates or ()) or None)
    return json.dumps(to_plain(line)) + "\n"
