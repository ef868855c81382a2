from functools import cache

import pytest

import imbench


@cache
def scorer(protocol, metric):
    return imbench.Scorer(protocol, [metric])


def matches(reference, prediction, protocol="standard", metric="tree_match"):
    scores = scorer(protocol, metric).score([prediction], [reference])
    return scores.rows[metric][0]


def test_every_labelled_verdict_holds(expected):
    wrong = [
        row["id"]
        for row in expected("verdicts")
        if matches(row["reference"], row["prediction"], row["protocol"]) != row["same"]
    ]
    assert wrong == []


def math(body):
    return f'<math xmlns="http://www.w3.org/1998/Math/MathML">{body}</math>'


X, N, ONE = "<mi>x</mi>", "<mi>n</mi>", "<mn>1</mn>"
ROW = f"<mtr><mtd>{X}</mtd><mtd>{ONE}</mtd></mtr>"
CELLS = f"<mtable>{ROW}<mtr><mtd>{N}</mtd><mtd>{X}</mtd></mtr></mtable>"
SAME = [
    (r"20\%", "$20$%"),
    (r"20\%", "The answer is $20$% in this picture."),
    (r"a=5\%\\b=6\%", "$$a=5%$$\n$$b=6%$$"),
    (r"\text{20\% off}", r"\text{20% off}"),
    ("x^2+y", "x^2%\n+y"),
    ("x_1^2", "<i>x</i><sub>1</sub><SUP>2</SUP>"),
    ("e^{-x^2}", "e<sup>&minus;x<sup>2</sup></sup>"),
    ("x^2", "$x$<sup>2</sup>"),
    (r"\mathbf{v}=2", "<b>v</b>=2"),
    (r"\alpha<x", math(f"<mi>&alpha;</mi><mo>&lt;</mo>{X}")),
    (r"\sqrt[n]{x}", f"<mroot>{X}{N}</mroot>"),
    (r"\sin x", math(f"<mi>sin</mi><mo>&ApplyFunction;</mo>{X}")),
    (r"\sum_1^n x", math(f"<munderover><mo>∑</mo>{ONE}{N}</munderover>{X}")),
    (r"\lim_n x", math(f"<munder><mo>lim</mo>{N}</munder>{X}")),
    (r"\hat{x}'", math(f"<msup><mover>{X}<mo>^</mo></mover><mo>&prime;</mo></msup>")),
    (r"\mathbb{R}", math('<mi mathvariant="double-struck">R</mi>')),
    (r"\binom{n}{x}", math(f'<mo>(</mo><mfrac linethickness="0">{N}{X}</mfrac><mo>)</mo>')),
    (r"\begin{pmatrix}x&1\\n&x\end{pmatrix}", math(f"<mfenced>{CELLS}</mfenced>")),
    (r"\begin{cases}x&1\\n&x\end{cases}", math(f"<mo>{{</mo>{CELLS}")),
    ("{}^nx_1", math(f"<mmultiscripts>{X}{ONE}<none/><mprescripts/><none/>{N}</mmultiscripts>")),
    ("(x+1)^n", math(f"<msup><mrow><mo>(</mo>{X}<mo>+</mo>{ONE}<mo>)</mo></mrow>{N}</msup>")),
    ("x", math(f"<semantics>{X}<annotation>y</annotation></semantics>")),
    ("x^n", "<m:math><m:msup><m:mi>x</m:mi><m:mi>n</m:mi></m:msup></m:math>"),
    ("x^n", f"Here is the MathML:\n```xml\n{math(f'<msup>{X}{N}</msup>')}\n```"),
    (r"m=5\text{ g}", "$m=5$ g"),
    (r"a=3\,\mathrm{m/s^2}", "$a=3$ m/s²."),
    (r"a=3\,\mathrm{m/s^2}", "$a=3$ m/s<sup>2</sup>"),
    (r"a=3\,\mathrm{m/s^2}", "$a=3$ m/s$^2$"),
    (r"M=2\,\mathrm{N\cdot m}", "$M=2$ N·m"),
    (r"p=2\text{ kg m/s}", r"\(p=2\) kg m/s."),
    (r"T=20^\circ\mathrm{C}", "$T=20$ °C"),
    (r"v=6\text{米/秒}", "$v=6$米/秒。"),
    (r"v=6\text{ किमी/घंटा}", "$v=6$ किमी/घंटा"),
    (r"v=6\text{ m/s}", "The picture shows $v=6$ m/s, as far as I see."),
    ("x=6", "$x=6$ is correct."),
    (r"m=5\text{ kg}", "The mass is $m=5$ kg in this picture."),
    (r"v=5\text{ km/h}", "The speed is $v=5$ km/h in this picture."),
    (r"v=5\text{ (m/s)}", "$v=5$ (m/s)"),
    ("t^3", "user\n\nRead $this$.assistant\n\nt^3"),
    ("t^3", "USER: Read this. ASSISTANT: t^3"),
    ("t^3", "system\r\nBe brief.\r\nuser\r\nWrite $$x$$\r\nassistant\r\n$$t^3$$"),
    (r"\sin x", r"\begin{aligned}&\begin{aligned}&\sin x\end{aligned}\end{aligned}"),
    (r"\widetilde{\mathcal{P}}^2", r"\widetilde\mathcal{P}^2"),
    (r"\textcircled{\angle 3}", r"\textcircled{ \angle3 }"),
    ("[a,b]", r"\begin{aligned} [a,b]\end{aligned}"),
    ("a=b", r"\begin{aligned}[t]a&=b\end{aligned}"),
]


