"""Distillation: what a trained model expects at each token of the training rows, asked once."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from imbench.baselines.checkpoint import Checkpoint
from imbench.baselines.description import END, SPECIAL, UNKNOWN, Vocabulary, encode
from imbench.baselines.ink import take_ink
from imbench.baselines.training.corpus import Corpus, plan_epoch
from imbench.baselines.training.learner import as_batch
from imbench.errors import InputError
from imbench.manifests.images.loading import load_image
from imbench.progress import Progress

_KEPT = 8
"""This many of the likeliest tokens are kept at each place."""


@dataclass(frozen=True)
class TeacherTargets:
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
        best, tokens = logits.masked_fill(~shared, -torch.inf).topk(min(_KEPT, len(numbers)))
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
