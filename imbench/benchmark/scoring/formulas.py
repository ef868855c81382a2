"""Each row's formulas, out of their wrappers."""

from collections.abc import Sequence
from dataclasses import dataclass

from imbench.adapters.prediction import Prediction
from imbench.latex.tokens import BLANKS
from imbench.latex.unwrap import unwrap
from imbench.manifests.dataset import Sample


@dataclass(frozen=True, slots=True)
class Formulas:
    """Unwrapped, and otherwise as they were written."""

    reference: str
    render_reference: str
    prediction: str
    """Empty for a failed, missing or blank one."""


def unwrap_rows(samples: Sequence[Sample], predictions: Sequence[Prediction]) -> list[Formulas]:
    rows = []
    for sample, prediction in zip(samples, predictions, strict=True):
        source = sample.render_reference if sample.bare else unwrap(sample.render_reference)
        text = unwrap(prediction.answer)
        rows.append(Formulas(unwrap(sample.reference), source, text if text.strip(BLANKS) else ""))
    return rows
