"""Scoring walks the manifest, never the predictions: every row gets a `Pair`."""

from collections.abc import Sequence
from functools import partial

from imbench.benchmark.formulas import Formulas
from imbench.benchmark.memo import Memo
from imbench.metrics.columns import ColumnComparison, compare_columns
from imbench.metrics.image_match import IMAGE_MATCH
from imbench.metrics.metric import Metric
from imbench.metrics.pair import NO_RENDER, Pair
from imbench.progress import Progress
from imbench.protocols.protocol import Protocol
from imbench.protocols.reading import Decision
from imbench.renderers.renderer import Renderer


def gather_pairs(
    rows: Sequence[Formulas],
    protocol: Protocol,
    decision: Decision,
    metrics: Sequence[Metric],
    renderer: Renderer | None,
    progress: Progress,
) -> list[Pair]:
    sources = [
        (protocol.tex(row.render_reference), row.prediction and protocol.tex(row.prediction))
        for row in rows
        if renderer
    ]
    if renderer:
        renderer.submit(formula for both in sources for formula in both if formula)
    reading = protocol.reading
    texts = (reading.read(row.reference, row.prediction, decision) for row in rows)
    pairs = [Pair(reading.split(a), reading.split(b), normalized=(a, b)) for a, b in texts]
    if renderer:
        columns = any(metric.evidence == "columns" for metric in metrics)
        _add_pictures(pairs, sources, renderer, progress, columns=columns)
    return pairs


def _add_pictures(
    pairs: Sequence[Pair],
    sources: Sequence[tuple[str, str]],
    renderer: Renderer,
    progress: Progress,
    *,
    columns: bool,
) -> None:
    """Rows are compared as their renders arrive, while later ones are still being made."""
    tools = renderer.toolchain
    memo = Memo(f"columns {IMAGE_MATCH.version} {tools.fingerprint} {tools.signature}", sources)
    for done, (pair, both) in enumerate(zip(pairs, sources, strict=True), 1):
        pair.reference_render, pair.prediction_render = (
            renderer.get(formula) if formula else NO_RENDER for formula in both
        )
        if columns:
            compare = partial(compare_columns, *pair.pictures)
            pair.columns = ColumnComparison(*memo.get(both, compare))
        progress("render", done, len(pairs))
    memo.save()
