"""The folder that a run lives in. It is recorded before it starts, and journalled as it goes."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from imbench.adapters.prediction import Prediction
from imbench.benchmark.prediction_files import Entry, table_entry
from imbench.errors import InputError
from imbench.latex.text import readable
from imbench.manifests.tables import read_rows
from imbench.storage import replacing

FORMAT = 1
RECORD = "run.json"
PREDICTIONS = "predictions.jsonl"
SUMMARY = "summary.json"
"""Written last, so a run is finished exactly when this exists."""
SAMPLES = "samples.parquet"
PICTURES = "pictures.parquet"
REPORT = "report.html"
WORKER = "worker.json"
MODEL_LOG = "model.log"
_LOCK = ".lock"


def default_folder(label: str, identity: Mapping[str, str]) -> Path:
    """Under `runs`: the same command's unfinished folder if there is one, else a new one."""
    stem = "".join(c if c.isalnum() or c in "._" else "-" for c in readable(label))[:60]
    stem += "-" + hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:6]
    names = (f"{stem}-{n}" if n > 1 else stem for n in itertools.count(1))
    return next(Path("runs", name) for name in names if not Path("runs", name, SUMMARY).exists())


@contextmanager
def claim(folder: Path, identity: Mapping[str, str], inputs: Mapping[str, str]) -> Iterator[None]:
    """Hold a new or unfinished run. `identity` is what must stay the same for it to continue."""
    _require_usable(folder, identity)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Choose another --out.") from None
    with lock:
        _require_usable(folder, identity)
        write_json(folder / RECORD, {"format": FORMAT, "identity": identity, "inputs": inputs})
        yield


def _require_usable(folder: Path, identity: Mapping[str, str]) -> None:
    if (folder / SUMMARY).exists():
        raise InputError(f"{folder} holds a finished run, which is kept. Choose another --out.")
    if (folder / RECORD).exists():
        before = read_json(folder / RECORD).get("identity", {})
        if changed := [
            key for key in {**identity, **before} if before.get(key) != identity.get(key)
        ]:
            raise InputError(
                f"{folder} holds an unfinished run that cannot continue, because these changed: "
                f"{', '.join(changed)}. Restore them, or choose another --out."
            )
    elif folder.exists() and not (folder.is_dir() and all(map(_is_ours, folder.iterdir()))):
        raise InputError(f"{folder} exists and is not a run. Choose a new or empty --out.")


def _is_ours(path: Path) -> bool:
    return path.name == _LOCK or path.name.startswith(f".{RECORD}.")


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="ascii")


def read_json(path: Path) -> dict[str, Any]:
    """One of a run's JSON files, if this version of imbench can read it."""
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise InputError(f"{path} was not written by imbench: it has no `format`.")
    if content["format"] > FORMAT:
        raise InputError(
            f"{path} has format {content['format']}, and this imbench reads up to {FORMAT}. "
            "Upgrade imbench."
        )
    return content


def read_journal(folder: Path) -> list[Entry]:
    """The predictions so far. A last line that a crash tore is cut off, to be predicted again."""
    path = folder / PREDICTIONS
    if not path.exists():
        return []
    os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
    return [table_entry(row) for row in read_rows(path)]


def append_predictions(folder: Path, predictions: Iterable[Prediction]) -> None:
    """Each line reaches the operating system before the next prediction is asked for."""
    with (folder / PREDICTIONS).open("a", encoding="ascii", buffering=1) as journal:
        journal.writelines(map(_line, predictions))


def write_predictions(folder: Path, predictions: Iterable[Prediction]) -> None:
    with replacing(folder / PREDICTIONS) as scratch:
        scratch.write_text("".join(map(_line, predictions)), encoding="ascii")


def _line(row: Prediction) -> str:
    line = {"id": row.id, "prediction": row.text, "status": row.status, "seconds": row.seconds}
    return json.dumps({**line, "error": row.error} if row.error else line) + "\n"