@pytest.mark.parametrize(("latex", "other"), SAME)
def test_other_ways_to_write_a_formula(latex, other):
    assert matches(latex, other)
    assert not matches(latex + "+1", other)


@pytest.mark.parametrize(
    "other", ["45%", "$u=6$ m/s", "10<sup>3</sup>", math(f"<msqrt>{X}</msqrt>")]
)
def test_a_reference_is_read_as_an_answer_is(other):
    latex = {"4": r"45\%", "$": r"u=6\text{ m/s}", "1": "10^3", "<": r"\sqrt x"}[other[0]]
    assert matches(other, latex) and matches(other, latex, metric="exact_match")


@pytest.mark.parametrize(
    "text",
    [
        math(f"<mfrac>{ONE}{ONE}<mrow/></mfrac>"),
        math(f"<mrow><munknown>{ONE}{ONE}</munknown></mrow>"),
        math("<mrow>" * 500 + f"<msup>{ONE}{ONE}</msup>"),
        "1</sup>1",
        "1<del>1</del>",
        "<table><tr><td>1</td><td>1</td></tr></table>",
    ],
    ids=range(6),
)
def test_a_tag_with_a_meaning_is_never_dropped(text):
    assert not matches("11", text)


@pytest.mark.parametrize("protocol", ["icml2017", "latex-ocr"])
def test_the_older_protocols_read_percent_as_tex_does(protocol):
    assert matches("b=6", r"b=6% \times 9", protocol)
    assert not matches(r"2 0 \%", "20%", protocol, "exact_match")


def test_a_render_reference_is_read_as_tex_does(score, write_rows):
    row = {"id": "a", "reference": "b = 6", "render_reference": "b=6%old", "prediction": "b={6}"}
    table = write_rows("p.jsonl", [row])
    assert score(table, table, "--metrics", "tree_match", protocol="standard").samples.tree_match[0]


def test_the_run_names_the_rows_where_a_comment_hid_something(score_pairs):
    pairs = [("x", "x % 2"), ("5%", r"5\%"), ("u+v", "u+%\nv"), ("y % 3", "y")]
    run = score_pairs(pairs, "--metrics", "exact_match", protocol="standard")
    assert run.samples.exact_match.all()
    assert run.summary["answers"]["rows"]["commented"]["ids"] == ["0", "3"]
    assert "a comment that hid something" in run.output


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry, I can't read this",
        "I cannot read this image: it is very dark.",
        "There is no formula in the picture.\n\nPlease upload another.",
        "抱歉，我无法识别这张图片。",
    ],
)
def test_a_refusal_is_no_answer(text):
    row = scorer("standard", "tree_score").score([text], ["x+1"]).samples.iloc[0]
    assert (row.answer, row.answer_found) == ("", "refusal")


def test_an_apology_may_come_with_an_answer():
    assert matches("2x", "Sorry, I cannot be sure about it.\n2x")


def test_a_protocol_of_ones_own_can_ignore_upright_letters(tmp_path):
    keys = 'format = 1\nname = "mine"\nversion = 1\nmetrics = ["tree_match"]\n'
    for more, same in ("", False), ("[text]\nupright = false", True):
        path = tmp_path / f"{same}.toml"
        path.write_text(keys + more)
        assert matches("5cm", r"5\mathrm{cm}", str(path)) == same


@pytest.mark.parametrize("protocol", ["crohme", "mathwriting"])
def test_handwriting_is_scored_without_tex(protocol, score_pairs, monkeypatch, caplog):
    assert "tree_match" in imbench.score(["x"], ["x"], protocol=protocol).scores
    monkeypatch.setenv("PATH", "")
    assert "tree_match" not in imbench.Scorer(protocol).score(["x"], ["x"]).scores
    assert "tree_match was left out" in caplog.text
    run = score_pairs([("x", "x")], protocol=protocol)
    assert "tree_match" not in run.summary["metrics"] and "tree_match was left out" in run.output
    with pytest.raises(imbench.ImbenchError):
        imbench.score(["x"], ["y"], protocol=protocol, metrics=["tree_match"])
