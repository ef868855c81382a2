"""This follows the steps of transformers' `generate`, to learn how probable its sequences are.

Its own `output_scores` would keep the whole vocabulary's scores for every step and beam, which is
gigabytes for a chat model. This keeps one step's.
"""

from __future__ import annotations

from typing import Any


class Steps:
    """This is a logits processor that changes nothing."""

    def __init__(self, beams: int, ends: list[int]) -> None:
        """`ends` are the tokens that end an answer or its reasoning."""
        self.start: int | None = None
        """New tokens begin here: what models put before them differs."""
        self._beams, self._ends = beams, ends
        self._ended: dict[int, float] = {}
        """This has the log-probability of every prefix with an end token, by its hash."""
        self._rows: dict[tuple[int, ...], int] = {}
        self._totals: Any = None
        """For each prefix in `_rows` and each next token, this has their log-probability."""

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if self.start is None:
            self.start = input_ids.shape[1]
        written = input_ids[:, self.start :].tolist()
        # A prefix is the number of an image, and then what one of its beams has written.
        prefixes = [(row // self._beams, *tokens) for row, tokens in enumerate(written)]
        totals = scores.float().log_softmax(-1)
        if self._rows:
            parents = [self._rows[prefix[:-1]] for prefix in prefixes]
            totals += self._totals[parents, input_ids[:, -1], None]
        for prefix, values in zip(prefixes, totals[:, self._ends].tolist(), strict=True):
            for end, value in zip(self._ends, values, strict=True):
                self._ended[hash((*prefix, end))] = value
        self._rows, self._totals = {prefix: row for row, prefix in enumerate(prefixes)}, totals
        return scores

    def log_probability(self, image: int, tokens: list[int]) -> float | None:
        """Give it for a sequence that ended or ran to the last step. Any other is only filling."""
        sequence = (image, *tokens)
        if sequence[:-1] in self._rows:
            return float(self._totals[self._rows[sequence[:-1]], sequence[-1]])
        return self._ended.get(hash(sequence))
