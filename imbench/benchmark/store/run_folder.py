"""A run lives in a folder. It is recorded before it starts, and journalled as it goes.

The journal is `predictions.jsonl`, which grows by a line as each row is answered.
"""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from imbench.adapters.prediction import Candidate, Prediction, Status
from imbench.benchmark.store.provenance import Inputs, RunRecord
from imbench.errors import InputError
from imbench.formats.typed import Count, Finite, Record, from_plain, to_plain
from imbench.latex.encoding import readable
from imbench.storage import read_bytes, replacing

T = TypeVar("T")

FORMAT = 1
MAX_JSON_BYTES = 64 << 20
RECORD = "run.json"
PREDICTIONS = "predictions.jsonl"
SUMMARY = "summary.json"
"""It is written last, so a run is finished exactly when this exists."""
SAMPLES = "samples.parquet"
PICTURES = "pictures.parquet"
PAGES = "pages.parquet"
REPORT = "report.html"
WORKER = "worker.json"
MODEL_LOG = "model.log"
_LOCK = ".lock"
_DAMAGED = "is damaged or was edited"
_RESTORE = "Restore it from its run."


def default_folder(label: str, identity: Mapping[str, str], *, finished_too: bool = False) -> Path:
    """Choose the same command's latest folder under `runs` if it can go on, else a new one."""
    stem = "".join(c if c.isalnum() or c in "._" else "-" for c in readable(label))[:60]
    stem += "-" + hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:6]
    folders = (Path("runs", f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
    latest = None
    while ((folder := next(folders)) / SUMMARY).exists():
        latest = folder
    return latest if latest and finished_too and not folder.exists() else folder


@contextmanager
def claim(
    folder: Path,
    identity: Mapping[str, str],
    inputs: Inputs,
    *,
    finished_too: bool = False,
) -> Iterator[None]:
    """Hold a new or unfinished run. `identity` is what must stay the same for it to continue."""
    require_usable(folder, identity, finished_too)
    with only_writer(folder / _LOCK, "run"):
        require_usable(folder, identity, finished_too)
        for torn in folder.glob(".*.part"):
            torn.unlink()
        write_json(folder / RECORD, RunRecord(FORMAT, dict(identity), inputs))
        yield


@contextmanager
def only_writer(lock: Path, kind: str) -> Iterator[None]:
    """Hold a folder's lock file, or refuse because another `kind` of job has it."""
    folder = lock.parent
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another {kind} is writing to {folder}. Choose another --out.") from None
    with held:
        yield


def changed_keys(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [key for key in {**now, **before} if before.get(key) != now.get(key)]


def reopen(folder: Path) -> None:
    """Make a finished run an unfinished one. Its summary is kept under a number."""
    if (folder / SUMMARY).exists():
        names = (folder / f"summary-{n}.json" for n in itertools.count(1))
        (folder / SUMMARY).rename(next(name for name in names if not name.exists()))


def require_usable(folder: Path, identity: Mapping[str, str], finished_too: bool = False) -> None:
    if (folder / SUMMARY).exists() and not finished_too:
        raise InputError(f"{folder} holds a finished run, which is kept. Choose another --out.")
    if (folder / RECORD).exists():
        before = read_json(folder / RECORD, RunRecord).identity
        if changed := changed_keys(before, identity):
            raise InputError(
                f"{folder} holds a run that cannot continue, because these changed: "
                f"{', '.join(changed)}. Restore them, or choose another --out."
            )
    elif folder.exists() and not (folder.is_dir() and all(map(_is_ours, folder.iterdir()))):
        raise InputError(f"{folder} exists and is not a run. Choose a new or empty --out.")


def is_unfinished(folder: Path) -> bool:
    """Tell whether a run was started here and has no summary yet. It may have written nothing."""
    if not folder.is_dir() or (folder / SUMMARY).exists():
        return False
    return (folder / RECORD).is_file() or all(map(_is_ours, folder.iterdir()))


def _is_ours(path: Path) -> bool:
    return path.name == _LOCK or path.name.startswith(f".{RECORD}.")


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def write_json(path: Path, record: object) -> None:
    text = json.dumps(to_plain(record), indent=1, allow_nan=False)
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="ascii")


def read_json(path: Path, kind: type[T]) -> T:
    """Read one of a run's JSON files, if this version of imbench can read it."""

    def refuse(word: str) -> None:
        raise damaged(path, f"it holds {word} for a number")

    try:
        content = json.loads(read_bytes(path, MAX_JSON_BYTES), parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise InputError(f"{path} was not written by imbench: it has no `format`.")
    if content["format"] > FORMAT:
        raise InputError(
            f"{path} has format {content['format']}, and this imbench reads up to {FORMAT}. "
            "Upgrade imbench."
        )
    try:
        return from_plain(content, kind, f"{path} {_DAMAGED}")
    except InputError as error:
        raise InputError(f"{error} {_RESTORE}") from None


def damaged(path: Path, fault: str) -> InputError:
    return InputError(f"{path} {_DAMAGED}: {fault}. {_RESTORE}")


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
