import os
import subprocess
import sys
from pathlib import Path

import pytest

PRESS_TAB = """eval "$(imbench completion bash)"
compopt() { echo "$2"; }
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_imbench_completion imbench
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("lea", "leaderboard"),
        ("run --protocol ic", "icml2017"),
        ("run --model sm", "small"),
        ("score --metrics bleu,tree_", "bleu,tree_match bleu,tree_score"),
        ("data audit crohme-201", "crohme-2014 crohme-2016 crohme-2019"),
        ("run --data d", "default"),  # The shell's own completion, of data.csv.
    ],
)
def test_tab_in_bash(tmp_path, typed, offered):
    (tmp_path / "data.csv").touch()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    words = ["bash", "-c", PRESS_TAB, "bash", "imbench", *typed.split()]
    said = subprocess.check_output(words, cwd=tmp_path, env=os.environ | {"PATH": path}, text=True)
    assert said.strip() == offered
