"""A trained model on disk: its weights, and a versioned config with all else that it needs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from imbench.baselines.calibration import CalibrationFit
from imbench.baselines.description import SPECIAL, Vocabulary, read_versioned
from imbench.baselines.networks import build_network
from imbench.baselines.networks.network import Network
from imbench.baselines.settings import ModelSettings, choose_settings
from imbench.errors import InputError
from imbench.storage import replacing

FORMAT = 1
CONFIG, WEIGHTS = "imbench-model.json", "weights.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    settings: ModelSettings
    vocabulary: Vocabulary
    scale: float
    """This is the factor on every image, measured on the training rows."""
    provenance: dict[str, Any]
    """This holds the data's digests, the weights' start, and the validation that chose them."""
    network: Network
    calibration: CalibrationFit | None = None


class _Config(Struct, frozen=True):
    format: int
    architecture: str
    settings: dict[str, Any]
    scale: float
    provenance: dict[str, Any]
    vocabulary: tuple[str, ...]
    """This leaves out the special tokens."""
    calibration: CalibrationFit | None = None
    """Checkpoints from imbench 0.3.0 and earlier have none."""


def save_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    """The config is written last, so the weights are never older than it."""
    write_tensors(checkpoint.network.state_dict(), folder / WEIGHTS)
    write_config(checkpoint, folder)


def write_config(checkpoint: Checkpoint, folder: Path) -> None:
    settings = to_builtins(checkpoint.settings)
    config = _Config(
        format=FORMAT,
        architecture=settings.pop("architecture"),
        settings=settings,
        scale=checkpoint.scale,
        provenance=checkpoint.provenance,
        vocabulary=checkpoint.vocabulary[len(SPECIAL) :],
        calibration=checkpoint.calibration,
    )
    with replacing(folder / CONFIG) as scratch:
        scratch.write_text(json.dumps(to_builtins(config), indent=1) + "\n", encoding="ascii")


def load_checkpoint(folder: Path) -> Checkpoint:
    """Load the model on the CPU, ready to predict."""
    path = folder / CONFIG
    if not path.is_file():
        raise InputError(f"{folder} has no {CONFIG}, so it is no checkpoint of `imbench train`.")
    config = read_versioned(path, _Config, FORMAT)
    settings = choose_settings(config.architecture, "standard", (config.settings, path))
    vocabulary = (*SPECIAL, *config.vocabulary)
    network = build_network(settings, vocabulary)
    weights = read_tensors(folder / WEIGHTS)
    if _shapes(weights) != _shapes(network.state_dict()):
        raise InputError(f"{folder / WEIGHTS} does not fit the network that {CONFIG} describes.")
    network.load_state_dict(weights)
    return Checkpoint(
        settings, vocabulary, config.scale, config.provenance, network.eval(), config.calibration
    )


def write_tensors(
    tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None
) -> None:
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(packed, metadata))


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (SafetensorError, OSError) as error:
        raise InputError(f"Cannot read {path} as safetensors: {error}.") from error


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}
