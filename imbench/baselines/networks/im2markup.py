"""`im2markup` (Deng et al. 2017): a CNN, an LSTM each way along each row, and an LSTM decoder."""

import torch
from torch import Tensor, nn

from imbench.baselines.description import Vocabulary
from imbench.baselines.networks.network import Network
from imbench.baselines.networks.recurrent import LstmDecoder
from imbench.baselines.settings import Shape
from imbench.errors import InputError

_SHRINKING = ((2, 2), (2, 2), (1, 1), (1, 2), (2, 1), (1, 1))
_ROWS = 64
"""Rows below these share the last one's start state."""


class RowReader(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.start = nn.Embedding(_ROWS, 2 * outputs)
        self.lstm = nn.LSTM(inputs, outputs, batch_first=True)

    def forward(self, grid: Tensor) -> Tensor:
        rows = torch.arange(grid.shape[1], device=grid.device).clamp(max=_ROWS - 1)
        start = self.start(rows.repeat(grid.shape[0])).to(grid.dtype)[None].chunk(2, dim=-1)
        read: Tensor = self.lstm(grid.flatten(0, 1), [part.contiguous() for part in start])[0]
        return read.reshape(*grid.shape[:3], -1)


class Im2markup(Network):
    stride = 8

    def __init__(self, shape: Shape, vocabulary: Vocabulary) -> None:
        super().__init__()
        if len(shape.channels) != len(_SHRINKING):
            raise InputError(f"[network]: im2markup needs {len(_SHRINKING)} `channels`.")
        self.cnn, inputs = nn.Sequential(), 1
        for outputs, by in zip(shape.channels, _SHRINKING, strict=True):
            self.cnn.append(nn.Conv2d(inputs, outputs, 3, 1 if shape.pool else by, 1, bias=False))
            if shape.pool and by != (1, 1):
                self.cnn.append(nn.MaxPool2d(by))
            self.cnn.append(nn.BatchNorm2d(outputs)).append(nn.ReLU(inplace=True))
            inputs = outputs
        self.rightwards = RowReader(inputs, shape.width // 2)
        self.leftwards = RowReader(inputs, shape.width // 2)
        self.norm = nn.LayerNorm(shape.width)
        self.decoder = LstmDecoder(shape, vocabulary, feed_context=False)

    def features(self, ink: Tensor, mask: Tensor) -> Tensor:
        grid = self.cnn(ink).permute(0, 2, 3, 1)
        # Each row is turned within its own length, so that no LSTM reads padding first.
        places = torch.arange(mask.shape[2], device=ink.device)
        turned = ((mask[:, 0].sum(-1, keepdim=True) - 1 - places) % mask.shape[2])[:, None, :, None]
        back = self.leftwards(grid.gather(2, turned.expand_as(grid)))
        both = torch.cat([self.rightwards(grid), back.gather(2, turned.expand_as(back))], dim=-1)
        normed: Tensor = self.norm(both)
        return normed
