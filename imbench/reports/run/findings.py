"""Turn a run's summary into tables and sentences, for the report and the terminal."""

from dataclasses import dataclass

from imbench.benchmark.store.summary import SAYS_RIGHT, Listing, NormalizedRows, Summary
from imbench.latex.answers import WAYS
from imbench.manifests.official_graphs import rows_by_source
from imbench.manifests.overlap.groups import KINDS
from imbench.metrics.catalog import EVIDENCE
from imbench.metrics.intervals import Interval
from imbench.plurals import counted


def headline_sentence(summary: Summary) -> str:
    """Give the one plain answer that opens the terminal's output and the report."""
    if summary.unlabelled:
        faulty = sum(summary.error_classes.values())
        return (
            "Accuracy is unknown, because the data has no labels. Answers with a visible fault: "
            f"{faulty:,} of {summary.n:,}."
        )
    formulas = counted(summary.n, "formula")
    pages = f" on {counted(summary.pages.n, 'page')}" if summary.pages else ""
    headline = summary.metrics[summary.headline]
    value, span = _rounded(headline)
    direction = "; lower is better" if headline.lower_is_better else ""
    figure = f"{summary.headline} is {value} ({span}{direction})"
    if not (verdict := headline_verdict(summary)):
        return f"{figure} for {formulas}{pages}. To count the right ones, add tree_match."
    score = summary.metrics[verdict]
    value, span = _rounded(score)
    right = round(score.value * summary.n / 100)
    sentence = f"{right:,} of {formulas} right ({value}, {span}){pages}, by {verdict}"
    return f"{sentence}." if verdict == summary.headline else f"{sentence}; {figure}."


def headline_verdict(summary: Summary) -> str | None:
    """Name the metric by which `headline_sentence` counts right formulas, if the run has one."""
    own = summary.metrics[summary.headline]
    rows = own.value * summary.n / 100
    # A user's verdict may leave rows out, and then its share is no count of all the rows.
    counts_rows = own.per_sample == "verdict" and abs(rows - round(rows)) < 1e-6
    if summary.headline in SAYS_RIGHT or (counts_rows and not own.lower_is_better):
        return summary.headline
    return next((name for name in SAYS_RIGHT if name in summary.metrics), None)


def _rounded(score: Interval) -> tuple[str, str]:
    """Give a value and its interval with one decimal, or more if it would pass for none or all."""
    digits = 1
    while digits < 6 and score.value != round(score.value, digits) in (0, 100):
        digits += 1
    return f"{score.value:.{digits}f}%", f"{score.low:.{digits}f} to {score.high:.{digits}f}"


def corrected_rows(summary: Summary) -> list[list[str]]:
    """Return a header and a row for each metric, if the run was given errata."""
    if not summary.errata:
        return []
    rows = [["metric", "official", "corrected", "95% interval", "change"]]
    for name, score in summary.errata.metrics.items():
        official = summary.metrics[name].value
        change = f"{score.value - official:+.2f}"
        rows.append([name, f"{official:.2f}%", f"{score.value:.2f}%", score.span, change])
    return rows


def errata_sentences(summary: Summary) -> list[str]:
    if not (errata := summary.errata):
        return []
    outside = f" Errata for rows beyond --limit: {errata.outside:,}." if errata.outside else ""
    return [
        f"Labels corrected by {errata.file}: {errata.rows.count:,} of {summary.n:,}. "
        f"By {summary.missed_by}, misses that become matches: {errata.gained:,}; "
        f"matches that become misses: {errata.lost:,}.{outside}",
        *(f"A correction was not used. Edit {errata.file}, {fault}." for fault in errata.unused),
        "Only the official scores compare with papers. Errata favour the models that found them.",
    ]


def training_sentences(summary: Summary) -> list[str]:
    """Say which rows were seen in training, if the run was given training data."""
    training = summary.training
    if not training:
        return []
    seen = training.seen
    ids = ", ".join(seen.ids[:3]) + (", ..." if seen.count > 3 else "")
    return [
        f"Rows seen in the training data, {training.data}: "
        f"{seen.count:,} of {summary.n:,}{f' ({ids})' if ids else ''}.",
        *(f"{KINDS[kind]}: {count:,}." for kind, count in training.kinds.items()),
        *training.notes,
    ]


