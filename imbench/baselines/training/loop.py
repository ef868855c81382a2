"""The training loop. A step's random numbers depend only on the seed and the step's number."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from msgspec import structs, to_builtins
from PIL import Image
from scipy import ndimage

from imbench.baselines.calibration import CalibrationFit, fit_calibration
from imbench.baselines.checkpoint import (
    CONFIG,
    Checkpoint,
    load_checkpoint,
    save_checkpoint,
    write_config,
)
from imbench.baselines.description import encode
from imbench.baselines.ink import FAINTEST, MARGIN, Pixels
from imbench.baselines.networks.network import TorchBackend
from imbench.baselines.search import Hypothesis, read
from imbench.baselines.settings import Sections
from imbench.baselines.training.corpus import Corpus, Example, plan_epoch
from imbench.baselines.training.learner import Learner, TeacherTargets, read_record
from imbench.baselines.training.state import (
    Limits,
    TrainingState,
    guidance_at,
    openness_at,
    write_curves,
)
from imbench.errors import InputError, SetupError
from imbench.latex.repair import repair
from imbench.manifests.images.perturbations import Degradation, degrade
from imbench.scoring.scorer import Scorer
from imbench.scoring.scores import Scores

RESUME = "resume.safetensors"
_SECONDS_BETWEEN_SAVES = 60
_STEPS_A_POINT = 20

OnStep = Callable[[TrainingState, float], None]
"""Called after each step, with the share of the budget that is spent."""


def fit(
    model: Checkpoint,
    corpus: Corpus,
    out: Path,
    limits: Limits,
    device: torch.device,
    watch: OnStep,
    advice: TeacherTargets | None = None,
) -> TrainingState:
    """Train, or resume the training in `out`. The weights that validate best are saved there."""
    training, rows = model.settings.training, len(corpus.train)
    learner = Learner(model.network, training, device)
    identity = _identity(model)
    state = _resumed(learner, out, identity) if (out / RESUME).exists() else TrainingState()
    formulas = encode((example.tokens for example in corpus.train), model.vocabulary)
    interval = training.validate_every or math.ceil(rows / training.batch_size)
    began = time.monotonic() - state.seconds, time.process_time() - state.cpu_seconds
    batches: list[list[int]] = []
    saved = state.seconds
    learner.save(out / RESUME, {"identity": identity, "course": asdict(state)})
    if _is_best(state, model) and _kept_scores(out) != state.validations[-1]:
        # The training was killed after it saved its progress, and before it saved these weights.
        _keep(model, corpus, state, read_examples(model, corpus.validation), out)

    def is_over() -> bool:
        return state.spent(limits, training, rows) >= 1 or state.has_stalled(training)

    while not (is_over() and state.validations and state.validations[-1]["step"] == state.step):
        spent = state.spent(limits, training, rows)
        if not state.batches_left:
            state.epoch += 1
            state.openness = openness_at(training, spent)
        if not (batches and state.batches_left):
            order = np.random.default_rng([training.seed, 0, state.epoch])
            batches = plan_epoch(corpus.train, training.batch_size, state.openness, order)
            state.batches_left = state.batches_left or len(batches)
        batch = batches[-state.batches_left]
        _step(learner, model, corpus, batch, [formulas[i] for i in batch], state, spent, advice)
        state.seconds = time.monotonic() - began[0]
        state.cpu_seconds = time.process_time() - began[1]
        due = state.step % interval == 0 or is_over()
        if due or len(state.losses) == _STEPS_A_POINT:
            state.curve.append((state.step, fmean(state.losses)))
            state.losses.clear()
        if due:
            answers = read_examples(model, corpus.validation)
            scores = validate(model, corpus.validation, answers)
            state.validations.append({"step": state.step, **scores})
        if due or state.seconds - saved > _SECONDS_BETWEEN_SAVES:
            write_curves(state, model.settings, out)
            learner.save(out / RESUME, {"identity": identity, "course": asdict(state)})
            saved = state.seconds
        if due and _is_best(state, model):
            _keep(model, corpus, state, answers, out)
        watch(state, state.spent(limits, training, rows))
    _calibrate_with_own_beams(corpus, out, device)
    return state


def has_begun(out: Path) -> bool:
    return (out / RESUME).exists() and bool(read_record(out / RESUME)["course"]["step"])


def _step(
    learner: Learner,
    model: Checkpoint,
    corpus: Corpus,
    batch: list[int],
    formulas: list[list[int]],
    state: TrainingState,
    spent: float,
    advice: TeacherTargets | None,
) -> None:
    training, symbol = model.settings.training, model.settings.image.symbol
    random = np.random.default_rng([training.seed, 1, state.step])
    torch.manual_seed(int(random.integers(1 << 32)))
    inks = [corpus.train[i].pixels for i in batch]
    inks = [augment(x, symbol, random) if random.random() < training.augment else x for x in inks]
    forcing = training.teacher_forcing * training.teacher_decay ** (state.rows / len(corpus.train))
    expected = (
        advice.for_batch(batch, max(map(len, formulas)), len(model.vocabulary)) if advice else None
    )
    rate = state.learning_rate(training, spent)
    try:
        loss = learner.learn(inks, formulas, rate, forcing, guidance_at(training, spent), expected)
    except torch.OutOfMemoryError as error:
        raise SetupError(
            f"{learner.device} ran out of memory. Lower `batch_size`, and choose a new --out."
        ) from error
    if not math.isfinite(loss):
        raise SetupError(
            f"The loss is {loss} at step {state.step + 1:,}. Lower `learning_rate`, or set "
            '`precision = "float32"`, and choose a new --out.'
        )
    state.step += 1
    state.rows += len(batch)
    state.batches_left -= 1
    state.losses.append(loss)


def _is_best(state: TrainingState, model: Checkpoint) -> bool:
    """Say whether the current step has the best validation so far."""
    return bool(state.validations) and state.best(model.settings.training)["step"] == state.step


def _kept_scores(out: Path) -> object:
    return load_checkpoint(out).provenance.get("validation") if (out / CONFIG).exists() else None


def _keep(
    model: Checkpoint, corpus: Corpus, state: TrainingState, answers: list[Hypothesis], out: Path
) -> None:
    """Calibrate on the greedy answers at hand, so that an interrupted training is usable too."""
    provenance = {**model.provenance, "validation": state.validations[-1]}
    calibration = calibrate(model, corpus.validation, answers, beams=1)
    save_checkpoint(replace(model, provenance=provenance, calibration=calibration), out)


def _calibrate_with_own_beams(corpus: Corpus, out: Path, device: torch.device) -> None:
    """A beam search finds likelier answers than a greedy one, but is too slow to validate with."""
    kept = load_checkpoint(out)
    beams = kept.settings.decoding.beams
    if kept.calibration is None or kept.calibration.beams != beams:
        kept.network.to(device)
        answers = read_examples(kept, corpus.validation, beams)
        calibration = calibrate(kept, corpus.validation, answers, beams)
        write_config(replace(kept, calibration=calibration), out)


def _identity(model: Checkpoint) -> dict[str, str]:
    """Return what must be the same for a training to be resumed."""
    identity = {"the architecture": model.settings.architecture, **_keys(model.settings)}
    return identity | {f"the {key}": repr(value) for key, value in model.provenance.items()}


def _keys(settings: Sections) -> dict[str, str]:
    return {
        f"[{section}] {key}": repr(value)
        for section in Sections.__struct_fields__
        for key, value in to_builtins(getattr(settings, section)).items()
        if key not in ("epochs", "patience")
    }


def _resumed(learner: Learner, out: Path, identity: dict[str, str]) -> TrainingState:
    record = read_record(out / RESUME)
    # A setting that came after the record was written had its default then.
    theirs = _keys(Sections()) | record["identity"]
    changed = [key for key in identity | theirs if theirs.get(key) != identity.get(key)]
    if changed and record["course"]["step"]:
        raise InputError(
            f"{out} holds another training, and is kept: {changed[0]} differs. Choose a new --out."
        )
    if changed:
        return TrainingState()
    learner.restore(out / RESUME)
    return TrainingState(**record["course"])


VALIDATED = ("token_edit", "bleu", "exact_match", "cer")
_BATCH = 32


def read_examples(
    model: Checkpoint, examples: Sequence[Example], beams: int = 1
) -> list[Hypothesis]:
    """Return the best answer to each example."""
    model.network.eval()
    backend, decoding = TorchBackend(model.network), model.settings.decoding
    order = sorted(range(len(examples)), key=lambda i: examples[i].pixels.size)
    answers: dict[int, Hypothesis] = {}
    for start in range(0, len(order), _BATCH):
        batch = order[start : start + _BATCH]
        # An untrained network loops, and would take most of the training's time doing so.
        enough = 2 * max(len(examples[i].tokens) for i in batch) + 10
        short = structs.replace(decoding, beams=beams, max_tokens=min(decoding.max_tokens, enough))
        found = read(backend, [examples[i].pixels for i in batch], short)
        answers.update(zip(batch, (best for best, *_ in found), strict=True))
    return [answers[i] for i in range(len(examples))]


def validate(
    model: Checkpoint, examples: Sequence[Example], answers: Sequence[Hypothesis]
) -> dict[str, float]:
    """Return percentages. A reference keeps its own tokens, whether or not the model knows them."""
    texts = [" ".join(_words(model, answer)) for answer in answers]
    return _score(texts, examples, VALIDATED).scores


def calibrate(
    model: Checkpoint, examples: Sequence[Example], answers: Sequence[Hypothesis], beams: int
) -> CalibrationFit:
    """An answer is right if, once repaired as in a run, it is the reference's formula."""
    # Unlike `tree_match`, this needs no TeX.
    texts = [" ".join(word.text for word in repair(_words(model, a), None)) for a in answers]
    scores = _score(texts, examples, ["tree_score"]).rows["tree_score"]
    return fit_calibration(answers, [score == 1 for score in scores], beams)


