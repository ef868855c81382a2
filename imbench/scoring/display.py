"""Every kind of result shows in a notebook, and gives its numbers to a tracker, in one way."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from imbench.latex.encoding import readable
from imbench.metrics.intervals import Interval


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def html(self) -> str:
        head = _tagged("caption", [self.caption]) + f"<tr>{_tagged('th', self.header)}</tr>"
        body = "".join(f"<tr>{_tagged('td', row)}</tr>" for row in self.rows)
        return f"<table>{head}{body}</table>"


class Displayed(ABC):
    """A result says what its numbers and its tables are, and gets the rest from here."""

    @abstractmethod
    def _numbers(self) -> Mapping[str, float]: ...

    @abstractmethod
    def _tables(self) -> Iterable[Table]: ...

    def flat(self, prefix: str = "") -> dict[str, float]:
        """Return plain numbers by name, for MLflow, W&B or TensorBoard."""
        return {prefix + name: value for name, value in self._numbers().items()}

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())


def interval_table(caption: str, scores: Mapping[str, Interval]) -> Table:
    rows = [(name, f"{score.value:.2f}", score.span) for name, score in scores.items()]
    return Table(caption, ("metric", "score, %", "95% interval"), rows)


def _tagged(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(readable(text))}</{tag}>" for text in texts)
