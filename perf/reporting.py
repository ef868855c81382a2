"""The size of a run's report, and how soon Chromium has its rows and plots on screen.

python perf/reporting.py
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from measure import check, imbench, real_pairs
from playwright.sync_api import sync_playwright


def report(folder: Path, copies: int) -> Path:
    table = folder / f"{copies}.jsonl"
    with table.open("w") as file:
        for i, (reference, prediction) in enumerate(real_pairs() * copies):
            print(
                json.dumps({"id": i, "reference": reference, "prediction": prediction}), file=file
            )
    files = ["--predictions", table, "--data", table, "--out", folder / str(copies)]
    cost = imbench(folder, "score", "--protocol", "icml2017", *files)
    print(f"Scored {copies} times the rows in {cost.wall:.0f} s and {cost.megabytes:.0f} MB")
    return folder / str(copies) / "report.html"


def seconds_to_open(path: Path) -> float:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(path.as_uri(), timeout=120_000)
        page.wait_for_selector("#rows article img", timeout=120_000)
        page.wait_for_selector("#plots[data-drawn]", timeout=120_000)
        return time.perf_counter() - start


def main() -> bool:
    with tempfile.TemporaryDirectory() as name:
        usual, large = (report(Path(name), copies) for copies in (1, 10))
        megabytes = [page.stat().st_size / 1e6 for page in (usual, large)]
        seconds = [seconds_to_open(page) for page in (usual, large)]
    print(f"Ten times the rows: {megabytes[1]:.0f} MB, open in {seconds[1]:.1f} s")
    results = [
        check("10,355 rows, MB", megabytes[0], most=30),
        check("10,355 rows, seconds to open", seconds[0], most=3),
        check("Time to open ten times the rows", seconds[1] / seconds[0], most=10),
    ]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
