"""This torchmetrics metric gives imbench's scores, on one process or across several.

metric = FormulaScores(["tree_match", "bleu"])
metric.update(predictions, references)
metric.compute()  # {"tree_match": tensor(50.), "bleu": tensor(61.2)}
"""

from collections.abc import Sequence

import torch
import torchmetrics

import imbench

SCALE = 2**24
"""The sums are kept as integers, times this. Apple's MPS has no float64, and float32 drifts."""


class FormulaScores(torchmetrics.Metric):
    full_state_update = False
    is_differentiable = False

    def __init__(self, metrics: Sequence[str], protocol: str = "standard", **options) -> None:
        super().__init__(**options)
        self.scorer = imbench.Scorer(protocol, metrics)
        # One pair proves the tools, and shows how many sums each metric keeps.
        for name, sums in self.scorer.score(["x"], ["x"]).sums.items():
            zeros = torch.zeros(len(sums), dtype=torch.int64)
            self.add_state(f"{name}_sums", zeros, dist_reduce_fx="sum")

    def update(self, predictions: Sequence[str], references: Sequence[str]) -> None:
        for name, sums in self.scorer.score(predictions, references).sums.items():
            state = getattr(self, f"{name}_sums")
            state += torch.tensor([round(SCALE * value) for value in sums], device=self.device)

    def compute(self) -> dict[str, torch.Tensor]:
        """Take each value from the sums. A mean of the batches' values would be wrong for BLEU."""
        values = {}
        for metric in self.scorer.metrics:
            sums = getattr(self, f"{metric.name}_sums").cpu().numpy() / SCALE
            values[metric.name] = torch.tensor(100 * float(metric.value(sums)), device=self.device)
        return values
