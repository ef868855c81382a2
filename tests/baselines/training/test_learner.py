from dataclasses import replace

import pytest
import torch

from imbench.baselines.checkpoint import load_checkpoint
from imbench.baselines.description import END, PAD, SPECIAL
from imbench.baselines.ink import canvas
from imbench.baselines.training.corpus import choose_splits, load_corpus
from imbench.baselines.training.learner import ask_teacher
from imbench.errors import InputError


def quiet(*_):
    pass


def test_advice_is_in_the_students_tokens_and_from_the_teachers_images(
    trained, draw_rows, tmp_path
):
    teacher = load_checkpoint(trained)
    data = draw_rows(tmp_path, train=["1 2 3", "x 1", "3 2 2"], validate=["7"])
    splits = choose_splits(str(data), None, teacher.settings.rows, quiet)
    corpus = load_corpus(splits, teacher.settings, quiet)
    blind = [replace(example, pixels=example.pixels * 0) for example in corpus.train]
    student = (*SPECIAL, "x", "3", "2", "1")
    advice = ask_teacher(teacher, replace(corpus, train=blind), student, torch.device("cpu"), quiet)
    expected = advice.for_batch([0, 1, 2], 4, len(student))
    assert expected[[0, 2]].argmax(-1).tolist() == [[7, 6, 5, END], [5, 6, 6, END]]
    torch.testing.assert_close(expected.sum(-1), torch.tensor([[1.0], [0], [1]]).expand(3, 4))
    assert not expected[..., [0, 1, 3, 4]].any()
    assert advice.agreement == 100


def test_advice_takes_its_share_of_each_target(tiny, inks):
    network = tiny("resnet-transformer")
    batch = [torch.tensor(part) for part in canvas(inks[:1], network.stride)]

    def loss(token, advice=None):
        return network.loss(*batch, torch.tensor([[token, PAD]]), 0.1, advice=advice)

    advice = torch.zeros(1, 2, 12)
    torch.testing.assert_close(loss(4, advice), loss(4))
    advice[..., 5] = 0.25
    torch.testing.assert_close(loss(4, advice), 0.75 * loss(4) + 0.25 * loss(5))


def test_a_teacher_changes_what_is_learnt_and_is_recorded(teach, tmp_path):
    done = teach(tmp_path / "taught", 2, "resnet-lstm", teacher="small")
    teach(tmp_path / "alone", 2, "resnet-lstm")
    taught, alone = (load_checkpoint(tmp_path / name) for name in ("taught", "alone"))
    assert done["teacher"]["rows"] == 128 and len(taught.provenance["teacher"]["sha256"]) == 64
    assert not torch.equal(taught.network.projection.weight, alone.network.projection.weight)
    with pytest.raises(InputError, match="the teacher differs"):
        teach(tmp_path / "taught", 3, "resnet-lstm")


def test_a_teacher_that_cannot_teach_is_refused(teach, trained, draw_rows, tmp_path):
    with pytest.raises(InputError, match="Give `small`, or a folder"):
        teach(tmp_path / "out", 1, teacher="hf:some/model")
    data = draw_rows(tmp_path / "data", train=["1 x", "y", "2"], validate=["7"])
    with pytest.raises(InputError, match="only 1 of 3 training rows: it lacks 'x'"):
        teach(tmp_path / "out", 1, data=data, teacher=str(trained))
    assert not (tmp_path / "out").exists()
