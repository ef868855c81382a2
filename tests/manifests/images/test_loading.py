import io

import pytest
from PIL import ExifTags, Image

from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import ImageError, load_image

WHITE, GREY, BLACK = (255, 255, 255), (128, 128, 128), (0, 0, 0)


def load(path):
    return load_image(Sample("a", "a", "x", "x", path))


def strip(mode, *pixels):
    image = Image.new(mode, (len(pixels), 1))
    image.putdata(pixels)
    return image


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [
        ("a.png", strip("RGB", WHITE, GREY, BLACK), {}),
        ("a.bmp", strip("L", 255, 128, 0), {}),
        ("a.png", strip("RGBA", (0, 0, 0, 0), (0, 0, 0, 127), (0, 0, 0, 255)), {}),
        ("a.png", strip("LA", (0, 0), (0, 127), (0, 255)), {}),
        ("a.png", strip("L", 7, 128, 0).convert("P"), {"transparency": 7}),
        ("a.png", strip("I;16", 65535, 128 * 257, 0), {}),
        ("a.png", strip("I;16", 7, 128 * 257, 0), {"transparency": 7}),
        ("a.tif", strip("I;16B", 65535, 128 * 257, 0), {}),
        ("a.png", strip("RGB", (9, 9, 9), GREY, BLACK), {"transparency": (9, 9, 9)}),
        ("a.gif", strip("L", 7, 128, 0).convert("P"), {"transparency": 7}),
        ("a.tif", strip("RGB", WHITE, GREY, BLACK).convert("CMYK"), {}),
    ],
)
def test_every_mode_is_rgb_on_white(tmp_path, name, image, options):
    image.save(tmp_path / name, **options)
    assert load(tmp_path / name) == strip("RGB", WHITE, GREY, BLACK)


@pytest.mark.parametrize(
    ("stored", "given"),
    [((0, 0, 255), (255, 255, 0)), ((255, 255, 0), (255, 255, 0)), ((40, 40, 5), (40, 40, 5))],
    ids=["on black", "on white", "dim photograph"],
)
def test_dark_ink_inverts_only_what_is_on_black(tmp_path, stored, given):
    strip("L", *stored).save(tmp_path / "a.bmp")
    sample = Sample("a", "a", "x", "x", tmp_path / "a.bmp", treatment="dark-ink")
    assert load_image(sample) == strip("L", *given).convert("RGB")


def test_a_photograph_is_turned_upright_and_loses_its_metadata(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.ImageDescription] = "the answer"
    Image.new("RGB", (30, 10)).save(tmp_path / "a.jpg", exif=exif)
    image = load(tmp_path / "a.jpg")
    assert (image.size, image.info) == ((10, 30), {})


def encoded(image, kind):
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an image"),
        (encoded(Image.new("L", (4, 4)), "EPS"), "not an image"),
        (encoded(Image.radial_gradient("L"), "PNG")[:500], "Cannot read.*truncated"),
        (b"P5 9000 9000 255 ", "over the limit"),
        (b"P5 11000 11000 255 ", "over the limit"),
        (b"P5 90000 90000 255 ", "over the limit"),
    ],
    ids=["empty", "EPS", "cut off", "large", "larger", "largest"],
)
def test_a_bad_file_is_an_image_error(tmp_path, content, cause):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(ImageError, match=cause):
        load(tmp_path / "a.png")


def test_no_file_is_an_image_error(tmp_path):
    with pytest.raises(ImageError, match=r"a\.png is missing"):
        load(tmp_path / "a.png")
    with pytest.raises(ImageError, match="has no image"):
        load(None)
