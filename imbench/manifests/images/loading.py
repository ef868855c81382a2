"""Load a sample's image as a model is given it: upright, eight-bit RGB, on white.

A dataset may also ask for im2markup's preprocessing, which crops, pads and halves the image.
"""

import re
import warnings
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageChops, ImageFile, ImageOps, UnidentifiedImageError

from imbench.errors import InputError
from imbench.formats.rows import Crop
from imbench.manifests.dataset import Sample
from imbench.manifests.images.inkml import INK_SUFFIX, draw, read_ink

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


WHITE_LEVELS = tuple(2**bits - 1 for bits in (1, 4, 8, 10, 12, 14, 16, 20, 24, 31, 32))
OVERSHOOT = 0.25
"""Resampling leaves floats a little past black and white. This share of the range is clipped."""
MIN_BRIGHTNESS = 63
MIN_CONTRAST = 4
"""A picture that would be darker or flatter than these, of 255, is stretched to fill the range."""

_TIFF_WHITE_IS_ZERO = 0
_TIFF_UNSIGNED = 1

MAX_PIXELS = 64_000_000
_MOST_PERTURBED_SIDES = 10_000
# Left to itself Pillow also opens EPS, by running the file in Ghostscript.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


class ImageError(InputError):
    """One row's image is missing, unreadable or too large. That is the data's fault."""


def has_image_file(sample: Sample) -> bool:
    try:
        return sample.image is not None and sample.image.is_file()
    except OSError:
        return False


def load_image(sample: Sample) -> Image.Image:
    """Return the pixels alone, as RGB on white, after the treatment and any perturbation."""
    image = _treated(sample)
    if not sample.perturbation:
        return image
    # Turned or given margins, an image can grow to several times its square.
    if sum(image.size) > _MOST_PERTURBED_SIDES:
        raise ImageError(
            f"The image {sample.image} is too large to perturb: its width and height add up to "
            f"over {_MOST_PERTURBED_SIDES:,} pixels."
        )
    return sample.perturbation.apply(image, sample.id)


def load_as_im2markup(sample: Sample) -> Image.Image | None:
    """Return what im2markup would make of an image with transparency, whose glyphs it thickens."""
    if sample.image is None or sample.crop or sample.image.suffix.lower() == INK_SUFFIX:
        return None
    with Image.open(sample.image, formats=FORMATS) as header:
        if sample.treatment == "im2markup" or not header.has_transparency_data:
            return None
    return preprocess(_decode(sample.image))


def _treated(sample: Sample) -> Image.Image:
    if sample.image is None:
        raise ImageError(f"Row {sample.id!r} has no image.")
    image = _cropped(sample.image, sample.crop) if sample.crop else _decode(sample.image)
    if sample.treatment == "im2markup":
        return preprocess(image)
    image = on_white(image)
    return ImageOps.invert(image) if sample.treatment == "dark-ink" and _on_black(image) else image


def _cropped(path: Path, crop: Crop) -> Image.Image:
    try:
        changed = path.stat().st_mtime_ns
    except OSError as error:
        raise ImageError(f"The image {path} is missing.") from error
    page = _decode_page(path, changed)
    # Pillow would fill what lies outside the page with black.
    left, top = max(crop.left, 0), max(crop.top, 0)
    right, bottom = min(crop.right, page.width), min(crop.bottom, page.height)
    if left >= right or top >= bottom:
        raise ImageError(
            f"The box {list(crop)} holds no pixel of {path} ({page.width} by {page.height})."
        )
    return page.crop((left, top, right, bottom))


@lru_cache(maxsize=1)
def _decode_page(path: Path, changed: int) -> Image.Image:
    """Decode a page once for all of its formulas, which follow one another, unless it changes."""
    return _decode(path)


def _on_black(image: Image.Image) -> bool:
    # Pure black only: a dim photograph of paper has dark ink already.
    return 2 * image.convert("L").histogram()[0] > image.width * image.height


def _draw(path: Path) -> Image.Image:
    try:
        return draw(read_ink(path).strokes())
    except InputError as error:
        raise ImageError(str(error)) from error


