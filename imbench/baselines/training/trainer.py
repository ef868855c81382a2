"""`imbench train`: check the request, prepare the data and the model, and run the loop."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from msgspec import to_builtins
from msgspec.structs import replace

from imbench.adapters.model import checkpoint_folder
from imbench.baselines.checkpoint import CONFIG, WEIGHTS, Checkpoint, load_checkpoint, read_tensors
from imbench.baselines.description import SPECIAL, Vocabulary, build_vocabulary, describe, encode
from imbench.baselines.networks import build_network
from imbench.baselines.networks.network import Network
from imbench.baselines.networks.resnet import OnResNet, ResNet
from imbench.baselines.settings import ModelSettings, TrainingSettings, choose_settings, read_config
from imbench.baselines.training.corpus import Corpus, choose_splits, load_corpus, plan_epoch
from imbench.baselines.training.learner import Learner, ask_teacher, choose_device
from imbench.baselines.training.loop import RESUME, OnStep, fit, has_begun
from imbench.baselines.training.state import Limits, guidance_at, openness_at
from imbench.errors import InputError
from imbench.manifests.digests import file_checksum
from imbench.progress import Progress

__all__ = ["Limits", "Request", "train"]


@dataclass(frozen=True)
class Request:
    data: str
    out: Path
    architecture: str | None = None
    preset: str = "standard"
    config: Path | None = None
    split: str | None = None
    parent: Path | None = None
    """A checkpoint to fine-tune."""
    imagenet: Path | None = None
    teacher: str | None = None
    """A checkpoint to distil, or `small`."""
    seed: int | None = None
    device: str | None = None
    limits: Limits = field(default_factory=Limits)


def train(
    request: Request, progress: Progress, tell: Callable[[str], None], watch: OnStep
) -> dict[str, Any]:
    """Train, and return a summary as JSON values."""
    out, device = request.out, choose_device(request.device)
    parent = load_checkpoint(request.parent) if request.parent else None
    teacher = load_checkpoint(checkpoint_folder(request.teacher)) if request.teacher else None
    settings = _settings(request, parent)
    _starting_network(
        request, settings, parent.vocabulary if parent else SPECIAL, parent
    )  # Fails early.
    if out.exists() and not (out / RESUME).exists() and not _is_empty(out):
        raise InputError(f"{out} exists already, and is kept. Choose a new or empty --out.")
    splits = choose_splits(request.data, request.split, settings.rows, progress)
    corpus = load_corpus(splits, settings, progress)
    model = _model(request, settings, corpus, parent)
    parameters = describe(model).parameters
    advice = ask_teacher(teacher, corpus, model.vocabulary, device, progress) if teacher else None
    for note in corpus.record["notes"]:
        tell(note)
    tell(
        f"{settings.architecture} on {device}: {parameters:,} parameters, "
        f"{len(model.vocabulary) - len(SPECIAL):,} tokens, images scaled by {corpus.scale:.2f}. "
        f"{len(corpus.train):,} rows of {splits.train.split} train it, "
        f"and {len(corpus.validation):,} validate it."
    )
    if device.type == "cpu" and not has_begun(out):
        pace, rows = time_a_step(model, corpus), len(corpus.train)
        tell(forecast(pace, request.preset, settings.training, rows, request.limits))
    if teacher and advice:
        tell(
            f"The teacher has {describe(teacher).parameters:,} parameters. It took "
            f"{advice.cpu_seconds:,.0f} CPU seconds over the {len(advice.rows):,} rows whose "
            f"tokens it knows, and expected {advice.agreement:.1f}% of those tokens."
        )
    out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / ".lock").acquire(blocking=False):
            state = fit(model, corpus, out, request.limits, device, watch, advice)
    except Timeout:
        raise InputError(f"Another training is at work in {out}.") from None
    return {
        "out": str(out),
        "parameters": parameters,
        "steps": state.step,
        "seconds": state.seconds,
        "cpu_seconds": state.cpu_seconds,
        "stopped_early": state.has_stalled(settings.training),
        "best": state.best(settings.training),
        "data": corpus.record,
        "teacher": advice
        and {
            "rows": len(advice.rows),
            "agreement": advice.agreement,
            "cpu_seconds": advice.cpu_seconds,
        },
    }


def _is_empty(folder: Path) -> bool:
    """Ignore the files that are left if a training is killed before its first save."""
    ours = (".lock", f".{RESUME}.")
    return folder.is_dir() and all(path.name.startswith(ours) for path in folder.iterdir())


def _settings(request: Request, parent: Checkpoint | None) -> ModelSettings:
    changes: list[tuple[dict[str, Any], object]] = []
    architecture = request.architecture
    if (request.out / CONFIG).exists():
        # A training that was begun before the presets had a trail goes on without one.
        begun = load_checkpoint(request.out).settings
        if begun.architecture == architecture:
            changes.append(({"network": {"trail": begun.network.trail}}, request.out))
    if parent:
        if architecture not in (None, parent.settings.architecture):
            raise InputError(f"{request.parent} is {parent.settings.architecture}: drop --arch.")
        architecture, theirs = parent.settings.architecture, to_builtins(parent.settings)
        changes.append(({key: theirs[key] for key in ("network", "image", "decoding")}, "--from"))
    if architecture is None:
        raise InputError("Give --arch, or a checkpoint to fine-tune with --from.")
    if request.config:
        changes.append(read_config(request.config))
    if request.seed is not None:
        changes.append(({"training": {"seed": request.seed}}, "--seed"))
    return choose_settings(architecture, request.preset, *changes)


def _model(
    request: Request, settings: ModelSettings, corpus: Corpus, parent: Checkpoint | None
) -> Checkpoint:
    formulas = (example.tokens for example in corpus.train)
    known = parent.vocabulary if parent else SPECIAL
    vocabulary = build_vocabulary(formulas, settings.rows.min_count, known)
    start = None
    if parent and request.parent:
        start = {"sha256": file_checksum(request.parent / WEIGHTS), **parent.provenance}
    elif request.imagenet:
        start = {"sha256": file_checksum(request.imagenet)}
    network = _starting_network(request, settings, vocabulary, parent)
    provenance = {"data": corpus.record, "start": start}
    if request.teacher:
        provenance["teacher"] = {
            "sha256": file_checksum(checkpoint_folder(request.teacher) / WEIGHTS)
        }
    return Checkpoint(settings, vocabulary, corpus.scale, provenance, network)


def _starting_network(
    request: Request, settings: ModelSettings, vocabulary: Vocabulary, parent: Checkpoint | None
) -> Network:
    torch.manual_seed(settings.training.seed)
    network = build_network(settings, vocabulary)
    if request.imagenet:
        if parent or not isinstance(network, OnResNet) or not isinstance(network.resnet, ResNet):
            raise InputError("--imagenet starts a new resnet-lstm or resnet-transformer only.")
        network.resnet.start_from(read_tensors(request.imagenet), request.imagenet)
    if parent:
        if replace(parent.settings.network, dropout=0) != replace(settings.network, dropout=0):
            raise InputError(
                f"{request.config}: fine-tuning can change only `dropout` in [network]."
            )
        # New tokens come last, so each old tensor is the first corner of its new one.
        weights = network.state_dict()
        for name, old in parent.network.state_dict().items():
            weights[name][tuple(map(slice, old.shape))] = old
    return network


_TIMED_AT = (0.5, 0.5, 0.1, 0.9, 0.3, 0.7)
"""Steps are timed as at these shares of the budget. The first only warms up."""
_ENOUGH_SECONDS = 5
_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


@dataclass(frozen=True)
class StepTime:
    """The time that one step takes."""

    seconds: float
    cpu_seconds: float


def time_a_step(model: Checkpoint, corpus: Corpus) -> StepTime:
    """Time a few steps on the CPU, with a copy of the network."""
    training = model.settings.training
    learner = Learner(copy.deepcopy(model.network), training, torch.device("cpu"))
    areas = np.array([example.pixels.size for example in corpus.train])
    times = []
    for spent in _TIMED_AT:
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
    return StepTime(seconds, max(cpu_seconds, 1e-6))


def forecast(
    pace: StepTime, preset: str, training: TrainingSettings, rows: int, limits: Limits
) -> str:
    """Say how long the training will take on this CPU."""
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
