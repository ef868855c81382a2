"""Corpus BLEU-4 as Moses' multi-bleu computes it: one reference, no smoothing."""

from collections.abc import Mapping

import numpy as np

from imbench.metrics.metric import Floats, Metric
from imbench.metrics.ngrams import ORDERS


def bleu(totals: Floats) -> Floats:
    predicted, expected = totals[..., 0], totals[..., 1]
    precisions = totals[..., 2 : 2 + ORDERS] / np.maximum(totals[..., 2 + ORDERS :], 1)
    brevity = np.exp(np.minimum(0, 1 - expected / np.maximum(predicted, 1)))
    return np.asarray(brevity * precisions.prod(axis=-1) ** (1 / ORDERS))


def _note(statistics: Mapping[str, Floats]) -> str:
    if bleu(statistics["bleu"].sum(axis=0)):
        return ""
    return "BLEU is 0 because no four tokens in a row match, and it is not smoothed."


# No per-sample value: unsmoothed BLEU is 0 for a perfect formula of three tokens.
BLEU = Metric(
    "bleu", "Corpus BLEU-4 on tokens", lambda pair: pair.ngrams, bleu, "none", version=3, note=_note
)
