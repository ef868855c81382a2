"""How long a training will take on a CPU, from timing a few steps of a copy of its network."""

import copy
import time
from dataclasses import dataclass

import numpy as np
import torch

from imbench.baselines.checkpoint import Checkpoint
from imbench.baselines.description import encode
from imbench.baselines.settings import Training
from imbench.baselines.training.corpus import Corpus, plan_epoch
from imbench.baselines.training.course import Limits, guidance_at, openness_at
from imbench.baselines.training.learner import Learner

_SHARES = (0.5, 0.5, 0.1, 0.9, 0.3, 0.7)
"""Steps are timed as at these shares of the budget. The first only warms up."""
_ENOUGH_SECONDS = 5
_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


@dataclass(frozen=True)
class Pace:
    """These are for one step."""

    seconds: float
    cpu_seconds: float


def measure_pace(model: Checkpoint, corpus: Corpus) -> Pace:
    training = model.settings.training
    learner = Learner(copy.deepcopy(model.network), training, torch.device("cpu"))
    areas = np.array([example.pixels.size for example in corpus.train])
    times = []
    for spent in _SHARES:
        order = np.random.default_rng(0)
        batches = plan_epoch(corpus.train, training.batch_size, openness_at(training, spent), order)
        work = np.array([areas[batch].sum() for batch in batches])
        usual = [corpus.train[row] for row in batches[np.abs(work - work.mean()).argmin()]]
        formulas = encode((example.tokens for example in usual), model.vocabulary)
        inks, guidance = [example.pixels for example in usual], guidance_at(training, spent)
        began = time.perf_counter(), time.process_time()
        learner.learn(inks, formulas, 0, training.teacher_forcing, guidance)
        times.append((time.perf_counter() - began[0], time.process_time() - began[1]))
        if len(times) > 1 and sum(seconds for seconds, _ in times) > _ENOUGH_SECONDS:
            break
    seconds, cpu_seconds = np.mean(times[1:], axis=0).tolist()
    # Windows counts a process's time in ticks, and a few tiny steps may see none.
    return Pace(seconds, max(cpu_seconds, 1e-6))


def forecast(pace: Pace, preset: str, training: Training, rows: int, limits: Limits) -> str:
    an_epoch = -(-rows // training.batch_size)
    allowed = (
        limits.steps,
        limits.minutes and 60 * limits.minutes / pace.seconds,
        limits.cpu_minutes and 60 * limits.cpu_minutes / pace.cpu_seconds,
    )
    whole = training.epochs * an_epoch
    steps = min(filter(None, allowed), default=whole)
    text = (
        f"On this CPU a step of the {preset} preset takes about {pace.seconds:.2f} seconds, so its "
        f"{training.epochs:,} epochs take up to about {_duration(whole * pace.seconds)}."
    )
    if any(allowed):
        text += (
            f" Your limit ends it after about {_duration(steps * pace.seconds)} "
            f"and {steps / an_epoch:,.1f} epochs."
        )
    if preset != "cpu":
        return f"{text} With no GPU, use --preset cpu --max-minutes 20."
    return text if any(allowed) else f"{text} --max-minutes 20 fits the training into less."


def _duration(seconds: float) -> str:
    unit, size = next((pair for pair in _UNITS if seconds >= 2 * pair[1]), _UNITS[-1])
    return f"{max(2, round(seconds / size)):,} {unit}"
