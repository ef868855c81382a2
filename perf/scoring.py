"""Scoring 10,355 real predictions: cold, again, and against a tenth of the rows.

python perf/scoring.py
"""

import sys
import tempfile
from pathlib import Path

from measure import REFERENCES, RESULTS, Cost, baseline_cpu_a_row, check, imbench

SIX = "exact_match,bleu,token_edit,image_match,image_match_no_space,image_edit"
TREES = "tree_match,tree_score,structure_match"


def score(folder: Path, results: Path, references: Path, metrics: str = SIX) -> Cost:
    files = ["--predictions", results, "--data", references]
    return imbench(folder, "score", "--protocol", "icml2017", "--metrics", metrics, *files)


def every_tenth(path: Path, folder: Path) -> Path:
    (folder / path.name).write_text("".join(path.read_text().splitlines(keepends=True)[::10]))
    return folder / path.name


def main() -> bool:
    rows = len(REFERENCES.read_text().splitlines())
    baseline = baseline_cpu_a_row()
    with tempfile.TemporaryDirectory() as name:
        cold, warm = (score(Path(name), RESULTS, REFERENCES) for _ in range(2))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tenth = score(folder, every_tenth(RESULTS, folder), every_tenth(REFERENCES, folder))
    with tempfile.TemporaryDirectory() as name:
        with_trees = score(Path(name), RESULTS, REFERENCES, f"{TREES},{SIX}")
    print(f"CPU a row: baseline {1000 * baseline:.0f} ms, imbench {1000 * cold.cpu / rows:.1f} ms")
    print(f"Wall time: cold {cold.wall:.1f} s, again {warm.wall:.1f} s")
    results = [
        check("Baseline CPU over cold CPU", baseline * rows / cold.cpu, least=35),
        check("Cores busy", cold.cpu / cold.wall, least=1.7),
        check("Time again over cold time", warm.wall / cold.wall, most=0.1),
        check("Peak memory, MB", max(cold.megabytes, warm.megabytes), most=1000),
        check("Time for ten times the rows", cold.wall / tenth.wall, most=10.5),
        check("Cold time with the tree metrics", with_trees.wall / cold.wall, most=1.5),
    ]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
