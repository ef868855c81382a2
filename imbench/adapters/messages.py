"""These are the messages between a host and `worker.py`, which itself has only plain dicts."""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from imbench.adapters.prediction import Candidate, Prediction, Status
from imbench.adapters.reads import Reads
from imbench.formats.typed import Count, Finite, Record, from_plain

FailureKind = Literal["exception", "memory", "disk", "fatal", "crash", "timeout"]
Touched = tuple[str, str]
"""How the model used a path (read, wrote, listed, looked, link or unseen), and the path."""


class CallError(Exception):
    """The worker gave no results for a request."""

    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class LoadRequest(Record, frozen=True):
    adapter: str
    device: str | None
    seed: int
    attention: bool
    options: dict[str, str]
    watch: bool
    """Whether to note what the model reads. A built-in model's files are known beforehand."""
    longest: int
    """A result is cut to this many characters."""
    folder: str | None
    """The worker moves to this folder first."""


class Environment(Record, frozen=True, kw_only=True):
    device: str | None
    """It is None for an adapter without `load`."""
    python: str
    libraries: dict[str, str]
    device_name: str | None = None


class LoadReply(Record, frozen=True):
    batched: bool
    info: Environment
    gpus: Count
    details: Any
    """This is whatever the adapter's `run_details` returned."""
    commit: Any
    touched: list[Touched]
    drew_random: bool
    """Loading drew random numbers, so another seed might have made another model."""
    reads: Reads | None = None
    """The worker's host makes this from `touched`."""


class BeginReply(Record, frozen=True):
    """The worker is seeded for another run."""


class ImageResult(Record, frozen=True):
    text: str = ""
    status: Status = "error"
    error: str = ""
    usage: dict[str, Finite | int] | None = None
    candidates: list[Candidate] | None = None
    attention: str | None = None
    confidence: Finite | None = None
    stop: str | None = None
    """An adapter gives this reason in place of a result, to stop the whole run."""

    def prediction(self, row_id: str, seconds: float) -> Prediction:
        return Prediction(
            row_id,
            self.text,
            self.status,
            seconds,
            self.error,
            self.usage,
            candidates=self.candidates,
            attention=self.attention,
            confidence=self.confidence,
        )


class PredictReply(Record, frozen=True):
    rows: list[ImageResult]
    seconds: Finite
    device_bytes: Count
    details: Any
    touched: Sequence[Touched] = ()
    reads: Reads | None = None


class Failure(Record, frozen=True):
    """This reply stands for the whole request."""

    kind: FailureKind
    error: str


Reply = TypeVar("Reply", LoadReply, BeginReply, PredictReply)


def read_reply(content: object, kind: type[Reply]) -> Reply:
    """Raise CallError for a worker's failure, and InputError for what is no reply at all."""
    if isinstance(content, dict) and "error" in content:
        failure = from_plain(content, Failure, "The worker's reply")
        raise CallError(failure.kind, failure.error)
    return from_plain(content, kind, "The worker's reply")
