"""The strict render metrics."""

from imbench.metrics.metric import verdict
from imbench.metrics.pair import Pair


def _same_pixels(pair: Pair) -> bool:
    expected, got = pair.pictures
    if expected is None or got is None or pair.prediction_render.error:
        return False
    return expected.digest == got.digest


RENDER_EXACT = verdict(
    "render_exact",
    "Compiles cleanly to the reference's very pixels",
    _same_pixels,
    Pair.has_reference_picture,
    "renders",
)
COMPILE_RATE = verdict(
    "compile_rate",
    "Compiles with no TeX error",
    lambda pair: not pair.prediction_render.error,
    None,
    "renders",
)
