"""Another hand, pen and scanner for the same formula."""

import numpy as np
from PIL import Image
from scipy import ndimage

from imbench.baselines.ink import FAINTEST, MARGIN, Pixels
from imbench.manifests.images.perturbations import Degradation, degrade

_SCANNER = Degradation(contrast=(0.7, 1.3), noise=(0, 6))
_DEGREES = 5
_ALPHA, _SIGMA = (4, 8), (0.5, 1)
_SYMBOL = 40
"""The size of symbol, in pixels, that the elastic distortion's amounts are meant for."""


def augment(pixels: Pixels, symbol: int, random: np.random.Generator) -> Pixels:
    """Stretch, turn and distort the ink, and change its contrast and noise. None is cut off."""
    image = Image.fromarray(pixels)
    size = [max(1, round(side * random.uniform(0.85, 1.15))) for side in image.size]
    # A long formula is turned less: it would grow to several times its height.
    most = min(_DEGREES, np.degrees(0.3 * image.height / image.width))
    image = image.resize(size, Image.Resampling.BILINEAR)
    image = degrade(image, Degradation(rotate=(-most, most)), random)
    box = image.point(lambda level: 255 * (level > FAINTEST)).getbbox()
    ink = np.pad(np.asarray(image.crop(box), np.float32), MARGIN)
    noise = random.uniform(-1, 1, (2, *ink.shape))
    shifts = ndimage.gaussian_filter(noise, random.uniform(*_SIGMA), axes=(1, 2))
    reach = random.uniform(*_ALPHA) * min(1, (symbol or _SYMBOL) / _SYMBOL)
    ink = ndimage.map_coordinates(ink, np.indices(ink.shape) + reach * shifts, order=1)
    return np.asarray(degrade(Image.fromarray(ink.astype(np.uint8)), _SCANNER, random))
