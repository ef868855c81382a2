"""The cases here are constructed and model-labelled."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbench.latex.answers import find_answer

WRAPPERS = [
    "@\n",
    "\r\n @ \r\n",
    "$$@$$.",
    "$$\n@",
    "**$@$**",
    "**LaTeX:** @",
    "**LaTeX Code:**\n\n`@`",
    "Answer: @",
    "Assistant: @",
    "The formula is @",
    "Here is the LaTeX code for the image: @",
    "Sure! Here it is:\n@\n\nLet me know if you need anything else.",
    "### Formula\n\n\\[@\\]\n\n### Notes\n- \\( x \\) is the unknown.\n- \\( 2 \\) is a number.",
    "The expression is \\(@\\), where \\(x\\) is a variable.",
    "The formula is $@$. It is a standard identity.",
    "图片中的公式是：\n$$@$$",
    "公式：@",
    "Die Formel lautet:\n$$@$$",
    "$$@$$\n\nThis holds for every $k \\geq 100$.",
    "```latex\n@\n```\nUse `\\[ ... \\]` for display mode, or `$...$` in a line.",
    "```latex\n@\n```\n\nThis renders as:\n\n$$@$$\n\nHere `^` makes a superscript.",
    "```LaTeX\r\n@\r\n```",
    "```markdown\n$$@$$\n```",
    "````\n@\n````",
    "~~~tex\n@\n~~~",
    "```latex\n@",
    "```latex\n\\usepackage{amsmath}\n\n\\begin{equation*}\n@\n\\end{equation*}\n```",
    "\\documentclass{standalone}\n\\begin{document}\n$@$\n\\end{document}",
    "The result is\n\\begin{equation}@\\end{equation}\nas you can see here.",
    "$$@$$\n$$@$$\n$$@$$",
    "<thinking>$$y$$</thinking>\n@",
    "<think>a</think><think>$y$</think>@",
    "@\n<think>Or $y$?</think>",
    "[THINK]$y$[/THINK]@",
    "◁think▷$y$◁/think▷@",
    "<|channel|>analysis<|message|>$y$<|end|><|start|>assistant<|channel|>final<|message|>@<|return|>",
    "<think><answer>y</answer></think><answer>\n$$@$$\n</answer>",
    "<think>y</think>\\boxed{@}",
    "So the final answer is \\boxed{@}.",
    "<answer>@",
    "<latex>@</latex>",
    "<explanation>It is $y$.</explanation><formula>@</formula>",
    "<answer><latex>@</latex></answer>",
    "The formula is <|begin_of_box|>$@$<|end_of_box|>.",
    "<p>$$@$$</p>",
    '<div data-bbox="1 2 3 4"><math display="block">@</math></div>',
    "<|im_start|>user\nRead $y$<|im_end|>\n<|im_start|>assistant\n@<|im_end|>\n<|endoftext|>",
    "@<|eot_id|>",
    "@<｜end▁of▁sentence｜>",
    "@<end_of_turn>\n<eos>",
    "</s><s>@</s><pad><pad>",
    "<s> \\[@\\]",
    "[BOS] @ [EOS] [PAD]",
    "<doctag><formula><loc_1><loc_2><loc_3><loc_4>@</formula>\n</doctag><end_of_utterance>",
    "<loc_0><loc_0><loc_9><loc_9>@\n<loc_1><loc_0><loc_9><loc_9>@\n<loc_1><loc_0>",
    "<doclang>\n<formula><![CDATA[@]]></formula>\n</doclang>",
    '<doclang><formula><location value="1"/><location value="2"/>@</formula></doclang>',
    "<![CDATA[@]]>",
    "<loc_0>@\n<loc_1>@\n<loc_2>",
    "<x_0.1><y_0.2>\\(@\\)<x_0.9><y_0.8><class_Formula>",
    "<|box_start|>1 2 3 4<|box_end|><|ref_start|>equation<|ref_end|>\\[@\\]",
    "equation[[10, 20, 990, 980]]\n\\[@\\]",
    "---\nprimary_language: en\nis_table: False\n---\n\\[@\\]",
    '<div class="formula"><img/><div>$$@$$</div></div>',
    "该公式的LaTeX代码为：$@$。",
    "```latex\n@\n```\nTo use it, add:\n```latex\n\\usepackage{amsmath}\n```",
    "```latex\n@\n```\nYou could wrap it in `$...$` or `\\[...\\]`.",
    "$$\\boxed{@}.$$",
    "The formula for $x$ is $@$.",
    "Is it $y$? No.\n<answer>@</answer>\nHere $x$ is a number.",
    "\\begin{subequations}\\begin{equation}@\\end{equation}\\end{subequations}",
]
FORMULAS = [
    r"x^{2}+2x<\frac{a}{b}",
    r"\text{if $a$ is odd} x^{2}",
    r"\begin{matrix}x^2&b\\[1pt]c\end{matrix}",
    r"x ^ { 2 } = \nabla \times \beta",
    r"[0,x^2)\cup\{\$5\}",
    r"f: x \mapsto x^2",
]


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapped_formula_comes_out_whole(wrapper):
    answers = [find_answer(wrapper.replace("@", formula)) for formula in FORMULAS]
    assert [answer.formula for answer in answers] == FORMULAS
    assert not any(answer.text_left for answer in answers)


@pytest.mark.parametrize("formula", FORMULAS)
def test_json_is_read_with_its_backslashes_doubled_or_not(formula):
    for value in (
        {"latex": formula},
        {"confidence": 0.9, "reasoning": "Maybe $y$.", "LaTeX_code": f"$${formula}$$"},
        {"result": {"value": formula}},
        [{"bbox_2d": [0, 0, 9, 9], "label": "formula", "text": f"$$\n{formula}\n$$"}],
        [formula],
        {"latex": formula, "alt_text": "A formula", "alternatives": []},
    ):
        for text in json.dumps(value), f"Here:\n```json\n{json.dumps(value, indent=1)}\n```":
            assert find_answer(text).formula == formula
    assert find_answer(f'{{"latex": "{formula}"}}').formula == formula


@pytest.mark.parametrize(
    "text",
    [
        "0<s>t",
        "<s>=0",
        "<|x|>+<|psi|>",
        "<x>^2<p>",
        "a < b , c > d",
        "x <unk> y",
        "f:y=2",
        "Area: A=ab",
        "result := a+b",
        r"\text{The formula is }x",
        r"\boxed{x=1}",
        r"\$5+\$6",
        "[0, 1]",
        "{1, 2}",
        "50% + x",
        "` ` a ' '",
        '" a "',
        r"a\\[2pt]b",
        "sin x cos y",
        "a+b\n=c",
        "速度=路程/时间",
        r"a\ ",
    ],
)
def test_a_bare_formula_is_not_touched(text):
    assert find_answer(text)[:2] == (text, "as_written")


@pytest.mark.parametrize(
    ("text", "way"),
    [
        ("$$a+b$$ or $$a-b$$", "several"),
        ("It is $a+b$ or perhaps $a+b+c$.", "several"),
        ("The formula is $$a+b=c$$ but it could be $a-b=c$.", "several"),
        ("Option 1:\n$$a+b$$\nOption 2:\n$$a$$ Option 3: $$x=y$$", "several"),
        ("```latex\na+b\n```\n```latex\na-b\n```", "several"),
        ("```latex\na+b\n```\nRendered:\n$$a-b$$", "several"),
        ("1. $a+b$\n2. $a-b$", "several"),
        ("<answer>a+b</answer><answer>a-b</answer>", "several"),
        ('["a+b", "a-b"]', "several"),
        ('{"latex": "a+b"}\n{"latex": "a-b"}', "several"),
        (r"It is \boxed{a+b}, or else \boxed{a-b}.", "several"),
        ("It is $a+b$ or perhaps $c$.", "several"),
        ("$$x^2+y^2=1$$ or $$x$$", "several"),
        ("$$a+b=c$$\n\nIt could also be a-b=c", "several"),
        ("a+b=c\nI think that it could also be this one: a-b=c", "several"),
        ("<answer>a+b</answer> or $$a-b$$", "several"),
        ("```\na+b=c\n```\na-b=c", "several"),
        ("<answer>a+b=c</answer> a-b=c", "several"),
        ("<answer>a+b</answer>\nOr maybe a-b.", "several"),
        ('{"latex": "a+b", "latex": "a-b"}', "several"),
        ('{"latex": "a+b", "alternative": "a-b"}', "several"),
        ('{"latex": "a+b"} or perhaps $a-b$', "several"),
        ("<think>It is $$a+b$$", "unfinished"),
        ("<think>a</think>$$a+b$$<think>Wait", "unfinished"),
        ("Thinking Process:\nIt shows $$a+b$$ and", "unfinished"),
        ("<think><answer>a+b</answer>", "unfinished"),
        ("<think>$$a+b$$</think>\n", "empty"),
        ("<|im_end|>", "empty"),
        ("$$ $$", "empty"),
    ],
)
def test_no_single_answer_earns_nothing(text, way):
    assert find_answer(text)[:2] == ("", way)


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("$a=$ $b$", "a= b"),
        ("The formula is $a=$ $b$.", "a= b"),
        ("x = $a+b$", "x = a+b"),
        ("$5$ kg", r"5\text{ kg}"),
        ("$$f=1$$ for $x>0$.", r"f=1 \text{ for } x>0"),
        ("$x=1$ or $x=2$", r"x=1 \text{ or } x=2"),
        (
            "It reads:\n$$a=1$$\n\n$$b=2$$\nThat is all.",
            r"\begin{gathered} a=1 \\ b=2 \end{gathered}",
        ),
        ("<math>a&lt;1</math>\n<math>b</math>", r"\begin{gathered} a<1 \\ b \end{gathered}"),
        (r"<loc_0>a=1<loc_1>a=1 \\ a=1 \\ a=", "a=1"),
        ("<math>a=12</math><math>a=1</math>", r"\begin{gathered} a=12 \\ a=1 \end{gathered}"),
        (
            '[{"category": "Formula", "text": "a"}, {"category": "Formula", "text": "b"}]',
            r"\begin{gathered} a \\ b \end{gathered}",
        ),
        ("$a=1$ if and only if $b$", r"a=1 \text{ if and only if } b"),
        ("The formula is $f(x)=1$ for all $x$.", r"f(x)=1 \text{ for all } x"),
        ("$a=1$ (2)", r"a=1 \tag{2}"),
        ("(x^2+1)/2\n```\n\\frac{x^2+1}{2}\n```", r"\frac{x^2+1}{2}"),
        ("$f$(2)", "f (2)"),
        ("$$a=1$$\n(2.1)", r"a=1 \tag{2.1}"),
    ],
)
def test_pieces_are_joined(text, formula):
    assert find_answer(text).formula == formula


@pytest.mark.parametrize("text", ["x^2 is what it shows", "x^2<|custom_token|>", '{"a": "x'])
def test_text_that_is_left_is_pointed_out(text):
    assert find_answer(text).text_left


MARKS = [*'$`{}\n "[]:x\\', "$$", "```", r"\[", r"\]", "<think>", "</think>", "<math>", "</math>"]
MARKS += [
    r"\begin{align}",
    r"\end{align}",
    r"\tag",
    r"\boxed{",
    " or ",
    "It is: ",
    "(1)",
    "<loc_1>",
]


@given(st.lists(st.sampled_from(MARKS), max_size=14).map("".join))
def test_any_text_has_an_answer_that_reasoning_before_it_does_not_change(text):
    formula = find_answer(text).formula
    if "think>" not in text and r"\boxed" not in text:
        assert find_answer(f"<think>$$y$$</think>{text}").formula == formula
