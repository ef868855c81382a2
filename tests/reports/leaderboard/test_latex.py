import re

import pytest

from imbench.reports.leaderboard.exports import as_latex
from imbench.reports.leaderboard.tables import Cell, PaperTable

NAMES = ["lab/Qwen2.5-VL-7B-Instruct_finetuned" * 3, "W" * 70, "模型" * 6, "a b " * 30]
REPORT_SHRINKING = r"""
\renewcommand{\resizebox}[3]{\sbox0{#3}\ifdim\wd0>\linewidth\typeout{SHRUNK \the\wd0}\fi\usebox0}
"""


def table(names, columns, notes=()):
    figures = [
        [Cell(f"dataset-number-{j}.jsonl", metric="Image match, no spaces")]
        + [Cell(f"{i:02}.{j:02} ± 10.00", bold=not i) for i in range(len(names))]
        for j in range(columns)
    ]
    words = [[Cell("Model"), *map(Cell, names)]]
    extra = ["MathWriting", *[""] * (len(names) - 1)]
    return PaperTable(
        "t", "Title", "A sentence of the caption. " * 14, words, figures, extra, notes
    )


@pytest.mark.parametrize("paper", ["", "twocolumn", "12pt"])
def test_every_figure_is_on_the_paper_at_one_size(typeset, paper):
    notes = ["https://example.org/" + "x" * 150] * 20
    large = table([*NAMES, *(f"model {i}" for i in range(46))], 7, notes)
    text, log = typeset(REPORT_SHRINKING + as_latex([large, table(["a", "b"], 1)]), paper)
    assert not re.findall("SHRUNK.*|Overfull.*|Float too large.*", log)
    assert all(f"{i:02}.{j:02}" in text for i in range(50) for j in range(7))
    floats = re.findall(r"\\begin\{table.*?\\end\{table", as_latex([large]), re.DOTALL)
    assert all(r"\toprule" in one for one in floats) and text.count("https://example.org") == 20
    assert "(+1)Extratrainingdata:MathWriting" in text


def test_greek_letters_and_signs_in_names_are_typeset(typeset):
    source = as_latex([table(["π-OCR ×2 †", "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ·≥≈→←↑‡∞"], 1)])
    assert "U+" not in typeset(source, "")[0] and r"$\pi$-OCR" in source


def test_a_papers_usual_table_is_one_block_and_a_small_one_fits_a_column():
    assert as_latex([table(["Ours, without augmentation", "b"], 3)]).count(r"\toprule") == 1
    assert r"\begin{table}" in as_latex([table(["a", "b"], 1)])


def test_three_years_of_four_rates_stand_side_by_side(typeset):
    figures = [
        [Cell(f"crohme-{year}", metric=rate), Cell("60.34", bold=True)]
        for year in (2014, 2016, 2019)
        for rate in ("ExpRate", "≤1", "≤2", "StruRate")
    ]
    source = as_latex([PaperTable("t", "Title", "", [[Cell("Model"), Cell("CoMER")]], figures)])
    text, log = typeset(source, "twocolumn")
    assert "crohme-2014crohme-2016crohme-2019" in text and "Overfull" not in log
