"""An archive gives what its folder gives."""

import json
import shutil
import zipfile

import pytest

TEXT = ("--metrics", "exact_match,cer")
LABELS = {"spe/1": "x ^ { 2 }", "spe/é": "a + b", "cpe/1": "y"}
FILES = {"spe/1.txt": "%1\n$x ^ { 2 }$", "spe/é.txt": "a - b"}
PACKINGS = ["", "top/", "deep/er/"]


def pack(path, files, top=""):
    """Zip as macOS does: with attribute files, and UTF-8 names that are not marked as such."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{top}.DS_Store", b"\0\1")
        for name, content in files.items():
            archive.writestr(top + name.replace("é", "@@"), content)
            archive.writestr(f"__MACOSX/{top}._{name.rpartition('/')[2]}", b"\0\5")
    path.write_bytes(path.read_bytes().replace(b"@@.", "é.".encode()))
    return path


def unpacked(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    return folder


@pytest.fixture
def data(write_rows):
    return write_rows("data.jsonl", [{"id": k, "reference": v} for k, v in LABELS.items()])


@pytest.mark.parametrize("top", PACKINGS)
def test_predictions(score, data, tmp_path, top):
    places = unpacked(tmp_path / "mine", FILES), pack(tmp_path / "mine.zip", FILES, top)
    folder, archive = (score(place, data, *TEXT, protocol="crohme") for place in places)
    assert archive.samples.prediction.tolist() == ["$x ^ { 2 }$", "a - b", ""]
    for key in "metrics", "model", "ids":
        assert archive.summary[key] == folder.summary[key]


@pytest.mark.parametrize("top", PACKINGS)
def test_pages_and_their_truth(score, tmp_path, top):
    truth = {"p1.md": "So $$x^2$$ holds.", "é.md": "And $$a+b$$ too."}
    output = truth | {"p1.md": "So $$x^3$$ holds."}
    runs = [
        score(*places, "--pages", *TEXT, protocol="crohme")
        for places in (
            (unpacked(tmp_path / "o", output), unpacked(tmp_path / "t", truth)),
            (pack(tmp_path / "o.zip", output, top), pack(tmp_path / "t.zip", truth, top)),
        )
    ]
    assert runs[0].summary["metrics"] == runs[1].summary["metrics"]
    assert runs[1].values["exact_match"] == 50


def test_a_run(cli, score, score_pairs, tmp_path):
    run = score_pairs([("x", "x"), ("y", "z")], *TEXT, protocol="crohme")
    archive = shutil.make_archive(tmp_path / "sent", "zip", tmp_path, run.folder.name)
    shutil.rmtree(run.folder)
    again = score(archive, tmp_path / "pairs.jsonl", *TEXT, protocol="crohme")
    assert again.summary["metrics"] == run.summary["metrics"]
    assert json.loads(cli("report", archive, "--json").stdout) == run.summary
    assert cli("compare", archive, again.folder).exit_code == 0
    assert "50.00" in cli("leaderboard", archive, "--out", "board").stdout


def test_one_table(score, data, tmp_path):
    archive = pack(tmp_path / "a.zip", {"mine.csv": "id,prediction\ncpe/1,y\nspe/1,y\n"})
    assert score(archive, data, *TEXT).samples.exact_match.tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"1.txt": b"\xff"}, "a.zip/top/1.txt, line 1"),
        ({"../../1.txt": b"x"}, "points outside the archive"),
        ({"1.png": b"x"}, "a.zip/top is not a run's folder"),
    ],
)
def test_an_error_names_the_archive(cli, data, tmp_path, files, message):
    archive = pack(tmp_path / "a.zip", files, "top/")
    result = cli("score", "--protocol", "crohme", *TEXT, "--data", data, "--predictions", archive)
    assert result.exit_code == 2 and message in result.stderr


def test_comers_result(shared, score):
    archive = shared / "data/label-graphs/comer-2014.zip"
    run = score(archive, shared / "data/crohme/test_caption.txt", *TEXT, protocol="crohme")
    assert f"{run.values['exact_match']:.2f}" == "58.32"
    assert run.summary["original"] == {} and "original scripts" not in run.output
