"""`imbench run` against a bare loop over the same adapter, images and batch size.

python perf/predicting.py [DEVICE]
"""

import json
import runpy
import sys
import tempfile
import time
from pathlib import Path

from measure import DATA, check, imbench, measure
from PIL import Image

from imbench.adapters.model import resolve_model
from imbench.manifests.loading import load_dataset

SAMPLE, ROWS, ROUNDS = DATA / "im2latex-sample", 400, 2


def bare_loop(device: str) -> None:
    """Prints its rows a second. The images are decoded beforehand."""
    model = resolve_model(
        "small", options={}, device=device, batch_size=None, timeout=None, python=None
    )
    adapter = runpy.run_path(str(model.adapter))
    adapter["load"](device, **model.options)
    samples = load_dataset(str(SAMPLE), "train", need_images=True).samples[:ROWS]
    images = [Image.open(str(sample.image)).convert("RGB") for sample in samples]
    start = time.perf_counter()
    for first in range(0, ROWS, model.batch_size):
        adapter["predict_batch"](images[first : first + model.batch_size])
    print(ROWS / (time.perf_counter() - start))


def main(device: str) -> bool:
    bare, harness = [], []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            measure([sys.executable, Path(__file__).resolve(), device, "bare"], folder)
            bare.append(float((folder / "output.txt").read_text().split()[-1]))
            data = ["--data", SAMPLE, "--split", "train", "--limit", ROWS, "--out", "run"]
            options = ["--protocol", "icml2017", "--metrics", "bleu", "--device", device]
            imbench(folder, "run", "--model", "small", *data, *options)
            summary = json.loads((folder / "run/summary.json").read_text())
            harness.append(summary["inference"]["rows_per_second"])
    print(f"Rows a second on {device}: bare loop {max(bare):.1f}, imbench {max(harness):.1f}")
    return check("imbench over the bare loop", max(harness) / max(bare), least=0.9)


if __name__ == "__main__":
    if sys.argv[2:] == ["bare"]:
        bare_loop(sys.argv[1])
    else:
        sys.exit(not main(sys.argv[1] if sys.argv[1:] else "cpu"))
