"""The ways in which published figures were computed, and which of them imbench reproduces."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Recipe:
    protocol: str = ""
    """The protocol that gives the same figures, if one does."""
    difference: str = ""
    """Why none does."""
    exceptions: Mapping[str, str] = field(default_factory=dict)
    """The metrics on which that protocol differs after all, and how."""


_RECIPES = {
    "label-graph": Recipe(
        difference="It counts errors in symbol label graphs (LgEval), and imbench counts tokens."
    ),
    "stroke-graph": Recipe(
        difference="It counts errors in label graphs over strokes, and imbench counts tokens."
    ),
    "unimumer": Recipe(
        "crohme",
        exceptions={
            "bleu": "Its BLEU is NLTK's, with smoothing.",
            "token_edit": "Its edit score is a mean over rows, not pooled.",
            "cer": "Its error rate divides token edits by characters, not by tokens.",
        },
    ),
    "cdm-2024": Recipe(difference="It is the CDM of 2024, whose matching has since changed."),
    "cdm-tool": Recipe(difference="CDM's own tool leaves out references that it cannot render."),
    "paddle": Recipe(difference="Its BLEU is a mean over batches, not one for the corpus."),
    "doctr": Recipe(difference="It is computed on docTR's own tokens."),
}


def find_recipe(name: str) -> Recipe:
    """Any name but those of other tools' recipes is a protocol's."""
    return _RECIPES.get(name, Recipe(name))
