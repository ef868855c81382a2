"""A training's curves, as JSON and as a page that needs no network."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from imbench.baselines.settings import Settings
from imbench.baselines.training.course import Course
from imbench.storage import replacing

CURVES = "curves.html"
_COLOURS = ("#0072b2", "#d55e00", "#009e73")
_WIDTH, _HEIGHT, _TICKS = 640, 220, 4

Points = Sequence[tuple[float, float]]


def write_curves(course: Course, settings: Settings, out: Path) -> None:
    scores = {
        name: [(row["step"], row[name]) for row in course.validations]
        for name in ("token_edit", "bleu", "exact_match")
    }
    highest = max((loss for _, loss in course.curve), default=0) or 1
    kept = f"{course.best(settings.training)['step']:,}" if course.validations else "none yet"
    page = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Training curves</title>'
        '<body style="font: 15px system-ui; max-width: 760px; margin: 2em auto">'
        f"<h1>{settings.architecture}</h1><p>{course.step:,} steps. The step kept: {kept}.</p>"
        f"<h2>Training loss</h2>{_chart({'loss': course.curve}, course.step, highest)}"
        f"<h2>Validation, in percent</h2>{_chart(scores, course.step, 100)}</body></html>\n"
    )
    figures = json.dumps({"loss": course.curve, "validation": course.validations})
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
