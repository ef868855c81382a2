"""OmniDocBench takes a figure for each page, and then the mean of the pages."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from imbench.latex.omnidocbench import edit_texts
from imbench.metrics.cdm.metrics import BOXES, cdm_scorer
from imbench.metrics.evidence import Workspace
from imbench.protocols.original.figures import Original, Share, ShareOf, Shares, Submission, ToolRow


def shares(rows: Sequence[ToolRow], names: Collection[str], work: Workspace) -> ShareOf:
    if "cdm" in names:
        # imbench's own `cdm` saw only the answer in these rows, where the tool sees the whole text.
        again = (_written(row) for row in rows if row.pair.written != _written(row))
        score_again = cdm_scorer(work.tools).submit(again)

    def share_of(row: ToolRow) -> Share:
        share: Share = {}
        if "char_distance" in names:
            a, b = edit_texts(*_written(row), row.pair.tool_hints)
            share["char_distance"] = Levenshtein.distance(a, b), max(len(a), len(b))
        if "cdm" in names:
            same = row.pair.written == _written(row)
            share["cdm"] = (BOXES.of(row.pair) if same else score_again(_written(row))).f1, 1
        return share

    return share_of


def figures(submission: Submission, shares: Shares) -> Original:
    original = Original()
    for name, table in shares.items():
        sums: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
        for sample, line in zip(submission.samples, table, strict=True):
            sums[page_of(sample.id)] += line[1:]
        values = [earned / possible for earned, possible in sums.values() if possible]
        original.add(name, sum(values), len(values), len(table))
    return original


def fits(*_: object) -> bool:
    """The tool takes delimiters and spaces off by itself."""
    return True


def page_of(row_id: str) -> str:
    """Return the page of a row named `PAGE[NUMBER]`. Any other row is a page of its own."""
    return row_id.rpartition("[")[0] or row_id


def _written(row: ToolRow) -> tuple[str, str]:
    return row.reference, row.submitted or ""