def unseen_rows(summary: Summary) -> list[list[str]]:
    """Return a header and a row for each metric, if there are training data and unseen rows."""
    unseen = summary.training.unseen if summary.training else None
    if not (unseen and unseen.n):
        return []
    rows = [["metric", f"all {counted(summary.n, 'row')}", f"{unseen.n:,} unseen", "95% interval"]]
    for name, score in unseen.metrics.items():
        values = summary.metrics[name].value, score.value
        rows.append([name, *(f"{value:.2f}%" for value in values), score.span])
    return rows


_FINDINGS = {
    "no_image": "Rows whose image is missing or unreadable, counted as wrong",
    "missing": "Rows with no prediction, counted as wrong",
    "cut_off": "Answers that were cut off (allow more tokens)",
    "repeated": "Repeated predictions, counted once",
    "unknown": "Predictions for ids not in the dataset, not scored",
    "text_left": "Answers with text left around the formula (ask for the formula alone, or score "
    "the run again with --extract FILE.py:NAME)",
    "several": "Predictions with two different formulas, counted as wrong (ask for one)",
    "unfinished": "Predictions whose reasoning never ends, counted as wrong (allow more tokens)",
    "commented": "Rows where a % started a comment that hid something (the percent sign is \\%)",
    "corrupt": "Corrupt references, with [object Object] for a root's index, still counted",
    **{fault: label for kind in EVIDENCE.values() for fault, label in kind.faults.items()},
}
_WITHOUT_LABELS = {
    "no_image": "Rows whose image is missing or unreadable, counted as having no answer",
    "missing": "Rows with no prediction, counted as having no answer",
    "several": "Predictions with two different formulas (ask for one)",
    "unfinished": "Predictions whose reasoning never ends (allow more tokens)",
}


@dataclass(frozen=True)
class ScoreRow:
    name: str
    label: str
    meaning: str
    value: str
    interval: str
    ceiling: str
    original: str


@dataclass(frozen=True)
class Finding:
    kind: str
    label: str
    count: int
    ids: list[str]


def score_rows(summary: Summary) -> list[ScoreRow]:
    rows = []
    for name, score in summary.metrics.items():
        original = f"{summary.original[name]:.2f}%" if name in summary.original else ""
        if original and (its_rows := summary.original_rows[name]) != summary.n:
            original = f"(of {its_rows:,}) {original}"
        ceiling = f"{score.ceiling:.2f}%" if score.ceiling is not None else ""
        meaning = metric.meaning if (metric := summary.metric(name)) else ""
        label = f"{name} (lower is better)" if score.lower_is_better else name
        if metric and metric.title:
            label += f" ({metric.title})"
        value = f"{score.value:.2f}%"
        rows.append(ScoreRow(name, label, meaning, value, score.span, ceiling, original))
    return rows


def subset_rows(summary: Summary) -> list[list[str]]:
    """Return a header, a row for each subset and the two means, if the data has subsets."""
    subsets, names = summary.subsets, list(summary.metrics)
    if not subsets:
        return []
    rows = [["subset", "rows", *names]]
    for subset, part in subsets.scores.items():
        values = (f"{part.metrics[name].value:.2f}%" for name in names)
        rows.append([subset, f"{part.n:,}", *values])
    macros = [
        (mean, f"macro by {attribute}", "")
        for attribute, mean in (subsets.macro_by_attribute or {}).items()
    ] or [(subsets.macro, f"macro (mean of {subsets.count:,})", "")]
    for mean, label, count in ((subsets.pooled, "pooled (all rows)", f"{summary.n:,}"), *macros):
        rows.append([label, count, *(f"{mean[name]:.2f}%" for name in names)])
    return rows


