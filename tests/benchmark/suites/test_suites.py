import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

import imbench

ADAPTER = """
import os, pathlib, random, time
from words import LETTER

def note(name):
    with (pathlib.Path(__file__).parent / name).open("a") as file:
        print(file=file)

def load(device, draw="", fail="", mark="", wait_at=""):
    global offset, suffix, stall
    note("loads")
    if fail:
        raise RuntimeError("no weights")
    offset, stall = random.random() if draw else 0, wait_at
    suffix = pathlib.Path(mark).read_text() if mark else ""

def predict(image):
    note("calls")
    print("saw", image.width)
    if str(image.width) == stall and os.path.exists("stall"):
        note("stalled")
        time.sleep(600)
    if image.getpixel((0, 0)) == (0, 0, 0) or (image.width == 12 and os.path.exists("unlucky")):
        raise ValueError("too dark")
    return f"{LETTER} {offset + random.random()}" if image.width % 2 else LETTER + suffix
"""
MINE = '[[models]]\nname = "mine"\nmodel = "adapter.py"\ndevice = "cpu"\n'
FILES = '[[models]]\nname = "theirs"\npredictions = "out/{data}-{seed}.txt"\n'
DATASET = (
    '[[datasets]]\nname = "{0}"\ndata = "{0}.jsonl"\nprotocol = "crohme"\nmetrics = "exact_match"\n'
)
A, B = DATASET.format("a"), DATASET.format("b")


class Desk:
    """The suite's files are in a folder that is not the working one."""

    def __init__(self, cli):
        self.cli, self.home = cli, Path("my work")
        (self.home / "out").mkdir(parents=True)
        self.write("adapter.py", ADAPTER)
        self.write("words.py", "LETTER = 'x'")
        for name, widths in ("a", range(10, 14)), ("b", range(20, 23)):
            for width in widths:
                Image.new("L", (width, 9), "white").save(self.home / f"{width}.png")
            rows = ({"id": str(w), "image": f"{w}.png", "reference": "x"} for w in widths)
            self.write(f"{name}.jsonl", "\n".join(map(json.dumps, rows)))
            for seed in 0, 1:
                self.write(f"out/{name}-{seed}.txt", "y\n" * seed + "x\n" * (len(widths) - seed))

    def write(self, name, text):
        (self.home / name).write_text(text)

    def count(self, name):
        """Return the adapter's loads or calls since this was last asked."""
        (path := self.home / name).touch()
        count = path.stat().st_size
        path.unlink()
        return count

    def suite(self, text, *options, code=0):
        self.write("suite.toml", f"format = 1\n{text}")
        result = self.cli("suite", self.home / "suite.toml", "--out", "done", *options)
        assert result.exit_code == code, result.output
        return result


@pytest.fixture
def desk(cli):
    return Desk(cli)


def texts(folder):
    return list(imbench.load(folder).samples["prediction"])


def finished():
    return sorted(path.parent.name for path in Path("done/runs").glob("*/summary.json"))


def test_every_run_is_made_with_one_load_and_only_once(desk):
    text = f'seeds = [0, 1]\nperturbations = ["jpeg=30"]\n{MINE}{FILES}{A}{B}'
    result = desk.suite(text, "--json")
    assert (desk.count("loads"), desk.count("calls")) == (1, 2 * 2 * 7)
    mine = [f"mine--{d}--seed-{s}{p}" for d in "ab" for s in "01" for p in ("", "--jpeg-30")]
    assert finished() == mine + [f"theirs--{d}--seed-{s}" for d in "ab" for s in "01"]
    assert "[12/12]" in result.stderr and "Only clean runs: theirs" in result.stderr
    runs = json.loads(result.stdout)["runs"]
    assert [round(run["scores"]["exact_match"]) for run in runs[8:]] == [100, 100, 75, 67]
    summary = imbench.load("done/runs/mine--b--seed-1--jpeg-30").summary
    assert (summary["model"]["name"], summary["model"]["seed"]) == ("mine", 1)
    assert (summary["dataset"]["name"], summary["perturbation"]) == ("b", "jpeg=30")
    assert "saw 21" in Path("done/runs/mine--b--seed-1/model.log").read_text()
    assert "saw 11" not in Path("done/runs/mine--b--seed-1/model.log").read_text()

    Path("done/site/index.html").unlink()
    again = imbench.suite(desk.home / "suite.toml", "done")
    assert (desk.count("loads"), sorted(again.runs)) == (0, finished())
    overview = [tuple(row.values()) for row in again.leaderboard.overview]
    assert ("theirs", "a", "", "exact_match", 87.5, pytest.approx(17.678, abs=1e-3), 2) in overview
    assert ("mine", "b", "jpeg=30") in [row[:3] for row in overview] and len(overview) == 8
    assert Path("done/site/index.html").exists() and not Path("done/replaced").exists()


