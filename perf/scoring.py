"""Score 10,355 real predictions: cold under two protocols, a second model, again, and a tenth.

python perf/scoring.py
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import HELD_OUT, REFERENCES, TRIES, Cost, baseline_cpu_a_row, check, imbench

SIX = "exact_match,bleu,token_edit,image_match,image_match_no_space,image_edit"
ELEVEN = f"tree_match,tree_score,structure_match,render_exact,compile_rate,{SIX}"


def score(
    folder: Path,
    results: Path,
    references: Path,
    protocol: str = "icml2017",
    metrics: str = SIX,
    *,
    watch_memory: bool = False,
) -> Cost:
    files = ["--predictions", results, "--data", references]
    options = ["--protocol", protocol, "--metrics", metrics, *files]
    return imbench(folder, "score", *options, watch_memory=watch_memory)


def every_tenth(path: Path, folder: Path) -> Path:
    (folder / path.name).write_text("".join(path.read_text().splitlines(keepends=True)[::10]))
    return folder / path.name


def cold(results: Path, protocol: str, metrics: str) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        return score(Path(name), results, REFERENCES, protocol, metrics)


def two_models() -> list[Cost]:
    with tempfile.TemporaryDirectory() as name:
        return [score(Path(name), file, REFERENCES, metrics=ELEVEN) for file in HELD_OUT]


def main() -> bool:
    rows = len(REFERENCES.read_text().splitlines())
    before = baseline_cpu_a_row(15)
    with tempfile.TemporaryDirectory() as name:
        first, again = (score(Path(name), HELD_OUT[0], REFERENCES) for _ in range(2))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tenth = score(folder, every_tenth(HELD_OUT[0], folder), every_tenth(REFERENCES, folder))
    tries = [two_models() for _ in range(TRIES)]
    one = sorted((cost for cost, _ in tries), key=lambda cost: cost.cpu)[TRIES // 2]
    second = [b.cpu / a.cpu for a, b in tries]
    with tempfile.TemporaryDirectory() as name:
        watched = score(Path(name), HELD_OUT[0], REFERENCES, metrics=ELEVEN, watch_memory=True)
    costs = {
        ("icml2017, six metrics", 200): first,
        ("icml2017, eleven", 280): one,
        ("standard, six", 200): cold(HELD_OUT[1], "standard", SIX),
        ("standard, eleven", 170): cold(HELD_OUT[0], "standard", ELEVEN),
    }
    # A machine's speed drifts, so the baseline is timed on both sides of the runs.
    baseline = (before + baseline_cpu_a_row(15)) / 2
    print(f"Baseline: {1000 * baseline:.0f} ms of CPU a row")
    print("A second model over the first:", *(f"{ratio:.2f}" for ratio in second))
    results = []
    for (label, least), cost in costs.items():
        print(f"{label}: {cost.cpu:.1f} s of CPU, {cost.wall:.1f} s, {cost.megabytes:.0f} MB")
        results.append(
            check("  Baseline CPU over cold CPU", baseline * rows / cost.cpu, least=least)
        )
    peak = max(cost.megabytes for cost in (again, *costs.values()))
    results += [
        check("Cores busy", median(a.cpu / a.wall for a, _ in tries), least=1.65),
        check("Share of the CPU in the main process", one.own_cpu / one.cpu, most=0.2),
        check("CPU of a second model over the first", median(second), most=0.5),
        check("Peak memory of all processes, MB", watched.all_megabytes, most=800),
        check("CPU again over cold CPU", again.cpu / first.cpu, most=0.25),
        check("Peak memory of one process, MB", peak, most=500),
        check("CPU for ten times the rows", first.cpu / tenth.cpu, most=10.5),
    ]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
