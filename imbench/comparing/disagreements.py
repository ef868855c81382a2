"""Compare two unlabelled runs: find the rows that differ, and use a few labels for them.

Two answers are the same if no reference could tell them apart under `tree_match`. Only the other
rows can change the difference between the runs, so only those need a label.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from imbench.adapters.prediction import ANSWERED
from imbench.benchmark.store.stored_run import StoredRun
from imbench.benchmark.store.tables import Columns
from imbench.comparing.compared_runs import ROUNDING, Flips, Pairing
from imbench.errors import InputError
from imbench.formats.memory_tables import Records, memory_table
from imbench.formats.reading import read_rows
from imbench.formats.rows import IMAGE_SUFFIX, ColumnError, Row
from imbench.latex.encoding import readable
from imbench.latex.formula import Formula
from imbench.latex.tree.atoms import UNREAD
from imbench.metrics import few_labels
from imbench.metrics.evidence import Workspace
from imbench.metrics.intervals import formula_unit
from imbench.metrics.metric import Floats
from imbench.metrics.paired import paired_differences
from imbench.metrics.trees.metrics import TREE_MATCH
from imbench.protocols.protocol import Protocol, load_protocol
from imbench.scoring.pairing import make_pairs, rows_of
from imbench.scoring.scorer import Scorer, as_samples


@dataclass(frozen=True, slots=True)
class Disagreement:
    id: str
    places: tuple[int, int]
    """The row is here in the tables of the two runs."""
    texts: tuple[str, str]
    """These are what the two runs are scored on."""
    formulas: tuple[str, str]
    """These are the same, without any prose or delimiters around them."""


@dataclass(frozen=True)
class Disagreements:
    runs: tuple[StoredRun, StoredRun]
    ids: list[str]
    """These are the ids of all rows."""
    rows: list[Disagreement]
    """They are in a random order that depends only on their ids."""
    scorer: Scorer
    """This gives `tree_match` as the runs' protocol would."""

    @property
    def percent(self) -> float:
        return 100 * len(self.rows) / len(self.ids)


def find_disagreements(first: StoredRun, second: StoredRun, protocol: str | None) -> Disagreements:
    """Compare the answers row by row. `protocol` is needed only if it is a user's own file."""
    _require_alike(first, second)
    tables = first.columns(), second.columns()
    places = {name: place for place, name in enumerate(tables[1]["id"])}
    if lacking := sorted(set(tables[0]["id"]) ^ places.keys()):
        raise InputError(f"Only one of {first.folder} and {second.folder} has row {lacking[0]!r}.")
    # A user's own extractor is not at hand, so its stored answers are scored as they are.
    automatic = _extractor_of(first) == "auto"
    texts = [_answered(table, "prediction" if automatic else "answer") for table in tables]
    formulas = [_answered(table, "answer") for table in tables]
    rows = []
    for i, name in enumerate(tables[0]["id"]):
        j = places[name]
        if (pair := (texts[0][i], texts[1][j]))[0] != pair[1]:
            rows.append(Disagreement(name, (i, j), pair, (formulas[0][i], formulas[1][j])))
    extract = "auto" if automatic else "none"
    scorer = Scorer(_protocol_of(first, protocol), [TREE_MATCH], extract=extract)
    if rows:
        with scorer:
            same = are_same_answers(scorer, [row.texts for row in rows])
        rows = [row for row, is_same in zip(rows, same, strict=True) if not is_same]
    rows.sort(key=lambda row: hashlib.sha256(f"imbench order 1 {row.id}".encode()).digest())
    return Disagreements((first, second), tables[0]["id"], rows, scorer)


def are_same_answers(scorer: Scorer, pairs: Sequence[tuple[str, str]]) -> list[bool]:
    """Tell for each pair of texts whether every reference gives both the same `tree_match`."""
    work = Workspace(scorer.tools)
    # A box around an answer counts only against a reference that has one, so both kinds are tried.
    [sample] = as_samples([["x", r"\boxed{x}"]])

    def formulas_of(text: str) -> list[Formula]:
        [row] = rows_of([text], [sample])
        _, scored = make_pairs(row, scorer.recipe.extractor)
        return [work.formula(pair.prediction_formula) for pair in scored]

    forms = [list(zip(formulas_of(a), formulas_of(b), strict=True)) for a, b in pairs]
    same = [all(_as_judged(a) == _as_judged(b) for a, b in both) for both in forms]
    # TeX is asked only where the trees are equal.
    sources = [
        [(a.verdict_tex, b.verdict_tex) for a, b in both if a.text != b.text] if is_same else []
        for both, is_same in zip(forms, same, strict=True)
    ]
    work.start_compiling(source for row in sources for both in row for source in both)
    return [
        is_same and all(bool(work.error(a)) == bool(work.error(b)) for a, b in row)
        for row, is_same in zip(sources, same, strict=True)
    ]


def _as_judged(formula: Formula) -> Hashable:
    """Give all that `compare_formulas` reads of a prediction to decide whether it matches."""
    parse = formula.parse
    if not parse.whole:
        return bool(formula.parser_text.strip()), *formula.tokens
    return parse, formula.lenient_parse if parse.faults or UNREAD in parse.whole else None


def _answered(table: Columns, column: str) -> list[str]:
    rows = zip(table[column], table["status"], strict=True)
    return [text if status in ANSWERED else "" for text, status in rows]


def _extractor_of(run: StoredRun) -> str:
    return run.summary.answers.extract if run.summary.answers else "auto"


def _require_alike(first: StoredRun, second: StoredRun) -> None:
    a, b = first.summary, second.summary
    for what, ours, theirs in (
        ("data", a.dataset.digest, b.dataset.digest),
        ("protocols", a.protocol, b.protocol),
        ("--extract", _extractor_of(first), _extractor_of(second)),
    ):
        if ours != theirs:
            raise InputError(
                f"{first.folder} and {second.folder} have different {what}. Score both alike: "
                "`imbench score --predictions RUN` needs no model."
            )


def _protocol_of(run: StoredRun, given: str | None) -> Protocol:
    record = run.summary.protocol
    if record.digest and given is None:
        raise InputError(
            f"{run.folder} was scored under {record.name}, a protocol of your own, which decides "
            "when two answers are the same. Give its file as --protocol."
        )
    protocol = load_protocol(given or record.name)
    if (protocol.name, protocol.digest) != (record.name, record.digest):
        raise InputError(f"{given} is not the protocol that {run.folder} was scored under.")
    return protocol


LabelTable = str | os.PathLike[str] | Records
_NEEDS = "Labels have the columns `id` and `reference`."


@dataclass(frozen=True)
class Labelling:
    """How many rows are labelled, and what that shows. This is `labels` in the JSON."""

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
