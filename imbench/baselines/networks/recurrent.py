"""The recurrent decoders, and the two networks that have an LSTM: `im2markup` and `resnet-lstm`."""

from abc import abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from imbench.baselines.description import Vocabulary
from imbench.baselines.networks.network import Decoder, Network, Source, State, mix_in
from imbench.baselines.networks.resnet import OnResNet
from imbench.baselines.networks.trail import Trail
from imbench.baselines.settings import Shape
from imbench.errors import InputError

# Finite, so that a group that is all padding gives no NaN.
_NEVER = -1e9


class AttentionWeights(nn.Module):
    """Turns the cells' scores into attention, with none on padding.

    With `shape.coarse`, a cell's weight is that of its square group of cells among the groups,
    times its own within the group.
    """

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        self.side = shape.coarse
        self.keys = nn.Linear(width, shape.hidden, bias=False) if self.side else None

    def begin(self, grid: Tensor, mask: Tensor) -> Source:
        barrier = ~mask * _NEVER
        if self.keys is None:
            return [barrier]
        counts = self._grouped(mask.float(), 0).sum(-1)
        sums = self._grouped(grid.permute(0, 3, 1, 2) * mask[:, None], 0).sum(-1)
        keys = self.keys(sums.mT / counts.clamp(min=1)[..., None])
        return [barrier, keys * keys.shape[-1] ** -0.5, (counts == 0) * _NEVER]

    def forward(self, scores: Tensor, query: Tensor, source: Source) -> Tensor:
        """From scores (B, K, N) and the decoder's state (B, K, hidden) to weights (B, K, N)."""
        barrier, *groups = source
        scores = scores + barrier.flatten(1)[:, None]
        if not groups:
            return scores.softmax(-1)
        rows, columns = barrier.shape[1:]
        coarse = (query @ groups[0].mT + groups[1][:, None]).softmax(-1)
        fine = self._grouped(scores.view(*scores.shape[:2], rows, columns), _NEVER).softmax(-1)
        side = self.side
        weights = (coarse[..., None] * fine).reshape(
            -1, (rows + side - 1) // side, (columns + side - 1) // side, side, side
        )
        spread = weights.transpose(2, 3).flatten(3).flatten(1, 2)
        return spread[:, :rows, :columns].reshape(scores.shape)

    def _grouped(self, x: Tensor, fill: float) -> Tensor:
        """From (..., R, C) to (..., groups, cells in a group)."""
        side = self.side
        x = F.pad(x, (0, -x.shape[-1] % side, 0, -x.shape[-2] % side), value=fill)
        x = x.reshape(*x.shape[:-2], -1, side, x.shape[-1] // side, side)
        return x.transpose(-2, -3).flatten(-2).flatten(-3, -2)


class Recurrent(Decoder):
    def __init__(self, shape: Shape, vocabulary: Vocabulary, features: int) -> None:
        super().__init__(vocabulary, features)
        tokens = len(vocabulary)
        self.embed = nn.Embedding(tokens, shape.embedding)
        self.head = nn.Sequential(nn.Dropout(shape.dropout), nn.Linear(shape.hidden, tokens))

    @abstractmethod
    def advance(self, word: Tensor, source: Source, state: State) -> tuple[Tensor, Tensor, State]:
        """As `step`, from the tokens' embeddings to what the head reads."""

    def step(self, tokens: Tensor, source: Source, state: State) -> tuple[Tensor, Tensor, State]:
        output, attention, state = self.advance(self.embed(tokens), source, state)
        return self.head(output), attention, state

    def forward(
        self, tokens: Tensor, source: Source, state: State, forcing: float = 1
    ) -> tuple[Tensor, Tensor]:
        outputs: list[Tensor] = []
        looks = []
        for at, word in enumerate(self.embed(tokens).split(1, dim=1)):
            if outputs and forcing < 1:
                guesses = self.head(outputs[-1].detach()).argmax(-1)
                word = self.embed(mix_in(tokens[:, at, None], guesses, forcing))
            output, attention, state = self.advance(word, source, state)
            outputs.append(output)
            looks.append(attention)
        return self.head(torch.cat(outputs, dim=1)), torch.cat(looks, dim=1)


def mean_cell(grid: Tensor, mask: Tensor) -> Tensor:
    """(B, 1, width)."""
    weights = mask.flatten(1)[:, None].to(grid.dtype)
    return (weights / weights.sum(-1, keepdim=True)) @ grid.flatten(1, 2)


class LstmDecoder(Recurrent):
    """Multiplicative attention. Each step is fed the last output, and perhaps the last context."""

    def __init__(self, shape: Shape, vocabulary: Vocabulary, *, feed_context: bool) -> None:
        super().__init__(shape, vocabulary, shape.width)
        self.feed_context = feed_context
        self.fed = shape.hidden + feed_context * shape.width
        self.first = nn.Linear(shape.width, shape.hidden)
        self.cell = nn.LSTMCell(shape.embedding + self.fed, shape.hidden)
        self.query = nn.Linear(shape.hidden, shape.width)
        self.focus = AttentionWeights(shape, shape.width)
        self.output = nn.Linear(shape.hidden + shape.width, shape.hidden)
        self.trail = Trail(shape.hidden) if shape.trail else None

    def begin(self, grid: Tensor, mask: Tensor) -> tuple[Source, State]:
        hidden = self.first(mean_cell(grid, mask)).tanh()
        state = [hidden, torch.zeros_like(hidden), hidden.new_zeros(grid.shape[0], 1, self.fed)]
        tables, marks = self.trail.begin(mask) if self.trail else ([], [])
        return [grid.flatten(1, 2), *tables, *self.focus.begin(grid, mask)], [*state, *marks]

    def advance(self, word: Tensor, source: Source, state: State) -> tuple[Tensor, Tensor, State]:
        cells, *focus = source
        given = torch.cat([word, state[2]], dim=-1).flatten(0, 1)
        after = self.cell(given, (state[0].flatten(0, 1), state[1].flatten(0, 1)))
        hidden, memory = (part.view_as(state[0]) for part in after)
        query = self.query(hidden) * cells.shape[-1] ** -0.25
        # The cells come first in the product, so that their gradient needs no transposing.
        scores = (cells @ query.mT).mT
        if self.trail:
            tables, focus = focus[:2], focus[2:]
            lead, marks = self.trail(self.trail.plan(hidden, tables), tables, *state[3:])
            scores = scores + lead
        attention = self.focus(scores, hidden, focus)
        context = attention @ cells
        output = self.output(torch.cat([hidden, context], dim=-1)).tanh()
        fed = torch.cat([context, output], dim=-1) if self.feed_context else output
        return output, attention, [hidden, memory, fed, *([marks, attention] if self.trail else [])]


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
    """Deng et al. 2017: a CNN, an LSTM in each direction along each row, and an LSTM decoder."""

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


class ResNetLstm(OnResNet):
    def __init__(self, shape: Shape, vocabulary: Vocabulary) -> None:
        super().__init__(shape)
        self.decoder = LstmDecoder(shape, vocabulary, feed_context=True)
