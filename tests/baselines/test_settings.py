import re
from pathlib import Path

import pytest
from msgspec import to_builtins

from imbench.baselines import ARCHITECTURES
from imbench.baselines.description import SPECIAL
from imbench.baselines.networks import build_network
from imbench.baselines.settings import choose_settings, read_config
from imbench.cli.train import train
from imbench.errors import InputError


def test_a_config_saved_on_windows_changes_only_its_keys(tmp_path):
    (path := tmp_path / "a.toml").write_bytes(b"\xef\xbb\xbf[training]\r\n\r\nclip = 3\r\n")
    changed = to_builtins(choose_settings("can", "cpu", read_config(path)))
    expected = to_builtins(choose_settings("can", "cpu"))
    expected["training"]["clip"] = 3.0
    assert changed == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clip = 3", "unknown key 'clip'. The keys are network, image"),
        ("[training]\nlr = 1", r"a.toml, \[training\]: unknown key 'lr'"),
        ("[training]\nbatch_size = 0", "whole number from 1"),
        ("[training]\nbatch_size = true", "whole number from 1"),
        ("[training]\nclip = nan", "must be a number"),
        ("[training]\nschedule = 'x'", "Choose from linear, plateau"),
        ("[network]\npool = 1", "true or false"),
        ("[network]\nchannels = [8, 0]", "item 2 of `channels` must be a whole number from 1"),
        ("[network]\nchannels = 8", "a list"),
        ("[network]\nchannels = [8]", "as many `blocks`"),
        ("[network]\nheads = 7", "multiple of `heads`"),
        ("[network]\nwidth = 130", "multiple of 4"),
        ("[network]\ncoarse = 2", "recurrent decoders only"),
        ("format = 2", "Upgrade imbench"),
    ],
)
def test_a_wrong_config_is_refused(tmp_path, text, message):
    (path := tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        build_network(choose_settings("resnet-transformer", "cpu", read_config(path)), SPECIAL)


def test_the_command_offers_every_architecture():
    assert tuple(train.params[0].type.choices) == ARCHITECTURES


def test_the_manual_has_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "training.md").read_text()
    _, *sections = to_builtins(choose_settings("can", "cpu")).values()
    assert {key for keys in sections for key in keys} <= set(re.findall(r"`(\w+)`", manual))
