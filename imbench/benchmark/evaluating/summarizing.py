"""These functions give the parts of `summary.json`: the scores, and what they count."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress

from msgspec.structs import asdict

from imbench.adapters.prediction import Prediction
from imbench.benchmark.predictions.matching import Matched
from imbench.benchmark.store.summary import (
    IMAGE_FAULT,
    SAYS_RIGHT,
    Answers,
    Listing,
    NormalizedRows,
    Score,
    TextReading,
)
from imbench.latex.percent import hides_text, signs_as_comments
from imbench.latex.text_rules import READING_VERSION, prevailing_style, style_of
from imbench.latex.unwrap import unwrap
from imbench.manifests.dataset import Dataset
from imbench.manifests.manifest import builtin_manifests, read_manifest
from imbench.manifests.unlabelled import NO_LABELS_NOTE
from imbench.metrics.catalog import EVIDENCE
from imbench.metrics.confidence import Confidence, judge_confidence
from imbench.metrics.intervals import units_of
from imbench.metrics.metric import Metric
from imbench.metrics.renders import COMPILE_RATE
from imbench.metrics.text import BLEU, EXACT_MATCH
from imbench.renderers.drawing.drawer import SLOW_ROUTE
from imbench.renderers.tex.proof import ALONE_NOTE
from imbench.scoring.scorer import Scorer
from imbench.scoring.scores import Scores, Signature

_LISTED_CAUSES = 3
_CAUSE_CHARACTERS = 200
_COMMENT_LINE = re.compile(r"^[ \t]*+%[% \t]*+\S", re.MULTILINE)


def choose_judge(metrics: Sequence[Metric]) -> Metric:
    """Choose the verdict that decides which rows are misses.

    It is the headline if that is a verdict, and else the one that the first sentence counts by.
    """
    says_right = (metric for name in SAYS_RIGHT for metric in metrics if metric.name == name)
    return next((one for one in (metrics[0], *says_right, *metrics) if one.reachable), EXACT_MATCH)


def run_signatures(scores: Scores, dataset: Dataset) -> dict[str, Signature]:
    data = {"data": dataset.digest[:16], "split": dataset.split}
    if dataset.perturbation:
        data["perturb"] = dataset.perturbation.signature
    return scores.signatures(**data)


def metric_entries(scores: Scores, dataset: Dataset) -> dict[str, Score]:
    signatures, entries = run_signatures(scores, dataset), {}
    for metric in scores.metrics:
        name, reachable = metric.name, scores.details.reachable
        entries[name] = Score(
            **asdict(scores.intervals[name]),
            signature=str(signatures[name]),
            lower_is_better=bool(metric.lower_is_better),
            ceiling=100 * int(reachable[name].sum()) / scores.n if metric.reachable else None,
            meaning=metric.meaning if metric.digest else None,
            per_sample=metric.per_sample if metric.digest else None,
        )
    return entries


def flag_count(scores: Scores, flag: str) -> int:
    rows = scores.details.flags.get(flag)
    return 0 if rows is None else int(rows.sum())


def error_classes(scores: Scores) -> dict[str, int]:
    return dict(Counter(filter(None, scores.details.columns.get("error_class", ()))).most_common())


def text_record(scorer: Scorer, scores: Scores) -> TextReading:
    """Say how the formulas were read for the text metrics."""
    reading, columns = scorer.protocol.reading, scores.details.columns
    answers = zip(columns["answer"], columns["answer_found"], strict=True)
    references, predictions, spaced, ordinary = (
        flag_count(scores, flag)
        for flag in ("reference_normalized", "prediction_normalized", "spaced", "ordinary")
    )
    own = reading.own_normalizer
    return TextReading(
        normalizer=own.label if own else f"{reading.normalizer}@{READING_VERSION}",
        tokens=reading.tokens,
        style=prevailing_style(Counter(spaced=spaced, ordinary=ordinary)),
        references_normalized=references > 0,
        predictions_normalized=predictions > 0,
        normalized_rows=NormalizedRows(references, predictions),
        override=scorer.recipe.settings.normalize if flag_count(scores, "overridden") else None,
        unwrapped=sum(bool(answer) and way != "as_written" for answer, way in answers),
    )


def answers_record(scorer: Scorer, predictions: Sequence[Prediction], scores: Scores) -> Answers:
    """Count how the answers were found, and list the rows where that went wrong."""
    found: Counter[str] = Counter()
    listed: dict[str, list[str]] = {"text_left": [], "several": [], "unfinished": []}
    ways, text_left = scores.details.columns["answer_found"], scores.details.flags["text_left"]
    for prediction, way, has_text in zip(predictions, ways, text_left.tolist(), strict=True):
        if prediction.answered:
            found[way] += 1
            listed.get("text_left" if has_text else way, []).append(prediction.id)
        if prediction.status == "truncated":
            cut_off = listed.setdefault("cut_off", [])
            if way != "unfinished":  # That listing has the row already.
                cut_off.append(prediction.id)
    if commented := _commented_rows(scorer, scores):
        listed["commented"] = commented
    return Answers(
        extract=scorer.recipe.extractor.signature or "auto",
        found=dict(found.most_common()),
        rows={kind: Listing.of(names) for kind, names in listed.items()},
    )


def _commented_rows(scorer: Scorer, scores: Scores) -> list[str]:
    """Name the rows where a comment hid something, in the answer or in the reference."""
    as_read = str if scorer.protocol.notation.percent_sign else signs_as_comments
    rows = zip(scores.labelled, scores.predictions, scores.details.columns["answer"], strict=True)
    return [
        sample.id
        for sample, text, answer in rows
        # A line that is all comment is no longer in the answer.
        if ("%" in text and (hides_text(as_read(answer)) or _COMMENT_LINE.search(text)))
        or ("%" in sample.reference and hides_text(as_read(unwrap(sample.reference))))
    ]


def confidence_record(
    verdict: str, dataset: Dataset, predictions: Sequence[Prediction], hits: Sequence[bool]
) -> Confidence | None:
    """Judge the confidences, if there are any. A failed row is never accepted, however sure."""
    confidences = [row.confidence if row.answered else None for row in predictions]
    if all(confidence is None for confidence in confidences):
        return None
    return judge_confidence(verdict, confidences, hits, units_of(dataset.samples))


def status_counts(predictions: Sequence[Prediction]) -> dict[str, int]:
    return dict(Counter(row.status for row in predictions).most_common())


def commonest_failures(predictions: Sequence[Prediction]) -> dict[str, Listing]:
    causes: dict[str, list[str]] = {}
    for row in predictions:
        if not row.answered and row.error.strip() and not _lacks_image(row):
            causes.setdefault(_cause(row.error), []).append(row.id)
    commonest = sorted(causes, key=lambda cause: -len(causes[cause]))[:_LISTED_CAUSES]
    return {cause: Listing.of(causes[cause]) for cause in commonest}


def _lacks_image(row: Prediction) -> bool:
    return row.status == "error" and row.error.startswith(IMAGE_FAULT)


def _cause(error: str) -> str:
    """Give a traceback's exception, or else the last two lines, which follow what was printed."""
    lines = [line for line in error.splitlines() if line.strip()]
    frames = [n for n, line in enumerate(lines) if line.startswith("  File ")]
    exception = [line for line in lines[frames[-1] :] if line[0] != " "][:1] if frames else []
    return ": ".join(exception or lines[-2:])[:_CAUSE_CHARACTERS]


