"""Another hand, pen and scanner for the same formula."""

import numpy as np
from PIL import Image
from scipy import ndimage

from imbench.baselines.ink import FAINTEST, MARGIN, Pixels

_DEGREES = 5
_ALPHA, _SIGMA = (4, 8), (0.5, 1)
_SYMBOL = 40
"""The size of symbol, in pixels, that the elastic distortion's amounts are meant for."""


def augment(pixels: Pixels, symbol: int, random: np.random.Generator) -> Pixels:
    """Rotation, stretching, elastic distortion, contrast and noise. No ink is cut off."""
    image = Image.fromarray(pixels)
    size = [max(1, round(side * random.uniform(0.85, 1.15))) for side in image.size]
    # A long formula is turned less: it would grow to several times its height.
    most = min(_DEGREES, np.degrees(0.3 * image.height / image.width))
    image = image.resize(size, Image.Resampling.BILINEAR)
    image = image.rotate(random.uniform(-most, most), Image.Resampling.BICUBIC, expand=True)
    box = image.point(lambda level: 255 * (level > FAINTEST)).getbbox()
    ink = np.pad(np.asarray(image.crop(box), np.float32), MARGIN)
    noise = random.uniform(-1, 1, (2, *ink.shape))
    shifts = ndimage.gaussian_filter(noise, random.uniform(*_SIGMA), axes=(1, 2))
    reach = random.uniform(*_ALPHA) * min(1, (symbol or _SYMBOL) / _SYMBOL)
    ink = ndimage.map_coordinates(ink, np.indices(ink.shape) + reach * shifts, order=1)
    ink = ink * random.uniform(0.7, 1.3) + random.normal(0, random.uniform(0, 6), ink.shape)
    return np.asarray(ink.clip(0, 255), np.uint8)
