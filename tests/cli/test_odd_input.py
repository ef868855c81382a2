"""No command ends in a traceback, which the `cli` fixture would raise."""

import json
import random
import shutil
from pathlib import Path

import pandas as pd
import pytest

TEXT = "--protocol standard --metrics exact_match"
READERS = [
    f"score --predictions @ --data manifest.toml {TEXT}",
    f"score --predictions run --data @ {TEXT}",
    f"run --model @ --data manifest.toml {TEXT}",
    "score --predictions run --protocol @",
    "report @",
    "compare @ run",
    "compare run run --config @",
    "leaderboard @ --out new",
    "published --published @",
    "data import @",
    "data verify @",
    "data overlap @",
    "data split @ --out new",
    "data prepare @ --out new",
    "predict --model adapter.py @",
]
OF_A_RUN = [
    "report run",
    "compare run run --html a.html --markdown a.md",
    "leaderboard run --out site",
    "published --run run",
    f"score --predictions run --data manifest.toml {TEXT}",
]
ABSENT = object()


@pytest.fixture(autouse=True)
def stored(cli, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "stored/0.1", tmp_path, dirs_exist_ok=True)


def places(value, path=()):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield (*path, key)
            yield from places(inner, (*path, key)) if key not in ("files", "details") else ()


@pytest.mark.parametrize("command", READERS)
def test_a_file_that_is_no_input_is_named(cli, command):
    Path("loop.csv").symlink_to("loop.csv")
    Path("noise.csv").write_bytes(random.Random(0).randbytes(999))
    Path("deep.json").write_text("[" * 100_000)
    Path("folder").mkdir()
    with Path("huge.json").open("w") as file:
        file.truncate(2 << 30)
    for name in "loop.csv", "noise.csv", "deep.json", "huge.json", "folder", "~no-one/a.py":
        result = cli(*command.replace("@", name).split())
        assert (result.exit_code, name in result.stderr) == (2, True), result.output


def test_a_name_that_is_not_text_writes_no_manifest(cli):
    result = cli("data", "import", "formulas/data.jsonl", "--name", "caf\udce9", "--out", "new")
    assert (result.exit_code, Path("new").exists()) == (2, False)


def test_an_edited_summary_opens_or_is_named(cli):
    path, chance = Path("run/summary.json"), random.Random(0)
    whole = path.read_text()
    for *above, key in places(json.loads(whole)):
        entry = summary = json.loads(whole)
        for name in above:
            entry = entry[name]
        entry[key] = chance.choice([ABSENT, None, "x", -1, float("nan"), [], {}, [{}], {"x": 1}])
        if entry[key] is ABSENT:
            del entry[key]
        path.write_text(json.dumps(summary))
        result = cli(*chance.choice(OF_A_RUN).split())
        assert result.exit_code == 0 or "run/summary.json" in result.stderr, (above, key)


@pytest.mark.parametrize("name", ["samples.parquet", "pictures.parquet"])
def test_a_table_that_lost_a_column_or_rows_opens_or_is_named(cli, name):
    whole = pd.read_parquet(f"run/{name}")
    for table in whole[:0], whole[:3], *(whole.drop(columns=column) for column in whole):
        table.to_parquet(f"run/{name}")
        for command in OF_A_RUN[:2]:
            result = cli(*command.split())
            assert result.exit_code == 0 or name in result.stderr


def test_an_edited_prediction_is_named_by_its_line(cli):
    path = Path("run/predictions.jsonl")
    path.write_text(path.read_text().replace('"a - b"', "5"))
    assert "line 2: this is not a line that imbench wrote" in cli(*OF_A_RUN[-1].split()).stderr
