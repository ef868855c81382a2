"""These records say what a run is of and how its predictions were made.

They are `run.json`, `worker.json`, and the parts of `summary.json` that follow from those.
"""

from typing import Any

from msgspec import UNSET, UnsetType, field

from imbench.adapters.host import HostInfo
from imbench.adapters.reads import Reads
from imbench.formats.typed import Count, Finite, Record


class Inputs(Record, frozen=True, kw_only=True):
    data: str
    """This is a built-in name or an absolute path."""
    data_from_run: str | None = None
    """This is the same path, relative to the run's folder, in case the two move together."""
    split: str
    columns: dict[str, str] = field(default_factory=dict)
    encoding: str | None = None
    images: str | None = None
    """This is `--images`, as an absolute path."""
    images_from_run: str | None = None
    exact_names: bool = True
    """Runs of 0.3.0 and earlier found an image only by its exact name."""
    running: str = ""
    scoring: str = ""
    """These two digests tell a repeated `run` whether it asks for the same."""


class RunRecord(Record, frozen=True):
    """This is `run.json`."""

    format: int
    identity: dict[str, str]
    """All of this must stay the same for the run to continue."""
    inputs: Inputs


class Launch(HostInfo, frozen=True, kw_only=True):
    """The model is launched once for a run, and once more each time that the run continues."""

    started: str
    rows_before: Count
    rows: Count | None = None
    """A launch that was killed never wrote down its rows and its time."""
    seconds: Finite | None = None


class Retry(Record, frozen=True):
    started: str
    rows: dict[str, str]
    """This has each failed row's earlier status, by its id."""


class RepeatCheck(Record, frozen=True):
    rows: Count
    unstable: list[str]
    batch_dependent: list[str]


class WorkerRecord(Record, frozen=True):
    """This is `worker.json`."""

    format: int
    files: dict[str, Any]
    launches: list[Launch] = field(name="sittings")
    retries: list[Retry]
    repeat_check: RepeatCheck | None = None
    reads: Reads | None = None
    """Runs of 0.3.0 and earlier have only `files`."""


class ModelRecord(Record, frozen=True):
    """Predictions that were read from a file have only a name, a digest and what was declared."""

    name: str
    digest: str | None
    options: dict[str, str] | None = None
    seed: int | None = None
    """This is the seed that the model ran with, or the one that `score --seed` declared."""
    files: dict[str, Any] | None = None
    device: str | UnsetType | None = UNSET
    device_name: str | None = None
    python: str | None = None
    libraries: dict[str, str] | None = None
    details: Any = UNSET
    extra_data: str = ""
    input: str | None = None

    @property
    def reads(self) -> str:
        """Return `images` or `strokes`."""
        return self.input or "images"

    @property
    def hardware(self) -> str:
        """Return the most telling name of the device, or nothing if there was none."""
        return self.device_name or (self.device if isinstance(self.device, str) else "")


class RetryCount(Record, frozen=True):
    started: str
    rows: Count


class Inference(Record, frozen=True):
    rows_per_second: Finite | None
    peak_device_bytes: Count | None
    batch_size: Count
    workers: list[str | None]
    workers_lost: Count
    launches: Count = field(name="sittings")
    retries: list[RetryCount]
    repeat_check: RepeatCheck | None
    times_calls: bool = False
    """If this is not set, a row's `seconds` is only its share of the call that answered it."""

    @property
    def times_shares(self) -> bool:
        """Tell whether each row has its share of its batch's time, and not the whole wait."""
        return self.batch_size > 1 and not self.times_calls


class Provenance(Record, frozen=True):
    """A summary says this much of where its predictions came from."""

    model: ModelRecord
    partial: bool = False
    inference: Inference | None = None
    predicted_by: str | None = None
    """A run that is scored again keeps its first command here."""
