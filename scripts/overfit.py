"""Each architecture must learn 64 training rows by heart: 95% exact match, decoding freely.

python scripts/overfit.py DATA [ARCHITECTURE...] [--coarse N]
"""

import argparse
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from imbench.baselines import ARCHITECTURES
from imbench.baselines.checkpoint import Checkpoint, load_checkpoint
from imbench.baselines.description import build_vocabulary
from imbench.baselines.networks import build_network
from imbench.baselines.settings import choose_settings
from imbench.baselines.training.corpus import Splits, load_corpus, some_rows
from imbench.baselines.training.learner import choose_device
from imbench.baselines.training.loop import fit, read_examples, validate
from imbench.baselines.training.state import Limits, TrainingState
from imbench.manifests.loading import load_dataset
from imbench.manifests.overlap.parts import DatasetSplit

ROWS, MOST_TOKENS, STEPS, TARGET = 64, 40, 500, 95
TRAINING = {"metric": "exact_match", "validate_every": 50, "warmup_steps": 20}


class Learnt(Exception):
    """Ends a training that has met the target."""


def stop_when_learnt(course: TrainingState, _: float) -> None:
    if course.validations and course.validations[-1]["exact_match"] >= TARGET:
        raise Learnt


def overfit(rows: DatasetSplit, architecture: str, coarse: int) -> bool:
    changes = {"training": TRAINING, "network": {"coarse": coarse}}
    settings = choose_settings(architecture, "cpu", (changes, "--coarse"))
    corpus = load_corpus(Splits(rows, rows, []), settings, lambda *_: None)
    corpus = replace(corpus, train=corpus.validation)
    vocabulary = build_vocabulary((example.tokens for example in corpus.train), 1)
    torch.manual_seed(0)
    model = Checkpoint(settings, vocabulary, corpus.scale, {}, build_network(settings, vocabulary))
    with tempfile.TemporaryDirectory() as out:
        with suppress(Learnt):
            fit(model, corpus, Path(out), Limits(STEPS), choose_device(None), stop_when_learnt)
        kept = load_checkpoint(Path(out))
    exact = validate(kept, corpus.train, read_examples(kept, corpus.train))["exact_match"]
    step = kept.provenance["validation"]["step"]
    print(f"{architecture}: {exact:.1f}% of {len(corpus.train)} rows at step {step}", flush=True)
    return exact >= TARGET


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("architectures", nargs="*", default=ARCHITECTURES)
    parser.add_argument("--coarse", type=int, default=0)
    asked = parser.parse_args()
    dataset = load_dataset(asked.data, "train", need_images=True)
    short = [row for row in dataset.samples if 0 < len(row.reference.split()) <= MOST_TOKENS]
    rows = DatasetSplit(asked.data, dataset.split, tuple(some_rows(short, ROWS)), dataset.digest)
    results = [overfit(rows, name, asked.coarse) for name in asked.architectures]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
