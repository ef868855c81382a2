import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbench.manifests.dataset import Sample
from imbench.manifests.images.inkml import MARGIN, MAX_INK_SIZE, draw, read_ink
from imbench.manifests.images.loading import ImageError, load_image
from imbench.manifests.loading import load_dataset

ELL = "<trace>0 0, 0 20, 10 20</trace>"


def ink(body):
    return f'<ink xmlns="http://www.w3.org/2003/InkML">{body}</ink>'.encode()


@pytest.fixture
def drawn(tmp_path):
    def load(content):
        (tmp_path / "a.inkml").write_bytes(content)
        return load_image(Sample("a", "a", "x", "x", tmp_path / "a.inkml"))

    return load


def test_strokes_are_black_on_white_and_the_right_way_up(drawn):
    image = drawn(ink(ELL))
    assert (image.mode, image.size) == ("RGB", (37, 57))
    corners = [image.getpixel(point)[0] for point in ((8, 8), (8, 48), (28, 48), (28, 8), (0, 0))]
    assert corners == [0, 0, 0, 255, 255]


@pytest.mark.parametrize(
    "body",
    [
        "<trace>1000 -5, 1000 1995, 2000 1995,\n</trace>",
        "<trace>0 0 7, 0 20 8, 10 20 9</trace><trace/>",
        f'<traceGroup>{ELL}</traceGroup><trace type="penUp">0 0, 99 99</trace>',
        '<traceFormat><channel name="T"/><channel name="Y"/><channel name="X"/></traceFormat>'
        "<trace>1 0 0, 2 20 0, 3 20 10</trace>",
    ],
)
def test_units_and_other_channels_change_nothing(drawn, body):
    assert drawn(ink(body)) == drawn(ink(ELL))


coordinates = st.floats(-1e12, 1e12)


@given(st.lists(st.lists(st.tuples(coordinates, coordinates), min_size=1), min_size=1, max_size=4))
def test_any_strokes_give_ink_within_the_limit(strokes):
    image = draw([np.array(stroke) for stroke in strokes])
    assert image.getextrema()[0] < 128
    assert (np.array(image.size) <= np.array(MAX_INK_SIZE) + 2 * MARGIN + 1).all()


@given(st.text("0123456789 ,.-e'n<&", max_size=30))
def test_any_trace_is_drawn_or_is_the_rows_fault(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.inkml"
    path.write_bytes(ink(f"<trace>{text}</trace>"))
    with contextlib.suppress(ImageError):
        assert load_image(Sample("a", "a", "x", "x", path)).getextrema()[0][0] < 128


ENTITY = '<!DOCTYPE ink [<!ENTITY a "0 0">]><ink><trace>&a;</trace></ink>'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not InkML"),
        (ENTITY.encode(), "DOCTYPE"),
        (ENTITY.encode("utf-16-le"), "not InkML in UTF-8"),
        (ink(""), "no strokes"),
        (ink("<trace>1 2, '1 '1</trace>"), "trace 1: expected"),
        (ink("<trace>1 nan</trace>"), "trace 1: expected"),
    ],
)
def test_bad_ink_is_an_image_error(drawn, content, cause):
    with pytest.raises(ImageError, match=cause):
        drawn(content)


@pytest.mark.parametrize(
    "body",
    [
        '<annotation type="label">no</annotation>'
        '<annotation type="normalizedLabel">a&lt;b</annotation>',
        '<traceGroup><annotation type="truth">a</annotation></traceGroup>'
        '<annotation type="truth"> a&lt;b </annotation>',
    ],
)
def test_the_label_is_the_whole_formulas(tmp_path, body):
    (tmp_path / "a.inkml").write_bytes(ink(body))
    assert read_ink(tmp_path / "a.inkml").label() == "a<b"


def test_an_unreadable_file_stays_a_row_and_loading_draws_nothing(write_folder):
    label = ink('<annotation type="truth">x</annotation><trace>not points</trace>')
    dataset = load_dataset(write_folder({"a.inkml": label, "b.inkml": b""}), need_images=True)
    assert [row.reference for row in dataset.samples] == ["x", ""]
    assert dataset.notes[0].startswith("InkML files that give no label: 1. b.inkml")
