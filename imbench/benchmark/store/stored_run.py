"""A finished run is read back from its folder."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from imbench.adapters import redaction
from imbench.benchmark.store import run_folder
from imbench.benchmark.store.provenance import Inputs, RunRecord
from imbench.benchmark.store.summary import Summary
from imbench.benchmark.store.tables import Columns, read_table
from imbench.errors import InputError
from imbench.manifests.describing import TableOptions
from imbench.manifests.sources.archives import opened
from imbench.plurals import counted

_TEXT_COLUMNS = (
    *("id", "subset", "status", "reference", "render_reference", "prediction"),
    *("reference_tokens", "prediction_tokens"),
)
_OTHER_COLUMNS = ("seconds", "image_width", "missed")


@dataclass(frozen=True, eq=False)
class StoredRun:
    folder: Path
    summary: Summary
    secrets: Sequence[str] = field(default=(), repr=False)
    """An earlier imbench left these in the run's files. They are hidden in all that is read."""
    archive: Path | None = None
    """If the run was read from an archive, `folder` is its unpacked copy in the cache."""

    def data(self) -> str:
        """Return what `--data` was: a built-in name, or a path that may have moved with the run."""
        inputs = self._inputs()
        return self._wherever_moved(inputs.data, inputs.data_from_run)

    def table_options(self) -> TableOptions:
        """Give the `--column`, `--encoding` and `--images` that its data was read with."""
        inputs = self._inputs()
        images = inputs.images and self._wherever_moved(inputs.images, inputs.images_from_run)
        columns = tuple(inputs.columns.items())
        return TableOptions(
            columns, inputs.encoding, Path(images) if images else None, inputs.exact_names
        )

    def _wherever_moved(self, place: str, from_run: str | None) -> str:
        if from_run and not Path(place).exists():
            moved = self.folder / from_run
            if self.archive:  # It stands where the folder would, but `..` cannot pass a file.
                moved = Path(os.path.normpath(self.archive.absolute() / from_run))
            if moved.exists():
                return str(moved)
        return place

    def _inputs(self) -> Inputs:
        return run_folder.read_json(self.folder / run_folder.RECORD, RunRecord).inputs

    def columns(self, rows: Sequence[int] | None = None) -> Columns:
        """Read the samples, or only these rows of them, which are in order."""
        path, n = self.folder / run_folder.SAMPLES, self.summary.n if rows is None else len(rows)
        columns = read_table(path, rows)
        for column in (*_TEXT_COLUMNS, *_OTHER_COLUMNS):
            if len(columns.get(column, ())) != n:
                raise run_folder.damaged(
                    path, f"it has no column {column!r} of {counted(n, 'row')}"
                )
            if column in _TEXT_COLUMNS and set(map(type, columns[column])) - {str}:
                raise run_folder.damaged(path, f"its column {column!r} is not all text")
        if self.secrets and "error" in columns:
            errors = [redaction.hide(error or "", self.secrets) for error in columns["error"]]
            return {**columns, "error": errors}
        return columns


def load_run(path: Path) -> StoredRun:
    """Load a run's folder, or an archive of it."""
    with opened(path) as folder:
        summary, secrets = _load_summary(folder)
    return StoredRun(folder, summary, secrets, None if folder == path else path)


def _load_summary(folder: Path) -> tuple[Summary, list[str]]:
    if not (folder / run_folder.SUMMARY).is_file():
        if (folder / run_folder.RECORD).is_file():
            raise InputError(f"The run in {folder} is not finished. Give its command again.")
        step = ""
        if folder.is_file():
            step = " For a file of predictions, `imbench score` makes one."
        elif inside := next(folder.glob(f"*/{run_folder.SUMMARY}"), None):
            step = f" It holds runs, such as {inside.parent}."
        raise InputError(f"{folder} is not a run's folder: it has no {run_folder.SUMMARY}.{step}")
    return _without_secrets(_read_summary(folder / run_folder.SUMMARY))


def read_summary(path: Path) -> Summary:
    return _without_secrets(_read_summary(path))[0]


def _without_secrets(summary: Summary) -> tuple[Summary, list[str]]:
    """Hide the keys that 0.3.0 and earlier wrote in clear, and list them."""
    model = summary.model
    secrets = redaction.secrets_in({"": [model.details], **(model.options or {})})
    model = replace(
        model,
        options=model.options and redaction.redact_options(model.options),
        details=redaction.redact_data(model.details, secrets),
    )
    if not secrets and model == summary.model:
        return summary, []

    def clean(command: str) -> str:
        with suppress(ValueError):
            words = shlex.split(command)
            if (hidden := [redaction.redact_argument(word, secrets) for word in words]) != words:
                return shlex.join(hidden)
        return redaction.redact_text(command, secrets)

    cleaned = replace(
        summary,
        model=model,
        command=clean(summary.command),
        predicted_by=summary.predicted_by and clean(summary.predicted_by),
        failures={redaction.hide(cause, secrets): ids for cause, ids in summary.failures.items()},
    )
    # A key may be too short to search for, and the run's report must still be written again.
    return cleaned, secrets or [redaction.REDACTED]


def _read_summary(path: Path) -> Summary:
    summary = run_folder.read_json(path, Summary)
    if fault := next(summary.contradictions(), None):
        raise run_folder.damaged(path, fault)
    return summary
