"""Seeded pages on which the right verdict of every row is known. perf/pages.py uses them too."""

import json
import random
import re
from typing import NamedTuple

from imbench.latex.pages.markdown import nearby_letters
from imbench.latex.pages.rules import NEARBY
from imbench.latex.unwrap import unwrap
from imbench.manifests.dataset import Sample
from imbench.metrics.trees.metrics import compare_trees
from imbench.scoring.page_matching import RULES, match_page

SHORT = ["x", "n", "k", "x_i", "x_j", r"\alpha", r"\mathbf{x}", "f(x)", "n=1", "x^2", r"\Omega"]
WORDS = "so and for we have the of is where let be then with each value case set term bound that"
SPELLINGS = [
    (r"\\left(?![a-zA-Z])\s*\.?|\\right(?![a-zA-Z])\s*\.?", ""),
    (r"\\frac(?![a-zA-Z])", r"\\dfrac"),
    (r"\\leq(?![a-zA-Z])", r"\\le"),
    (r"([_^])\s*\{\s*(\w)\s*\}", r"\1\2 "),
    (r"(?<!\\)([_^])([a-zA-Z\d])", r"\1{\2}"),
    (r"(_\s*\{[^{}]*\})\s*(\^\s*\{[^{}]*\})", r"\2\1"),
    (r"\\alpha(?![a-zA-Z])", "\N{GREEK SMALL LETTER ALPHA}"),
    (r"(?<!\\)\\[,;!]", " "),
    (r"(?<!\\) +(?![a-zA-Z])", ""),
    (r"\\(sin|cos|log|exp)(?![a-zA-Z])", r"\\operatorname{\1}"),
]


class Page(NamedTuple):
    references: list[Sample]
    markdown: str
    right: list[bool]
    fates: list[str]


def sources(data):
    """Return pages of real formulas by source, each formula with whether it is a display."""
    paths = sorted((data / "pages/pdf-parse-bench").glob("*.json"))
    wikipedia = [
        [(unwrap(b["data"]), b["type"][0] == "d") for b in blocks if "formula" in b["type"]]
        for blocks in (json.loads(path.read_text(encoding="utf-8")) for path in paths)
    ]
    lines = (data / "im2latex-100k/test.jsonl").read_text(encoding="utf-8").splitlines()[:2400]
    formulas = [(json.loads(line)["reference"], i % 3 > 0) for i, line in enumerate(lines)]
    # The displays of one real page resemble each other, which those of the others do not.
    truth = data / "pages/omnidocbench/mineru-2024/truth.json"
    books = [
        [(unwrap(b["latex"]), True) for b in page["layout_dets"] if b.get("latex")]
        for page in json.loads(truth.read_text(encoding="utf-8"))
    ]
    papers = [formulas[i : i + 12] for i in range(0, len(formulas), 12)]
    return {"pdf-parse-bench": wikipedia, "im2latex": papers, "omnidocbench": books}


def same(reference, answer):
    return bool(answer) and compare_trees(reference, unwrap(answer)).equal


def restyle(formula, rng):
    text = formula
    for pattern, replacement in rng.sample(SPELLINGS, 5):
        text = re.sub(pattern, replacement, text)
    return text if same(formula, text) else formula


def alter(formula, rng):
    pieces = re.finditer(r"\\(?:begin|end)\s*\{.*?\}|\\[a-zA-Z]+|\w", formula)
    symbols = [m for m in pieces if len(m[0]) == 1 and m[0] != "_"]
    if not symbols or rng.random() < 0.25:
        return formula + rng.choice([" + 1", " q", r" \quad z", ", w"])
    for m in rng.sample(symbols, min(len(symbols), rng.choice([1, 1, 2, 4]))):
        formula = formula[: m.start()] + rng.choice("37+-") + formula[m.end() :]
    return formula


def halves(formula):
    """Cut before an outer relation, or return None."""
    depth = 0
    for m in re.finditer(r"\\[a-zA-Z]+|\\.|.", formula):
        depth += (m[0] in ("{", r"\left", r"\begin")) - (m[0] in ("}", r"\right", r"\end"))
        if m[0] == "=" and not depth and m.start() > 3 and not formula[: m.start()].endswith("t"):
            return formula[: m.start()], formula[m.start() :]
    return None