def unmatched_ids(matched: Matched) -> dict[str, Listing]:
    missing = [row.id for row in matched.predictions if row.status == "missing"]
    no_image = [row.id for row in matched.predictions if _lacks_image(row)]
    return {
        "missing": Listing.of(missing),
        "repeated": Listing.of(matched.repeated),
        "unknown": Listing.of(matched.unknown),
        **({"no_image": Listing.of(no_image)} if no_image else {}),
    }


def reference_faults(scores: Scores) -> dict[str, Listing]:
    samples, flags = scores.labelled, scores.details.flags
    faults = {"corrupt": [sample.id for sample in samples if sample.corrupt]}
    for fault in (fault for kind in EVIDENCE.values() for fault in kind.faults if fault in flags):
        faults[fault] = [sample.id for sample in compress(samples, flags[fault])]
    return {kind: Listing.of(names) for kind, names in faults.items()}


def warnings(dataset: Dataset, scorer: Scorer, scores: Scores) -> list[str]:
    """Give the notes that a user should act on, or must know to read the scores."""
    # `references` and `ids` list the rows with no label and no image.
    elsewhere = dataset.empty_note, dataset.image_note, *_data_background(dataset)
    found = [note for note in dataset.notes if note not in elsewhere] + scorer.notes
    if dataset.perturbation:
        found.insert(
            0,
            f"The images were perturbed ({dataset.perturbation.signature}), so these are not the "
            "dataset's own scores. `imbench compare CLEAN_RUN THIS_RUN` gives the drop.",
        )
    if dataset.names_only and COMPILE_RATE.name not in scores:
        found.append("compile_rate was left out, because it needs TeX.")
    if scorer.protocol.reading.counts_spaces and not dataset.names_only:
        found.append(_spacing_note(scores))
    if BLEU in scores.metrics and BLEU.note:  # Unexplained, a BLEU of 0 looks like a fault.
        found.append(BLEU.note(scores.details.statistics))
    return list(dict.fromkeys(filter(None, found)))


def background_notes(dataset: Dataset, scorer: Scorer, scores: Scores) -> list[str]:
    """Give the notes that ask nothing of the user."""
    found = _data_background(dataset)
    if scorer.tools.typesets_alone():
        found.append(ALONE_NOTE)
    if (scorer.tools.versions() or {}).get("drawing") == SLOW_ROUTE:
        found.append(
            "Pages put together from glyphs did not equal this Ghostscript's own, so it drew each "
            "page whole. That slow route changes no score."
        )
    statistics = scores.details.statistics
    found += [one.note(statistics) for one in scores.metrics if one.note and one != BLEU]
    return list(dict.fromkeys(filter(None, found)))


def _data_background(dataset: Dataset) -> list[str]:
    """A user cannot change a built-in dataset, and the first sentence says if labels are absent."""
    builtin = builtin_manifests().get(dataset.builtin)
    known = NO_LABELS_NOTE, *(read_manifest(builtin).notes if builtin else ())
    return [note for note in dataset.notes if note in known]


def _spacing_note(scores: Scores) -> str:
    references = prevailing_style(style_of(unwrap(row.reference)) for row in scores.labelled)
    styles = {references, prevailing_style(map(style_of, scores.details.columns["answer"]))}
    if styles == {"spaced", "ordinary"}:
        return (
            "The labels and the predictions are spaced differently. In such rows, the spaces that "
            "LaTeX does not need were taken out of both."
        )
    if "spaced" in styles:
        return (
            "The predictions are spaced tokens, and this protocol counts each space as a token. "
            "Figures on spaced labels, such as Uni-MuMER's, are those of --protocol crohme."
        )
    return ""
