"""What a model made of one row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "truncated", "error", "timeout", "missing"]


@dataclass(frozen=True, slots=True)
class Prediction:
    id: str
    text: str
    """As the model wrote it. Empty unless the status is `ok` or `truncated`."""
    status: Status = "ok"
    seconds: float | None = None
    error: str = ""
    usage: Mapping[str, float] | None = None
    """What the row cost, such as tokens, in whatever units the adapter names."""

    @property
    def answered(self) -> bool:
        return self.status in ("ok", "truncated")

    @property
    def answer(self) -> str:
        """The text that is scored."""
        return self.text if self.answered else ""
