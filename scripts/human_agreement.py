"""Print how well `tree_score`, CDM and LLM judges agree with people, as in docs/evidence.md.

python scripts/human_agreement.py PAIRS.jsonl

Each row of the file has `reference`, `prediction`, `ratings` from 0 to 10, `cdm` and `llm_judges`.
"""

import json
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.stats import pearsonr, spearmanr

from imbench.latex.answers import find_answer
from imbench.latex.unwrap import unwrap
from imbench.metrics.trees.costs import COSTS, Costs
from imbench.metrics.trees.metrics import compare_trees

Floats = NDArray[np.float64]

FOLDS, ROUNDS = 5, 20
START = 0.5
"""Every fit starts all costs here, so that it knows nothing of the shipped ones."""
PULL = 0.1
"""This holds a cost near its start where few pairs show its kind."""


def total_costs(pairs: list[tuple[str, str]], costs: Costs) -> Floats:
    scores = np.array([compare_trees(*pair, costs=costs).score for pair in pairs])
    return np.asarray(1 / np.maximum(scores, 1e-3) - 1)


def amounts(pairs: list[tuple[str, str]]) -> Floats:
    """Return how much of each kind of difference each pair has, aligned as imbench aligns it."""
    step, usual = 1e-6, total_costs(pairs, COSTS)
    raised = [total_costs(pairs, {**COSTS, kind: COSTS[kind] + step}) for kind in COSTS]
    return np.asarray((np.array(raised) - usual).T / step)


def fit(table: Floats, ratings: Floats) -> Floats:
    def errors(logs: Floats) -> Floats:
        scores = 1 / (1 + table @ np.exp(logs))
        return np.concatenate([scores - ratings / 10, PULL * (logs - np.log(START))])

    return np.asarray(np.exp(least_squares(errors, np.full(table.shape[1], np.log(START))).x))


def agreement(scores: Floats, ratings: Floats) -> Floats:
    return np.array([pearsonr(scores, ratings)[0], spearmanr(scores, ratings)[0]])


def cross_validated(table: Floats, ratings: Floats) -> Floats:
    """Score each pair with costs that were fitted without it, and average over shuffles."""
    random, found = np.random.default_rng(0), []
    for _ in range(ROUNDS):
        folds, scores = random.permutation(len(ratings)) % FOLDS, np.zeros(len(ratings))
        for held in (folds == fold for fold in range(FOLDS)):
            scores[held] = 1 / (1 + table[held] @ fit(table[~held], ratings[~held]))
        found.append(agreement(scores, ratings))
    return np.asarray(np.mean(found, axis=0))


def main(path: Path) -> None:
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    pairs = [(unwrap(row["reference"]), find_answer(row["prediction"]).formula) for row in rows]
    ratings, table = np.array([np.mean(row["ratings"]) for row in rows]), amounts(pairs)
    others = {"CDM": [row["cdm"] for row in rows]}
    others |= {name: [row["llm_judges"][name] for row in rows] for name in rows[0]["llm_judges"]}
    results = {
        "`tree_score`, cross-validated": cross_validated(table, ratings),
        "`tree_score`, as shipped": agreement(1 / (1 + total_costs(pairs, COSTS)), ratings),
        **{name: agreement(np.array(scores), ratings) for name, scores in others.items()},
    }
    print(f"| Score, on {len(rows)} pairs | Pearson | Spearman |\n|---|---|---|")
    for name, (pearson, spearman) in results.items():
        print(f"| {name} | {pearson:.2f} | {spearman:.2f} |")
    print("\n| Kind | Pairs | Fitted | Shipped |\n|---|---|---|---|")
    for kind, column, cost in zip(COSTS, table.T, fit(table, ratings), strict=True):
        print(f"| {kind} | {np.count_nonzero(column > 0.01)} | {cost:.2f} | {COSTS[kind]} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
