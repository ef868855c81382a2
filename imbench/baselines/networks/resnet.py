"""The encoders of `resnet-lstm` and `resnet-transformer`: a ResNet, or a lighter plain stack."""

from collections.abc import Mapping
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from imbench.baselines.networks.network import Network, cells_within, convolution, grid_positions
from imbench.baselines.settings import Shape
from imbench.errors import InputError


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return F.relu(y + self.downsample(x), inplace=True)


class ResNet(nn.Sequential):
    """A ResNet with timm's names for its weights. Each stage but the first halves the image."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        if len(shape.channels) != len(shape.blocks) or 0 in shape.blocks[1:]:
            raise InputError(
                "[network]: a ResNet needs as many `blocks` as `channels`, "
                "and only its first stage may have no block."
            )
        inputs = shape.channels[0]
        self.conv1 = nn.Conv2d(1, inputs, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(inputs)
        self.relu = nn.ReLU(inplace=True)
        self.pool = nn.MaxPool2d(3, 2, 1) if shape.pool else nn.Identity()
        for stage, (outputs, count) in enumerate(zip(shape.channels, shape.blocks, strict=True), 1):
            first = [BasicBlock(inputs, outputs, min(stage, 2))] if count else []
            rest = [BasicBlock(outputs, outputs, 1) for _ in range(count - 1)]
            self.add_module(f"layer{stage}", nn.Sequential(*first, *rest))
            inputs = outputs

    def start_from(self, imagenet: Mapping[str, Tensor], origin: object) -> None:
        """Load ImageNet weights for its stages. The first filters are summed over the colours."""
        grey = dict(imagenet)
        if "conv1.weight" in grey:
            grey["conv1.weight"] = grey["conv1.weight"].sum(1, keepdim=True)
        own = self.state_dict()
        for name, weight in own.items():
            if name not in grey or grey[name].shape != weight.shape:
                raise InputError(
                    f"{origin} has no {name} of shape {list(weight.shape)}. It must be a ResNet "
                    "with the model's `channels` and `blocks`: ResNet-18 for the standard preset."
                )
        self.load_state_dict({name: grey[name] for name in own})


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
        x = ink = _on_page(ink, sizes)
        stride = 1
        for layer in self:
            stride *= cast(nn.Conv2d, next(layer.children())).stride[0]
            x = layer(x).mul_(cells_within(ink, pages, stride)[:, None])
        return x


def _page(height: Tensor, width: Tensor) -> tuple[Tensor, Tensor]:
    return (height + 4 + 15) // 16 * 16, (width + 4 + 31) // 32 * 32


def _on_page(ink: Tensor, sizes: Tensor) -> Tensor:
    """Pad to the sizes that `small` was trained on, since the padding changes its output."""
    height, width = _page(sizes[:, 0].max(), sizes[:, 1].max())
    below, beside = height - ink.shape[2], width - ink.shape[3]
    # As tensors, the amounts stay free in a trace.
    return F.pad(ink, (0, beside.clamp(min=0), 0, below.clamp(min=0)))  # type: ignore[arg-type]


class OnResNet(Network):
    """The encoder of both ResNet families: a 1x1 projection, and then positions."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        plain, self.sines = shape.encoder == "plain", shape.sines
        self.stride = 2 ** (len(shape.blocks) + (shape.pool and not plain))
        self.resnet = Plain(shape) if plain else ResNet(shape)
        self.projection = nn.Identity() if plain else nn.Linear(shape.channels[-1], shape.width)
        self.norm = nn.LayerNorm(shape.width)

    def encode(self, ink: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        if not isinstance(self.resnet, Plain):
            return super().encode(ink, sizes)
        grid, mask = super().encode(_on_page(ink, sizes), sizes)
        rows, columns = ink.shape[2] // self.stride, ink.shape[3] // self.stride
        return grid[:, :rows, :columns], mask[:, :rows, :columns]

    def encode_each(self, ink: Tensor, sizes: Tensor, canvases: Tensor) -> tuple[Tensor, Tensor]:
        if not isinstance(self.resnet, Plain):
            return super().encode_each(ink, sizes, canvases)
        own = cells_within(ink, canvases, self.stride)
        maps = self.resnet.each_alone(ink, sizes, canvases)[..., : own.shape[1], : own.shape[2]]
        return self._as_grid(maps) * own[..., None], cells_within(ink, sizes, self.stride)

    def features(self, ink: Tensor, mask: Tensor) -> Tensor:
        return self._as_grid(self.resnet(ink))

    def _as_grid(self, maps: Tensor) -> Tensor:
        grid: Tensor = self.norm(self.projection(maps.permute(0, 2, 3, 1)))
        return grid + grid_positions(grid, self.sines)
