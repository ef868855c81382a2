"""The figures that a protocol's original scripts would print."""

from collections.abc import Collection
from dataclasses import dataclass, field


@dataclass
class Original:
    values: dict[str, float] = field(default_factory=dict)
    """Percentages. A metric on which the scripts would crash is absent."""
    rows: dict[str, int] = field(default_factory=dict)
    """How many rows each value counts."""

    def add(self, name: str, earned: float, possible: float, rows: int) -> None:
        if possible:
            self.values[name], self.rows[name] = 100 * earned / possible, rows

    def only(self, names: Collection[str]) -> "Original":
        kept = [name for name in self.values if name in names]
        return Original({n: self.values[n] for n in kept}, {n: self.rows[n] for n in kept})
