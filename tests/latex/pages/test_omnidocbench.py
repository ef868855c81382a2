"""The `omnidocbench` rules give the rows and pairs that the tool itself recorded."""

import json
from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imbench.latex.omnidocbench import peel
from imbench.latex.pages.omnidocbench import candidates, reference_rows
from imbench.manifests.dataset import Sample
from imbench.scoring.page_matching import RULES, match_page


def bare(text):
    return "".join(peel(text).split())


def match(annotations, markdown):
    rows = [row for latex in annotations for row in reference_rows(latex)]
    samples = [Sample(str(i), str(i), row, row) for i, row in enumerate(rows)]
    return rows, match_page(samples, markdown, RULES["omnidocbench"])


def pairs_of(annotations, markdown):
    rows, found = match(annotations, markdown)
    return Counter(zip(map(bare, rows), map(bare, found.answers), strict=True))


def test_the_small_pages_get_the_tools_pairs(expected):
    for case in expected("pages-omnidocbench"):
        annotations = [block for block in case["blocks"] if block.startswith("$$")]
        theirs = Counter((bare(row), bare(answer)) for row, answer in case["pairs"])
        assert pairs_of(annotations, case["markdown"]) == theirs, case["case"]


def test_real_pages_get_the_tools_rows_and_nearly_all_its_pairs(shared):
    rows = same = 0
    for truth in (shared / "data/pages/omnidocbench").glob("*/truth.json"):
        theirs = defaultdict(Counter)
        for pair in map(json.loads, truth.with_name("pairs.jsonl").read_bytes().splitlines()):
            theirs[pair["page"]][bare(pair["reference"]), bare(pair["matched"])] += 1
        for page in json.loads(truth.read_bytes()):
            name = page["page_info"]["image_path"][:-4]
            blocks = [b for b in page["layout_dets"] if b["category_type"] == "equation_isolated"]
            annotations = [b["latex"] for b in sorted(blocks, key=lambda b: b["order"])]
            markdown = (truth.parent / "pages" / f"{name}.md").read_text("utf-8")
            ours = pairs_of(annotations, markdown)
            references = [sorted(r for r, _ in side.elements()) for side in (ours, theirs[name])]
            assert references[0] == references[1], (truth.parent.name, name)
            rows, same = rows + ours.total(), same + (ours & theirs[name]).total()
    assert rows == 975
    assert same / rows >= 0.99


@pytest.mark.parametrize(
    ("latex", "lines"),
    [
        (r"a=1\\b=2\\", ["a=1", "b=2"]),
        (r"\begin{align*}a\tag{1}\\[2pt]b\notag\\\end{align*}", ["a", "b"]),
        (r"\begin{alignedat}{2}a\\b\end{alignedat}\qquad(3)", ["a", "b"]),
        (r"\begin{split}a\\b\end{split}+c", ["a", "b +c"]),
        (r"\begin{cases}a\Rightarrow b\\c\end{cases}", [r"a\Rightarrow b", "c"]),
        (r"\left\{\begin{aligned}&a\\&b\end{aligned}\right.", ["&a", "&b"]),
        (r"\left\{\begin{aligned}a&=1\\b&=2\end{aligned}\right.", []),
        (r"\left\{\begin{aligned}&a\\&\text{b}\end{aligned}\right.", []),
        (r"\left.\begin{array}{ll}a\\b\end{array}\right\}", []),
        (r"\begin{array}{c|c}a&b\\c&d\end{array}", []),
        (r"\begin{gathered}a\\\end{gathered}", []),
        (r"\sum_{\substack{a\\b}}", []),
    ],
)
def test_an_annotation_is_cut_into_its_lines_or_stays_whole(latex, lines):
    written = f"$${latex}$$"
    assert reference_rows(written) == ([rf"\[{line}\]" for line in lines] or [written])


@pytest.mark.parametrize(
    ("markdown", "texts"),
    [
        ("`$$a+b$$` in code", ["a+b"]),
        (r"Here $\longrightarrow x$ and $x_i$ and $c_{i}$ are inline.", ["c_{i}"]),
        ("| sum | 1+2=3 |\n|---|---|", ["1+2=3"]),
        ("|a \u2212 b|\n= 2\n\n", ["|a \u2212 b| = 2"]),
        ("Target of $5=$", ["Target of 5=", "5="]),
        ("![1+2=3](a-1-2.png)", ["1+2=3"]),
        ("\\begin{tabular}{c}$a+b$\\end{tabular}", []),
        (r"$$0<t<10 \quad 0<x<20$$", [r"0<t<10 \quad 0<x<20"]),
    ],
)
def test_candidates(markdown, texts):
    assert [found.text for found in candidates(markdown)] == texts


def test_text_that_looks_like_a_formula_may_be_joined_but_is_no_surplus():
    _, found = match(["$$12+30=40+2=41+1$$"], "12+30=40\n\n+2=41+1\n\n2024-01-31\n\n$$y$$")
    assert found.answers == [r"\begin{array}{l} {12+30=40} \\ {+2=41+1} \end{array}"]
    assert found.hints == [("merged",)]
    assert [formula.text for formula in found.surplus] == ["y"]


def test_a_row_with_no_display_may_take_several_inline_formulas():
    _, found = match(["$$a+b+c=d+e+f$$"], "We have $a+b+c$, as the last section shows, $=d+e+f$.")
    assert found.answers == [r"\begin{array}{l} {a+b+c} \\ {=d+e+f} \end{array}"]


def test_a_formula_with_more_lines_than_the_rows_can_take_stays_whole():
    short, long = (r" \\ ".join(["a=1", *["b=2"] * n]) for n in (3, 30))
    assert match(["$$a=1$$"], f"$${short}$$")[1].answers == [r"\[a=1\]"]
    assert match(["$$a=1$$"], f"$${long}$$")[1].answers == [rf"\[{long}\]"]


PIECES = r"$ $$ \[ \] \( \) \\ { } | 1+2=3 \quad \begin{aligned} \end{aligned} <table> </table>"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*PIECES.split(), "\n", "\n\n"]), max_size=25).map("".join))
def test_any_page_has_candidates_that_lie_in_it(markdown):
    found = candidates(markdown)
    assert all(0 <= one.start < one.end <= len(markdown) for one in found)
    displays = [one.start for one in found if one.display]
    assert displays == sorted(displays)
    assert reference_rows(markdown)