def misread(words, rng):
    return "".join(rng.choice("eil") if rng.random() < 0.03 else letter for letter in words)


def make_page(formulas, seed, *, with_text=True):
    """Without text, nothing shows which of two neighbouring copies of a formula was dropped."""
    rng, writer = random.Random(seed), random.Random(-seed - 1)
    formulas = [(text, display) for text, display in formulas if text and "%" not in text]
    # A final control space would lose its space, and escape what is written after it.
    formulas = [(text.rstrip("\\ "), display) for text, display in formulas]
    for _ in range(rng.randrange(10)):
        formulas.insert(rng.randint(0, len(formulas)), (rng.choice(SHORT), False))
    rows, blocks, texts, text_before = [], [], [], []
    while formulas:
        (text, display), fate = formulas.pop(0), rng.random()
        pair = display and formulas and formulas[0][1] and "\\\\" not in text + formulas[0][0]
        written = restyle(text, rng)
        if fate < 0.1:
            rows.append((text, False, "dropped"))
        elif fate < 0.25:
            written = alter(written, rng)
            rows.append((text, same(text, written), "altered"))
            blocks.append((written, display))
        elif fate < 0.4 and pair:
            other = formulas.pop(0)[0]
            second = rng.choice([restyle, restyle, alter])(other, rng)
            rows += [(text, True, "joined"), (other, same(other, second), "joined")]
            layout = rng.choice(
                [
                    r"\begin{aligned} & %s \\ & %s \end{aligned}",
                    r"\begin{array}{l} {%s} \\ {%s} \end{array}",
                    r"%s \\ %s",
                    r"%s \qquad %s",
                    r"%s \quad \text{and} \quad %s",
                ]
            )
            blocks.append((layout % (written, second), True))
        elif fate < 0.5 and pair:
            other = formulas.pop(0)[0]
            layout = rng.choice([r"\begin{aligned} & %s \\ & %s \end{aligned}", r"%s \qquad %s"])
            rows.append((layout % (text, other), True, "split"))
            blocks.append((f"{written} $$\n\n$$ {restyle(other, rng)}", True))
        elif fate < 0.6 and display and (two := halves(written)):
            rows.append((text, True, "split"))
            blocks.append((" $$\n$$ ".join(two), True))
        else:
            rows.append((text, True, "restyled"))
            blocks.append((written, display and fate < 0.9))
        words = writer.choices(WORDS.split(), k=writer.randint(not display, 8) * with_text)
        texts += [" ".join(words), ""][: len(rows) - len(texts)]
        # A system that drops a formula keeps the words before it.
        text_before.append(misread(" ".join(words) + " " * bool(words), writer))
        if rows[-1][2] != "dropped":
            blocks[-1], text_before = ("".join(text_before), *blocks[-1]), []
    # Half of the pages have two stretches exchanged, as when columns are read in the wrong order.
    if rng.random() < 0.5:
        a, b, c = sorted(rng.randint(0, len(blocks)) for _ in range(3))
        blocks[a:c] = blocks[b:c] + blocks[a:b]
    inline = ["$%s$ ", r"\(%s\) "] if with_text else ["so $%s$ and ", r"for \(%s\) we "]
    markdown = "".join(
        before + (f"\n\n$$ {text} $$\n\n" if display else rng.choice(inline) % text)
        for before, text, display in blocks
    ) + "".join(text_before)
    references = [
        Sample(str(i), str(i), row[0], row[0], tool_hints=(NEARBY + letters,))
        for i, (row, letters) in enumerate(zip(rows, nearby_letters([*texts, ""]), strict=True))
    ]
    return Page(references, markdown, [row[1] for row in rows], [row[2] for row in rows])


def wrong_verdicts(page):
    """Return each row that got the wrong verdict: its fate, its reference and its answer."""
    answers = match_page(page.references, page.markdown, RULES["standard"]).answers
    rows = zip(page.fates, page.references, answers, page.right, strict=True)
    return [
        (fate, sample.reference, answer)
        for fate, sample, answer, right in rows
        if same(sample.reference, answer) != right
    ]
