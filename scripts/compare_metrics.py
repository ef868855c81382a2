"""Print the table in docs/evidence.md of how often each verdict is wrong.

python scripts/compare_metrics.py PAIRS.jsonl

Each row of the file has `id`, `reference`, `prediction` and `same`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

VERDICTS = ["exact_match", "image_match", "render_exact", "cdm_exact", "tree_match"]


def main(pairs: Path) -> None:
    rows = pd.read_json(pairs, lines=True, dtype=False)
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "imbench", "score", "--protocol", "standard"]
        command += ["--predictions", str(pairs), "--data", str(pairs), "--out", folder]
        subprocess.run([*command, "--metrics", ",".join(VERDICTS)], check=True, stdout=sys.stderr)
        verdicts = pd.read_parquet(Path(folder, "samples.parquet"))[VERDICTS]
    verdicts.insert(0, "string equality", rows.reference == rows.prediction)
    wrong, right = verdicts[~rows.same], verdicts[rows.same]
    print(f"| Verdict | Wrong credited, of {len(wrong)} | Right refused, of {len(right)} |")
    print("|---|---|---|")
    for name in verdicts:
        label = f"`{name}`" if name in VERDICTS else name
        print(f"| {label} | {wrong[name].sum()} | {(~right[name]).sum()} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
