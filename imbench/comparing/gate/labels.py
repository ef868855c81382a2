"""Read a few labels for two unlabelled runs, and give the change in `tree_match` over all rows."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from imbench.comparing.disagreements import Disagreements
from imbench.comparing.gate.compared_runs import ROUNDING, Flips, Pairing
from imbench.errors import InputError
from imbench.formats.memory_tables import Records, memory_table
from imbench.formats.reading import read_rows
from imbench.formats.rows import IMAGE_SUFFIX, ColumnError, Row
from imbench.latex.text import readable
from imbench.metrics import few_labels
from imbench.metrics.intervals import formula_unit
from imbench.metrics.metric import Floats
from imbench.metrics.paired import paired_differences
from imbench.metrics.trees.metrics import TREE_MATCH

LabelTable = str | os.PathLike[str] | Records
_NEEDS = "Labels have the columns `id` and `reference`."


@dataclass(frozen=True)
class Labelling:
    """This says how far the labels go. Its names are those of `labels` in the JSON."""

    labelled: int
    """This many of the rows that differ have a label."""
    unlabelled: int
    out_of_order: int
    """This many labels count for their own rows, but are no part of the random sample."""
    unused: int
    """This many labels are for rows that do not differ."""
    low: float
    high: float
    """These bound the change, in points, that labelling every row would give, at 95%."""
    more_needed: int
    """About this many more labels would settle the gate. It is 0 if the gate is settled."""


def read_labels(given: LabelTable, ids: Sequence[str], *, partial: bool) -> dict[str, str]:
    """Read a file or a table in memory. A row with an empty reference has no label yet."""
    try:
        if isinstance(given, str | os.PathLike):
            return _labels(read_rows(Path(given), ids=set(ids)), ids, partial=partial)
        return _labels(memory_table("labels", given, ()).rows(), ids, partial=partial)
    except ColumnError as error:  # Its advice is --column, which does not reach this table.
        raise InputError(f"{str(error).partition(' Say which')[0]} {_NEEDS}") from error


def _labels(rows: Iterable[Row], ids: Sequence[str], *, partial: bool) -> dict[str, str]:
    # A table may name an image with its file's ending, and the run without it, or the reverse.
    stems = Counter(IMAGE_SUFFIX.sub("", name) for name in ids)
    known = {stem: name for name in ids if stems[stem := IMAGE_SUFFIX.sub("", name)] == 1}
    known |= {name: name for name in ids}
    labels: dict[str, str] = {}
    for row in rows:
        if not row.has(row.reference_column()):
            raise row.lacks("reference")
        if not (label := readable(row.optional_text(row.reference_column()) or "").strip()):
            continue
        if (written := row.name()) is None:
            raise row.error(f"it has no id. {_NEEDS}")
        name = known.get(readable(written)) or known.get(IMAGE_SUFFIX.sub("", readable(written)))
        if name is None and not partial:
            raise row.error(
                f"the runs have no row {written!r:.200}. Their ids are like {ids[0]!r:.200}. "
                "Correct the id, or delete the row."
            )
        if name is not None and labels.setdefault(name, label) != label:
            raise row.error(f"{name!r:.200} has another label earlier in the table. Keep one.")
    return labels


def pair_by_labels(
    pairing: Pairing, found: Disagreements, labels: dict[str, str], tolerance: float
) -> tuple[Pairing, Labelling]:
    """Add `tree_match` to the pairing, as the metric whose rows are listed."""
    gains, n = _gains(found, labels), len(found.ids)
    unlabelled, total = int(np.isnan(gains).sum()), few_labels.estimate_total(gains)
    labelled = len(gains) - unlabelled
    labelling = Labelling(
        labelled,
        unlabelled,
        out_of_order=int(np.isfinite(gains[few_labels.sampled_rows(gains) :]).sum()),
        unused=len(labels) - labelled,
        low=100 * total.low / n,
        high=100 * total.high / n,
        more_needed=few_labels.labels_to_settle(gains, -(tolerance + ROUNDING) * n / 100),
    )
    # A row with the same answer gains nothing, whether that answer is right or wrong.
    all_gains = np.zeros(n)
    all_gains[[row.places[0] for row in found.rows]] = few_labels.filled_in(gains)
    first, second = (
        {TREE_MATCH: np.column_stack([hits, np.ones(n)])} for hits in (all_gains < 0, all_gains > 0)
    )
    # Where a row has no label, its answer is the best sign that it repeats another's formula.
    answers = zip(found.ids, pairing.baseline["answer"], strict=True)
    units = [formula_unit(name, labels.get(name, answer)) for name, answer in answers]
    difference = few_labels.widened(paired_differences(first, second, units)[TREE_MATCH], total, n)
    by_id = sorted(zip(found.rows, gains, strict=True), key=lambda item: item[0].id)
    flips = Flips(*([row.places for row, gain in by_id if gain == sign] for sign in (-1, 1)))
    baseline, candidate = (
        table | {"reference": [labels.get(name, "") for name in table["id"]]}
        for table in (pairing.baseline, pairing.candidate)
    )
    differences = {TREE_MATCH: replace(difference, value=100 * total.value / n)}
    return Pairing(
        baseline,
        candidate,
        len(set(units)),
        differences | pairing.differences,
        {TREE_MATCH.name: flips} | pairing.flips,
        TREE_MATCH.name,
    ), labelling


def _gains(found: Disagreements, labels: dict[str, str]) -> Floats:
    gains = np.full(len(found.rows), np.nan)
    labelled = {i: row for i, row in enumerate(found.rows) if row.id in labels}
    if found.rows and not labelled:
        raise InputError(
            f"None of the {len(found.rows):,} rows where the runs differ has a label. Label some "
            "on the page of `imbench data suspects BASELINE CANDIDATE`."
        )
    if labelled:
        texts = [text for row in labelled.values() for text in row.texts]
        references = [labels[row.id] for row in labelled.values() for _ in row.texts]
        with found.scorer as scorer:
            hits = np.array(scorer.score(texts, references).rows[TREE_MATCH.name], float)
        gains[list(labelled)] = hits[1::2] - hits[::2]
    return gains
