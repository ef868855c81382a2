"""A label is suspect where models agree on another reading. This finds and ranks such rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
from rapidfuzz.distance import Levenshtein

from imbench.benchmark.store.stored_run import StoredRun
from imbench.errors import InputError
from imbench.metrics.trees.metrics import compare_trees


@dataclass(frozen=True, slots=True)
class MissedAnswer:
    """This is one run's answer to a row that it missed."""

    run: int
    place: int
    """The row is here in the run's tables."""
    formula: str
    tokens: str
    edits: int
    """It is this many tokens away from the label."""
    sureness: float | None
    """This share of its run's confidences is lower, which compares across models."""


@dataclass(frozen=True)
class Suspect:
    id: str
    label: str
    rival: list[MissedAnswer]
    """These readings agree with one another."""
    models: int
    """They come from this many models."""
    for_label: list[int]
    """These runs match the label."""
    lead: int
    """This many more models write the rival than match the label."""
    same_formula: bool
    """If set, the rival is only another spelling of the label."""

    @property
    def sureness(self) -> float | None:
        known = [one.sureness for one in self.rival if one.sureness is not None]
        return fmean(known) if known else None


@dataclass(frozen=True)
class Suspects:
    runs: Sequence[StoredRun]
    models: int
    labels: dict[str, str]
    """This has the label of every row that any run has, by its id."""
    rows: list[Suspect]
    """The likeliest to have a wrong label comes first."""


@dataclass(slots=True)
class _Votes:
    label: str
    first_run: int
    for_label: list[int] = field(default_factory=list)
    against: list[MissedAnswer] = field(default_factory=list)


def find_suspects(runs: Sequence[StoredRun]) -> Suspects:
    """Rank the rows on which two models agree, or with one model two of its runs, or its one."""
    runs = list({run.folder.resolve(): run for run in runs}.values())
    models = [_model_of(run) for run in runs]
    least_models, least_runs = min(2, len(set(models))), min(2, len(runs))
    # A protocol that holds a spelling against a model also holds it against an agreement.
    by_tree = any(run.summary.missed_by != "exact_match" for run in runs)
    votes, found = _gather(runs), []

    def models_in(readings: Sequence[MissedAnswer]) -> int:
        return len({models[reading.run] for reading in readings})

    for name, row in votes.items():
        if len(row.against) < least_runs:
            continue
        groups = _agreeing(row.against, by_tree=by_tree)
        rival = max(groups, key=lambda group: (models_in(group), len(group)))
        if (agreed := models_in(rival)) >= least_models and len(rival) >= least_runs:
            lead = agreed - len({models[run] for run in row.for_label})
            same = compare_trees(row.label, rival[0].formula).equal
            found.append(Suspect(name, row.label, rival, agreed, row.for_label, lead, same))
    found.sort(key=lambda suspect: _rank(suspect, alone=least_runs == 1))
    labels = {name: row.label for name, row in votes.items()}
    return Suspects(runs, len(set(models)), labels, found)


def _model_of(run: StoredRun) -> str:
    """Runs of one name are one model. Files without a seed may only share a file name."""
    model = run.summary.model
    return model.name if model.seed is not None else model.digest or model.name


def _rank(suspect: Suspect, *, alone: bool) -> tuple[float | str, ...]:
    # Runs seldom agree by chance on many edits. Without agreement, many edits are a model lost.
    edits = suspect.rival[0].edits * (1 if alone else -1)
    runs = len(suspect.rival) - len(suspect.for_label)
    sureness = 0.5 if suspect.sureness is None else suspect.sureness
    return suspect.same_formula, -suspect.lead, -runs, -sureness, edits, suspect.id


def _agreeing(readings: Sequence[MissedAnswer], *, by_tree: bool) -> list[list[MissedAnswer]]:
    def agree(a: MissedAnswer, b: MissedAnswer) -> bool:
        return a.tokens == b.tokens or (by_tree and compare_trees(a.formula, b.formula).equal)

    groups: list[list[MissedAnswer]] = []
    for reading in readings:
        if group := next((group for group in groups if agree(group[0], reading)), None):
            group.append(reading)
        else:
            groups.append([reading])
    return groups


def _gather(runs: Sequence[StoredRun]) -> dict[str, _Votes]:
    votes: dict[str, _Votes] = {}
    for number, run in enumerate(runs):
        before, rows = len(votes), 0
        for name, label, missed, reading in _rows(run, number):
            row, rows = votes.setdefault(name, _Votes(label, number)), rows + 1
            if row.label.split() != label.split():
                raise InputError(
                    f"{runs[row.first_run].folder} and {run.folder} have different labels for "
                    f"{name!r}. Score both against the same --data."
                )
            if not missed:
                row.for_label.append(number)
            elif reading:
                row.against.append(reading)
        if number and len(votes) - before == rows:
            raise InputError(
                f"{run.folder} has no row in common with {runs[0].folder}. "
                "Give runs of one dataset and split."
            )
    return votes


def _rows(run: StoredRun, number: int) -> Iterator[tuple[str, str, bool, MissedAnswer | None]]:
    """Yield each row's id and label, whether it was missed, and then any whole answer."""
    columns = run.columns()
    confidences = np.array(columns.get("confidence", [None] * run.summary.n), float)
    known = np.sort(confidences[np.isfinite(confidences)])
    answers = columns.get("answer") or columns["prediction"]
    for i, (name, label) in enumerate(zip(columns["id"], columns["reference"], strict=True)):
        ours, theirs = columns["reference_tokens"][i], columns["prediction_tokens"][i]
        missed, reading = columns["missed"][i], None
        if missed and columns["status"][i] == "ok" and answers[i].strip():
            # A correction should be written as the dataset's labels are.
            spaced = run.summary.text.tokens == "words" and label.strip() == ours and " " in ours
            formula = theirs if spaced and theirs else answers[i]
            edits = Levenshtein.distance(ours.split(), theirs.split())
            sureness = None
            if np.isfinite(confidences[i]):
                sureness = int(np.searchsorted(known, confidences[i])) / len(known)
            reading = MissedAnswer(number, i, formula, theirs or formula, edits, sureness)
        yield name, label, missed, reading
