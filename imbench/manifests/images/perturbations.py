"""Make an image look scanned, for `--perturb`, synthesis and training.

A perturbation degrades each image of a dataset in one way, the same for every model.
"""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps

from imbench.errors import InputError
from imbench.latex.encoding import to_bytes

Span = tuple[float, float]
"""Each image gets an amount drawn evenly from between the two."""
_OTHER_NAMES = {
    "jpg": "jpeg",
    "downscaling": "downscale",
    "rotation": "rotate",
    "low-contrast": "contrast",
    "inversion": "invert",
    "tight-crop": "tight",
    "loose-crop": "loose",
}


@dataclass(frozen=True)
class Degradation:
    """These are the steps, in the order in which they are taken. None leaves a step out."""

    trim: Span | None = None
    """The image is cut this many pixels inside the edge of its ink."""
    margin: Span | None = None
    """Each edge gets its own margin of paper, of this many times the image's shorter side."""
    scale: Span | None = None
    rotate: Span | None = None
    """This is in degrees, anticlockwise."""
    blur: Span | None = None
    """This is the Gaussian's standard deviation, in pixels."""
    contrast: Span | None = None
    """The ink keeps this share of its difference from the paper."""
    invert: bool = False
    noise: Span | None = None
    """This is the Gaussian's standard deviation, in grey levels."""
    jpeg: Span | None = None
    """This is the quality."""


def degrade(image: Image.Image, steps: Degradation, random: np.random.Generator) -> Image.Image:
    """Take the steps on a grey or an RGB image, whose paper may have any colour."""
    if steps.trim:
        image = _trimmed(image, round(random.uniform(*steps.trim)))
    if steps.margin:
        widths = (random.uniform(*steps.margin, 4) * min(image.size)).round().astype(int)
        image = ImageOps.expand(image, tuple(widths.tolist()), _paper(image))
    if steps.scale:
        factor = random.uniform(*steps.scale)
        width, height = (max(1, round(side * factor)) for side in image.size)
        image = image.resize((width, height), Image.Resampling.LANCZOS)
    if steps.rotate:
        angle = random.uniform(*steps.rotate)
        image = image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=_paper(image))
    if steps.blur:
        image = image.filter(ImageFilter.GaussianBlur(random.uniform(*steps.blur)))
    if steps.contrast:
        blank = Image.new(image.mode, image.size, _paper(image))
        image = Image.blend(blank, image, random.uniform(*steps.contrast))
    if steps.invert:
        image = ImageOps.invert(image)
    if steps.noise:
        noise = random.normal(0, random.uniform(*steps.noise), image.size[::-1])
        image = _as_image(np.asarray(image) + (noise if image.mode == "L" else noise[..., None]))
    if steps.jpeg:
        compressed = io.BytesIO()
        image.save(compressed, "JPEG", quality=round(random.uniform(*steps.jpeg)))
        image = Image.open(compressed).convert(image.mode)
    return image


def _paper(image: Image.Image) -> tuple[int, ...]:
    """Return the paper's colour, which most of a formula's picture has."""
    counts = np.reshape(image.histogram(), (-1, 256)).cumsum(axis=1)
    return tuple((2 * counts > counts[:, -1:]).argmax(axis=1).tolist())


def _trimmed(image: Image.Image, pixels: int) -> Image.Image:
    grey = image.convert("L")
    [paper] = _paper(grey)
    strongest = np.abs(np.flatnonzero(grey.histogram()) - paper).max()
    if not (box := grey.point(lambda level: 255 * (3 * abs(level - paper) > strongest)).getbbox()):
        return image
    left, top, right, bottom = box
    across, down = min(pixels, (right - left - 1) // 2), min(pixels, (bottom - top - 1) // 2)
    return image.crop((left + across, top + down, right - across, bottom - down))


def _as_image(levels: NDArray[np.float64]) -> Image.Image:
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))


@dataclass(frozen=True)
class _PerturbationKind:
    steps: Callable[[float], Degradation]
    """This is given the strength."""
    default: float = 0
    least: float = 0
    most: float = 0
    unit: str = ""
    """A kind without one takes no strength."""


KINDS = {
    "blur": _PerturbationKind(lambda x: Degradation(blur=(x, x)), 0.5, 0.1, 50, "pixels"),
    "jpeg": _PerturbationKind(lambda x: Degradation(jpeg=(x, x)), 40, 1, 100, "quality"),
    "noise": _PerturbationKind(lambda x: Degradation(noise=(x, x)), 9, 1, 255, "grey levels"),
    "downscale": _PerturbationKind(
        lambda x: Degradation(scale=(x, x)), 0.85, 0.05, 1, "times the size"
    ),
    "rotate": _PerturbationKind(
        lambda x: Degradation(rotate=(-x, x)), 4, 0.1, 180, "degrees at most"
    ),
    "contrast": _PerturbationKind(
        lambda x: Degradation(contrast=(x, x)), 0.5, 0.01, 1, "times the contrast"
    ),
    "invert": _PerturbationKind(lambda _: Degradation(invert=True)),
    "tight": _PerturbationKind(
        lambda x: Degradation(trim=(x, x)), 1, 0, 100, "pixels cut off the ink"
    ),
    "loose": _PerturbationKind(
        lambda x: Degradation(margin=(x / 2, x)), 1, 0.05, 4, "times the shorter side"
    ),
}


@dataclass(frozen=True, slots=True)
class Perturbation:
    name: str
    strength: float
    by_default: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        """Return what `--perturb` was given: with the strength, if that was given too."""
        return self.name if self.by_default else self.signature

    @property
    def signature(self) -> str:
        return f"{self.name}={self.strength:.15g}" if KINDS[self.name].unit else self.name

    def apply(self, image: Image.Image, row_id: str) -> Image.Image:
        """Degrade a row's image. The random choices depend only on the row's id."""
        seed = int.from_bytes(hashlib.sha256(to_bytes(row_id)).digest())
        return degrade(image, KINDS[self.name].steps(self.strength), np.random.default_rng(seed))


def parse_perturbation(text: str) -> Perturbation:
    """Read `NAME` or `NAME=STRENGTH`."""
    name, equals, strength = (part.strip() for part in str(text).lower().partition("="))
    name = _OTHER_NAMES.get(name.replace("_", "-"), name)
    if not (kind := KINDS.get(name)):
        raise InputError(f"There is no perturbation {text!r}. Choose from {', '.join(KINDS)}.")
    if not equals:
        return Perturbation(name, kind.default, by_default=True)
    if not kind.unit:
        raise InputError(f"The perturbation {name} takes no strength, and was given {strength!r}.")
    try:
        if kind.least <= (number := float(strength)) <= kind.most:
            return Perturbation(name, number)
    except ValueError:
        pass
    raise InputError(
        f"The strength of {name} is {strength!r}. Give a number from {kind.least:g} to "
        f"{kind.most:g} ({kind.unit})."
    )
