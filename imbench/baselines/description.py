"""All that reading needs of a model besides its network, from a checkpoint or from an export."""

from typing import TYPE_CHECKING, Any

from msgspec import Struct

from imbench.baselines.calibration import Calibration
from imbench.baselines.settings import Decoding, Imaging

if TYPE_CHECKING:
    from imbench.baselines.checkpoint import Checkpoint


class Description(Struct, frozen=True):
    architecture: str
    parameters: int
    image: Imaging
    scale: float
    decoding: Decoding
    provenance: dict[str, Any]
    vocabulary: tuple[str, ...]
    calibration: Calibration | None = None


def describe(checkpoint: "Checkpoint") -> Description:
    return Description(
        architecture=checkpoint.settings.architecture,
        parameters=sum(weight.numel() for weight in checkpoint.network.parameters()),
        image=checkpoint.settings.image,
        scale=checkpoint.scale,
        decoding=checkpoint.settings.decoding,
        provenance=checkpoint.provenance,
        vocabulary=checkpoint.vocabulary,
        calibration=checkpoint.calibration,
    )
