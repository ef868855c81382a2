"""How often the 95% intervals hold the truth, in test sets drawn from a known population.

python scripts/interval_coverage.py            # simulated models
python scripts/interval_coverage.py RUN RUN    # two runs with exact_match, token_edit, cer and bleu
python scripts/interval_coverage.py --labels   # the estimate of `compare --labels`
"""

import random
import sys
from pathlib import Path

import numpy as np

from imbench.benchmark.store.stored_run import load_run
from imbench.benchmark.store.tables import row_statistics
from imbench.metrics import few_labels
from imbench.metrics.catalog import find_metrics
from imbench.metrics.intervals import estimate
from imbench.metrics.metric import Floats, Metric
from imbench.metrics.pair import Pair, Tokens
from imbench.metrics.paired import paired_differences

METRICS = find_metrics(["exact_match", "token_edit", "cer", "bleu"])
TRIALS = 1000
DROPS = [(0.775, 0.0), (0.97, 0.0), (0.9, 0.3)]

Population = list[dict[Metric, Floats]]
"""The statistics of two models, a row a formula."""


def simulated(formulas: int = 3000) -> Population:
    """Formulas differ in length and difficulty, and the second model mends some of the first's."""
    draw = random.Random(0)
    models: tuple[list[Pair], list[Pair]] = [], []
    for _ in range(formulas):
        reference = draw.choices("abcdefghijklmnop", k=5 + int(draw.gammavariate(3, 12)))
        difficulty = draw.betavariate(0.4, 4)
        first, other = (
            [draw.choice(["", "x", "xy"]) if draw.random() < rate else t for t in reference]
            for rate in (difficulty, 0.7 * difficulty)
        )
        second = other if draw.random() < 0.6 else first
        for pairs, tokens in zip(models, (first, second), strict=True):
            pairs.append(Pair("", "", "", {"tokens": Tokens(reference, list("".join(tokens)))}))
    return _statistics(models)


def after_a_drop(before: float, after: float, formulas: int = 3000) -> Population:
    """The first model gets the share `before` right, and the second only the share `after`.

    A wrong answer has most of its tokens wrong, as when the images are unreadable.
    """
    draw = random.Random(0)
    models: tuple[list[Pair], list[Pair]] = [], []
    for i in range(formulas):
        reference = draw.choices("abcdefghijklmnop", k=5 + int(draw.gammavariate(3, 12)))
        for pairs, share in zip(models, (before, after), strict=True):
            kept = len(reference) if i < share * formulas else draw.randrange(len(reference) // 2)
            tokens = reference[:kept] + ["x"] * (len(reference) - kept)
            pairs.append(Pair("", "", "", {"tokens": Tokens(reference, tokens)}))
    return _statistics(models)


def _statistics(models: tuple[list[Pair], list[Pair]]) -> Population:
    return [
        {m: np.array([m.statistics(pair) for pair in pairs], float) for m in METRICS}
        for pairs in models
    ]


def stored(folders: list[str]) -> Population:
    runs = (load_run(Path(folder)) for folder in folders)
    return [row_statistics(run.columns(), METRICS).statistics for run in runs]


def coverage(population: Population, rows: int, trials: int) -> dict[str, tuple[float, float]]:
    """For each metric, in percent: of the first model's intervals, and of the paired ones.

    A quarter of a test set's rows repeat the row before, prediction and all.
    """
    draw = np.random.default_rng(0)
    truths = [{m: 100 * m.value(s.sum(axis=0)) for m, s in model.items()} for model in population]
    held = {metric: np.zeros(2) for metric in METRICS}
    for _ in range(trials):
        units = np.cumsum(draw.random(rows) < 0.75)
        chosen = draw.integers(len(population[0][METRICS[0]]), size=rows + 1)[units]
        first, second = ({m: s[chosen] for m, s in model.items()} for model in population)
        names = list(map(str, units))
        single, paired = estimate(first, names), paired_differences(first, second, names)
        for m, counts in held.items():
            counts[0] += single[m].low <= truths[0][m] <= single[m].high
            counts[1] += paired[m].low <= truths[1][m] - truths[0][m] <= paired[m].high
    return {m.name: (100 * one / trials, 100 * both / trials) for m, (one, both) in held.items()}


MIXES = [(300, 0.3, 0.3), (300, 0.45, 0.25), (300, 0.03, 0.0), (1000, 0.1, 0.8), (120, 0.5, 0.5)]
"""Each has the rows that differ, and the shares of them that broke and that were fixed."""
HABITS = ("in order", "skips broken rows", "adds fixed rows")


def label_coverage(mix: tuple[int, float, float], labels: int, habit: str, trials: int) -> float:
    """Give the percent of intervals that hold what labelling every row would give."""
    rows, broke, fixed = mix[0], round(mix[0] * mix[1]), round(mix[0] * mix[2])
    population = np.repeat([-1.0, 1.0, 0.0], [broke, fixed, rows - broke - fixed])
    draw, held = np.random.default_rng(0), 0
    for _ in range(trials):
        gains, labelled = draw.permutation(population), np.arange(rows) < labels
        if habit == "skips broken rows":
            labelled[1:] &= (gains[1:] >= 0) | (draw.random(rows - 1) < 0.5)
        elif habit == "adds fixed rows":
            labelled |= (gains > 0) & (draw.random(rows) < 0.5)
        total = few_labels.estimate_total(np.where(labelled, gains, np.nan))
        held += total.low <= fixed - broke <= total.high
    return 100 * held / trials


if __name__ == "__main__" and sys.argv[1:] == ["--labels"]:
    for habit in HABITS:
        for mix in MIXES:
            shares = (f"{n}: {label_coverage(mix, n, habit, 400):.1f}" for n in (5, 30, 100))
            title = "{:5,} differ, {:3.0%} broke, {:3.0%} fixed".format(*mix)
            print(f"{habit:18}", title, "by labels", *shares, sep="  ", flush=True)
elif __name__ == "__main__":
    populations = {"two runs": stored(sys.argv[1:])} if sys.argv[1:] else {"close": simulated()}
    for drop in [] if sys.argv[1:] else DROPS:
        populations["{:.1%} to {:.1%}".format(*drop)] = after_a_drop(*drop)
    for label, models in populations.items():
        for size in 40, 100, 1000:
            found = coverage(models, size, TRIALS)
            cells = (f"{name} {one:.1f} / {both:.1f}" for name, (one, both) in found.items())
            print(f"{label:14} {size:5,} rows ", *cells, sep="  ", flush=True)
