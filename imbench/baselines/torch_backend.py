"""This runs a network in torch, on the device that holds its weights."""

from collections.abc import Sequence

import torch
from torch import Tensor

from imbench.baselines.backend import Flags, Floats, Numbers, Parts
from imbench.baselines.ink import Pixels, canvas_sizes, padded
from imbench.baselines.networks.network import Network


class TorchBackend:
    def __init__(self, network: Network) -> None:
        self.network, self.stride = network, network.stride
        self.device = next(network.parameters()).device
        self.on_gpu = self.device.type != "cpu"

    @torch.inference_mode()
    def encode(self, ink: Floats, sizes: Numbers) -> tuple[Floats, Flags]:
        grid, mask = self.network.encode(self._tensor(ink), self._tensor(sizes))
        return grid.cpu().numpy(), mask.cpu().numpy()

    @torch.inference_mode()
    def encode_each(self, inks: Sequence[Pixels]) -> tuple[Tensor, Tensor]:
        ink, sizes = padded(inks, self.stride)
        canvases = self._tensor(canvas_sizes(sizes, self.stride))
        return self.network.encode_each(self._tensor(ink) / 255, self._tensor(sizes), canvases)

    @torch.inference_mode()
    def begin(self, grid: Floats, mask: Flags) -> tuple[Parts, Parts]:
        return self.network.decoder.begin(self._tensor(grid), self._tensor(mask))

    @torch.inference_mode()
    def step(self, tokens: Numbers, source: Parts, state: Parts) -> tuple[Floats, Floats, Parts]:
        logits, attention, state = self.network.decoder.step(self._tensor(tokens), source, state)
        return logits.log_softmax(-1).cpu().numpy(), attention.cpu().numpy(), state

    def take(self, part: Tensor, rows: Numbers) -> Tensor:
        return part.index_select(0, self._tensor(rows))

    def _tensor(self, array: Floats | Flags | Numbers | Pixels) -> Tensor:
        return torch.as_tensor(array, device=self.device)
