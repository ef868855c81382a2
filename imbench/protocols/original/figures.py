"""An original tool gives the figures that its own scripts would print for a run.

Its module has `shares(rows, metric_names, workspace)`, which runs on each shard. It returns a
function that gives one row's statistics for each figure in which the scripts count that row.
Where the usual way does not fit, the module also has its own `submitted` or `figures`.
Its `fits(name, texts)` says whether a figure means anything for texts that are written so.
"""

import pkgutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple, Protocol

from rapidfuzz.distance import Levenshtein

from imbench.adapters.prediction import Prediction
from imbench.latex import text_rules
from imbench.latex.answers import find_answer
from imbench.latex.text_rules import prevailing_style, style_of
from imbench.manifests.dataset import Sample
from imbench.metrics.metric import Floats
from imbench.metrics.pair import Pair
from imbench.metrics.text import bleu
from imbench.protocols import original

Share = dict[str, Sequence[float]]
ShareOf = Callable[["ToolRow"], Share]
Shares = dict[str, Floats]
"""Each figure has a line for each row that it counts: the row's place, and then its statistics."""
Texts = Sequence[tuple[str, str]]
"""These are references and predictions, as they were written."""

_ROWS_INSPECTED = 500


class ToolRow(NamedTuple):
    reference: str
    render_reference: str
    submitted: Any
    """This is the row's item of `submitted`."""
    pair: Pair
    """imbench scored this, and a tool may reuse its evidence."""


class ResultLine(Protocol):
    """This is one line of a prediction file, whether or not the dataset has its row."""

    @property
    def prediction(self) -> Prediction: ...
    @property
    def reference(self) -> str | None: ...
    @property
    def well_formed(self) -> bool: ...


@dataclass(frozen=True)
class Submission:
    """This is all that a tool's scripts could see of a run."""

    samples: Sequence[Sample]
    predictions: Sequence[Prediction]
    """There is one for each sample."""
    lines: Sequence[ResultLine]

    def texts(self) -> Texts:
        """Give enough answered rows to show how they are written, whatever the rows' order."""
        rows = sorted(
            (sample.id, sample.reference, row.text)
            for sample, row in zip(self.samples, self.predictions, strict=True)
            if row.answered and row.text.strip()
        )
        return [row[1:] for row in rows[:: 1 + len(rows) // _ROWS_INSPECTED]]


@dataclass
class Original:
    values: dict[str, float] = field(default_factory=dict)
    """These are percentages. A metric on which the scripts would crash is absent."""
    rows: dict[str, int] = field(default_factory=dict)
    """This says how many rows each value counts."""

    def add(self, name: str, earned: float, possible: float, rows: int) -> None:
        if possible:
            self.values[name], self.rows[name] = 100 * float(earned) / float(possible), rows

    def only(self, names: Collection[str]) -> "Original":
        kept = [name for name in self.values if name in names]
        return Original({n: self.values[n] for n in kept}, {n: self.rows[n] for n in kept})


def submitted(submission: Submission) -> list[str | None]:
    """Give each row's prediction as it was written, or None if it has none."""
    return [row.text if row.answered else None for row in submission.predictions]


def figures(_: Submission, shares: Shares) -> Original:
    """Sum the rows' shares. Each figure but BLEU is the first sum over the second."""
    original = Original()
    for name, table in shares.items():
        totals = table[:, 1:].sum(axis=0)
        earned, possible = (float(bleu(totals)), 1) if name == "bleu" else totals
        original.add(name, earned, possible, len(table))
    return original


def fits(_: str, texts: Texts) -> bool:
    """Most scripts take a text for a bare formula, so delimiters or a chat reply are all errors."""
    return all(2 * sum(map(_is_wrapped, side)) <= len(side) for side in zip(*texts, strict=True))


def fits_spaced(name: str, texts: Texts) -> bool:
    """Scripts that split on spaces also need spaced tokens on both sides, except for images."""
    styles = (prevailing_style(map(style_of, side)) for side in zip(*texts, strict=True))
    return fits(name, texts) and (name.startswith("image_") or "ordinary" not in styles)


@lru_cache(maxsize=2 * _ROWS_INSPECTED)
def _is_wrapped(text: str) -> bool:
    return find_answer(text).way not in ("as_written", "empty")


def token_errors(row: ToolRow, split: Callable[[str], list[str]]) -> Share:
    """Say whether a row is within 0 to 3 token edits, and give its share of the error rate."""
    if row.submitted is None:
        return {}
    reference = split(row.reference)
    distance = Levenshtein.distance(reference, split(row.submitted))
    names = "exact_match", "within_1", "within_2", "within_3"
    within: Share = {name: (distance <= edits, 1) for edits, name in enumerate(names)}
    return within | {"cer": (distance, len(reference))}


@cache
def original_tools() -> dict[str, ModuleType]:
    """Return each tool's module by the tool's name, which has hyphens for underscores."""
    names = (found.name for found in pkgutil.iter_modules(original.__path__))
    modules = {name: import_module(f"{original.__name__}.{name}") for name in names}
    return {name.replace("_", "-"): m for name, m in modules.items() if hasattr(m, "shares")}


def submitted_texts(tool: str, submission: Submission) -> Sequence[object]:
    """Give what the tool's scripts would read as each row's prediction."""
    return getattr(original_tools().get(tool), "submitted", submitted)(submission)


def original_figures(tool: str, submission: Submission, shares: Shares) -> Original:
    """Return what the tool would print, but for figures that mean nothing for these texts."""
    module = original_tools().get(tool)
    found: Original = getattr(module, "figures", figures)(submission, shares)
    applies, texts = getattr(module, "fits", fits), submission.texts() if found.values else []
    return found.only([name for name in found.values if applies(name, texts)])


def normalizers() -> dict[str, Callable[[str], str]]:
    found = dict(text_rules.NORMALIZERS)
    for tool in original_tools().values():
        found |= getattr(tool, "NORMALIZERS", {})
    return found


def tokenizers() -> dict[str, Callable[[str], list[str]]]:
    found = dict(text_rules.TOKENIZERS)
    for tool in original_tools().values():
        found |= getattr(tool, "TOKENIZERS", {})
    return found
