from pathlib import Path

import pytest

from imbench.adapters.prediction import Prediction
from imbench.benchmark.predictions.files import Entry
from imbench.benchmark.predictions.matching import match
from imbench.errors import InputError
from imbench.manifests.dataset import Dataset, Sample


def texts(ids, given, images=None):
    """What each row gets, from a file whose predictions are their own line numbers."""
    images = [Path(image) for image in images] if images else [None] * len(ids)
    rows = zip(ids, images, strict=True)
    samples = tuple(Sample(key, key.partition("#")[0], "", "", image) for key, image in rows)
    entries = [Entry(Prediction(name, str(line)), line) for line, name in enumerate(given, 1)]
    matched = match(Dataset("d", "test", samples, ""), entries, Path("p.csv"))
    return [prediction.text for prediction in matched.predictions]


@pytest.mark.parametrize(
    ("ids", "given"),
    [
        (["a.png", "b.png"], ["b", "a"]),
        (["a", "b"], ["./data/b.JPG", "C:\\data\\a.png"]),
        (["x/a.png", "x/b.png"], ["b.bmp", "/home/x/a"]),
        (["x/1.png", "y/1.png"], ["data/y/1", "x/1"]),
        (["a.png", "a.jpg"], ["x/a.jpg", "x/a.png"]),
        (["1.5", "1.6"], ["1.6.png", "1.5"]),
        (["7", "007"], ["007.png", "7.png"]),
    ],
)
def test_ids_match_with_or_without_folder_and_extension(ids, given):
    assert texts(ids, given) == ["2", "1"]


def test_an_image_name_means_the_row_with_that_image():
    assert texts(["1", "2"], ["1.png", "0.png"], images=["/d/0.png", "/d/1.png"]) == ["2", "1"]


def test_where_no_id_fits_letter_case_and_an_images_suffix_do_not_matter():
    assert texts(["EQ_1", "EQ_2"], ["eq_2", "eq_1"]) == ["2", "1"]
    assert texts(["1", "2"], ["eq_b", "eq_a"], images=["/d/eq_a.png", "/d/EQ_B.png"]) == ["2", "1"]
    assert texts(["a", "b"], ["a.png", "B.png"]) == ["1", ""]
    with pytest.raises(InputError, match="could be 'Ab' or 'aB'"):
        texts(["Ab", "aB"], ["ab"])
    with pytest.raises(InputError, match="No id"):
        texts(["a", "b"], ["1", "2"], images=["/d/0.png", "/d/1.png"])


def test_an_exact_id_wins_and_another_folder_is_another_row():
    assert texts(["x/a", "x/b", "x/c"], ["a.png", "x/a", "y/b", "x/c"]) == ["2", "", "4"]


def test_a_repeated_name_takes_its_predictions_in_order_or_shares_one():
    assert texts(["a", "a#2"], ["a.png", "a.png"]) == ["1", "2"]
    assert texts(["a", "a#2"], ["a"]) == ["1", "1"]


def test_a_part_and_a_larger_whole_are_both_scored():
    many = [f"r{i}" for i in range(1000)]
    assert sum(map(bool, texts(many, many[:10]))) == 10
    assert all(texts(many[:10], many))


@pytest.mark.parametrize(
    ("ids", "given", "message"),
    [
        (["x/a.png", "y/a.png"], ["a"], "line 1: 'a' could be 'x/a.png' or 'y/a.png'"),
        (["a"], ["x/a", "y/a"], "lines 1 and 2: two different predictions"),
        (["100", "007", "008"], ["100", "7", "8"], "Only 1 of the 3 .* has '7', .* has '007'"),
    ],
)
def test_doubtful_ids_stop_the_job(ids, given, message):
    with pytest.raises(InputError, match=message):
        texts(ids, given)
