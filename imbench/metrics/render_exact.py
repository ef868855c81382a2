"""These are the strict render metrics."""

from imbench.metrics.metric import verdict
from imbench.metrics.renders import ERRORS, RENDERS, has_reference_picture

RENDER_EXACT = verdict(
    "render_exact",
    "Compiles cleanly to the reference's very pixels",
    lambda pair: RENDERS.of(pair).same_pixels,
    has_reference_picture,
    RENDERS.name,
    version=3,
)
COMPILE_RATE = verdict(
    "compile_rate",
    "Compiles with no TeX error",
    lambda pair: not ERRORS.of(pair).prediction,
    evidence=ERRORS.name,
    version=3,
)
