"""A checkpoint in torch against its exports in onnxruntime: size, and rows a second on one thread.

python perf/exporting.py MODEL... (`small`, or checkpoints trained on printed formulas)
"""

import sys
import tempfile
import time
from pathlib import Path

from measure import DATA, check
from PIL import Image

from imbench.adapters.model import DEFAULT_BATCH_SIZE, checkpoint_folder
from imbench.baselines import adapter
from imbench.baselines.checkpoint import CONFIG
from imbench.baselines.exporting import export
from imbench.baselines.onnx_backend import RECORD
from imbench.manifests.images.loading import load_image
from imbench.manifests.loading import load_dataset


def compare(name: str, images: list[Image.Image], scratch: Path) -> bool:
    folder = checkpoint_folder(name)
    whole, rounded = export(folder, scratch / "f"), export(folder, scratch / "i", int8=True)
    readers = []
    for model in folder / CONFIG, scratch / "f" / RECORD, scratch / "i" / RECORD:
        adapter.load("cpu", str(model), threads="1")
        readers.append(adapter.reader)
    seconds, same = [0.0] * 3, 0
    # The three take turns at each batch, so that a busy machine slows them alike.
    for first in range(0, len(images), DEFAULT_BATCH_SIZE):
        texts = []
        for at, adapter.reader in enumerate(readers):
            start = time.process_time()
            results = adapter.predict_batch(images[first : first + DEFAULT_BATCH_SIZE])
            seconds[at] += time.process_time() - start
            texts.append([result["text"] for result in results])
        same += sum(a == b for a, b in zip(texts[0], texts[1], strict=True))
    rates = ", ".join(f"{len(images) / spent:.1f}" for spent in seconds)
    print(f"{whole.architecture}, {readers[0].decoding.beams} beams")
    print(f"Rows a second in torch, float32 and int8: {rates}")
    print(f"Bytes in float32 and int8: {whole.bytes:,}, {rounded.bytes:,}")
    checks = [
        check("Torch's answers in float32", same, least=len(images)),
        check("Times torch's speed in float32", seconds[0] / seconds[1], least=2),
        check("Times torch's speed in int8", seconds[0] / seconds[2], least=2),
        check("Times smaller in int8", whole.bytes / rounded.bytes, least=3),
    ]
    return all(checks)


def main(names: list[str]) -> bool:
    rows = load_dataset(str(DATA / "im2latex-sample"), need_images=True).samples
    images, results = list(map(load_image, rows)), []
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            results.append(compare(name, images, Path(scratch)))
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:] or sys.exit(__doc__)))
