"""Making a clean render look scanned or photographed."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

Span = tuple[float, float]
"""Each image gets an amount drawn evenly from between the two."""


@dataclass(frozen=True)
class Degradation:
    """In the order of application. None leaves a step out."""

    scale: Span | None = None
    rotate: Span | None = None
    """Degrees, anticlockwise."""
    blur: Span | None = None
    """The Gaussian's standard deviation, in pixels."""
    noise: Span | None = None
    """The Gaussian's standard deviation, in grey levels."""
    jpeg: Span | None = None
    """Quality."""


def degrade(image: Image.Image, steps: Degradation, random: np.random.Generator) -> Image.Image:
    image = image.convert("L")
    if steps.scale:
        factor = random.uniform(*steps.scale)
        width, height = (max(1, round(side * factor)) for side in image.size)
        image = image.resize((width, height), Image.Resampling.LANCZOS)
    if steps.rotate:
        angle = random.uniform(*steps.rotate)
        image = image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    if steps.blur:
        image = image.filter(ImageFilter.GaussianBlur(random.uniform(*steps.blur)))
    if steps.noise:
        noisy = random.normal(np.asarray(image), random.uniform(*steps.noise))
        image = Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))
    if steps.jpeg:
        compressed = io.BytesIO()
        image.save(compressed, "JPEG", quality=round(random.uniform(*steps.jpeg)))
        image = Image.open(compressed)
    return image
