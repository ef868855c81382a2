"""A stack of 3x3 convolutions, lighter than a ResNet of the same depth."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from imbench.baselines.networks.densenet import convolution
from imbench.baselines.networks.network import cells_within
from imbench.baselines.settings import Shape
from imbench.errors import InputError


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = super().forward(x)  # type: ignore[no-untyped-call]
        return x + change


class Plain(nn.Sequential):
    """Each stage halves the image, and then has `blocks` convolutions. The last's are residual."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        if len(shape.channels) != len(shape.blocks) or shape.channels[-1] != shape.width:
            raise InputError(
                "[network]: a plain encoder needs as many `blocks` as `channels`, "
                "and the last of `channels` must be `width`."
            )
        inputs = 1
        for stage, (outputs, count) in enumerate(zip(shape.channels, shape.blocks, strict=True), 1):
            self.append(convolution(inputs, outputs, 3, stride=2))
            for _ in range(count):
                layer = convolution(outputs, outputs, 3)
                self.append(Residual(*layer) if stage == len(shape.blocks) else layer)
            inputs = outputs

    def each_alone(self, ink: Tensor, sizes: Tensor, canvases: Tensor) -> Tensor:
        """Run a batch at once, with the result that each image would have on its own page.

        A convolution sees zeros past a page's edge, so each layer's output is cleared there.
        """
        pages = torch.stack(_page(sizes[:, 0], sizes[:, 1]), dim=1).maximum(canvases)
        x = ink = on_page(ink, sizes)
        stride = 1
        for layer in self:
            stride *= cast(nn.Conv2d, next(layer.children())).stride[0]
            x = layer(x).mul_(cells_within(ink, pages, stride)[:, None])
        return x


def _page(height: Tensor, width: Tensor) -> tuple[Tensor, Tensor]:
    return (height + 4 + 15) // 16 * 16, (width + 4 + 31) // 32 * 32


def on_page(ink: Tensor, sizes: Tensor) -> Tensor:
    """Add paper up to the sizes that the bundled model learnt on, since it feels where they end."""
    height, width = _page(sizes[:, 0].max(), sizes[:, 1].max())
    below, beside = height - ink.shape[2], width - ink.shape[3]
    # As tensors, the amounts stay free in a trace.
    return F.pad(ink, (0, beside.clamp(min=0), 0, below.clamp(min=0)))  # type: ignore[arg-type]
