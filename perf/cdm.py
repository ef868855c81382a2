"""CDM on 2,000 real pairs, with a cold cache.

python perf/cdm.py
"""

import sys
import tempfile
from pathlib import Path

from measure import HELD_OUT, baseline_cpu_a_row, check, measure, real_pairs

from imbench.metrics.cdm.metrics import open_cdm

PAIRS = 2000


def score() -> None:
    with open_cdm() as cdm:
        scores = cdm.score(real_pairs(HELD_OUT[0])[::5][:PAIRS])
    unscored = sum(bool(pair.reference_fault) for pair in scores)
    print(
        f"CDM {100 * sum(s.f1 for s in scores) / PAIRS:.2f}; references with no boxes: {unscored}"
    )


def main() -> bool:
    baseline = baseline_cpu_a_row()
    with tempfile.TemporaryDirectory() as name:
        folder, command = Path(name), [sys.executable, Path(__file__).resolve(), "score"]
        cold, warm = (measure(command, folder) for _ in range(2))
        print((folder / "output.txt").read_text(), end="")
    if cold.status or warm.status:
        return False
    print(f"CPU a pair: baseline {1000 * baseline:.0f} ms, CDM {1000 * cold.cpu / PAIRS:.1f} ms")
    print(f"Wall time: cold {cold.wall:.1f} s, again {warm.wall:.1f} s")
    print(f"Peak memory: {max(cold.megabytes, warm.megabytes):.0f} MB")
    return check("Baseline CPU over cold CPU", baseline * PAIRS / cold.cpu, least=60)


if __name__ == "__main__":
    if sys.argv[1:] == ["score"]:
        score()
    else:
        sys.exit(not main())
