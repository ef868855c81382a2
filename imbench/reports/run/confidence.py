"""Turn a run's confidence and candidates into tables, sentences and plots."""

from typing import Any

from imbench.benchmark.store.summary import Summary
from imbench.metrics.confidence import Calibration, Confidence, Target


def threshold_rows(summary: Summary) -> list[list[str]]:
    """Return a header and a row for each wanted precision, if the run has confidences."""
    if not (found := summary.confidence):
        return []
    header = ["precision wanted", "threshold", "precision", "coverage", "95% interval"]
    rows = (_cells(target, found) for target in found.targets)
    return [[*header, "safe threshold", "its coverage"], *rows]


def _cells(target: Target, found: Confidence) -> list[str]:
    safe = target.safe
    return [
        f"{target.wanted:g}%",
        "none" if target.threshold is None else _threshold(target.threshold, found),
        f"{target.precision.value:.2f}%" if target.precision else "-",
        f"{target.coverage.value:.2f}%",
        target.coverage.span,
        _threshold(safe.threshold, found) if safe else "none",
        f"{safe.coverage:.2f}%" if safe else "-",
    ]


def _threshold(value: float, found: Confidence) -> str:
    """Older runs have no short form. Rounding theirs here could accept other rows."""
    return repr(dict(found.short_thresholds).get(value, value)).removesuffix(".0")


def confidence_sentences(summary: Summary) -> list[str]:
    if not (found := summary.confidence):
        return []
    sentences = [
        f"Confidence, judged by {found.verdict}: the area under the risk-coverage curve is "
        f"{found.aurc:.2f}% (lower is better).",
        "A threshold was chosen on these rows, so new rows may fall short of its precision. "
        "The safe threshold allows for that, and is none where the rows cannot prove one.",
    ]
    if unrated := summary.n - found.rows:
        sentences.append(f"Rows that failed or have no confidence, never accepted: {unrated:,}.")
    return [*sentences, _calibration_sentence(found)]


def _calibration_sentence(found: Confidence) -> str:
    if not (calibration := found.calibration):
        return "Calibration is left out: the confidence is not a probability from 0 to 1."
    return (
        f"Calibration: mean confidence {calibration.confidence:.2f}% against accuracy "
        f"{calibration.accuracy:.2f}%; expected calibration error {calibration.ece:.2f}%, "
        f"Brier score {calibration.brier:.2f}%."
    )


def top_rows(summary: Summary) -> list[list[str]]:
    """Return a header and a row for each k, if the run has candidates."""
    if not (found := summary.candidates):
        return []
    rows = ([f"top {k}", f"{score.value:.2f}%", score.span] for k, score in found.top.items())
    return [["candidates", found.verdict, "95% interval"], *rows]


def candidate_sentences(summary: Summary) -> list[str]:
    if not (found := summary.candidates):
        return []
    return [
        f"Rows with candidates: {found.rows:,} of {summary.n:,}. On average one lists "
        f"{found.listed:.1f}, of which {found.distinct:.1f} are distinct, and two of them differ "
        f"in {found.distance:.1f}% of their tokens."
    ]


def confidence_context(summary: Summary) -> dict[str, Any]:
    """Give what `confidence.html` shows."""
    found, plots = summary.confidence, {}
    if found:
        plots["Risk and coverage"] = _risk_plot(found)
    if found and found.calibration:
        plots["Calibration"] = _calibration_plot(found.calibration, found.verdict)
    return {
        "thresholds": threshold_rows(summary),
        "sentences": confidence_sentences(summary),
        "plots": plots,
        "top": top_rows(summary),
        "candidates": candidate_sentences(summary),
    }


def _risk_plot(found: Confidence) -> dict[str, Any]:
    def point(coverage: float, risk: float, threshold: float) -> dict[str, Any]:
        note = (
            f"threshold {_threshold(threshold, found)} accepts {coverage:.1f}%, {risk:.1f}% wrong"
        )
        return {"x": coverage, "y": risk, "note": note}

    curve = [point(one.coverage, one.risk, one.threshold) for one in found.curve]
    series = [{"name": "each threshold", "points": curve}]
    for target in found.targets:
        if target.precision and target.threshold is not None:
            chosen = point(target.coverage.value, 100 - target.precision.value, target.threshold)
            name = f"{target.wanted:g}% precision"
            series.append({"name": name, "points": [chosen], "style": "points"})
    return {
        "x": {"title": "Coverage: rows accepted, %", "range": [0, 100]},
        "y": {"title": "Risk: accepted rows that are wrong, %"},
        "series": [*series, {"points": [{"x": 0, "y": 0}, {"x": 100, "y": 0}], "style": "guide"}],
    }


def _calibration_plot(calibration: Calibration, verdict: str) -> dict[str, Any]:
    points = [
        {
            "x": one.confidence,
            "y": one.accuracy.value,
            "low": one.accuracy.low,
            "high": one.accuracy.high,
            "note": f"{one.rows:,} of the rows, with confidence {one.confidence:.1f}% and "
            f"accuracy {one.accuracy.value:.1f}% ({one.accuracy.span})",
        }
        for one in calibration.bins
    ]
    diagonal = [{"x": 0, "y": 0}, {"x": 100, "y": 100}]
    return {
        "x": {"title": "Mean confidence, %", "range": [0, 100]},
        "y": {"title": f"{verdict}, %", "range": [0, 100]},
        "series": [
            {"name": "tenths of the scale", "points": points, "style": "marked"},
            {"name": "perfect calibration", "points": diagonal, "style": "guide"},
        ],
    }