@pytest.mark.parametrize(("options", "loads"), [({}, 1), ({"draw": "1"}, 2)])
def test_a_run_is_what_the_command_alone_gives(desk, options, loads):
    table = "options = { draw = 1 }\n" if options else ""
    desk.suite(f"seeds = [3, 4]\n{MINE}{table}{A}{B}")
    assert desk.count("loads") == loads
    given = {"data": desk.home / "b.jsonl", "protocol": "crohme", "metrics": "exact_match"}
    alone = imbench.run(desk.home / "adapter.py", seed=4, device="cpu", options=options, **given)
    assert texts("done/runs/mine--b--seed-4") == texts(alone.folder)
    assert texts("done/runs/mine--b--seed-3") != texts(alone.folder)
    assert imbench.compare(alone, "done/runs/mine--b--seed-4").changes == {"exact_match": 0}


def test_a_failure_loses_no_other_run(desk):
    broken = MINE.replace('"mine"', '"broken"') + 'options = { fail = "1" }\n'
    desk.write("out/b-0.txt", "x\n")
    rest = f"{MINE}{FILES}{A}{B}"
    result = desk.suite(f'perturbations = ["invert"]\n{broken}{rest}', code=2)
    assert finished() == ["mine--a--seed-0", "mine--b--seed-0", "theirs--a--seed-0"]
    assert "7 of 10 runs failed" in result.stderr and result.stderr.count("Error: no weights") == 1
    assert "too dark" in result.stderr and "b-0.txt has 1 prediction and" in result.stderr
    assert "theirs" in Path("done/site/index.html").read_text()
    with pytest.raises(imbench.ImbenchError, match="7 of 10 runs failed"):
        imbench.suite(desk.home / "suite.toml", "done")

    desk.write("out/b-0.txt", "x\n" * 3)
    desk.count("calls")
    desk.suite(broken.replace('"1"', '""') + rest)
    assert (len(finished()), desk.count("calls")) == (6, 7)
    assert not Path("done/replaced").exists()


def test_a_change_redoes_just_its_runs_and_keeps_the_old(desk):
    text = f'{MINE}options = {{ mark = "mark-{{seed}}" }}\n{FILES}{A}{B}'
    desk.write("mark-0", "")
    desk.suite(text)

    def redone(cause):
        desk.count("calls")
        before = set(Path("done").glob("replaced/*"))
        assert f"Changed: {cause}." in desk.suite(text).stderr
        moved = set(Path("done").glob("replaced/*")) - before
        assert all(map(texts, moved)) and len(finished()) == 4
        return sorted(path.name.partition("--seed")[0] for path in moved), desk.count("calls")

    desk.write("mark-0", " 2")
    assert redone("mark-0") == (["mine--a", "mine--b"], 7)
    desk.write("words.py", "LETTER = 'zz'")
    assert redone("words.py") == (["mine--a", "mine--b"], 7)
    assert texts("done/runs/mine--a--seed-0")[0] == "zz 2"
    assert texts("done/replaced/mine--a--seed-0--1")[0] == "x"
    desk.write("out/b-0.txt", "q\n" * 3)
    assert redone("predictions") == (["theirs--b"], 0)
    Image.new("L", (20, 10), "white").save(desk.home / "20.png")
    assert redone("data") == (["mine--b", "theirs--b"], 3)
    text = text.replace('"exact_match"', '["exact_match", "bleu"]', 1)
    assert redone("scoring") == (["mine--a", "theirs--a"], 0)
    assert "bleu" in imbench.load("done/runs/mine--a--seed-0").scores
    desk.write("errata.csv", "id,reference,correction\n20,x,q\n")
    text += 'errata = "errata.csv"\n'
    assert redone("errata") == (["mine--b", "theirs--b"], 0)
    text = text.replace("{ mark", '{ draw = "", mark')
    assert redone("options") == (["mine--a", "mine--b"], 7)


def test_failed_rows_are_retried_on_request(desk):
    desk.write("unlucky", "")
    assert "no answer for 1 of 4 rows" in desk.suite(MINE + A + B).stderr
    (desk.home / "unlucky").unlink()
    desk.count("calls")
    desk.suite(MINE + A + B, "--retry-failed")
    assert desk.count("calls") == 1
    assert imbench.load("done/runs/mine--a--seed-0").summary["statuses"] == {"ok": 4}


