"""Corpus BLEU-4 as Moses' multi-bleu computes it: one reference, no smoothing."""

import numpy as np

from imbench.metrics.metric import Floats, Metric
from imbench.metrics.ngrams import ORDERS


def bleu(totals: Floats) -> Floats:
    predicted, expected = totals[..., 0], totals[..., 1]
    precisions = totals[..., 2 : 2 + ORDERS] / np.maximum(totals[..., 2 + ORDERS :], 1)
    brevity = np.exp(np.minimum(0, 1 - expected / np.maximum(predicted, 1)))
    return np.asarray(brevity * precisions.prod(axis=-1) ** (1 / ORDERS))


# No per-sample value: unsmoothed BLEU is 0 for a perfect formula of three tokens.
BLEU = Metric("bleu", "Corpus BLEU-4 on tokens", lambda pair: pair.ngrams, bleu, "none")