def _words(model: Checkpoint, answer: Hypothesis) -> list[str]:
    return [model.vocabulary[token] for token in answer.tokens]


def _score(texts: list[str], examples: Sequence[Example], metrics: Sequence[str]) -> Scores:
    references = [" ".join(example.tokens) for example in examples]
    return Scorer("crohme", metrics, extract="none", normalize="never").score(texts, references)


_SCANNER = Degradation(contrast=(0.7, 1.3), noise=(0, 6))
_DEGREES = 5
_ALPHA, _SIGMA = (4, 8), (0.5, 1)
_SYMBOL = 40
"""The size of symbol, in pixels, that the elastic distortion's amounts are meant for."""


def augment(pixels: Pixels, symbol: int, random: np.random.Generator) -> Pixels:
    """Stretch, turn and distort the ink, and change its contrast and noise. None is cut off."""
    image = Image.fromarray(pixels)
    size = [max(1, round(side * random.uniform(0.85, 1.15))) for side in image.size]
    # A long formula is turned less: it would grow to several times its height.
    most = min(_DEGREES, np.degrees(0.3 * image.height / image.width))
    image = image.resize(size, Image.Resampling.BILINEAR)
    image = degrade(image, Degradation(rotate=(-most, most)), random)
    box = image.point(lambda level: 255 * (level > FAINTEST)).getbbox()
    ink = np.pad(np.asarray(image.crop(box), np.float32), MARGIN)
    noise = random.uniform(-1, 1, (2, *ink.shape))
    shifts = ndimage.gaussian_filter(noise, random.uniform(*_SIGMA), axes=(1, 2))
    reach = random.uniform(*_ALPHA) * min(1, (symbol or _SYMBOL) / _SYMBOL)
    ink = ndimage.map_coordinates(ink, np.indices(ink.shape) + reach * shifts, order=1)
    return np.asarray(degrade(Image.fromarray(ink.astype(np.uint8)), _SCANNER, random))
