"""How often a leaderboard splits models that are equally good, by a seeded simulation.

python perf/ranking.py
"""

import sys

import numpy as np
from measure import check
from scipy.special import expit

from imbench.comparing.significance import holm, p_values
from imbench.metrics.catalog import METRICS
from imbench.metrics.metric import Floats

ROWS, TRIALS = 500, 400
METRIC = METRICS["exact_match"]
UNITS = list(map(str, range(ROWS)))
CASES = [
    # The runs of each entry, and the standard deviation of a seed's skill, in log odds.
    ((3, 3), 0.0),
    ((3, 3), 0.3),
    ((2, 2), 0.3),
    ((5, 5), 0.3),
    ((3, 1), 0.3),
    ((3, 3, 3, 3, 3), 0.3),
]


def model(random: np.random.Generator, difficulty: Floats, seeds: int, luck: float) -> list[Floats]:
    """Rows differ in difficulty, models in the rows that suit them, and seeds in their skill."""
    odds = random.normal(difficulty, 0.5) + random.normal(0, luck, (seeds, 1))
    runs = random.random(odds.shape) < expit(odds)
    return [np.column_stack([run, np.ones(ROWS)]) for run in runs]


def share_split(seeds: tuple[int, ...], luck: float, lead: float = 0) -> float:
    """The share of tables with any split. The first entry is better by `lead`, in log odds."""
    random, split = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        difficulty = random.normal(0, 2, ROWS)
        entries = [
            model(random, difficulty + (0 if i else lead), count, luck)
            for i, count in enumerate(seeds)
        ]
        split += bool(holm(p_values(entries, UNITS, METRIC)))
    return 100 * split / TRIALS


def main() -> bool:
    # Two standard errors of the simulation above the test's level.
    most = 5 + 200 * (0.05 * 0.95 / TRIALS) ** 0.5
    results = [
        check(f"False splits, %, runs {seeds}, luck {luck}", share_split(seeds, luck), most=most)
        for seeds, luck in CASES
    ]
    print(f"One run each, luck 0.3: {share_split((1, 1), 0.3):.1f}% are split")
    print(f"Three seeds each, luck 0.3, a lead of 1: {share_split((3, 3), 0.3, 1):.1f}% are split")
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
