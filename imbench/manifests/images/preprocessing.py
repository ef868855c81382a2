"""Put an image on white, or preprocess it as im2markup does: crop, pad and halve it."""

import numpy as np
from PIL import Image, ImageChops, ImageOps

LEGIBLE = 170
"""A mark shows on white if some of it is darker than this, of 255."""
MAX_LOST_SHARE = 0.25
"""Less of the ink than this may vanish on white: specks of a background that was cut away."""

MARGIN = 8
BLANK_CROP = (601, 61)
# The order is im2markup's: the first that fits is taken, which is not always the smallest.
BUCKETS = (
    (240, 100), (320, 80), (400, 80), (400, 100), (480, 80), (480, 100), (560, 80),
    (560, 100), (640, 80), (640, 100), (720, 80), (720, 100), (720, 120), (720, 200),
    (800, 100), (800, 320), (1000, 200), (1000, 400), (1200, 200), (1600, 200), (1600, 1600),
)  # fmt: skip


def on_white(image: Image.Image) -> Image.Image:
    """Return the image as RGB with no metadata. Light ink on transparency is given as dark ink."""
    if not image.has_transparency_data:
        opaque = image.convert("RGB")
        opaque.info.clear()
        return opaque
    layer = image.convert("RGBA")
    white, black = _over("white", layer), _over("black", layer)
    if _has_light_ink(layer.getchannel("A"), white.convert("L"), black.convert("L")):
        return ImageChops.darker(white, ImageOps.invert(black))
    return white


def _over(colour: str, layer: Image.Image) -> Image.Image:
    canvas = Image.new("RGB", layer.size, colour)
    canvas.paste(layer, mask=layer)
    return canvas


def _has_light_ink(opacity: Image.Image, white: Image.Image, black: Image.Image) -> bool:
    """Say whether whole marks vanish on white and show on black.

    A white card or halo around dark ink is one mark with that ink, so it does not count.
    """
    alpha, over_white, over_black = map(np.asarray, (opacity, white, black))
    # What covers most of the image is paper.
    if not over_black.any() or alpha.mean() > 255 / 2:
        return False
    from scipy import ndimage

    marks, count = ndimage.label(alpha, structure=np.ones((3, 3)))
    legible = np.zeros(count + 1, bool)
    legible[marks[over_white < LEGIBLE]] = True
    lost = (marks > 0) & ~legible[marks]
    if alpha[lost].sum() <= MAX_LOST_SHARE * alpha.sum():
        return False
    return bool(over_black[lost].max() > 255 - over_white[lost].min())


def preprocess(image: Image.Image) -> Image.Image:
    """Turn a page rendered at 200 dpi into the RGB image that IM2LATEX gives a model."""
    page = _grey(image)
    blank = (0, 0, min(page.width, BLANK_CROP[0]), min(page.height, BLANK_CROP[1]))
    ink = page.crop(ImageOps.invert(page).getbbox() or blank)
    needed = (ink.width + 2 * MARGIN, ink.height + 2 * MARGIN)
    fitting = (size for size in BUCKETS if size[0] >= needed[0] and size[1] >= needed[1])
    width, height = next(fitting, needed)
    canvas = Image.new("L", (width, height), "white")
    canvas.paste(ink, (MARGIN, MARGIN))
    return canvas.resize((width // 2, height // 2), Image.Resampling.LANCZOS).convert("RGB")


def _grey(image: Image.Image) -> Image.Image:
    """As in im2markup, transparency is discarded, not flattened, which makes the glyphs bolder.

    That suits Ghostscript's dark ink on transparent white. Any other picture would be lost by it.
    """
    page = image.copy()
    page.info.clear()
    page = page.convert("L")
    if not image.has_transparency_data:
        return page
    levels = page.histogram()
    dark = sum(levels[:LEGIBLE])
    return page if 0 < dark < levels[255] else on_white(image).convert("L")
