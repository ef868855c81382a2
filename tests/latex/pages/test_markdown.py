import random

import pytest

from imbench.latex.pages.markdown import find_formulas


def shown(markdown):
    """List the formulas, with `D:` before each display."""
    return ["D:" * found.display + found.text for found in find_formulas(markdown)]


@pytest.mark.parametrize(
    ("markdown", "formulas"),
    [
        (r"Let $a$, $ b $ and \(c\) be $$d$$ or \[ e \].", ["a", "b", "c", "D:d", "D:e"]),
        ("$a$$b$ and $$c$$$$d$$", ["a", "b", "D:c", "D:d"]),
        ("the $n$th, $ k $th and $2$-fold $\\sim$5", ["n", "k", "2", r"\sim"]),
        ("$1,$ $2$ $ 3 $ 4, $ AB $, $2x $, $ 2 x $", ["1,", "2", "3", "AB", "2x", "2 x"]),
        ("设$x$为实数，且 $ y>0 $ 。", ["x", "y>0"]),
        ("So  $a=\n\n$   $b$  is", ["a=", "b"]),
        ("```math\rx\r```\r$5\r\r$y$", ["D:x", "y"]),
        ("$a +\nb$", ["a +\nb"]),
        ("$$\r\nx=1\r\n\r\n+2\r\n$$\r\n", ["D:x=1\n+2"]),
        ("$$\n\nx\n\n$$\n\n$$\n\ny\n\n$$", ["D:x", "D:y"]),
        (r"$a \text{ if $b$ and $c$}$ or $d$", [r"a \text{ if $b$ and $c$}", "d"]),
        (r"$$p = \$5 \\[2pt] q$$", [r"D:p = \$5 \\[2pt] q"]),
        (r"$$Price = cost per unit$$", ["D:Price = cost per unit"]),
        (r"$$net income$$ and $in$ $f(x) = a for x$", ["D:net income", "in", "f(x) = a for x"]),
        ("```math\nx^2\n```\n~~~math\n$$y$$\n~~~\n$`z`$", ["D:x^2", "D:y", "z"]),
        ("So\n\\begin{equation}\nx=1\n\\end{equation}", ["D:x=1"]),
        (r"\begin{align*}a&=b\end{align*}", [r"D:\begin{aligned} a&=b \end{aligned}"]),
        (r"\begin{pmatrix}a\end{pmatrix}", [r"D:\begin{pmatrix}a\end{pmatrix}"]),
        ('<math display="block">a &lt; b</math> <math>c<d</math>', ["D:a < b", "c<d"]),
        ("<math><msup><mi>x</mi><mn>2</mn></msup></math>", ["x^{2}"]),
        ("| $a$ | $5 |\n|---|---|\n| $6 | $|b|$ |", ["a", "|b|"]),
        ("<tr><td>$5</td><td>$a&gt;b$</td></tr>", ["a>b"]),
        (r"| $\|a\|$ | $\\|b\\|$ | $|c|\|d\|$ |", ["|a|", r"\|b\|", r"|c|\|d\|"]),
        (r"|a| is at most $\|b\|$", [r"\|b\|"]),
        (r"So \\(a\_1\\), \\(\alpha\_1\\) and \\[ \\beta \\]", ["a_1", r"\alpha\_1", r"D:\beta"]),
        (r"\\[a \\\\[2pt] b\\] \\[\pi \\[2pt] c\\]", [r"D:a \\[2pt] b", r"D:\pi \\[2pt] c"]),
        (r"One \\(a) $x$ \\[2pt] \\(b) \\\(y\), as in \\[3\\]", ["x", "y"]),
        ("The page as Markdown:\n```\n# A title\n\nLet $a$ be real.\n```", ["a"]),
        ("This page shows code.\n```\necho $a$\n\necho $b$ and more\n```", []),
        ("<td><eq>a+b</eq></td>", ["a+b"]),
        ("\ufeff```math\nx\n```", ["D:x"]),
        ("- a stray $ sign\n- then $y$", ["y"]),
        ("So\n\n    $$a$$\n\nand\n\n\t\\[b\\]\n\nand\n\n    $ c $", ["D:a", "D:b", "c"]),
        ("So\n\n    Let $a$ = 1.\n\nand\n\n    where \\(b=1\\) holds", ["a", "b=1"]),
        ("1. Set\n\n    x = $a$\n\n    y = $b$\n\nSo\n    z = $c$", ["a", "b", "c"]),
        ("So\n$$\n\n    a = f(b)\n\n$$", ["D:a = f(b)"]),
        ("    echo $a$\r\n\r\nRun\r\n\r\n\techo $b$\r\n$c$", ["c"]),
        ("> $$\n> x=1\n> $$", ["D:x=1"]),
        ("```markdown\n$a$\n\n```sh\necho $b $c\n```\n\n$d$\n```", ["a", "d"]),
        ("```html\n<td>$a$</td>\n```\n$b$\n```\n$c$\n```", ["a", "b"]),
        ("Here is the page:\n```\n# A title\n\nLet $a$ be real.\n```\nMore?", ["a"]),
        ("```text\nLet $a$ be.\n\n$$b$$\n```", ["a", "D:b"]),
        ("Type\n```latex\nLet $a$ be real.\n\n$$b$$\n```", []),
        ("- ```sh\n  echo $a$\n  ```\n\n$b$\n\n1. ```math\n   c\n   ```", ["b", "D:c"]),
        ("> ```math\n> a\n> +b\n> ```", ["D:a\n +b"]),
        ("Is it $$a$$?\n</think>\n\n$$b$$", ["D:b"]),
        ("So $a$ ends with `</think>`", ["a"]),
        ("``Quoted'' $a$ and ``again'', `one' $b$ `two'", ["a", "b"]),
        ("Text\n\n$$\n\\frac{a}{b", [r"D:\frac{a}{b"]),
        (r"\begin{dmath}[label={a}]x\end{dmath} $$\begin{dmath*}y\end{dmath*}$$", ["D:x", "D:y"]),
        (r"\begin{dmath}[a,b]=0\end{dmath}", ["D:[a,b]=0"]),
        ("| $a+<br>b$ | $$<br/>c<br />$$ |", ["a+ b", "D:c"]),
        (r"[\(Liu,](#page-9-2) $a$ [2024\)](#page-9-2) \(b\) [1](#page-1-0)", ["a", "b"]),
        (r"[\(a\)](#norms) and \[AB\] and \[Var(x)\]", ["a", "D:AB", "D:Var(x)"]),
        ("| $|-3|$ | $1 | 2 |\n\nSo $ | -4 | $", ["|-3|", "| -4 |"]),
        ("See https://a.org/b,$x$ and [$y$](https://a.org/$b$)", ["x", "y"]),
    ],
)
def test_formulas_are_found(markdown, formulas):
    assert shown(markdown) == formulas


