import gzip
import json
import tarfile
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image

from imbench.benchmark.data.demo import load_data
from imbench.manifests.images.loading import load_image
from imbench.manifests.loading import load_dataset

EVERYTHING = "--scale 0.8:1.5 --rotate -3:3 --blur 0:1 --noise 5 --jpeg 40:90"


@pytest.fixture
def synth(cli, tmp_path):
    def make(text, out, options=""):
        (tmp_path / "list.txt").write_bytes(text.encode())
        result = cli("data", "synth", "list.txt", "--out", out, "--json", *options.split())
        assert result.exit_code == 0, result.output
        made = json.loads(result.stdout)
        return load_dataset(made["data"], need_images=True), made["skipped"]

    return make


def test_lines_that_do_not_render_are_named_and_the_rest_keep_their_numbers(synth):
    dataset, skipped = synth("\ufeffx^2\r\n\r\n\\nope\r\n$$a+b$$\r\n\\quad", "out")
    assert [(s.id, s.reference) for s in dataset.samples] == [("000001", "x^2"), ("000004", "a+b")]
    assert skipped.keys() == {"3", "5"} and r"\nope" in skipped["3"]
    assert load_image(dataset.samples[0]).size == (120, 50)


def test_no_image_shows_a_code_point_for_a_character(synth):
    dataset, skipped = synth("α²\n\\text{速}", "out", "--protocol standard")
    assert ([s.reference for s in dataset.samples], skipped.keys()) == (["α²"], {"2"})


def test_a_seed_decides_the_images(synth):
    runs = [("a", 1), ("b", 1), ("c", 2)]
    a, b, c = (synth("x^2\ny_1", out, f"{EVERYTHING} --seed {seed}")[0] for out, seed in runs)
    assert a.digest == b.digest != c.digest


@pytest.mark.parametrize("option", ["--scale 2", "--rotate 9", "--blur 1", "--noise 9", "--jpeg 9"])
def test_each_step_changes_the_image(synth, option):
    clean, changed = (
        np.asarray(Image.open(synth("x^2", out, options)[0].samples[0].image))
        for out, options in (("a", ""), ("b", option))
    )
    assert not np.array_equal(clean, changed)


def test_a_long_formula_is_not_cut_at_the_edge_of_the_page(synth):
    dataset, skipped = synth(
        "\n".join("abc+" * n + end for n, end in [(30, "1"), (30, "2"), (200, "1")]), "out"
    )
    one, two = (load_image(sample).tobytes() for sample in dataset.samples)
    assert one != two and skipped == {"3": "It is too wide."}


def test_nothing_is_overwritten_or_left_half_made(cli, tmp_path):
    (tmp_path / "list.txt").write_text("\\nope\n")
    assert "exists already" in cli("data", "synth", "list.txt", "--out", tmp_path).stderr
    assert "Line 1: Undefined" in cli("data", "synth", "list.txt", "--out", "out").stderr
    assert cli("data", "synth", "list.txt", "--out", "out", "--blur", "nan").exit_code == 2
    assert [path.name for path in tmp_path.iterdir()] == ["list.txt"]


def test_every_demo_formula_renders():
    listed = files("imbench.manifests").joinpath("demo_formulas.txt").read_text().splitlines()
    demo = load_data("demo", None, need_images=True, progress=lambda *_: None)
    assert [sample.reference for sample in demo.samples] == listed


def test_a_table_gives_its_formulas_and_not_its_header_or_ids(cli, tmp_path):
    (tmp_path / "list.csv").write_text('My list\r\nID;Formula\r\n7;"f(x;y)"\r\n\r\n8;z\r\n')
    assert cli("data", "synth", "list.csv", "--out", "made").exit_code == 0
    rows = map(json.loads, (tmp_path / "made/data.jsonl").read_text().splitlines())
    assert {row["id"]: row["reference"] for row in rows} == {"000003": "f(x;y)", "000005": "z"}


PAPER = rb"""\documentclass{missing}\newcommand\R{\mathbb{R}}\input{gone}
\begin{document} Let $x$ be $a+b$.
\[x\in\R\] \[x \in \R\]
\[y+
\nope\]
\end{document}"""


@pytest.mark.parametrize("source", ["paper.tex", "folder", "paper.gz", "paper.tar.gz", "paper"])
def test_a_document_gives_its_formulas(cli, tmp_path, source):
    (tmp_path / "folder").mkdir()
    for name in ("paper.tex", "folder/paper.tex"):
        (tmp_path / name).write_bytes(PAPER)
    (tmp_path / "paper.gz").write_bytes(gzip.compress(PAPER))
    for name, mode in (("paper.tar.gz", "w:gz"), ("paper", "w")):
        with tarfile.open(tmp_path / name, mode) as archive:
            archive.add(tmp_path / "paper.tex", "paper.tex")
    result = cli("data", "synth", source, "--out", "made", "--inline", "--json")
    made = json.loads(result.stdout)
    rows = map(json.loads, (tmp_path / "made/data.jsonl").read_text().splitlines())
    assert [(row["reference"], row["source_line"], row["subset"]) for row in rows] == [
        ("a+b", 2, "paper"),
        (r"x\in\mathbb{R}", 3, "paper"),
    ]
    assert [(one["macro"], one["line"]) for one in made["left_out"]] == [(r"\nope", 5)]
    assert made["repeats"] == 1 and "gone" in result.stderr


def test_a_wide_display_of_several_lines_is_not_padded_to_a_page(cli, tmp_path):
    lines = r" \\ ".join(["a+b+" * 10 + "c"] * 6)
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}} \begin{{gather}}{lines}\end{{gather}}"
    )
    cli("data", "synth", "paper.tex", "--out", "made")
    with Image.open(tmp_path / "made/images/000001.png") as image:
        assert image.width > 500 and image.height < 200


def test_each_font_is_a_subset(synth):
    dataset, _ = synth("x^2\na+b", "out", "--fonts times,euler")
    assert [sample.subset for sample in dataset.samples] == ["times", "euler"] * 2
    assert len({load_image(sample).tobytes() for sample in dataset.samples}) == 4
