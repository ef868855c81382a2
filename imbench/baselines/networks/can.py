"""`can` (Li et al. 2022): a DenseNet, symbol counting, and a GRU with coverage attention."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from imbench.baselines.description import Vocabulary
from imbench.baselines.networks.network import Network, Source, State, convolution, grid_positions
from imbench.baselines.networks.recurrent import AttentionWeights, Recurrent, mean_cell
from imbench.baselines.settings import Shape
from imbench.errors import InputError


class DenseLayer(nn.Module):
    def __init__(self, inputs: int, growth: int) -> None:
        super().__init__()
        self.narrow = convolution(inputs, 4 * growth, 1)
        self.new = convolution(4 * growth, growth, 3)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.new(self.narrow(x))], dim=1)


class DenseNet(nn.Sequential):
    """It has bottlenecks, and its transitions halve both the channels and the image."""

    def __init__(self, stem: int, growth: int, blocks: Sequence[int]) -> None:
        super().__init__(
            nn.Conv2d(1, stem, 7, 2, 3, bias=False),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(stem),
            nn.ReLU(inplace=True),
        )
        self.outputs = stem
        for block, count in enumerate(blocks):
            if block:
                half = -(-self.outputs // 2)
                self.append(convolution(self.outputs, half, 1)).append(nn.AvgPool2d(2))
                self.outputs = half
            for _ in range(count):
                self.append(DenseLayer(self.outputs, growth))
                self.outputs += growth


class SymbolCounter(nn.Module):
    """Marks where each symbol is, and adds up the marks."""

    def __init__(self, inputs: int, width: int, kernel: int, tokens: int) -> None:
        super().__init__()
        narrow = max(4, width // 16)
        self.look = convolution(inputs, width, kernel)
        self.gate = nn.Sequential(
            nn.Linear(width, narrow), nn.ReLU(), nn.Linear(narrow, width), nn.Sigmoid()
        )
        self.marks = nn.Linear(width, tokens)
        # Otherwise every count starts at half the number of cells.
        nn.init.constant_(self.marks.bias, -7)

    def forward(self, grid: Tensor, mask: Tensor) -> Tensor:
        """(B, 1, V)."""
        x = self.look((grid * mask[..., None]).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        marks: Tensor = self.marks(x.flatten(1, 2) * self.gate(mean_cell(x, mask))).sigmoid()
        return mask.flatten(1)[:, None].to(marks.dtype) @ marks


class CountingDecoder(Recurrent):
    def __init__(self, shape: Shape, vocabulary: Vocabulary, features: int) -> None:
        tokens, width, hidden = len(vocabulary), shape.width, shape.hidden
        super().__init__(shape, vocabulary, features)
        self.counters = nn.ModuleList(
            SymbolCounter(features, shape.channels[2], kernel, tokens) for kernel in (3, 5)
        )
        self.from_counts = nn.Linear(tokens, hidden)
        self.first = nn.Linear(features, hidden)
        self.cell = nn.GRUCell(shape.embedding + features, hidden)
        self.keys = nn.Linear(features, width)
        self.query = nn.Linear(hidden, width)
        self.coverage = nn.Conv2d(1, width, shape.coverage, padding="same", bias=False)
        self.energy = nn.Linear(width, 1, bias=False)
        self.focus = AttentionWeights(shape, features)
        self.output = nn.Linear(hidden + features + shape.embedding, hidden)

    def begin(self, grid: Tensor, mask: Tensor) -> tuple[Source, State]:
        counts = torch.cat([counter(grid, mask) for counter in self.counters], dim=1)
        counted = self.from_counts(counts.mean(1, keepdim=True))
        keys = self.keys(grid)
        keys = (keys + grid_positions(keys))[:, None]
        mean = mean_cell(grid, mask)
        source = [counts, counted, grid.flatten(1, 2), keys, *self.focus.begin(grid, mask)]
        return source, [self.first(mean).tanh(), mean, torch.zeros_like(mask[:, None]).float()]

    def advance(self, word: Tensor, source: Source, state: State) -> tuple[Tensor, Tensor, State]:
        _, counted, cells, keys, *focus = source
        hidden, context, covered = state
        given = torch.cat([word, context], dim=-1).flatten(0, 1)
        hidden = self.cell(given, hidden.flatten(0, 1)).view_as(hidden)
        coverage = self.coverage(covered.flatten(0, 1)[:, None]).permute(0, 2, 3, 1)
        energy = coverage.view(*covered.shape, -1) + keys + self.query(hidden)[:, :, None, None]
        attention = self.focus(self.energy(energy.tanh_()).flatten(2), hidden, focus)
        context = attention @ cells
        output = self.output(torch.cat([hidden, context, word], dim=-1)) + counted
        return output, attention, [hidden, context, covered + attention.view_as(covered)]

    def extra_loss(self, source: Source, targets: Tensor) -> Tensor:
        """Smooth L1 for each branch's counts, and for their mean."""
        counts = source[0].float()
        true = (F.one_hot(targets, counts.shape[-1]).sum(1) * self.guide.inked).float()
        guesses = (counts[:, 0], counts[:, 1], counts.mean(1))
        return torch.stack([F.smooth_l1_loss(guess, true) for guess in guesses]).sum()


class Can(Network):
    def __init__(self, shape: Shape, vocabulary: Vocabulary) -> None:
        super().__init__()
        if len(shape.channels) != 3:
            raise InputError("[network]: can needs 3 `channels`: stem, growth and counting.")
        self.stride = 2 ** (len(shape.blocks) + 1)
        self.densenet = DenseNet(shape.channels[0], shape.channels[1], shape.blocks)
        self.norm = nn.LayerNorm(self.densenet.outputs)
        self.decoder = CountingDecoder(shape, vocabulary, self.densenet.outputs)

    def features(self, ink: Tensor, mask: Tensor) -> Tensor:
        grid: Tensor = self.norm(self.densenet(ink).permute(0, 2, 3, 1))
        return grid