def test_an_interrupted_suite_continues(desk):
    text = f"{MINE}options = {{ wait_at = 21 }}\n{A}{B}"
    desk.write("suite.toml", f"format = 1\n{text}")
    desk.write("stall", "")
    command = [sys.executable, "-m", "imbench", "suite", desk.home / "suite.toml", "--out", "done"]
    with subprocess.Popen(command) as process:
        while not (desk.home / "stalled").exists():
            assert process.poll() is None
            time.sleep(0.02)
        assert "Another suite is writing" in desk.suite(text, code=2).stderr
        os.kill(process.pid, signal.SIGTERM)
    assert process.returncode == 130 and finished() == ["mine--a--seed-0"]
    (desk.home / "stall").unlink()
    desk.count("calls")
    desk.suite(text)
    assert (len(finished()), desk.count("calls")) == (2, 2)


def test_the_same_rows_under_two_names_stay_two_datasets(desk):
    twin = A.replace('name = "a"', 'name = "twin"')
    result = desk.suite(f"seeds = [0, 1]\n{FILES.replace('{data}', 'a')}{A}{twin}")
    assert [line.split() for line in result.stdout.splitlines()[1:3]] == [
        [name, "theirs", "exact_match", "87.50%", "17.68", "2"] for name in ("a", "twin")
    ]


def test_a_foreign_site_is_refused_before_any_work(desk):
    Path("done/site/mine").mkdir(parents=True)
    assert "is not a leaderboard" in desk.suite(MINE + A, code=2).stderr
    assert not Path("done/runs").exists()


def test_one_file_is_one_run_whatever_the_seeds(desk):
    result = desk.suite(f"seeds = [0, 1]\n{FILES.replace('{seed}', '1')}{A}", "--check")
    assert result.stdout == "theirs on a\n" and not Path("done").exists()


@pytest.mark.parametrize(
    ("text", "faults"),
    [
        (f"seed = 1\n{MINE}{A}", [": unknown key 'seed'"]),
        (MINE, [": `datasets` is missing"]),
        (f"seeds = [-1]\n{MINE}{A}", [": item 1 of `seeds` must be a whole number from 0"]),
        (f'{MINE}predictions = "p"\n{A}', [", [models.1]: give either `model`"]),
        (f"{FILES}batch_size = 2\n{A}", [", [models.1]: `batch_size` goes only with `model`"]),
        (f"{MINE}options = {{ drew = 1 }}\n{A}", [", [models.1] (mine): load() in "]),
        (f"{FILES}{A}limit = 2", [", [models.1] (theirs): files are scored whole"]),
        (f"seeds = {list(range(10_001))}\n{MINE}{A}", [" has 10,001 runs"]),
        (
            f'seeds = [1, 2, 1]\nperturbations = ["blur", "fog", "blur=0.5"]\n{MINE}{FILES}{A}',
            [
                ", `seeds`: the seed 1 is there twice",
                ", item 2 of `perturbations`: There is no perturbation 'fog'",
                ", item 3 of `perturbations`: blur=0.5 is there twice",
                ", [models.2] (theirs): there are no predictions to read at my work/out/a-2.txt",
            ],
        ),
        (
            "".join(MINE.replace('"mine"', f'"{n}"') for n in ("a/b", "A b", "a/b", "..")) + A + A,
            [
                ", [models.2]: the name 'A b' gives the folders of 'a/b' in [models.1]",
                ", [models.3]: the name 'a/b' is also that of [models.1]",
                ", [models.4]: the name '..' needs a letter",
                ", [datasets.2]: the name 'a' is also",
            ],
        ),
        (
            MINE.replace("adapter", "gone")
            + '[[models]]\nname = "hub"\nmodel = "hf:a/b"\noptions = { beam = 2 }\n'
            + A.replace("crohme", "crome")
            + B.replace("exact_match", "exact")
            + DATASET.format("c"),
            [
                ", [models.1] (mine): --model my work/gone.py: no such file",
                ", [models.2] (hub): -o beam: hf models take only",
                ", [datasets.1] (a): Unknown protocol 'crome'",
                ", [datasets.2] (b): Unknown metric 'exact'",
                ", [datasets.3] (c): There is no file or folder 'my work/c.jsonl'",
            ],
        ),
    ],
    ids=range(11),
)
def test_every_fault_is_named_before_any_work(desk, text, faults):
    said = desk.suite(text, code=2).stderr
    assert [fault for fault in faults if f"my work/suite.toml{fault}" not in said] == []
    assert not Path("done").exists() and not desk.count("loads")
