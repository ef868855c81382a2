"""A command that is stopped at any step of its writing works when it is given again."""

import itertools
import os
from pathlib import Path

import pytest

from imbench.errors import InputError
from imbench.storage import filling

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
KILLED = 9


def was_killed(action, renames):
    """Do the action in a child, which dies with no clean-up after this many renames."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == KILLED
    done = itertools.count()

    def dying(rename):
        return lambda *paths: os._exit(KILLED) if next(done) == renames else rename(*paths)

    os.rename, os.replace = dying(os.rename), dying(os.replace)
    try:
        action()
    finally:
        os._exit(0)


def fill(folder, text):
    with filling(folder) as scratch:
        (scratch / "images").mkdir()
        for name in f"images/{text}", f"{text}.txt", "table":
            (scratch / name).write_text(text)


def content(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.mark.parametrize("renames", range(4))
def test_a_folder_that_was_half_filled_is_filled_again(tmp_path, renames):
    assert was_killed(lambda: fill(tmp_path, "old"), renames)
    assert was_killed(lambda: fill(tmp_path, "older"), 1)
    fill(tmp_path, "new")
    assert content(tmp_path) == ["images", "images/new", "new.txt", "table"]


def test_a_half_filled_folder_that_someone_edited_is_kept(tmp_path):
    assert was_killed(lambda: fill(tmp_path, "old"), 3)
    edited = next(path for path in tmp_path.glob("[!.]*") if path.is_file())
    edited.write_text("a person's work")
    with pytest.raises(InputError, match="is kept"):
        fill(tmp_path, "new")
    assert edited.read_text() == "a person's work"


def test_an_interrupt_between_the_moves_leaves_the_folder_empty(tmp_path, monkeypatch):
    rename, done = Path.rename, itertools.count()

    def interrupted(path, target):
        if next(done) == 1:
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fill(tmp_path, "old")
    assert content(tmp_path) == []


@pytest.mark.parametrize("renames", [0, 1, 8])
def test_a_leaderboard_that_was_killed_is_written_again(cli, score_pairs, renames):
    run = score_pairs([("a", "a")], "--metrics", "exact_match", protocol="crohme").folder
    assert was_killed(lambda: cli("leaderboard", run, "--out", "site"), renames)
    for out in "site", "undisturbed":
        assert cli("leaderboard", run, "--out", out).exit_code == 0
    assert content(Path("site")) == content(Path("undisturbed"))
