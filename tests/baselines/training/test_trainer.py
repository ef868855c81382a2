import json
import os
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from safetensors.torch import save_file

from imbench.baselines.checkpoint import (
    CONFIG,
    WEIGHTS,
    load_checkpoint,
    read_tensors,
    write_tensors,
)
from imbench.baselines.description import SPECIAL, UNKNOWN, encode
from imbench.baselines.ink import canvas
from imbench.baselines.training.corpus import Example
from imbench.baselines.training.learner import read_record
from imbench.baselines.training.loop import read_examples, validate
from imbench.baselines.training.state import Limits
from imbench.errors import InputError

EVERY_CHANCE = {
    "network": {"dropout": 0.1},
    "training": {"augment": 0.5, "teacher_forcing": 0.8, "batch_size": 32, "validate_every": 3},
}


def weights(folder):
    return (folder / WEIGHTS).read_bytes()


def last_weights(folder):
    return read_tensors(folder / "resume.safetensors")


def test_the_seed_decides_the_weights(teach, tmp_path):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        teach(tmp_path / name, 2, tables=EVERY_CHANCE, seed=seed)
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")


@pytest.mark.parametrize("architecture", ["resnet-transformer", "can"])
def test_a_stopped_training_ends_as_an_unbroken_one_does(teach, tmp_path, architecture):
    def interrupt(course, _):
        if course.step == 7:
            raise KeyboardInterrupt

    teach(tmp_path / "whole", 10, architecture, EVERY_CHANCE)
    with pytest.raises(KeyboardInterrupt):
        teach(tmp_path / "broken", 10, architecture, EVERY_CHANCE, interrupt)
    steps = []
    teach(tmp_path / "broken", 10, architecture, EVERY_CHANCE, lambda c, _: steps.append(c.step))
    assert steps == [7, 8, 9, 10]
    whole, broken = last_weights(tmp_path / "whole"), last_weights(tmp_path / "broken")
    torch.testing.assert_close(whole, broken, atol=0, rtol=0)


@pytest.mark.parametrize("rename", [1, 3, 5, 6, 10])
def test_a_training_stopped_at_any_rename_ends_whole(teach, tmp_path, monkeypatch, rename):
    """The renames are of the first progress, the curves, the weights, and the two configs."""
    tables = {"training": {"validate_every": 1, "metric": "cer"}}
    renamed = []

    def replace_or_stop(scratch, path):
        renamed.append(path)
        if len(renamed) == rename:
            raise KeyboardInterrupt
        os.replace(scratch, path)  # noqa: PTH105

    teach(whole := tmp_path / "whole", 2, tables=tables)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_or_stop)
        teach(tmp_path / "broken", 2, tables=tables)
    teach(broken := tmp_path / "broken", 2, tables=tables)
    assert sorted(os.listdir(broken)) == sorted(os.listdir(whole))  # noqa: PTH208
    for name in WEIGHTS, CONFIG:
        assert (broken / name).read_bytes() == (whole / name).read_bytes()


def test_the_kept_weights_are_calibrated_even_if_training_is_interrupted(teach, tmp_path):
    def interrupt(course, _):
        if course.validations:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        teach(tmp_path, 2, watch=interrupt)
    assert load_checkpoint(tmp_path).calibration.beams == 1
    teach(tmp_path, 2)
    calibration = load_checkpoint(tmp_path).calibration
    assert (calibration.rows, calibration.beams) == (16, 5)


def test_the_same_command_calibrates_a_finished_training_that_has_none(teach, tmp_path):
    teach(tmp_path, 2)
    before, config = weights(tmp_path), json.loads((tmp_path / CONFIG).read_text())
    (tmp_path / CONFIG).write_text(json.dumps(config | {"calibration": None}))
    teach(tmp_path, 2)
    assert (weights(tmp_path), json.loads((tmp_path / CONFIG).read_text())) == (before, config)


def test_the_best_weights_are_kept_and_a_stale_training_stops(teach, draw_rows, tmp_path):
    # No model can write `x`, so no validation is better than the first.
    data = draw_rows(tmp_path / "data", train=["1", "2", "1 2"], validate=["x"])
    tables = {"training": {"validate_every": 2, "patience": 2, "schedule": "plateau", "guided": 0}}
    done = teach(tmp_path / "long", 50, tables=tables, data=data)
    teach(tmp_path / "short", 2, tables=tables, data=data)
    assert (done["steps"], done["stopped_early"], done["best"]["step"]) == (6, True, 2)
    assert weights(tmp_path / "long") == weights(tmp_path / "short")


def test_the_test_split_has_no_say(teach, draw_rows, tmp_path):
    for name, test in ("a", ["7 7"]), ("b", ["x y z", "4"]):
        data = draw_rows(tmp_path / f"{name}-data", train=["1", "2 3"], validate=["9"], test=test)
        teach(tmp_path / name, 2, data=data)
    assert weights(tmp_path / "a") == weights(tmp_path / "b")
    assert load_checkpoint(tmp_path / "b").vocabulary == (*SPECIAL, "1", "2", "3")


def test_a_rare_token_is_unknown_and_earns_nothing(teach, draw_rows, tmp_path, inks):
    data = draw_rows(tmp_path / "data", train=["1 a", "1 b"], validate=["c"])
    teach(tmp_path / "out", 1, tables={"rows": {"min_count": 2}}, data=data)
    model = load_checkpoint(tmp_path / "out")
    assert encode([["a"]], model.vocabulary)[0][0] == UNKNOWN
    model.network.decoder.head[1].bias.data[UNKNOWN] = 50
    examples = [Example(inks[0], ["a"] * 6)]
    assert validate(model, examples, read_examples(model, examples))["token_edit"] == 0