def reading_sentences(summary: Summary) -> list[str]:
    """Say how the answers were found, and how they were read for the text metrics."""
    text, sentences = summary.text, []
    if answers := summary.answers:
        words: dict[str, str] = dict(WAYS.items())
        ways = [f"{rows:,} {words.get(way, way)}" for way, rows in answers.found.items()]
        chosen = "" if answers.extract == "auto" else f" (--extract {answers.extract})"
        sentences.append(f"Answers{chosen}: {', '.join(ways) or 'none'}.")
    elif text.unwrapped:
        sentences.append(f"Predictions unwrapped: {text.unwrapped:,}.")

    if summary.unlabelled:
        faults = ", ".join(f"{rows:,} {fault}" for fault, rows in summary.error_classes.items())
        return [*sentences, f"Doubtful rows, by their first fault: {faults or 'none'}."]

    if styled := summary.style_only_misses:
        sentences.append(f"Misses that are only of style, such as a font: {styled:,}.")

    if loops := summary.error_classes.get("loops"):
        sentences.append(f"Predictions that loop: {loops:,}.")

    counts = text.normalized_rows or NormalizedRows(summary.n, summary.n)

    def treatment(normalized: bool, rows: int) -> str:
        if not normalized:
            return "scored as they stand"
        some = "" if rows == summary.n else f" in {rows:,} of {summary.n:,} rows"
        return f"normalised with {text.normalizer}{some}"

    style = {"spaced": "spaced tokens, ", "ordinary": "ordinary LaTeX, "}.get(text.style or "", "")
    if text.style == "spaced" and text.predictions_normalized and not text.override:
        style = f"mostly {style}"
    forced = f" (--normalize {text.override})" if text.override else ""
    predictions = treatment(text.predictions_normalized, counts.predictions)
    references = treatment(text.references_normalized, counts.references)
    return [
        *sentences,
        f"Text: predictions are {style}{predictions}{forced}; references are {references}.",
        *_graph_sentences(summary),
    ]


_GRAPH_SOURCES = {"symlg": "the symLg folder", "mathml": "the InkML's MathML", "label": "labels"}


def _graph_sentences(summary: Summary) -> list[str]:
    """Say where the true label graphs came from, if any metric reads them."""
    for name in summary.metrics:
        if sources := rows_by_source(summary.signature(name).fields, summary.n):
            parts = (f"{n:,} from {_GRAPH_SOURCES.get(key, key)}" for key, n in sources.items())
            caveat = " Papers use the official ones." if sources.keys() == {"label"} else ""
            return [f"Label graphs: {', '.join(parts)}.{caveat}"]
    return []


def row_findings(summary: Summary) -> list[Finding]:
    answers = summary.answers.rows if summary.answers else {}
    truncated = Listing(summary.rows_with("truncated"), [])  # A run of 0.3.0 has no list of them.
    listings = {"cut_off": truncated, **summary.ids, **answers, **_label_faults(summary)}
    failures = [
        Finding("failure", f"Rows that failed with “{cause}”", rows.count, rows.ids)
        for cause, rows in summary.failures.items()
    ]
    labels = _FINDINGS | (_WITHOUT_LABELS if summary.unlabelled else {})
    return failures + [
        Finding(kind, label, listings[kind].count, listings[kind].ids)
        for kind, label in labels.items()
        if kind in listings and listings[kind].count
    ]


def _label_faults(summary: Summary) -> dict[str, Listing]:
    """A blank label cannot be drawn either. It is reported once, as blank."""
    faults = dict(summary.references)
    blank = faults.get("empty", Listing.of([]))
    for kind in faults.keys() & {"unrenderable", "no_boxes"}:
        ids = [name for name in faults[kind].ids if name not in blank.ids]
        faults[kind] = Listing(max(len(ids), faults[kind].count - blank.count), ids)
    return faults


def inference_sentences(summary: Summary) -> list[str]:
    """Describe the speed, cost and whatever was unusual in how the predictions were made."""
    inference, latency = summary.inference, summary.latency
    facts, sentences = [], []
    if inference and (speed := inference.rows_per_second):
        facts.append(f"{speed:,.1f} {'pages' if summary.pages else 'rows'} a second")
    if latency:
        facts.append(f"latency {1000 * latency.p50:,.0f} ms (95%: {1000 * latency.p95:,.0f} ms)")
    if inference and (peak := inference.peak_device_bytes):
        facts.append(f"{peak / 1e6:,.0f} MB of device memory at most")
    facts += [f"{amount:,} {unit}" for unit, amount in summary.usage.items()]
    if facts:
        sentences.append(f"Model: {', '.join(facts)}.")
    if inference and (retries := inference.retries):
        counts = ", then ".join(f"{retry.rows:,}" for retry in retries)
        sentences.append(f"Failed rows were retried: {counts}.")
    return sentences + repeat_sentences(summary)


def repeat_sentences(summary: Summary) -> list[str]:
    if not (check := summary.inference and summary.inference.repeat_check):
        return []
    unstable, by_batch = len(check.unstable), len(check.batch_dependent)
    verdict = "unstable" if unstable else "dependent on its batch" if by_batch else "stable"
    return [
        f"Repeat check: the model is {verdict}. Of {counted(check.rows, 'row')}, {unstable:,} "
        f"changed between two calls, and {by_batch:,} more when predicted alone."
    ]
