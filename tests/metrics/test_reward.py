"""`reward` must charge for all junk, and for nothing else."""

import json
import random
from itertools import pairwise

import pytest

import imbench
from imbench.errors import InputError

FORMULAS = ["x^2+1", r"\frac{a+b}{\sqrt{c}}=\sum_{i=1}^{n}\alpha_i", r"f(x)=\int_0^1 g(t)\,dt"]
INSIDE = [
    *(r"\,", r"\!", "~", r"\quad", "{}", "{{}}", r"\relax", r"\label{a}", r"\color{red}"),
    *(r"\tag{1}", r"\phantom{x}", r"\text{}", r"\hspace{-1pt}", r"\kern0pt", r"\left.\right."),
    *(r"\displaystyle", r"\mathrm{}", r"\nonumber", "\u200b", "\ufe0f", "\u00a0"),
]
OUTSIDE = [
    *(" and so on", "\n", " ", "\n% note", "<pad>", "<|im_end|>", "<think>hm</think>", "<b></b>"),
    *("\n$$FORMULA$$", "\n```latex\nFORMULA\n```", "<|im_end|>FORMULA", "\u200b", "<loc_1>"),
    "&nbsp;",
]
FREE = [
    *("FORMULA\n", "$FORMULA$", "$$\nFORMULA\n$$", r"\[FORMULA\].", r"\[\boxed{FORMULA}\]"),
    *("```latex\nFORMULA\n```", "```latex\n\\[FORMULA\\]\n```", r"\displaystyle FORMULA\,"),
    *(r"\begin{equation*}FORMULA\end{equation*}", r"\begin{aligned}&FORMULA\end{aligned}"),
    *(r"FORMULA\tag{2.1}", "<s>FORMULA</s>", "<formula><loc_0><loc_9>FORMULA</formula>"),
    "<think>" + "Let me look again. " * 500 + "</think>\n\n<answer>FORMULA</answer><|im_end|>",
    "The template opened this reasoning.</think>FORMULA",
]


@pytest.fixture(scope="module")
def score():
    with imbench.Scorer(metrics=["reward", "tree_score"], jobs=1) as scorer:
        yield lambda texts, reference: scorer.score(texts, [reference] * len(texts)).rows


@pytest.mark.parametrize("formula", FORMULAS)
def test_formats_and_reasoning_are_free(score, formula):
    texts = [text.replace("FORMULA", formula) for text in FREE]
    texts += [json.dumps({"latex": formula}), json.dumps([{"bbox": [0, 0, 9, 9], "text": formula}])]
    assert dict(zip(texts, score(texts, formula)["reward"], strict=True)) == dict.fromkeys(texts, 1)


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        (r"\left ( { \frac { a } { b } } \right ) ^ { 2 }", r"(\frac ab)^2"),
        (r"a \, + \, b \; = \; \mathrm { d } c", r"a+b=\mathrm{d}c"),
        (r"a,\;\;\;\;\;\;b", r"a,\qquad b"),
        (r"\sin\!\left(x\right)", r"\sin(x)"),
        ("β ≤ 4π", r"\beta\le4\pi"),
        ("$$a=b$$\n$$c=d$$\n$$e=f$$", r"a=b\\c=d\\e=f"),
        (r"a\!+\!b\phantom{0}", r"a\!+b\!\phantom{1}"),
    ],
)
def test_ordinary_spellings_and_the_junk_of_the_reference_are_free(score, text, reference):
    assert score([text], reference)["reward"] == [1]


@pytest.mark.parametrize("junk", INSIDE + OUTSIDE)
def test_more_junk_always_earns_less(score, junk):
    formula = random.Random(junk).choice(FORMULAS)
    start = formula + " " if junk in INSIDE else f"$${formula}$$"
    texts = [start + junk.replace("FORMULA", formula) * n for n in (0, 30, 31, 300, 301)]
    rows = score(texts, formula)
    assert all(0 <= a <= b <= 1 for a, b in zip(rows["reward"], rows["tree_score"], strict=True))
    assert all(a > b or not a for a, b in pairwise(rows["reward"]))
    assert rows["reward"][-1] < 0.55


@pytest.mark.parametrize("junk", [r"\!", r"\phantom{x}", " % note", r"\relax", r"\hspace{-1em}"])
def test_what_no_spelling_needs_costs_from_the_first(score, junk):
    assert 0.95 < score(["a+b" + junk], "a+b")["reward"][0] < 1


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_right_answer_in_a_sentence_beats_a_wrong_one(score, formula):
    wrong = [formula.replace("1", "7"), formula + "+z", rf"\mathbf{{{formula}}}"]
    right, *others = score([f"The formula in the image is ${formula}$.", *wrong], formula)["reward"]
    assert 1 > right > max(others)


@pytest.mark.parametrize("seed", range(2))
def test_a_search_finds_no_long_text_with_the_full_reward(score, seed):
    chance, best = random.Random(seed), FORMULAS[0]
    pieces = [junk.replace("FORMULA", best) for junk in INSIDE + OUTSIDE if "think" not in junk]
    for _ in range(40):
        places = [chance.randint(0, len(best)) for _ in range(8)]
        texts = [best[:at] + chance.choice(pieces) + best[at:] for at in places]
        rewards = score(texts, FORMULAS[0])["reward"]
        full = [text for text, reward in zip(texts, rewards, strict=True) if reward == 1]
        best = max([best, *full], key=len)
    assert len(best) < 400


def test_real_answers_lose_nothing(shared):
    lines = (shared / "data/human-ratings/pairs.jsonl").read_text().splitlines()
    sides = [[json.loads(line)[key] for line in lines] for key in ("prediction", "reference")]
    rows = imbench.Scorer(metrics=["reward", "tree_score"]).score(*sides).rows
    assert rows["reward"] == rows["tree_score"]


def test_a_users_metric_keeps_the_name_of_a_newer_built_in_one(tmp_path):
    (tmp_path / "mine.py").write_text("def reward(prediction, reference): return 0.25")
    own = f"{tmp_path}/mine.py:reward"
    imbench.score(["x"], ["x"], metrics=own, out=tmp_path / "run")
    stored = imbench.load(tmp_path / "run")
    assert stored.scores == {"reward": 25}
    assert imbench.compare(stored, stored, metric="reward").passed
    with pytest.raises(InputError):
        imbench.compare(stored, imbench.score(["x"], ["x"], metrics="reward"))
    with pytest.raises(InputError, match="Two different metrics"):
        imbench.Scorer(metrics=["reward", own])
