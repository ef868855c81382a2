"""Comparing two runs of 10,355 real predictions, with every output and with no TeX on the PATH.

python perf/comparing.py
"""

import os
import sys
import tempfile
from pathlib import Path

from measure import REFERENCES, RESULTS, Cost, check, imbench
from scoring import every_tenth

TEXT = "exact_match,bleu,token_edit,within_1,within_2,within_3,cer,token_accuracy,char_distance"
MODELS = RESULTS, RESULTS.with_name("results27_100.txt")


def score_and_compare(folder: Path, references: Path) -> tuple[Cost, Cost]:
    """The cost of scoring one run, and of comparing two."""
    options = ["--protocol", "icml2017", "--metrics", TEXT, "--data", references]
    for model in MODELS:
        scoring = imbench(folder, "score", *options, "--predictions", model, "--out", model.stem)
    runs = [model.stem for model in MODELS]
    outputs = ["--markdown", "c.md", "--junit", "c.xml", "--html", "c.html"]
    return scoring, imbench(folder, "compare", *runs, "--metric", "exact_match", *outputs)


def main() -> bool:
    os.environ["PATH"] = ""
    with tempfile.TemporaryDirectory() as name:
        scoring, whole = score_and_compare(Path(name), REFERENCES)
    with tempfile.TemporaryDirectory() as name:
        _, tenth = score_and_compare(Path(name), every_tenth(REFERENCES, Path(name)))
    print(f"Comparing: {whole.cpu:.1f} s of CPU, {whole.wall:.1f} s of wall time")
    print(f"Scoring one run: {scoring.cpu:.1f} s of CPU")
    results = [
        check("CPU over that of scoring one run", whole.cpu / scoring.cpu, most=1),
        check("CPU for ten times the rows", whole.cpu / tenth.cpu, most=10),
        check("Peak memory, MB", whole.megabytes, most=1000),
    ]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
