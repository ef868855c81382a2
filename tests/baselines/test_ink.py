import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from imbench.baselines.ink import measure_scale, over_whole_image, take_ink
from imbench.baselines.settings import Imaging
from imbench.baselines.training.loop import augment


def page(size, *boxes, paper=255):
    image = Image.new("L", size, paper)
    for left, top, right, bottom in boxes:
        ImageDraw.Draw(image).rectangle((left, top, right - 1, bottom - 1), 0)
    return image.convert("RGB")


@pytest.mark.parametrize("paper", [255, 170])
def test_margins_and_the_shade_of_the_paper_are_taken_away(paper):
    ink = take_ink(page((300, 90), (100, 20, 140, 30), paper=paper), Imaging(), 1)
    assert np.array_equal(ink.pixels, np.pad(np.full((10, 40), paper), 4))


@pytest.mark.parametrize(
    ("imaging", "scale", "shape"),
    [
        (Imaging(), 0.5, (28, 108)),
        (Imaging(height=88), 0.5, (88, 408)),
        (Imaging(max_width=58), 1, (18, 58)),
    ],
)
def test_the_aspect_is_kept(imaging, scale, shape):
    assert take_ink(page((400, 200), (10, 10, 210, 50)), imaging, scale).pixels.shape == shape


def test_large_writing_is_scaled_down_and_small_writing_is_left():
    image = page((200, 99), (0, 0, 20, 40), (50, 0, 90, 9), (150, 50, 152, 52))
    assert measure_scale([image], Imaging(symbol=10)) == 0.25
    assert measure_scale([image], Imaging(symbol=80)) == 1
    assert measure_scale([page((9, 9))], Imaging()) == 1


def test_a_map_covers_the_whole_image_and_points_at_the_ink():
    ink = take_ink(page((640, 320), (328, 168, 392, 216)), Imaging(), 0.5)
    maps = np.zeros((1, 4, 6), np.float32)
    maps[0, 1, 2] = 1
    (whole,) = over_whole_image(maps, ink, 8)
    assert whole.shape == (20, 40)
    assert whole[(160 + 16) // 16, (320 + 32) // 16] == pytest.approx(1)


@examples(max_examples=30)
@given(st.integers(1, 3000), st.integers(1, 60), st.floats(0.05, 1), st.booleans())
def test_any_image_keeps_all_of_its_attention(width, height, scale, blank):
    ink = take_ink(page((width, height), *[(0, 0, 1, 1)] * (not blank)), Imaging(), scale)
    cells = [-(-side // 8) for side in ink.pixels.shape]
    maps = over_whole_image(np.ones((2, *cells), np.float32), ink, 8)
    assert maps.sum() == pytest.approx(2 * cells[0] * cells[1], rel=1e-4)


def test_augmentation_is_seeded_and_keeps_the_ink():
    pixels = take_ink(page((300, 90), (10, 20, 40, 50), (200, 20, 230, 50)), Imaging(), 1).pixels
    made = [augment(pixels, 32, np.random.default_rng(seed)) for seed in (0, 0, 1, 2, 3)]
    assert np.array_equal(made[0], made[1])
    assert not np.array_equal(made[0], made[2])
    assert all(0.7 < (other > 90).sum() / 1800 < 1.4 for other in made)
