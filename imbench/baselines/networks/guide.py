"""A loss that shows a young network where its symbols are, from the formula alone.

Attention cannot find symbols until the encoder tells them apart, and the encoder learns only
through attention. A short training would be over before the two had found each other.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from imbench.baselines.description import SPECIAL, Vocabulary

_INKLESS = {*SPECIAL, "{", "}", "^", "_", "~", "\\", "\\,", "\\;", "\\quad", "\\mathrm"}
_SPREAD = 0.12
"""How far a symbol may be from its expected place, as a share of the formula."""


class Guide(nn.Module):
    inked: Tensor
    """(V): which tokens stand for something that can be seen."""

    def __init__(self, vocabulary: Vocabulary, features: int) -> None:
        super().__init__()
        self.name = nn.Linear(features, len(vocabulary))
        inked = torch.tensor([token not in _INKLESS for token in vocabulary])
        self.register_buffer("inked", inked, persistent=False)

    def forward(
        self, ink: Tensor, grid: Tensor, mask: Tensor, targets: Tensor, attention: Tensor
    ) -> Tensor:
        """Some inked cell near each symbol's place must name it, and attention must go there.

        A symbol's place is as far along the ink as the symbol is along the formula.
        """
        symbols = self.inked[targets].float()
        amounts = (F.adaptive_avg_pool2d(ink, (grid.shape[1], grid.shape[2]))[:, 0] + 1e-4) * mask
        gaps = _along(amounts.sum(1))[:, None, None] - _along(symbols)[..., None, None]
        prior = (amounts.log()[:, None] - 0.5 * (gaps / _SPREAD) ** 2).flatten(2).log_softmax(-1)
        names = self.name(grid.flatten(1, 2)).float().log_softmax(-1)
        joint = prior + names.gather(2, targets[:, None].expand(-1, names.shape[1], -1)).mT
        followed = (joint.detach().softmax(-1) * (attention.float() + 1e-4).log()).sum(-1)
        losses: Tensor = -(joint.logsumexp(-1) + followed / 2) * symbols
        return losses.sum() / symbols.sum().clamp(min=1)


def _along(amounts: Tensor) -> Tensor:
    """The share of each row's total that comes before the middle of each of its entries."""
    return (amounts.cumsum(1) - amounts / 2) / amounts.sum(1, keepdim=True).clamp(min=1e-6)
