"""This benchmark scores real CROHME predictions by their label graphs, against each kind of truth.

python perf/label_graphs.py
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from measure import DATA, check

from imbench import Scorer
from imbench.manifests.loading import load_dataset
from imbench.metrics.label_graphs import GRAPH_METRICS

TOOL_CPU_A_ROW = 0.150
"""These seconds were recorded on another run, because LgEval is not installed here."""


def ratio(data: Path, results: Path) -> float:
    """Reading the official graphs is counted. Start-up is not."""
    rows = load_dataset(str(data), need_images=False).samples
    files = (results / f"{row.id}.txt" for row in rows)
    texts = [file.read_text().partition("\n")[2] if file.exists() else "" for file in files]
    with Scorer("crohme", GRAPH_METRICS, jobs=1) as scorer:
        start = time.process_time()
        scorer.score_samples(texts, rows)
        return TOOL_CPU_A_ROW * len(rows) / (time.process_time() - start)


def main() -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.unpack_archive(DATA / "label-graphs/comer-2014.zip", folder / "results")
        shutil.unpack_archive(DATA / "label-graphs/crohme-2014-symlg.tar.xz", folder / "symLg")
        shutil.unpack_archive(DATA / "crohme/test2014-inkml.tar.xz", folder)
        (folder / "labels").mkdir()
        for source in "symLg", "labels":
            shutil.copy(DATA / "crohme/test_caption.txt", folder / source / "caption.txt")
        truths = {"symLg": "symLg", "InkML": "TestEM2014GT", "labels": "labels"}
        ratios = {key: ratio(folder / data, folder / "results") for key, data in truths.items()}
    passed = [check(f"LgEval's CPU over ours, on {k}", r, least=200) for k, r in ratios.items()]
    return all(passed)


if __name__ == "__main__":
    sys.exit(not main())
