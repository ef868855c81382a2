"""A finished run, read back from its folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imbench.benchmark.store import run_folder
from imbench.benchmark.store.samples_table import Columns, read_table
from imbench.errors import InputError

_REQUIRED = (
    *("n", "statuses", "ids", "headline", "metrics", "subsets", "original", "text"),
    *("dataset", "protocol", "model", "partial", "command", "latency", "usage", "training"),
)


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    summary: dict[str, Any]

    def data(self) -> str:
        """What `--data` was: a built-in name or an absolute path."""
        record = self.folder / run_folder.RECORD
        match run_folder.read_json(record):
            case {"inputs": {"data": str(data)}}:
                return data
        raise InputError(f"{record} does not name the run's data. Give --data.")

    def columns(self) -> Columns:
        return read_table(self.folder / run_folder.SAMPLES)

    def pictures(self) -> Columns:
        return read_table(self.folder / run_folder.PICTURES)


def load_run(folder: Path) -> StoredRun:
    if not (folder / run_folder.SUMMARY).is_file():
        if (folder / run_folder.RECORD).is_file():
            raise InputError(f"The run in {folder} is not finished. Give its command again.")
        raise InputError(f"{folder} is not a run's folder: it has no {run_folder.SUMMARY}.")
    return StoredRun(folder, read_summary(folder / run_folder.SUMMARY))


def read_summary(path: Path) -> dict[str, Any]:
    summary = run_folder.read_json(path)
    if absent := [key for key in _REQUIRED if key not in summary]:
        raise InputError(f"{path} is damaged: it has no `{absent[0]}`.")
    return summary
