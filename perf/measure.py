"""What the benchmarks share: timing a command, and the baseline that they are ratios of."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from imbench.protocols.protocol import load_protocol

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
RESULTS = DATA / "predictions/im2latex-opennmt/results1.txt"
HELD_OUT = RESULTS.with_name("results27_100.txt"), RESULTS.with_name("results65_100.txt")
"""imbench was tuned on RESULTS, so its speed is reported on these."""
REFERENCES = DATA / "im2latex-100k/test.jsonl"
TRIES = 5
"""A ratio of two long commands is the median of so many tries, since a machine's speed drifts."""

_GHOSTSCRIPT = (
    "gs -dQUIET -dSAFER -dBATCH -dNOPAUSE -dMaxBitmap=500000000 -dAlignToPixels=0 -dGridFitTT=2 "
    "-sDEVICE=pngalpha -dTextAlphaBits=4 -dGraphicsAlphaBits=4 -r200x200 -sOutputFile=a.png a.pdf"
)


@dataclass(frozen=True)
class Cost:
    cpu: float
    """Seconds, with those of child processes."""
    wall: float
    megabytes: float
    """The peak of the largest process."""
    status: int
    own_cpu: float
    """Seconds of the main process alone."""
    all_megabytes: float
    """The peak of all processes together, if it was asked for."""


def measure(command: Sequence[object], folder: Path, *, watch_memory: bool = False) -> Cost:
    """The command's cache is in `folder`. Watching its memory takes some of a core."""
    environment = {**os.environ, "IMBENCH_CACHE": str(folder / "cache")}
    start = time.perf_counter()
    with (folder / "output.txt").open("w") as output:
        words = list(map(str, command))
        process = subprocess.Popen(words, cwd=folder, env=environment, stdout=output, stderr=output)
        watched, together = psutil.Process(process.pid), 0.0
        # The process is left unreaped, so that its own CPU time can still be read.
        ending = os.WEXITED | os.WNOWAIT | (os.WNOHANG if watch_memory else 0)
        while not os.waitid(os.P_PID, process.pid, ending):
            together = max(together, _resident_megabytes(watched))
            time.sleep(0.1)
        own = sum(watched.cpu_times()[:2])
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(cpu, time.perf_counter() - start, peak, process.returncode, own, together)


def _resident_megabytes(main: psutil.Process) -> float:
    total = 0
    for process in main, *main.children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 1e6


def imbench(folder: Path, *arguments: object, watch_memory: bool = False) -> Cost:
    cost = measure([sys.executable, "-m", "imbench", *arguments], folder, watch_memory=watch_memory)
    if cost.status not in (0, 1):
        sys.exit((folder / "output.txt").read_text())
    return cost


def real_pairs(results: Path = RESULTS) -> list[tuple[str, str]]:
    rows = (line.split("\t") for line in results.read_text().splitlines())
    return [(row[1], row[2]) for row in rows]


def baseline_cpu_a_row(rows: int = 30) -> float:
    """One pdflatex run and one Ghostscript run to a full-page PNG, for each of two formulas."""
    protocol, pairs = load_protocol("icml2017"), real_pairs()
    cpu = 0.0
    for pair in pairs[:: len(pairs) // rows][:rows]:
        for formula in pair:
            with tempfile.TemporaryDirectory() as name:
                (Path(name) / "a.tex").write_text(
                    f"{protocol.template.preamble}\n\\begin{{document}}\n\\begin{{displaymath}}\n"
                    f"{protocol.tex(formula)}\n\\end{{displaymath}}\n\\end{{document}}\n"
                )
                for command in "pdflatex -interaction=nonstopmode a.tex", _GHOSTSCRIPT:
                    cpu += measure(command.split(), Path(name)).cpu
    return cpu / rows


def check(
    label: str, value: float, *, least: float | None = None, most: float | None = None
) -> bool:
    met = (least is None or value >= least) and (most is None or value <= most)
    target = f"at least {least}" if most is None else f"at most {most}"
    print(f"{label}: {value:.3g} ({target}: {'met' if met else 'MISSED'})", flush=True)
    return met
