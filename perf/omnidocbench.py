"""This benchmark scores OmniDocBench's recorded pairs and pages with a cold cache.

python perf/omnidocbench.py
"""

import json
import sys
import tempfile
from pathlib import Path

from measure import DATA, Cost, baseline_cpu_a_row, check, imbench

RECORDINGS = DATA.parent / "expected" / "cdm-omnidocbench.jsonl"
PAGES = DATA / "pages" / "omnidocbench"
TOOL_CPU_A_PAGE, TOOL_CPU_A_ROW = 1.7, 1.4
"""These seconds were recorded on another run, because the tool is not installed here."""


def score_pairs(folder: Path, lines: list[str], *options: str) -> Cost:
    keys = "id", "reference", "prediction"
    rows = (json.dumps({key: json.loads(line)[key] for key in keys}) for line in lines)
    (path := folder / "pairs.jsonl").write_text("\n".join(rows))
    files = "--predictions", path, "--data", path
    return imbench(folder, "score", "--protocol", "omnidocbench", *files, *options)


def cold_cost(lines: list[str], *options: str) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        return score_pairs(Path(name), lines, *options)


def whole_pages(system: str, start_up_rows: list[str]) -> bool:
    size = json.loads((PAGES / "figures.json").read_text())[system]
    files = "--data", PAGES / system / "truth.json", "--predictions", PAGES / system / "pages"
    options = "--pages", "--protocol", "omnidocbench", "--metrics", "cdm,char_distance"
    with tempfile.TemporaryDirectory() as name:
        cold = imbench(Path(name), "score", *files, *options).cpu
    with tempfile.TemporaryDirectory() as name:
        score_pairs(Path(name), start_up_rows, "--metrics", "cdm,char_distance")
        set_up = imbench(Path(name), "score", *files, *options).cpu
    tool = TOOL_CPU_A_PAGE * size["pages"] + TOOL_CPU_A_ROW * size["rows"]
    print(f"{system}: {cold:.1f} s of CPU with an empty cache, {set_up:.1f} s once TeX is set up")
    print(f"  The tool's CPU over ours, once TeX is set up: {tool / set_up:.3g}")
    return check("  The same with an empty cache", tool / cold, least=100)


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
    return all([pairs, whole_pages("mineru-2024", first), whole_pages("mineru-2025", first)])


if __name__ == "__main__":
    sys.exit(not main())
