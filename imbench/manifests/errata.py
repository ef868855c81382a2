"""Errata are corrections of a dataset's labels. They stand beside the dataset, which they leave."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from imbench.errors import InputError
from imbench.formats.memory_tables import Records, memory_table
from imbench.formats.reading import read_rows
from imbench.formats.rows import ColumnError, Row, row_unit
from imbench.latex.encoding import readable
from imbench.latex.tokens import MAX_CHARACTERS, unpaired
from imbench.manifests.dataset import Dataset, Sample
from imbench.manifests.digests import content_digest

_COLUMNS = (("prediction", "correction"),)
"""Under this name the table readers treat the column as a formula, and guard it as one."""
_NAMED = 10
_NEEDS = "Errata have the columns `id`, `reference` (the dataset's label) and `correction`."


@dataclass(frozen=True)
class Erratum:
    line: int
    reference: str
    """This is the label that was corrected."""
    correction: str


@dataclass(frozen=True)
class Errata:
    path: Path
    by_id: dict[str, Erratum]

    @cached_property
    def usable(self) -> dict[str, Erratum]:
        """A correction with an open group is no formula, and would make its row a certain miss."""
        return {name: one for name, one in self.by_id.items() if not unpaired(one.correction)}

    @property
    def unused(self) -> list[str]:
        """Name each erratum that is not usable, and say why."""
        return [
            f"{self._place(name)}: {unpaired(one.correction)}"
            for name, one in self.by_id.items()
            if name not in self.usable
        ]

    @property
    def digest(self) -> str:
        return content_digest((name, one.correction) for name, one in self.usable.items())

    def _place(self, name: str) -> str:
        return f"{row_unit(self.path)} {self.by_id[name].line}, {name!r:.200}"

    def require_fit(self, dataset: Dataset) -> None:
        """Refuse errata that were written for other rows, or for labels that have since changed."""
        labels = {readable(row.id): readable(row.reference) for row in dataset.samples}
        faults = []
        for name, erratum in self.by_id.items():
            place = self._place(name)
            if name not in labels:
                faults.append(f"{place}: no row has this id.")
            elif labels[name].split() != erratum.reference.split():
                faults.append(
                    f"{place}: the label has changed. It was `{erratum.reference:.200}`, "
                    f"and is `{labels[name]:.200}`."
                )
        if faults:
            more = [f"and {len(faults) - _NAMED:,} more."] if len(faults) > _NAMED else []
            raise InputError(
                f"{self.path} does not fit split {dataset.split!r} of {dataset.name}:\n  "
                + "\n  ".join([*faults[:_NAMED], *more])
                + "\nCheck --data and --split, or review those rows again, or delete their errata."
            )

    def corrected(self, samples: Sequence[Sample]) -> dict[int, Sample]:
        """Give each row that has an erratum as it should be, by its place among the rows."""
        found = ((i, row, self.usable.get(readable(row.id))) for i, row in enumerate(samples))
        return {
            i: replace(
                row,
                reference=erratum.correction,
                render_reference=erratum.correction,
                render_verbatim=False,
            )
            for i, row, erratum in found
            if erratum
        }


def load_errata(given: os.PathLike[str] | Records | None, encoding: str | None) -> Errata | None:
    """Read a file of errata, or a table in memory."""
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike):
        table = memory_table("errata", given, _COLUMNS)
        return _errata(table.rows(), table.path)
    path = Path(given)
    try:
        return _errata(read_rows(path, _COLUMNS, encoding=encoding), path)
    except ColumnError as error:  # Its advice is --column, which does not reach this file.
        raise InputError(f"{path} has no header that errata have. {_NEEDS}") from error


def _errata(rows: Iterable[Row], path: Path) -> Errata:
    by_id: dict[str, Erratum] = {}
    for row in rows:
        if not (row.has("id") and row.has(row.reference_column()) and row.own(_COLUMNS)):
            raise row.error(f"its columns are {row.listed_columns()}. {_NEEDS}")
        name, correction = readable(row.name() or ""), row.optional_text("prediction") or ""
        if not correction.strip():
            raise row.error(f"the `correction` of {name!r} is empty. Give one, or delete the row.")
        if len(correction) > MAX_CHARACTERS:
            raise row.error(f"the `correction` has more than {MAX_CHARACTERS:,} characters.")
        label = row.optional_text(row.reference_column()) or ""
        erratum = Erratum(row.line, readable(label), readable(correction).strip())
        first = by_id.setdefault(name, erratum)
        if replace(first, line=row.line) != erratum:
            raise row.error(
                f"{name!r} has another erratum in {row_unit(path)} {first.line}. Keep one of them."
            )
    if not by_id:
        raise InputError(f"{path} holds no errata. {_NEEDS}")
    return Errata(path, by_id)
