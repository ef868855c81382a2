"""This benchmark scores OmniDocBench's recorded pairs and pages with a cold cache.

python perf/omnidocbench.py
"""

import json
import re
import sys
import tempfile
from itertools import product
from pathlib import Path

from measure import DATA, Cost, baseline_cpu_a_row, check, imbench

RECORDINGS = DATA.parent / "expected" / "cdm-omnidocbench.jsonl"
PAGES = DATA / "pages" / "omnidocbench"
SYSTEMS = ["mineru-2024", "mineru-2025"]
LONE_LETTER = re.compile(r"(?<![\\a-zA-Z])(?<!\{array\}\{)[a-z](?![a-zA-Z])")
TOOL_CPU_A_PAGE, TOOL_CPU_A_ROW = 1.7, 1.4
"""These seconds were recorded on another run, because the tool is not installed here."""


def cold_cost(lines: list[str], *options: str) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        keys = "id", "reference", "prediction"
        rows = (json.dumps({key: json.loads(line)[key] for key in keys}) for line in lines)
        (path := Path(name) / "pairs.jsonl").write_text("\n".join(rows))
        files = "--predictions", path, "--data", path
        return imbench(Path(name), "score", "--protocol", "omnidocbench", *files, *options)


def whole_pages(systems: list[str], copies: int = 1) -> bool:
    """Score the systems' pages as one job. In each further copy, the lone letters are others."""
    figures, truth = json.loads((PAGES / "figures.json").read_text()), []
    with tempfile.TemporaryDirectory() as name:
        (pages := Path(name, "pages")).mkdir()
        for system, copy in product(systems, range(copies)):
            for page in json.loads((PAGES / system / "truth.json").read_text()):
                stem = Path(page["page_info"]["image_path"]).stem
                markdown = (PAGES / system / "pages" / f"{stem}.md").read_text()
                (pages / f"{system}-{copy}-{stem}.md").write_text(shifted(markdown, copy))
                page["page_info"]["image_path"] = f"{system}-{copy}-{stem}.jpg"
                for block in page["layout_dets"]:
                    block["latex"] = shifted(block.get("latex") or "", copy)
                truth.append(page)
        Path(name, "truth.json").write_text(json.dumps(truth))
        options = "--pages", "--protocol", "omnidocbench", "--metrics", "cdm,char_distance"
        cost = imbench(
            Path(name), "score", "--data", "truth.json", "--predictions", pages, *options
        )
    rows = copies * sum(figures[system]["rows"] for system in systems)
    tool = TOOL_CPU_A_PAGE * len(truth) + TOOL_CPU_A_ROW * rows
    print(f"{' and '.join(systems)}, {len(truth)} pages and {rows} rows: {cost.cpu:.1f} s of CPU")
    return check("  The tool's CPU over ours, with start-up", tool / cost.cpu, least=100)


def shifted(text: str, steps: int) -> str:
    """Move each lone letter along the alphabet, so that a copy is not found in the cache."""
    return LONE_LETTER.sub(lambda found: chr(97 + (ord(found[0]) - 97 + steps) % 26), text)


def main() -> bool:
    baseline, lines = baseline_cpu_a_row(), RECORDINGS.read_text().splitlines()
    # These two rows start all that the others need: TeX's document for Chinese is its own.
    first = [line for line in lines if json.loads(line)["id"] in ("c-tag", "c-cjk-same")]
    print(f"CPU a pair: baseline {1000 * baseline:.0f} ms")
    ratios = []
    for label, options in (
        ("The tool's two metrics", ["--metrics", "cdm,char_distance"]),
        ("All", []),
    ):
        start_up, whole = cold_cost(first, *options), cold_cost(lines, *options)
        each = (whole.cpu - start_up.cpu) / (len(lines) - len(first))
        print(f"{label}: start-up {start_up.cpu:.1f} s, then {1000 * each:.1f} ms a pair")
        ratios.append(baseline / each)
    # The tool draws no pictures for a report, and has no tree metrics.
    print(f"Baseline CPU over cold CPU, with all: {ratios[1]:.3g}")
    pairs = check("The same with the tool's two metrics", ratios[0], least=33)
    small = [whole_pages([system]) for system in SYSTEMS]
    return all([pairs, *small, whole_pages(SYSTEMS, copies=4)])


if __name__ == "__main__":
    sys.exit(not main())
