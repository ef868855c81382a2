"""This benchmark measures the matcher of pages: its verdicts and its cost.

python perf/pages.py
"""

import runpy
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from measure import DATA, baseline_cpu_a_row, check

from imbench.manifests.dataset import Sample
from imbench.scoring.page_matching import RULES, match_page

MADE = runpy.run_path(str(Path(__file__).parents[1] / "tests/scoring/made_pages.py"))
BASELINES_IN_A_SECOND = 2


def cpu(references: Sequence[Sample], markdown: str, rules: str = "standard") -> float:
    start = time.process_time()
    match_page(references, markdown, RULES[rules])
    return time.process_time() - start


def made_pages(baseline: float) -> list[bool]:
    """The matcher was tuned on the even pages and on seeds under 100, so these are the others."""
    met = []
    for name, source in MADE["sources"](DATA).items():
        chosen = list(enumerate((source[1::2] * 8)[:200], 1000))
        pages = [MADE["make_page"](page, seed) for seed, page in chosen]
        bare = [MADE["make_page"](page, seed, with_text=False) for seed, page in chosen]
        rows = sum(len(page.right) for page in pages)
        wrong, without = (sum(len(MADE["wrong_verdicts"](p)) for p in one) for one in (pages, bare))
        met.append(check(f"{name}: wrong verdicts, % of {rows}", 100 * wrong / rows, most=1))
        met.append(check("  the same with no text in the truth", 100 * without / rows, most=1))
        each = sum(cpu(page.references, page.markdown) for page in pages) / len(pages)
        met.append(check(f"  baseline over {1000 * each:.1f} ms a page", baseline / each, least=50))
    return met


def large_pages(baseline: float) -> list[bool]:
    formulas = [formula for page in MADE["sources"](DATA)["im2latex"] for formula in page]
    pages = {f"{n} formulas": MADE["make_page"](formulas[:n], 1)[:2] for n in (125, 250, 500)}
    references, start = MADE["make_page"](formulas[:40], 1)[:2]
    for name, loop in {
        "a loop of inline formulas": "$x$ " * 25_000,
        "a loop of lines": "$$" + r"a=b \\ " * 14_300 + "$$",
        "a loop that counts": "".join(f"$$x_{{{i}}}=1$$\n" for i in range(6_750)),
    }.items():
        pages[name] = references, start + loop
    # About a second is meant, and anything under one and a half is that.
    most = 1.5 * BASELINES_IN_A_SECOND
    met = []
    for name, (references, markdown) in pages.items():
        for rules in RULES:
            seconds = cpu(references, markdown, rules)
            label = f"{name}, {rules}: {seconds:.2f} s, in baselines"
            met.append(check(label, seconds / baseline, most=most))
    return met


def main() -> bool:
    baseline = baseline_cpu_a_row(10)
    print(f"Baseline: {1000 * baseline:.0f} ms")
    return all([*made_pages(baseline), *large_pages(baseline)])


if __name__ == "__main__":
    sys.exit(not main())
