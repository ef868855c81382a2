"""An audit says what is wrong with a dataset, and what a perfect model could score on it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from imbench.benchmark.evaluating.evaluation import run_recipe
from imbench.manifests.dataset import Dataset, Sample
from imbench.manifests.images.loading import ImageError, load_image
from imbench.metrics.renders import RENDERS
from imbench.progress import Progress
from imbench.scoring.scorer import Scorer
from imbench.scoring.shard import ScoredRows

KINDS = {
    "empty": "Empty references",
    "corrupt": "Corrupt references",
    "uncompilable": "References that do not compile or render",
    "repeated": "References that repeat an earlier row's",
    "missing_image": "Missing or unreadable images",
    "blank_image": "Blank images",
    "unused_label": "Labels with no image, not used",
}
_BLANK_CONTRAST = 16
"""An image whose grey levels all lie this close together shows nothing."""


@dataclass(frozen=True)
class Fault:
    id: str
    detail: str = ""


@dataclass(frozen=True)
class Audit:
    faults: dict[str, list[Fault]]
    """These are by kind. A kind that was not checked is absent."""
    ceiling: dict[str, float]
    """This has, by metric, the score of a model that writes each row's `reference`."""


def audit(dataset: Dataset, scorer: Scorer, progress: Progress, *, images: bool) -> Audit:
    samples = dataset.samples
    with scorer:
        recipe = replace(run_recipe(scorer, pictures=True), pictures=False, original=False)
        references = [row.reference for row in samples]
        scores = scorer.score_samples(references, samples, recipe, progress=progress)

    found = [
        *_text_faults(samples, scores.details),
        *(("unused_label", Fault(x)) for x in dataset.unused_labels),
    ]
    checked = set(KINDS) - {"uncompilable", "missing_image", "blank_image"}
    if RENDERS.name in recipe.also:
        checked.add("uncompilable")
        found += _render_faults(samples, scores.details)
    if images:
        checked |= {"missing_image", "blank_image"}
        found += _image_faults(samples, progress)
    faults = defaultdict(list)
    for kind, fault in found:
        faults[kind].append(fault)
    return Audit({kind: faults[kind] for kind in KINDS if kind in checked}, scores.scores)


def _text_faults(samples: Sequence[Sample], rows: ScoredRows) -> Iterator[tuple[str, Fault]]:
    first: dict[str, Sample] = {}
    for sample, tokens in zip(samples, rows.columns["reference_tokens"], strict=True):
        if not tokens:
            yield "empty", Fault(sample.id)
            continue
        if sample.corrupt:
            yield "corrupt", Fault(sample.id, "[object Object] stands for a root's index")
        earlier = first.setdefault(tokens, sample)
        if earlier is not sample and not sample.is_font_copy_of(earlier):
            yield "repeated", Fault(sample.id, f"as {earlier.id}")


def _render_faults(samples: Sequence[Sample], rows: ScoredRows) -> Iterator[tuple[str, Fault]]:
    for i, sample in enumerate(samples):
        if error := rows.columns["reference_tex_error"][i]:
            yield "uncompilable", Fault(sample.id, error)
        elif sample.render_reference.strip() and rows.flags["unrenderable"][i]:
            yield "uncompilable", Fault(sample.id, "It is blank, or does not fit one page.")
        elif not rows.flags["empty"][i] and (error := rows.columns["prediction_tex_error"][i]):
            cause = f"Only in the form used for text metrics: {error}"
            yield "uncompilable", Fault(sample.id, cause)


def _image_faults(samples: Sequence[Sample], progress: Progress) -> Iterator[tuple[str, Fault]]:
    for done, sample in enumerate(samples, 1):
        try:
            if np.ptp(np.asarray(load_image(sample).convert("L"))) < _BLANK_CONTRAST:
                yield "blank_image", Fault(sample.id)
        except ImageError as error:
            yield "missing_image", Fault(sample.id, str(error))
        progress("images", done, len(samples))
