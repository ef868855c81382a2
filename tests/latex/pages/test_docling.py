import random

import pytest

from imbench.latex.pages.docling import docling_to_markdown
from imbench.latex.pages.markdown import find_formulas

BOX = "<loc_1><loc_22><loc_333><loc_44>"
PLACE = '<location value="10"/><location value="20"/>'


@pytest.mark.parametrize(
    ("page", "formulas"),
    [
        (
            f"<doctag><text>{BOX}Let $x^2$ be</text>\n<formula>{BOX}a<b>c &lt d</formula></doctag>",
            [("x^2", False), ("a<b>c &lt d", True)],
        ),
        (f"<formula>{BOX}a</formula><formula>{BOX}b + ", [("a", True), ("b +", True)]),
        (f"<doctag><formula>{BOX}a<text>{BOX}Next.</text>", [("a", True)]),
        (f"<doctag><formula>{BOX}</formula><code>{BOX}<_Bash_>echo $a $b$</code>", []),
        (f"<doctag><otsl>{BOX}<fcel>$a$<fcel>$b$<nl></otsl>", [("a", False), ("b", False)]),
        (
            f"<doclang>\n  <text>{PLACE}\n    If <formula>a &lt; b</formula>, then</text>\n"
            f"  <formula>\n    {PLACE}\n    <caption>{PLACE}Law</caption>\n    c\n  </formula>",
            [("a < b", False), ("c", True)],
        ),
        (
            "<doclang><formula><content><![CDATA[x & y\n\n<text>]]></content></formula></doclang>",
            [("x & y\n<text>", True)],
        ),
        (
            "<doclang><list><ldiv><marker>1.</marker></ldiv>So <formula>a</formula></list>"
            "<table><fcel/><formula>b</formula><nl/></table><formula>c</formula>",
            [("a", False), ("b", False), ("c", True)],
        ),
    ],
)
def test_formulas_are_found_in_the_markdown(page, formulas):
    assert [
        (found.text, found.display) for found in find_formulas(docling_to_markdown(page))
    ] == formulas


@pytest.mark.parametrize("page", ["", "  $x$\n\n\n<text>a</text>", "<table><tr>", "See <doctag>."])
def test_other_text_is_left_as_it_is(page):
    assert docling_to_markdown(page) == page


def test_no_order_of_tags_loses_text_or_leaves_a_tag():
    tags = ["<formula>", "</formula>", "<text>", "</text>", "<code>", "<fcel>", "<nl>", BOX, "\n"]
    chance = random.Random(0)
    for _ in range(300):
        page = "<doctag>" + "".join(chance.choices([*tags, "x", "x"], k=12))
        markdown = docling_to_markdown(page)
        assert "<" not in markdown and markdown.count("x") == page.replace("text", "").count("x")
