"""The four architectures. `build_network` makes one from its settings."""

from collections.abc import Callable

import torch
from torch import nn

from imbench.baselines.description import Vocabulary
from imbench.baselines.networks.can import Can
from imbench.baselines.networks.network import Network
from imbench.baselines.networks.recurrent import Im2markup, ResNetLstm
from imbench.baselines.networks.resnet_transformer import ResNetTransformer
from imbench.baselines.settings import ModelSettings, Shape
from imbench.errors import InputError

_NETWORKS: dict[str, Callable[[Shape, Vocabulary], Network]] = {
    "im2markup": Im2markup,
    "resnet-lstm": ResNetLstm,
    "resnet-transformer": ResNetTransformer,
    "can": Can,
}


def build_network(settings: ModelSettings, vocabulary: Vocabulary) -> Network:
    if settings.network.width % 4:
        raise InputError("[network]: `width` must be a multiple of 4.")
    if not settings.architecture.startswith("resnet"):
        for key in ("encoder", "sines", "trail"):
            if getattr(settings.network, key) != getattr(Shape(), key):
                raise InputError(f"[network]: `{key}` is for resnet-lstm and resnet-transformer.")
    network = _NETWORKS[settings.architecture](settings.network, vocabulary)
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = module.weight.data.to(memory_format=torch.channels_last)
    return network
