"""The batched beam search, against one that takes one image and one candidate at a time.

python perf/decoding.py CHECKPOINT... (trained on printed formulas, as in perf/README.md)
"""

import sys
import time
from pathlib import Path

import torch
from measure import DATA, check

from imbench.baselines.checkpoint import load_checkpoint
from imbench.baselines.description import END, START
from imbench.baselines.ink import Pixels, take_ink
from imbench.baselines.networks.network import TorchBackend
from imbench.baselines.search import UNWRITTEN, Hypothesis, encode_alone, hypothesis, ranked, read
from imbench.baselines.settings import Decoding
from imbench.manifests.images.loading import load_image
from imbench.manifests.loading import load_dataset

IMAGES = 16
DECODING = Decoding(beams=5, max_tokens=150)


@torch.inference_mode()
def plain_search(backend: TorchBackend, ink: Pixels) -> Hypothesis:
    """It encodes the image once, and runs the decoder over each whole prefix again."""
    source, state = backend.begin(*encode_alone(backend, ink))
    live: list[tuple[float, list[int]]] = [(0, [])]
    found: list[Hypothesis] = []
    while live:
        offers = []
        for total, tokens in live:
            logits, _ = backend.network.decoder(torch.tensor([[START, *tokens]]), source, state)
            chances = logits[0, -1].log_softmax(-1)
            chances[UNWRITTEN] = -torch.inf
            best = (part.tolist() for part in chances.topk(DECODING.beams))
            offers += [(total + more, [*tokens, token]) for more, token in zip(*best, strict=True)]
        live = []
        for total, tokens in sorted(offers, reverse=True)[: DECODING.beams - len(found)]:
            if tokens[-1] == END or len(tokens) == DECODING.max_tokens:
                found.append(hypothesis(tokens, total, DECODING))
            else:
                live.append((total, tokens))
    return ranked(found)[0]


def compare(folder: Path) -> bool:
    model = load_checkpoint(folder)
    backend = TorchBackend(model.network)
    rows = load_dataset(str(DATA / "im2latex-sample"), need_images=True).samples[:IMAGES]
    inks = [take_ink(load_image(row), model.settings.image, model.scale).pixels for row in rows]
    for ink in inks:  # Torch prepares a convolution the first time that it meets a shape.
        encode_alone(backend, ink)
    start = time.process_time()
    quick = [found[0].tokens for found in read(backend, inks, DECODING)]
    middle = time.process_time()
    plain = [plain_search(backend, ink).tokens for ink in inks]
    ours, theirs = (middle - start) / IMAGES, (time.process_time() - middle) / IMAGES
    same = sum(a == b for a, b in zip(quick, plain, strict=True))
    print(f"{model.settings.architecture}: {ours * 1e3:.0f} ms an image against {theirs * 1e3:.0f}")
    agrees = check("Same answers", same, least=IMAGES)
    return check("Times less CPU", theirs / ours, least=10) and agrees


if __name__ == "__main__":
    torch.set_num_threads(1)
    results = [compare(Path(name)) for name in sys.argv[1:] or sys.exit(__doc__)]
    sys.exit(0 if all(results) else 1)
