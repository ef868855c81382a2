"""The strict render metrics."""

from imbench.metrics.metric import verdict
from imbench.metrics.pair import Pair

RENDER_EXACT = verdict(
    "render_exact",
    "Compiles cleanly to the reference's very pixels",
    Pair.has_same_pixels,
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
