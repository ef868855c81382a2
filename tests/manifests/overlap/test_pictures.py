import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import preprocess
from imbench.manifests.overlap import pictures
from imbench.manifests.overlap.groups import find_overlap, tallies
from imbench.manifests.overlap.ink import are_copies, binarised
from imbench.manifests.overlap.parts import BatchRunner, load_parts
from imbench.manifests.overlap.pictures import close_pairs, picture_keys

FORMULA = r"\sum_{i=1}^{n} \frac{a_i x^2 + b}{\sqrt{1 - y}} = \int_0^1 f(t) \, dt + \Gamma(z)"


@pytest.fixture(scope="module")
def draw(renderer):
    return lambda formula: preprocess(
        Image.open(io.BytesIO(renderer.render([formula])[0].visible.png))
    )


def scaled(image, scale, method=Image.Resampling.BICUBIC):
    return image.resize((round(image.width * scale), round(image.height * scale)), method)


def jpeg(image, quality=50):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


def padded(image):
    return ImageOps.expand(image, (31, 4, 0, 17), "white")


CHANGES = {
    "smaller": lambda image: scaled(image, 0.7),
    "larger": lambda image: scaled(image, 1.9),
    "huge": lambda image: scaled(image, 9),
    "blocky": lambda image: scaled(image, 1.3, Image.Resampling.NEAREST),
    "jpeg": jpeg,
    "padded": padded,
    "binarised": lambda image: binarised(image, 150),
    "dithered": lambda image: image.convert("1"),
    "padded and binarised": lambda image: binarised(padded(image), 190),
    "inverted": ImageOps.invert,
    "all": lambda image: jpeg(scaled(padded(image), 0.8), 70),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_copy_is_one_and_a_changed_symbol_is_not(draw, change):
    original = draw(FORMULA)
    assert are_copies(original, CHANGES[change](original))
    for old, new in ("x^2", "x^3"), ("+ b", "- b"), ("a_i", "a_j"), ("(z)", "(x)"):
        assert not are_copies(original, CHANGES[change](draw(FORMULA.replace(old, new))))


def test_lone_symbols_are_told_apart(draw):
    images = [draw(symbol) for symbol in ("-", "=", "1", "l", "x", "z", "c", "e", r"\bullet")]
    for i, a in enumerate(images):
        assert [j for j, b in enumerate(images) if are_copies(a, padded(b))] == [i]


def test_a_photograph_is_found_inside_white_padding(shared):
    photo, other = sorted((shared / "data/hme100k-sample/test_images").iterdir())[:2]
    image = Image.open(photo).convert("RGB")
    assert are_copies(image, padded(image))
    assert not are_copies(image, Image.open(other))


def keys_of(images, folder):
    for i, image in enumerate(images):
        image.save(folder / f"{i}.png")
    rows = [Sample(str(i), str(i), "", "", folder / f"{i}.png") for i in range(len(images))]
    return picture_keys(rows, BatchRunner(lambda *_: None))


def test_many_copies_of_one_image_make_one_group(draw, tmp_path):
    image = draw(FORMULA)
    sizes = [scaled(image, scale) for scale in (0.8, 1, 1.5)]
    copies = [ImageOps.expand(size, margin, "white") for size in sizes for margin in range(12)]
    assert len({keys.copy for keys in keys_of(copies, tmp_path)}) == 1


@pytest.mark.parametrize("size", [(1, 1), (1, 900), (900, 1), (2, 2), (40, 30)])
def test_odd_images_are_compared_without_a_fault(size, tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=size, dtype=np.uint8))
    keys = keys_of([noise, noise, scaled(noise, 2), padded(noise)], tmp_path)
    assert keys[0] == keys[1] and (keys[0] is None) == (size == (1, 1))


def test_close_points_are_found_and_their_number_is_bounded():
    random = np.random.default_rng(1)
    points = random.normal(size=(2000, 40)).astype(np.float32)
    moved = points + random.normal(scale=0.03, size=points.shape).astype(np.float32)
    assert set(close_pairs(np.vstack([points, moved]), 1)) == {(i, i + 2000) for i in range(2000)}
    assert len(close_pairs(np.zeros((2000, 40), np.float32), 1)) <= 4 * 2000


def test_workers_find_what_one_process_finds(draw, tmp_path, monkeypatch):
    originals = [draw(FORMULA.replace("x^2", f"x^{n}")) for n in range(3)]
    changes = [CHANGES[name] for name in ("smaller", "padded", "binarised")]
    images = [*originals, *(change(image) for image in originals for change in changes)]
    images += [originals[0], Image.new("L", (9, 9))]
    alone = keys_of(images, tmp_path)
    monkeypatch.setattr(pictures, "_IMAGES_PER_BATCH", 3)
    monkeypatch.setattr(pictures, "_PAIRS_PER_BATCH", 2)
    assert keys_of(images, tmp_path) == alone
    assert len({keys.copy for keys in alone[:-1]}) == 3 and alone[-1] is None


def test_few_batches_stay_in_this_process():
    results = BatchRunner(lambda *_: None).map(lambda batch: list(batch), range(6), 2, "")
    assert list(results) == list(range(6))  # A lambda cannot be sent to a worker.


def test_font_copies_are_no_repeats_but_stay_in_one_group(write_rows):
    names = [("1", "cm"), ("1", "times"), ("2", "cm")]
    rows = [{"id": f"{n}-{font}", "subset": font, "reference": "x+1"} for n, font in names]
    data = str(write_rows("d.jsonl", rows))
    overlap = find_overlap(load_parts(data, lambda *_: None), lambda *_: None)
    assert [len(group.rows) for group in overlap.groups] == [3]
    [tally] = tallies(overlap)
    assert [row.sample.id for _, row in tally.pairs] == ["2-cm"]
