"""These are the rows that a run's report lists: all, or a sample and those that were asked for."""

import random
from collections.abc import Mapping
from dataclasses import replace

from imbench.benchmark.store.stored_run import StoredRun
from imbench.reports.cards.rows import Rows, read_rows

MOST_ROWS = 30_000
"""A larger run's page holds a random sample of this many, so that its size has a bound."""


def listed_rows(run: StoredRun, added: Mapping[str, bytes | None]) -> Rows:
    """`added` has input images by id. Those rows are there, whatever else is left out."""
    n, places = run.summary.n, None
    if n > MOST_ROWS:
        asked = [i for i, name in enumerate(run.columns()["id"]) if name in added] if added else []
        places = sorted({*random.Random(0).sample(range(n), MOST_ROWS), *asked})
    rows = read_rows(run, places)
    images = {i: image for i, name in enumerate(rows.columns["id"]) if (image := added.get(name))}
    return replace(rows, chosen_inputs=images)
