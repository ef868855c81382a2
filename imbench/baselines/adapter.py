"""The adapter behind `--model CHECKPOINT`, `--model EXPORT` and `--model small`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import asdict, replace
from PIL import Image

from imbench.baselines.calibration import confidence
from imbench.baselines.description import Description, describe
from imbench.baselines.ink import CroppedInk, over_whole_image, take_ink
from imbench.baselines.onnx_backend import RECORD, OnnxBackend, read_record
from imbench.baselines.search import Backend, Hypothesis, attention_maps, encode_alone, read
from imbench.baselines.settings import Decoding
from imbench.errors import InputError
from imbench.latex.repair import repair

_OPTIONS = {
    "beams": (1, 100),
    "max_tokens": (1, 5000),
    "n_best": (1, 100),
    "attention": (0, 1),
    "repair": (0, 1),
    "threads": (1, 256),
}
_WORTH_THREADS = 2_000_000
"""With fewer parameters, a step is over before a second thread has woken."""
_SWITCHES = {"false": "0", "off": "0", "no": "0", "true": "1", "on": "1", "yes": "1"}


@dataclass(frozen=True)
class LoadedModel:
    backend: Backend
    model: Description
    decoding: Decoding
    n_best: int
    attention: bool
    repair: bool
    runtime: dict[str, str]

    def finished(self, hypothesis: Hypothesis) -> tuple[str, list[int | None]]:
        """Return its text, and for each word the token that wrote it, if repair did not."""
        words = [self.model.vocabulary[token] for token in hypothesis.tokens]
        if not self.repair:
            return " ".join(words), list(range(len(words)))
        whole = repair(words, self.decoding.max_tokens if hypothesis.truncated else None)
        return " ".join(word.text for word in whole), [word.place for word in whole]

    def result(self, ink: CroppedInk, found: list[Hypothesis]) -> dict[str, object]:
        best = found[0]
        text, places = self.finished(best)
        result: dict[str, object] = {"text": text, "truncated": best.truncated}
        result["confidence"] = confidence(best, self.model.calibration)
        if self.n_best or self.decoding.beams > 1:
            scores: dict[str, float] = {}
            for hypothesis in found:  # Two may be repaired to the same text.
                scores.setdefault(self.finished(hypothesis)[0], hypothesis.score)
            kept = list(scores.items())[: self.n_best or None]
            result["candidates"] = [{"text": text, "score": score} for text, score in kept]
        if self.attention:
            encoded = encode_alone(self.backend, ink.pixels)
            maps = attention_maps(self.backend, *encoded, best.tokens)
            # A word that repair added was read from nowhere, so it gets this last, blank map.
            maps = np.pad(maps, ((0, 1), (0, 0), (0, 0)))[
                [-1 if at is None else at for at in places]
            ]
            result["attention"] = over_whole_image(maps, ink, self.backend.stride)
        return result


class UnusableError(Exception):
    stops_run = True
    """So that the message is shown without a traceback."""


reader: LoadedModel


def load(device: str, model: str, **options: str) -> None:
    """`model` is the JSON file of a checkpoint or of an export.

    An export runs on a CPU only. `small` is also a checkpoint, which runs on any other device.
    """
    global reader
    asked = {name: _number(name, text) for name, text in options.items()}
    n_best, attention = asked.pop("n_best", 0), asked.pop("attention", 0)
    repairs, threads = asked.pop("repair", 1), asked.pop("threads", 0)
    folder = Path(model).parent
    try:
        backend, description, runtime = (
            _open_export(folder, threads)
            if Path(model).name == RECORD and device == "cpu"
            else _open_checkpoint(folder, device, threads)
        )
    except InputError as error:
        raise UnusableError(error) from None
    usual = description.decoding
    decoding = replace(usual, **{"beams": max(usual.beams, n_best), **asked})
    reader = LoadedModel(
        backend, description, decoding, n_best, bool(attention), bool(repairs), runtime
    )
    if backend.on_gpu:
        # CUDA loads its libraries at their first use. That is part of loading, not of a row's time.
        read(backend, [np.zeros((32, 128), np.uint8)] * 2, replace(decoding, max_tokens=2))


def _open_export(folder: Path, threads: int) -> tuple[Backend, Description, dict[str, str]]:

    record = read_record(folder)
    usual = 1 if record.model.parameters < _WORTH_THREADS else 0
    backend = OnnxBackend(folder, record.stride, threads or usual)
    return backend, record.model, {"runtime": "onnxruntime", "weights": record.weights}


def _open_checkpoint(
    folder: Path, device: str, threads: int
) -> tuple[Backend, Description, dict[str, str]]:
    import torch

    from imbench.baselines.checkpoint import load_checkpoint
    from imbench.baselines.networks.network import TorchBackend

    checkpoint = load_checkpoint(folder)
    if threads:
        torch.set_num_threads(threads)
    # With TF32, a GPU's convolutions would be less exact than a CPU's.
    torch.backends.cudnn.allow_tf32 = False
    backend = TorchBackend(checkpoint.network.to(device))
    return backend, describe(checkpoint), {"runtime": "torch", "weights": "float32"}


def _number(name: str, text: str) -> int:
    if name not in _OPTIONS:
        raise UnusableError(f"-o {name}: this model takes only {', '.join(_OPTIONS)}.")
    least, most = _OPTIONS[name]
    text = text.strip().lower()
    if most == 1:
        text = _SWITCHES.get(text, text)
    if text not in map(str, range(least, most + 1)):
        raise UnusableError(f"-o {name} must be a whole number from {least} to {most}.")
    return int(text)


def run_details() -> dict[str, object]:
    model = reader.model
    trained = {"architecture": model.architecture, **model.provenance}
    trained["calibrated"] = model.calibration is not None
    decoding = {**asdict(reader.decoding), "repair": reader.repair}
    return {**decoding, **trained, **reader.runtime, "parameters": model.parameters}


def predict_batch(images: list[Image.Image]) -> list[dict[str, object]]:
    model = reader.model
    inks = [take_ink(image, model.image, model.scale) for image in images]
    found = read(reader.backend, [ink.pixels for ink in inks], reader.decoding)
    return list(map(reader.result, inks, found))
