import csv
import json

import pytest

from imbench.errors import InputError
from imbench.protocols.published import load_published

HEADER = "system,dataset,split,rows,recipe,bleu,cer\n"


def own_rows(tmp_path, text, name="mine.csv"):
    (tmp_path / name).write_bytes(text.encode())
    return [row for row in load_published([tmp_path / name]) if not row.shipped]


def test_every_figure_on_our_datasets_is_shipped(shared):
    ours = ("IM2LATEX-100K", "CROHME", "HME100K", "MathWriting", "UniMER-Test")
    with (shared / "spec/published.tsv").open(encoding="utf-8") as file:
        source = [r for r in csv.DictReader(file, delimiter="\t") if r["dataset"].startswith(ours)]
    wanted = [
        (
            row["dataset"].lower().replace(" ", "-"),
            int(row["n"] or 0),
            row["primary_or_secondary"] == "primary",
            round(float(row["value"]) * (1 if row["metric"].endswith("_pct") else 100), 6),
        )
        for row in source
    ]
    shipped = [
        (row.dataset, row.rows or 0, row.primary, round(value, 6))
        for row in load_published()
        for metric, value in row.figures.items()
        if row.recipe != "omnidocbench" and metric != "graph_structure"
    ]
    assert sorted(shipped) == sorted(wanted)
    structure = filter(None, (row.figures.get("graph_structure") for row in load_published()))
    assert sorted(structure) == [77.59, 81.60, 82.40, 88.14]


def test_every_figure_on_omnidocbench_is_shipped(shared):
    with (shared / "spec/omnidocbench-published.csv").open(encoding="utf-8") as file:
        wanted = [
            (row["system"], f"omnidocbench-{row['version']}", {"cdm": float(row["cdm"])})
            for row in csv.DictReader(file)
        ]
    wanted[-1][2]["char_distance"] = 8.66
    shipped = (row for row in load_published() if row.recipe == "omnidocbench")
    assert [(row.system, row.dataset, row.figures) for row in shipped] == wanted


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "Net,im2latex-100k,test,10355,icml2017,88.5,\n",
        HEADER + "Net,im2latex-100k,test,10355.0,icml2017,88.5,-\n",
        "\ufeffMy table\r\n\r\nSystem;Dataset;Split;Rows;Protocol;BLEU\r\n;;;;;\r\n"
        "Net;IM2LATEX-100K;Test;10.355;ICML2017;88,5\r\n",
        "bleu\tsystem\tdataset\tsplit\trows\trecipe\n"
        "88.5 %\t Net \tim2latex-100k\ttest\t10,355\ticml2017\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text):
    [row] = own_rows(tmp_path, text)
    assert (row.system, row.dataset, row.split) == ("Net", "im2latex-100k", "test")
    assert (row.rows, row.recipe, row.figures) == (10355, "icml2017", {"bleu": 88.5})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "Net,d,test,1,r,0.88,\n", r"line 2: `bleu` is 0.88.*Write 88% or 0.88%"),
        (HEADER + "Net,d,test,1,r,nan,\n", "line 2: `bleu` is 'nan'"),
        (HEADER + "Net,d,test,1,r,188,\n", "line 2: `bleu` is '188'"),
        (HEADER + "Net,d,test,many,r,88,\n", "line 2: `rows` is 'many'"),
        (HEADER + ",d,test,1,r,88,\n", "line 2: each row needs a `system`"),
        ("system,dataset,blue\nNet,d,88\n", "'blue' is neither a metric"),
        ("system,input,bleu\nNet,video,88\n", "Write images or strokes"),
        (HEADER, "has no published figures"),
        ("a,b\n1,2\n", "has no published figures"),
    ],
)
def test_a_bad_file_is_refused_by_line_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        own_rows(tmp_path, text)


def test_the_command_filters(cli):
    options = ["--dataset", "IM2LATEX", "--system", "(wygiwys)", "--metric", "bleu,image_match"]
    rows = json.loads(cli("published", *options, "--json").stdout)
    assert {row["labels"]: row["figures"] for row in rows} == {
        "": {"bleu": 87.73, "image_match": 77.46},
        "tokenised": {"bleu": 58.41},
    }
    listing = cli("published").stdout
    assert all(text in listing for text in ("10,354 rows", "87.73", "1609.04938", "quoted"))
    assert "quoted" not in cli("published", "--primary").stdout
    assert cli("published", "--published", "absent.csv").exit_code == 2
