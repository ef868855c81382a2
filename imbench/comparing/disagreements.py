"""Find the rows on which two runs with no labels give different answers.

Two answers are the same if no reference could tell them apart under `tree_match`. Only the other
rows can change the difference between the runs, so only those need a label.
"""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from imbench.adapters.prediction import ANSWERED
from imbench.benchmark.store.samples_table import Columns
from imbench.benchmark.store.stored_run import StoredRun
from imbench.errors import InputError
from imbench.latex.formula import Formula
from imbench.latex.tree.atoms import UNREAD
from imbench.metrics.evidence import Workspace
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
