"""Give a report's plots and tables: latency, scores by group, confidence and candidates."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from imbench.benchmark.store.summary import Summary
from imbench.benchmark.store.tables import Columns
from imbench.metrics.confidence import Calibration, Confidence, Target
from imbench.metrics.intervals import wilson
from imbench.metrics.metric import Floats


def latency_plot(seconds: Sequence[float | None]) -> dict[str, Any] | None:
    """Give the share of rows that were answered within each time, for `plots.js`."""
    times = [1000 * value for value in seconds if value is not None]
    if not times:
        return None
    shares = range(1, 101)
    within = np.percentile(times, shares, method="inverted_cdf").round(1).tolist()
    points = [
        {"x": time, "y": share, "note": f"{share}% within {time:,} ms"}
        for share, time in zip(shares, within, strict=True)
    ]
    return {
        "x": {"title": "ms that an image waits"},
        "y": {"title": "% of rows answered", "range": [0, 100]},
        "series": [{"points": points}],
    }


MOST_SUBSETS = 20
_BINS = 7
_CONSTRUCTS = {
    "scripts": r"[_^']",
    "fraction": r"\\(?:[dtc]?frac|over)(?![a-zA-Z])",
    "root": r"\\sqrt",
    "accent or bar": r"\\(?:(?:wide)?(?:hat|tilde)|bar|vec|d?dot|overline|underline)(?![a-zA-Z])",
    "sum or integral": r"\\(?:sum|prod|[oi]*int)(?![a-zA-Z])",
    "matrix": r"\\begin\s*\{|\\p?matrix",
}


@dataclass(frozen=True)
class Slicing:
    title: str
    axis: str
    labels: list[str]
    membership: list[int]
    """Each row has a bit for each group that it is in."""


def plotted_slicings(columns: Columns, verdicts: Mapping[str, list[int]]) -> list[dict[str, Any]]:
    """Give each slicing with its bars for each verdict, for `run_plots.js`."""
    hits = {name: np.array(column, float) for name, column in verdicts.items()}
    return [
        vars(slicing) | {"bars": {name: list(_bars(slicing, hits[name])) for name in hits}}
        for slicing in _slicings(columns)
    ]


def _bars(slicing: Slicing, hits: Floats) -> Iterator[dict[str, Any]]:
    membership = np.array(slicing.membership)
    for group, label in enumerate(slicing.labels):
        if len(own := hits[membership >> group & 1 == 1]):
            ends = wilson(own, np.ones(len(own)))
            value, low, high = (round(100 * float(share), 1) for share in (own.mean(), *ends))
            text = f"{value}% of {len(own):,}"
            yield {"label": label, "value": value, "low": low, "high": high, "text": text}


def _slicings(columns: Columns) -> list[Slicing]:
    """Give those that part the rows into two groups or more."""
    side = "reference" if any(columns["reference"]) else "prediction"
    lengths = [len(tokens.split()) for tokens in columns[f"{side}_tokens"]]
    found = [
        _ranges("Formula length", f"tokens in the {side}", lengths),
        _constructs(columns[side]),
        _ranges("Image size", "width in pixels", columns["image_width"]),
        _subsets("Subset", [[name] for name in columns["subset"]]),
        *_attributes(columns.get("attributes", ())),
    ]
    return [slicing for slicing in found if len(set(slicing.membership)) > 1]


def _ranges(title: str, axis: str, values: Sequence[int | None]) -> Slicing:
    """Cut the values into groups that are about equally full, with round edges."""
    known = np.array([value for value in values if value is not None] or [0])
    cuts = np.quantile(known, np.arange(1, _BINS) / _BINS)
    step = 10 ** max(0, len(str(int(np.median(known)))) - 2) * (5 if np.median(known) > 30 else 1)
    edges = np.unique(np.round(cuts / step).astype(int) * step)
    used = np.unique(np.searchsorted(edges, known))
    edges = edges[used[:-1]]
    lows, highs = [known.min(), *(edges + 1)], [*edges, known.max()]
    labels = [str(a) if a == b else f"{a}\u2013{b}" for a, b in zip(lows, highs, strict=True)]
    groups = np.searchsorted(edges, [value or 0 for value in values]).tolist()
    bits = [0 if value is None else 1 << group for value, group in zip(values, groups, strict=True)]
    return Slicing(title, axis, labels, bits)


def _constructs(references: Sequence[str]) -> Slicing:
    bits = np.zeros(len(references), int)
    for i, pattern in enumerate(_CONSTRUCTS.values()):
        bits |= np.fromiter(map(bool, map(re.compile(pattern).search, references)), int) << i
    bits[bits == 0] = 1 << len(_CONSTRUCTS)
    return Slicing("Construct", "", [*_CONSTRUCTS, "none of these"], bits.tolist())


def _attributes(rows: Sequence[list[str]]) -> Iterator[Slicing]:
    """Cut the rows by each attribute. A row lists its own as `NAME: VALUE`."""
    parted = [[label.partition(": ") for label in row] for row in rows]
    for name in _commonest(key for row in parted for key, _, _ in row):
        values = [[value for key, _, value in row if key == name] or [""] for row in parted]
        yield _subsets(name.replace("_", " ").capitalize(), values)


def _commonest(names: Iterable[str]) -> list[str]:
    return sorted(name for name, _ in Counter(names).most_common(MOST_SUBSETS))


def _subsets(title: str, rows: Sequence[list[str]]) -> Slicing:
    names = _commonest(name for row in rows for name in row)
    bits = {name: 1 << i for i, name in enumerate(names)}
    labels = [name or "(none)" for name in names]
    return Slicing(title, "", labels, [sum(bits.get(name, 0) for name in row) for row in rows])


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
