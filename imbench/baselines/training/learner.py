"""A network with its optimiser. It learns from the references, and from a teacher if given one."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from imbench.baselines.checkpoint import Checkpoint, read_tensors, write_tensors
from imbench.baselines.description import END, PAD, SPECIAL, UNKNOWN, Vocabulary, encode
from imbench.baselines.ink import Pixels, canvas, take_ink
from imbench.baselines.networks.network import Network
from imbench.baselines.settings import TrainingSettings
from imbench.baselines.training.corpus import Corpus, plan_epoch
from imbench.errors import InputError, SetupError
from imbench.manifests.images.loading import load_image
from imbench.progress import Progress

_TEACHER_TOKENS = 8
"""This many of the likeliest tokens are kept at each place."""


def choose_device(name: str | None) -> torch.device:
    if name is None:
        mps = torch.backends.mps.is_available()
        name = "cuda" if torch.cuda.is_available() else "mps" if mps else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SetupError(f"--device {name}: {str(error).splitlines()[0]}") from error


def as_batch(
    inks: Sequence[Pixels], formulas: Sequence[list[int]], stride: int, device: torch.device
) -> list[Tensor]:
    """Return the padded images, their sizes and the padded targets."""
    targets = pad_sequence(list(map(torch.tensor, formulas)), True, PAD)
    return [torch.as_tensor(part, device=device) for part in (*canvas(inks, stride), targets)]


class Learner:
    def __init__(self, network: Network, training: TrainingSettings, device: torch.device) -> None:
        self.network, self.training, self.device = network.to(device), training, device
        precision = training.precision
        if precision == "auto" and device.type == "cuda":
            native = torch.cuda.get_device_capability(device)[0] >= 8
            precision = "bfloat16" if native else "float16"
        self.dtype = getattr(torch, precision.replace("auto", "float32"))
        self.scaler = torch.GradScaler(device.type, enabled=self.dtype == torch.float16)
        self.optimiser = torch.optim.AdamW(
            network.parameters(), betas=(0.9, 0.98), weight_decay=training.weight_decay, fused=True
        )

    def learn(
        self,
        inks: Sequence[Pixels],
        formulas: Sequence[list[int]],
        rate: float,
        forcing: float,
        guidance: float,
        advice: Tensor | None = None,
    ) -> float:
        """Take one step, and return the loss."""
        ink, sizes, targets = as_batch(inks, formulas, self.network.stride, self.device)
        if advice is not None:
            advice = self.training.distillation * advice.to(self.device)
        self.network.train()
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            loss = self.network.loss(
                ink, sizes, targets, self.training.label_smoothing, forcing, guidance, advice
            )
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        torch.autograd.backward(self.scaler.scale(loss))
        self.scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.training.clip, foreach=True)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return loss.item()

    def save(self, path: Path, record: dict[str, Any]) -> None:
        """Save the weights and the progress in one file, so that they agree even after a kill."""
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for number, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{name}": value for name, value in moments.items()}
        metadata = {"record": json.dumps({**record, "scaler": self.scaler.state_dict()})}
        write_tensors(tensors, path, metadata)

    def restore(self, path: Path) -> None:
        owners: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, value in read_tensors(path).items():
            owner, name = key.split("/")
            owners[owner][name] = value
        self.network.load_state_dict(owners.pop("network"))
        # The fused optimiser takes each moment to be laid out in memory as its weight is.
        weights = list(self.network.parameters())
        moments = {
            int(number): {
                name: torch.empty_like(weights[int(number)]).copy_(value) if value.ndim else value
                for name, value in saved.items()
            }
            for number, saved in owners.items()
        }
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        if scaling := read_record(path)["scaler"]:  # Only a training in float16 has this.
            self.scaler.load_state_dict(scaling)


def read_record(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            record: dict[str, Any] = json.loads(file.metadata()["record"])
    except (SafetensorError, TypeError, KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Choose a new --out.") from error
    return record


@dataclass(frozen=True)
class TeacherTargets:
    """For distillation: what a trained model expects at each token of the training rows."""

    rows: dict[int, tuple[Tensor, Tensor]]
    """By training row, (T, kept): tokens in the student's numbers, and their probabilities."""
    agreement: float
    """This is the percentage of places where the teacher's likeliest token is the reference's."""
    cpu_seconds: float

    def for_batch(self, batch: Sequence[int], places: int, tokens: int) -> Tensor:
        """Return (B, T, V) probabilities, which are all 0 for rows that the teacher skipped."""
        expected = torch.zeros(len(batch), places, tokens)
        for table, row in zip(expected, batch, strict=True):
            if row in self.rows:
                numbers, chances = self.rows[row]
                table.scatter_add_(1, numbers.long(), chances)
        return expected


@torch.no_grad()
def ask_teacher(
    teacher: Checkpoint,
    corpus: Corpus,
    student: Vocabulary,
    device: torch.device,
    progress: Progress,
) -> TeacherTargets:
    """Run the teacher on each reference, with the image prepared by the teacher's own settings.

    Tokens are matched by their text. A row with a token that the teacher lacks is skipped.
    """
    began, network = time.process_time(), teacher.network.to(device)
    formulas = encode((example.tokens for example in corpus.train), teacher.vocabulary)
    known = [row for row, formula in enumerate(formulas) if UNKNOWN not in formula]
    _require_most(known, corpus, teacher.vocabulary)
    numbers = torch.tensor(encode([teacher.vocabulary], student)[0][:-1])
    shared = (numbers == END) | (numbers >= len(SPECIAL))
    examples, size = [corpus.train[row] for row in known], teacher.settings.training.batch_size
    rows, agreed = {}, 0
    for places in plan_epoch(examples, size, 1, np.random.default_rng(0)):
        batch = [known[place] for place in places]
        images = (load_image(corpus.samples[row]) for row in batch)
        inks = [take_ink(image, teacher.settings.image, teacher.scale).pixels for image in images]
        ink, sizes, targets = as_batch(
            inks, [formulas[row] for row in batch], network.stride, device
        )
        logits = network.follow(*network.encode(ink, sizes), targets)[0].cpu()
        best, tokens = logits.masked_fill(~shared, -torch.inf).topk(
            min(_TEACHER_TOKENS, len(numbers))
        )
        agreed += int((tokens[..., 0] == targets.cpu()).sum())
        for at, row in enumerate(batch):
            length = len(formulas[row])
            rows[row] = numbers[tokens[at, :length]].int(), best[at, :length].softmax(-1)
        progress("ask the teacher", len(rows), len(known))
    agreement = 100 * agreed / sum(len(formulas[row]) for row in known)
    return TeacherTargets(rows, agreement, time.process_time() - began)


def _require_most(known: Sequence[int], corpus: Corpus, vocabulary: Vocabulary) -> None:
    if 2 * len(known) < len(corpus.train):
        theirs = set(vocabulary)
        lacked = next(t for example in corpus.train for t in example.tokens if t not in theirs)
        raise InputError(
            f"--teacher knows every token of only {len(known):,} of {len(corpus.train):,} training "
            f"rows: it lacks {lacked!r}, for one. Fine-tune it on these rows first, with --from."
        )
