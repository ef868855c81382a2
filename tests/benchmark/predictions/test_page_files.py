"""A system's Markdown, named as each tool names it."""

from dataclasses import replace
from pathlib import Path

import pytest

from imbench.benchmark.predictions.files import read_folder, read_predictions
from imbench.benchmark.predictions.page_files import read_pages
from imbench.errors import InputError
from imbench.formats.memory_tables import memory_table
from imbench.latex.pages.rules import NEXT_REPEAT, STRETCH
from imbench.manifests.dataset import Dataset, Sample


def dataset_of(*ids, image=None):
    pages = tuple(Sample(name, name, "", "", image and Path(image)) for name in ids)
    return Dataset("truth", "test", pages, "", pages=pages)


def write(folder, *names):
    """Write files that each hold their own name."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def texts(entries):
    return {entry.prediction.id: entry.prediction.text for entry in entries}


@pytest.mark.parametrize(
    ("page", "image", "files"),
    [
        ("a", None, ["a.MD", "a.txt"]),
        ("book/a", None, ["a.md"]),
        ("a", None, ["a/auto/a.md"]),
        ("book/a", None, ["book/a/a.md"]),
        ("book/a", None, ["book/a/auto/a.md"]),
        ("p.pdf_3", "p.pdf_3.jpg", ["p.pdf_3.md", "p_3.mmd", "p.pdf_3.jpg.md"]),
        ("p.pdf_3", "p.pdf_3.jpg", ["p_3.mmd"]),
        ("p.pdf_3", "p.pdf_3.jpg", ["p.pdf_3.jpg.md"]),
        ("p", "p.jpeg", ["p..md"]),
        ("007", None, ["007/parsed.md"]),
        ("007", None, ["007/result.mmd"]),
        ("arxiv/p_pg1", None, [f"arxiv/p_pg1_repeat{n}.md" for n in (2, 10, 3)]),
        ("caf\u00e9", None, ["cafe\u0301.md"]),
    ],
)
def test_the_first_of_these_files_is_the_pages(tmp_path, page, image, files):
    entries = read_pages(write(tmp_path, *files, "other.md"), dataset_of(page, image=image))
    assert texts(entries) == {page: files[0], "other": "other.md"}


def test_the_repeats_of_a_page_of_olmocr_tests_are_all_read(tmp_path):
    names = [f"p_pg1_repeat{n}.md" for n in (1, 2, 10)]
    dataset = dataset_of("p_pg1")
    tests = (replace(dataset.samples[0], tool_hints=(STRETCH,)),)
    entries = read_pages(write(tmp_path, *names), replace(dataset, samples=tests))
    assert texts(entries) == {"p_pg1": NEXT_REPEAT.join(names)}


def test_pages_of_one_name_in_two_folders_stay_apart(tmp_path):
    write(tmp_path, "x/1.md", "y/1.md", "z/1.md")
    entries = read_pages(tmp_path, dataset_of("x/1", "y/1"))
    assert texts(entries) == {"x/1": "x/1.md", "y/1": "y/1.md", "z/1": "z/1.md"}


def test_the_page_of_another_folder_does_not_stand_in_for_a_missing_one(tmp_path):
    entries = read_pages(write(tmp_path, "tables/p_pg1_repeat1.md"), dataset_of("arxiv/p_pg1"))
    assert "arxiv/p_pg1" not in texts(entries)


def test_a_folder_of_two_systems_or_of_none_is_refused(tmp_path):
    with pytest.raises(InputError, match="no Markdown files"):
        read_pages(tmp_path, dataset_of("a"))
    with pytest.raises(InputError, match="folder of one system"):
        read_pages(write(tmp_path, "one/a.md", "two/a.md"), dataset_of("a"))
    with pytest.raises(InputError, match="folder of one system"):
        read_pages(write(tmp_path, "b/auto/b.md", "b/vlm/b.md"), dataset_of("b"))


@pytest.mark.parametrize("header", ["id,prediction", "page,markdown", "image,text"])
def test_a_table_has_a_page_in_each_row(tmp_path, header):
    (path := tmp_path / "out.csv").write_text(f'{header}\na,"Let\n\n$x$"\n')
    table = memory_table(
        "out", [dict(zip(header.split(","), ["a", "Let\n\n$x$"], strict=True))], ()
    )
    for source in path, table:
        assert texts(read_pages(source, dataset_of("a"))) == {"a": "Let\n\n$x$"}


def test_pages_ask_for_the_option_and_chat_does_not(tmp_path):
    formulas = Dataset("formulas", "test", (Sample("a", "a", "x", "x"),), "")
    words = "Every bounded sequence has some subsequence that converges, with limit $x$. " * 4
    (tmp_path / "a.md").write_text(f"# Limits\n\n{words}\n\n$$x=1$$")
    with pytest.raises(InputError, match="add --pages"):
        read_folder(tmp_path, formulas, None)
    for chat in "It reads $$x=1$$, where $x$ is real.", f"Here is the LaTeX: $$x=1$$ {words}":
        (path := tmp_path / "out.csv").write_text(f'id,prediction\na,"{chat}"\n')
        assert texts(read_predictions(path, formulas)) == {"a": chat}


def test_a_folder_of_doclings_tags_is_read_and_wrong_names_are_explained(cli):
    Path("truth").mkdir()
    Path("out").mkdir()
    Path("truth/a.md").write_text("So $$x^2$$")
    Path("out/a_0.doctags").write_text("<doctag><formula><loc_1>x^2</formula></doctag>")
    command = "score", "--pages", "--data", "truth", "--predictions", "out"
    assert "name each file as its id" in cli(*command, "--metrics", "exact_match").stderr
    Path("out/a_0.doctags").rename("out/a.doctags")
    assert "1 of 1 formula" in cli(*command, "--metrics", "exact_match").stdout
