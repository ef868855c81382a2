"""The manual's commands run as they are written, and its links lead somewhere."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from PIL import Image, ImageDraw

import imbench
from imbench.metrics.catalog import METRICS

ROOT = Path(__file__).parents[2]
GUIDE = ROOT / "docs/guide.md"
PAGES = [ROOT / name for name in ("README.md", "CHANGELOG.md", "examples/README.md")]
PAGES += [ROOT / "perf/README.md", ROOT / "imbench/baselines/small/MODEL_CARD.md"]
PAGES += sorted(ROOT.glob("docs/*.md"))

NOT_RUN = {
    r"IM2LATEX_SAMPLE": "it rebuilds the bundled model",
    r"^(make|pip|uv|sudo|docker|python3 -m venv) ": "it installs something",
    r"hf:|openai:|-env/bin/python": "it needs a model or data from the network",
    r"--pages .*OmniDocBench.json": "it needs OmniDocBench's annotations",
    r"#SBATCH": "it needs Slurm",
}
# Small stand-ins for the dataset that would be fetched, and for the minutes of a training.
STAND_INS = {
    r"^imbench (run|score)(?!.*(--data|runs/|--predictions clean))": r"\g<0> --data mine.jsonl",
    r"(?<= )im2latex-100k(?= |$)": "mine.jsonl",
    r"--max-minutes \d+": "--max-steps 2",
    r"^imbench run .*--data demo": r"\g<0> --limit 5",
}
FORMULAS = [f"{a} + {b}" for a in "abcdefgh" for b in "1234"]


def fences(page, language):
    tokens = MarkdownIt().parse(page.read_text())
    return [token.content for token in tokens if token.type == "fence" and token.info == language]


def commands(page):
    for block in fences(page, "sh"):
        lines = [block] if block.startswith("#!") else block.replace("\\\n", " ").splitlines()
        for line in lines:
            if not any(re.search(pattern, line) for pattern in NOT_RUN):
                line = " ".join(line.partition(" #")[0].split())
                for pattern, stand_in in STAND_INS.items():
                    line = re.sub(pattern, stand_in, line)
                yield line


def pages_with(find):
    return pytest.mark.parametrize("page", list(filter(find, PAGES)), ids=lambda page: page.name)


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """What the pages take their reader to have."""
    top = tmp_path_factory.mktemp("reader")

    def write(name, lines):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text("".join(f"{line}\n" for line in lines))

    rows = []
    write("raw/formulas.lst", FORMULAS)
    (top / "raw/images").mkdir()
    for i, formula in enumerate(FORMULAS):
        image = Image.new("L", (60, 24), "white")
        ImageDraw.Draw(image).text((8, 6), formula, "black")
        image.save(top / f"raw/images/{i}.png")
        rows.append({"id": f"{i}.png", "image": f"raw/images/{i}.png", "reference": formula})
    shutil.copy(top / "raw/images/0.png", top / "formula.png")
    train, test = rows[8:], rows[:8]
    write("raw/test.lst", (f"{i} {i} basic" for i in range(8)))
    shutil.copytree(top / "raw", top / "data/sample")
    shutil.copytree(top / "raw", top / "scans")
    splits = [row | {"split": "test" if row in test else "train"} for row in rows]
    for name, content in ("mine", splits), ("my-rows", rows), ("my-train", train):
        write(f"{name}.jsonl", map(json.dumps, content))
    write("formulas.txt", FORMULAS[:3])
    write("paper.tex", [r"\documentclass{article}\begin{document}\[a + 1\]\end{document}"])
    write("labels.jsonl", [json.dumps({"id": "0.png", "reference": "a + 1"})])
    write("results.txt", (f"{row['id']}\t{row['reference']}\ta + 1\t-1\t-1" for row in test))
    pairs = [{"img_id": row["id"], "gt": row["reference"], "pred": "a + 1"} for row in test]
    write("input.json", [json.dumps(pairs)])
    matched = [pair | {"gt_idx": [0]} for pair in pairs]
    write("result/pages_quick_match_display_formula_result.json", [json.dumps(matched)])
    for folder in "truth", "out/pages":
        write(f"{folder}/p1.md", ["Let $a + 1$ be given.", "", "$$b + 2 = c$$"])
    shutil.copy(top / "formula.png", top / "truth/p1.png")
    write("adapter.py", fences(GUIDE, "python")[:1])
    write(
        "mine.py", [b for b in fences(ROOT / "docs/python.md", "python") if "imbench.Metric(" in b]
    )
    write("smaller.toml", fences(ROOT / "docs/training.md", "toml")[:1])
    write("suite.toml", fences(GUIDE, "toml")[:1])
    for seed in range(3):
        write(f"out/scans-{seed}.txt", FORMULAS[:8])
    data = {"data": top / "mine.jsonl", "protocol": "icml2017"}
    imbench.score(top / "results.txt", out=top / "runs/my-run", **data)
    for name in "old", "new":
        shutil.copytree(top / "runs/my-run", top / "runs" / name)
    return top


@pytest.fixture
def desk(readers_files, tmp_path, monkeypatch):
    shutil.copytree(readers_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pages_with(lambda page: list(commands(page)))
def test_the_commands_run(page, desk):
    for command in commands(page):
        done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


@pages_with(lambda page: fences(page, "toml"))
def test_the_settings_are_accepted(page, desk, cli):
    for number, text in enumerate(fences(page, "toml")):
        Path("shown.toml").write_text(text)
        keys = tomllib.loads(text)
        if "splits" in keys:
            rows = ({"id": i, "reference": "x"} for i in range(keys["splits"]["test"]["rows"]))
            Path("test.jsonl").write_text("\n".join(map(json.dumps, rows)))
            command = "data verify shown.toml"
        elif "tool" in keys:
            cli("run", "--model=adapter.py", "--protocol=standard", "--data=mine.jsonl", "--out=a")
            assert "under its floor" in cli("compare", "a", "a", "--config=shown.toml").stdout
            continue
        elif "models" in keys:
            command = "suite shown.toml --out checked --check"
        elif "training" in keys or "network" in keys:
            command = "train --arch can --preset cpu --data mine.jsonl --max-steps 1 "
            command += f"--config shown.toml --out m{number}"
        else:
            command = "score --predictions results.txt --data mine.jsonl --protocol shown.toml"
        result = cli(*command.split())
        assert result.exit_code == 0, result.output


def test_the_python_examples_score_as_they_say(desk):
    first, *others = fences(ROOT / "docs/python.md", "python")
    exec(first, names := {})
    assert names["result"].scores["tree_match"] == 50
    for block in fences(GUIDE, "python") + others:
        exec(block, names)
    assert round(names["logged"]["val/tree_match"], 1) == 66.7
    assert names["rewards"][0] == 1 > names["rewards"][1] > names["rewards"][2] == 0
    assert names["result"].scores["tree_match"] == 100
    assert not names["comparison"] and names["comparison"].changes["tree_match"] == -50


def test_the_example_of_a_pages_reward_scores_as_it_says():
    exec(*fences(ROOT / "docs/pages.md", "python"), names := {})
    assert names["result"].rewards == [1, 0.5]


def test_the_example_of_a_new_metric_needs_only_its_listing(desk, cli, monkeypatch):
    monkeypatch.setitem(METRICS, "length_error", runpy.run_path("mine.py")["LENGTH_ERROR"])
    for out, text in ("good", "a + b"), ("bad", "a + b + c"):
        run = imbench.score([text], ["a + b"], metrics=["length_error"], out=out)
    assert run.scores == {"length_error": pytest.approx(200 / 3)}
    assert cli("compare", "good", "bad", "--metric", "length_error").exit_code == 1
    assert cli("leaderboard", "good", "bad", "--out", "site").exit_code == 0


@pages_with(None)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], name


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_changelog_and_the_citation_have_the_version():
    assert f"\n## {imbench.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()
    assert f"\nversion: {imbench.__version__}\n" in (ROOT / "CITATION.cff").read_text()
