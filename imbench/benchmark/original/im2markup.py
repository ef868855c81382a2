"""What the im2markup scripts would print, with their smaller denominators and their quirks."""

from collections.abc import Collection, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from imbench.benchmark.original.figures import Original
from imbench.benchmark.predictions.files import Entry
from imbench.latex.rewrite2017 import rewrite2017
from imbench.latex.tokens import BLANKS, words
from imbench.manifests.dataset import Sample
from imbench.metrics.bleu import bleu
from imbench.metrics.columns import ColumnComparison, compare_columns
from imbench.metrics.ngrams import ngram_statistics
from imbench.metrics.pair import Pair
from imbench.renderers.renderer import Renderer

_IMAGE_METRICS = {"image_match", "image_match_no_space", "image_edit"}


def im2markup_figures(
    samples: Sequence[Sample],
    pairs: Sequence[Pair],
    entries: Sequence[Entry],
    names: Collection[str],
    renderer: Renderer | None,
) -> Original:
    """`pairs` only saves work: its evidence is used where the scripts would see the same input."""
    lines = [entry for entry in entries if entry.well_formed and entry.prediction.answered]
    # The scripts know a row by its name alone, and keep the last prediction under each.
    named = {sample.id: sample.name for sample in samples}
    texts = {named.get(row.id, row.id): row.text for row in (line.prediction for line in lines)}
    original = Original()
    if "bleu" in names:
        _bleu(original, samples, pairs, texts)
    if "token_edit" in names:
        _token_edit(original, samples, lines)
    if renderer and _IMAGE_METRICS.intersection(names):
        _images(original, samples, pairs, texts, renderer)
    return original.only(names)


def _bleu(
    original: Original, samples: Sequence[Sample], pairs: Sequence[Pair], texts: dict[str, str]
) -> None:
    # A repeated name counts once, with its last reference.
    last = {sample.name: (sample, pair) for sample, pair in zip(samples, pairs, strict=True)}
    rows = []
    for name, (sample, pair) in last.items():
        tokens = words(sample.reference), words(texts.get(name, ""))
        same = tokens == (pair.reference, pair.prediction)
        rows.append(pair.ngrams if same else ngram_statistics(*tokens))
    totals = np.array(rows, dtype=np.float64).sum(axis=0)
    if totals[0] and totals[1]:
        original.add("bleu", float(bleu(totals)), 1, len(rows))


def _token_edit(original: Original, samples: Sequence[Sample], lines: Sequence[Entry]) -> None:
    # This script walks the results file, and never looks at the test list.
    references = {key: sample.reference for sample in samples for key in (sample.name, sample.id)}
    distance = length = rows = 0
    for line in lines:
        reference = references.get(line.prediction.id) if line.reference is None else line.reference
        if reference is not None:
            a, b = (text.strip(BLANKS).split(" ") for text in (reference, line.prediction.text))
            distance += Levenshtein.distance(a, b)
            length += max(len(a), len(b))
            rows += 1
    original.add("token_edit", length - distance, length, rows)


def _images(
    original: Original,
    samples: Sequence[Sample],
    pairs: Sequence[Pair],
    texts: dict[str, str],
    renderer: Renderer,
) -> None:
    references = renderer.render(rewrite2017(sample.render_reference) for sample in samples)
    names = list(dict.fromkeys(sample.name for sample in samples if sample.name in texts))
    renders = renderer.render(rewrite2017(texts[name]) for name in names)
    predicted = {name: render.picture for name, render in zip(names, renders, strict=True)}

    # A reference with no image leaves the denominator, and a blank page is an image like any other.
    counted: dict[str, ColumnComparison] = {}
    for sample, pair, reference in zip(samples, pairs, references, strict=True):
        if reference.picture and sample.name not in counted:
            pictures = reference.picture, predicted.get(sample.name)
            same = pictures == pair.pictures
            counted[sample.name] = (same and pair.columns) or compare_columns(*pictures)
    rows, length = len(counted), sum(row.length for row in counted.values())
    original.add("image_match", sum(row.match for row in counted.values()), rows, rows)
    no_space = sum(row.match_no_space for row in counted.values())
    original.add("image_match_no_space", no_space, rows, rows)
    original.add("image_edit", length - sum(row.distance for row in counted.values()), length, rows)
