import shutil

import numpy as np
import pytest

from imbench.baselines.settings import choose_settings
from imbench.baselines.training.corpus import Example, choose_splits, load_corpus, plan_epoch
from imbench.errors import InputError


def load(data, split=None, **rows):
    settings = choose_settings("can", "cpu", ({"rows": rows}, "the test"))
    splits = choose_splits(str(data), split, settings.rows, lambda *_: None)
    return load_corpus(splits, settings, lambda *_: None)


def formulas(examples):
    return [" ".join(example.tokens) for example in examples]


def test_rows_that_give_away_a_held_out_row_are_left_out(draw_rows, tmp_path):
    splits = {"train": ["a", "x ^ 2", "b", "c"], "val": ["b", "d"], "test": ["x ^ { 2 }", "d", "e"]}
    data = draw_rows(tmp_path, **splits)
    shutil.copy(tmp_path / "test-2.png", tmp_path / "train-3.png")
    corpus = load(data)
    assert (formulas(corpus.train), formulas(corpus.validation)) == (["a"], ["b"])
    assert "left out: 3 of 4, first train-1." in corpus.record["notes"][0]
    kept = load(data, overlap="keep")
    assert len(kept.train) == 4 and "kept: 3 of 4" in kept.record["notes"][0]


def test_filters_apply_to_training_only_and_are_reported(draw_rows, tmp_path):
    train = ["1", "2 2 2 2 2 2", "3 3 3 3", "", "5"]
    data = draw_rows(tmp_path, train=train, validate=["6 6 6 6 6 6 6"])
    (tmp_path / "train-4.png").write_bytes(b"broken")
    corpus = load(data, max_tokens=5, max_width=30)
    assert (formulas(corpus.train), formulas(corpus.validation)) == (["1"], ["6 6 6 6 6 6 6"])
    causes = ["no test split", "over 5 tokens", "over 30 by", "empty reference", "unreadable"]
    assert all(cause in note for cause, note in zip(causes, corpus.record["notes"], strict=True))


def test_validation_is_cut_from_a_lone_split_by_formula(draw_rows, tmp_path):
    corpus = load(draw_rows(tmp_path, mine=["1", "2", "3"] * 2))
    assert (len(corpus.train), len(corpus.validation)) == (4, 2)
    assert not set(formulas(corpus.train)) & set(formulas(corpus.validation))


def test_ordinary_latex_is_cut_into_tokens(draw_rows, tmp_path):
    corpus = load(draw_rows(tmp_path, train=[r"$\frac12+x^2$"], validate=["a_b"]))
    assert formulas(corpus.train) == [r"\frac { 1 } { 2 } + x ^ { 2 }"]


def test_data_with_nothing_to_train_on_is_refused(draw_rows, tmp_path):
    with pytest.raises(InputError, match="no split 'train'"):
        load(draw_rows(tmp_path, validate=["1"], test=["2"]))
    with pytest.raises(InputError, match="leaves no train row"):
        load(draw_rows(tmp_path, train=["1"], validate=["2"], test=["1"]))


def test_an_epoch_has_each_row_once_with_little_padding_and_narrow_rows_first():
    chance = np.random.default_rng(0)
    sizes = chance.integers((20, 30), (60, 500), (3000, 2))
    examples = [Example(np.empty(size, np.uint8), ["x"] * (size[1] // 8)) for size in sizes]
    batches = plan_epoch(examples, 8, 1, chance)
    assert sorted(np.concatenate(batches)) == list(range(3000))
    padded = sum(len(batch) * sizes[batch].max(0).prod() for batch in batches)
    assert padded < 1.3 * sizes.prod(1).sum()
    assert sizes[np.concatenate(plan_epoch(examples, 8, 0, chance)), 1].max() < 120
