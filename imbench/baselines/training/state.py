"""A training's state: its progress, its learning rate, its best step, and its curves."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from imbench.baselines.settings import ModelSettings, TrainingSettings
from imbench.metrics.catalog import METRICS
from imbench.storage import replacing

_FLAT_BEFORE_HALVING = 3
_DECAYING_SHARE = 0.5


@dataclass(frozen=True)
class Limits:
    """The first limit that is reached ends the training. Work before a resume counts too."""

    steps: int | None = None
    minutes: float | None = None
    cpu_minutes: float | None = None


def openness_at(training: TrainingSettings, spent: float) -> float:
    """Return the `openness` for `plan_epoch`, once this share of the budget is spent."""
    return min(1, spent / training.narrow_first) if training.narrow_first else 1


def guidance_at(training: TrainingSettings, spent: float) -> float:
    return max(0, 1 - spent / training.guided) if training.guided else 0


@dataclass
class TrainingState:
    step: int = 0
    rows: int = 0
    """How many rows the network has seen."""
    seconds: float = 0
    cpu_seconds: float = 0
    epoch: int = 0
    batches_left: int = 0
    openness: float = 1
    """How far the current epoch is from the narrowest rows (0) towards all rows (1)."""
    losses: list[float] = field(default_factory=list)
    """The losses since the last point of the curve."""
    curve: list[tuple[int, float]] = field(default_factory=list)
    validations: list[dict[str, float]] = field(default_factory=list)

    def spent(self, limits: Limits, training: TrainingSettings, rows: int) -> float:
        """Return the share of the budget that is used. Without limits, `epochs` is the budget."""
        used = (
            (self.step, limits.steps),
            (self.seconds / 60, limits.minutes),
            (self.cpu_seconds / 60, limits.cpu_minutes),
        )
        shares = [amount / limit for amount, limit in used if limit]
        return min(1.0, max(shares, default=self.rows / (training.epochs * rows)))

    def since_best(self, training: TrainingSettings) -> list[int]:
        """For each validation, how many have passed since one that was the best so far."""
        sign = -1 if METRICS[training.metric].lower_is_better else 1
        best, runs = -float("inf"), [0]
        for scores in self.validations:
            runs.append(0 if sign * scores[training.metric] > best else runs[-1] + 1)
            best = max(best, sign * scores[training.metric])
        return runs[1:]

    def best(self, training: TrainingSettings) -> dict[str, float]:
        return self.validations[-1 - self.since_best(training)[-1]]

    def has_stalled(self, training: TrainingSettings) -> bool:
        return bool(self.validations) and self.since_best(training)[-1] >= training.patience

    def learning_rate(self, training: TrainingSettings, spent: float) -> float:
        rate = training.learning_rate * min(1, (self.step + 1) / max(1, training.warmup_steps))
        if training.schedule == "linear":
            return rate * min(1, (1 - spent) / _DECAYING_SHARE)
        runs = self.since_best(training)
        return rate * 0.5 ** sum(run > 0 and run % _FLAT_BEFORE_HALVING == 0 for run in runs)


CURVES = "curves.html"
_COLOURS = ("#0072b2", "#d55e00", "#009e73")
_WIDTH, _HEIGHT, _TICKS = 640, 220, 4

Points = Sequence[tuple[float, float]]


def write_curves(state: TrainingState, settings: ModelSettings, out: Path) -> None:
    """Write the curves as JSON, and as a page that works offline."""
    scores = {
        name: [(row["step"], row[name]) for row in state.validations]
        for name in ("token_edit", "bleu", "exact_match")
    }
    highest = max((loss for _, loss in state.curve), default=0) or 1
    kept = f"{state.best(settings.training)['step']:,}" if state.validations else "none yet"
    page = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Training curves</title>'
        '<body style="font: 15px system-ui; max-width: 760px; margin: 2em auto">'
        f"<h1>{settings.architecture}</h1><p>{state.step:,} steps. The step kept: {kept}.</p>"
        f"<h2>Training loss</h2>{_chart({'loss': state.curve}, state.step, highest)}"
        f"<h2>Validation, in percent</h2>{_chart(scores, state.step, 100)}</body></html>\n"
    )
    figures = json.dumps({"loss": state.curve, "validation": state.validations})
    for name, text in (CURVES, page), ("curves.json", figures):
        with replacing(out / name) as scratch:
            scratch.write_text(text, encoding="utf-8")


def _chart(lines: Mapping[str, Points], steps: int, top: float) -> str:
    marks = []
    for share in (tick / _TICKS for tick in range(_TICKS + 1)):
        x, y = share * _WIDTH, (1 - share) * _HEIGHT
        marks.append(
            f'<path d="M0 {y}H{_WIDTH}" stroke="#ddd"/>'
            f'<text x="-8" y="{y + 4}" text-anchor="end">{share * top:.3g}</text>'
            f'<text x="{x}" y="{_HEIGHT + 18}" text-anchor="middle">{share * steps:,.0f}</text>'
        )
    for i, (name, points) in enumerate(lines.items()):
        places = [f"{x / steps * _WIDTH:.1f},{(1 - y / top) * _HEIGHT:.1f}" for x, y in points]
        # The repeated point makes a dot of a line that has only one.
        marks.append(
            f'<polyline points="{" ".join(places[:1] + places)}" fill="none" '
            f'stroke="{_COLOURS[i]}" stroke-width="2.5" stroke-linecap="round"/>'
            f'<text x="{i * 110}" y="-12" fill="{_COLOURS[i]}">{name}</text>'
        )
    marks.append(f'<text x="{_WIDTH / 2}" y="{_HEIGHT + 36}" text-anchor="middle">step</text>')
    box = f"-50 -30 {_WIDTH + 80} {_HEIGHT + 72}"
    return f'<svg viewBox="{box}" font-size="13" role="img">{"".join(marks)}</svg>'