@pytest.mark.parametrize(
    "words",
    [
        "It costs $5 and $10.",
        "From $5-$10, or $1,000.50/$2,000.",
        "US$5 or US$6.",
        "5$ or 6$, 7 $ or 8 $.",
        "It is $ 5, not $ 6.",
        "$5, $6, $7",
        "$5 + $6 = $11",
        "We paid $3 million last year. They paid $.50 each.",
        "Only $5.",
        "A stray $ sign",
        "| Cost ($) | Price ($) |",
        "Cost (in $) and price (in US$)",
        r"Both \$a\$ and \$5",
        "Run `echo $a$` or ``$$b$$``, <code>$c$</code>",
        "Set $HOME/$USER and $PATH too",
        "Set $MY_HOME and $MY_PATH too",
        "```python\nx = '$a$'\n\n$$b$$\n```\n",
        "Run:\n\n    echo $a$\n\n    print('$$b$$')\n\n",
        "# Code\n\n    for i in x:\n        y = r'$\\alpha$'\n\n",
        r"As in \[1, 2\] and \[Smith 2020\]",
        r"See \[Smith et al., 2020\], \[3, Theorem 2.1\], \[ABC+19\] and \[CrossRef\]",
        r"See [\(4\)](#page-6-0), [\[1,](#page-9-0) [2\]](#page-9-1) and \[[3\]](#page-9-2)",
        "| Net | $ 1,200 | $ (300) | $ \N{EM DASH} | $ 5 |\n| Tax | $ | 20 | $ | 30 |\n\n",
        "![$a$](b.png) <!-- $c$ -->",
        "<think>Is it $$a$$?</think>",
        "Rated $$ and $$$ by guests",
    ],
)
@pytest.mark.parametrize("gap", [" Then ", "\n\n"])
def test_prices_and_code_are_not_formulas(words, gap):
    page = f"First $a$.\n\n{words}{gap}$x^2$ and $ y $ and $z$.\n\n$$w$$"
    assert shown(page) == ["a", "x^2", "y", "z", "D:w"]


@pytest.mark.parametrize("stray", ["$", "$$", r"\[", r"\(", r"\begin{equation}", "`", "<math>"])
@pytest.mark.parametrize("display", ["$${}$$", "$$\n{}\n$$", r"\[{}\]"])
@pytest.mark.parametrize("spoilt", ["Some {} words here.", "{}", "Words {}"])
def test_a_stray_delimiter_spoils_only_its_paragraph(stray, display, spoilt):
    parts = [spoilt.format(stray), display.format("a=1"), "Let $b$.", display.format("c")]
    assert shown("\n\n".join(parts)) == ["D:a=1", "b", "D:c"]


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("text", ["Thus", "Let x = 3.", r"Let \(x_i = 3\).", "Since $x_i = 3$,"])
def test_a_lost_opening_does_not_turn_the_next_text_into_a_display(gap, text):
    page = gap.join(["E=mc^2\n$$", text, "$$\na=1\n$$", "Hence", "$$\nb=2\n$$"])
    assert [found for found in shown(page) if found != "x_i = 3"][-2:] == ["D:a=1", "D:b=2"]
    assert len(shown(page)) == 3 or "x_i" not in text


def test_a_display_that_is_not_closed_does_not_take_the_next():
    assert shown("$$\na=1\n\n$$\nb=2\n$$\n\n$$c=3\n\nSo $d$.") == ["D:a=1", "D:b=2", "D:c=3", "d"]


def test_places_are_in_order_and_never_overlap():
    pieces = ["$", "$$", r"\[", r"\]", r"\(", r"\)", "\n", "\n\n", " ", "x=1", "5", "and", "{", "}"]
    pieces += ["```", "```math\n", "<math>", "</math>", r"\begin{align}", r"\end{align}", "\\", "`"]
    rng = random.Random(0)
    for _ in range(2000):
        page, done = "".join(rng.choices(pieces, k=25)), 0
        for found in find_formulas(page):
            assert done <= found.start < found.end <= len(page)
            assert page[found.start] in "$\\`<"
            done = found.end