def test_fine_tuning_keeps_what_was_learnt_and_adds_tokens(teach, trained, draw_rows, tmp_path):
    data = draw_rows(tmp_path / "data", train=["1 +", "+ 2"], validate=["3 4"])
    teach(tmp_path / "out", 1, tables={"training": {"learning_rate": 0}}, data=data, parent=trained)
    old, new = load_checkpoint(trained), load_checkpoint(tmp_path / "out")
    assert new.vocabulary == (*old.vocabulary, "+")
    assert torch.equal(new.network.decoder.embed.weight[:-1], old.network.decoder.embed.weight)
    assert torch.equal(new.network.resnet.conv1.weight, old.network.resnet.conv1.weight)
    assert new.provenance["start"]["data"] == old.provenance["data"]
    with pytest.raises(InputError, match="only `dropout`"):
        teach(tmp_path / "wide", 1, tables={"network": {"width": 64}}, parent=trained)


def test_colour_weights_start_a_resnet(teach, tiny, tmp_path):
    theirs = {k: v.contiguous() + 1 for k, v in tiny("resnet-lstm").resnet.state_dict().items()}
    colour = theirs["conv1.weight"].repeat(1, 3, 1, 1)
    save_file(theirs | {"conv1.weight": colour, "fc.bias": torch.ones(9)}, file := tmp_path / "r")
    teach(tmp_path / "out", 1, tables={"training": {"learning_rate": 0}}, imagenet=file)
    resnet = load_checkpoint(tmp_path / "out").network.resnet
    torch.testing.assert_close(resnet.conv1.weight, 3 * theirs["conv1.weight"])
    assert torch.equal(resnet.layer3[0].conv2.weight, theirs["layer3.0.conv2.weight"])
    with pytest.raises(InputError, match=r"has no layer3\.1\.conv1\.weight"):
        teach(tmp_path / "deep", 1, tables={"network": {"blocks": [0, 1, 2]}}, imagenet=file)


@pytest.mark.parametrize("architecture", ["resnet-lstm", "resnet-transformer", "can"])
def test_mixed_precision_gives_nearly_the_same_loss(tiny, inks, architecture):
    network, targets = tiny(architecture), torch.tensor([[4, 5, 2]])
    with torch.autocast("cpu", torch.bfloat16):
        mixed = network.loss(*map(torch.tensor, canvas(inks[:1], 8)), targets)
    assert mixed.item() == pytest.approx(
        network.loss(*map(torch.tensor, canvas(inks[:1], 8)), targets).item(), 0.03
    )


def test_half_precision_trains_with_a_scaled_loss(teach, tmp_path):
    tables = {"training": {"precision": "float16", "batch_size": 2}}
    assert teach(tmp_path, 2, tables=tables)["steps"] == 2
    assert teach(tmp_path, 3, tables=tables)["steps"] == 3
    assert all(tensor.isfinite().all() for tensor in last_weights(tmp_path).values())


@pytest.mark.parametrize("limits", [Limits(minutes=1e-6), Limits(99, cpu_minutes=1e-6)])
def test_a_limit_of_time_still_leaves_a_checkpoint(teach, tmp_path, limits):
    assert teach(tmp_path, None, limits=limits)["steps"] == 1
    assert load_checkpoint(tmp_path).provenance["validation"]["step"] == 1


def test_other_work_in_the_folder_is_kept(teach, tmp_path):
    teach(out := tmp_path / "out", 1)
    before = weights(out)
    with pytest.raises(InputError, match=r"\[training\] seed differs"):
        teach(out, 2, seed=5)
    with FileLock(out / ".lock"), pytest.raises(InputError, match="Another training"):
        teach(out, 2)
    with pytest.raises(InputError, match="exists already"):
        teach(tmp_path, 1)
    assert weights(out) == before


def test_a_training_from_before_a_setting_existed_goes_on(teach, tmp_path):
    tables = {"network": {"trail": False}}
    teach(tmp_path, 1, tables=tables)
    record = read_record(tmp_path / "resume.safetensors")
    del record["identity"]["[network] trail"], record["identity"]["[training] distillation"]
    write_tensors(
        last_weights(tmp_path), tmp_path / "resume.safetensors", {"record": json.dumps(record)}
    )
    with pytest.raises(InputError, match=r"\[network\] trail differs"):
        teach(tmp_path, 2, tables={"network": {"trail": True}})
    assert teach(tmp_path, 2)["steps"] == 2


def test_the_command_trains_reports_and_draws(cli, digits, tiny_config, tmp_path):
    arguments = ["train", "--arch", "im2markup", "--preset", "cpu", "--data", digits, "--out", "m"]
    arguments += ["--config", tiny_config("im2markup"), "--max-steps", 40]
    first = cli(*arguments)
    assert first.exit_code == 0, first.output
    assert "128 rows of train" in first.stderr and "Use it with --model m" in first.stdout
    (_, early), (_, late) = json.loads((tmp_path / "m" / "curves.json").read_text())["loss"]
    assert late < early
    assert "Your limit ends it after about" in first.stderr
    assert (tmp_path / "m" / "curves.html").read_text().count("<polyline") == 4
    assert json.loads(cli(*arguments, "--json").stdout)["steps"] == 40
    wrong = cli(*arguments, "--device", "abacus")
    assert wrong.exit_code == 2 and "--device abacus" in wrong.stderr


def test_training_needs_no_tex(teach, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert teach(tmp_path / "model", 2)["steps"] == 2
