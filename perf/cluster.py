"""Score 10,355 real predictions on one Dask worker and on two, each with a cold cache.

python perf/cluster.py
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from distributed import LocalCluster
from measure import HELD_OUT, REFERENCES, TRIES, check, imbench


def wall_seconds(workers: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        os.environ["IMBENCH_CACHE"] = str(Path(name, "cache"))
        with LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster:
            # Dask sets this here for its workers. A user's command would not inherit it.
            os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
            options = ["--protocol", "icml2017", "--scheduler", cluster.scheduler_address]
            files = ["--predictions", HELD_OUT[0], "--data", REFERENCES]
            return imbench(Path(name), "score", *options, *files).wall


if __name__ == "__main__":
    ratios = []
    for _ in range(TRIES):
        one, two = wall_seconds(1), wall_seconds(2)
        print(f"One worker: {one:.1f} s. Two: {two:.1f} s.")
        ratios.append(two / one)
    sys.exit(not check("Wall time of two workers over one", median(ratios), most=0.5 * 1.25))