def _decode(path: Path) -> Image.Image:
    try:
        if not path.is_file():
            raise ImageError(f"The image {path} is missing.")
        if path.suffix.lower() == INK_SUFFIX:
            return _draw(path)
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=FORMATS) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            return upright_eight_bit(image)
    except Image.DecompressionBombError as error:
        raise ImageError(f"The image {path} is over the limit of {MAX_PIXELS:,} pixels.") from error
    except UnidentifiedImageError as error:
        raise ImageError(f"{path} is not an image in {', '.join(FORMATS)} format.") from error
    # Pillow's decoders report a damaged file in each of these ways.
    except (OSError, ValueError, SyntaxError, TypeError, EOFError) as error:
        raise ImageError(f"Cannot read the image {path}: {error}.") from error


def upright_eight_bit(file: ImageFile.ImageFile) -> Image.Image:
    """Decode an opened file. Its transparency is kept."""
    # Both are gone once the pixels are loaded and copied.
    tags = dict(getattr(file, "tag_v2", {}))
    has_16_bits = re.search(r";16[BLN]", str(file.tile))
    image = ImageOps.exif_transpose(file)
    if image.mode == "F" or image.mode.startswith("I"):
        return _from_deep_grey(image, tags)
    if image.mode == "LAB":
        return image.convert("RGB")
    if has_16_bits:
        return _from_high_bytes(image)
    if image.mode == "L" and image.getextrema() == (0, 1) and not image.has_transparency_data:
        return image.point(lambda level: level * 255)
    return image


def _from_deep_grey(image: Image.Image, tags: dict[int, object]) -> Image.Image:
    levels = np.asarray(image)
    # Pillow reads a TIFF's unsigned 32 bits as signed.
    unsigned = tags.get(ExifTags.Base.SampleFormat, (_TIFF_UNSIGNED,)) == (_TIFF_UNSIGNED,)
    if image.mode == "I" and unsigned:
        levels = levels.view(np.uint32)
    shown = np.isfinite(levels)
    if "transparency" in image.info:
        shown &= levels != image.info["transparency"]
    grey = np.full(levels.shape, 255, np.uint8)
    if shown.any():
        grey[shown] = _scaled(levels[shown].astype(np.float64), is_float=image.mode == "F")
    # Pillow applies this tag only up to eight bits.
    if tags.get(ExifTags.Base.PhotometricInterpretation) == _TIFF_WHITE_IS_ZERO:
        grey[shown] = 255 - grey[shown]
    picture = Image.fromarray(grey)
    if not shown.all():
        picture.putalpha(Image.fromarray(shown))
    return picture


def _scaled(levels: NDArray[np.float64], *, is_float: bool) -> NDArray[np.float64]:
    darkest, brightest = float(levels.min()), float(levels.max())
    slack = OVERSHOOT if is_float else 0
    white = next((level for level in WHITE_LEVELS if brightest <= level * (1 + slack)), brightest)
    fits = (
        -OVERSHOOT * white <= darkest
        and brightest / white * 255 >= MIN_BRIGHTNESS
        and (brightest - darkest) / white * 255 >= MIN_CONTRAST
    )
    if not fits and darkest < brightest:
        return ((levels - darkest) * (255 / (brightest - darkest))).round()
    # Levels that run to 255 lose their fractions, as in Pillow's own conversion.
    scaled = levels if white == 255 else (levels * (255 / white)).round()
    return scaled.clip(0, 255)


def _from_high_bytes(image: Image.Image) -> Image.Image:
    """Pillow keeps the high byte of 16-bit colour, which 10, 12 or 14 bits leave nearly black."""
    brightest = int(np.asarray(image).max())
    if brightest == 0 and not image.has_transparency_data:
        raise ValueError("its 16-bit colour is all black. Save it with 8 bits, or as grey")
    white = next(level for level in (3, 15, 63, 255) if brightest <= level)
    return image.point(lambda level: min(255, level * 255 // white))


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


def preprocess(image: Image.Image, buckets: Sequence[tuple[int, int]] = BUCKETS) -> Image.Image:
    """Turn a page rendered at 200 dpi into the RGB image that IM2LATEX gives a model."""
    page = _grey(image)
    blank = (0, 0, min(page.width, BLANK_CROP[0]), min(page.height, BLANK_CROP[1]))
    ink = page.crop(ImageOps.invert(page).getbbox() or blank)
    needed = (ink.width + 2 * MARGIN, ink.height + 2 * MARGIN)
    fitting = (size for size in buckets if size[0] >= needed[0] and size[1] >= needed[1])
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
