import pytest
from PIL import Image

from imbench.manifests.images.loading import preprocess


def page(ink, corner=(40, 30)):
    image = Image.new("L", (1800, 500), "white")
    image.paste(Image.new("L", ink, "black"), corner)
    return image


def test_the_pixels_are_those_of_the_original_script(shared):
    sample = shared / "data/im2latex-sample"
    paths = sorted((sample / "images").iterdir())[::30]
    assert len(paths) == 40
    for path in paths:
        with Image.open(path) as raw, Image.open(sample / "images_processed" / path.name) as done:
            found = preprocess(raw)
            assert (found.size, found.tobytes()) == (done.size, done.tobytes()), path.name


@pytest.mark.parametrize(
    ("ink", "size"),
    [
        ((224, 84), (120, 50)),
        ((225, 64), (160, 40)),
        ((225, 65), (200, 50)),
        ((900, 300), (500, 200)),
        ((1601, 21), (808, 18)),
        ((0, 0), (320, 40)),
    ],
)
def test_the_first_bucket_that_fits_is_halved(ink, size):
    assert preprocess(page(ink)).size == size


def test_the_place_on_the_page_does_not_matter():
    assert preprocess(page((50, 20))) == preprocess(page((50, 20), (701, 333)))


def test_transparency_is_discarded():
    faint = page((50, 20)).convert("RGBA")
    faint.putalpha(1)
    assert preprocess(faint) == preprocess(page((50, 20)))
