"""Scoring greedy readings of the validation rows with imbench's own metrics."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from imbench.baselines.checkpoint import Checkpoint
from imbench.baselines.reading import read
from imbench.baselines.training.corpus import Example
from imbench.metrics.catalog import METRICS
from imbench.metrics.pair import Pair

VALIDATED = ("token_edit", "bleu", "exact_match", "cer")
_BATCH = 32


def validate(model: Checkpoint, examples: Sequence[Example]) -> dict[str, float]:
    """Percentages. A reference keeps its own tokens, whether or not the model knows them."""
    model.network.eval()
    decoding = model.settings.decoding
    ordered = sorted(examples, key=lambda example: example.pixels.size)
    pairs = []
    for start in range(0, len(ordered), _BATCH):
        batch = ordered[start : start + _BATCH]
        # An untrained network loops, and would take most of the training's time doing so.
        enough = 2 * max(len(example.tokens) for example in batch) + 10
        greedy = replace(decoding, beams=1, max_tokens=min(decoding.max_tokens, enough))
        found = read(model.network, [example.pixels for example in batch], greedy)
        for example, (best,) in zip(batch, found, strict=True):
            pairs.append(Pair(example.tokens, [model.vocabulary[token] for token in best.tokens]))
    scores = {}
    for name in VALIDATED:
        totals = np.sum([METRICS[name].statistics(pair) for pair in pairs], axis=0, dtype=float)
        scores[name] = 100 * float(METRICS[name].value(totals))
    return scores
