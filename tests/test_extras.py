import importlib.util
import sys
import tomllib
from pathlib import Path

import pytest

from imbench.errors import SetupError
from imbench.extras import MODULES, require_extra

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("extra", sorted(set(PROJECT["optional-dependencies"]) - {"dev"}))
def test_a_missing_extra_is_named_with_the_command_that_adds_it(extra, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name != MODULES[extra][-1])
    with pytest.raises(SetupError, match=f"This needs the {extra} extra") as refusal:
        require_extra(extra, "This")
    command = str(refusal.value).splitlines()[1]
    assert sys.executable in command
    assert sorted(command.split("'")[1::2]) == sorted(PROJECT["optional-dependencies"][extra])
