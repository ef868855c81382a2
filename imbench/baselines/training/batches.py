"""Batches of images of like size, so that little of the work goes on padding."""

from collections.abc import Sequence

import numpy as np

from imbench.baselines.training.corpus import Example

_NARROWEST_SHARE = 0.15
_FEWEST_BATCHES = 50
_HEIGHT_STEP = 8


def plan_epoch(
    examples: Sequence[Example], batch_size: int, openness: float, random: np.random.Generator
) -> list[list[int]]:
    """As `openness` goes from 0 to 1, the epoch grows from the narrowest rows to all of them."""
    heights, widths = np.array([example.pixels.shape for example in examples]).T
    lengths = np.array([len(example.tokens) for example in examples])
    share = _NARROWEST_SHARE + (1 - _NARROWEST_SHARE) * openness
    count = max(round(share * len(examples)), _FEWEST_BATCHES * batch_size)
    rows = np.argsort(widths, kind="stable")[:count]
    # The noise gives a row other batch mates in each epoch.
    sizes = np.sqrt(widths[rows] * lengths[rows]) * random.uniform(0.9, 1.1, len(rows))
    rows = rows[np.lexsort((sizes, -(-heights[rows] // _HEIGHT_STEP)))]
    batches = np.array_split(rows, -(-len(rows) // batch_size))
    return [batches[i].tolist() for i in random.permutation(len(batches))]
